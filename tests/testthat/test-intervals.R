test_that("intervals hold the fill, keep the table's types, and leave unordered factors blank", {
  data <- mixed_table(200)
  imputer <- dpp_imputer(data)
  ends <- predict_interval(imputer, data)
  filled <- predict(imputer, data)
  blank <- is.na(data$weight)
  expect_named(ends, c("low", "high"))
  expect_identical(blanked(ends$high, data), data)
  expect_true(all(ends$low$weight[blank] < filled$weight[blank] & filled$weight[blank] < ends$high$weight[blank]))
  expect_true(all(ends$low$stage <= ends$high$stage))
  expect_identical(ends$low$site, data$site)
  expect_true(all(predict_interval(imputer, data, 0.5)$high$weight[blank] < ends$high$weight[blank]))
  expect_error(predict_interval(imputer, data, 90), "between 0 and 1", class = "qstat_error")
  expect_error(predict_interval(imputer), "newdata", class = "qstat_error")
})

test_that("probabilities have a column for each level", {
  data <- mixed_table(200)
  imputer <- dpp_imputer(data)
  chances <- predict_proba(imputer, data, "site")
  expect_identical(dimnames(chances), list(rownames(data), c("west", "east")))
  expect_equal(unname(rowSums(chances)), rep(1, 200))
  expect_equal(unname(chances[!is.na(data$site), "east"] == 1), data$site[!is.na(data$site)] == "east")
  expect_contains(colnames(predict_proba(imputer, data[1, ])), c("smoker_TRUE", "stage_II"))
  expect_error(predict_proba(imputer, data, "weight"), "is a number", class = "qstat_error")
})

test_that("draws follow the seed", {
  data <- mixed_table()
  imputer <- dpp_imputer(data, "dpp-mice")
  set.seed(1)
  drawn <- simulate(imputer, 3, newdata = data)
  expect_length(drawn, 3)
  expect_false(anyNA(drawn[[3]]))
  expect_identical(blanked(drawn[[3]], data), data)
  expect_false(identical(drawn[[1]], drawn[[2]]))
  set.seed(1)
  expect_identical(simulate(imputer, 3, newdata = data), drawn)
  expect_error(simulate(imputer, data), "newdata = ", class = "qstat_error")
})

test_that("a far value is named", {
  day <- transform(airquality[5, ], Temp = -1)
  expect_warning(predict(dpp_imputer(airquality), day), "-1 in 'Temp'", class = "qstat_warning")
})

test_that("the recipe step fills the chosen columns from the training predictors alone", {
  skip_if_not_installed("recipes")
  training <- airquality[-(1:10), ]
  steps <- step_impute_dpp(recipes::recipe(Temp ~ ., training), Ozone)
  expect_identical(tidy(steps, 1)$terms, "Ozone")
  fitted <- recipes::prep(steps)
  new <- airquality[1:10, -4]
  baked <- recipes::bake(unserialize(serialize(fitted, NULL)), new)
  expect_identical(baked$Ozone, predict(dpp_imputer(training[-4]), new)$Ozone)
  expect_identical(baked$Solar.R, new$Solar.R)
  expect_lt(tidy(fitted, 1)$oob_error, 1)
  expect_contains(generics::required_pkgs(fitted), "qstat")
  expect_match(paste(capture.output(print(fitted), type = "message"), collapse = " "), "DPP forest imputation")
})

test_that("the recipe step takes options, factors and an empty selection", {
  skip_if_not_installed("recipes")
  data <- mixed_table(200)[2:7]
  start <- recipes::recipe(weight ~ ., data)
  steps <- step_impute_dpp(start, recipes::all_predictors(), options = list(method = "dpp-mice", seed = 1))
  baked <- recipes::bake(recipes::prep(steps), data)
  expect_identical(names(which(colSums(is.na(baked)) > 0)), "weight")
  expect_identical(levels(baked$site), levels(data$site))
  expect_identical(recipes::bake(recipes::prep(step_impute_dpp(start)), data)$visits, data$visits)
})
