#' Fill the blanks of a table
#'
#' Forests predict each incomplete column from the others, and each tree trains on rows picked by a
#' determinantal point process. For standard errors and tests, use [dpp_mice()].
#'
#' Ids, dates, free text, and list or matrix columns are carried through unused. A `difftime` is a number, and a
#' `Surv` is a time and an event. A column with value labels, as haven reads them, is a category if its values
#' have labels. Its missing codes and tagged blanks stay as they are, unless `na` names them.
#'
#' @param data A data frame, tibble, data.table or matrix.
#' @param method `"detdpp-missforest"`, `"dpp-missforest"`, `"detdpp-mice"` or `"dpp-mice"`. MissForest fills
#'   with a prediction, and MICE with a donor's value. The `det` forms use no chance.
#' @param ... Any of the [imputation_options].
#' @param where The blanks to fill: a logical matrix like `is.na(data)`, or a list of logical vectors named by
#'   column. By default, all of them.
#' @return `data`, of the same class and column types, with its blanks filled.
#' @seealso [dpp_imputer()] to fill new rows.
#' @examples
#' head(dpp_impute(airquality))
#' head(dpp_impute(airquality, "dpp-mice", exclude = "Day", bounds = list(Ozone = c(5, NA)), seed = 1))
#' @export
dpp_impute <- function(data, method = "detdpp-missforest", ..., where = NULL) {
  if (is.numeric(method)) fail("dpp_impute() makes one table. For m imputations, use dpp_mice().")
  table <- encode_table(data)
  options <- c(list(method = method, where = encode_where(where, data)), imputation_options(data, ...))
  write_fills(data, call_python("imputing.impute", table = table, options = options))
}

#' Options of the imputers
#'
#' [dpp_impute()], [dpp_imputer()] and [dpp_mice()] take these by name. `NULL` means the method's default.
#'
#' @usage NULL
#' @section Options:
#' \describe{
#' \item{`exclude`}{Columns, by name or position, that are neither filled nor used.}
#' \item{`categorical`}{Columns whose numbers are codes.}
#' \item{`na`}{Codes to treat as blanks, by column, such as `list(weight = 999)`.}
#' \item{`bounds`}{A list such as `list(bmi = c(10, 70))`. By default, and where an end is `NA`, fills stay
#'   within the observed range. An end may be a one-sided formula: `list(diastolic = list(40, ~ systolic))`.}
#' \item{`derived`}{Columns that others give by a formula, such as `list(bmi = ~ weight / (height / 100)^2)`.}
#' \item{`only_if`}{Columns that apply only where a condition holds, such as
#'   `list(cigarettes = ~ smoker == "yes")`. Elsewhere they stay `NA`, or take a value given beside it:
#'   `list(~ smoker == "yes", 0)`. `TRUE` says that a column applies to every row.}
#' \item{`censored`}{Columns whose cells such as `"<0.1"` are replaced with a value beyond their limit. By
#'   default such cells inform the other fills, and stay as typed.}
#' \item{`predictors`}{The only columns that a column's model reads, such as `list(ldl = c("age", "hdl"))` or
#'   `list(ldl = ~ age + hdl)`.}
#' \item{`by`}{Columns whose groups, such as the arms of a trial, are each filled by models of their own.}
#' \item{`find_rules`}{Whether to keep also to the formulas, orders and conditions that the observed rows show
#'   beyond chance. By default, `TRUE`.}
#' \item{`clusters`}{The patient's id, where a patient has several rows, or that of a site. Several are
#'   outermost first, such as `c("site", "patient")`. By default it is found from the table. `FALSE` treats rows
#'   as independent. See `vignette("visits", "qstat")`.}
#' \item{`time`}{When each row was recorded: numbers, dates, an ordered factor, or labels such as "Week 2". By
#'   default it is found with the clusters. `FALSE` says that a cluster's rows have no order.}
#' \item{`lookahead`}{Whether later visits may fill earlier ones. By default they may, except in [dpp_imputer()].}
#' \item{`sampler`}{`"deterministic"`, `"dpp"`, `"uniform"`, `"bootstrap"` or a [quantum_sampler()], in place
#'   of the method's own.}
#' \item{`preset`}{`"paper"` gives the published algorithm and settings.}
#' \item{`effort`}{`"best"` takes several times as long, and fills a few percent closer. Only MissForest has it.}
#' \item{`num_trees`, `maxit`}{Trees in a forest, and the most rounds over the columns.}
#' \item{`min_samples_leaf`, `n_donors`}{The fewest rows in a leaf, and the donors that MICE draws from.}
#' \item{`batch_size`, `max_rows`}{Rows in each batch that is sampled, and the most rows to learn from.}
#' \item{`seed`}{The same number as Python's `random_state` gives the same fills. By default it is drawn from
#'   R's generator, so [set.seed()] governs the result.}
#' \item{`threads`}{By default, every core. The result does not depend on it.}
#' \item{`progress`}{Whether long work shows a bar. By default, in interactive sessions.}
#' }
#' @name imputation_options
NULL

imputation_options <- function(data, ...) {
  if (is.null(session$options)) session$options <- call_python("imputing.declarations")
  declared <- session$options[names(session$options) != "method"]
  given <- list(...)
  is_known <- c(names(given), character(length(given)))[seq_along(given)] %in% names(declared)
  do.call(refuse_dots, c(given[!is_known], list(known = names(declared))))
  given$seed <- draw_seed(given[["seed"]])
  if (is.null(given[["progress"]])) given$progress <- interactive()
  given <- Filter(length, given)
  options <- Map(encode_option, given, names(given), declared[names(given)], list(data))
  stats::setNames(options, vapply(declared[names(given)], `[[`, "", "name"))
}

# Python declares each option and its kind. R knows only how to send each kind.
encode_option <- function(value, name, declaration, data) {
  if (nzchar(declaration$refusal)) fail("R does not take ", name, ": ", declaration$refusal, ".")
  by_column <- function(example, encode) {
    if (!is.list(value) || is.null(names(value))) fail(name, " must be a named list, such as ", example, ".")
    lapply(value, encode)
  }
  switch(declaration$kind,
    columns = chosen_columns(value, data, name),
    column = if (is.numeric(value)) unlist(chosen_columns(value, data, name)) else value,
    grouping = if (is.logical(value)) value else chosen_columns(value, data, name),
    ranges = by_column("list(bmi = c(10, 70))", encode_rule),
    expressions = by_column("list(bmi = ~ weight / height^2)", encode_rule),
    conditions = by_column("list(cigarettes = ~ smoker == 'yes')", encode_rule),
    lists = by_column("list(ldl = ~ age + hdl)", function(own) as.list(chosen_columns(own, data, name))),
    codes = by_column("list(weight = 999)", as.list),
    value
  )
}

# Python reads R's spelling of an expression, and never runs it.
encode_rule <- function(value) {
  if (inherits(value, "formula")) {
    if (length(value) != 2) fail("A rule is a one-sided formula, such as ~ a + b, not ", deparse1(value), ".")
    return(deparse1(value[[2]], backtick = TRUE, control = NULL))
  }
  if (length(value) > 1 || is.list(value)) return(unname(lapply(value, encode_rule)))
  if (is.factor(value)) as.character(value) else if (isTRUE(is.na(value))) NA_real_ else value
}

refuse_dots <- function(..., known) {
  if (...length()) {
    given <- c(...names(), "")[1]
    cause <- if (nzchar(given)) paste0("Unknown argument '", given, "'.") else "Options need their names."
    fail(cause, " Choose from: ", toString(known), ".")
  }
}

#' Fit an imputer, and fill new rows with it
#'
#' The imputer learns a model for every column, so new rows may have blanks anywhere. It survives [saveRDS()],
#' and [qstat_save()] writes it for Python. It holds each column's range, and otherwise only summaries of five or
#' more rows.
#'
#' @inheritParams dpp_impute
#' @param ... For `dpp_imputer()`, any of the [imputation_options]. For `plot()`, graphical parameters.
#' @param patient_values Keep even an imputer that holds single patients' values, as the paper's preset does.
#'   Without this, it is refused with the reason. Guard it as you do the table.
#' @param object,x A fitted imputer.
#' @param newdata Rows to fill. Columns are matched by name, and factor levels by label.
#' @param threads By default, every core.
#' @return `dpp_imputer()` returns an imputer. Its `columns` has each column's out-of-bag error, as a share of
#'   a mean fill's; `roles`, `trace` and `decisions` say what the fit did. `predict()` returns `newdata`
#'   filled.
#' @examples
#' imputer <- dpp_imputer(airquality[-(1:10), ])
#' predict(imputer, airquality[1:10, ])
#' summary(imputer)
#' plot(imputer)
#' @export
dpp_imputer <- function(data, method = "detdpp-missforest", ..., patient_values = FALSE) {
  table <- encode_table(data)
  options <- c(list(method = method), imputation_options(data, ...))
  new_imputer(call_python("imputing.fit", table = table, options = options, patient_values = isTRUE(patient_values)))
}

new_imputer <- function(fields) {
  tables <- c("columns", "roles", "trace")
  fields[tables] <- lapply(fields[tables], as_frame)
  fields$decisions <- as.character(fields$decisions)
  structure(fields, class = "dpp_imputer")
}

#' @rdname dpp_imputer
#' @export
predict.dpp_imputer <- function(object, newdata, ..., where = NULL, threads = NULL) {
  refuse_dots(..., known = c("newdata", "where", "threads"))
  if (missing(newdata)) fail("Give the rows to fill as newdata: an imputer keeps no copy of its table.")
  table <- encode_table(newdata, "newdata")
  options <- list(where = encode_where(where, newdata), threads = threads)
  write_fills(newdata, call_python("imputing.transform", saved = object$saved, table = table, options = options))
}

#' @export
print.dpp_imputer <- function(x, ...) {
  cat("DPP-", x$method, " imputer, sampler: ", x$sampler, "\n", sep = "")
  cat(sprintf(
    "Fitted on %d rows with %d blanks; %d of %d columns are modelled.\n",
    x$n_rows, sum(x$columns$blanks), nrow(x$columns), nrow(x$roles)
  ))
  invisible(x)
}

#' @rdname dpp_imputer
#' @export
summary.dpp_imputer <- function(object, ...) {
  structure(object[names(object) != "saved"], class = "summary.dpp_imputer")
}

#' @export
print.summary.dpp_imputer <- function(x, digits = 3, ...) {
  print.dpp_imputer(x)
  cat("\n")
  print(x$columns, digits = digits, row.names = FALSE)
  writeLines(c("", strwrap(c("oob_error is the out-of-bag error over that of a mean fill.", x$stop_reason))))
  carried <- x$roles[!x$roles$column %in% x$columns$column, ]
  writeLines(sprintf("'%s' is carried through: %s.", carried$column, carried$reason))
  invisible(x)
}

#' @rdname dpp_imputer
#' @export
plot.dpp_imputer <- function(x, ...) {
  columns <- x$columns[order(-x$columns$oob_error, na.last = NA), ]
  settings <- list(
    x = columns$oob_error, labels = columns$column, xlim = c(0, max(1, columns$oob_error)),
    pch = ifelse(columns$blanks > 0, 19, 1), xlab = "Out-of-bag error (1 is a mean fill's)",
    main = "How well each column is predicted", sub = "Solid points: columns with blanks"
  )
  do.call(graphics::dotchart, utils::modifyList(settings, list(...)))
  graphics::abline(v = 1, lty = 2)
  invisible(x)
}
