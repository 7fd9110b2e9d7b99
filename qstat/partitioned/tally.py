"""A bounded summary of a column, which merges across partitions and stands in for it when roles are inferred."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from qstat.arrays import Ints
from qstat.tables.column import Cells, Labels, Opaque, blanks
from qstat.tables.roles import MAX_LEVELS

# More than any category has, so every level is kept, and a column with too many still shows it.
MOST_VALUES = 2 * MAX_LEVELS


@dataclass(frozen=True)
class Tally:
    """Distinct values with their counts: all of them, or a sample by hash and those that set the range."""

    values: np.ndarray  # floats or labels
    counts: Ints
    n_blank: int
    opaque: bool = False
    categories: tuple[Any, ...] | None = None
    ordered: bool = False

    @classmethod
    def of(cls, cells: Cells) -> Self:
        blank = blanks(cells)
        n_blank = int(blank.sum())
        if isinstance(cells, Opaque):
            return cls(np.empty(0), np.empty(0, np.int64), n_blank, opaque=not blank.all())
        if not isinstance(cells, Labels):
            # Adding zero turns -0.0 into 0.0, whose hash differs.
            return cls(*_bounded(*np.unique(cells[~blank] + 0.0, return_counts=True)), n_blank)
        codes, totals = np.unique(cells.codes[~blank], return_counts=True)
        values, counts = _bounded(np.fromiter(cells.labels, object)[codes], totals)
        if not cells.declared:
            return cls(values, counts, n_blank)
        categories = cells.labels if len(cells.labels) <= MOST_VALUES else _sorted(values)
        return cls(values, counts, n_blank, categories=tuple(categories), ordered=cells.ordered)

    @classmethod
    def merge(cls, tallies: list[Self]) -> Self:
        # An empty partition, or a blank one, says nothing of the column's type.
        seen = [tally for tally in tallies if len(tally.values)] or tallies[:1]
        codes, values = pd.factorize(np.concatenate([tally.values for tally in seen]))
        totals = np.bincount(codes, np.concatenate([tally.counts for tally in seen])).astype(np.int64)
        values, counts = _bounded(values, totals)
        declared = [tally.categories for tally in seen if tally.categories is not None]
        return cls(
            values,
            counts,
            sum(tally.n_blank for tally in tallies),
            any(tally.opaque for tally in tallies),
            _all_categories(declared, values) if declared else None,
            any(tally.ordered for tally in seen),
        )

    def witness(self) -> pd.Series:
        """A short column with these values, the same ones seen just once, and as many repeats as a rule can tell."""
        if self.opaque:
            return pd.Series([[]])
        repeats = np.minimum(self.counts, 2)
        if len(repeats):
            repeats[self.counts.argmax()] += min((self.counts - repeats).sum(), 2 * len(repeats))
        cells = np.repeat(self.values, repeats)
        if self.categories is None:
            return pd.Series(cells, dtype=cells.dtype)
        return pd.Series(pd.Categorical(cells, list(self.categories), self.ordered))


def _bounded(values: np.ndarray, counts: Ints) -> tuple[np.ndarray, Ints]:
    """A value among the smallest hashes of the table is so in each partition, so its count is exact."""
    if len(values) <= MOST_VALUES:
        return values, counts
    hashed = numbers = values
    if values.dtype == object:
        hashed = np.fromiter(map(str, values), object)
        numbers = pd.to_numeric(hashed, errors="coerce").astype(float)
    kept = np.argpartition(pd.util.hash_array(hashed, categorize=False), MOST_VALUES)[:MOST_VALUES]
    if not np.isnan(numbers).all():
        extremes = [np.nanargmin(numbers), np.nanargmax(numbers), (np.floor(numbers) < numbers).argmax()]
        kept = np.union1d(kept, extremes)
    return values[kept], counts[kept]


def _all_categories(declared: list[tuple[Any, ...]], values: np.ndarray) -> tuple[Any, ...]:
    """Partitions may each list their own. Then the order is the one pandas would give the whole column."""
    longest, every = max(declared, key=len), set(values).union(*declared)
    if len(every) == len(longest):
        return longest
    return tuple(_sorted(every if len(every) <= MOST_VALUES else values))


def _sorted(labels: Any) -> list[Any]:
    return pd.Categorical(list(labels)).categories.tolist()
