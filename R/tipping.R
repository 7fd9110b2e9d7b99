#' How far off would the fills have to be to change a finding?
#'
#' Repeats a pooled analysis with the fills of a column shifted further and further, in one arm or in two.
#' A finding is whether the term's interval excludes 0, and on which side.
#'
#' @param imputations A `mids`, from [dpp_mice()] or from mice. Shifted fills keep to `dpp_mice()`'s `bounds`.
#' @param analyse A function that takes one filled data frame, and returns a model that [mice::pool()] takes.
#' @param column The names of the columns whose fills are shifted. In a column with two levels, a shift of 0.2
#'   moves a fifth of the fills at the first level to the second.
#' @param term The term to follow, as `summary(mice::pool(...))` names it.
#' @param shifts The shifts to try; 0 is always among them. With `by`, a named list of them for one arm or for two,
#'   and then every pair is tried.
#' @param by The name of the arms' column.
#' @param rows Shift only these rows: a logical vector, or a one-sided formula such as `~ week == 8`.
#' @param confidence The level of the intervals.
#' @param dfcom As in [mice::pool()].
#' @param x A result of `tipping_point()`.
#' @param ... For `plot()`, graphical parameters.
#' @return A list with `table`, the pooled result at each shift and whether the finding has `changed` there, and
#'   `shift`, the smallest shift at which it has, or `NA`. With two arms, `shift` is the first arm's, for each
#'   shift of the second.
#' @examplesIf requireNamespace("mice", quietly = TRUE)
#' imputations <- dpp_mice(airquality, m = 5, seed = 1)
#' tipping <- tipping_point(
#'   imputations, function(data) lm(Ozone ~ I(Month > 6), data),
#'   column = "Ozone", term = "I(Month > 6)TRUE", shifts = c(10, 20, 30), rows = ~ Month <= 6
#' )
#' tipping
#' plot(tipping)
#' @export
tipping_point <- function(imputations, analyse, column, term, shifts, by = NULL, rows = NULL, confidence = 0.95,
                          dfcom = NULL) {
  if (!inherits(imputations, "mids")) fail("imputations must be a mids, such as dpp_mice() gives.")
  plan <- shift_plan(imputations, column, shifts, by, rows)
  pooled <- lapply(plan$fills, function(fills) {
    fits <- lapply(mice::complete(with_fills(imputations, fills), "all"), analyse)
    pooled_term(mice::pool(fits, dfcom = dfcom), term, confidence)
  })
  points <- as_frame(plan$points)
  table <- cbind(points, do.call(rbind, pooled))
  finding <- (table$conf.low > 0) - (table$conf.high < 0)
  table$changed <- finding != finding[rowSums(points != 0) == 0]
  nearest <- function(shifts) shifts[order(abs(shifts))][1]
  tipped <- replace(points[[1]], !table$changed, NA)
  shift <- if (length(points) == 1) nearest(tipped) else c(tapply(tipped, points[[2]], nearest))
  structure(
    list(table = table, shift = shift, arms = names(points), column = toString(column), term = term),
    class = "tipping_point"
  )
}

shift_plan <- function(imputations, column, shifts, by, rows) {
  data <- imputations$data
  for (name in setdiff(c(column, by), names(data))) fail("The data have no column '", name, "'.")
  for (name in column) is.na(data[[name]]) <- imputations$where[, name]
  filled <- do.call(rbind, lapply(mice::complete(imputations, "all"), `[`, column))
  bounds <- unlist(lapply(unname(imputations$blots), function(blot) blot$dpp_run$options$bounds), FALSE)
  options <- list(
    column = as.list(column), by = by, bounds = bounds,
    shifts = if (is.list(shifts)) lapply(shifts, as.list) else as.list(unname(shifts)),
    rows = if (!is.null(rows)) as.array(as.double(in_data(rows, imputations$data)))
  )
  table <- encode_table(rbind(data[column], filled))
  arms <- if (!is.null(by)) encode_table(data[by])
  plan <- call_python("sensitivity.plan", table = table, arms = arms, n_rows = nrow(data), options = options)
  renumbered <- function(fill) replace(fill, "column", match(column[fill$column], names(data)))
  plan$fills <- lapply(plan$fills, lapply, renumbered)
  plan
}

# A value, or that of a one-sided formula among the columns of `data`.
in_data <- function(given, data) {
  if (inherits(given, "formula")) eval(given[[length(given)]], data, environment(given)) else given
}

pooled_term <- function(pooled, term, confidence) {
  table <- summary(pooled)
  if (!term %in% table$term) fail("Unknown term '", term, "'. Choose from: ", toString(table$term), ".")
  row <- table[match(term, table$term), ]
  reach <- stats::qt((1 + confidence) / 2, row$df) * row$std.error
  data.frame(
    row[c("estimate", "std.error", "df")], conf.low = row$estimate - reach, conf.high = row$estimate + reach,
    p.value = row$p.value, row.names = NULL
  )
}

written_p_values <- function(x) {
  ifelse(x$table$p.value < 0.001, "<0.001", sprintf("%.3f", x$table$p.value))
}

#' @export
print.tipping_point <- function(x, digits = 3, ...) {
  changed <- x$table$changed
  verdict <- if (!any(changed)) {
    "holds at every shift tried"
  } else if (length(x$arms) == 1) {
    paste("changes at a shift of", format(x$shift))
  } else {
    sprintf("changes at %d of %d pairs of shifts, marked *", sum(changed), length(changed))
  }
  cat("The finding on ", x$term, " ", verdict, ".\n", sep = "")
  if (length(x$arms) == 1) {
    print(x$table, digits = digits, row.names = FALSE)
  } else {
    cat("P-values by shift:\n")
    print(noquote(tapply(paste0(written_p_values(x), ifelse(changed, "*", " ")), x$table[1:2], c)), right = TRUE)
  }
  invisible(x)
}

#' @rdname tipping_point
#' @export
plot.tipping_point <- function(x, ...) {
  if (length(x$arms) == 1) plot_shifts(x, list(...)) else plot_shift_grid(x, list(...))
  invisible(x)
}

plot_shifts <- function(x, given) {
  table <- x$table
  settings <- list(
    x = table[[1]], y = table$estimate, type = "n", ylim = range(0, table$conf.low, table$conf.high),
    xlab = paste("Shift added to the fills of", x$column), ylab = x$term,
    main = if (is.na(x$shift)) "The finding holds" else paste("The finding changes at", format(x$shift))
  )
  do.call(graphics::plot, utils::modifyList(settings, given))
  band <- c(table$conf.low, rev(table$conf.high))
  graphics::polygon(c(table[[1]], rev(table[[1]])), band, col = "#d6e4f0", border = NA)
  graphics::lines(table[[1]], table$estimate, type = "o", pch = 19)
  graphics::abline(h = 0, col = "grey40")
  graphics::abline(v = x$shift, lty = 2, col = "#e08a2e")
}

plot_shift_grid <- function(x, given) {
  shifts <- lapply(x$table[1:2], factor)
  places <- lapply(shifts, as.integer)
  settings <- list(
    x = 0:nlevels(shifts[[1]]) + 0.5, y = 0:nlevels(shifts[[2]]) + 0.5, z = tapply(+x$table$changed, shifts, c),
    zlim = 0:1, col = c("#d6e4f0", "#f5c78f"), axes = FALSE, main = paste("P-value of", x$term),
    xlab = paste("Shift of", x$column, "in", x$arms[1]), ylab = paste("Shift of", x$column, "in", x$arms[2]),
    sub = "Orange: the finding changes. Framed: no shift."
  )
  do.call(graphics::image, utils::modifyList(settings, given))
  for (side in 1:2) graphics::axis(side, seq_len(nlevels(shifts[[side]])), levels(shifts[[side]]), lwd = 0, las = 1)
  if (max(unlist(places)) <= 12) {
    graphics::text(places[[1]], places[[2]], written_p_values(x), cex = 0.7)
  }
  origin <- vapply(shifts, function(each) match("0", levels(each)), 0)
  graphics::rect(origin[1] - 0.5, origin[2] - 0.5, origin[1] + 0.5, origin[2] + 0.5, xpd = TRUE)
}
