#' Add the rows of missed visits
#'
#' A visit that has no row cannot be imputed. This adds one for each scheduled visit that a patient missed, with
#' the patient's id and constants, such as sex and arm, and the visit's time and name. Its other cells are `NA`.
#' Drop any rows after a patient's death before you fill them.
#'
#' @param data A data frame, tibble or data.table with a row a visit.
#' @param clusters,time The patient's id and the scheduled visit, as in [imputation_options]. By default they are
#'   found from the table.
#' @param times The visits that everyone should have. By default, those that a tenth of the patients came to.
#' @return `data` with the new rows, by patient and time.
#' @examples
#' chicks <- expand_visits(as.data.frame(ChickWeight), clusters = "Chick", time = "Time")
#' chicks[chicks$Chick == 18, ]
#' @export
expand_visits <- function(data, clusters = NULL, time = NULL, times = NULL) {
  if (!is.data.frame(data)) fail("data must be a data frame, not ", class(data)[1], ".")
  options <- list(
    clusters = chosen_columns(clusters, data, "clusters"), time = unlist(chosen_columns(time, data, "time")),
    times = if (length(times)) as.list(as.vector(times))
  )
  plan <- call_python("imputing.expand", table = encode_table(data), options = options)
  # R takes a blank for an index that is one.
  sources <- lapply(plan, function(rows) replace(as.integer(rows), rows == 0, NA))
  expanded <- data[rep(1L, length(sources[[1]])), , drop = FALSE]
  for (j in seq_along(sources)) expanded[[j]] <- taken(data[[j]], sources[[j]])
  rownames(expanded) <- NULL
  expanded
}

taken <- function(x, rows) {
  cells <- if (is.null(dim(x))) x[rows] else x[rows, , drop = FALSE]
  attr(cells, "label") <- attr(x, "label", exact = TRUE)
  cells
}
