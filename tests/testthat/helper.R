mixed_table <- function(n = 80) {
  set.seed(1)
  z <- rnorm(n)
  data <- data.frame(
    id = sprintf("P%03d", seq_len(n)),
    weight = structure(70 + 10 * z, label = "Weight in kg"),
    visits = rpois(n, exp(1 + z / 2)),
    smoker = z + rnorm(n) > 0,
    site = factor(sample(c("west", "east"), n, TRUE), c("west", "unused", "east")),
    stage = cut(z + rnorm(n), 3, c("I", "II", "III"), ordered_result = TRUE),
    `ward name` = sample(c("Zürich", "NA", "north"), n, TRUE),
    seen = as.Date("2024-01-01") + seq_len(n),
    row.names = paste0("r", seq_len(n)), check.names = FALSE
  )
  for (j in 2:7) data[[j]][sample(n, 8)] <- NA
  data
}

# `filled` with its fills blanked again, which must give back `data` exactly.
blanked <- function(filled, data) {
  for (j in seq_along(data)) filled[[j]][is.na(data[[j]])] <- NA
  filled
}

# Run Python code in a process of its own, on the Python code that the package carries.
run_python <- function(code, ...) {
  script <- tempfile(fileext = ".py")
  writeLines(c("import sys", "sys.path.insert(0, sys.argv.pop(1))", "import pandas as pd, qstat", code), script)
  arguments <- shQuote(c(script, system.file("python", package = "qstat"), ...))
  stopifnot(system2(reticulate::py_exe(), arguments) == 0)
}

run_r <- function(code, ...) {
  script <- tempfile(fileext = ".R")
  writeLines(c(paste0(".libPaths(", deparse1(.libPaths()), ")"), code), script)
  arguments <- shQuote(c("--vanilla", script, ...))
  system2(file.path(R.home("bin"), "Rscript"), arguments, stdout = TRUE, stderr = TRUE)
}
