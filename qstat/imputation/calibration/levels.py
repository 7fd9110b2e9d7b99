"""The chance of each level of a category, from its expected code."""

from typing import NamedTuple, Self

import numpy as np

from qstat.arrays import Floats, Ints
from qstat.imputation.numerics.codes import Coding

_EDGES = np.array([0, 0.01, 0.03, 0.07, 0.15, 0.25, 0.37, 0.5, 0.63, 0.75, 0.85, 0.93, 0.97, 0.99, 1])
_PRIOR_ROWS = 40  # Each bin leans on its scores as if by this many rows.
_LEAST_CHANCE = 0.002
_MOST_SCORES = 200_000


class Reliability(NamedTuple):
    """How often a level is the true one, in bins of its out-of-bag score."""

    shares: Floats  # (levels,) of the observed rows
    scores: Floats  # (bins,) each one's mean
    chances: Floats  # (bins,)

    @classmethod
    def fit(cls, expected: Floats, levels: Ints, coding: Coding, column: int, least: int) -> Self:
        """`least` rows are sure to hold five patients."""
        n_levels = int(coding.n_levels[column])
        counts = np.bincount(levels, minlength=n_levels) + 0.1
        if (rare := counts < least).any():
            counts[rare] = counts[rare].mean()
        shares, kept = counts / counts.sum(), _MOST_SCORES // n_levels
        scores, levels = _scores(expected[:kept], shares, coding, column), levels[:kept]
        bins, rows, n_bins = np.searchsorted(_EDGES, scores), np.arange(len(scores)), len(_EDGES) + 1
        met = np.zeros((n_bins, len(rows)), bool)
        met[bins, rows[:, np.newaxis]] = True
        if len(used := np.flatnonzero(met.sum(axis=1) >= least)) < 2:
            return cls(shares, np.array([0.0, 1.0]), np.array([0.05, 0.95]))
        sizes = np.bincount(bins.ravel(), minlength=n_bins)[used]
        means = np.bincount(bins.ravel(), scores.ravel(), n_bins)[used] / sizes
        prior = _PRIOR_ROWS * np.minimum(np.maximum(means, _LEAST_CHANCE), 1 - _LEAST_CHANCE)
        chances = (np.bincount(bins[rows, levels], minlength=n_bins)[used] + prior) / (sizes + _PRIOR_ROWS)
        rising = (np.maximum.accumulate(chances) + np.minimum.accumulate(chances[::-1])[::-1]) / 2
        return cls(shares, means, rising)

    def probabilities(self, expected: Floats, doubts: Floats, coding: Coding, column: int) -> Floats:
        """(cells, levels). Each cell's `doubts` move it that share of the way to the column's own shares."""
        chances = np.interp(_scores(expected, self.shares, coding, column), self.scores, self.chances)
        chances /= chances.sum(axis=1, keepdims=True)
        return chances + doubts[:, np.newaxis] * (self.shares - chances)


def level_at(probabilities: Floats, levels: Floats) -> Floats:
    """The first level at which each row's cumulative probability passes its own of `levels`."""
    cumulative = np.cumsum(probabilities, axis=1)
    return (cumulative < levels[:, np.newaxis] * cumulative[:, -1:]).sum(axis=1).astype(np.float64)


def _scores(expected: Floats, shares: Floats, coding: Coding, column: int) -> Floats:
    """(cells, levels): the expected indicator of each level, which is rough where levels share dimensions."""
    codes = coding.codes[coding.code_starts[column] : coding.code_starts[column + 1]].reshape(len(shares), -1)
    signs = 2 * codes - 1 if len(shares) <= 2 else codes
    # BLAS would make a row's sum depend on the number of rows.
    return shares + np.einsum("ik,lk->il", expected - shares @ codes, signs.astype(np.float64))
