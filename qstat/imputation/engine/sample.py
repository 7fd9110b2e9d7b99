"""Which rows a fit learns from, and in what order. Both follow the rows' content, never their position."""

from typing import NamedTuple, Self

import numpy as np

from qstat.arrays import Bools, Floats, Ints
from qstat.hashing import row_keys
from qstat.imputation.clusters.visits import mixed
from qstat.tables.tally import MOST_VALUES

_LEAST_ROWS, _MOST_ROWS = 30_000, 200_000
_MOST_CELLS = 10_000_000
_RARE_COLUMN_ROWS = 1000
_LEAST_CLUSTERS = 30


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


class ClusterSample(NamedTuple):
    """The same choice for clustered rows: whole patients, by a hash of their ids."""

    budget: int
    share: float  # of the patients
    rare_shares: Floats  # (columns,) of the rows that observe each
    by_rows: bool  # Clusters are too large to be taken whole.

    @classmethod
    def of(cls, budget: int, n_rows: int, n_blank: Ints, n_clusters: int) -> Self:
        share, least = budget / n_rows, min(_RARE_COLUMN_ROWS, budget // 10)
        observed = np.maximum(n_rows - n_blank, 1)
        rare = np.where(observed * share < least, least / observed, 0.0)
        return cls(budget, share, rare, n_clusters < MOST_VALUES and n_clusters * share < _LEAST_CLUSTERS)

    def marks(self, columns: Floats, ids: Ints, *, final: bool) -> Bools:
        """The rows to learn from. Marking each part of a table, and then their picks as `final`, does as well."""
        if self.share >= 1:
            return np.ones(len(ids), bool)
        own = mixed(ids, row_keys(columns))
        places = np.where(self.by_rows | (ids < 0), own, ids) / 2.0**63
        marks = places < 2 * self.share
        if final and np.count_nonzero(marks) > self.budget:
            marks = places < np.partition(places, self.budget)[self.budget]
        for column in np.flatnonzero(self.rare_shares):
            marks |= ~np.isnan(columns[column]) & (own / 2.0**63 < self.rare_shares[column])
        return marks
