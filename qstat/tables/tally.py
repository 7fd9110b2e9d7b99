"""A column's distinct values and their counts: all that its role depends on.

A tally has a bounded size and merges across partitions, so a partitioned table gets the roles of the whole.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from typing import Any, Self

import numpy as np
import pandas as pd

from qstat.arrays import Bools, Floats, Ints
from qstat.tables.column import MAX_LEVELS, Cells, Labels, Opaque
from qstat.tables.numerals import Numeral, read_numeral, read_numerals, values_of

# More than any category has, so every level is kept, and a column with too many still shows it.
MOST_VALUES = 2 * MAX_LEVELS
_TELLING = 50  # Labels kept of each kind that decides how a column of numbers is read.


@dataclass(frozen=True)
class Tally:
    """Beyond `MOST_VALUES`, only some values are kept: the lowest and highest, or a sample of labels by hash."""

    values: np.ndarray  # ascending floats, or labels
    counts: Ints
    rows: Ints  # Where each label, or infinity, first appears.
    n_rows: int
    n_blank: int
    opaque: bool = False
    categories: tuple[Any, ...] | None = None  # if the type lists its levels
    ordered: bool = False

    @classmethod
    def of(cls, cells: Cells) -> Self:
        if isinstance(cells, Opaque):
            none = np.empty(0, np.int64)
            return cls(np.empty(0), none, none, len(cells.blank), int(cells.blank.sum()), opaque=True)
        return (cls._of_labels(cells) if isinstance(cells, Labels) else cls._of_numbers(cells))._bounded()

    @classmethod
    def _of_numbers(cls, cells: Floats) -> Self:
        ordered = np.sort(cells)
        n_observed = int(ordered.searchsorted(np.nan))
        starts = np.ones(n_observed + 1, bool)
        np.not_equal(ordered[1:n_observed], ordered[: max(0, n_observed - 1)], out=starts[1:-1])
        edges = starts.nonzero()[0]
        values = ordered[edges[:-1]] + 0.0  # Adding zero turns -0.0 into 0.0.
        rows = np.zeros(len(values), np.int64)
        for end in (0, -1) if n_observed else ():
            if abs(values[end]) == np.inf:
                rows[end] = (cells == values[end]).argmax()
        return cls(values, edges[1:] - edges[:-1], rows, len(cells), len(cells) - n_observed)

    @classmethod
    def _of_labels(cls, cells: Labels) -> Self:
        n_rows, n_labels = len(cells.codes), len(cells.labels)
        counts = np.bincount(cells.codes + 1, minlength=n_labels + 1)
        rows = np.full(n_labels + 1, n_rows)
        np.minimum.at(rows, cells.codes, np.arange(n_rows))
        seen = counts[1:].nonzero()[0]
        values = np.fromiter(cells.labels, object, n_labels)[seen]
        categories = tuple(cells.labels) if cells.declared else None
        return cls(
            values, counts[1:][seen], rows[seen], n_rows, int(counts[0]), False, categories, cells.ordered
        )

    @classmethod
    def merge(cls, tallies: list[Self]) -> Self:
        """The tally of consecutive partitions."""
        starts = accumulate((tally.n_rows for tally in tallies), initial=0)
        # An empty partition, or a blank one, says nothing of the column's type.
        seen = [(t, start) for t, start in zip(tallies, starts, strict=False) if len(t.values)] or [
            (tallies[0], 0)
        ]
        every = np.concatenate([tally.values for tally, _ in seen])
        codes, values = pd.factorize(every, sort=every.dtype != object)
        counts = np.bincount(codes, np.concatenate([tally.counts for tally, _ in seen])).astype(np.int64)
        rows = np.full(len(values), np.iinfo(np.int64).max)
        np.minimum.at(rows, codes, np.concatenate([tally.rows + start for tally, start in seen]))
        declared = [tally.categories for tally, _ in seen if tally.categories is not None]
        return cls(
            values,
            counts,
            rows,
            sum(tally.n_rows for tally in tallies),
            sum(tally.n_blank for tally in tallies),
            any(tally.opaque and tally.n_observed > 0 for tally in tallies),
            _all_categories(declared, values) if declared else None,
            any(tally.ordered for tally, _ in seen),
        )._bounded()

    @property
    def n_observed(self) -> int:
        return self.n_rows - self.n_blank

    @property
    def is_numeric(self) -> bool:
        return self.values.dtype != object

    @cached_property
    def numerals(self) -> list[Numeral]:
        return [read_numeral(label) for label in self.values.tolist()]

    @cached_property
    def numbers(self) -> Floats:
        """Each value as a number, or NaN."""
        return self.values if self.is_numeric else values_of(self.numerals)

    def without(self, unwanted: Bools) -> Self:
        """With those values counted as blanks."""
        if not unwanted.any():
            return self
        return replace(self._taken(~unwanted), n_blank=self.n_blank + int(self.counts[unwanted].sum()))

    def as_numbers(self) -> Self:
        """The tally of the same column if its labels, all of them numerals, were numbers."""
        values, first, codes = np.unique(self.numbers + 0.0, return_index=True, return_inverse=True)
        counts = np.bincount(codes, self.counts).astype(np.int64)
        return type(self)(values, counts, self.rows[first], self.n_rows, self.n_blank)

    def _taken(self, kept: Ints | Bools) -> Self:
        return replace(self, values=self.values[kept], counts=self.counts[kept], rows=self.rows[kept])

    def _bounded(self) -> Self:
        """Each kind of value kept is the first few in some order. So it is kept in every partition that has it."""
        if len(self.values) <= MOST_VALUES:
            return self
        if self.is_numeric:
            ends = np.arange(-MAX_LEVELS, MAX_LEVELS) % len(self.values)
            return self._taken(np.union1d(ends, (np.floor(self.values) < self.values).argmax()))
        hashes = pd.util.hash_array(np.fromiter(map(str, self.values), object), categorize=False)
        sample = np.argpartition(hashes, MOST_VALUES)[:MOST_VALUES]
        if np.isnan(self._taken(sample).numbers).mean() < 0.5:
            sample = np.union1d(sample, self._telling(hashes))
        bounded = self._taken(sample)
        if self.categories is not None:
            return replace(bounded, categories=_sorted(bounded.values))
        return bounded

    def _telling(self, hashes: np.ndarray) -> Ints:
        """Among many numerals: the extremes, the longest, a fraction, strays, limits and each unit."""
        by_hash = np.argsort(hashes)
        labels = self.values[by_hash].tolist()
        values, numerals = read_numerals(labels)
        others = pd.DataFrame(list(numerals.values()), list(numerals), Numeral._fields)
        exact = pd.Series(values).drop(others.index[others["side"] != 0])
        kinds = others.groupby([others["value"].isna(), "side", "unit"]).head(_TELLING)
        decimals = [len(str(label).partition(".")[2]) for label in labels]
        ends = [exact.nsmallest(_TELLING).index, exact.nlargest(_TELLING).index, kinds.index]
        singles = [np.argmax(decimals), (np.floor(values) < values).argmax()]
        return by_hash[np.concatenate([*ends, singles]).astype(int)]


def _all_categories(declared: list[tuple[Any, ...]], values: np.ndarray) -> tuple[Any, ...]:
    """Partitions may each list their own. Then the order is the one pandas would give the whole column."""
    longest, every = max(declared, key=len), set(values).union(*declared)
    if len(every) == len(longest):
        return longest
    return _sorted(every if len(every) <= MOST_VALUES else values)


def _sorted(labels: Any) -> tuple[Any, ...]:
    return tuple(pd.Categorical(list(labels)).categories.tolist())
