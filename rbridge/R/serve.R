# The worker's one entry point. Each function that it calls returns list(value =, model =).

held <- new.env()

is_installed <- function(name) isNamespaceLoaded(name) || nzchar(system.file(package = name))

require_version <- function(name, least) {
  found <- utils::packageVersion(name)
  if (found < least) {
    stop(sprintf("%s is at %s, and must be %s or newer. Run: install.packages('%1$s')", name, format(found), least))
  }
}

# Columns arrive under generated names: doubles for numbers, level numbers for factors.
as_frame <- function(table) {
  restore <- function(column, n_levels) {
    if (n_levels > 0) {
      return(structure(column, levels = as.character(seq_len(n_levels)), class = "factor"))
    }
    if (table$has_blanks) column[is.na(column)] <- NA_real_
    column
  }
  list2DF(Map(restore, table$columns, table$n_levels))
}

run_request <- function(request) {
  if (!request$uses_model) held$model <- NULL
  if (!is.null(request$model)) held$model <- unserialize(request$model)
  arguments <- request$arguments
  if (!is.null(arguments[["x"]])) arguments$x <- as_frame(arguments$x)
  if (request$uses_model) arguments$model <- held$model
  # Packages that wrap ranger do not pass a thread count to all of its calls.
  options(ranger.num.threads = request$threads, mc.cores = request$threads)
  set.seed(request$seed, kind = "default")
  started <- Sys.time()
  result <- do.call(request$name, arguments)
  seconds <- as.numeric(Sys.time() - started, units = "secs")
  serialized <- NULL
  if (!is.null(result$model)) {
    held$model <- result$model
    serialized <- serialize(result$model, NULL, xdr = FALSE)
  }
  list(value = result$value, model = serialized, seconds = seconds)
}

serve <- function(request) {
  said <- new.env()
  said$warnings <- character()
  note <- function(condition) {
    said$warnings <- utils::head(unique(c(said$warnings, conditionMessage(condition))), 5)
    tryInvokeRestart("muffleWarning")
  }
  tryCatch(
    {
      missing <- Filter(Negate(is_installed), request$packages)
      if (length(missing) > 0) {
        return(list(missing = missing))
      }
      suppressMessages(lapply(request$packages, loadNamespace))
      reply <- withCallingHandlers(suppressMessages(run_request(request)), warning = note)
      c(reply, list(warnings = said$warnings))
    },
    error = function(condition) list(error = enc2utf8(conditionMessage(condition)))
  )
}

package_versions <- function(packages) {
  version <- function(name) {
    if (is_installed(name)) utils::packageDescription(name)$Version else ""
  }
  list(value = c(as.character(getRversion()), vapply(packages, version, "")))
}
