"""The values that a blank may take: its column's observed ones, and a few beyond them."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtr, ndtri

from qstat.arrays import Bools, Floats, Ints
from qstat.imputation.numerics.codes import Coding
from qstat.inference.compatible.terms import coded_values
from qstat.tables import Column

MOST_BINS = 28
# Bins are narrow in the tails, where a square or a hazard changes fastest.
_SHARES = ndtr(np.linspace(-2.6, 2.6, MOST_BINS - 1))
_BEYOND = np.linspace(0, 2, 21)[1:]  # normal scores past the last observed value
_SLOPE_SHARES = (0.02, 0.2, 0.8, 0.98)  # The quantiles that set how far apart those values lie.
_VALUES_A_BIN = 5
_FIRST_WEIGHT, _DECAY = 0.5, 0.5  # in rows, of each further bin beyond the observed values
_CEILINGS = (0, 1, 100)  # of a negative quantity, a share and a percentage


def _is_heap(counts: Ints) -> Bools:
    return counts > max(2, counts.sum() / MOST_BINS)


def with_tails(observed: Floats, column: Column) -> Floats:
    """The sorted values, and more past each end. Where blanks are commonest in a tail, none of it is observed."""
    values, counts = np.sort(observed), np.unique(observed, return_counts=True)[1]
    if len(counts) <= MOST_BINS or column.levels:
        return values
    (least, most), (lower, low, high, higher) = values[[0, -1]], np.quantile(values, _SLOPE_SHARES)
    steps = _BEYOND / np.diff(ndtri(_SLOPE_SHARES))[0]
    below, above = least - steps * (low - lower), most + steps * (higher - high)
    if least > 0:
        below = least * (lower / low) ** steps
    # Nothing lies past a heap, such as at a limit of detection, nor past a value far from the rest.
    has_tail = ~_is_heap(counts)[[0, -1]] & [
        lower - least < 3 * (low - lower),
        most - higher < 3 * (higher - high),
    ]
    beyond = np.stack([below, above])[has_tail].ravel()
    beyond = np.unique(np.rint(beyond) if column.whole else beyond)
    kept = ((beyond < least) & (beyond * least > 0)) | (beyond > most)
    if column.bounded:
        kept &= (column.low <= beyond) & (beyond <= column.high)
    else:
        kept &= beyond <= min((end for end in _CEILINGS if most <= end), default=np.inf)
    return np.sort(np.concatenate([values, beyond[kept]]))


@dataclass(frozen=True)
class Bins:
    values: Floats  # rising
    starts: Ints  # (bins + 1,) into `values`
    scores: Floats  # (bins, dimensions): the mean coding of each bin's values
    prior_weights: Floats  # (bins,) 0 for a bin of observed values

    @classmethod
    def of(cls, observed: Floats, values: Floats, coding: Coding, column: int) -> Self:
        """`values` are the sorted `observed`, with any tails. A level or a common value is a bin by itself."""
        distinct, starts, counts = np.unique(np.sort(observed), return_index=True, return_counts=True)
        if len(distinct) > MOST_BINS:
            cuts, heaps = (
                np.searchsorted(starts, _SHARES * len(observed), "right") - 1,
                np.flatnonzero(_is_heap(counts)),
            )
            starts = starts[
                np.unique(np.concatenate([[0], cuts, heaps, heaps + 1]).clip(max=len(starts) - 1))
            ]
        first = int(np.searchsorted(values, distinct[0]))
        below, above = (
            np.arange(0, first, _VALUES_A_BIN),
            np.arange(first + len(observed), len(values), _VALUES_A_BIN),
        )
        weights = [
            _DECAY ** np.arange(len(below))[::-1],
            np.zeros(len(starts)),
            _DECAY ** np.arange(len(above)),
        ]
        starts = np.concatenate([below, first + starts, above, [len(values)]])
        sums = np.add.reduceat(coded_values(coding, column, values), starts[:-1])
        return cls(values, starts, sums / np.diff(starts)[:, None], _FIRST_WEIGHT * np.concatenate(weights))

    def holding(self, values: Floats) -> Ints:
        return np.searchsorted(self.values[self.starts[1:-1]], values, side="right")

    def candidates(self, current: Floats, rng: np.random.Generator) -> Floats:
        """(rows, bins): a value of each bin. A row's own stands for its bin, which makes the step exact."""
        offsets = rng.random((len(current), len(self.scores))) * np.diff(self.starts)
        candidates = self.values[self.starts[:-1] + offsets.astype(np.intp)]
        candidates[np.arange(len(current)), self.holding(current)] = current
        return candidates
