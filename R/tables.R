# A table crosses to Python as one matrix of doubles. Only the filled cells come back, and they are written
# into the user's own object, so its classes and attributes never leave R.

table_columns <- function(data, argument = "data") {
  if (is.data.frame(data)) {
    return(as.list(data))
  }
  if (!is.matrix(data)) fail(argument, " must be a data frame or a matrix, not ", class(data)[1], ".")
  columns <- lapply(seq_len(ncol(data)), function(j) data[, j])
  stats::setNames(columns, column_names(data))
}

column_names <- function(data) {
  if (is.null(colnames(data))) sprintf("V%d", seq_len(NCOL(data))) else colnames(data)
}

encode_table <- function(data, argument = "data") {
  columns <- table_columns(data, argument)
  if (!length(columns)) fail(argument, " has no columns.")
  parts <- unname(lapply(columns, encode_column))
  values <- as.double(unlist(lapply(parts, `[[`, "values"), use.names = FALSE))
  dim(values) <- c(nrow(data), length(parts))
  list(
    matrix = values, names = as.list(enc2utf8(names(columns))),
    kinds = lapply(parts, `[[`, "kind"), labels = lapply(parts, `[[`, "labels")
  )
}

encode_column <- function(x) {
  if (inherits(x, c("Date", "POSIXt", "difftime"))) {
    list(kind = "date", values = ifelse(is.na(x), NA, 0))
  } else if (NCOL(x) != 1 || !typeof(x) %in% c("logical", "integer", "double", "character")) {
    list(kind = "other", values = if (is.null(dim(x))) ifelse(is.na(x), NA, 0) else numeric(NROW(x)))
  } else if (is.factor(x)) {
    list(kind = if (is.ordered(x)) "ordered" else "category", values = unclass(x) - 1L, labels = labels_of(x))
  } else if (is.character(x)) {
    x <- bare(x)
    labels <- unique(x[!is.na(x)])
    list(kind = "text", values = match(x, labels) - 1L, labels = enc2utf8(labels))
  } else {
    # A column of nothing but NA is logical only by accident.
    list(kind = if (is.logical(x) && !all(is.na(x))) "boolean" else "number", values = bare(x))
  }
}

labels_of <- function(x) {
  enc2utf8(replace(levels(x), is.na(levels(x)), "<NA>"))
}

# A class may store its numbers in its own way, or count some of them as missing.
bare <- function(x) {
  if (inherits(x, "integer64")) as.double(x) else if (is.object(x)) replace(unclass(x), is.na(x), NA) else x
}

# Columns from SPSS or Stata whose every value has a label are codes, not measurements.
labelled_codes <- function(data) {
  is_coded <- function(x) {
    labels <- attr(x, "labels", exact = TRUE)
    !is.null(labels) && !is.factor(x) && all(stats::na.omit(bare(x)) %in% labels)
  }
  if (is.data.frame(data)) names(Filter(is_coded, as.list(data)))
}

write_fills <- function(data, fills) {
  keys <- attr(data, "sorted")
  for (fill in fills) {
    if (is.matrix(data)) {
      data[fill$rows, fill$column] <- fill_column(data[, fill$column], fill)[fill$rows]
    } else {
      data[[fill$column]] <- fill_column(data[[fill$column]], fill)
    }
  }
  if (inherits(data, "data.table")) {
    # Without a copy, a later := on the result would change the original too.
    data <- data.table::copy(data)
    changed <- names(data)[vapply(fills, `[[`, 0L, "column")]
    if (any(keys %in% changed)) data.table::setkey(data, NULL)
    if (length(changed)) data.table::setindex(data, NULL)
  }
  data
}

fill_column <- function(x, fill) {
  values <- as.vector(fill$values)
  if (is.logical(x) && all(is.na(x)) && fill$kind %in% c("category", "ordered")) {
    x <- factor(x, fill$labels, ordered = fill$kind == "ordered")
  }
  if (is.factor(x)) {
    x <- with_levels(x, fill$labels)
    values <- match(fill$labels, labels_of(x))[values]
  } else if (!is.null(fill$labels)) {
    values <- fill$labels[values]
  } else if (fill$kind == "boolean") {
    values <- values == 1
  } else if (is.integer(x) && all(values %% 1 == 0 & abs(values) <= .Machine$integer.max)) {
    values <- as.integer(values)
  }
  if (!is.object(x) || inherits(x, "integer64")) {
    return(replace(x, fill$rows, values))
  }
  structure(replace(unclass(x), fill$rows, values), class = oldClass(x))
}

# New rows may list fewer levels than the model can fill with.
with_levels <- function(x, labels) {
  if (all(labels %in% labels_of(x))) {
    return(x)
  }
  labels <- union(labels, labels_of(x))
  codes <- match(labels_of(x), labels)[x]
  attributes(codes) <- utils::modifyList(attributes(x), list(levels = labels))
  codes
}

# Columns given by name or position, as a list of names.
chosen_columns <- function(chosen, data, argument) {
  if (is.numeric(chosen)) {
    if (!all(chosen %in% seq_len(ncol(data)))) fail(argument, " must hold positions from 1 to ", ncol(data), ".")
    chosen <- column_names(data)[chosen]
  }
  if (length(chosen)) as.list(unname(chosen))
}

encode_where <- function(where, data) {
  if (is.null(where)) {
    return(NULL)
  }
  if (is.matrix(where) && is.null(colnames(where))) {
    if (!identical(dim(where), dim(data))) fail("where must have the rows and columns of the data.")
    colnames(where) <- column_names(data)
  }
  if (is.matrix(where)) where <- table_columns(where)
  if (!is.list(where) || is.null(names(where))) fail("where must be a logical matrix or a named list.")
  lapply(where, function(rows) if (length(rows) == 1) as.double(rows) else as.array(as.double(rows)))
}
