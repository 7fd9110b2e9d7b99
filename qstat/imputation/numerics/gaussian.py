"""A multivariate normal fitted by EM to coded rows with blanks."""

import numpy as np

from qstat.arrays import Bools, Floats, Ints
from qstat.forest.lanes import WIDTH
from qstat.imputation.numerics.conditioning import Conditioned, Gaussian, condition
from qstat.kernels import Threads

_EM_STEPS = 6
_RIDGE, _LEAST_RIDGE = 0.5, 1e-4
_CELLS_A_CHUNK = 24_000


def pairwise_moments(coded: Floats) -> tuple[Floats, Floats, Floats]:
    """Means, covariances over the rows that observe both dimensions, and each dimension's count of rows."""
    observed = ~np.isnan(coded)
    centred, weights = np.where(observed, coded, np.float32(0)), observed.astype(np.float32)
    pairs = (weights.T @ weights).astype(np.float64)
    mean = centred.sum(axis=0, dtype=np.float64) / pairs.diagonal()
    centred -= weights * mean.astype(np.float32)
    return mean, centred.T @ centred / (pairs + 2), pairs.diagonal()


def fit_gaussian(
    coded: Floats,
    starts: Ints,
    units: Floats,
    moments: tuple[Floats, ...],
    threads: Threads,
    *,
    for_hiding: bool,
) -> Conditioned:
    """`starts` bounds each column's dimensions, `units` scales their ridge, and EM sets out from `moments`.

    `coded` is completed in place.
    """
    n_rows, n_dims = len(coded), len(units)
    blank = np.isnan(coded[:, :n_dims])
    order, offsets, room = by_pattern(blank)
    n_chunks = min(16, 1 + n_rows * n_dims // _CELLS_A_CHUNK, 1 + n_rows // 64)
    chunks = [order[n_rows * i // n_chunks : n_rows * (i + 1) // n_chunks] for i in range(n_chunks)]
    inverses = np.zeros(room * for_hiding, np.float32)
    distances, variances = np.empty(n_rows), np.zeros((n_rows, n_dims), np.float32)

    def expect(rows: Ints) -> Floats:
        centred, sums, n_sparse = condition(
            gaussian, blank, rows, offsets, inverses[:0], coded, variances[:0]
        )
        total = centred.T @ centred
        dense, sparse = sums.reshape(2, n_dims, n_dims)
        total[:-1, :-1] += _mirrored(dense)
        if n_sparse:
            total[:-1, :-1] += n_sparse * regularised - regularised @ _mirrored(sparse) @ regularised
        return total

    def conclude(rows: Ints) -> None:
        centred = condition(gaussian, blank, rows, offsets, inverses, coded, variances)[0][:, :-1]
        distances[rows] = np.einsum("ij,ij->i", centred @ gaussian.precision, centred)

    mean, covariance, n_observed = moments
    # Pairwise covariances need not fit together. Those that do not are as uncertain as they are negative.
    values, vectors = np.linalg.eigh(covariance)
    covariance, unexplained = vectors * np.abs(values) @ vectors.T, np.ones(n_dims)
    owners = np.repeat(starts[:-1], np.diff(starts))
    within = np.equal.outer(owners, owners)
    for step in range(_EM_STEPS + 1):
        # The ridge follows what the other columns leave unexplained, so exact relations are left exact.
        ridge = units * (_LEAST_RIDGE + _RIDGE * n_dims / n_observed * unexplained)
        regularised = (covariance + covariance.T) / 2 + np.diag(ridge)
        gaussian = Gaussian(mean, regularised, np.linalg.inv(regularised))
        if step < _EM_STEPS:
            unexplained = np.linalg.inv(gaussian.precision * within).diagonal() / regularised.diagonal()
            expected = np.sum(threads.map(expect, chunks), axis=0) / n_rows
            shift = expected[-1, :-1]
            mean, covariance = mean + shift, expected[:-1, :-1] - np.outer(shift, shift)
    threads.map(conclude, chunks)
    distances *= 1 - gaussian.precision.diagonal() @ ridge / n_dims
    return Conditioned(gaussian, blank, coded, variances, order, offsets, inverses, distances)


def by_pattern(blank: Bools) -> tuple[Ints, Ints, int]:
    """The rows with each pattern together, where each row's inverted block starts, and the room for all blocks.

    Patterns come in the order of their first rows, so that a table of distinct ones is read straight through.
    """
    packed = np.packbits(blank, axis=1)
    _, firsts, patterns = np.unique(
        packed.view(f"V{packed.shape[1]}").ravel(), return_index=True, return_inverse=True
    )
    counts, sizes = np.count_nonzero(blank[firsts], axis=1), np.zeros(len(blank), np.int64)
    sizes[firsts] = np.maximum(1, np.minimum(counts, blank.shape[1] - counts) ** 2)
    ends, leaders = np.cumsum(sizes), firsts[patterns]
    return np.argsort(leaders, kind="stable"), (ends - sizes)[leaders], int(ends[-1]) + WIDTH


def _mirrored(lower: Floats) -> Floats:
    whole = lower + lower.T
    whole.flat[:: len(whole) + 1] /= 2
    return whole
