#' Compare methods on your own table
#'
#' `compare_imputers()` hides observed cells, lets each method fill them, and scores the fills.
#' `compare_regressors()` scores each model on held-out rows of repeated random splits. R's own methods run
#' in a separate process, so your session's objects and packages stay as they are. A method that cannot run
#' gives a warning, and the others go on.
#'
#' @param data A data frame, tibble, data.table or matrix.
#' @param target The name of an outcome. No imputer sees it, and a model of it scores each filled table.
#' @param formula The outcome and predictors, as in `y ~ .`. An `offset()` is the logarithm of an exposure.
#' @param methods Names, of which the first is the reference. Imputers: `"detdpp-missforest"`,
#'   `"dpp-missforest"`, `"detdpp-mice"`, `"dpp-mice"`, `"missForest"`, `"miceRanger"`, `"mice-pmm"`,
#'   `"mice-rf"`, `"mice-cart"`, `"IterativeImputer"` and `"KNNImputer"`. Regressors: `"QGLM"`, `"glm"`,
#'   `"mboost"`, `"ranger"`, `"dglars"`, `"BART"` and `"lasso"`. Simple controls are always added.
#' @param file Where to write the report, one self-contained HTML page that holds no row of the table.
#' @param mechanism,share How cells are hidden, and what share of them: `"pattern"`, `"panels"`, `"MCAR"`, `"MAR"`,
#'   `"MNAR"` or, in a long table, `"dropout"`. By default they copy the table's own patterns of blanks, or are
#'   `"MCAR"` if it has few.
#' @param protocol With a target, `"folds"` fits each imputer inside `n_folds` folds; `"whole"` and `"paper"`
#'   fill the whole table first.
#' @param n_repeats,n_folds How often the comparison is repeated, and the folds in each repetition.
#' @param family `"poisson"`, `"tweedie"`, `"gamma"` or `"gaussian"`, or such a family object, whose link is
#'   not used. `"auto"` chooses from the outcome's values.
#' @param weights A column of `data`, unquoted, or one number a row. It weights every score, and each model that
#'   takes weights.
#' @param test_share The share of the rows that is held out.
#' @param exclude,categorical,clusters,time,seed,progress See [imputation_options].
#' @param threads The threads that each method gets.
#' @param object,x A comparison.
#' @param reference The method that differences are taken from.
#' @param metric The metric to draw. By default, the first.
#' @param ... Graphical parameters for `plot()`. Otherwise not used.
#' @return A data frame with the columns `method`, `repetition`, `metric` and `value`. Its `summary()` has each
#'   method's mean, and its paired difference from the reference with a 95% interval and a verdict.
#' @examples
#' scores <- compare_imputers(airquality, methods = c("detdpp-missforest", "KNNImputer"), n_repeats = 3)
#' summary(scores)
#' plot(scores)
#' @export
compare_imputers <- function(data, target = NULL, methods = NULL, file = NULL, mechanism = NULL, share = 0.2,
                             protocol = "folds", n_repeats = 5, n_folds = 3, exclude = NULL,
                             categorical = NULL, seed = NULL, threads = 1, progress = interactive(),
                             clusters = NULL, time = NULL) {
  run_comparison("imputers", data, file, methods, categorical, list(
    target = target, mechanism = mechanism, share = share, protocol = protocol, n_repeats = n_repeats,
    n_folds = n_folds, exclude = chosen_columns(exclude, data, "exclude"), seed = draw_seed(seed),
    threads = threads, progress = progress, time = time,
    clusters = if (is.logical(clusters)) clusters else chosen_columns(clusters, data, "clusters")
  ))
}

#' @rdname compare_imputers
#' @export
compare_regressors <- function(formula, data, methods = NULL, file = NULL, family = "auto", n_repeats = 10,
                               test_share = 0.3, categorical = NULL, seed = NULL, threads = 1,
                               progress = interactive(), weights = NULL) {
  data <- with_doubles(as.data.frame(data))
  frame <- stats::model.frame(formula, data, na.action = stats::na.pass)
  terms <- attr(frame, "terms")
  if (!attr(terms, "response") || !length(attr(terms, "order")) || any(attr(terms, "order") > 1)) {
    fail("The formula must give an outcome and predictors without interactions, as in y ~ a + b.")
  }
  table <- frame[c(1, which(rowSums(attr(terms, "factors")) > 0))]
  named <- substitute(weights)
  weights <- eval(named, data, parent.frame())
  if (!is.null(weights) && length(weights) != nrow(table)) fail("weights must be a column, or one number a row.")
  if (length(named) == 1 && "." %in% all.vars(formula)) table[[as.character(named)]] <- NULL
  offset <- stats::model.offset(frame)
  sent <- with_columns(table, list(exposure = if (!is.null(offset)) exp(offset), weights = weights))
  run_comparison("regressors", sent$table, file, methods, chosen_columns(categorical, data, "categorical"), list(
    target = names(table)[1], family = tolower(family_options(family)$family), exposure = sent$labels$exposure,
    weights = sent$labels$weights, n_repeats = n_repeats, test_share = test_share, seed = draw_seed(seed),
    threads = threads, progress = progress
  ))
}

run_comparison <- function(kind, data, file, methods, categorical, options) {
  table <- encode_table(data)
  if (!is.null(file) && !dir.exists(dirname(file))) fail("There is no folder ", dirname(file), " for file.")
  options$methods <- if (length(methods)) as.list(methods)
  options$categorical <- chosen_columns(categorical, data, "categorical")
  result <- call_python(
    "comparing.run", kind = kind, table = table, options = options,
    file = if (!is.null(file)) path.expand(file), extras = c("report", "compare", "r")
  )
  scores <- stats::setNames(as_frame(result$table), c("method", "repetition", "metric", "value"))
  for (method in unique(scores$method[scores$metric == "failed"])) {
    warn(method, ": ", result$about$notes[[method]])
  }
  structure(scores, about = result$about, class = c("qstat_comparison", "data.frame"))
}

#' @rdname compare_imputers
#' @export
summary.qstat_comparison <- function(object, reference = NULL, ...) {
  if (is.null(attr(object, "about"))) {
    return(NextMethod())
  }
  table <- as.data.frame(object)[c("method", "repetition", "metric", "value")]
  names(table)[2] <- "repeat"
  result <- call_python(
    "comparing.summarise", table = encode_table(table), about = attr(object, "about"), reference = reference
  )
  structure(as_frame(result$table), finding = result$finding, class = c("qstat_verdicts", "data.frame"))
}

#' @export
print.qstat_verdicts <- function(x, digits = 3, ...) {
  if (!is.null(attr(x, "finding"))) writeLines(c(strwrap(attr(x, "finding")), ""))
  print(as.data.frame(x)[setdiff(names(x), "note")], digits = digits, row.names = FALSE)
  writeLines(strwrap(unique(sprintf("%s: %s", x$method, x$note)[nzchar(x$note)]), exdent = 2))
  invisible(x)
}

#' @rdname compare_imputers
#' @export
plot.qstat_comparison <- function(x, metric = NULL, ...) {
  metrics <- setdiff(summary(x)$metric, "failed")
  if (!length(metrics)) fail("No method ran, so there is nothing to plot.")
  metric <- match.arg(metric, metrics)
  rows <- x[x$metric == metric, ]
  values <- split(rows$value, factor(rows$method, rev(unique(rows$method))))
  margins <- replace(graphics::par("mai"), 2, max(graphics::strwidth(names(values), "inches")) + 0.4)
  before <- graphics::par(mai = margins)
  on.exit(graphics::par(before))
  settings <- list(
    x = values, las = 1, pch = 1, col = blue, xlab = metric, ylim = c(0.5, length(values) + 0.5),
    main = "Each repetition, and their mean"
  )
  do.call(graphics::stripchart, utils::modifyList(settings, list(...)))
  graphics::points(vapply(values, mean, 0), seq_along(values), pch = "|", cex = 1.6)
  invisible(x)
}
