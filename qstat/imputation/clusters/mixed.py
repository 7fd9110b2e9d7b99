"""A Bayesian mixed model for one column, from which all of a patient's blanks are drawn together."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_solve, solve_triangular

from qstat.arrays import Bools, Floats, Ints
from qstat.imputation.clusters.series import MOST_STACKED, Series, drawn_parameters, stacked

_COVARIANCE_ROWS, _LEAST_SERIES = 2000, 200  # More would hardly change the variances.
_SITE_SDS = np.geomspace(0.01, 3, 60)  # in SDs of the column


class Design(NamedTuple):
    series: Series
    terms: Floats  # (rows, terms), then room for a column of ones and the targets
    precisions: Floats  # (terms,) of each coefficient's prior, for a standardised column
    n_free: int  # parameters of the series
    sites: Ints | None = None  # each row's, from 0, if patients lie within sites


class State(NamedTuple):
    """What a chain keeps of a column between its turns."""

    prior: Floats
    likeliest: Floats
    drawn: Floats
    is_shared: bool = False  # All chains set out from it.


class Draw(NamedTuple):
    values: Floats  # (rows, series); only the blanks' mean anything
    means: Floats  # (rows, series) given the patient's other observed rows
    sds: Floats  # (rows,)
    state: State


def draw(design: Design, targets: Floats, seen: Bools, state: State | None, rng: np.random.Generator) -> Draw:
    """One sweep of a Gibbs sampler over coefficients, variances and blanks. `targets` are (rows, series)."""
    series, observed = design.series.take(seen), targets[seen]
    n_terms, rows = len(design.precisions), np.flatnonzero(seen)
    design.terms[:, n_terms], design.terms[:, n_terms + 1 :] = 1, targets
    some = series.leading(_COVARIANCE_ROWS // min(targets.shape[1], MOST_STACKED), _LEAST_SERIES)

    def means_under(parameters: Floats) -> Floats:
        return _drawn_means(design, seen, series.whitened(parameters, design.terms.take(rows, axis=0)), rng)

    def variances_given(means: Floats, state: State | None) -> State:
        together, residuals = stacked(series.take(some), observed[some] - means[rows[some]])
        prior = state.prior if state else together.starting_parameters(residuals, design.n_free)
        likeliest, precision = together.fitted(residuals, design.n_free, prior, state and state.likeliest)
        return State(prior, likeliest, drawn_parameters(likeliest, precision, rng))

    if state is None:
        state = variances_given(means_under(series.starting_parameters(observed[:, 0], design.n_free)), None)
    elif state.is_shared:  # A sweep of its own parts this chain from the others, even if it has one round.
        state = variances_given(means_under(state.drawn), state)
    means = means_under(state.drawn)
    state = variances_given(means, state)
    # A simulated series, less what its own observed rows foretell of it, is a draw of the error of prediction.
    simulated = design.series.simulated(state.drawn, rng.standard_normal(targets.shape))
    expected, variances = design.series.expected(state.drawn, np.hstack([targets - means, simulated]), seen)
    real, imitated = np.hsplit(expected, 2)
    return Draw(means + real + simulated - imitated, means + real, np.sqrt(variances), state)


def _drawn_means(design: Design, seen: Bools, white: Floats, rng: np.random.Generator) -> Floats:
    """(rows, series) from drawn coefficients and site effects. `white` has the terms, ones, then the targets."""
    n_terms = len(design.precisions)
    products = white.T @ white
    products[np.diag_indices(n_terms)] += design.precisions
    if design.sites is None:
        return design.terms[:, :n_terms] @ _drawn_coefficients(products, n_terms, rng)
    n_sites, sites = design.sites.max() + 1, design.sites[seen]
    sums = np.column_stack([np.bincount(sites, column * white[:, n_terms], n_sites) for column in white.T])
    weights, variance = sums[:, n_terms, np.newaxis], 1.0

    def coefficients_under(variance: float) -> tuple[Floats, Floats]:
        """With the sites' effects integrated out. The sums of each site's residuals come too."""
        coefficients = _drawn_coefficients(
            products - sums.T @ (sums / (weights + 1 / variance)), n_terms, rng
        )
        return coefficients, sums[:, n_terms + 1 :] - sums[:, :n_terms] @ coefficients

    for _ in range(3):
        residuals, squares = coefficients_under(variance)[1], _SITE_SDS**2
        each = residuals[..., np.newaxis] ** 2 / (weights + 1 / squares)[:, np.newaxis]
        fit = each.sum(axis=(0, 1)) - residuals.shape[1] * np.log1p(weights * squares).sum(axis=0)
        # The prior is flat in the SD, whose grid is geometric.
        variance = squares[np.argmax(fit / 2 + np.log(_SITE_SDS) + rng.gumbel(size=len(squares)))]
    coefficients, residuals = coefficients_under(variance)
    precision = weights + 1 / variance
    effects = residuals / precision + rng.standard_normal(residuals.shape) / np.sqrt(precision)
    return design.terms[:, :n_terms] @ coefficients + effects[design.sites]


def _drawn_coefficients(products: Floats, n_terms: int, rng: np.random.Generator) -> Floats:
    gram, moments = products[:n_terms, :n_terms], products[:n_terms, n_terms + 1 :]
    # Rounding must not make the matrix indefinite where one column determines another.
    root = np.linalg.cholesky(gram + np.diag(1e-10 * gram.diagonal()))
    noise = solve_triangular(root.T, rng.standard_normal(moments.shape), check_finite=False)
    return cho_solve((root, True), moments, check_finite=False) + noise
