"""The Gaussian start: a multivariate normal fitted by EM to the coded table, and its conditional means.

With precision P and a centred row z, the blanks m have covariance C = P_mm⁻¹ and mean −C P_mo z_o.
"""

from typing import NamedTuple

import numpy as np

from qstat.arrays import Floats, Ints
from qstat.hashing import scramble
from qstat.imputation.coding import Coding
from qstat.kernels import Threads, inlined, kernel, summing_kernel

_EM_STEPS = 7
_RIDGE, _LEAST_RIDGE = 0.5, 1e-4
_MOST_LEVERAGE = 0.7
_CELLS_A_CHUNK = 24_000


class Gaussian(NamedTuple):
    mean: Floats  # (dimensions,)
    precision: Floats  # (dimensions, dimensions)


class Conditioned(NamedTuple):
    """What hiding one more cell of a training row needs. It is used while fitting, and never stored."""

    gaussian: Gaussian
    coded: Floats  # with NaN at blanks
    completed: Floats
    order: Ints  # the rows, those of one blank pattern together
    offsets: Ints  # (rows,) of each row's C in `inverses`
    inverses: Floats
    pulls: Floats  # (rows, dimensions): P z
    distances: Floats  # (rows,): zᵀ P z, scaled down by the share of dimensions that the ridge removes
    relevance: Floats  # (dimensions, dimensions): partial plus plain correlation, unsigned


def ridge_units(coding: Coding) -> Floats:
    """A code's variance is at most a quarter, and is not rescaled, so that rare levels shrink the most."""
    return np.repeat(np.where(coding.n_levels > 0, 0.25, 1.0), np.diff(coding.starts))


def mean_start(coded: Floats, coding: Coding) -> Gaussian:
    """The paper's start. With no correlations, a conditional mean is the column's mean."""
    mean = _mean_filled(coded, coding.starts[-1])[0]
    return Gaussian(mean, np.eye(len(mean)))


def complete(gaussian: Gaussian, coded: Floats) -> Floats:
    """`coded` with its blanks at their conditional means. Rows do not affect each other."""
    completed, rows = coded.copy(), np.arange(len(coded))
    _condition(gaussian, coded, rows, rows, np.empty(0, np.float32), completed)
    return completed


def fit_gaussian(coded: Floats, coding: Coding, threads: Threads, *, for_hiding: bool) -> Conditioned:
    n_rows, n_dims = len(coded), int(coding.starts[-1])
    order = np.argsort(_pattern_keys(coded, coding.starts), kind="stable")
    n_chunks = min(16, 1 + n_rows * n_dims // _CELLS_A_CHUNK, 1 + n_rows // 64)
    chunks = [order[n_rows * i // n_chunks : n_rows * (i + 1) // n_chunks] for i in range(n_chunks)]
    offsets, room = _offsets(coded, order, n_dims)
    inverses, completed = np.empty(room * for_hiding, np.float32), coded.copy()
    pulls, distances = np.empty((n_rows, n_dims), np.float32), np.empty(n_rows)

    def expect(rows: Ints) -> Floats:
        centred, moments = _condition(gaussian, coded, rows, offsets, inverses[:0], completed)
        return moments + centred.T @ centred

    def conclude(rows: Ints) -> None:
        centred = _condition(gaussian, coded, rows, offsets, inverses, completed)[0][:, :-1]
        pulls[rows] = pulled = centred @ gaussian.precision
        distances[rows] = np.einsum("ij,ij->i", pulled, centred)

    mean, centred, n_observed = _mean_filled(coded, n_dims)
    covariance = centred.T @ centred / np.sqrt(np.outer(n_observed, n_observed))
    units, unexplained = ridge_units(coding), np.ones(n_dims)
    for step in range(_EM_STEPS + 1):
        # The ridge follows what the other columns leave unexplained, so exact relations are left exact.
        ridge = units * (_LEAST_RIDGE + _RIDGE * n_dims / n_observed * unexplained)
        regularised = covariance + np.diag(ridge)
        gaussian = Gaussian(mean, np.linalg.inv(regularised))
        if step < _EM_STEPS:
            unexplained = _conditional_variances(gaussian.precision, coding.starts) / regularised.diagonal()
            moments = np.sum(threads.map(expect, chunks), axis=0) / n_rows
            shift = moments[-1, :-1]
            mean, covariance = mean + shift, moments[:-1, :-1] - np.outer(shift, shift)
    threads.map(conclude, chunks)
    distances *= 1 - gaussian.precision.diagonal() @ ridge / n_dims
    relevance = _unsigned_correlation(gaussian.precision) + _unsigned_correlation(regularised)
    return Conditioned(gaussian, coded, completed, order, offsets, inverses, pulls, distances, relevance)


def _unsigned_correlation(matrix: Floats) -> Floats:
    spread = np.sqrt(matrix.diagonal())
    return np.abs(matrix) / np.outer(spread, spread)


@kernel
def _pattern_keys(coded: Floats, starts: Ints) -> Ints:
    keys = np.zeros(len(coded), np.int64)
    for row in range(len(coded)):
        for start in starts[:-1]:
            keys[row] += scramble(0, start) * np.isnan(coded[row, start])
    return keys


@kernel
def _mean_filled(coded: Floats, n_dims: int) -> tuple[Floats, Floats, Floats]:
    mean, n_observed, centred = np.zeros(n_dims), np.zeros(n_dims), np.empty((len(coded), n_dims))
    for row in range(len(coded)):
        for j in range(n_dims):
            n_observed[j] += not np.isnan(coded[row, j])
            mean[j] += 0.0 if np.isnan(coded[row, j]) else coded[row, j]
    for j in range(n_dims):
        mean[j] /= n_observed[j]
    for row in range(len(coded)):
        for j in range(n_dims):
            centred[row, j] = 0.0 if np.isnan(coded[row, j]) else coded[row, j] - mean[j]
    return mean, centred, n_observed


@inlined
def _list_blanks(coded: Floats, row: int, n_dims: int, blanks: Ints, before: int) -> tuple[int, bool]:
    """List the row's blank dimensions over those of the row before. Also says whether they differ."""
    count, differs = 0, False
    for j in range(n_dims):
        blank = np.isnan(coded[row, j])
        differs |= blank & (blanks[count] != j)
        blanks[count] = j if blank else blanks[count]
        count += blank
    return count, differs or count != before


@kernel
def _offsets(coded: Floats, order: Ints, n_dims: int) -> tuple[Ints, int]:
    offsets, blanks = np.empty(len(coded), np.int64), np.zeros(n_dims + 1, np.int64)
    start, end, m = 0, 0, -1
    for row in order:
        m, differs = _list_blanks(coded, row, n_dims, blanks, m)
        if differs:
            start, end = end, end + m * m
        offsets[row] = start
    return offsets, end


@summing_kernel
def _invert(matrix: Floats, size: int, pivot: Floats) -> None:
    """Invert the leading block in place, by Gauss–Jordan. It is positive definite, so no pivoting is needed."""
    for k in range(size):
        scale, matrix[k, k] = 1.0 / matrix[k, k], 1.0
        for j in range(size):
            pivot[j] = matrix[k, j] * scale
        for i in range(size):
            factor, matrix[i, k] = matrix[i, k], 0.0
            for j in range(size):
                matrix[i, j] -= factor * pivot[j]
        for j in range(size):
            matrix[k, j] = pivot[j]


@kernel
def _conditional_variances(precision: Floats, starts: Ints) -> Floats:
    variances = np.empty(len(precision))
    for column in range(len(starts) - 1):
        start, stop = starts[column], starts[column + 1]
        block = precision[start:stop, start:stop].copy()
        _invert(block, stop - start, np.empty(stop - start))
        for k in range(stop - start):
            variances[start + k] = block[k, k]
    return variances


@summing_kernel
def _condition(
    gaussian: Gaussian, coded: Floats, rows: Ints, offsets: Ints, inverses: Floats, completed: Floats
) -> tuple[Floats, Floats]:
    """Write the conditional means of `rows` into `completed`, and their C into `inverses` if it has room.

    Returns the centred rows with a last column of ones, and the sum of their covariances.
    """
    mean, precision = gaussian
    n_dims = len(mean)
    centred, covariance = np.ones((len(rows), n_dims + 1)), np.zeros((n_dims + 1, n_dims + 1))
    blanks, pull = np.zeros(n_dims + 1, np.int64), np.empty(n_dims)
    inverse, m = np.empty((n_dims, n_dims)), -1
    for i, row in enumerate(rows):
        m, differs = _list_blanks(coded, row, n_dims, blanks, m)
        if differs:
            for a in range(m):
                for b in range(m):
                    inverse[a, b] = precision[np.uint64(blanks[a]), np.uint64(blanks[b])]
            _invert(inverse, m, pull)
            for a in range(m if len(inverses) else 0):
                for b in range(m):
                    inverses[np.uint64(offsets[row] + a * m + b)] = inverse[a, b]
        for j in range(n_dims):
            centred[i, j] = 0.0 if np.isnan(coded[row, j]) else coded[row, j] - mean[j]
        for a in range(m):
            total, blank = 0.0, np.uint64(blanks[a])
            for j in range(n_dims):
                total += precision[blank, j] * centred[i, j]
            pull[a] = total
        for a in range(m):
            total, blank = 0.0, np.uint64(blanks[a])
            for b in range(m):
                total -= inverse[a, b] * pull[b]
                covariance[blank, np.uint64(blanks[b])] += inverse[a, b]
            centred[i, blank], completed[row, blank] = total, mean[blank] + total
    return centred, covariance


@summing_kernel
def hide(given: Conditioned, start: int, stop: int, rows: Ints) -> Floats:
    """`completed[rows]` as they would be with dimensions start:stop, which they observe, blank too.

    Training on the rows as they are would leak the target into its own predictors, through their fills.
    """
    coded, inverses, precision, pulls = given.coded, given.inverses, given.gaussian.precision, given.pulls
    n_dims, width, hidden = len(precision), stop - start, given.completed[rows]
    slots = np.full(len(coded), -1, np.int64)
    for i, row in enumerate(rows):
        slots[row] = i
    blanks, scratch = np.zeros(n_dims + 1, np.int64), np.empty(width)
    across, carry = np.empty((width, n_dims)), np.empty((width, n_dims))
    covariance, m = np.empty((width, width)), -1
    for row in given.order:
        i = slots[row]
        if i < 0:
            continue
        m, differs = _list_blanks(coded, row, n_dims, blanks, m)
        if differs:
            for k in range(width):
                for a in range(m):
                    across[k, a] = precision[start + k, np.uint64(blanks[a])]
            for k in range(width):
                for a in range(m):
                    total, first = 0.0, np.uint64(given.offsets[row] + a * m)
                    for b in range(np.uint64(m)):
                        total += inverses[first + b] * across[k, b]
                    carry[k, a] = total
                for other in range(width):
                    total = precision[start + k, start + other]
                    for a in range(m):
                        total -= carry[k, a] * across[other, a]
                    covariance[k, other] = total
            _invert(covariance, width, scratch)
        distance = given.distances[row]
        for k in range(width):
            surprise = 0.0
            for other in range(width):
                surprise += covariance[k, other] * pulls[row, start + other]
            for a in range(m):
                hidden[i, np.uint64(blanks[a])] += carry[k, a] * surprise
            scratch[k], distance = surprise, distance - surprise * pulls[row, start + k]
        # The row helped to fit the Gaussian; this is the leave-one-out correction for that.
        leverage = min((1 + max(distance, 0.0)) / len(rows), _MOST_LEVERAGE)
        for k in range(width):
            hidden[i, start + k] -= scratch[k] / (1 - leverage)
    return hidden
