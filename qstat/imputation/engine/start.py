"""The first fill of a chain: the paper's column means, or conditional means under a Gaussian.

A Gaussian's cost grows with the cube of its size, so a wide table gets one for each group of related columns.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from qstat.arrays import Bools, Floats, Ints
from qstat.imputation.engine.filling import Filling
from qstat.imputation.engine.units import EncodedTable
from qstat.imputation.numerics.chance import normals
from qstat.imputation.numerics.codes import Coding, coded_rows
from qstat.imputation.numerics.column_models import add_linear
from qstat.imputation.numerics.conditioning import Conditioned, Gaussian, condition
from qstat.imputation.numerics.gaussian import by_pattern, fit_gaussian, pairwise_moments
from qstat.imputation.numerics.hiding import hide
from qstat.kernels import Threads

_ONE_GROUP_UP_TO, _DIMS_A_GROUP = 160, 100
_ROWS_TO_SORT = 200  # so that rows of one pattern share an inverse
_NO_ROOM = np.empty((0, 0), np.float32)


class Group(NamedTuple):
    dims: Ints
    gaussian: Gaussian


class Start(NamedTuple):
    mean: Floats  # (dimensions,)
    groups: list[Group]  # none for the paper's start
    seed: int | None = None  # With one, first fills are draws and not means.

    def complete(self, coded: Floats, variances: Floats = _NO_ROOM) -> Floats:
        """Fill the blanks of `coded` in place, and return it. Rows do not affect each other."""
        rows = np.arange(len(coded))
        if not self.groups:
            np.copyto(coded[:, : len(self.mean)], self.mean, where=np.isnan(coded[:, : len(self.mean)]))
        for dims, gaussian in self.groups:
            part, own = coded.take(dims, axis=1), np.zeros((len(variances), len(dims)), np.float32)
            blank = np.isnan(part)
            order, patterns = by_pattern(blank)[:2] if len(rows) >= _ROWS_TO_SORT else (rows, rows)
            condition(gaussian, blank, order, patterns, _NO_ROOM.ravel(), part, own)
            coded[:, dims] = part
            if len(variances):
                variances[:, dims] = own
        return coded

    def first_fill(self, table: EncodedTable, coding: Coding) -> Filling:
        variances = np.zeros((table.n_rows, coding.n_dims), np.float32)
        filling = Filling(table, coding, self.complete(coded_rows(coding, table.values.copy()), variances))
        filling.variances = _by_column(variances, coding)
        self.scatter(filling)
        return filling

    def scatter(self, filling: Filling) -> None:
        """Turn conditional means into joint draws, so that a chain begins with the right spread."""
        if self.seed is None:
            return
        rows, n_dims = np.flatnonzero(filling.blank.any(axis=0)), len(self.mean)
        blank = filling.blank[:, rows].repeat(np.diff(filling.coding.starts), axis=0).T
        noise, drawn = (
            normals(filling.keys[rows], self.seed, n_dims),
            np.zeros((len(rows), n_dims), np.float32),
        )
        for dims, gaussian in self.groups:
            part = np.tile(gaussian.mean.astype(np.float32), (len(rows), 1))
            add_linear(
                np.linalg.cholesky(gaussian.covariance).astype(np.float32), noise.take(dims, axis=1), part
            )
            drawn[:, dims] = part
        # What a drawn row's observed part leaves unexplained has the conditional covariance.
        filling.coded[rows, :n_dims] += drawn - self.complete(np.where(blank, np.float32(np.nan), drawn))
        filling.pending |= filling.blank

    def couplings(self, sets: list[Ints]) -> Floats:
        """For each two sets of dimensions, the sum of their squared canonical correlations given all others."""
        precision = np.zeros((len(self.mean),) * 2)
        for dims, gaussian in self.groups:
            precision[np.ix_(dims, dims)] = gaussian.precision
        dims, starts = np.concatenate(sets), np.cumsum([0, *map(len, sets[:-1])])
        owners, precision = np.repeat(starts, list(map(len, sets))), precision[np.ix_(dims, dims)]
        slopes = np.linalg.solve(precision * np.equal.outer(owners, owners), precision)
        return np.add.reduceat(np.add.reduceat(slopes * slopes.T, starts), starts, axis=1)

    def variance_given_rest(self, dims: Ints, n_outputs: int) -> float:
        """Of the first `n_outputs` of `dims`, in a row that lacks `dims` alone."""
        number, places = _group_of(self.groups, dims)
        block = self.groups[number].gaussian.precision[np.ix_(places, places)]
        return float(np.linalg.inv(block).diagonal()[:n_outputs].sum())


@dataclass(frozen=True)
class StartFit:
    """A start, and the training rows under it."""

    start: Start
    completed: Floats
    variances: Floats  # (columns, rows) of each blank, given its row
    parts: list[Conditioned]  # one a group
    relevance: Floats  # (columns, dimensions): plain plus partial correlation, unsigned

    def masked(self, dims: Ints, n_outputs: int, rows: Ints) -> tuple[Floats, Floats]:
        """`completed[rows]` as they would be with `dims` blank too, and the variance of the first `n_outputs`."""
        if len(self.parts) == 1:
            return hide(self.parts[0], dims, n_outputs, rows)
        masked, (number, places) = self.completed[rows], _group_of(self.start.groups, dims)
        masked[:, self.start.groups[number].dims], variances = hide(
            self.parts[number], places, n_outputs, rows
        )
        return masked, variances


def _group_of(groups: list[Group], dims: Ints) -> tuple[int, Ints]:
    """The group of the first of `dims`, and the places there of those that it holds."""
    if len(groups) == 1:
        return 0, dims
    number = next(number for number, group in enumerate(groups) if dims[0] in group.dims)
    return number, np.searchsorted(groups[number].dims, dims[np.isin(dims, groups[number].dims)])


def _by_column(variances: Floats, coding: Coding) -> Floats:
    """(columns, rows) sums over each column's outputs. It spoils `variances`."""
    variances[:, coding.starts[1:][np.diff(coding.starts) > coding.outputs] - 1] = 0
    return np.add.reduceat(variances.T, coding.starts[:-1])


def mean_start(coded: Floats, coding: Coding) -> StartFit:
    start = Start(np.nanmean(coded[:, : coding.starts[-1]], axis=0, dtype=np.float64), [])
    return StartFit(start, start.complete(coded), _NO_ROOM, [], _NO_ROOM)


def ridge_units(coding: Coding) -> Floats:
    """A code's variance is at most a quarter, and is not rescaled, so that rare levels shrink the most."""
    return np.repeat(np.where(coding.n_levels > 0, 0.25, 1.0), np.diff(coding.starts))


def gaussian_start(coded: Floats, coding: Coding, threads: Threads, *, for_hiding: bool) -> StartFit:
    """`coded` is completed in place."""
    units, widths = ridge_units(coding), np.diff(coding.starts)
    mean, covariance, n_observed = pairwise_moments(coded[:, : len(units)])
    relevance = _unsigned_correlation(covariance)
    groups: list[Group] = []
    parts, variances = [], np.zeros((len(coded), len(units)), np.float32)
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
        variances[:, dims] = part.variances
        relevance[square] = sum(map(_unsigned_correlation, part.gaussian[1:]))
        groups.append(Group(dims, part.gaussian))
        parts.append(part)
    by_column = np.maximum.reduceat(relevance, coding.starts[:-1])
    return StartFit(Start(mean, groups), coded, _by_column(variances, coding), parts, by_column)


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
