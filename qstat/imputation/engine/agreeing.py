"""The step that gives a cluster one value of each constant, where none of its rows had one."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from qstat.arrays import Floats, Ints
from qstat.imputation.clusters.clustering import Clustering
from qstat.imputation.clusters.constants import copy_known
from qstat.imputation.clusters.visits import openings
from qstat.imputation.engine.filling import Filling
from qstat.kernels import Threads


@dataclass(frozen=True)
class Agree:
    columns: Ints
    level: int
    pooled: bool  # the median or commonest of the cluster's fills, or else that of its first row

    def apply(self, filling: Filling, threads: Threads) -> None:
        assert filling.table.visits is not None
        order, clusters = filling.table.visits.grouped(self.level)
        lowest = np.where(filling.coding.n_levels > 0, 0, -np.inf)
        for column in self.columns[filling.blank[self.columns].any(axis=1)].tolist():
            blank = filling.blank[column, order]
            rows, first = order[blank], openings(clusters[blank])
            values, groups = filling.values[column, rows], np.cumsum(first) - 1
            pick = _commonest if filling.coding.n_levels[column] else _medians
            agreed = (pick(values, groups) if self.pooled else values[first])[groups]
            # A rule may have settled the value in one of the rows.
            known = filling.table.values[column].copy()
            copy_known(known, order, clusters)
            filling.write(column, rows, np.where(known[rows] >= lowest[column], known[rows], agreed))


def agreements(clustering: Clustering | None, targets: list[int], *, pooled: bool) -> Iterator[Agree]:
    """Without `lookahead`, only the first row's fill is free of the patient's later visits."""
    if clustering:
        for level in range(len(clustering.layout.clusters)):
            if columns := [column for column in targets if clustering.constants[column] == level]:
                yield Agree(np.array(columns, np.int64), level, pooled and clustering.lookahead)


def _medians(values: Floats, groups: Ints) -> Floats:
    sizes = np.bincount(groups)
    ordered, starts = values[np.lexsort((values, groups))], np.cumsum(sizes) - sizes
    return ordered[starts + (sizes - 1) // 2] / 2 + ordered[starts + sizes // 2] / 2


def _commonest(values: Floats, groups: Ints) -> Floats:
    (owners, levels), counts = np.unique([groups, values], axis=1, return_counts=True)
    order = np.lexsort((-counts, owners))
    return levels[order][openings(owners[order])]
