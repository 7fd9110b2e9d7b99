"""How large a cell's error is, given the other blanks in its row."""

from typing import NamedTuple, Self

import numpy as np

from qstat.arrays import Bools, Floats, Ints

_NEIGHBOURS = 8
_LEAST_SHARE, _TINY = 0.3, 1e-9


class Scale(NamedTuple):
    """One model's squared error, and the rows in which it was measured.

    The Gaussian start gives the error that each further blank adds to a linear prediction. What the forests gained
    over that prediction is lost as well, in step with the share of the column's neighbours that are blank.
    """

    squared: float
    total: float  # of a mean fill
    variance: float  # the mean under the start
    neighbours: Ints  # the columns that say most about this one
    weights: Floats
    lacking: float  # the mean weight of blank neighbours

    @classmethod
    def fit(
        cls, squared: float, total: float, variances: Floats, closeness: Floats, blank: Bools, rows: Ints
    ) -> Self:
        neighbours = np.argsort(-closeness, kind="stable")[:_NEIGHBOURS]
        weights = np.square(closeness[neighbours], dtype=np.float64)
        weights /= weights.sum() + _TINY
        lacking = float(weights @ blank[neighbours].take(rows, axis=1).sum(axis=1)) / len(rows)
        variance = float(variances.sum(dtype=np.float64)) / len(rows)
        return cls(squared + _TINY, total, variance + _TINY, neighbours, weights, lacking)

    def lost(self, blank: Bools, rows: Ints) -> Floats:
        """The forests' gain that each of those rows forgoes. It is negative in a row with few blanks."""
        lacking = (self.weights[:, np.newaxis] * blank[self.neighbours].take(rows, axis=1)).sum(axis=0)
        gain = max(self.variance - self.squared, 0) / max(1 - self.lacking, _TINY)
        return (lacking - self.lacking) * gain

    def squared_errors(self, variances: Floats, blank: Bools, rows: Ints) -> Floats:
        more = np.minimum(variances + (self.squared - self.variance), max(self.squared, self.total))
        linear = np.where(variances > self.variance, more, variances * (self.squared / self.variance))
        return np.maximum(linear + self.lost(blank, rows), _LEAST_SHARE * linear + _TINY)
