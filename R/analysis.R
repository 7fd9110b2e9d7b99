# The arguments that only dpp_mice() has, as Python reads them.

encode_analysis <- function(analysis) {
  if (!inherits(analysis, "formula")) {
    return(analysis)
  }
  gsub("\\b(survival|splines|stats)::", "", deparse1(analysis, backtick = TRUE, control = NULL))
}

# A Surv crosses as two columns: its time under its own name, and `name.status`.
encode_survival <- function(survival, analysis, data) {
  if (isFALSE(survival)) {
    return(NULL)
  }
  types <- unlist(lapply(data, function(x) if (inherits(x, "Surv")) attr(x, "type")))
  left <- gsub("^[ `]*|[ `]*~.*", "", c(encode_analysis(analysis), "")[1])
  if (is.null(survival)) {
    survival <- if (nzchar(left)) intersect(left, names(types)) else if (identical(unname(types), "right")) names(types)
  }
  if (length(survival) == 1 && survival %in% names(types)) {
    if (types[[survival]] != "right") fail("'", survival, "' is not right-censored, as the draws for a Cox model need.")
    survival <- c(survival, paste0(survival, ".status"))
  }
  chosen_columns(survival, data, "survival")
}

encode_shift <- function(shift, data) {
  amounts <- function(given) {
    given <- in_data(given, data)
    if (length(given) > 1) as.array(given) else given
  }
  if (length(shift)) lapply(as.list(shift), amounts)
}
