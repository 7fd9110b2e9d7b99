# The R half of benchmarks/from_r.py. Both languages run in this one process, in turns, on the same table.
library(qstat)

arguments <- as.integer(commandArgs(trailingOnly = TRUE))
threads <- arguments[1]
repeats <- arguments[2]

mixed_table <- function(n) {
  set.seed(1)
  shared <- rnorm(n)
  table <- as.data.frame(matrix(rnorm(16 * n), n) + shared)
  table$visits <- rpois(n, exp(0.5 + 0.2 * table$V1))
  table$smoker <- shared + rnorm(n) > 0
  table$stage <- cut(shared + rnorm(n), c(-Inf, -1, 0, 1, Inf), c("I", "II", "III", "IV"))
  table$site <- sample(letters[1:4], n, replace = TRUE)
  table
}

seconds <- function(run) {
  gc()
  started <- Sys.time()
  run()
  as.double(Sys.time() - started, units = "secs")
}

invisible(dpp_sample(diag(2)))
python <- reticulate::import("benchmarks.from_r", convert = FALSE)
for (n in arguments[-(1:2)]) {
  complete <- mixed_table(n)
  holed <- list2DF(lapply(complete, function(x) replace(x, runif(n) < 0.1, NA)))
  imputer <- dpp_imputer(holed, threads = threads)
  from_r <- list(
    dpp_impute = function() dpp_impute(holed, threads = threads),
    dpp_imputer = function() dpp_imputer(holed, threads = threads),
    predict = function() predict(imputer, holed, threads = threads),
    qglm = function() qglm(visits ~ ., complete, poisson)
  )
  from_python <- python$calls(qstat:::encode_table(holed), qstat:::encode_table(complete), threads)
  for (name in names(from_r)) {
    times <- replicate(repeats + 1, c(seconds(from_python[[name]]), seconds(from_r[[name]])))
    # The first turn loads the kernels.
    cat(name, n, apply(times[, -1, drop = FALSE], 1, median), "\n")
  }
}
