expect_as_glm <- function(call) {
  call <- substitute(call)
  fits <- do.call(both_fits, list(call, parent.frame())) # nolint: object_usage_linter. It is a helper.
  same <- function(get) {
    testthat::expect_equal(get(fits$ours), get(fits$theirs), tolerance = 1e-6, label = deparse1(call))
  }
  for (get in list(coef, vcov, fitted, deviance, df.residual, nobs, weights, model.matrix, hatvalues)) same(get)
  same(function(fit) family(fit)[c("family", "link")])
  same(function(fit) weights(fit, "working"))
  same(function(fit) as.matrix(anova(fit, test = "Chisq")))
  same(function(fit) as.matrix(drop1(fit, test = "Chisq")))
  same(function(fit) coef(summary(fit)))
  same(function(fit) fit$null.deviance)
  for (type in c("deviance", "pearson", "working", "response")) same(function(fit) residuals(fit, type))
  for (type in c("link", "response")) {
    same(function(fit) predict(fit, type = type))
    same(function(fit) lapply(predict(fit, fits$theirs$data[1:4, ], type = type, se.fit = TRUE), unname))
  }
  invisible(fits)
}

test_that("without a learned link it is glm()", {
  data <- policies()
  fits <- expect_as_glm(glm(y ~ x + area + old + offset(log(years)), data = data, family = poisson))
  expect_equal(logLik(fits$ours), logLik(fits$theirs))
  expect_equal(BIC(fits$ours), BIC(fits$theirs))
  expect_equal(confint(fits$ours, 2:3, 0.9), confint.default(fits$theirs, 2:3, 0.9), tolerance = 1e-5)
  expect_as_glm(glm(y ~ x * area + band, data = data, family = "quasipoisson", offset = log(years), weights = w))
  expect_as_glm(glm(cost ~ poly(years, 2) + x, data = data, family = Gamma, na.action = na.exclude))
  expect_as_glm(glm(cost ~ area + x, data = data, subset = years > 1, contrasts = list(area = "contr.sum")))
  expect_as_glm(glm(cost ~ 0 + area, data = data, family = inverse.gaussian("log")))
  expect_as_glm(glm(cbind(y, w) ~ x, data = data, family = binomial("probit")))
  expect_as_glm(glm(band ~ x + old, data = data, family = binomial))
  expect_as_glm(glm(y ~ log(years) * old + area + factor(w), data = data, family = poisson))
  expect_as_glm(glm(y ~ 1, data = data, family = poisson))
})

test_that("the families of MASS and statmod keep their parameters", {
  skip_if_not_installed("MASS")
  skip_if_not_installed("statmod")
  data <- policies()
  for (family in list(MASS::negative.binomial(2.345678), statmod::tweedie(1.3, 0))) {
    ours <- qglm(y ~ x, data, family, learn_link = FALSE)
    expect_equal(deviance(ours), deviance(glm(y ~ x, family, data)))
    expect_equal(sum(residuals(ours)^2), deviance(ours))
  }
})

test_that("a link with a ceiling is learned", {
  set.seed(1)
  data <- data.frame(x = rnorm(3000))
  data$y <- rpois(3000, 2 + 10 * plogis(2.5 * data$x))
  fit <- qglm(y ~ x, data, poisson)
  expect_true(glance(fit)$link.kept)
  expect_lt(AIC(fit), AIC(update(fit, learn_link = FALSE)) - 100)
  ends <- predict(fit, data.frame(x = 2), type = "response", interval = "confidence")
  expect_equal(ends[, "fit"], 2 + 10 * plogis(5), tolerance = 0.05)
  expect_equal(exp(predict(fit, data.frame(x = 2), interval = "confidence")), ends)
  expect_error(tidy(fit, exponentiate = TRUE), "differs from row to row")
  plain <- update(fit, learn_link = FALSE)
  expect_equal(tidy(plain, TRUE, exponentiate = TRUE)$conf.low, unname(exp(confint(plain)[, 1])))
  expect_output(print(summary(fit)), "Learned link kept")
})

test_that("clusters give the sandwich", {
  data <- transform(policies(), group = rep(letters[1:20], 15))[-c(2, 9), ]
  plain <- glm(y ~ x, poisson, data)
  scores <- rowsum(model.matrix(plain) * residuals(plain, "response"), data$group)
  sandwich <- vcov(plain) %*% crossprod(scores) %*% vcov(plain) * 20 / 19 * 297 / 296
  expect_equal(vcov(qglm(y ~ x, data, poisson, clusters = group, learn_link = FALSE)), sandwich, tolerance = 1e-4)
})

test_that("messages give the user's row, even after rows were dropped", {
  data <- policies()
  expect_error(qglm(replace(y, 20, -1) ~ x, data, poisson), "is -1 in row 20", class = "qstat_error")
  expect_error(qglm(y ~ x, data, poisson, weights = replace(w, 30, -1)), "in row 30")
  expect_error(qglm(y ~ x, data, poisson, na.action = na.fail), "missing values")
  expect_error(qglm(y ~ x, poisson, data), "second argument")
  expect_warning(fit <- qglm(y ~ x + I(2 * x), data, poisson), "I\\(2 \\* x\\)", class = "qstat_warning")
  expect_identical(unname(is.na(coef(fit))), c(FALSE, FALSE, TRUE))
})

test_that("integer64 columns are plain numbers", {
  skip_if_not_installed("bit64")
  plain <- transform(policies(), size = 1e9 * w + seq_along(w), id = rep(1:20, 15))
  long <- plain
  for (name in c("size", "w", "y")) long[[name]] <- bit64::as.integer64(plain[[name]])
  long$id <- bit64::as.integer64("100000000000000000") + plain$id
  for (formula in c(y ~ size + x, y ~ size * area, y ~ log(size) + I(w / 2), y ~ size + log(years))) {
    fits <- lapply(list(long, plain), function(data) qglm(formula, data, poisson, weights = w, clusters = id))
    expect_equal(tidy(fits[[1]]), tidy(fits[[2]]))
    expect_equal(predict(fits[[1]], long[1:5, ]), predict(fits[[2]], plain[1:5, ]))
  }
})

test_that("the model matrix and offsets never come from other rows", {
  data <- policies()
  fit <- qglm(y ~ years, data, poisson, offset = log(data$w))
  years <- y <- 1:5
  expect_equal(unname(model.matrix(fit)[, "years"]), data$years)
  expect_equal(predict(fit, data), predict(fit))
  expect_error(predict(fit, `row.names<-`(data, 301:600)), "not made of columns")
})
