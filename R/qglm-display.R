#' @export
print.qglm <- function(x, digits = max(3, getOption("digits") - 3), ...) {
  print_heading(x, digits)
  print(x$coefficients, digits = digits, max = 200)
  print_deviances(x, digits)
  invisible(x)
}

#' @rdname qglm-methods
#' @export
summary.qglm <- function(object, ...) {
  test <- if (is.finite(object$df_tests)) "t" else "z"
  table <- as.matrix(object$table[c("estimate", "std_error", "statistic", "p_value")])
  headings <- c("Estimate", "Std. Error", paste(test, "value"), sprintf("Pr(>|%s|)", test))
  dimnames(table) <- list(object$table$term, headings)
  object$aliased <- is.na(object$coefficients)
  object$coefficients <- table[!object$aliased, , drop = FALSE]
  rows <- c("saved", "model", "y", "prior.weights", "linear.predictors", "fitted.values")
  structure(object[setdiff(names(object), rows)], class = "summary.qglm")
}

#' @export
print.summary.qglm <- function(x, digits = max(3, getOption("digits") - 3), ...) {
  print_heading(x, digits)
  stats::printCoefmat(utils::head(x$coefficients, 200), digits = digits, ...)
  pearson <- format(x$pearson_chi2 / x$df.residual, digits = digits)
  notes <- c(
    if (nrow(x$coefficients) > 200) paste(nrow(x$coefficients) - 200, "more coefficients are in tidy()."),
    if (length(x$penalties)) paste("Penalty:", toString(paste(names(x$penalties), signif(x$penalties, 3)))),
    if (any(x$aliased)) paste("Collinear, so left out:", toString(names(which(x$aliased)), width = 500)),
    if (x$link_kept) paste0("Estimates give the ", x$link, "-scale straight line nearest to the learned link."),
    if (x$covariance_type == "robust") "Standard errors are robust (HC0).",
    if (x$n_clusters) paste("Standard errors are robust to", x$n_clusters, "clusters."),
    if (x$dispersion_estimated) paste("Dispersion:", format(x$dispersion, digits = digits), "(estimated)"),
    if (!x$dispersion_estimated) paste("Dispersion: 1 (fixed); Pearson's estimate is", pearson)
  )
  writeLines(c("", notes))
  print_deviances(x, digits)
  invisible(x)
}

print_heading <- function(x, digits) {
  if (!is.null(x$call)) writeLines(c("Call:", deparse(x$call), ""))
  shape <- c(power = x$power, theta = 1 / x$alpha)
  cat("Family: ", x$family, sprintf(" (%s %.*g)", names(shape), digits, shape), ", link: ", x$link, "\n", sep = "")
  learned <- paste0("Learned link ", if (x$link_kept) "kept" else "not kept", ": ", x$link_note)
  writeLines(c(strwrap(learned, exdent = 2), "", "Coefficients:"))
}

print_deviances <- function(x, digits) {
  deviances <- format(c(x$null.deviance, x$deviance), digits = digits + 1)
  freedom <- round(c(x$df.null, x$df.residual), 1)
  writeLines(c(
    "", paste(c("    Null deviance:", "Residual deviance:"), deviances, "on", freedom, "degrees of freedom"),
    if (!is.null(x$na.action)) paste0("  (", stats::naprint(x$na.action), ")"),
    if (is.finite(x$aic)) paste("AIC:", format(x$aic, digits = digits + 1))
  ))
}

#' @rdname qglm-methods
#' @export
plot.qglm <- function(x, which = c("link", "residuals", "calibration"), ...) {
  panels <- list(link = plot_link, residuals = plot_residuals, calibration = plot_calibration)
  if (missing(which) && is.null(x$y)) which <- "link"
  which <- if (is.numeric(which)) names(panels)[which] else match.arg(which, several.ok = TRUE)
  if (length(which) > 1 && all(graphics::par("mfrow") == 1)) {
    before <- graphics::par(mfrow = c(1, length(which)))
    on.exit(graphics::par(before))
  }
  draw <- function(horizontal, vertical, settings) {
    do.call(graphics::plot, c(list(quote(horizontal), quote(vertical)), utils::modifyList(settings, extra)))
  }
  extra <- list(...)
  for (panel in panels[which]) panel(x, draw)
  invisible(x)
}

blue <- "#0072b2"
orange <- "#d55e00"

plot_link <- function(fit, draw) {
  curve <- fit$curve
  draw(curve$linear_predictor, curve$learned, list(
    type = "l", lwd = 2, col = blue, xlab = "Linear predictor", ylab = "Mean, before any offset",
    main = paste("Learned link:", if (fit$link_kept) "kept" else "not kept")
  ))
  if (fit$link_kept) {
    graphics::lines(curve$linear_predictor, curve$usual, lty = 2)
    graphics::legend("topleft", c("Learned", fit$link), lty = 1:2, lwd = 2:1, col = c(blue, 1), bty = "n")
  }
}

plot_residuals <- function(fit, draw) {
  residuals <- fitted_residuals(fit, "pearson")
  draw(fit$fitted.values, residuals, list(
    pch = 20, col = paste0(blue, "50"), xlab = "Fitted mean", ylab = "Pearson residual", main = "Residuals"
  ))
  graphics::abline(h = 0, lty = 2)
  graphics::lines(stats::lowess(fit$fitted.values, residuals, iter = 0), col = orange, lwd = 2)
}

plot_calibration <- function(fit, draw) {
  need_rows(fit)
  tenths <- findInterval(fit$fitted.values, stats::quantile(fit$fitted.values, 1:9 / 10))
  sums <- rowsum(fit$prior.weights * cbind(1, fit$fitted.values, fit$y), tenths)
  draw(sums[, 2] / sums[, 1], sums[, 3] / sums[, 1], list(
    pch = 19, col = blue, xlab = "Fitted mean", ylab = "Observed mean", main = "Calibration, by tenths"
  ))
  graphics::abline(0, 1, lty = 2)
}
