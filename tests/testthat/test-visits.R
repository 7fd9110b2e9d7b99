chicks <- as.data.frame(ChickWeight)
hidden <- seq(3, nrow(chicks), 7)
holed <- chicks
holed[hidden, c("weight", "Diet")] <- NA
error <- function(filled) sqrt(mean((filled$weight - chicks$weight)[hidden]^2))

test_that("a long table is filled from each subject's own rows", {
  found <- dpp_impute(holed)
  expect_identical(found, dpp_impute(holed, clusters = "Chick", time = 2))
  expect_identical(found$Diet, chicks$Diet)
  expect_lt(error(found), error(dpp_impute(holed[-3], clusters = FALSE)) / 3)
  dated <- transform(holed, Time = as.Date("2020-01-01") + Time + 30 * as.integer(Chick))
  expect_equal(error(dpp_impute(dated)), error(found), tolerance = 0.1)
})

test_that("an imputer sees later visits only when allowed", {
  early <- holed$Time < 10
  imputer <- dpp_imputer(holed)
  expect_identical(predict(imputer, holed[early, ]), predict(imputer, holed)[early, ])
  expect_lt(error(predict(dpp_imputer(holed, lookahead = TRUE), holed)), error(predict(imputer, holed)))
})

test_that("missed visits get rows, and are drawn", {
  expanded <- expand_visits(chicks)
  expect_identical(dim(expanded), c(600L, 4L))
  expect_identical(lapply(expanded, class), lapply(chicks, class))
  expect_identical(colSums(is.na(expanded)), c(weight = 22, Time = 0, Chick = 0, Diet = 0))
  expect_identical(nrow(expand_visits(chicks, "Chick", "Time", times = 21)), 583L)
  skip_if_not_installed("mice")
  expect_false(anyNA(mice::complete(dpp_mice(expanded, m = 2, seed = 1), 2)))
})

test_that("comparisons can hide dropouts", {
  scores <- compare_imputers(
    chicks, methods = "detdpp-missforest", mechanism = "dropout", n_repeats = 1, clusters = "Chick", time = "Time"
  )
  expect_true(all(c("carried forward", "interpolated") %in% scores$method[scores$metric == "rmse"]))
})
