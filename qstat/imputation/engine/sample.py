"""Which rows a fit learns from, and in what order. Both follow the rows' content, never their position."""

import numpy as np

from qstat.arrays import Floats, Ints

_LEAST_ROWS, _MOST_ROWS = 30_000, 200_000
_MOST_CELLS = 10_000_000
_RARE_COLUMN_ROWS = 1000


def row_budget(n_rows: int, n_columns: int) -> int:
    """All rows of a table of ordinary size, and a tenth of a very large one."""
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
