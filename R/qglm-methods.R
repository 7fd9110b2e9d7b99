#' Methods for qglm fits
#'
#' These behave as they do for [glm()]. So do `coef()`, `fitted()`, `deviance()`, `df.residual()`, `AIC()`,
#' `BIC()`, `nobs()`, `formula()`, `family()`, `model.matrix()` and `update()`. Intervals are Wald's, on
#' Student's t where the tests are. See [qglm-tests] for `anova()`, diagnostics and other packages.
#'
#' @param object,x A [qglm()] fit.
#' @param newdata Rows to predict. A row with a blank predictor gives `NA`. By default, the fitted rows.
#' @param type The scale of a prediction, or the kind of residual.
#' @param se.fit Also return standard errors.
#' @param interval `"confidence"` adds the interval of the mean.
#' @param level,conf.level The confidence level.
#' @param parm Coefficients, by name or position.
#' @param conf.int Add intervals.
#' @param exponentiate Give estimates and intervals as ratios. A learned link has none.
#' @param which The panels to draw.
#' @param ... Graphical parameters for `plot()`. Otherwise not used.
#' @return What the method for [glm()] returns. `tidy()` and `glance()` return data frames with broom's names.
#' @examples
#' fit <- qglm(stations ~ mag + depth, quakes, quasipoisson)
#' confint(fit)
#' tidy(fit, conf.int = TRUE)
#' glance(fit)
#' plot(fit)
#' @name qglm-methods
NULL

# nolint start: object_name_linter. The dotted arguments are those of stats and broom.

#' @rdname qglm-methods
#' @export
predict.qglm <- function(object, newdata = NULL, type = c("link", "response"), se.fit = FALSE,
                         interval = c("none", "confidence"), level = 0.95, ...) {
  type <- match.arg(type)
  interval <- match.arg(interval)
  found <- predictions(object, newdata, level)
  fit <- found[, if (type == "link") "link" else "mean", drop = FALSE]
  error <- found[, if (type == "link") "link_std_error" else "std_error", drop = FALSE]
  if (interval == "none") {
    fit <- stats::setNames(fit[, 1], rownames(found))
  } else {
    ends <- found[, c("ci_low", "ci_high"), drop = FALSE]
    if (type == "link") ends <- fit[, 1] + outer(error[, 1], wald_quantiles(object, level))
    fit <- structure(cbind(fit, ends), dimnames = list(rownames(found), c("fit", "lwr", "upr")))
  }
  if (!se.fit) {
    return(fit)
  }
  list(fit = fit, se.fit = stats::setNames(error[, 1], rownames(found)), residual.scale = sqrt(object$dispersion))
}

#' @rdname qglm-methods
#' @export
tidy.qglm <- function(x, conf.int = FALSE, conf.level = 0.95, exponentiate = FALSE, ...) {
  if (exponentiate && x$link_kept) {
    fail(
      "With a learned link, the ratio between two levels differs from row to row, so exponentiated estimates ",
      "would mislead. Compare predictions, or fit with learn_link = FALSE."
    )
  }
  table <- stats::setNames(x$table[1:5], c("term", "estimate", "std.error", "statistic", "p.value"))
  if (conf.int) table[c("conf.low", "conf.high")] <- unname(confint.qglm(x, level = conf.level))
  scaled <- intersect(c("estimate", "conf.low", "conf.high"), names(table))
  if (exponentiate) table[scaled] <- exp(table[scaled])
  table
}

# nolint end

predictions <- function(object, newdata, level) {
  if (is.null(object$terms)) {
    if (is.null(newdata)) need_rows(object)
    table <- newdata
    complete <- rep(TRUE, NROW(newdata))
    labels <- rownames(newdata)
  } else {
    frame <- if (is.null(newdata)) object$model else new_frame(object, newdata)
    table <- new_table(object, frame)
    complete <- stats::complete.cases(table)
    if (!all(complete)) table <- table[complete, , drop = FALSE]
    labels <- attr(frame, "row.names")
  }
  found <- call_python(
    "regression.predict", saved = object$saved, table = encode_table(table, "newdata"),
    options = list(level = level), row_labels = labels[complete]
  )
  result <- matrix(NA_real_, length(complete), length(found), dimnames = list(labels, names(found)))
  result[complete, ] <- unlist(found, use.names = FALSE)
  if (is.null(newdata)) stats::napredict(object$na.action, result) else result
}

need_rows <- function(object) {
  if (is.null(object$y)) fail("A model from qstat_load() holds no rows or formula. Use saveRDS() to keep them.")
}

wald_quantiles <- function(object, level) {
  if (!isTRUE(level > 0 & level < 1)) fail("level must lie between 0 and 1, such as 0.95.")
  stats::qt(c(1 - level, 1 + level) / 2, object$df_tests)
}

#' @rdname qglm-methods
#' @importFrom stats confint
#' @export
confint.qglm <- function(object, parm, level = 0.95, ...) {
  ends <- object$coefficients + outer(object$table$std_error, wald_quantiles(object, level))
  shares <- format(50 * c(1 - level, 1 + level), trim = TRUE, digits = 3)
  dimnames(ends) <- list(names(object$coefficients), paste(shares, "%"))
  if (missing(parm)) ends else ends[parm, , drop = FALSE]
}

#' @rdname qglm-methods
#' @export
residuals.qglm <- function(object, type = c("deviance", "pearson", "working", "response"), ...) {
  stats::naresid(object$na.action, fitted_residuals(object, match.arg(type)))
}

fitted_residuals <- function(object, type) {
  need_rows(object)
  rows <- cbind(object$y, object$prior.weights, object$linear.predictors, object$fitted.values)
  values <- call_python("regression.residuals", saved = object$saved, rows = rows, kind = type)
  stats::setNames(as.vector(values), names(object$fitted.values))
}

#' @rdname qglm-methods
#' @importFrom stats vcov
#' @export
vcov.qglm <- function(object, ...) {
  terms <- names(object$coefficients)
  matrix(call_python("regression.covariance", saved = object$saved), length(terms), dimnames = list(terms, terms))
}

#' @importFrom stats logLik
#' @export
logLik.qglm <- function(object, ...) {
  value <- if (is.finite(object$log_likelihood)) object$log_likelihood else NA_real_
  structure(value, df = round(object$aic / 2 + value, 6), nobs = object$n_rows, class = "logLik")
}

#' @importFrom stats nobs
#' @export
nobs.qglm <- function(object, ...) {
  object$n_rows
}

#' @importFrom stats weights
#' @export
weights.qglm <- function(object, type = c("prior", "working"), ...) {
  weights <- stats::setNames(object$prior.weights, names(object$fitted.values))
  if (match.arg(type) == "working") {
    used <- family(object)
    weights <- weights * used$mu.eta(object$linear.predictors)^2 / used$variance(object$fitted.values)
  }
  stats::naresid(object$na.action, weights)
}

#' @export
formula.qglm <- function(x, ...) {
  need_rows(x)
  stats::formula(x$terms)
}

#' @rdname qglm-methods
#' @export
glance.qglm <- function(x, ...) {
  data.frame(
    null.deviance = x$null.deviance, df.null = x$df.null, logLik = as.numeric(logLik(x)), AIC = stats::AIC(x),
    BIC = stats::BIC(x), deviance = x$deviance, df.residual = x$df.residual, nobs = x$n_rows,
    dispersion = x$dispersion, link.kept = x$link_kept
  )
}

#' @importFrom generics tidy
#' @export
generics::tidy

#' @importFrom generics glance
#' @export
generics::glance
