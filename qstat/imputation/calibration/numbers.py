"""The distribution of a number around its prediction. Its spread and skew follow the prediction's level."""

from typing import NamedTuple, Self

import numpy as np

from qstat.arrays import Floats
from qstat.imputation.calibration.quantiles import (
    LOG_ODDS,
    LOGISTIC,
    blended,
    expit,
    quantiles_at,
    smoothed_quantiles,
)
from qstat.imputation.numerics.codes import KNOT_SHARES, Coding

_RUNS_A_BIN = 10
_POOLED_ROWS = 10  # Each bin leans on all of them as if by this many rows.
_HEAP, _HEAP_REACH = 0.05, 0.3  # of the rows, and of a 90% interval
_GRID_LEVELS = expit(LOG_ODDS)


class Distributions(NamedTuple):
    """One for each of some cells, in the column's units."""

    curves: Floats  # (cells, points)
    ends: Floats  # (2,) the lowest and highest value, if many rows have it
    heaps: Floats  # (cells, 2) the chance of each

    @property
    def widths(self) -> Floats:
        """Of the middle 90%."""
        return self.curves[:, -3] - self.curves[:, 2]

    def quantiles(self, levels: Floats) -> Floats:
        """Each cell's at its own level."""
        values, reach = quantiles_at(self.curves, levels), _HEAP_REACH * self.widths
        # A bin's heap says nothing of a cell whose own distribution lies far from that end.
        at_low = (levels < self.heaps[:, 0]) & (values < self.ends[0] + reach)
        at_high = (1 - levels < self.heaps[:, 1]) & (values > self.ends[1] - reach)
        return np.where(at_low, self.ends[0], np.where(at_high, self.ends[1], values))


class Residuals(NamedTuple):
    """Out-of-bag residuals over their expected size, in bins of the prediction."""

    knots: Floats  # (bins,) each one's mean prediction
    curves: Floats  # (bins, points)
    ends: Floats  # (2,) as in `Distributions`, and otherwise 0
    heaps: Floats  # (bins, 2)

    @classmethod
    def fit(cls, predictions: Floats, residuals: Floats, values: Floats, least: int) -> Self:
        """`least` rows are sure to hold five patients."""
        n_rows = len(values)
        if n_rows < 3 * least:
            return cls(np.zeros(1), LOGISTIC[np.newaxis] * (1 + 3 / n_rows), np.zeros(2), np.zeros((1, 2)))
        ends = np.array([values.min(), values.max()])
        at_ends = values == ends[:, np.newaxis]
        heaped = at_ends.sum(axis=1) >= max(least, _HEAP * n_rows)
        # Even in a small table, a heap needs a few bins to show where it is likely.
        fewest = min(3, n_rows // (3 * least)) if heaped.any() else 1
        n_bins = max(fewest, min(n_rows // (_RUNS_A_BIN * least), int(n_rows**0.5 / 3.5)))
        size = n_rows // n_bins
        bins = np.argsort(predictions[: n_bins * size], kind="stable").reshape(n_bins, size)
        curves = smoothed_quantiles(np.sort(residuals[bins]), least)
        curves = (size * curves + curves.sum(axis=0) * (_POOLED_ROWS / n_bins)) / (size + _POOLED_ROWS)
        ends, heaps = np.where(heaped, ends, 0), np.zeros((n_bins, 2))
        for side in np.flatnonzero(heaped):
            heaps[:, side] = at_ends[side][bins].sum(axis=1) / size
        return cls(predictions[bins].sum(axis=1, dtype=np.float64) / size, curves, ends, heaps)

    def around(
        self,
        predictions: Floats,
        squared: Floats,
        trained: float,
        factors: Floats,
        coding: Coding,
        column: int,
    ) -> Distributions:
        """A cell whose `squared` error is far above the `trained` one takes the shape of the column as a whole."""
        vague = np.maximum(1 - trained / squared, 0)[:, np.newaxis] ** 1.5
        whole = np.interp(_GRID_LEVELS, KNOT_SHARES, coding.quantiles[column])
        shapes = (1 - vague) * factors[:, np.newaxis] * blended(
            self.knots, self.curves, predictions
        ) + vague * whole
        standard = predictions[:, np.newaxis] + np.sqrt(squared)[:, np.newaxis] * shapes
        heaps = (1 - vague) * blended(self.knots, self.heaps, predictions) + vague * self.heaps.mean(axis=0)
        return Distributions(standard * coding.spread[column] + coding.centre[column], self.ends, heaps)
