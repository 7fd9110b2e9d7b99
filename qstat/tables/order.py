"""Telling codes from scores among small whole numbers, by how the other columns vary along them.

Along a score or a count, the averages of the other columns follow a line or a gentle curve. Under codes such as
1 to 5 for race they zigzag, which a test for lack of fit shows.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from qstat.arrays import Floats
from qstat.tables.column import Column
from qstat.tables.names import hints_of
from qstat.tables.tally import Tally

_MOST_CODES = 8
_LEAST_IN_A_CODE = 15
_MOST_WITNESSES = 60
_MOST_WITNESS_LEVELS = 12
_SAME_COLUMN = 0.9
_ROUGH_SHARE = 0.3  # Of the differences between codes, the part that a smooth curve may miss.
_STANDARD_ERRORS = 5


def may_be_codes(column: Column, tally: Tally) -> bool:
    return (
        column.role == "number"
        and column.whole
        and column.low in (0, 1)
        and column.high < 2 * _MOST_CODES
        and not (column.bounded or column.censored or column.notation)
        and tally.is_numeric
        and not hints_of(column.name).quantity
        and 3 <= len(tally.values) <= _MOST_CODES
        and int((tally.counts >= _LEAST_IN_A_CODE).sum()) >= 3
    )


@dataclass(frozen=True)
class Trial:
    """`columns` are those to read. Each of `suspects` is a position among them, with that column's values."""

    columns: list[Column]
    suspects: dict[int, Floats]

    @classmethod
    def of(cls, modelled: Sequence[Column], suspects: dict[int, Floats]) -> Self:
        witnesses = [k for k, column in enumerate(modelled) if len(column.levels) <= _MOST_WITNESS_LEVELS]
        used = sorted({*witnesses[:_MOST_WITNESSES], *suspects})
        return cls([modelled[k] for k in used], {used.index(k): values for k, values in suspects.items()})

    def sums(self, matrix: Floats) -> Floats:
        """(3, codes, features): the counts, sums and sums of squares. They add up over blocks of rows."""
        features = np.hstack([_features(self.columns[k], matrix[:, [k]]) for k in self._witnesses()])
        codes = np.hstack([matrix[:, [k]] == values for k, values in self.suspects.items()]).T.astype(float)
        known = ~np.isnan(features)
        features[~known] = 0
        return np.stack([codes @ known, codes @ features, codes @ features**2])

    def found(self, sums: Floats) -> list[Column]:
        """The suspects that prove to be codes."""
        owners = np.array([k for k in self._witnesses() for _ in range(_width(self.columns[k]))])
        ends = np.cumsum([len(values) for values in self.suspects.values()])
        parts = zip(self.suspects, np.split(sums, ends[:-1], axis=1), strict=True)
        return [self.columns[k] for k, own in parts if _zigzags(*own[:, :, owners != k])]

    def _witnesses(self) -> range:
        return range(min(len(self.columns), _MOST_WITNESSES))


def _width(column: Column) -> int:
    return len(column.levels) if len(column.levels) > 2 else 1


def _features(column: Column, values: Floats) -> Floats:
    if len(column.levels) > 2:
        return np.where(np.isnan(values), np.nan, values == np.arange(len(column.levels)))
    return values - (column.low if abs(column.low) < 1e15 and not column.bounded else 0)


def _zigzags(counts: Floats, sums: Floats, squares: Floats) -> bool:
    if not counts.size:
        return False
    common = counts.max(axis=1) >= _LEAST_IN_A_CODE
    counts, sums, squares = counts[common], sums[common], squares[common]
    total = np.maximum(counts.sum(axis=0), 1)
    variances = squares.sum(axis=0) / total - (sums.sum(axis=0) / total) ** 2
    usable = (counts >= _LEAST_IN_A_CODE / 3).all(axis=0) & (variances > 1e-9 * squares.sum(axis=0) / total)
    if len(counts) < 3 or not usable.any():
        return False
    counts = counts[:, usable]
    means = sums[:, usable] / counts / np.sqrt(variances[usable])
    steps = np.linspace(-1, 1, len(counts))
    between = _unexplained(means, counts, np.vander(steps, 1))
    rough = _unexplained(means, counts, np.vander(steps, 2 if len(steps) == 3 else 3))
    # A column that is only this one under other labels fits no curve, whether or not the order means something.
    telling = between < _SAME_COLUMN * counts.sum(axis=0)
    degrees = telling.sum() * max(1, len(steps) - 3)
    # Chance alone adds about one for each degree of freedom.
    rough_excess = rough[telling].sum() - degrees
    between_excess = between[telling].sum() - telling.sum() * (len(steps) - 1)
    return bool(
        rough_excess > max(_ROUGH_SHARE * between_excess, _STANDARD_ERRORS * np.sqrt(2 * degrees) + 10)
    )


def _unexplained(means: Floats, counts: Floats, curve: Floats) -> Floats:
    """For each feature, the weighted squares that the best sum of the curve's columns leaves."""
    gram = np.einsum("ci,cf,cj->fij", curve, counts, curve)
    weights = np.linalg.solve(gram, ((counts * means).T @ curve)[:, :, None])[:, :, 0]
    return (counts * (means - curve @ weights.T) ** 2).sum(axis=0)
