policies <- function(n = 300) {
  set.seed(2)
  data <- data.frame(
    x = rnorm(n), area = sample(c("west", "East", "north"), n, TRUE), band = gl(3, 1, n, ordered = TRUE),
    old = runif(n) > 0.5, years = runif(n, 0.5, 2), w = sample(1:3, n, TRUE)
  )
  data$y <- rpois(n, data$years * exp(1 + data$x / 3))
  data$cost <- rgamma(n, 5, 5 / exp(2 + data$x / 10))
  data$x[c(2, 9)] <- NA
  data
}

expect_as_glm <- function(call) {
  call <- substitute(call)
  theirs <- eval(as.call(c(as.list(call), control = list(list(epsilon = 1e-13)))), parent.frame())
  call[[1]] <- quote(qglm)
  call$learn_link <- FALSE
  ours <- eval(call, parent.frame())
  same <- function(get) testthat::expect_equal(get(ours), get(theirs), tolerance = 1e-4, label = deparse1(call))
  for (get in list(coef, vcov, fitted, deviance, df.residual, nobs, weights)) same(get)
  same(function(fit) coef(summary(fit)))
  same(function(fit) fit$null.deviance)
  for (type in c("deviance", "pearson", "working", "response")) same(function(fit) residuals(fit, type))
  for (type in c("link", "response")) {
    same(function(fit) predict(fit, type = type))
    same(function(fit) lapply(predict(fit, theirs$data[1:4, ], type = type, se.fit = TRUE), unname))
  }
  invisible(list(ours = ours, theirs = theirs))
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
  expect_equal(tidy(fit, TRUE, exponentiate = TRUE)$conf.low, unname(exp(confint(fit)[, 1])))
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
