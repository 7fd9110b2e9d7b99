"""The errors of a linear outcome as they are: skewed, and wider for some patients than for others.

Were they taken as normal, each outlying outcome would be explained by an outlying covariate.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.ndimage import gaussian_filter1d

from qstat.arrays import Bools, Floats, Ints
from qstat.inference.compatible.terms import Basis

_GRID = np.linspace(-10, 10, 401)  # standard deviations
_TAIL = 0.02 * 2 / np.pi / (1 + _GRID**2) ** 2  # Student's t on 3 degrees of freedom, as a floor
_RIDGE_A_TERM, _STEPS = 5.0, 3
_WIDEST = 1.5  # the logarithm of a spread, over the usual one


@dataclass(frozen=True)
class ErrorShape:
    """Its log likelihood is that of the errors' own distribution, less that of a normal one with `variance`."""

    slopes: Floats  # (terms,) of the outcome's mean
    residuals: Floats
    variance: float
    known: Bools
    spread_slopes: Floats  # (terms,) of the logarithm of its spread
    log_spreads: Floats
    unit: float
    log_density: Floats  # on the grid

    @classmethod
    def of(
        cls, slopes: Floats, residuals: Floats, variance: float, known: Bools, basis: Basis, stated: Floats
    ) -> Self:
        errors, predictors = residuals[known], np.column_stack([np.ones(known.sum()), stated[known]])
        sizes, n_terms = np.abs(errors) / np.abs(errors).mean(), stated.shape[1]
        ridge, spread = np.append(0, np.full(n_terms, _RIDGE_A_TERM * n_terms)), np.zeros(n_terms + 1)
        for _ in range(_STEPS):  # A gamma regression of the errors' sizes.
            gradient = (sizes / _spreads(predictors @ spread) - 1) @ predictors - ridge * spread
            spread += np.linalg.solve(predictors.T @ predictors + np.diag(ridge), gradient)
        log_spreads = stated @ spread[1:]
        scaled = errors / _spreads(log_spreads[known])
        unit, step, bandwidth = float(scaled.std()), _GRID[1] - _GRID[0], min(len(errors) ** -0.2, 0.7)
        # Drawn in first, so that smoothing gives their spread back.
        places = np.rint((scaled / unit * np.sqrt(1 - bandwidth**2) - _GRID[0]) / step).clip(
            0, len(_GRID) - 1
        )
        shares = np.bincount(places.astype(np.intp), minlength=len(_GRID)) / len(errors) / step
        density = gaussian_filter1d(shares, bandwidth / step) + _TAIL
        return cls(
            slopes, residuals, variance, known, basis.axes @ spread[1:], log_spreads, unit, np.log(density)
        )

    def log_likelihood(self, rows: Ints, places: Ints, changes: Floats) -> Floats:
        errors = self.residuals[rows, None] - changes @ self.slopes[places]
        spreads = self.unit * _spreads(self.log_spreads[rows, None] + changes @ self.spread_slopes[places])
        own = np.interp(errors / spreads, _GRID, self.log_density) - np.log(spreads)
        return self.known[rows, None] * (own + errors**2 / (2 * self.variance))


def _spreads(logarithms: Floats) -> Floats:
    return np.exp(np.clip(logarithms, -_WIDEST, _WIDEST))
