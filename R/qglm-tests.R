#' Tests, diagnostics and other packages for qglm fits
#'
#' Without a learned link or a penalty, these give what they give for [glm()], and take as long. So do the
#' packages sandwich, car, emmeans and marginaleffects.
#'
#' With a learned link, `simulate()`, `augment()` and car's Wald tests work, and so does `robust = TRUE` in
#' [qglm()]. With a penalty, `simulate()`, `augment()` and marginaleffects work. The others stop and say why.
#'
#' @param object,model,x A [qglm()] fit.
#' @param nsim,seed As in [simulate()].
#' @param data,newdata The table to add columns to: the fitted rows, or new ones.
#' @param type.predict,type.residuals,se_fit As in broom's method for [glm()].
#' @param ... Further fits for `anova()`, or the arguments of the method for [glm()].
#' @return What the method for [glm()] returns. `augment()` returns a data frame, which has the columns on
#'   influence only without a learned link or a penalty.
#' @examples
#' fit <- qglm(breaks ~ wool + tension, warpbreaks, quasipoisson, learn_link = FALSE)
#' drop1(fit, test = "F")
#' anova(update(fit, . ~ tension), fit, test = "F")
#' head(augment(fit))
#' @name qglm-tests
NULL

#' @importFrom stats family
#' @export
family.qglm <- function(object, ...) {
  link <- unname(renamed(object$link, c(inverse_squared = "1/mu^2")))
  if (object$family == "tweedie") {
    powers <- c(log = 0, identity = 1, sqrt = 0.5, inverse = -1, inverse_squared = -2)
    return(statmod::tweedie(object$power, powers[[object$link]]))
  }
  if (object$family == "negative_binomial") {
    return(replace(MASS::negative.binomial(1 / object$alpha, stats::make.link(link)), "dispersion", 1))
  }
  name <- renamed(object$family, c(gamma = "Gamma", inverse_gaussian = "inverse.gaussian"))
  getExportedValue("stats", name)(link = stats::make.link(link))
}

is_glm <- function(object) {
  !object$link_kept && !length(object$penalties)
}

need_glm <- function(object, what, instead = NULL) {
  if (object$link_kept) {
    fail(
      what, " takes the link as known, and this fit learned it, so the result would be wrong. ",
      if (length(instead)) paste0("Use ", instead, ", or fit") else "Fit", " with learn_link = FALSE."
    )
  }
  if (!is_glm(object)) {
    fail(what, " counts every coefficient as free, and a penalty shrinks them, so the result would be wrong.")
  }
}

# The same fit as an object of class glm. Started from the optimum, glm.fit() takes one step.
as_glm <- function(object, what, instead = NULL) {
  need_rows(object)
  need_glm(object, what, instead)
  frame <- object$model
  x <- model.matrix(object)
  fit <- stats::glm.fit(
    x, stats::model.response(frame), offset = total_offset(frame), family = family(object),
    weights = if (length(object$exposure_column)) object$prior.weights else stats::model.weights(frame),
    start = replace(object$coefficients, is.na(object$coefficients), 0),
    intercept = attr(object$terms, "intercept") == 1
  )
  fit$null.deviance <- object$null.deviance
  more <- list(
    formula = stats::formula(object), x = x, offset = total_offset(frame), control = stats::glm.control(maxit = 100),
    method = "glm.fit"
  )
  kept <- Filter(length, unclass(object)[c("call", "terms", "model", "contrasts", "xlevels", "na.action")])
  structure(c(fit, more, kept), class = c("glm", "lm"))
}

for_deviance_tests <- function(object, what) {
  if (!inherits(object, "qglm")) {
    return(object)
  }
  if (object$covariance_type != "model") {
    fail(what, " compares deviances, which would ignore the robust errors. Use car::Anova() for Wald tests.")
  }
  as_glm(object, what, "car::Anova() for Wald tests")
}

#' @rdname qglm-tests
#' @importFrom stats anova
#' @export
anova.qglm <- function(object, ...) {
  given <- list(object, ...)
  fits <- Filter(function(x) inherits(x, "qglm"), given)
  arguments <- lapply(given, for_deviance_tests, "anova()")
  if (length(fits) > 1 && any(vapply(fits, `[[`, NA, "family_estimated"))) {
    return(likelihood_ratios(fits))
  }
  do.call(anova, arguments)
}

# Deviances under different estimates of a power or theta have different scales.
likelihood_ratios <- function(fits) {
  if (length(unique(lapply(fits, function(fit) unclass(fit)[c("y", "family", "link")]))) > 1) {
    fail("The models must have the same rows, outcome, family and link.")
  }
  likelihoods <- lapply(fits, logLik)
  df <- c(NA, diff(vapply(likelihoods, attr, 0, "df")))
  statistic <- c(NA, 2 * diff(unlist(likelihoods))) * sign(df)
  table <- data.frame(
    `Resid. Df` = vapply(fits, `[[`, 0, "df.residual"), logLik = unlist(likelihoods), Df = df, LRT = statistic,
    `Pr(>Chi)` = stats::pchisq(statistic, replace(abs(df), df %in% 0, NA), lower.tail = FALSE), check.names = FALSE
  )
  models <- paste0("Model ", seq_along(fits), ": ", vapply(fits, function(fit) deparse1(stats::formula(fit)), ""))
  structure(table, heading = c("Likelihood ratio tests\n", models), class = c("anova", "data.frame"))
}

#' @rdname qglm-tests
#' @importFrom stats drop1
#' @export
drop1.qglm <- function(object, ...) {
  drop1(for_deviance_tests(object, "drop1()"), ...)
}

#' @rdname qglm-tests
#' @importFrom stats hatvalues
#' @export
hatvalues.qglm <- function(model, ...) {
  hatvalues(as_glm(model, "hatvalues()"), ...)
}

#' @rdname qglm-tests
#' @importFrom stats rstandard
#' @export
rstandard.qglm <- function(model, ...) {
  rstandard(as_glm(model, "rstandard()"), ...)
}

#' @rdname qglm-tests
#' @importFrom stats cooks.distance
#' @export
cooks.distance.qglm <- function(model, ...) {
  cooks.distance(as_glm(model, "cooks.distance()"), ...)
}

#' @rdname qglm-tests
#' @importFrom stats simulate
#' @export
simulate.qglm <- function(object, nsim = 1, seed = NULL, ...) {
  need_rows(object)
  # A family draws from the fitted means, however those were found.
  parts <- c("fitted.values", "prior.weights", "y", "deviance", "df.residual", "model", "terms", "na.action")
  means <- c(Filter(length, unclass(object)[parts]), list(family = family(object)))
  simulate(structure(means, class = c("glm", "lm")), nsim, seed, ...)
}

# nolint start: object_name_linter. The dotted arguments are broom's.

#' @rdname qglm-tests
#' @export
augment.qglm <- function(x, data = model.frame(x), newdata = NULL, type.predict = c("link", "response"),
                         type.residuals = c("deviance", "pearson"), se_fit = FALSE, ...) {
  type <- match.arg(type.residuals)
  if (is.null(newdata)) x$na.action <- NULL
  predicted <- stats::predict(x, newdata, match.arg(type.predict), se.fit = TRUE)
  added <- list(.fitted = predicted$fit, .se.fit = if (se_fit) predicted$se.fit)
  if (is.null(newdata)) {
    added$.resid <- stats::residuals(x, type)
    if (is_glm(x)) added <- c(added, influence_columns(as_glm(x, "augment()"), type))
  }
  table <- as.data.frame(if (is.null(newdata)) data else newdata)
  rows <- seq_len(nrow(table))
  if (nrow(table) != length(added$.fitted)) rows <- match(row.names(table), names(added$.fitted))
  for (name in names(Filter(length, added))) table[[name]] <- unname(added[[name]][rows])
  table
}

# nolint end

influence_columns <- function(fit, type) {
  influence <- stats::influence(fit, do.coef = FALSE)
  columns <- list(
    .hat = influence$hat, .sigma = influence$sigma, .cooksd = cooks.distance(fit, infl = influence),
    .std.resid = rstandard(fit, infl = influence, type = type)
  )
  # A row of weight 0 has no influence, and is left out of these.
  lapply(columns, function(values) replace(0 * fit$fitted.values, names(values), values))
}

#' @importFrom generics augment
#' @export
generics::augment
