# The methods by which sandwich, car, emmeans and marginaleffects know a qglm fit.
# nolint start: object_name_linter. The generics belong to packages that are only suggested.

#' @exportS3Method sandwich::estfun
estfun.qglm <- function(x, ...) {
  sandwich::estfun(as_glm(x, "sandwich", "robust = TRUE or clusters in qglm()"), ...)
}

#' @exportS3Method sandwich::bread
bread.qglm <- function(x, ...) {
  sandwich::bread(as_glm(x, "sandwich", "robust = TRUE or clusters in qglm()"), ...)
}

#' @exportS3Method sandwich::vcovHC
vcovHC.qglm <- function(x, ...) {
  sandwich::vcovHC(as_glm(x, "sandwich", "robust = TRUE or clusters in qglm()"), ...)
}

#' @exportS3Method car::Anova
Anova.qglm <- function(mod, ...) {
  if (!mod$link_kept && (mod$covariance_type == "model" || !is_glm(mod))) {
    return(car::Anova(as_glm(mod, "Anova()"), ...))
  }
  # Wald's tests hold under a learned link and with robust errors. car's default method makes them.
  options <- list(...)
  if (identical(options$test.statistic, "LR")) {
    fail("With a learned link or robust errors, a fall in deviance is no test. Use test.statistic = \"Wald\".")
  }
  if (is.null(options$test.statistic) || options$test.statistic == "Wald") {
    options$test.statistic <- if (is.finite(mod$df_tests)) "F" else "Chisq"
  }
  if (options$test.statistic == "F" && is.null(options$error.df)) options$error.df <- mod$df_tests
  do.call(utils::getS3method("Anova", "default", envir = asNamespace("car")), c(list(quote(mod)), options))
}

#' @exportS3Method emmeans::recover_data
recover_data.qglm <- function(object, ...) {
  need_rows(object)
  emmeans::recover_data(object$call, stats::delete.response(object$terms), object$na.action,
                        frame = object$model, pwts = weights(object), ...)
}

#' @exportS3Method emmeans::emm_basis
emm_basis.qglm <- function(object, trms, xlev, grid, ...) {
  fit <- as_glm(object, "emmeans", "predict() on a grid of your own")
  if (object$family == "tweedie") fit$family$link <- object$link # emmeans cannot undo statmod's "mu^0".
  basis <- emmeans::emm_basis(fit, trms, xlev, grid, ...)
  if (object$covariance_type != "model" && !"vcov." %in% ...names()) {
    known <- !is.na(object$coefficients)
    basis$V <- vcov(object)[known, known, drop = FALSE]
    basis$dfargs$df <- object$df_tests
  }
  basis
}

#' @exportS3Method marginaleffects::get_coef
get_coef.qglm <- function(model, ...) {
  model$coefficients
}

#' @exportS3Method marginaleffects::set_coef
set_coef.qglm <- function(model, coefs, ...) {
  model$coefficients[names(coefs)] <- coefs
  model
}

# marginaleffects moves the coefficients to find standard errors, so these predictions are made from them.
#' @exportS3Method marginaleffects::get_predict
get_predict.qglm <- function(model, newdata, type = "response", ...) {
  if (model$link_kept) need_glm(model, "marginaleffects", "predict(se.fit = TRUE)")
  frame <- new_frame(model, as.data.frame(newdata))
  estimate <- drop(design_matrix(model, frame) %*% replace(model$coefficients, is.na(model$coefficients), 0))
  if (!is.null(total_offset(frame))) estimate <- estimate + total_offset(frame)
  if (match.arg(type, c("response", "link")) == "response") estimate <- family(model)$linkinv(estimate)
  rows <- if (is.null(newdata[["rowid"]])) seq_along(estimate) else newdata$rowid
  data.frame(rowid = rows, estimate = unname(estimate))
}

# nolint end
