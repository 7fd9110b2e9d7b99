"""Taking observed cells back out of rows that a Gaussian has completed, with no new inverse for each row."""

import numpy as np

from qstat.arrays import Floats, Ints, Whole
from qstat.forest.lanes import DOUBLES, WIDTH, load, spread, store
from qstat.imputation.numerics.conditioning import Conditioned, invert, list_dims
from qstat.kernels import kernel, summing_kernel

_MOST_LEVERAGE = 0.7


@kernel
def _multiply(
    left: Floats,
    right: Floats,
    start: Whole,
    stride: int,
    out: Floats,
    n_rows: int,
    inner: int,
    n_columns: int,
) -> None:
    """`out = left @ right` for those sizes, up to the end of a SIMD block. `right` is flat, from `start` on."""
    for k in range(n_rows):
        for first in range(0, n_columns, WIDTH):
            even = odd = spread(0.0)
            for a in range(0, inner - 1, 2):
                at = start + a * stride + first
                even = even + spread(left[k, np.uint64(a)]) * load(right, at)
                odd = odd + spread(left[k, np.uint64(a + 1)]) * load(right, at + stride)
            if inner % 2:
                even = even + spread(left[k, inner - 1]) * load(right, start + (inner - 1) * stride + first)
            store(out, k * out.shape[1] + first, even + odd)


@summing_kernel
def hide(given: Conditioned, dims: Ints, n_outputs: int, rows: Ints) -> tuple[Floats, Floats]:
    """`completed[rows]` as they would be with `dims` blank too, and each row's variance in the first `n_outputs`.

    The rows observe those first ones. Training on the rows as they are would leak the target into its own
    predictors, through their fills.
    """
    (mean, covariance, precision), blank, completed, _, order, offsets, inverses, distances = given
    n_dims, most = len(precision), len(dims)
    hidden, variances = np.empty((len(rows), completed.shape[1]), np.float32), np.zeros(len(rows))
    slots, places = np.empty(len(blank), np.int64), np.empty(n_dims, np.int64)
    for row in range(len(blank)):
        slots[row] = -1
    for slot in range(len(rows)):
        slots[rows[slot]] = slot
    lists, shown = np.empty((2, n_dims + 1), np.uint32), np.empty(most, np.uint32)
    # `doubt` is the conditional covariance of the `shown` dimensions, and `carry` how their surprise moves blanks.
    across, carry = np.zeros((most, n_dims + WIDTH), np.float32), np.zeros((most, n_dims + WIDTH), np.float32)
    turned, explained = (
        np.zeros(n_dims * most + WIDTH, np.float32),
        np.zeros((most, most + WIDTH), np.float32),
    )
    doubt, surprises = np.zeros((most, most + DOUBLES)), np.zeros(most + DOUBLES)
    pulls, shifts = np.empty(most), np.empty(n_dims)
    width = m = len(rows[:0])  # A plain 0 would have Numba compile the callees twice.
    offset = m - 1
    for row in order:
        if slots[row] < 0:
            continue
        i, at = np.uint64(slots[row]), np.uint64(row)
        for j in range(completed.shape[1]):
            hidden[i, j] = completed[at, j]
        if offsets[at] != offset:
            m, offset, width = list_dims(blank, row, lists), offsets[at], len(rows[:0])
            for dim in dims:
                shown[width] = dim
                width += not blank[at, dim]
            if 2 * m > n_dims:
                for a in range(n_dims - m):
                    places[lists[1, a]] = a
                for k in range(width):
                    for other in range(k + 1):
                        doubt[k, other] = inverses[
                            offset + places[shown[k]] * (n_dims - m) + places[shown[other]]
                        ]
            else:
                for k in range(width):
                    for a in range(m):
                        across[k, a] = turned[np.uint64(a * most + k)] = precision[shown[k], lists[0, a]]
                _multiply(across, inverses, offset, m, carry, width, m, m)
                _multiply(carry, turned, np.int64(0), most, explained, width, m, width)
                for k in range(width):
                    for other in range(k + 1):
                        doubt[k, other] = precision[shown[k], shown[other]] - explained[k, other]
            if width == 1:
                doubt[0, 0] = 1.0 / doubt[0, 0]
            else:
                invert(doubt, width, surprises)
        for k in range(width):
            total, dim = 0.0, shown[k]
            for j in range(n_dims):
                total += precision[dim, j] * (completed[at, j] - mean[j])
            pulls[k] = total
        distance = distances[at]
        for k in range(width):
            total = 0.0
            for other in range(width):
                total += doubt[k, other] * pulls[other]
            surprises[k], distance = total, distance - total * pulls[k]
        if 2 * m > n_dims:
            for j in range(n_dims):
                shifts[j] = 0.0
            for a in range(n_dims - m):
                total, dim = 0.0, lists[1, a]
                for k in range(width):
                    total += surprises[k] * inverses[np.uint64(offset + places[shown[k]] * (n_dims - m) + a)]
                for j in range(n_dims):
                    shifts[j] -= total * covariance[dim, j]
            for a in range(m):
                hidden[i, lists[0, a]] += shifts[lists[0, a]]
        else:
            for k in range(width):
                surprise = np.float32(surprises[k])
                for a in range(m):
                    hidden[i, lists[0, a]] += carry[k, a] * surprise
        # The row helped to fit the Gaussian; this is the leave-one-out correction for that.
        leverage = min((1 + max(distance, 0.0)) / len(rows), _MOST_LEVERAGE)
        for k in range(width):
            hidden[i, shown[k]] -= surprises[k] / (1 - leverage)
        for k in range(n_outputs):
            variances[i] += doubt[k, k]
    return hidden, variances
