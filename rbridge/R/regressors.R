# Treatment dummies for factors. A factor of one level has none, and stays as a constant.
design <- function(x) {
  x[] <- lapply(x, function(column) if (nlevels(column) == 1) as.numeric(column) else column)
  columns <- stats::model.matrix(~., x)[, -1, drop = FALSE]
  rownames(columns) <- NULL
  columns
}

# Several packages refuse a constant column.
varying <- function(columns) {
  varies <- vapply(seq_len(ncol(columns)), function(j) any(columns[, j] != columns[1, j]), TRUE)
  if (!any(varies)) stop("every predictor is constant")
  columns[, varies, drop = FALSE]
}

# The path methods stop at an exact dependence among columns, so these lose the columns that glm would.
independent_design <- function(x) {
  columns <- varying(design(x))
  if (nrow(columns) <= ncol(columns)) {
    return(columns)
  }
  # Centred, or a column far from zero would pass for a copy of the intercept.
  decomposition <- qr(cbind(1, scale(columns, scale = FALSE)))
  columns[, sort(decomposition$pivot[seq_len(decomposition$rank)])[-1] - 1, drop = FALSE]
}

# Linear models keep their coefficients alone, and so none of the training rows.
linear <- function(coefficients, columns, link) {
  coefficients <- as.numeric(coefficients)
  coefficients[is.na(coefficients)] <- 0
  list(model = list(coefficients = coefficients, columns = colnames(columns), link = link))
}

predict_linear <- function(model, x) {
  eta <- cbind(1, design(x)[, model$columns, drop = FALSE]) %*% model$coefficients
  list(value = as.numeric(stats::make.link(model$link)$linkinv(eta)))
}

fit_glm <- function(x, y, power, exposure, weights, maxit) {
  family <- if (!is.null(power)) {
    statmod::tweedie(var.power = power, link.power = 0)
  } else if (all(y == round(y))) {
    stats::poisson()
  } else {
    stats::quasipoisson() # The same estimates, without a warning for each row.
  }
  columns <- design(x)
  offset <- if (!is.null(exposure)) log(exposure)
  fit <- stats::glm(y ~ columns, family = family, weights = weights, offset = offset, maxit = maxit)
  linear(stats::coef(fit), columns, "log")
}

fit_mboost <- function(x, y, family, mstop, nu, folds) {
  columns <- varying(design(x))
  loss <- switch(family,
    gaussian = mboost::Gaussian(),
    poisson = mboost::Poisson(),
    gamma = mboost::GammaReg()
  )
  control <- mboost::boost_control(mstop = mstop, nu = nu)
  fit <- mboost::glmboost(y ~ ., data.frame(columns, y = y), family = loss, control = control)
  if (!is.null(folds)) {
    splits <- mboost::cv(stats::model.weights(fit), type = "kfold", B = folds)
    risk <- mboost::cvrisk(fit, folds = splits, papply = parallel::mclapply)
    fit <- fit[mboost::mstop(risk)]
  }
  coefficients <- if (mboost::mstop(fit) > 0) {
    stats::coef(fit, which = "", off2int = TRUE)
  } else {
    c(fit$offset, numeric(ncol(columns)))
  }
  linear(coefficients, columns, if (family == "gaussian") "identity" else "log")
}

fit_dglars <- function(x, y, family, criterion) {
  if (family == "gamma" && any(y <= 0)) stop("the gamma family needs an outcome above zero")
  columns <- independent_design(x)
  if (ncol(columns) < 2) stop("dglars needs at least two predictors")
  family <- switch(family,
    gaussian = stats::gaussian(),
    poisson = stats::poisson(),
    gamma = stats::Gamma("log")
  )
  fit <- dglars::dglars.fit(columns, y, family = family)
  score <- if (criterion == "AIC") stats::AIC(fit) else stats::BIC(fit)
  linear(fit$beta[, which.min(score$val)], columns, family$link)
}

fit_lasso <- function(x, y, bounds, engine) {
  columns <- independent_design(x)
  if (engine == "lasso2") {
    fits <- lasso2::l1ce(y ~ ., data.frame(columns, y = y), sweep.out = ~1, bound = bounds)
    best <- which.min(lasso2::gcv(fits)[, "gcv"])
    return(linear(matrix(stats::coef(fits), length(bounds))[best, ], columns, "identity"))
  }
  path <- lars::lars(columns, y)
  slopes <- matrix(stats::coef(path, s = bounds, mode = "fraction"), length(bounds))
  intercepts <- path$mu - drop(slopes %*% path$meanx)
  squares <- colSums((y - cbind(1, columns) %*% t(cbind(intercepts, slopes)))^2)
  # Generalised cross-validation, counting the coefficients that are not zero.
  best <- which.min(squares / pmax(length(y) - 1 - rowSums(slopes != 0), 0)^2)
  linear(c(intercepts[best], slopes[best, ]), columns, "identity")
}

fit_ranger <- function(x, y, ...) {
  fit <- ranger::ranger(x = x, y = y, respect.unordered.factors = "order", verbose = FALSE, ...)
  list(model = fit$forest)
}

predict_ranger <- function(model, x) {
  list(value = stats::predict(model, x, verbose = FALSE)$predictions)
}

fit_bart <- function(x, y, ...) {
  columns <- varying(BART::bartModelMatrix(x))
  fit <- BART::wbart(columns, y, nkeeptrain = 0, ...)
  list(model = list(trees = fit$treedraws, mu = fit$mu, columns = colnames(columns)))
}

predict_bart <- function(model, x) {
  columns <- t(BART::bartModelMatrix(x)[, model$columns, drop = FALSE])
  draws <- BART::pwbart(columns, model$trees, model$mu, mc.cores = getOption("mc.cores"), transposed = TRUE)
  list(value = colMeans(draws))
}
