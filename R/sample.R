#' Draw diverse rows of a matrix
#'
#' Draws `k` rows from the determinantal point process whose kernel is `tcrossprod(x)`.
#'
#' @param x A numeric matrix or data frame, with no blanks.
#' @param k The rows in a draw. By default, the rank of `x`.
#' @param size The number of draws.
#' @param sampler `"dpp"` for exact draws, `"deterministic"` for the greedy choice, or a [quantum_sampler()].
#' @param seed By default it is drawn from R's generator, so [set.seed()] governs the result.
#' @return Row numbers: a vector for one draw, or with `size` a matrix with a row for each draw.
#' @examples
#' x <- scale(iris[1:4])
#' dpp_sample(x, 3)
#' dpp_sample(x, 3, size = 5)
#' @export
dpp_sample <- function(x, k = NULL, size = NULL, sampler = "dpp", seed = NULL) {
  x <- as.matrix(x)
  if (!is.numeric(x) && !is.logical(x)) fail("x must hold numbers only. model.matrix() can code its factors.")
  options <- list(k = k, size = size, sampler = sampler, seed = draw_seed(seed))
  draws <- call_python("sampling.sample", matrix = array(as.double(x), dim(x)), options = options)
  if (is.null(size)) draws[1, ] else draws
}

#' Pick rows by measuring a quantum circuit
#'
#' Give the result as `sampler` to [dpp_sample()], [dpp_impute()], [dpp_imputer()], [dpp_mice()] or
#' `mice(method = "dpp")`. It draws from the same distribution as the classical sampler, and is not faster.
#'
#' @param backend `"matchgate"` (exact simulation at any width), `"aer"`, a noisy model of a device such as
#'   `"fake_hanoi"`, or the name of a device of your saved IBM account.
#' @param layout `"givens"`, `"parity"`, `"diagonal"`, `"semi-diagonal"` or `"parallel"`.
#' @param shots Measurements of each circuit.
#' @param deterministic Pick the most probable subset, and not a random one.
#' @param rule How a deterministic sampler chooses among its shots: `"determinant"` or `"frequent"`.
#' @param checkpoint A folder that keeps finished jobs, so that a repeated run resumes.
#' @param seed Another value gives other shots, even in a deterministic fit.
#' @param verbose Tell what a run will need, and what it used.
#' @param optimization_level How hard Qiskit works to shorten the circuits for a backend, from 0 to 3.
#' @return The checked settings, as a list of class `quantum_sampler`.
#' @examples
#' dpp_sample(scale(mtcars[1:10, 1:3]), sampler = quantum_sampler())
#' @export
quantum_sampler <- function(backend = "matchgate", layout = "givens", shots = 1000, deterministic = FALSE,
                            rule = "determinant", checkpoint = NULL, seed = NULL, verbose = TRUE,
                            optimization_level = 3) {
  settings <- list(
    backend = backend, layout = layout, shots = shots, deterministic = deterministic, rule = rule,
    checkpoint = if (!is.null(checkpoint)) path.expand(checkpoint), seed = seed, verbose = verbose,
    optimization_level = optimization_level
  )
  sampler <- structure(settings, class = "quantum_sampler")
  call_python("sampling.check", options = list(sampler = sampler))
  sampler
}

#' @export
print.quantum_sampler <- function(x, ...) {
  cat(
    if (x$deterministic) "Deterministic" else "Random", " quantum sampler: ", format(x$backend), " backend, ",
    x$layout, " layout, ", x$shots, " shots\n",
    sep = ""
  )
  invisible(x)
}
