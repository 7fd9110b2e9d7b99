survey <- function(n = 300) {
  set.seed(1)
  data <- data.frame(
    sex = factor(sample(c("female", "male"), n, TRUE)), height = round(rnorm(n, 170, 9)),
    weight = round(rnorm(n, 75, 9), 1), smoker = runif(n) < 0.5
  )
  data$bmi <- data$weight / (data$height / 100)^2
  data$cigarettes <- data$smoker * sample(30L, n, TRUE)
  data$births <- ifelse(data$sex == "female", rpois(n, 2), NA)
  data$delivery <- factor(ifelse(data$sex == "female", sample(c("home", "ward"), n, TRUE), NA))
  data[] <- lapply(data, function(x) replace(x, runif(n) < 0.15, NA))
  data
}

rules <- list(
  derived = list(bmi = ~ weight / (height / 100)^2),
  only_if = list(
    cigarettes = list(~ smoker, 0), births = ~ sex == "female", delivery = ~ !(sex %in% c("male")) & height > 0
  ),
  bounds = list(weight = list(30, ~ height - 40)),
  predictors = list(smoker = ~ sex + cigarettes)
)

expect_lawful <- function(filled) {
  testthat::expect_equal(filled$bmi, filled$weight / (filled$height / 100)^2, tolerance = 1e-3)
  testthat::expect_true(all(filled$cigarettes[!filled$smoker] == 0))
  testthat::expect_identical(is.na(filled$births), filled$sex == "male")
  testthat::expect_identical(is.na(filled$delivery), filled$sex == "male")
  testthat::expect_type(filled$births, "integer")
}

test_that("rules are one-sided formulas, and hold in new rows", {
  data <- survey()
  expect_lawful(do.call(dpp_impute, c(list(data), rules)))
  expect_lawful(predict(do.call(dpp_imputer, c(list(data), rules)), data))
})

test_that("a cell may apply in one imputation and not in another", {
  skip_if_not_installed("mice")
  imputations <- suppressWarnings(do.call(dpp_mice, c(list(survey(), m = 3, seed = 1), rules)))
  for (filled in mice::complete(imputations, "all")) expect_lawful(filled)
})

test_that("found rules are told in R's words, which can be typed back", {
  data <- survey()
  expect_warning(imputer <- dpp_imputer(data), "only_if = list('births' = TRUE)", fixed = TRUE)
  told <- sub("^Rule found in [0-9]+ rows: (.*\\))\\..*$", "\\1", grep("^Rule found", imputer$decisions, value = TRUE))
  expect_true("derived = list('bmi' = ~ 10000 * weight / height^2)" %in% told)
  for (rule in told) {
    typed <- eval(str2lang(sprintf("dpp_imputer(data, %s, find_rules = FALSE)", rule)))
    expect_match(typed$decisions[1], paste("Rule declared:", sub("~.*", "", rule)), fixed = TRUE)
  }
  expect_false(anyNA(dpp_impute(data, only_if = list(births = TRUE, delivery = TRUE))))
})

test_that("censored cells and groups", {
  data <- data.frame(arm = rep(c("a", "b"), 50), crp = as.character(round(exp(seq(-2, 2, length.out = 100)), 2)))
  data$crp[1:20] <- "<0.3"
  data$y <- replace(ifelse(data$arm == "a", 0, 50) + sin(1:100), 91:100, NA)
  filled <- dpp_impute(data, censored = "crp", by = ~ arm)
  expect_true(all(filled$crp[1:20] > 0 & filled$crp[1:20] < 0.3))
  expect_identical(filled$y > 25, data$arm == "b")
  expect_identical(dpp_impute(data)$crp, data$crp)
})

test_that("a bad rule is refused by name", {
  expect_error(dpp_impute(survey(), derived = list(bmi = ~ wieght)), "Did you mean 'weight'")
  expect_error(dpp_impute(survey(), derived = list(bmi = bmi ~ weight)), "one-sided")
  expect_error(dpp_impute(survey(), derived = list(bmi = ~ system("ls"))), "Unknown function")
})
