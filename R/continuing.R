# mice.mids() would go on in mice's own loop, which knows none of qstat's options. So a mids of dpp_mice() has mice
# visit one column only, and that column's `post` command runs qstat's chains again from their seed, for more rounds.

with_continuation <- function(imputations, options, modelled) {
  data <- imputations$data
  # mice pastes the column's name into a formula, and traces it as a number.
  rank <- order(
    make.names(names(data)) != names(data), !names(data) %in% modelled, !vapply(data, is_plain_number, NA),
    imputations$method == ""
  )
  column <- names(data)[rank[1]]
  imputations$visitSequence <- column
  imputations$method[column] <- "dpp"
  if (make.names(column) == column) {
    imputations$calltype[column] <- "formula"
    imputations$formulas[[column]] <- stats::reformulate("1", column, env = baseenv())
  }
  imputations$post[column] <- "blots[[j]]$dpp_run$continue(environment())"
  run <- c(imputations[c("data", "m", "where", "method", "predictorMatrix", "post")], list(options = options))
  imputations$blots[[column]] <- list(dpp_run = c(run, continue = continue_chains))
  imputations
}

is_plain_number <- function(x) {
  is.numeric(x) && !is.object(x) && is.null(dim(x))
}

# `sampler` is the frame in which mice evaluates `post`, once for each round and chain.
continue_chains <- function(sampler) {
  column <- sampler$j
  if (is.null(sampler$dpp_longer)) {
    run <- sampler$blots[[column]]$dpp_run
    check_unchanged(run, sampler)
    run$options$max_iter <- sampler$to
    sampler$dpp_longer <- run_chains(run$data, run$options)
    if (is.character(sampler$data[[column]])) sampler$data[[column]] <- factor(sampler$data[[column]])
  }
  longer <- sampler$dpp_longer
  sampler$imp <- longer$imp
  rounds <- intersect(seq(sampler$from, sampler$to), seq_len(longer$iteration))
  for (trace in c("chainMean", "chainVar")) sampler[[trace]][, seq_along(rounds), ] <- longer[[trace]][, rounds, ]
  # Or mice would end the column's trace at its shifted fills.
  if (sampler$k == sampler$to && sampler$i == sampler$m) sampler$visitSequence <- character()
}

check_unchanged <- function(run, sampler) {
  others <- names(run$data) != sampler$j
  is_same <- function(name) identical(unname(run[[name]]), unname(sampler[[name]]))
  cause <- if (!is_same("where") || !identical(as.list(run$data)[others], as.list(sampler$data)[others])) {
    "its rows or columns have changed. To fill new rows, use dpp_imputer()"
  } else if (run$m != sampler$m) {
    "its number of imputations has changed"
  } else if (!all(vapply(c("method", "predictorMatrix", "post"), is_same, NA))) {
    "qstat's chains do not read its method, predictorMatrix or post. To set those, use mice(method = \"dpp\")"
  } else if (evalq(...length(), sampler)) {
    "the chains keep the options that they started with"
  }
  if (!is.null(cause)) {
    fail("mice.mids() cannot continue this result of dpp_mice(): ", cause, ". Or call dpp_mice() with a larger maxit.")
  }
}
