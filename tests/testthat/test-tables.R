measured <- function(n = 120) {
  set.seed(1)
  z <- rnorm(n)
  data.frame(z = z, y = replace(70 + 10 * z + rnorm(n), 1:10, NA))
}

test_that("empty text is a blank, and is never a fill", {
  data <- measured()
  data$text <- replace(ifelse(data$z > 0, "high", "low"), 11:70, c("", " ", NA))
  data$factor <- factor(data$text)
  filled <- dpp_impute(data)
  expect_setequal(filled$text, c("high", "low"))
  expect_setequal(as.character(filled$factor), c("high", "low"))
})

test_that("a sentinel gives the fills of the table without it, and stays until na names it", {
  clean <- measured()
  data <- clean
  data$y[1:5] <- 999
  expect_warning(filled <- dpp_impute(data), "na = list('y' = c(999))", fixed = TRUE, class = "qstat_warning")
  expect_equal(filled$y, replace(dpp_impute(clean)$y, 1:5, 999))
  expect_equal(dpp_impute(data, na = list(y = 999)), dpp_impute(clean))
  expect_gt(max(dpp_impute(data, na = list(y = c()))$y[6:10]), min(clean$y, na.rm = TRUE))
})

test_that("units and limits stay text", {
  data <- measured()
  data$y <- replace(sprintf("%.1f kg", data$y), 1:10, c(NA, "<40 kg"))
  filled <- dpp_impute(data)
  expect_match(filled$y[c(1, 3, 5)], "^[0-9]+[.][0-9] kg$")
  expect_identical(filled$y[!is.na(data$y)], data$y[!is.na(data$y)])
})

test_that("a difftime is a number in whatever unit new rows have", {
  data <- measured()
  data$y <- as.difftime(round(data$y), units = "hours")
  imputer <- dpp_imputer(data)
  filled <- predict(imputer, data)
  expect_mapequal(attributes(filled$y), attributes(data$y))
  expect_equal(as.double(filled$y[1:10]), 70 + 10 * data$z[1:10], tolerance = 0.03)
  expect_identical(filled$y, round(filled$y))
  units(data$y) <- "weeks"
  expect_equal(as.double(predict(imputer, data)$y, units = "hours"), as.double(filled$y), tolerance = 0.01)
})

test_that("a Surv informs as its time and event do", {
  skip_if_not_installed("survival")
  apart <- measured()
  apart <- data.frame(y = apart$y, os = exp(apart$z), os.status = as.double(apart$z > 0))
  data <- data.frame(y = apart$y, os = survival::Surv(apart$os, apart$os.status))
  filled <- dpp_impute(data)
  expect_identical(filled$y, dpp_impute(apart)$y)
  expect_identical(filled$os, data$os)
  expect_equal(nrow(dpp_imputer(data, exclude = "os")$columns), 1)
  data$os <- survival::Surv(apart$os, replace(apart$os.status, 20, NA))
  expect_warning(filled <- dpp_impute(data), "left in a Surv")
  expect_identical(filled$os, data$os)
  skip_if_not_installed("mice")
  expect_warning(imputations <- dpp_mice(data, m = 2), "left in a Surv")
  expect_false(anyNA(mice::complete(imputations)$y))
})

test_that("haven's labels make codes, and its missing codes stay until na names them", {
  skip_if_not_installed("haven")
  data <- measured()
  codes <- replace(c(1, 2, 5)[findInterval(data$z, c(-0.5, 0.5)) + 1], 11:25, c(8, 9, NA))
  data$smoke <- haven::labelled_spss(codes, c(never = 1, ex = 2, now = 5), na_range = c(8, 9))
  data$y[1:4] <- haven::tagged_na(c("a", "b"))
  filled <- suppressWarnings(dpp_impute(data))
  expect_identical(attributes(filled$smoke), attributes(data$smoke))
  expect_identical(unclass(filled$smoke)[!is.na(codes)], codes[!is.na(codes)])
  expect_in(unclass(filled$smoke)[is.na(codes)], c(1, 2, 5))
  expect_identical(haven::na_tag(filled$y), haven::na_tag(data$y))
  expect_equal(which(is.na(filled$y)), 1:4)
  filled <- suppressWarnings(dpp_impute(data, na = list(smoke = 9, y = ".a")))
  expect_setequal(as.vector(unclass(filled$smoke)), c(1, 2, 5, 8))
  expect_type(filled$y, "double")
  expect_equal(which(is.na(filled$y)), c(2, 4))
})

test_that("a censored column comes back as numbers", {
  fill <- list(kind = "number", rows = c(2L, 3L), values = c(0.05, 3))
  expect_identical(fill_column(c("4.1 mg", "<0.1", NA, "1e-2"), fill), c(4.1, 0.05, 3, 0.01))
  expect_identical(fill_column(c("?", "<0.1", NA), fill), c("?", "0.05", "3"))
})
