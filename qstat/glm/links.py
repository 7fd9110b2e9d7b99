"""The fixed links, on top of which a link is learned."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from qstat.arrays import Floats

_EPSILON = float(np.finfo(float).eps)
# Means stay so far inside the range of floats that their cubes do too.
LARGEST_LOG = 200.0


@dataclass(frozen=True)
class Link:
    forward: Callable[[Floats], Floats]
    inverse: Callable[[Floats], Floats]
    derivative: Callable[[Floats, Floats], Floats]
    """d mean / d eta, from eta and the mean."""
    asymptotic: bool = False
    """Whether a mean of 0 needs an infinite eta. Such a link's scale has no unit."""
    positive: bool = False
    """Whether eta has to be positive."""


def _probability_link(
    quantile: Callable[[Floats], Floats], cdf: Callable[[Floats], Floats], density: Callable[[Floats], Floats]
) -> Link:
    return Link(
        quantile,
        lambda eta: np.clip(cdf(eta), _EPSILON, 1 - _EPSILON),
        lambda eta, _: np.maximum(density(eta), _EPSILON),
        asymptotic=True,
    )


def _power_link(power: float) -> Link:
    return Link(
        lambda mean: mean**power,
        lambda eta: eta ** (1 / power),
        lambda eta, mean: mean / (power * eta),
        positive=True,
    )


def _exp(eta: Floats) -> Floats:
    return np.exp(np.asarray(eta).clip(-LARGEST_LOG, LARGEST_LOG))


LINKS = {
    "identity": Link(lambda mean: mean, lambda eta: eta, lambda eta, _: np.ones_like(eta)),
    "log": Link(np.log, _exp, lambda _, mean: mean, asymptotic=True),
    "logit": Link(
        special.logit,
        lambda eta: np.clip(1 / (1 + _exp(-eta)), _EPSILON, 1 - _EPSILON),
        lambda _, mean: mean * (1 - mean),
        asymptotic=True,
    ),
    "probit": _probability_link(
        special.ndtri, special.ndtr, lambda eta: np.exp(-(eta**2) / 2) / np.sqrt(2 * np.pi)
    ),
    "cloglog": _probability_link(
        lambda mean: np.log(-np.log1p(-mean)),
        lambda eta: -np.expm1(-_exp(eta)),
        lambda eta: _exp(eta - _exp(eta)),
    ),
    "cauchit": _probability_link(
        lambda mean: np.tan(np.pi * (mean - 0.5)),
        lambda eta: 0.5 + np.arctan(eta) / np.pi,
        lambda eta: 1 / (np.pi * (1 + eta**2)),
    ),
    "sqrt": _power_link(0.5),
    "inverse": _power_link(-1),
    "inverse_squared": _power_link(-2),
}
