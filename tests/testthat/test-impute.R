test_that("only the blanks of a mixed table change", {
  data <- mixed_table()
  for (method in c("detdpp-missforest", "dpp-mice")) {
    filled <- dpp_impute(data, method)
    expect_false(anyNA(filled))
    expect_identical(blanked(filled, data), data)
    expect_false("unused" %in% filled$site)
  }
})

test_that("tibbles, data.tables and matrices keep their class and get the same fills", {
  skip_if_not_installed("tibble")
  skip_if_not_installed("data.table")
  data <- mixed_table()
  filled <- dpp_impute(data)
  expect_identical(dpp_impute(tibble::as_tibble(data)), tibble::as_tibble(filled))
  table <- data.table::as.data.table(data)
  result <- dpp_impute(table)
  expect_equal(result, data.table::as.data.table(filled))
  data.table::set(result, 1L, "id", "changed")
  expect_identical(table$id, data$id)
  expect_null(data.table::key(dpp_impute(data.table::setkeyv(table, "visits"))))
  numbers <- as.matrix(airquality[c(1, 2, 4)])
  expect_identical(dpp_impute(numbers), as.matrix(dpp_impute(airquality[c(1, 2, 4)])))
  expect_identical(dpp_impute(unname(numbers)), unname(dpp_impute(numbers)))
})

test_that("value labels mark codes, and odd columns are carried", {
  data <- mixed_table()[2:3]
  data$answer <- structure(rep(c(1, 5, 90, NA), 20), labels = c(no = 1, yes = 5, unsure = 90))
  data$notes <- as.list(1:80)
  data$pair <- matrix(1:160, 80)
  data$at <- as.POSIXct("2024-01-01", tz = "UTC") + c(NA, 1:79)
  expect_warning(filled <- dpp_impute(data), "1 in 'at'", class = "qstat_warning")
  expect_setequal(filled$answer, c(1, 5, 90))
  expect_identical(attributes(filled$answer), attributes(data$answer))
  expect_identical(filled[4:6], data[4:6])
})

test_that("each option has its effect", {
  gaps <- is.na(airquality$Ozone)
  plain <- dpp_impute(airquality)
  expect_gte(min(dpp_impute(airquality, bounds = list(Ozone = c(50, NA)))$Ozone[gaps]), 50)
  expect_in(dpp_impute(airquality, categorical = "Ozone")$Ozone, airquality$Ozone)
  expect_identical(dpp_impute(airquality, exclude = 4)[-4], dpp_impute(airquality[-4]))
  expect_false(identical(dpp_impute(airquality, num_trees = 2, maxit = 1), plain))
  expect_identical(dpp_impute(airquality, threads = 1), plain)
  where <- is.na(airquality) & row(airquality) <= 20
  expect_identical(is.na(dpp_impute(airquality, where = where)), is.na(airquality) & !where)
  expect_identical(dpp_impute(airquality, where = list(Ozone = FALSE))$Ozone, airquality$Ozone)
})

test_that("set.seed() governs random results", {
  draws <- list(
    function() dpp_impute(airquality, "dpp-missforest"),
    function() predict(dpp_imputer(airquality, "dpp-mice"), airquality),
    function() dpp_sample(scale(iris[1:4]), size = 5)
  )
  for (draw in draws) {
    set.seed(3)
    first <- draw()
    expect_false(identical(draw(), first))
    set.seed(3)
    expect_identical(draw(), first)
  }
})

test_that("new rows are matched by name and label, and blank columns get their type", {
  data <- mixed_table()
  imputer <- dpp_imputer(data)
  expected <- predict(imputer, data)
  expect_identical(predict(imputer, rev(data)), rev(expected))
  row <- which(is.na(data$stage))[1]
  for (new in list(droplevels(data[row, ]), replace(data[row, ], "stage", NA))) {
    expect_identical(predict(imputer, new)$stage, expected$stage[row])
  }
  blank <- predict(imputer, replace(data, c("smoker", "ward name"), NA))
  expect_type(blank$smoker, "logical")
  expect_in(blank$`ward name`, data$`ward name`)
  expect_identical(predict(imputer, data[0, ]), data[0, ])
  expect_output(print(imputer), "80 rows with 48 blanks; 6 of 8")
  expect_output(print(summary(imputer)), "'id' is carried through")
})

test_that("errors are plain conditions, in R's words", {
  refused <- function(code, message) expect_error(code, message, class = "qstat_error")
  refused(dpp_impute(airquality, maxit = 0), "^maxit must be")
  refused(dpp_impute(airquality, threads = 1.5), "^threads must be")
  refused(dpp_impute(airquality, exclude = "max_iter"), "Unknown column 'max_iter'")
  refused(dpp_impute(airquality, n_jobs = 1), "Unknown argument 'n_jobs'.*threads")
  refused(dpp_impute(airquality, m = 5), "dpp_mice")
  refused(dpp_impute(airquality, seed = -1), "seed must be")
  refused(dpp_impute(data.frame(a = c(1, NA, Inf))), "'a' has infinity in row 3")
  refused(dpp_impute(1:3), "data frame or a matrix")
  refused(dpp_impute(airquality[0, ]), "empty")
  refused(dpp_sample(iris), "numbers only")
})
