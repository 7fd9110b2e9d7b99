skip_if_not_installed("mice")

two_arms <- function(n = 200) {
  set.seed(1)
  data <- data.frame(arm = factor(rep(c("placebo", "drug"), n / 2), c("placebo", "drug")), x = rnorm(n))
  data$score <- replace(0.7 * (data$arm == "drug") + data$x^2 + rnorm(n, sd = 0.5), sample(n, n / 4), NA)
  data
}

test_that("the draws follow a stated analysis, also when continued", {
  data <- two_arms(400)
  data$x[sample(400, 120)] <- NA
  run <- function(maxit) dpp_mice(data, m = 2, analysis = score ~ arm + splines::ns(x, 3), seed = 1, maxit = maxit)
  imputations <- run(5)
  expect_equal(coef(lm(score ~ arm + I(x^2), mice::complete(imputations)))[[3]], 1, tolerance = 0.1)
  expect_identical(mice::mice.mids(run(4), printFlag = FALSE)$imp, imputations$imp)
})

test_that("a Surv column is a survival outcome", {
  skip_if_not_installed("survival")
  lung <- survival::lung[c("age", "wt.loss", "meal.cal")]
  parts <- cbind(y = survival::lung$time, lung, y.status = survival::lung$status - 1)
  whole <- cbind(y = 0, lung)
  whole$y <- survival::Surv(parts$y, parts$y.status)
  fills <- function(data, ...) dpp_mice(data, m = 2, seed = 1, ...)$imp$meal.cal
  expect_identical(fills(whole), fills(parts, survival = c("y", "y.status")))
  expect_identical(fills(whole, survival = FALSE), fills(parts))
  expect_identical(
    fills(whole, analysis = y ~ age * meal.cal), fills(parts, analysis = survival::Surv(y, y.status) ~ age * meal.cal)
  )
})

test_that("a shift may differ by row", {
  data <- two_arms()
  fills <- function(...) dpp_mice(data, m = 2, seed = 1, ...)$imp$score[[1]]
  shifted <- fills(shift = list(score = ~ 2 * (arm == "drug")))
  expect_equal(shifted - fills(), 2 * (data$arm == "drug")[is.na(data$score)])
})

test_that("tipping_point() pools each pair of shifts, for any mids", {
  data <- two_arms()
  analyse <- function(table) lm(score ~ arm + I(x^2), table)
  pdf(NULL)
  on.exit(dev.off())
  for (imputations in list(dpp_mice(data, m = 3, seed = 1), mice::mice(data, 3, printFlag = FALSE, seed = 1))) {
    tip <- function(...) tipping_point(imputations, analyse, "score", "armdrug", ...)
    grid <- tip(list(drug = c(-4, -0.1), placebo = 1), by = "arm")
    amounts <- is.na(data$score) * ifelse(data$arm == "drug", -0.1, 1)
    fits <- lapply(mice::complete(imputations, "all"), function(d) analyse(transform(d, score = score + amounts)))
    expect_equal(subset(grid$table, drug == -0.1 & placebo == 1)$p.value, summary(mice::pool(fits))$p.value[2])
    line <- tip(c(-4, -0.1), rows = ~ arm == "drug")
    expect_identical(c(line$shift, grid$shift[["0"]]), c(-4, -4))
    for (result in list(grid, line)) expect_output(print(plot(result)), "changes at")
  }
  expect_error(tip(list(drugs = 1), by = "arm"), "Did you mean 'drug'", class = "qstat_error")
})

test_that("tipping_point() keeps to bounds, and moves a share of a factor", {
  data <- two_arms()
  mean_at <- function(imputations, column, shift) {
    fit <- function(table) lm(as.double(table[[column]]) ~ 1)
    tipping_point(imputations, fit, column, "(Intercept)", shift)$table$estimate[2]
  }
  bounded <- dpp_mice(data, m = 2, seed = 1, bounds = list(score = c(-5, 20)))
  expect_equal(mean_at(bounded, "score", 100), mean(replace(data$score, is.na(data$score), 20)), tolerance = 1e-6)
  data$high <- factor(data$score > 1, labels = c("low", "high"))
  expect_equal(
    mean_at(dpp_mice(data[-3], m = 2, seed = 1), "high", 1), mean(replace(as.double(data$high), is.na(data$high), 2))
  )
})

test_that("a long trial is imputed by reference, as its wide form is", {
  set.seed(1)
  wide <- data.frame(patient = 1:200, arm = factor(c("placebo", "drug")), base = rnorm(200))
  wide$y1 <- wide$base + rnorm(200) + 5 * (wide$arm == "drug")
  wide$y2 <- replace(wide$y1 + rnorm(200), 1:60, NA)
  raw <- stats::na.omit(reshape(wide, c("y1", "y2"), "y", "visit", "patient", direction = "long"))
  run <- function(data, outcome, strategy, ...) {
    dpp_mice(data, 5, by = "arm", outcome = outcome, reference = wide$arm[1], strategy = strategy, seed = 1, ...)
  }
  expect_error(run(raw, "y", "mar"), "expand_visits()", fixed = TRUE, class = "qstat_error")
  long <- expand_visits(raw, "patient", "visit")
  gap <- function(fills, arm) diff(tapply(rowMeans(fills), arm == "drug", mean))[[1]]
  for (strategy in c("mar", "jump-to-reference")) {
    imputations <- run(long, "y", strategy)
    expect_lt(abs(gap(imputations$imp$y, long$arm[is.na(long$y)]) - 5 * (strategy == "mar")), 1.2)
    expect_lt(abs(gap(run(wide, c("y1", "y2"), strategy)$imp$y2, wide$arm[1:60]) - 5 * (strategy == "mar")), 1.2)
  }
  expect_identical(mice::mice.mids(imputations, printFlag = FALSE)$imp, imputations$imp)
})
