test_that("classical and quantum draws follow the determinants", {
  x <- cbind(c(1, 0, 2, 1), c(0, 1, 1, -3))
  pairs <- combn(4, 2)
  chances <- apply(pairs, 2, function(rows) det(x[rows, ])^2) / det(crossprod(x))
  for (sampler in list("dpp", quantum_sampler(verbose = FALSE))) {
    draws <- dpp_sample(x, size = 4000, sampler = sampler, seed = 1)
    counts <- table(factor(rowSums(2^draws), colSums(2^pairs)))
    expect_gt(chisq.test(counts, p = chances)$p.value, 0.001)
  }
  expect_setequal(dpp_sample(x, sampler = quantum_sampler(deterministic = TRUE, verbose = FALSE)), 3:4)
})

test_that("an imputer takes a quantum sampler, which is checked when it is made", {
  sampler <- quantum_sampler(verbose = FALSE)
  imputer <- dpp_imputer(airquality[1:40, 1:3], sampler = sampler, num_trees = 2, maxit = 1)
  expect_match(imputer$sampler, "QuantumSampler")
  expect_false(anyNA(predict(imputer, airquality[1:3])))
  expect_error(dpp_sample(diag(2), size = 0), "^size must be")
  wide <- matrix(sin(seq_len(144)^2), 24)
  few_shots <- quantum_sampler(shots = 5, deterministic = TRUE, rule = "frequent", verbose = FALSE)
  expect_error(dpp_sample(wide, sampler = few_shots), "shots = \\d+.*deterministic = FALSE")
  expect_error(quantum_sampler(layout = "given"), "Did you mean 'givens'", class = "qstat_error")
})
