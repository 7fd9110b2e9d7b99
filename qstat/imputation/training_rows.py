"""Which rows a fit learns from, and in what order. Both follow the rows' content, never their position."""

from typing import NamedTuple

import numpy as np

from qstat.arrays import Floats, Ints
from qstat.hashing import distinct_row_keys
from qstat.imputation.settings import Settings

_LEAST_ROWS, _MOST_ROWS = 30_000, 200_000
_MOST_CELLS = 10_000_000
_RARE_COLUMN_ROWS = 1000


class Sample(NamedTuple):
    """The rows that a fit learns from, and the counts of the table that they come from."""

    rows: Ints
    n_rows: int
    n_blank: Ints

    @classmethod
    def of(cls, matrix: Floats, settings: Settings) -> "Sample":
        columns = matrix.T
        rows = training_rows(columns, distinct_row_keys(columns), row_budget(settings, *matrix.shape))
        return cls(rows, len(matrix), np.count_nonzero(np.isnan(columns), axis=1))

    def columns_of(self, matrix: Floats) -> Floats:
        """(columns, chosen rows)."""
        return matrix.T.take(self.rows, axis=1)

    @property
    def is_whole(self) -> bool:
        return len(self.rows) == self.n_rows

    def in_table_order(self, columns: Floats) -> Floats:
        """A whole sample's (columns, rows) values as a matrix like the table's."""
        places = np.empty_like(self.rows)
        places[self.rows] = np.arange(self.n_rows)
        return columns.take(places, axis=1).T


def row_budget(settings: Settings, n_rows: int, n_columns: int) -> int:
    """All rows of a table of ordinary size, and a tenth of a very large one."""
    if settings.max_rows is not None:
        return settings.max_rows
    if settings.paper:
        return n_rows
    return min(max(_LEAST_ROWS, n_rows // 10), _MOST_ROWS, _MOST_CELLS // n_columns)


def training_rows(columns: Floats, keys: Ints, budget: int) -> Ints:
    """The `budget` rows with the smallest keys, in key order, and more where a column is seldom observed.

    Taking these from each part of a table, and again from the parts' picks, equals taking them from all of it.
    """
    order = np.argsort(keys)
    if len(order) <= budget:
        return order
    chosen = np.zeros(len(order), dtype=bool)
    chosen[:budget] = True
    least = min(_RARE_COLUMN_ROWS, budget // 10)
    for values in columns:
        if np.count_nonzero(~np.isnan(values[order[:budget]])) < least:
            chosen[np.flatnonzero(~np.isnan(values[order]))[:least]] = True
    return order[chosen]
