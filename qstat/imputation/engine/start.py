"""The first fill of a chain: the paper's column means, or conditional means under a Gaussian.

A Gaussian's cost grows with the cube of its size, so a wide table gets one for each group of related columns.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from qstat.arrays import Bools, Floats, Ints
from qstat.imputation.engine.filling import Filling
from qstat.imputation.engine.units import EncodedTable
from qstat.imputation.numerics.codes import Coding, coded_rows
from qstat.imputation.numerics.conditioning import Conditioned, Gaussian, condition, hide
from qstat.imputation.numerics.gaussian import fit_gaussian, pairwise_moments
from qstat.kernels import Threads

_ONE_GROUP_UP_TO, _DIMS_A_GROUP = 160, 100


class Group(NamedTuple):
    dims: Ints
    gaussian: Gaussian


class Start(NamedTuple):
    mean: Floats  # (dimensions,)
    groups: list[Group]  # none for the paper's start

    def complete(self, coded: Floats) -> Floats:
        """Fill the blanks of `coded` in place, and return it. Rows do not affect each other."""
        rows = np.arange(len(coded))
        if not self.groups:
            np.copyto(coded[:, : len(self.mean)], self.mean, where=np.isnan(coded[:, : len(self.mean)]))
        for dims, gaussian in self.groups:
            part = coded.take(dims, axis=1)
            condition(gaussian, np.isnan(part), rows, rows, np.empty(0, np.float32), part)
            coded[:, dims] = part
        return coded

    def first_fill(self, table: EncodedTable, coding: Coding) -> Filling:
        return Filling(table, coding, self.complete(coded_rows(coding, table.values.copy())))


@dataclass(frozen=True)
class StartFit:
    """A start, and the training rows under it."""

    start: Start
    completed: Floats
    parts: list[Conditioned]  # one a group
    relevance: Floats  # (columns, dimensions): plain plus partial correlation, unsigned

    def masked(self, block: slice, rows: Ints) -> Floats:
        """`completed[rows]` as they would be with the dimensions of `block` blank too."""
        if len(self.parts) == 1:
            return hide(self.parts[0], block.start, block.stop, rows)
        masked = self.completed[rows]
        for (dims, _), part in zip(self.start.groups, self.parts, strict=True):
            for first in np.flatnonzero(dims == block.start).tolist():
                masked[:, dims] = hide(part, first, first + block.stop - block.start, rows)
        return masked


def mean_start(coded: Floats, coding: Coding) -> StartFit:
    start = Start(np.nanmean(coded[:, : coding.starts[-1]], axis=0, dtype=np.float64), [])
    return StartFit(start, start.complete(coded), [], np.empty((0, 0)))


def ridge_units(coding: Coding) -> Floats:
    """A code's variance is at most a quarter, and is not rescaled, so that rare levels shrink the most."""
    return np.repeat(np.where(coding.n_levels > 0, 0.25, 1.0), np.diff(coding.starts))


def gaussian_start(coded: Floats, coding: Coding, threads: Threads, *, for_hiding: bool) -> StartFit:
    """`coded` is completed in place."""
    units, widths = ridge_units(coding), np.diff(coding.starts)
    mean, covariance, n_observed = pairwise_moments(coded[:, : len(units)])
    relevance = _unsigned_correlation(covariance)
    groups: list[Group] = []
    parts = []
    for columns in _related_columns(relevance, coding.starts):
        dims = np.flatnonzero(np.repeat(columns, widths))
        whole, square = len(dims) == len(units), np.ix_(dims, dims)
        moments = mean[dims], covariance[square], n_observed[dims]
        starts = np.concatenate([[0], np.cumsum(widths[columns])])
        part = fit_gaussian(
            coded if whole else coded.take(dims, axis=1),
            starts,
            units[dims],
            moments,
            threads,
            for_hiding=for_hiding,
        )
        if not whole:
            coded[:, dims] = part.completed
        relevance[square] = sum(map(_unsigned_correlation, part.gaussian[1:]))
        groups.append(Group(dims, part.gaussian))
        parts.append(part)
    return StartFit(Start(mean, groups), coded, parts, np.maximum.reduceat(relevance, coding.starts[:-1]))


def _related_columns(correlation: Floats, starts: Ints) -> Bools:
    """(groups, columns) marks: the order of a clustering by correlation, cut into groups of one size."""
    if starts[-1] <= _ONE_GROUP_UP_TO:
        return np.ones((1, len(starts) - 1), dtype=bool)
    from scipy.cluster.hierarchy import leaves_list, linkage

    closeness = np.maximum.reduceat(np.maximum.reduceat(correlation, starts[:-1]), starts[:-1], axis=1)
    order = leaves_list(linkage(1 - np.minimum(closeness, 1)[np.triu_indices(len(closeness), 1)], "average"))
    group = np.empty_like(order)
    group[order] = (np.cumsum(np.diff(starts)[order]) - 1) * -(-starts[-1] // _DIMS_A_GROUP) // starts[-1]
    return np.equal.outer(np.unique(group), group)


def _unsigned_correlation(matrix: Floats) -> Floats:
    spread = np.sqrt(matrix.diagonal() + 1e-12)
    return np.abs(matrix) / np.outer(spread, spread)
