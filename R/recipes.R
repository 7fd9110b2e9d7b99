#' Impute in a tidymodels recipe
#'
#' `prep()` fits a [dpp_imputer()] on the training rows, and `bake()` fills any rows with it. So in resampling, the
#' assessment rows never inform the fills, and by default neither does the outcome.
#'
#' @param recipe A recipe.
#' @param ... The columns to fill, as selectors such as `all_predictors()`.
#' @param impute_with The other columns to learn from, from [recipes::imp_vars()]. By default, all predictors. If
#'   patients have several rows, add their id and the time.
#' @param options A list of arguments for [dpp_imputer()]: `method`, and any of the [imputation_options].
#' @param role Not used, as no column is added.
#' @param trained Whether the step has been fitted.
#' @param imputer,columns The fitted imputer, and the names of the columns to fill. `prep()` sets them.
#' @param skip Whether `bake()` leaves the step out. Keep it `FALSE`, or new rows keep their blanks.
#' @param id A name for the step.
#' @param x The step.
#' @return The recipe, with the step added. Once it is fitted, `tidy()` gives each column's out-of-bag error, as a
#'   share of a mean fill's.
#' @examplesIf requireNamespace("recipes", quietly = TRUE)
#' steps <- recipes::recipe(Temp ~ ., airquality[-(1:10), ]) |>
#'   step_impute_dpp(recipes::all_predictors()) |>
#'   recipes::prep()
#' recipes::bake(steps, airquality[1:10, ])
#' tidy(steps, 1)
#' @export
step_impute_dpp <- function(recipe, ..., impute_with = recipes::imp_vars(recipes::all_predictors()), options = list(),
                            role = NA, trained = FALSE, imputer = NULL, columns = NULL, skip = FALSE,
                            id = recipes::rand_id("impute_dpp")) {
  if (!requireNamespace("recipes", quietly = TRUE)) {
    fail("step_impute_dpp() needs recipes: install.packages(\"recipes\").")
  }
  if (!is.list(options)) fail("options must be a list, such as list(method = \"dpp-mice\").")
  recipes::add_step(recipe, recipes::step(
    subclass = "impute_dpp", terms = recipes::imp_vars(...), impute_with = impute_with, options = options, role = role,
    trained = trained, imputer = imputer, columns = columns, skip = skip, id = id
  ))
}

#' @exportS3Method recipes::prep
prep.step_impute_dpp <- function(x, training, info = NULL, ...) { # nolint: object_name_linter.
  x$columns <- unname(recipes::recipes_eval_select(x$terms, training, info))
  if (length(x$columns)) {
    used <- names(training) %in% c(x$columns, recipes::recipes_eval_select(x$impute_with, training, info))
    x$imputer <- do.call(dpp_imputer, c(list(training[used]), x$options))
  }
  x$trained <- TRUE
  x
}

#' @exportS3Method recipes::bake
bake.step_impute_dpp <- function(object, new_data, ...) { # nolint: object_name_linter.
  if (!length(object$columns)) {
    return(new_data)
  }
  recipes::check_new_data(object$imputer$columns$column, object, new_data)
  used <- intersect(object$imputer$roles$column, names(new_data))
  where <- as.list(stats::setNames(used %in% object$columns, used))
  new_data[object$columns] <- stats::predict(object$imputer, new_data[used], where = where)[object$columns]
  new_data
}

#' @export
print.step_impute_dpp <- function(x, width = max(20, options()$width - 30), ...) {
  recipes::print_step(x$columns, x$terms, x$trained, "DPP forest imputation for ", width)
  invisible(x)
}

#' @rdname step_impute_dpp
#' @export
tidy.step_impute_dpp <- function(x, ...) {
  terms <- as.character(if (x$trained) x$columns else recipes::sel2char(x$terms))
  errors <- as.double(x$imputer$columns$oob_error)[match(terms, x$imputer$columns$column)]
  tibble::tibble(terms = terms, oob_error = errors, id = rep(x$id, length(terms)))
}

# Parallel workers load these.
#' @exportS3Method generics::required_pkgs
required_pkgs.step_impute_dpp <- function(x, ...) { # nolint: object_name_linter, object_length_linter.
  "qstat"
}
