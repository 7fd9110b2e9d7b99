#' A generalised linear model that learns its link
#'
#' `qglm()` starts from the fit of [glm()], lets one simulated photonic gate bend the link, and keeps the bend
#' only if the data support it. Otherwise the result is the plain GLM.
#'
#' With a learned link, the coefficients describe the straight line nearest to the learned curve. Their ratios
#' hold at every row, but `exp(coef(fit))` is an overall effect, not each row's rate ratio.
#'
#' @param formula,data,weights,offset,subset,na.action,contrasts As in [glm()].
#' @param family As in [glm()], or `MASS::negative.binomial()` or `statmod::tweedie()`. The names
#'   `"negative_binomial"` and `"tweedie"` estimate the family's parameter too. The link is where the fit
#'   starts.
#' @param learn_link `FALSE` gives the plain GLM.
#' @param robust Use sandwich standard errors.
#' @param clusters A variable, looked up like `weights`, for cluster-robust standard errors.
#' @param maxit The most iterations.
#' @return An object of class `qglm`: see [qglm-methods]. `link_kept` says whether the link was learned.
#' @examples
#' fit <- qglm(breaks ~ wool + tension, warpbreaks, quasipoisson)
#' summary(fit)
#' predict(fit, data.frame(wool = "A", tension = "M"), type = "response")
#' @export
qglm <- function(formula, data, family = stats::gaussian, weights, offset, subset,
                 na.action, # nolint: object_name_linter. As in glm().
                 contrasts = NULL, learn_link = TRUE, robust = FALSE, clusters, maxit = 100) {
  call <- match.call()
  if (!missing(data) && (is.function(data) || inherits(data, "family"))) {
    fail("The second argument of qglm() is data. Give the family by name: family = poisson.")
  }
  family <- family_options(family)
  framing <- call[c(1, match(c("formula", "data", "weights", "offset", "subset", "clusters"), names(call), 0))]
  framing[[1]] <- quote(stats::model.frame)
  framing$drop.unused.levels <- TRUE
  framing$na.action <- if_incomplete(if (missing(na.action)) getOption("na.action") else na.action)
  frame <- eval(framing, parent.frame())
  terms <- attr(frame, "terms")
  if (!attr(terms, "response")) fail("The formula needs an outcome, as in y ~ x.")

  for (j in which(vapply(frame, is.character, NA))) frame[[j]] <- factor(frame[[j]])
  xlevels <- stats::.getXlevels(terms, frame)
  layout <- stats::model.matrix(terms, frame[0, , drop = FALSE], contrasts)
  design <- list(terms = terms, xlevels = xlevels, contrasts = attr(layout, "contrasts"))
  outcome <- read_outcome(frame, family$family)
  table <- predictors(design, frame)
  extras <- list(
    y = outcome$y, sample_weight = outcome$weights, offset = stats::model.offset(frame),
    clusters = frame[["(clusters)"]]
  )
  extras <- Filter(Negate(is.null), extras)
  labels <- renamed(names(extras), c(y = names(frame)[1], sample_weight = "weights"))
  labels <- utils::tail(make.unique(c(names(table), labels)), length(labels))
  for (i in seq_along(extras)) table[[labels[i]]] <- extras[[i]]
  options <- list(
    learn_link = learn_link, robust = robust, maxit = maxit, fit_intercept = attr(terms, "intercept") == 1
  )
  fields <- call_python(
    "regression.fit", table = encode_table(table), options = c(family, options),
    columns = as.list(stats::setNames(labels, names(extras))), row_labels = attr(frame, "row.names")
  )
  fields$names <- colnames(layout)
  for (name in c("linear.predictors", "fitted.values")) {
    fields[[name]] <- stats::setNames(as.vector(fields[[name]]), row.names(frame))
  }
  new_qglm(c(fields, design, list(
    call = call, model = frame, y = outcome$y, na.action = attr(frame, "na.action"),
    prior.weights = if (is.null(outcome$weights)) rep(1, nrow(frame)) else outcome$weights,
    offset_column = labels[names(extras) == "offset"]
  )))
}

new_qglm <- function(fields) {
  terms <- as.character(fields$names)
  fields$coefficients <- stats::setNames(as_frame(fields$table)$estimate, terms)
  fields$table <- cbind(term = terms, as_frame(fields$table))
  fields$curve <- as_frame(fields$curve)
  fields$covariance <- matrix(fields$covariance, length(terms), dimnames = list(terms, terms))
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

# Plain columns go to Python as they are, so that the saved model reads a user's table there too.
predictors <- function(design, frame) {
  labels <- attr(design$terms, "term.labels")
  classes <- attr(design$terms, "dataClasses")[labels]
  plain <- attr(design$terms, "intercept") == 1 && all(labels == make.names(labels)) &&
    all(classes %in% c("numeric", "logical", "factor", "character")) &&
    all(vapply(design$contrasts, identical, NA, "contr.treatment"))
  if (plain) {
    return(frame[labels])
  }
  x <- stats::model.matrix(stats::delete.response(design$terms), frame, design$contrasts)
  kept <- attr(x, "assign") > 0
  dimnames(x) <- list(NULL, make.unique(colnames(x)))
  as.data.frame(x[, kept, drop = FALSE])
}
