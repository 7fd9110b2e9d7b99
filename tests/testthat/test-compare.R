test_that("a comparison gives a data frame and a page, and leaves the session alone", {
  skip_if_not_installed("mice")
  file <- tempfile(fileext = ".html")
  state <- function() list(ls(globalenv(), all.names = TRUE), search(), .Random.seed, getwd())
  set.seed(1)
  before <- state()
  scores <- compare_imputers(airquality, methods = "mice-pmm", n_repeats = 2, file = file, seed = 1)
  expect_identical(state(), before)
  expect_named(scores, c("method", "repetition", "metric", "value"))
  expect_match(readLines(file, warn = FALSE), "mice-pmm", all = FALSE)
  verdicts <- summary(scores)
  expect_equal(verdicts$mean[1], mean(scores$value[scores$method == "mice-pmm" & scores$metric == verdicts$metric[1]]))
  expect_output(print(verdicts), "reference")
})

test_that("regressors take a formula with an exposure, and follow set.seed()", {
  set.seed(1)
  data <- data.frame(x = rnorm(200), years = exp(rnorm(200)), noise = "unused")
  data$y <- rpois(200, data$years * exp(2 + data$x / 2))
  errors <- function(formula) {
    set.seed(2)
    scores <- compare_regressors(formula, data, methods = "QGLM", family = poisson, n_repeats = 2)
    scores$value[scores$method == "QGLM" & scores$metric == "deviance"]
  }
  expect_identical(errors(y ~ x), errors(y ~ . - years - noise))
  expect_lt(max(errors(y ~ x + offset(log(years)))), 2)
  expect_gt(min(errors(y ~ x)), 5)
  expect_error(errors(y ~ x * years), "without interactions")
})

test_that("weights reach the regressors' fits and scores", {
  set.seed(1)
  data <- data.frame(x = rnorm(200), n = rep(c(1, 1000), 100))
  data$cost <- rgamma(200, 2 * data$n, 2 * data$n / exp(data$x))
  deviance <- function(...) {
    scores <- summary(compare_regressors(..., methods = "QGLM", n_repeats = 2, seed = 1))
    expect_identical(scores$metric[1], "deviance")
    scores$mean[1]
  }
  expect_lt(deviance(cost ~ ., data, weights = data$n), deviance(cost ~ x, data) / 20)
})
