#' Multiple imputation for mice
#'
#' `dpp_mice()` runs `m` independent DPP-MICE chains and returns them as mice's own `mids`, so that `with()`,
#' [mice::pool()], [mice::complete()] and mice's plots work. Keep the outcome of your analysis in `data`.
#'
#' [mice::mice.mids()] gives what `dpp_mice()` would with that many more rounds, under the same options and seed. It
#' refuses a result whose data or settings have been changed, and `newdata`.
#'
#' @inheritParams dpp_impute
#' @param where The blanks to fill: a logical matrix like `is.na(data)`, which may mark no observed cell, or a list
#'   of logical vectors named by column. By default, all of them.
#' @param m The number of imputations.
#' @param analysis The model that you will fit, such as `y ~ arm * subgroup + I(age^2)`. The draws then keep its
#'   products, squares and splines. It is logistic if the outcome has two values, Cox with `Surv(time, event)` on
#'   the left, and else linear.
#' @param survival The names of a survival outcome's time and event, or of one `Surv` column. The event is 0 or 1, or
#'   a condition such as `"status == 2"`. The draws then follow a Cox model. A table's only right-censored `Surv`
#'   column is used unasked, unless `analysis` has another outcome or this is `FALSE`.
#' @param outcome The name of a trial's repeated outcome, or in a wide table the names of its columns in order of
#'   time. Name the arms' column as `by`. See `vignette("trial")`.
#' @param reference The arm that dropouts come to resemble.
#' @param strategy `"mar"`, `"jump-to-reference"`, `"copy-reference"`, `"copy-increments"`, or the name of a column
#'   that has one of these for each patient.
#' @param shift A named list of amounts to add to those columns' fills, for a sensitivity analysis. Each is a number,
#'   a number for each row, or a one-sided formula such as `~ (arm == "drug") * week / 4`.
#' @return A `mids`. In its trace plots, a factor's commonest level counts as 1 and the others as 0.
#' @seealso [tipping_point()], and [mice.impute.dpp()] to mix DPP draws with mice's other methods.
#' @examplesIf requireNamespace("mice", quietly = TRUE)
#' set.seed(1)
#' imputations <- dpp_mice(airquality, m = 5)
#' summary(mice::pool(with(imputations, lm(Ozone ~ Solar.R + Wind))))
#' @export
dpp_mice <- function(data, m = 20, ..., analysis = NULL, survival = NULL, outcome = NULL, reference = NULL,
                     strategy = NULL, where = NULL, shift = NULL) {
  if (!requireNamespace("mice", quietly = TRUE)) fail("dpp_mice() needs mice: install.packages(\"mice\").")
  if (is.matrix(data) || is.data.frame(data)) data <- as.data.frame(data)
  table_columns(data) # Refuses what is no table.
  given <- imputation_options(data, ...)
  refuse_observed_cells(where, data, c(names(given$na), unlist(given$censored)))
  options <- list(
    m = m, where = encode_where(where, data), shift = encode_shift(shift, data), analysis = encode_analysis(analysis),
    survival = encode_survival(survival, analysis, data[!names(data) %in% given$exclude]),
    outcome = if (length(outcome) > 1) chosen_columns(outcome, data, "outcome") else outcome,
    reference = if (is.factor(reference)) as.character(reference) else reference, strategy = strategy
  )
  imputations <- run_chains(data, c(options, given))
  imputations$call <- match.call()
  imputations
}

run_chains <- function(data, options) {
  result <- call_python("imputing.multiple", table = encode_table(data), options = options)
  imputations <- as_mids(data, writable_fills(result$fills, data), result$modelled, options$m)
  imputations$seed <- options$random_state
  with_continuation(with_trace(imputations, as_frame(result$trace)), options, result$modelled)
}

# In mice, a matrix that marks an observed cell has it drawn again. Cells with codes or limits count as blanks.
refuse_observed_cells <- function(where, data, coded) {
  marks <- if (!is.null(dim(where))) encode_where(where, data)
  for (name in setdiff(intersect(names(marks), names(data)), coded)) {
    if (length(marks[[name]]) != nrow(data)) next
    rows <- which(marks[[name]] == 1 & !is.na(encode_column(data[[name]])$values))
    if (length(rows)) {
      fail(
        "where marks row ", rows[1], " of '", name, "', which is observed, and dpp_mice() fills only blanks. ",
        "Give where & is.na(data), or redraw observed cells with mice(data, method = \"dpp\", where = where)."
      )
    }
  }
}

as_mids <- function(data, fills, modelled, m) {
  where <- matrix(FALSE, nrow(data), ncol(data), dimnames = dimnames(data))
  for (fill in fills) where[fill$rows, fill$column] <- TRUE
  # mice lays out the object from a stand-in, since it refuses or warns of columns that qstat carries.
  stand_in <- as.data.frame(ifelse(where, NA, row(where)))
  imputations <- mice::mice(
    stand_in, m = m, method = "", where = where, maxit = 0,
    remove.collinear = FALSE, remove.constant = FALSE
  )
  imputations$data <- data
  imputations$nmis[] <- vapply(data, function(x) sum(is.na(x)), 0L)
  imputations$method[colSums(where) > 0] <- "dpp"
  imputations$predictorMatrix[] <- outer(names(data) %in% modelled, names(data) %in% modelled)
  diag(imputations$predictorMatrix) <- 0
  with_fills(imputations, fills)
}

with_fills <- function(imputations, fills) {
  for (fill in fills) {
    draws <- matrix(fill$values, ncol = imputations$m)
    for (chain in seq_len(imputations$m)) {
      fill$values <- draws[, chain]
      imputations$imp[[fill$column]][[chain]] <- fill_column(imputations$data[[fill$column]], fill)[fill$rows]
    }
  }
  imputations
}

with_trace <- function(imputations, trace) {
  imputations$iteration <- max(0, trace$round)
  trace <- trace[trace$column %in% names(imputations$data), ] # A Surv's event has no column there.
  labels <- list(names(imputations$data), seq_len(imputations$iteration), paste("Chain", seq_len(imputations$m)))
  places <- cbind(match(trace$column, labels[[1]]), trace$round, trace$chain)
  empty <- array(NA_real_, lengths(labels), labels)
  imputations$chainMean <- replace(empty, places, trace$fill_mean)
  imputations$chainVar <- replace(empty, places, trace$fill_sd^2)
  imputations
}

#' The method "dpp" for mice
#'
#' With qstat attached, `mice(data, method = "dpp")` draws each column by DPP-MICE, inside mice's own loop.
#' Use it to mix methods, or for passive imputation and predictor matrices. Otherwise use [dpp_mice()].
#'
#' @param y The column to fill.
#' @param ry Which values of `y` to learn from.
#' @param x A numeric matrix of predictors.
#' @param wy Which values of `y` to draw. By default, `!ry`.
#' @param sampler,num_trees,n_donors See [imputation_options]. Give them to `mice()`.
#' @param ... Other arguments from mice, which are not used.
#' @return A vector of `sum(wy)` draws, of the type of `y`.
#' @examplesIf requireNamespace("mice", quietly = TRUE)
#' mice::mice(mice::nhanes2, method = "dpp", m = 2, maxit = 2, seed = 1, printFlag = FALSE)
#' @export
mice.impute.dpp <- function(y, ry, x, wy = NULL, # nolint: object_name_linter. mice looks for this name.
                            sampler = NULL, num_trees = NULL, n_donors = NULL, ...) {
  if (is.null(wy)) wy <- !ry
  # A row may be both learned from and drawn, so the rows to draw are added as blank copies.
  data <- as.data.frame(unname(as.matrix(x)[c(which(ry), which(wy)), , drop = FALSE]))
  data$y <- y[c(which(ry), rep(NA, sum(wy)))]
  is_date <- inherits(y, c("Date", "POSIXct"))
  if (is_date) data$y <- as.double(data$y)
  # mice has chosen the columns and the blanks, so no number is taken for an id or a missing code.
  numbers <- Filter(function(values) is.numeric(values) && length(unique(stats::na.omit(values))) > 2, data)
  filled <- dpp_impute(
    data, "dpp-mice", categorical = setdiff("y", names(numbers)), bounds = lapply(numbers, function(.) c(NA, NA)),
    na = lapply(data, function(.) list()), sampler = sampler, num_trees = num_trees, n_donors = n_donors,
    clusters = FALSE, find_rules = FALSE, maxit = 1, threads = 1, progress = FALSE
  )
  draws <- filled$y[sum(ry) + seq_len(sum(wy))]
  if (is_date) structure(draws, class = class(y), tzone = attr(y, "tzone")) else draws
}
