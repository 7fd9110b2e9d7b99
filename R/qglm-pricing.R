#' A qglm fit as a tariff, and how well it prices
#'
#' `relativities()` gives a base rate, and each level's ratio to the level with most exposure. A row's rate is the
#' base rate times its levels' relativities, times each number's relativity to the power of that number. It needs
#' the log link, or the logit for odds, and refuses a learned link, which has no such ratios.
#'
#' `lift()` sets predictions beside outcomes. Give it rows that the model was not fitted to.
#'
#' @param object A [qglm()] fit. A row's exposure is its weight times its `exposure` and, under the log link, the
#'   exponential of its offset.
#' @param level The confidence level.
#' @param newdata Rows with their outcomes. Incomplete rows are an error.
#' @param by The name of a column of `newdata` to group by. By default, rows are grouped by predicted rate.
#' @param n_groups Rates, and numbers with more values than this, are cut into groups of equal exposure.
#' @param x What `lift()` returns.
#' @param which The panels to draw.
#' @param ... Not used.
#' @return `relativities()` returns a data frame with a row a level. `lift()` returns a list: `table` has each
#'   group's actual and expected totals and rates, and their ratio with its standard error; `gini` is twice the
#'   area between the `lorenz` curve and the diagonal; `balance` is the actual total over the expected one.
#' @examples
#' fit <- qglm(breaks ~ wool + tension, warpbreaks[c(TRUE, FALSE), ], quasipoisson, learn_link = FALSE)
#' relativities(fit)
#' held_out <- lift(fit, warpbreaks[c(FALSE, TRUE), ], by = "tension")
#' held_out
#' plot(held_out)
#' @export
relativities <- function(object, level = 0.95) {
  if (!inherits(object, "qglm")) fail("object must come from qglm().")
  if (!is.null(object$terms)) {
    variables <- term_variables(object$terms)
    coded <- Filter(function(used) any(vapply(object$model[used], is.factor, NA)), variables)
    if (any(lengths(coded) > 1)) {
      fail("In an interaction, a level has no single relativity. Join interacting factors into one, and fit that.")
    }
    if (!is_plain(object) && length(other <- setdiff(names(coded), object$factor_terms))) {
      fail("Relativities need an intercept, and treatment contrasts for ", other[1], ".")
    }
  }
  as_frame(call_python("regression.relativities", saved = object$saved, level = level))
}

#' @rdname relativities
#' @export
lift <- function(object, newdata, by = NULL, n_groups = 10) {
  if (!inherits(object, "qglm")) fail("object must come from qglm().")
  need_rows(object)
  if (!is.null(by) && !isTRUE(by %in% names(newdata))) fail("by must name one column of newdata.")
  frame <- new_frame(object, newdata, object$terms, "weights")
  if (is.factor(frame[[1]])) frame[[1]] <- factor(frame[[1]], levels(object$model[[1]]))
  outcome <- read_outcome(frame, object$family)
  extras <- list(y = outcome$y, sample_weight = outcome$weights, by = if (!is.null(by)) newdata[[by]])
  sent <- with_columns(new_table(object, frame), extras, c(y = names(frame)[1], sample_weight = "weights"))
  found <- call_python(
    "regression.lift", saved = object$saved, table = encode_table(sent$table, "newdata"),
    options = c(sent$labels, n_groups = n_groups), row_labels = attr(frame, "row.names")
  )
  found[c("table", "lorenz")] <- lapply(found[c("table", "lorenz")], as_frame)
  structure(c(found, by = if (is.null(by)) "Group, by predicted rate" else by), class = "qglm_lift")
}

#' @export
print.qglm_lift <- function(x, digits = 4, ...) {
  cat(sprintf("Gini %.*f; actual over expected %.*f\n\n", digits, x$gini, digits, x$balance))
  print(x$table, digits = digits, row.names = FALSE)
  invisible(x)
}

#' @rdname relativities
#' @export
plot.qglm_lift <- function(x, which = c("lift", "gini", "actual-expected"), ...) {
  which <- match.arg(which, several.ok = TRUE)
  if (length(which) > 1 && all(graphics::par("mfrow") == 1)) {
    before <- graphics::par(mfrow = c(1, length(which)))
    on.exit(graphics::par(before))
  }
  table <- x$table
  places <- seq_len(nrow(table))
  by_group <- function(values, range, ...) {
    limits <- range(range, finite = TRUE)
    graphics::plot(places, values, ylim = limits, pch = 19, col = blue, xaxt = "n", xlab = x$by, ...)
    graphics::axis(1, places, table$group)
  }
  if ("lift" %in% which) {
    rates <- c(table$actual_rate, table$expected_rate)
    by_group(table$actual_rate, rates, main = "Lift", ylab = "Outcome per unit of exposure")
    graphics::lines(places, table$expected_rate, col = orange, lwd = 2)
    graphics::legend("topleft", c("Actual", "Expected"), pch = c(19, NA), lty = 0:1, col = c(blue, orange), bty = "n")
  }
  if ("gini" %in% which) {
    graphics::plot(
      x$lorenz, type = "l", lwd = 2, col = blue, main = sprintf("Gini %.3f", x$gini),
      xlab = "Share of exposure, lowest rates first", ylab = "Share of the outcome"
    )
    graphics::abline(0, 1, lty = 2)
  }
  if ("actual-expected" %in% which) {
    ends <- table$ratio + outer(table$std_error, c(-1.96, 1.96))
    if (min(table$ratio) >= 0) ends <- pmax(ends, 0)
    by_group(table$ratio, c(ends, 1), main = "Actual against expected", ylab = "Ratio, with its 95% interval")
    graphics::segments(places, ends[, 1], places, ends[, 2], col = blue)
    graphics::abline(h = 1, lty = 2)
  }
  invisible(x)
}
