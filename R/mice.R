#' Multiple imputation for mice
#'
#' `dpp_mice()` runs `m` independent DPP-MICE chains and returns them as mice's own `mids`, so that `with()`,
#' [mice::pool()], [mice::complete()] and mice's plots work. Keep the outcome of your analysis in `data`.
#'
#' @inheritParams dpp_impute
#' @param m The number of imputations.
#' @param shift A named list of constants to add to those columns' fills, for a sensitivity analysis.
#' @return A `mids`. In its trace plots, a factor's commonest level counts as 1 and the others as 0.
#' @seealso [mice.impute.dpp()] to mix DPP draws with mice's other methods.
#' @examplesIf requireNamespace("mice", quietly = TRUE)
#' set.seed(1)
#' imputations <- dpp_mice(airquality, m = 5)
#' summary(mice::pool(with(imputations, lm(Ozone ~ Solar.R + Wind))))
#' @export
dpp_mice <- function(data, m = 20, ..., where = NULL, shift = NULL) {
  if (!requireNamespace("mice", quietly = TRUE)) fail("dpp_mice() needs mice: install.packages(\"mice\").")
  if (is.matrix(data) || is.data.frame(data)) data <- as.data.frame(data)
  table <- encode_table(data)
  options <- list(m = m, where = encode_where(where, data), shift = if (length(shift)) as.list(shift))
  result <- call_python("imputing.multiple", table = table, options = c(options, imputation_options(data, ...)))
  fills <- writable_fills(result$fills, data)
  imputations <- with_trace(as_mids(data, fills, result$modelled, m), as_frame(result$trace))
  imputations$call <- match.call()
  imputations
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
  for (fill in fills) {
    draws <- matrix(fill$values, ncol = m)
    for (chain in seq_len(m)) {
      fill$values <- draws[, chain]
      imputations$imp[[fill$column]][[chain]] <- fill_column(data[[fill$column]], fill)[fill$rows]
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
  filled <- dpp_impute(
    data, "dpp-mice", categorical = if (!is.numeric(y)) "y", sampler = sampler, num_trees = num_trees,
    n_donors = n_donors, find_rules = FALSE, maxit = 1, threads = 1, progress = FALSE
  )
  filled$y[sum(ry) + seq_len(sum(wy))]
}
