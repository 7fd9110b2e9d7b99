#' Say how sure each fill is
#'
#' `predict_interval()` gives each blank a range that holds its true value with a chance of `level`. It widens
#' where the row says little, and follows skew, bounds, rules and the patient's history. `predict_proba()` gives
#' the chance of each level of a category. `simulate()` draws plausible completions, in which the blanks of a row
#' agree with each other. They take the fitted model as true: for standard errors and tests, use [dpp_mice()].
#'
#' @param object A [dpp_imputer()].
#' @param newdata Rows with blanks, as for [predict.dpp_imputer()].
#' @param level Between 0 and 1.
#' @param column The name of a category. By default every category, with names such as `sex_female`.
#' @param nsim The number of completions.
#' @param seed The same number as Python's `random_state` gives the same draws. By default it is drawn from R's
#'   generator, so [set.seed()] governs the result.
#' @param threads By default, every core.
#' @param ... Not used.
#' @return `predict_interval()` returns a list of two tables like `newdata`, `low` and `high`. A factor that has no
#'   order stays `NA` there. `predict_proba()` returns a matrix with a column for each level. `simulate()` returns
#'   a list of `nsim` tables like `newdata`.
#' @examples
#' imputer <- dpp_imputer(transform(airquality, Month = factor(Month)))
#' day <- data.frame(Ozone = NA, Solar.R = 190, Wind = 7.4, Temp = 67, Month = NA, Day = 1)
#' predict_interval(imputer, day)
#' predict_proba(imputer, day, "Month")
#' do.call(rbind, simulate(imputer, 3, newdata = day))
#' @export
predict_interval <- function(object, newdata, level = 0.9, threads = NULL) {
  fills <- ask_imputer("intervals", object, newdata, list(level = level, threads = threads))
  stats::setNames(write_each(newdata, fills, 2), c("low", "high"))
}

#' @rdname predict_interval
#' @export
predict_proba <- function(object, newdata, column = NULL, threads = NULL) {
  if (length(column) > 1) fail("column must name one category, or be NULL for all of them.")
  name <- chosen_columns(column, newdata, "column")[[1]]
  found <- ask_imputer("probabilities", object, newdata, list(name = name, threads = threads))
  labels <- as.character(found$labels)
  matrix(found$chances, nrow(newdata), length(labels), dimnames = list(rownames(newdata), labels))
}

#' @rdname predict_interval
#' @importFrom stats simulate
#' @export
simulate.dpp_imputer <- function(object, nsim = 20, seed = NULL, ..., newdata, threads = NULL) {
  refuse_dots(..., known = c("nsim", "seed", "newdata", "threads"))
  if (!is.numeric(nsim) || length(nsim) != 1 || !isTRUE(nsim >= 1 && nsim %% 1 == 0)) {
    fail("nsim must be a whole number of at least 1. Give the rows by name, as newdata = .")
  }
  fills <- ask_imputer("draws", object, newdata, list(m = nsim, seed = draw_seed(seed), threads = threads))
  write_each(newdata, fills, nsim)
}

ask_imputer <- function(what, object, newdata, options) {
  if (!inherits(object, "dpp_imputer")) fail("object must come from dpp_imputer().")
  if (missing(newdata)) fail("Give the rows as newdata: an imputer keeps no copy of its table.")
  table <- encode_table(newdata, "newdata")
  call_python(paste0("uncertainty.", what), saved = object$saved, table = table, options = options)
}

# A copy of `data` for each of the `m` values that every fill has.
write_each <- function(data, fills, m) {
  fills <- writable_fills(fills, data)
  lapply(seq_len(m), function(number) {
    write_fills(data, lapply(fills, function(fill) {
      fill$values <- fill$values[(number - 1) * length(fill$rows) + seq_along(fill$rows)]
      fill
    }))
  })
}
