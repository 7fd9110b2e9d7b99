book <- function(n = 2000, n_levels = 150) {
  set.seed(3)
  data <- data.frame(
    zip = sample(sprintf("Z%04d", seq_len(n_levels)), n, TRUE), area = sample(c("a", "b", "c"), n, TRUE, 1:3),
    value = rlnorm(n), years = runif(n, 0.1, 1)
  )
  data$claims <- rpois(n, data$years * exp(rnorm(n_levels, 0, 0.5)[factor(data$zip)] + (data$area == "a") / 2))
  data$cost <- rgamma(n, 2 * data$claims, 1 / 500)
  data
}

test_that("exposure is the fit of the rate, weighted by it", {
  skip_if_not_installed("statmod")
  data <- book()
  family <- statmod::tweedie(1.5, 0)
  fit <- qglm(cost ~ area + log(value), data, family, exposure = years, learn_link = FALSE)
  rates <- glm(cost / years ~ area + log(value), family, data, weights = years, epsilon = 1e-13)
  expect_equal(coef(summary(fit)), coef(summary(rates)), tolerance = 1e-6)
  expect_equal(drop1(fit)$Deviance, drop1(rates)$Deviance, tolerance = 1e-6)
  expect_equal(predict(fit, data[1:3, ], type = "response"), fitted(rates)[1:3] * data$years[1:3], tolerance = 1e-6)
})

test_that("relativities start from the level with most exposure", {
  data <- book()
  table <- relativities(qglm(claims ~ area + log(value), data, poisson, exposure = years, learn_link = FALSE))
  theirs <- glm(claims ~ relevel(factor(area), "c") + log(value) + offset(log(years)), poisson, data)
  expect_equal(table$relativity, append(unname(exp(coef(theirs))), 1, 3), tolerance = 1e-6)
  expect_equal(table$ci_low[-4], unname(exp(confint.default(theirs)[, 1])), tolerance = 1e-4)
  expect_equal(table$exposure[2:4], as.vector(tapply(data$years, data$area, sum)))
  expect_error(relativities(qglm(claims ~ area * value, data, poisson)), "no single relativity")
})

test_that("a penalty shrinks levels, and a new level gets the base rate", {
  data <- book()
  fit <- qglm(claims ~ zip + area * log(value), data, poisson, exposure = years, penalty = 0.01)
  x <- model.matrix(fit)
  shrunk <- grepl("^(zip.*|area.)$", colnames(x))
  expect_equal(sum(shrunk), 153)
  scores <- drop(crossprod(x, data$claims - fitted(fit)))
  expect_equal(scores, 0.01 * sum(data$years) * coef(fit) * shrunk, tolerance = 1e-6)
  expect_warning(new <- predict(fit, data.frame(zip = "new", area = "a", value = 1, years = 1)), "base rate")
  expect_equal(unname(new), sum(coef(fit)[c("(Intercept)", "areaa")]))
  expect_error(drop1(fit), "penalty shrinks")
  cells <- qglm(claims ~ zip * area, data, poisson, penalty = "auto")
  expect_setequal(names(cells$penalties), c("zip", "area", "zip:area"))
  expect_equal(predict(cells, data[5:9, ]), predict(cells)[5:9])
})

test_that("tens of thousands of levels need no dense matrix", {
  data <- book(40000, 30000)
  fit <- qglm(claims ~ log(value) + zip, data, poisson, exposure = years, penalty = "auto")
  expect_length(coef(fit), 2 + length(unique(data$zip)))
  expect_equal(sum(predict(fit, data, type = "response")), sum(data$claims))
  expect_error(model.matrix(fit), "5,000 columns")
})

test_that("lift sets held-out outcomes beside predictions", {
  data <- book()
  fit <- qglm(claims ~ zip + area, data[1:1500, ], poisson, exposure = years, penalty = "auto")
  new <- data[1501:2000, ]
  found <- lift(fit, new, by = "area")
  expect_equal(found$table$expected, as.vector(tapply(predict(fit, new, type = "response"), new$area, sum)))
  expect_equal(found$table$actual, as.vector(tapply(new$claims, new$area, sum)))
  expect_gt(found$gini, 0.1)
  expect_output(print(lift(fit, new, n_groups = 4)), "Gini")
})
