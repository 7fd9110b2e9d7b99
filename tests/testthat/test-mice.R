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
