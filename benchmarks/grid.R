# The R column of benchmarks/grid.py: the jobs of benchmarks/features.py, on the tables in the working folder.
library(qstat)

arguments <- commandArgs(trailingOnly = TRUE)
threads <- as.integer(arguments[1])
for (name in c("holed", "new", "whole", "study", "matrix", "long", "summed")) {
  assign(paste0(name, "_table"), read.csv(paste0(name, ".csv"), stringsAsFactors = TRUE))
}
if (any(c("new_rows", "intervals") %in% arguments)) imputer <- qstat_load("model.qstat")

jobs <- list(
  impute = function() dpp_impute(holed_table, threads = threads),
  best = function() dpp_impute(holed_table, effort = "best", threads = threads),
  long_table = function() dpp_impute(long_table, clusters = "patient", time = "visit", threads = threads),
  rules = function() {
    dpp_impute(summed_table, derived = list(total = reformulate(tail(names(holed_table), 2))), threads = threads)
  },
  strategy = function() {
    dpp_mice(
      long_table, m = 5, clusters = "patient", time = "visit", by = "arm", outcome = "score", reference = "placebo",
      strategy = "jump-to-reference", threads = threads
    )
  },
  intervals = function() predict_interval(imputer, new_table, threads = threads),
  penalty = function() qglm(y ~ ., whole_table, poisson, penalty = "auto"),
  on_circuits = function() {
    dpp_impute(holed_table, sampler = quantum_sampler(deterministic = TRUE, verbose = FALSE), threads = threads)
  },
  new_rows = function() predict(imputer, new_table, threads = threads),
  multiple = function() dpp_mice(holed_table, m = 5, threads = threads),
  sampler = function() dpp_sample(matrix_table, 5, 100),
  qglm = function() qglm(y ~ ., whole_table, poisson),
  compare_imputers = function() {
    compare_imputers(study_table, "y", "detdpp-missforest", "page.html", n_repeats = 3, threads = threads)
  },
  compare_regressors = function() {
    compare_regressors(y ~ ., whole_table, "QGLM", "page.html", n_repeats = 3, threads = threads)
  }
)

for (name in intersect(arguments, names(jobs))) {
  jobs[[name]]() # It loads the kernels.
  times <- numeric()
  while (sum(times) < 1) {
    started <- Sys.time()
    jobs[[name]]()
    times <- c(times, as.double(Sys.time() - started, units = "secs"))
  }
  cat(name, median(times), "\n")
}
