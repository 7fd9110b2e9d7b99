fits_to_compare <- function() {
  data <- policies() # nolint: object_usage_linter. It is a helper, as both_fits() is.
  list(
    both_fits(glm(y ~ x + area + old + offset(log(years)), data = data, family = poisson)), # nolint
    both_fits(glm(cost ~ x * area, data = data, family = Gamma("log"), weights = w)), # nolint
    both_fits(glm(old ~ x + area, data = data, family = binomial)) # nolint
  )
}

expect_same <- function(get, tolerance = 1e-6) {
  for (fits in fits_to_compare()) testthat::expect_equal(get(fits$ours), get(fits$theirs), tolerance = tolerance)
}

test_that("simulations and nested tests are glm()'s", {
  skip_if_not_installed("MASS")
  expect_same(function(fit) suppressMessages(simulate(fit, 2, seed = 1)))
  data <- na.omit(policies())
  compared <- lapply(c(glm, qglm), function(model) {
    anova(model(y ~ x, data = data, family = quasipoisson), model(y ~ x + w, data = data, family = quasipoisson))
  })
  expect_equal(compared[[2]], compared[[1]], tolerance = 1e-4)
  data$y <- rnbinom(nrow(data), 2, mu = 3)
  ours <- anova(qglm(y ~ x, data, "negative_binomial"), qglm(y ~ x + area, data, "negative_binomial"))
  theirs <- anova(MASS::glm.nb(y ~ x, data), MASS::glm.nb(y ~ x + area, data))
  expect_equal(ours$LRT[2], theirs$`LR stat.`[2], tolerance = 1e-6)
})

test_that("augment() is broom's", {
  skip_if_not_installed("broom")
  added <- c(".fitted", ".se.fit", ".resid", ".hat", ".sigma", ".cooksd", ".std.resid")
  expect_same(function(fit) lapply(augment(fit, se_fit = TRUE)[added], unname))
  expect_same(function(fit) unname(augment(fit, newdata = policies()[1:3, ], type.predict = "response")$.fitted))
})

test_that("sandwich gives what it gives for glm()", {
  skip_if_not_installed("sandwich")
  expect_same(sandwich::vcovHC)
  expect_same(sandwich::sandwich)
  expect_same(function(fit) sandwich::vcovCL(fit, cluster = rep(1:20, 15)))
  expect_same(function(fit) sandwich::vcovCL(fit, cluster = ~band, type = "HC1"))
})

test_that("car gives what it gives for glm()", {
  skip_if_not_installed("car")
  expect_same(car::Anova)
  expect_same(function(fit) car::Anova(fit, type = 3, test.statistic = "Wald"))
  expect_same(function(fit) as.matrix(car::linearHypothesis(fit, "x = 0.1")))
  expect_same(function(fit) suppressMessages(car::vif(fit)))
  expect_same(function(fit) car::deltaMethod(fit, "exp(x)"))
})

test_that("emmeans gives what it gives for glm()", {
  skip_if_not_installed("emmeans")
  means <- function(fit) suppressMessages(emmeans::emmeans(fit, "area", type = "response", weights = "proportional"))
  expect_same(function(fit) as.data.frame(means(fit)))
  expect_same(function(fit) as.data.frame(pairs(means(fit))))
})

test_that("marginaleffects gives what it gives for glm()", {
  skip_if_not_installed("marginaleffects")
  numbers <- function(table) as.list(table)[c("estimate", "std.error")]
  expect_same(function(fit) numbers(marginaleffects::avg_comparisons(fit, variables = c("x", "area"))))
  expect_same(function(fit) numbers(marginaleffects::avg_predictions(fit, by = "area", type = "response")))
})

test_that("under a learned link each method is right, or says why not", {
  for (name in c("sandwich", "car", "emmeans", "marginaleffects")) skip_if_not_installed(name)
  data <- saturating()
  fit <- qglm(y ~ x + g, data, poisson)
  refused <- list(
    anova, drop1, hatvalues, sandwich::vcovHC, sandwich::vcovCL, relativities,
    function(fit) emmeans::emmeans(fit, "g"), marginaleffects::avg_slopes
  )
  for (method in refused) expect_error(method(fit), "learn_link = FALSE")
  expect_equal(car::Anova(fit)["x", "Chisq"], tidy(fit)$statistic[2]^2)
  expect_equal(family(fit)$linkinv(predict(fit)), fitted(fit))
  expect_equal(augment(fit, type.predict = "response")$.fitted, unname(fitted(fit)))
  high <- data$x > 1.5
  expect_equal(mean(as.matrix(simulate(fit, 20, seed = 1))[high, ]), mean(data$y[high]), tolerance = 0.03)
})

test_that("robust errors reach the tests, or the tests refuse", {
  for (name in c("car", "emmeans")) skip_if_not_installed(name)
  data <- transform(policies(), group = rep(1:20, 15))
  fit <- qglm(y ~ x + old, data, poisson, clusters = group, learn_link = FALSE)
  expect_error(drop1(fit), "ignore the robust errors")
  expect_equal(car::Anova(fit)["x", "Pr(>F)"], tidy(fit)$p.value[2])
  expect_equal(summary(pairs(emmeans::emmeans(fit, "old")))$p.value, tidy(fit)$p.value[3])
})
