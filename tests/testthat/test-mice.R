skip_if_not_installed("mice")

test_that("dpp_mice() gives a mids that completes with the table's own types", {
  data <- mixed_table()
  imputations <- dpp_mice(data, m = 3, seed = 1)
  expect_true(mice::is.mids(imputations))
  expect_identical(unname(imputations$method), c("", rep("dpp", 6), ""))
  first <- mice::complete(imputations, 1)
  expect_false(anyNA(first))
  expect_identical(blanked(first, data), data)
  expect_false(identical(first, mice::complete(imputations, 2)))
  expect_equal(
    imputations$chainMean["weight", imputations$iteration, ], colMeans(imputations$imp$weight),
    tolerance = 0.01, ignore_attr = TRUE
  )
})

test_that("pooling, plots and further rounds work", {
  imputations <- dpp_mice(airquality, m = 3, seed = 1)
  slopes <- vapply(mice::complete(imputations, "all"), function(d) coef(lm(Ozone ~ Wind, d))[[2]], 0)
  expect_equal(summary(mice::pool(with(imputations, lm(Ozone ~ Wind))))$estimate[2], mean(slopes))
  pdf(NULL)
  on.exit(dev.off())
  for (draw in list(plot, mice::densityplot, mice::stripplot)) expect_no_error(print(draw(imputations)))
  more <- mice::mice.mids(imputations, maxit = 1, printFlag = FALSE)
  expect_equal(more$iteration, imputations$iteration + 1)
  shifted <- dpp_mice(airquality, m = 3, seed = 1, shift = list(Ozone = 10))
  expect_equal(shifted$imp$Ozone, imputations$imp$Ozone + 10)
})

test_that("mice takes the method dpp", {
  run <- function(data, ...) mice::mice(data, method = "dpp", m = 2, maxit = 2, printFlag = FALSE, ...)
  imputations <- run(mice::nhanes2, seed = 1)
  expect_false(anyNA(mice::complete(imputations)))
  expect_identical(imputations$imp, run(mice::nhanes2, seed = 1)$imp)
  expect_false(identical(imputations$imp$bmi[[1]], imputations$imp$bmi[[2]]))
  expect_false(anyNA(mice::complete(run(droplevels(mixed_table()[2:6]), seed = 1))))
})

test_that("a draw follows its predictors, and learns only from ry", {
  set.seed(1)
  x <- matrix(rnorm(200))
  learned <- seq_len(200) <= 150
  y <- ifelse(learned, x + rnorm(200, sd = 0.1), 1000)
  expect_lt(mean(abs(mice.impute.dpp(y, learned, x, wy = rep(TRUE, 200)) - x)), 0.3)
  expect_gt(sd(mice.impute.dpp(y, learned, x[, 0])), 0.5)
})

continued <- function(imputations, ...) mice::mice.mids(imputations, printFlag = FALSE, ...)

test_that("mice.mids() keeps the shift, the bounds, the other options and the seed", {
  run <- function(maxit) {
    dpp_mice(
      airquality, m = 2, maxit = maxit, seed = 3, shift = list(Solar.R = 100), bounds = list(Ozone = c(40, 50)),
      exclude = "Day", n_donors = 2, where = list(Ozone = airquality$Month > 5)
    )
  }
  set.seed(1)
  more <- continued(continued(run(2), maxit = 2))
  set.seed(2)
  longer <- run(5)
  expect_identical(more$imp, longer$imp)
  expect_equal(more$chainMean, longer$chainMean)
  expect_true(all(more$imp$Ozone >= 40 & more$imp$Ozone <= 50))
  expect_identical(more$seed, 3)
})

test_that("mice.mids() goes on with text, odd names, dates and a saved result", {
  data <- mixed_table()
  text <- data.frame(a = data$`ward name`, b = as.character(data$stage))
  for (table in list(data, text, stats::setNames(data[2:3], c("body weight", "n visits")))) {
    saved <- unserialize(serialize(dpp_mice(table, m = 2, maxit = 1, seed = 1), NULL))
    expect_identical(
      mice::complete(continued(saved), 2), mice::complete(dpp_mice(table, m = 2, maxit = 2, seed = 1), 2)
    )
  }
})

test_that("mice.mids() refuses what the chains cannot follow", {
  imputations <- dpp_mice(airquality, m = 2, maxit = 1, seed = 1)
  expect_error(continued(imputations, newdata = airquality[1:30, ]), "dpp_imputer", class = "qstat_error")
  expect_error(continued(mice::filter(imputations, Month > 5)), "rows or columns have changed")
  expect_error(continued(imputations, n_donors = 1), "keep the options")
  imputations$predictorMatrix["Ozone", "Wind"] <- 0
  expect_error(continued(imputations), "predictorMatrix")
})

test_that("the method dpp takes long whole numbers, 999 and dates as they are", {
  set.seed(1)
  x <- matrix(sample(1e8:9e8, 200))
  learned <- seq_len(200) <= 150
  y <- x[, 1] + sample(1e6, 200)
  expect_gt(cor(mice.impute.dpp(y, learned, x), y[!learned]), 0.99)
  expect_true(999 %in% mice.impute.dpp(ifelse(x[, 1] > 7e8, 999, rpois(200, 20)), learned, x))
  expect_s3_class(mice.impute.dpp(as.Date("2020-01-01") + y %/% 1e6, learned, x), "Date")
})

test_that("where may not mark an observed cell", {
  where <- is.na(airquality)
  expect_no_error(dpp_mice(airquality, m = 2, where = where))
  where[2, "Wind"] <- TRUE
  expect_error(dpp_mice(airquality, m = 2, where = where), "row 2 of 'Wind', which is observed")
  expect_error(dpp_mice(airquality, m = 2, where = unname(where)), "row 2 of 'Wind'")
})

test_that("a wide matrix column that keeps its blanks gets a warning", {
  data <- airquality
  data$scores <- cbind(a = data$Wind, b = replace(data$Temp, 1:3, NA))
  expect_warning(dpp_impute(data), "3 in 'scores'", class = "qstat_warning")
  expect_warning(dpp_mice(data, m = 2), "3 in 'scores'", class = "qstat_warning")
})
