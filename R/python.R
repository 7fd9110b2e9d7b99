#' qstat: imputation with determinantal forests, and a GLM with a learned link
#'
#' Start with [dpp_impute()], [dpp_mice()], [qglm()] or [compare_imputers()].
#'
#' The first call starts Python, and on a new machine downloads it with its libraries. To use a Python of your
#' own, set `RETICULATE_PYTHON`. Errors have the class `qstat_error`, and warnings `qstat_warning`.
#' @keywords internal
"_PACKAGE"

session <- new.env()

.onLoad <- function(libname, pkgname) {
  options(marginaleffects_model_classes = union(getOption("marginaleffects_model_classes"), "qglm"))
  if (!reticulate::py_available()) {
    reticulate::py_require(python_needs$core, python_version = python_needs$python)
  }
}

fail <- function(...) {
  stop(errorCondition(paste0(...), class = "qstat_error"))
}

warn <- function(...) {
  warning(warningCondition(paste0(...), class = "qstat_warning"))
}

# The function qstat.from_r.call. Python starts here, at first use.
python_entry <- function() {
  if (is.null(session$entry)) {
    session$entry <- tryCatch(start_python(), error = function(error) {
      fail(
        "qstat could not start Python: ", trimws(sub("Run .*py_last_error.*", "", conditionMessage(error))),
        "\nRestart R, run Sys.setenv(RETICULATE_PYTHON = \"managed\") and try again while online, ",
        "so that Python is set up for you. In a Python of your own (", python_needs$python, "), run: pip install ",
        paste0("\"", python_needs$core, "\"", collapse = " ")
      )
    })
  }
  session$entry
}

start_python <- function() {
  require_extras("core")
  path <- reticulate::import("sys", convert = FALSE)$path
  path$insert(0L, python_folder())
  for (module in c("numba", "pandas", "scipy", "threadpoolctl", "tqdm")) reticulate::import(module)
  reticulate::import("qstat.from_r")$call
}

# Large libraries are fetched only when a feature needs them. If that fails, the import says what is missing.
require_extras <- function(extras) {
  if (!isTRUE(reticulate::py_config()$ephemeral)) {
    return(invisible())
  }
  name_of <- function(needs) sub("[^[:alnum:]_.-].*", "", needs)
  for (needs in python_needs[extras]) {
    # Once Python runs, reticulate refuses a second requirement for the same library.
    needs <- needs[!name_of(needs) %in% name_of(reticulate::py_require()$packages)]
    if (length(needs)) reticulate::py_require(needs)
  }
}

# Run a function of qstat.from_r, which words its messages for R.
# `row_labels` says what the user calls each row that Python was given.
call_python <- function(name, ..., extras = NULL, row_labels = NULL) {
  arguments <- list(...)
  entry <- python_entry()
  if (inherits(arguments$options$sampler, "quantum_sampler")) {
    extras <- c(extras, "quantum")
    arguments$options$sampler <- unclass(arguments$options$sampler)
  }
  if (length(extras)) require_extras(extras)
  reply <- entry(name, arguments, python_needs, row_labels)
  for (text in reply$warnings) warn(text)
  if (!is.null(reply$error)) fail(reply$error)
  reply$value
}

renamed <- function(names, dictionary) {
  ifelse(names %in% names(dictionary), dictionary[names], names)
}

# Python's seed comes from R's generator, so that set.seed() governs it.
draw_seed <- function(seed) {
  if (is.null(seed)) {
    return(sample.int(.Machine$integer.max, 1))
  }
  if (!is.numeric(seed) || length(seed) != 1 || !isTRUE(seed >= 0 && seed %% 1 == 0)) {
    fail("seed must be NULL or one whole number of 0 or more.")
  }
  seed
}

# A list of columns from Python as a data frame.
as_frame <- function(columns) {
  list2DF(lapply(columns, function(column) {
    column <- as.vector(if (is.list(column)) as.character(column) else column)
    replace(column, is.na(column), NA)
  }))
}
