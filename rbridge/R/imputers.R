# What `filled` holds in the blanks of `x`, column by column, with factors as level numbers.
fills <- function(filled, x) {
  pick <- function(name) {
    values <- filled[[name]][is.na(x[[name]])]
    as.numeric(if (is.factor(values)) as.character(values) else values)
  }
  unlist(lapply(names(x), pick))
}

fit_missforest <- function(x, ...) {
  require_version("missForest", "1.6") # nolint: object_usage_linter. It is in serve.R.
  filled <- missForest::missForest(x, backend = "ranger", num.threads = getOption("mc.cores"), ...)$ximp
  list(value = fills(filled, x))
}

fit_miceranger <- function(x, keep_models, ...) {
  fit <- miceRanger::miceRanger(
    x,
    m = 1, returnModels = keep_models, verbose = FALSE, num.threads = getOption("mc.cores"), ...
  )
  list(value = fills(miceRanger::completeData(fit, verbose = FALSE)[[1]], x), model = if (keep_models) fit)
}

fill_miceranger <- function(model, x) {
  list(value = fills(miceRanger::impute(x, model, verbose = FALSE)$imputedData[[1]], x))
}

fit_mice <- function(x, ...) {
  fit <- mice::mice(x, printFlag = FALSE, ...)
  list(value = unlist(lapply(mice::complete(fit, "all"), fills, x)))
}

# `ignore` keeps the new rows, which come last, out of every model that mice fits.
fill_mice <- function(x, n_training, ...) {
  new <- seq_len(nrow(x)) > n_training
  fit <- mice::mice(x, ignore = new, printFlag = FALSE, ...)
  list(value = fills(mice::complete(fit)[new, , drop = FALSE], x[new, , drop = FALSE]))
}
