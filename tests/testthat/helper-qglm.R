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

saturating <- function(n = 3000) {
  set.seed(1)
  data <- data.frame(x = rnorm(n), g = gl(3, 1, n))
  data$y <- rpois(n, 2 + 10 * plogis(2.5 * data$x + (data$g == 2)))
  data
}

# The same model from glm(), fitted to convergence, and from qglm().
both_fits <- function(call, where = parent.frame()) {
  call <- substitute(call)
  theirs <- eval(as.call(c(as.list(call), control = list(list(epsilon = 1e-13)))), where)
  # glm() keeps the weights from before its last step.
  for (i in 1:2) theirs <- eval(as.call(c(as.list(call), start = list(coef(theirs)))), where)
  call[[1]] <- quote(qglm)
  call$learn_link <- FALSE
  list(ours = eval(call, where), theirs = theirs)
}
