#' A generalised linear model that learns its link
#'
#' `qglm()` starts from the fit of [glm()], lets one simulated photonic gate bend the link, and keeps the bend
#' only if the data support it. Otherwise the result is the plain GLM.
#'
#' With a learned link, the coefficients describe the straight line nearest to the learned curve. Their ratios
#' hold at every row, but `exp(coef(fit))` is an overall effect, not each row's rate ratio. Methods that need
#' such ratios refuse a learned link; for a tariff, use `learn_link = FALSE` or a `penalty`.
#'
#' @param formula,data,weights,offset,subset,na.action,contrasts As in [glm()].
#' @param family As in [glm()], or `MASS::negative.binomial()` or `statmod::tweedie()`. The names
#'   `"negative_binomial"` and `"tweedie"` estimate the family's parameter too. The link is where the fit
#'   starts.
#' @param learn_link `FALSE` gives the plain GLM.
#' @param robust Use sandwich standard errors.
#' @param clusters A variable, looked up like `weights`, for cluster-robust standard errors.
#' @param maxit The most iterations.
#' @param exposure Time at risk, looked up like `weights`. It multiplies the mean and the variance, so for costs
#'   it differs from `offset = log(exposure)`. It needs the log link.
#' @param penalty `"auto"` or a number. It shrinks the levels of factors toward the base rate, rare levels most,
#'   and gives a new level that rate. Every level then has a coefficient, and no link is learned.
#' @return An object of class `qglm`: see [qglm-methods], [qglm-tests] and [relativities()]. `link_kept` says
#'   whether the link was learned.
#' @examples
#' fit <- qglm(breaks ~ wool + tension, warpbreaks, quasipoisson)
#' summary(fit)
#' predict(fit, data.frame(wool = "A", tension = "M"), type = "response")
#' @export
qglm <- function(formula, data, family = stats::gaussian, weights, offset, subset,
                 na.action, # nolint: object_name_linter. As in glm().
                 contrasts = NULL, learn_link = TRUE, robust = FALSE, clusters, maxit = 100,
                 exposure, penalty = NULL) {
  call <- match.call()
  if (!missing(data) && (is.function(data) || inherits(data, "family"))) {
    fail("The second argument of qglm() is data. Give the family by name: family = poisson.")
  }
  family <- family_options(family)
  framed <- c("formula", "weights", "offset", "subset", "clusters", "exposure")
  framing <- call[c(1, match(framed, names(call), 0))]
  framing[[1]] <- quote(stats::model.frame)
  framing$formula <- stats::as.formula(formula, parent.frame())
  framing$drop.unused.levels <- TRUE
  framing$na.action <- if_incomplete(if (missing(na.action)) getOption("na.action") else na.action)
  if (!missing(data)) framing$data <- quote(.qglm_data)
  frame <- plain_frame(eval(framing, if (!missing(data)) list(.qglm_data = with_doubles(data)), parent.frame()))
  if (!attr(attr(frame, "terms"), "response")) fail("The formula needs an outcome, as in y ~ x.")

  design <- new_design(frame, contrasts, shrunk = !is.null(penalty) && !isTRUE(penalty == 0))
  outcome <- read_outcome(frame, family$family)
  extras <- list(
    y = outcome$y, sample_weight = outcome$weights, offset = stats::model.offset(frame),
    exposure = frame[["(exposure)"]], clusters = frame[["(clusters)"]]
  )
  columns <- predictors(design, frame)
  sent <- with_columns(columns, extras, c(y = names(frame)[1], sample_weight = "weights"))
  options <- list(
    learn_link = learn_link, robust = robust, maxit = maxit, penalty = penalty,
    fit_intercept = attr(design$terms, "intercept") == 1
  )
  fields <- call_python(
    "regression.fit", table = encode_table(sent$table), options = c(family, options),
    columns = sent$labels, row_labels = attr(frame, "row.names")
  )
  fields$names <- coefficient_names(design, columns)
  for (name in c("linear.predictors", "fitted.values", "prior.weights")) {
    fields[[name]] <- stats::setNames(as.vector(fields[[name]]), row.names(frame))
  }
  new_qglm(c(fields, design, list(
    call = call, model = frame, y = outcome$y, na.action = attr(frame, "na.action"),
    offset_column = sent$labels$offset, exposure_column = sent$labels$exposure
  )))
}

# `table` with the `extras` that are not NULL as further columns, and the labels that those got.
with_columns <- function(table, extras, wanted = character()) {
  extras <- Filter(Negate(is.null), extras)
  labels <- utils::tail(make.unique(c(names(table), renamed(names(extras), wanted))), length(extras))
  for (i in seq_along(extras)) table[[labels[i]]] <- extras[[i]]
  list(table = table, labels = as.list(stats::setNames(labels, names(extras))))
}

new_qglm <- function(fields) {
  terms <- as.character(fields$names)
  fields$coefficients <- stats::setNames(as_frame(fields$table)$estimate, terms)
  fields$table <- cbind(term = terms, as_frame(fields$table))
  fields$curve <- as_frame(fields$curve)
  fields$penalties <- unlist(fields$penalties)
  fields$names <- NULL
  names(fields) <- renamed(
    names(fields),
    c(df_residual = "df.residual", df_null = "df.null", null_deviance = "null.deviance", n_iter = "iter")
  )
  structure(fields, class = "qglm")
}

# na.omit() copies the whole frame even when there is nothing to omit.
if_incomplete <- function(action) {
  force(action)
  function(frame) if (is.null(action) || !anyNA(frame)) frame else match.fun(action)(frame)
}

family_options <- function(family) {
  if (is.character(family) && length(family) == 1) {
    known <- c("gaussian", "poisson", "quasipoisson", "binomial", "quasibinomial", "Gamma", "inverse.gaussian")
    if (!family %in% known) {
      return(list(family = family))
    }
    family <- getExportedValue("stats", family)
  }
  if (is.function(family)) family <- family()
  if (!inherits(family, "family")) fail("family must be a family, such as poisson, or its name.")
  powers <- c(`mu^0` = "log", `mu^1` = "identity", `mu^0.5` = "sqrt", `mu^-1` = "inverse", `mu^-2` = "1/mu^2")
  name <- sub("\\(.*", "", family$family)
  list(
    family = name, link = unname(renamed(family$link, powers)),
    power = if (name == "Tweedie") round(log2(family$variance(2)), 12),
    nb_alpha = if (name == "Negative Binomial") family$variance(1) - 1
  )
}

# The forms of a binomial outcome are glm()'s: a factor's first level is failure, and two columns are counts.
read_outcome <- function(frame, family) {
  y <- frame[[1]]
  weights <- stats::model.weights(frame)
  if (grepl("binomial$", family) && !grepl("^negative", family)) {
    if (is.factor(y)) y <- y != levels(y)[1]
    if (NCOL(y) == 2) {
      if (any(y < 0, na.rm = TRUE)) fail("Counts of successes and failures cannot be negative.")
      trials <- rowSums(y)
      y <- ifelse(trials == 0, 0, y[, 1] / trials)
      weights <- if (is.null(weights)) trials else weights * trials
    }
  }
  if (NCOL(y) != 1 || !(is.numeric(y) || is.logical(y))) {
    fail("The outcome '", names(frame)[1], "' must be one column of numbers for the ", family, " family.")
  }
  list(y = as.double(y), weights = if (!is.null(weights)) as.double(weights))
}
