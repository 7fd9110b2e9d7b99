"""What the values say of a column that might group the rows."""

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from qstat.arrays import Floats, Ints
from qstat.tables import Column
from qstat.tables.names import hints_of
from qstat.tables.tally import Tally

MOST_BLANK = 0.05  # of an id
_CHANCE, _LEAST_CORRELATION = 1e-5, 0.02


def is_serial(column: Column, tally: Tally, *, dense: bool) -> bool:
    """Whether a column with an ordinary name is spread as ids are: seldom blank, repeated, and evenly."""
    counts = tally.counts
    if hints_of(column.name).quantity or tally.n_blank > MOST_BLANK * tally.n_rows or len(counts) < 8:
        return False
    if counts.mean() < 2 or counts.max() > 6 * counts.mean():
        return False
    if column.role != "number" or not tally.is_numeric:
        return True
    # A measurement is rare at the ends of its range, or at one of them.
    fifth = len(counts) // 5
    even = min(counts[:fifth].mean(), counts[-fifth:].mean()) >= 0.5 * counts.mean()
    return bool(even and (not dense or np.median(np.diff(tally.values)) == 1))


def is_counted(tally: Tally) -> bool:
    """Whether a few whole numbers rise and fall in frequency as a quantity's do, such as years of school."""
    if not (tally.is_numeric and 4 <= len(tally.counts) <= 30) or tally.counts.max() < 8 * tally.counts.min():
        return False
    logs = np.log(tally.counts)
    return bool(tally.values[0] == 0 or np.mean(np.diff(logs) ** 2) < logs.var())


class Grouping:
    """Rows under one candidate's keys, of which -1 is a blank."""

    def __init__(self, keys: Ints) -> None:
        known = np.flatnonzero(keys >= 0)
        self.order = known[np.argsort(keys[known])]
        _, self.clusters, sizes = np.unique(keys[self.order], return_inverse=True, return_counts=True)
        self.n_clusters = len(sizes)
        self.share_repeated = sizes[sizes > 1].sum() / max(1, len(keys))

    def observed(self, values: Floats) -> tuple[Floats, Ints]:
        """A column's known values, one cluster after another, and their clusters."""
        own = values[self.order]
        known = ~np.isnan(own)
        return own[known], self.clusters[known]

    def is_alike(self, values: Floats) -> bool:
        """Whether a cluster's values resemble each other beyond chance, by an analysis of variance."""
        own, clusters = self.observed(values)
        sizes = np.bincount(clusters)
        n_rows, n_clusters = len(own), np.count_nonzero(sizes)
        if not 2 <= n_clusters < n_rows or own.min() == own.max():
            return False
        own = own / np.abs(own).max()
        own -= own.mean()
        between = (np.bincount(clusters, own) ** 2 / np.maximum(sizes, 1)).sum()
        ratio = between / (n_clusters - 1) / max((own @ own - between) / (n_rows - n_clusters), 1e-300)
        correlation = (ratio - 1) / (ratio - 1 + n_rows / n_clusters)
        return bool(
            correlation > _LEAST_CORRELATION and fdtrc(n_clusters - 1, n_rows - n_clusters, ratio) < _CHANCE
        )

    def distinctness(self, times: Floats) -> tuple[float, float]:
        """The share of a cluster's further rows that have a time of their own, and the ties that chance gives."""
        own, clusters = self.observed(times)
        sizes = np.bincount(clusters)
        further = len(own) - np.count_nonzero(sizes)
        if len(own) < len(self.order) / 2 or not further:
            return 0.0, 0.0
        _, codes, counts = np.unique(own, return_inverse=True, return_counts=True)
        ties = len(own) - len(np.unique(clusters * len(counts) + codes))
        by_chance = sizes @ (sizes - 1.0) / 2 * (counts @ (counts - 1.0)) / (len(own) * (len(own) - 1))
        return 1 - ties / further, float(by_chance)

    def lies_within(self, keys: Ints) -> bool:
        """Whether each cluster has one of these keys."""
        own, clusters = keys[self.order], self.clusters
        own, clusters = own[own >= 0], clusters[own >= 0]
        return not ((clusters[1:] == clusters[:-1]) & (own[1:] != own[:-1])).any()

    def equals(self, keys: Ints) -> bool:
        """Whether keys that each cluster lies within are nearly as many as the clusters."""
        return len(pd.unique(keys[keys >= 0])) >= 0.9 * self.n_clusters
