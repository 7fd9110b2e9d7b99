"""Normal regression in which some outcomes are known only to lie beyond a limit, and draws from its tails."""

from typing import NamedTuple

import numpy as np

from qstat.arrays import Floats

_MOST_STEPS = 50


class Tobit(NamedTuple):
    slopes: Floats  # with the intercept last
    sd: float
    log_likelihood: float  # up to a constant


def fit_tobit(terms: Floats, outcomes: Floats, sides: Floats) -> Tobit:
    """`sides` is -1 where the truth lies below the outcome, 1 above it, and 0 at it. All are near unit scale.

    Newton's method, in Olsen's parameters, where the likelihood is concave: the slopes over the SD, and one
    over the SD.
    """
    from scipy.special import log_ndtr

    design = np.column_stack([-terms, -np.ones(len(outcomes)), outcomes])
    beyond, ridge = sides != 0, np.append(np.ones(terms.shape[1]), [1e-3, 1e-3])
    n_exact, signs = np.count_nonzero(~beyond) + 1e-3, -sides[beyond]

    def score(weights: Floats) -> float:
        if weights[-1] <= 0:
            return -np.inf
        misses = design @ weights
        squares = misses[~beyond] @ misses[~beyond] + ridge @ weights**2
        return float(log_ndtr(signs * misses[beyond]).sum() - squares / 2 + n_exact * np.log(weights[-1]))

    weights = np.eye(len(ridge))[-1]
    best = score(weights)
    for _ in range(_MOST_STEPS):
        pulls, curvatures = -(design @ weights), np.ones(len(design))
        tails = -signs * pulls[beyond]
        hazards = np.exp(-(tails**2) / 2 - log_ndtr(tails)) / np.sqrt(2 * np.pi)
        pulls[beyond], curvatures[beyond] = signs * hazards, hazards * (hazards + tails)
        gradient, hessian = (
            pulls @ design - ridge * weights,
            (design.T * curvatures) @ design + np.diag(ridge),
        )
        gradient[-1] += n_exact / weights[-1]
        hessian[-1, -1] += n_exact / weights[-1] ** 2
        step = np.linalg.solve(hessian, gradient)
        if not step @ gradient > 1e-6:
            break
        while not (reached := score(weights + step)) >= best and np.abs(step).max() > 1e-12:
            step /= 2
        weights, best = weights + step, reached
    return Tobit(weights[:-1] / weights[-1], float(1 / weights[-1]), best)


def normal_between(low: Floats, high: Floats, chances: Floats) -> Floats:
    """Quantiles of a standard normal that is cut to a range, however far out that lies."""
    from scipy.special import log_ndtr, ndtri_exp

    flip = low > -high
    low, high, chances = (
        np.where(flip, -high, low),
        np.where(flip, -low, high),
        np.where(flip, 1 - chances, chances),
    )
    logs = np.logaddexp(np.log1p(-chances) + log_ndtr(low), np.log(chances) + log_ndtr(high))
    return np.where(flip, -1, 1) * ndtri_exp(logs)
