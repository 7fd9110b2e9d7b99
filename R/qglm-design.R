# From a model frame to the table that Python fits. A factor goes as it is where it can, so that its levels
# need no dense matrix. Every other term goes as its columns of the model matrix.

# bit64 keeps its integers in the bits of a double, which model.matrix() and log() may read as they are.
# One too long for a double can only be a code, and stays whole for factor().
with_doubles <- function(data) {
  if (!is.list(data) || !any(long <- vapply(data, inherits, NA, "integer64"))) {
    return(data)
  }
  if (!requireNamespace("bit64", quietly = TRUE)) fail("Columns of class integer64 need the package bit64.")
  if (is.data.frame(data)) data <- as.data.frame(data)
  for (j in which(long)) {
    values <- suppressWarnings(as.double(data[[j]]))
    if (all(abs(values) < 2^53, na.rm = TRUE)) data[[j]] <- values
  }
  data
}

plain_frame <- function(frame) {
  for (j in seq_along(frame)) {
    x <- frame[[j]]
    if (inherits(x, "integer64")) frame[[j]] <- if (names(frame)[j] == "(clusters)") as.character(x) else as.double(x)
    if (is.character(frame[[j]])) frame[[j]] <- factor(frame[[j]])
  }
  frame
}

# For each term, the positions of its variables in the frame.
term_variables <- function(terms) {
  uses <- attr(terms, "factors") > 0
  lapply(stats::setNames(nm = attr(terms, "term.labels")), function(term) which(uses[, term]))
}

new_design <- function(frame, contrasts, shrunk) {
  terms <- attr(frame, "terms")
  if (shrunk && !attr(terms, "intercept")) fail("A penalty needs an intercept, which is the base rate.")
  variables <- term_variables(terms)
  goes_whole <- function(used) {
    if (shrunk) {
      return(all(vapply(frame[used], is.factor, NA)))
    }
    x <- frame[[used[1]]]
    usual <- getOption("contrasts")[[1 + is.ordered(x)]]
    coding <- list(contrasts[[names(frame)[used[1]]]], attr(x, "contrasts"), usual)
    is.factor(x) && sum(unlist(variables) %in% used) == 1 &&
      identical(Find(Negate(is.null), coding), "contr.treatment")
  }
  for (used in variables) {
    if (length(used) == 1 && nlevels(frame[[used]]) == 1) fail("'", names(frame)[used], "' has only one level.")
  }
  whole <- if (attr(terms, "intercept")) names(Filter(goes_whole, variables))
  design <- list(terms = terms, xlevels = stats::.getXlevels(terms, frame), factor_terms = whole, shrunk = shrunk)
  design$contrasts <- contrasts
  chosen <- as.list(attr(other_columns(design, frame[0, , drop = FALSE]), "contrasts"))
  chosen[only_whole(design, frame)] <- "contr.treatment"
  design$contrasts <- if (length(chosen)) chosen[intersect(names(frame), names(chosen))]
  design
}

# The variables that are in no term but those that go whole.
only_whole <- function(design, frame) {
  variables <- term_variables(attr(frame, "terms"))
  whole <- names(variables) %in% design$factor_terms
  names(frame)[setdiff(unlist(variables[whole]), unlist(variables[!whole]))]
}

# The model matrix, with zeros standing in for the factors that go whole.
other_columns <- function(design, frame) {
  for (name in only_whole(design, frame)) frame[[name]] <- numeric(nrow(frame))
  contrasts <- as.list(design$contrasts)
  contrasts <- contrasts[!names(contrasts) %in% only_whole(design, frame)]
  stats::model.matrix(stats::delete.response(design$terms), frame, if (length(contrasts)) contrasts)
}

# Plain columns go to Python as they are, so that the saved model reads a user's table there too.
is_plain <- function(design) {
  labels <- attr(design$terms, "term.labels")
  attr(design$terms, "intercept") == 1 && all(labels == make.names(labels)) &&
    all(attr(design$terms, "dataClasses")[labels] %in% c("numeric", "logical", "factor", "character")) &&
    all(vapply(design$contrasts, identical, NA, "contr.treatment"))
}

predictors <- function(design, frame) {
  variables <- term_variables(attr(frame, "terms"))
  if (is_plain(design)) {
    return(frame[names(variables)])
  }
  x <- other_columns(design, frame)
  columns <- lapply(seq_along(variables), function(i) {
    if (names(variables)[i] %in% design$factor_terms) {
      return(stats::setNames(list(cells_of(frame[variables[[i]]])), names(variables)[i]))
    }
    lapply(stats::setNames(seq_len(ncol(x)), colnames(x))[attr(x, "assign") == i], function(j) unname(x[, j]))
  })
  columns <- as.list(unlist(columns, recursive = FALSE))
  list2DF(stats::setNames(columns, make.unique(as.character(names(columns)))), nrow(frame))
}

# One factor whose levels are the combinations that occur.
cells_of <- function(factors) {
  if (length(factors) == 1) {
    return(factors[[1]])
  }
  factor(replace(do.call(paste, c(unname(factors), sep = ":")), !stats::complete.cases(factors), NA))
}

coefficient_names <- function(design, columns) {
  spelt <- Map(function(x, name) {
    levels <- if (is.logical(x)) "TRUE" else if (design$shrunk) levels(x) else levels(x)[-1]
    paste0(name, levels)
  }, columns, names(columns))
  c(if (attr(design$terms, "intercept")) "(Intercept)", unlist(spelt, use.names = FALSE))
}

# The model frame of new rows. `looked_up` are the arguments of the call that those rows must supply.
new_frame <- function(object, newdata, terms = stats::delete.response(object$terms), looked_up = NULL) {
  newdata <- with_doubles(newdata)
  open <- if (isTRUE(object$shrunk)) only_whole(object, object$model)
  known <- object$xlevels[!names(object$xlevels) %in% open]
  frame <- plain_frame(stats::model.frame(terms, newdata, na.action = stats::na.pass, xlev = known))
  stats::.checkMFClasses(attr(terms, "dataClasses"), frame)
  for (name in intersect(c("offset", "exposure", looked_up), names(object$call))) {
    frame[[paste0("(", name, ")")]] <- new_values(object, name, newdata, frame)
  }
  frame
}

new_values <- function(object, name, newdata, frame) {
  from <- function(rows) eval(object$call[[name]], rows, environment(object$terms))
  values <- from(newdata)
  if (is.null(values)) {
    return(NULL)
  }
  # Values that come from elsewhere belong to the fitted rows, even if the new rows are as many.
  own <- !length(suppressWarnings(from(lapply(newdata, utils::head, 0))))
  if (length(values) != nrow(frame) || !(own || all(row.names(object$model) %in% row.names(frame)))) {
    fail("The model's ", name, " was not made of columns of data, so new rows have none. Fit with a column.")
  }
  as.double(values)
}

# What Python predicts from.
new_table <- function(object, frame) {
  table <- predictors(object, frame)
  if (length(object$offset_column)) table[[object$offset_column]] <- stats::model.offset(frame)
  if (length(object$exposure_column)) table[[object$exposure_column]] <- frame[["(exposure)"]]
  # A model with no predictor still needs a column, to count the rows by.
  if (!ncol(table)) table$row <- seq_len(nrow(table))
  table
}

total_offset <- function(frame) {
  offset <- stats::model.offset(frame)
  if (is.null(frame[["(exposure)"]])) offset else log(frame[["(exposure)"]]) + if (is.null(offset)) 0 else offset
}

design_matrix <- function(object, frame) {
  if (as.double(nrow(frame)) * length(object$coefficients) > 2.5e8 || length(object$coefficients) > 5000) {
    fail("This needs the full model matrix, and the limits for that are 5,000 columns and 250 million cells.")
  }
  if (!isTRUE(object$shrunk)) {
    return(stats::model.matrix(stats::delete.response(object$terms), frame, object$contrasts))
  }
  expand <- function(x, fitted) if (is.factor(x)) outer(as.character(x), levels(fitted), "==") else x
  columns <- Map(expand, predictors(object, frame), predictors(object, object$model))
  structure(do.call(cbind, c(1, columns)), dimnames = list(row.names(frame), names(object$coefficients)))
}

#' @importFrom stats model.matrix
#' @export
model.matrix.qglm <- function(object, data = NULL, ...) {
  need_rows(object)
  design_matrix(object, if (is.null(data)) object$model else new_frame(object, data))
}

#' @importFrom stats model.frame
#' @export
model.frame.qglm <- function(formula, ...) {
  need_rows(formula)
  formula$model
}
