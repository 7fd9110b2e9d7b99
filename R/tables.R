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
  columns <- with_survival_parts(columns)
  parts <- unname(lapply(columns, encode_column))
  values <- as.double(unlist(lapply(parts, `[[`, "values"), use.names = FALSE))
  dim(values) <- c(nrow(data), length(parts))
  list(
    matrix = values, names = as.list(enc2utf8(names(columns))),
    kinds = lapply(parts, `[[`, "kind"), labels = lapply(parts, `[[`, "labels"),
    declared = unname(lapply(columns, declared_codes))
  )
}

# A Surv keeps its place and name for its time. Its other parts follow the last column, as `y.status`.
with_survival_parts <- function(columns) {
  for (j in which(vapply(columns, inherits, NA, "Surv"))) {
    parts <- table_columns(unclass(columns[[j]]))
    time <- match(TRUE, names(parts) %in% c("time", "stop", "time1"))
    columns[[j]] <- parts[[time]]
    columns <- c(columns, stats::setNames(parts[-time], paste0(names(columns)[j], ".", names(parts)[-time])))
  }
  columns
}

# What haven keeps from SPSS and Stata: value labels, codes declared missing, and tagged blanks such as .a.
declared_codes <- function(x) {
  if (!is.atomic(x) || is.factor(x) || NCOL(x) != 1) {
    return(NULL)
  }
  labels <- attr(x, "labels", exact = TRUE)
  labels <- labels[!is.na(labels)]
  tags <- if (may_have_tags(x)) haven::na_tag(x)
  rows <- which(!is.na(tags))
  tags <- sprintf(".%s", tags[rows])
  missing <- c(as.list(if (inherits(x, "haven_labelled_spss")) user_missing(x)), as.list(unique(tags)))
  if (length(labels) || length(missing)) {
    list(
      codes = as.list(unname(labels)), labels = as.list(names(labels)), missing = missing,
      tagged_rows = as.array(rows), tags = as.list(tags)
    )
  }
}

# Loading haven takes a while, so a plain column is checked only if it is loaded already.
may_have_tags <- function(x) {
  from_haven <- isNamespaceLoaded("haven") || any(c("labels", "format.stata", "format.sas") %in% names(attributes(x)))
  is.double(x) && !inherits(x, "integer64") && anyNA(x) && from_haven && requireNamespace("haven", quietly = TRUE)
}

user_missing <- function(x) {
  values <- unique(stats::na.omit(as.vector(unclass(x))))
  range <- attr(x, "na_range")
  union(attr(x, "na_values"), if (length(range)) values[values >= range[1] & values <= range[2]])
}

encode_column <- function(x) {
  if (inherits(x, "difftime")) {
    list(kind = "number", values = as.double(x, units = "days"))
  } else if (inherits(x, c("Date", "POSIXt"))) {
    list(kind = "date", values = as.double(as.POSIXct(x)))
  } else if (NCOL(x) != 1 || !typeof(x) %in% c("logical", "integer", "double", "character")) {
    list(kind = "other", values = ifelse(rowSums(matrix(is.na(x), NROW(x))) > 0, NA, 0))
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

# A class may store its numbers in its own way.
bare <- function(x) {
  if (inherits(x, "integer64")) as.double(x) else unclass(x)
}

write_fills <- function(data, fills) {
  keys <- attr(data, "sorted")
  fills <- writable_fills(fills, data)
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

# A Surv informs the other columns, but an outcome's own blanks stay.
writable_fills <- function(fills, data) {
  is_survival <- function(fill) {
    fill$column > ncol(data) || (is.data.frame(data) && inherits(data[[fill$column]], "Surv"))
  }
  survival <- vapply(fills, is_survival, NA)
  if (any(survival)) warn("Blanks are left in a Surv. To fill them, give its time and event as two columns.")
  fills[!survival]
}

fill_column <- function(x, fill) {
  values <- as.vector(fill$values)
  if (fill$kind == "number") x <- as_measured(x, fill$rows)
  if (is.logical(x) && all(is.na(x)) && fill$kind %in% c("category", "ordered")) {
    x <- factor(x, fill$labels, ordered = fill$kind == "ordered")
  }
  if (is.factor(x)) {
    x <- with_levels(x, fill$labels)
    values <- match(fill$labels, labels_of(x))[values]
  } else if (!is.null(fill$labels)) {
    values <- fill$labels[values]
    if (is.numeric(x) && !all(is.na(x))) values <- as.double(values) # Tagged blanks crossed as text.
  } else if (inherits(x, "difftime")) {
    values <- as.double(as.difftime(values, units = "days"), units = units(x))
    if (!all(is.na(x)) && all(unclass(x) %% 1 == 0, na.rm = TRUE)) values <- round(values)
  } else if (fill$kind == "boolean") {
    values <- values == 1
  } else if (is.integer(x) && all(values %% 1 == 0 & abs(values) <= .Machine$integer.max, na.rm = TRUE)) {
    values <- as.integer(values)
  }
  if (!is.object(x) || inherits(x, "integer64")) {
    return(replace(x, fill$rows, values))
  }
  structure(replace(unclass(x), fill$rows, values), class = oldClass(x))
}

# Text such as "4.1" and "<0.1" turns into numbers when `censored` replaces every cell that is not one.
as_measured <- function(x, rows) {
  if (!is.character(x) && !is.factor(x)) {
    return(x)
  }
  text <- trimws(as.character(x))
  numbers <- suppressWarnings(as.double(sub("([0-9]) ?[^-+0-9eE.,].*", "\\1", text)))
  if (all(is.na(text[-rows]) | !nzchar(text[-rows]) | !is.na(numbers[-rows]))) numbers else as.character(x)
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
  if (inherits(chosen, "formula")) chosen <- all.vars(chosen)
  if (is.numeric(chosen)) {
    if (!all(chosen %in% seq_len(ncol(data)))) fail(argument, " must hold positions from 1 to ", ncol(data), ".")
    chosen <- column_names(data)[chosen]
  }
  if (argument == "exclude" && is.data.frame(data)) {
    chosen <- union(chosen, names(with_survival_parts(as.list(data)[names(data) %in% chosen])))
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
