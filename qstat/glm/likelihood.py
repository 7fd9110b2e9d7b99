"""Log-likelihoods, and the estimates of the negative binomial's alpha and Tweedie's power."""

from dataclasses import replace

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.optimize import minimize, minimize_scalar
from scipy.special import betaln, gammaln, logsumexp

from qstat.arrays import Floats
from qstat.glm.families import Family

POWER_LIMITS = (1.02, 1.98)
_LOG_ALPHA_LIMITS = (-14.0, 10.0)
_SERIES_POINTS = 1000


def log_likelihood(family: Family, y: Floats, mean: Floats, weights: Floats, dispersion: float) -> float:
    """NaN where the family has no density in closed or series form."""
    if family.name == "binomial":
        hits, misses, mixed = weights * y, weights * (1 - y), (y > 0) & (y < 1)
        ways = gammaln(weights[mixed] + 1) - gammaln(hits[mixed] + 1) - gammaln(misses[mixed] + 1)
        return float(ways.sum() + hits @ np.log(mean) + misses @ np.log(1 - mean))
    if family.name == "poisson":
        return float(weights @ (y * np.log(mean) - mean - _log_factorials(y)))
    if family.name == "negative_binomial":
        size = 1 / family.alpha
        ways = -betaln(size, y + 1) - np.log(size + y)
        return float(weights @ (ways + y * np.log(mean / (mean + size)) - size * np.log1p(mean / size)))
    power = family.power
    if not dispersion > 0 or not (power in (0, 3) or 1 < power <= 2):
        return np.nan
    scale = dispersion / weights
    if power == 2:
        shape = 1 / (scale if np.ptp(scale) else scale[:1])
        saturated = shape * np.log(shape) - shape - gammaln(shape) - np.log(y)
    elif power in (0, 3):
        saturated = -np.log(2 * np.pi * scale * y**power) / 2
    else:
        saturated = _saturated_tweedie(y, scale, power)
    return float(np.sum(saturated - family.unit_deviance(y, mean) / (2 * scale)))


def _log_factorials(y: Floats) -> Floats:
    """Counts repeat, so a long table reads them from a short one."""
    if y.max() < len(y) / 10 and ((counts := y.astype(np.intp)) == y).all():
        return gammaln(np.arange(1, counts.max() + 2))[counts]
    logs, some = np.zeros(len(y)), np.flatnonzero(y > 0)
    logs[some] = gammaln(y[some] + 1)
    return logs


def _saturated_tweedie(y: Floats, scale: Floats, power: float) -> Floats:
    """The log density at mean = y of a Poisson number of gamma amounts. A zero then has probability 1."""
    result = np.zeros(len(y))
    positive = y > 0
    log_y = np.log(y[positive])
    log_rate = (2 - power) * log_y - np.log(scale[positive] * (2 - power))
    shape = (2 - power) / (power - 1)
    if len(log_rate) > _SERIES_POINTS:
        # The series depends on a row through one number, so a long table reads it from a spline.
        grid = np.linspace(log_rate.min() - 1e-3, log_rate.max() + 1e-3, _SERIES_POINTS)
        result[positive] = CubicSpline(grid, _log_series(grid, shape))(log_rate) - log_y
    else:
        result[positive] = _log_series(log_rate, shape) - log_y
    return result


def _log_series(log_rate: Floats, shape: float) -> Floats:
    """Sum over the number of amounts. The terms form a bell, so a wide one can be summed in strides."""
    rate = np.exp(log_rate)[:, None]
    stride = np.maximum(1, np.floor(np.sqrt(rate / (1 + shape)) / 1.5))
    counts = np.maximum(1, np.round(rate) - 16 * stride) + stride * np.arange(36)
    terms = counts * ((1 + shape) * log_rate[:, None] + shape * np.log(shape)) - (1 + shape) * rate
    return logsumexp(terms - gammaln(counts + 1) - gammaln(counts * shape) + np.log(stride), axis=1)


def likeliest_dispersion(family: Family, y: Floats, mean: Floats, weights: Floats) -> float:
    guess = np.log(np.mean(weights * family.unit_deviance(y, mean)) + 1e-8)
    found = minimize_scalar(
        lambda log_dispersion: -log_likelihood(family, y, mean, weights, np.exp(log_dispersion)),
        bounds=(guess - 8, guess + 8),
    )
    return float(np.exp(found.x))


def estimate_family(family: Family, y: Floats, mean: Floats, weights: Floats) -> Family:
    """The family with the likeliest alpha or power, the means being fixed."""
    if family.name == "negative_binomial":

        def with_alpha(log_alpha: float) -> Family:
            return replace(family, alpha=float(np.exp(log_alpha)))

        found = minimize_scalar(
            lambda log_alpha: -log_likelihood(with_alpha(log_alpha), y, mean, weights, 1.0),
            bounds=_LOG_ALPHA_LIMITS,
            options={"xatol": 1e-6},
        )
        return with_alpha(found.x)

    # In units of the mean outcome, the best dispersion hardly moves with the power.
    unit = np.average(y, weights=weights)
    y, mean = y / unit, mean / unit
    guess = np.log(np.mean(weights * family.unit_deviance(y, mean)) + 1e-8)

    def loss(point: Floats) -> float:
        return -log_likelihood(replace(family, power=point[0]), y, mean, weights, np.exp(point[1])) / len(y)

    bounds = [POWER_LIMITS, (guess - 8, guess + 8)]
    found = minimize(loss, [family.power, guess], bounds=bounds, options={"ftol": 1e-13, "eps": 1e-7})
    return replace(family, power=float(found.x[0]))
