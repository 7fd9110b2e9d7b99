test_that("pbc gets exactly Python's fills, and models move both ways", {
  skip_if_not_installed("survival")
  pbc <- survival::pbc
  folder <- tempfile()
  dir.create(folder)
  at <- function(name) file.path(folder, name)
  exact <- function(x) if (is.double(x)) ifelse(is.na(x), NA, sprintf("%.17g", x)) else x
  write.csv(lapply(pbc, exact), at("pbc.csv"), row.names = FALSE, quote = FALSE)
  imputer <- dpp_imputer(pbc)
  fit <- qglm(bili ~ age + sex, pbc, Gamma("log"))
  qstat_save(imputer, at("r-imputer"))
  qstat_save(fit, at("r-glm"))
  run_python(c(
    "import os; os.chdir(sys.argv[1])",
    "pbc = pd.read_csv('pbc.csv', engine='python')",
    "pbc['sex'] = pd.Categorical(pbc['sex'], ['m', 'f'])",
    "def keep(name, table): table.drop(columns='sex').to_numpy(float).T.tofile(name)",
    "keep('default', qstat.impute(pbc))",
    "keep('random', qstat.impute(pbc, 'dpp-mice', random_state=7))",
    "keep('from-r', qstat.load('r-imputer').transform(pbc))",
    "qstat.load('r-glm').predict(pbc).tofile('means-from-r')",
    "qstat.DPPMissForest().fit(pbc).save('imputer')",
    "qstat.QGLM.from_formula('bili ~ age + sex', pbc, 'gamma').save('glm')"
  ), folder)
  read <- function(name) readBin(at(name), "double", 1e5)
  numbers <- function(table) as.vector(as.matrix(table[names(table) != "sex"]))
  expect_identical(numbers(dpp_impute(pbc)), read("default"))
  expect_identical(numbers(dpp_impute(pbc, "dpp-mice", seed = 7)), read("random"))
  expect_identical(numbers(predict(imputer, pbc)), read("from-r"))
  expect_identical(predict(qstat_load(at("imputer")), pbc), predict(imputer, pbc))
  expect_equal(unname(fitted(fit)), read("means-from-r"))
  expect_equal(predict(qstat_load(at("glm")), pbc, type = "response"), fitted(fit))
  expect_error(residuals(qstat_load(at("glm"))), "holds no rows")
  expect_error(qstat_load(at("pbc.csv")), "not a qstat model", class = "qstat_error")
})

test_that("fits survive saveRDS() into a new process, where loading starts no Python", {
  fits <- list(dpp_imputer(airquality, "dpp-mice"), qglm(Temp ~ log(Wind), airquality))
  file <- tempfile()
  saveRDS(fits, file)
  output <- run_r(c(
    "library(qstat); fits <- readRDS(commandArgs(TRUE)); shown <- capture.output(fits)",
    "writeLines(paste('started:', reticulate::py_available()))",
    "saveRDS(list(lapply(fits, predict, airquality), residuals(fits[[2]])), commandArgs(TRUE))"
  ), file)
  expect_in("started: FALSE", output)
  expect_identical(readRDS(file), list(lapply(fits, predict, airquality), residuals(fits[[2]])))
})

test_that("a broken Python gets one message that says what to do", {
  output <- run_r(c(
    "Sys.setenv(RETICULATE_PYTHON = file.path(tempdir(), 'no-python'))",
    "tryCatch(qstat::dpp_impute(airquality), qstat_error = function(e) writeLines(conditionMessage(e)))"
  ))
  expect_match(paste(output, collapse = " "), "^qstat could not start Python.*no-python.*managed.*pip install")
})

test_that("forked workers give the parent's results", {
  skip_on_os("windows")
  work <- function(seed) {
    list(dpp_impute(airquality, "dpp-mice", seed = seed, threads = 2), coef(qglm(Temp ~ Wind, airquality)))
  }
  expected <- lapply(1:2, work)
  expect_identical(parallel::mclapply(1:2, work, mc.cores = 2), expected)
})

test_that("Python runs the copy of its code that the package carries", {
  dpp_sample(diag(2))
  expect_identical(dirname(dirname(reticulate::import("qstat")$`__file__`)), system.file("python", package = "qstat"))
})

test_that("Python's advice for a missing extra is a command that needs no clone", {
  dpp_sample(diag(2))
  reticulate::py_run_string(paste(
    "import qstat.errors, qstat.from_r.sampling",
    "qstat.from_r.sampling.lacking = lambda extra: qstat.errors.require('no_such_library', extra)",
    sep = "\n"
  ))
  expect_error(call_python("sampling.lacking", extra = "r"), "Run: pip install \"rpy2[^ ]*\"$", class = "qstat_error")
})
