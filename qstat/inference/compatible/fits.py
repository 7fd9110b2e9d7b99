"""One draw of a model's parameters from near their posterior, given a completed table.

The normal regression's draw is exact. The others maximise a likelihood whose rows have random weights, which is
the Bayesian bootstrap: unlike a normal approximation, it stays sound when a level is predicted perfectly.
"""

from collections.abc import Callable

import numpy as np

from qstat.arrays import Floats, Ints

_RIDGE_A_TERM, _NORMAL_RIDGE, _TINY = 0.02, 0.01, 1e-6
_MOST_STEPS, _SETTLED = 40, 1.0
_ROWS_AT_ONCE = 20_000

Slopes = tuple[float, Floats, Floats]  # a log likelihood, its gradient, and its information


def maximise(slopes: Callable[[Floats], Slopes], start: Floats, ridge: Floats) -> Floats:
    """Newton's method. The last step gains under half a unit of log likelihood, and is taken unchecked."""
    best, reached, step = start, -np.inf, np.zeros_like(start)
    for _ in range(_MOST_STEPS):
        point = best + step
        value, gradient, information = slopes(point)
        value, gradient = value - float(ridge @ point**2) / 2, gradient - ridge * point
        if not value > reached:
            step /= 4
            continue
        best, reached, step = point, value, np.linalg.solve(information + np.diag(ridge), gradient)
        if gradient @ step < _SETTLED and np.abs(step).max() < 2:
            return best + step
    return best


def choice_logits(parameters: Floats, scores: Floats, predictors: Floats) -> Floats:
    """(rows, choices). The parameters are a level for each choice, then a row of slopes for each score."""
    slopes = parameters[len(scores) :].reshape(scores.shape[1], predictors.shape[1])
    return parameters[: len(scores)] + predictors @ slopes.T @ scores.T


def fit_choice_model(
    chosen: Ints, scores: Floats, predictors: Floats, start: Floats | None, weights: Floats
) -> Floats:
    """Each row takes one of the choices, whose shares the predictors tilt along their (choices, scores) `scores`.

    With levels for choices this is logistic or multinomial regression. With bins of a number it holds normal,
    log-normal and Poisson regression, and leaves the shape of the distribution free (Rathouz and Gao, 2009).
    """
    (n_choices, n_scores), n_slopes = scores.shape, scores.shape[1] * predictors.shape[1]
    counts = np.bincount(chosen, weights, n_choices)
    totals = np.concatenate([counts, (scores[chosen].T * weights @ predictors).ravel()])
    squares = (scores[:, :, None] * scores[:, None]).reshape(n_choices, -1)

    def slopes(point: Floats) -> Slopes:
        value, gradient, information = totals @ point, totals.copy(), np.zeros((len(point), len(point)))
        for first in range(0, len(chosen), _ROWS_AT_ONCE):
            x, w = predictors[first : first + _ROWS_AT_ONCE], weights[first : first + _ROWS_AT_ONCE, None]
            logits = choice_logits(point, scores, x)
            top = logits.max(axis=1, keepdims=True)
            shares = np.exp(logits - top)
            sums = shares.sum(axis=1, keepdims=True)
            shares /= sums
            means = np.hstack([shares, ((shares @ scores)[:, :, None] * x[:, None]).reshape(len(x), -1)])
            weighted = means * w
            expected = weighted.sum(axis=0)
            value, gradient = value - np.vdot(w, top + np.log(sums)), gradient - expected
            across = (scores[:, :, None] * (weighted[:, :n_choices].T @ x)[:, None]).reshape(n_choices, -1)
            moments = (weighted[:, :n_choices] @ squares).T.reshape(n_scores, n_scores, len(x))
            inner = np.block([[x.T * moment @ x for moment in row] for row in moments])
            information += np.block([[np.diag(expected[:n_choices]), across], [across.T, inner]])
            information -= means.T @ weighted
        return float(value), gradient, information

    if start is None:
        start = np.concatenate([np.log(counts / counts.mean() + _TINY), np.zeros(n_slopes)])
    ridge = np.repeat([_TINY, _RIDGE_A_TERM * predictors.shape[1]], [n_choices, n_slopes])
    return maximise(slopes, start, ridge)


def cumulative_hazard(ranks: Ints, events: Floats, risks: Floats) -> Floats:
    """Breslow's, at each row's time. `ranks` number the distinct times from the earliest."""
    at_risk = np.bincount(ranks, risks)[::-1].cumsum()[::-1]
    return (np.bincount(ranks, events) / at_risk).cumsum()[ranks]


def draw_cox_model(
    ranks: Ints, events: Floats, predictors: Floats, start: Floats | None, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """The coefficients, and the baseline cumulative hazard at each row's time."""
    weights = rng.standard_exponential(len(ranks))
    deaths, latest_first = np.bincount(ranks, weights * events), np.argsort(-ranks, kind="stable")
    ends = np.bincount(ranks)[::-1].cumsum()[::-1][deaths > 0] - 1
    deaths, total = deaths[deaths > 0], weights * events @ predictors

    def slopes(point: Floats) -> Slopes:
        risks = weights * relative_risks(predictors @ point)
        at_risk = risks[latest_first].cumsum()[ends]
        means = (risks[:, None] * predictors)[latest_first].cumsum(axis=0)[ends] / at_risk[:, None]
        expected = risks * cumulative_hazard(ranks, weights * events, risks)
        information = predictors.T * expected @ predictors - means.T * deaths @ means
        value = weights * events @ np.log(risks / weights) - deaths @ np.log(at_risk)
        return float(value), total - deaths @ means, information

    n_terms = predictors.shape[1]
    start = np.zeros(n_terms) if start is None else start
    coefficients = maximise(slopes, start, np.full(n_terms, 5 * _RIDGE_A_TERM * n_terms))
    risks = weights * relative_risks(predictors @ coefficients)
    return coefficients, cumulative_hazard(ranks, weights * events, risks)


def relative_risks(logarithms: Floats) -> Floats:
    return np.exp(np.clip(logarithms, -100, 100))


def draw_normal_model(
    responses: Floats, predictors: Floats, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """The (predictors, responses) coefficients, and the covariance of the residuals. Responses are standardised."""
    (n_rows, n_responses), n_terms = responses.shape, predictors.shape[1]
    gram = predictors.T @ predictors + _NORMAL_RIDGE * np.eye(n_terms)
    best = np.linalg.solve(gram, predictors.T @ responses)
    residuals = responses - predictors @ best
    scatter = residuals.T @ residuals + _TINY * n_rows * np.eye(n_responses)
    # Bartlett's factor of a Wishart matrix, whose inverse scales the scatter.
    factor = np.tril(rng.standard_normal((n_responses, n_responses)), -1)
    np.fill_diagonal(
        factor, np.sqrt(rng.chisquare(max(n_rows - n_terms, n_responses + 2) - np.arange(n_responses)))
    )
    root = np.linalg.solve(factor, np.linalg.cholesky(scatter).T)
    noise = np.linalg.solve(np.linalg.cholesky(gram).T, rng.standard_normal(best.shape))
    return best + noise @ root, root.T @ root
