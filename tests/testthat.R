library(testthat)
library(qstat)

test_check("qstat")
