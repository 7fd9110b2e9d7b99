"""Kernels that condition a multivariate normal on each row's observed dimensions.

With covariance Σ, precision P and a centred row z, the blanks m given the rest o have the mean
−P_mm⁻¹ P_mo z_o, which is also Σ_mo Σ_oo⁻¹ z_o. Each row inverts the smaller block, so sparse rows are cheap.
"""

from typing import NamedTuple

import numpy as np

from qstat.arrays import Bools, Floats, Ints
from qstat.kernels import inlined, kernel, summing_kernel

_MOST_LEVERAGE = 0.7


class Gaussian(NamedTuple):
    mean: Floats
    covariance: Floats
    precision: Floats


class Conditioned(NamedTuple):
    """What hiding one more cell of a training row needs. It is used while fitting, and never stored."""

    gaussian: Gaussian
    blank: Bools  # (rows, dimensions)
    completed: Floats
    variances: Floats  # (rows, dimensions) of each blank, given its row
    order: Ints  # the rows, those of one blank pattern together
    offsets: Ints  # (rows,) of each row's inverted block in `inverses`, which has its lower triangle
    inverses: Floats
    distances: Floats  # (rows,): zᵀ P z, scaled down by the share of dimensions that the ridge removes


@inlined
def _sort_dims(blank: Bools, row: int, lists: Ints, before: int) -> tuple[int, bool]:
    """List the row's blank and observed dimensions over the last row's. Returns m, and whether they differ."""
    count, differs = 0, False
    for j in range(lists.shape[1]):
        side = np.uint64(not blank[row, j])
        at = np.uint64(j - count if side else count)
        differs |= lists[side, at] != j
        lists[side, at] = j
        count += side == 0
    return count, differs or count != before


@inlined
def _triangle(size: int) -> int:
    return size * (size + 1) // 2


@kernel
def block_offsets(blank: Bools, order: Ints, n_dims: int) -> tuple[Ints, int]:
    offsets, lists = np.empty(len(blank), np.int64), np.zeros((2, n_dims), np.uint32)
    start, end, m = 0, 0, -1
    for row in order:
        m, differs = _sort_dims(blank, row, lists, m)
        if differs:
            start, end = end, end + _triangle(min(m, n_dims - m))
        offsets[row] = start
    return offsets, end


@summing_kernel
def invert(matrix: Floats, size: int, pivot: Floats) -> None:
    """Invert the leading block in place, by Gauss–Jordan. It is positive definite, so needs no pivoting."""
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


@summing_kernel
def condition(
    gaussian: Gaussian, blank: Bools, rows: Ints, offsets: Ints, inverses: Floats, completed: Floats,
    variances: Floats,
) -> tuple[Floats, Floats, int]:  # fmt: skip
    """Write the conditional means of `rows` into `completed`. If they have room, `variances` and `inverses` get
    those rows' conditional variances and inverted blocks.

    Returns the centred rows with a last column of ones; the sums of P_mm⁻¹ and of Σ_oo⁻¹, each over the rows
    that used it; and the number of rows that used the second.
    """
    mean, covariance, precision = gaussian
    n_dims = len(mean)
    centred, sums = np.ones((len(rows), n_dims + 1)), np.zeros((2, n_dims, n_dims))
    lists, pull, means = np.zeros((2, n_dims), np.uint32), np.empty(n_dims), np.empty(n_dims)
    inverse, own, m, n_sparse = np.empty((n_dims, n_dims)), np.empty(n_dims), -1, 0
    for i, row in enumerate(rows):
        m, differs = _sort_dims(blank, row, lists, m)
        sparse, size = np.uint64(2 * m > n_dims), min(m, n_dims - m)
        if differs:
            for a in range(size):
                for b in range(size):
                    first, second = lists[sparse, a], lists[sparse, b]
                    inverse[a, b] = covariance[first, second] if sparse else precision[first, second]
            invert(inverse, size, pull)
            for a in range(size if len(inverses) else 0):
                for b in range(a + 1):
                    inverses[np.uint64(offsets[row] + _triangle(a) + b)] = inverse[a, b]
            for k in range(m if len(variances) else 0):
                own[k] = covariance[lists[0, k], lists[0, k]] if sparse else inverse[k, k]
                for a in range(size if sparse else 0):
                    pull[a] = covariance[lists[0, k], lists[1, a]]
                for a in range(size if sparse else 0):
                    for b in range(size):
                        own[k] -= pull[a] * inverse[a, b] * pull[b]
        for k in range(m if len(variances) else 0):
            variances[row, lists[0, k]] = own[k]
        for j in range(n_dims):
            centred[i, j], means[j] = 0.0 if blank[row, j] else completed[row, j] - mean[j], 0.0
        for a in range(size):
            dim = lists[sparse, a]
            total = centred[i, dim]
            for j in range(0 if sparse else n_dims):
                total -= precision[dim, j] * centred[i, j]
            pull[a] = total
        for a in range(size):
            total, dim = 0.0, lists[sparse, a]
            for b in range(size):
                total += inverse[a, b] * pull[b]
            for b in range(size):
                sums[sparse, dim, lists[sparse, b]] += inverse[a, b]
            if sparse:
                for j in range(n_dims):
                    means[j] += total * covariance[dim, j]
            else:
                means[dim] = total
        for a in range(m):
            dim = lists[0, a]
            centred[i, dim], completed[row, dim] = means[dim], mean[dim] + means[dim]
        n_sparse += sparse == 1
    return centred, sums, n_sparse


@summing_kernel
def hide(given: Conditioned, dims: Ints, n_outputs: int, rows: Ints) -> tuple[Floats, Floats]:
    """`completed[rows]` as they would be with `dims` blank too, and each row's variance in the first `n_outputs`.

    The rows observe those first ones. Training on the rows as they are would leak the target into its own
    predictors, through their fills.
    """
    blank, completed, inverses = given.blank, given.completed, given.inverses
    mean, covariance, precision = given.gaussian
    n_dims, most, hidden, variances = len(precision), len(dims), completed[rows], np.zeros(len(rows))
    slots = np.full(len(blank), -1, np.int64)
    for i, row in enumerate(rows):
        slots[row] = i
    lists, scratch, pulls = np.zeros((2, n_dims), np.uint32), np.empty(n_dims), np.empty(most)
    # `spread` is the conditional covariance of the `shown` dimensions, and `carry` how their surprise moves blanks.
    across, carry, spread = np.empty((most, n_dims)), np.empty((most, n_dims)), np.empty((most, most))
    shown, places, width, m = np.empty(most, np.uint32), np.empty(n_dims, np.int64), 0, -1
    for row in given.order:
        i = slots[row]
        if i < 0:
            continue
        m, differs = _sort_dims(blank, row, lists, m)
        if differs:
            width = 0
            for dim in dims:
                shown[width] = dim
                width += not blank[row, dim]
        if differs and 2 * m > n_dims:
            for a in range(n_dims - m):
                places[lists[1, a]] = a
            for k in range(width):
                place = places[shown[k]]
                for j in range(n_dims):
                    scratch[j] = 0.0
                for a in range(n_dims - m):
                    weight = across[k, a] = inverses[
                        given.offsets[row] + _triangle(max(a, place)) + min(a, place)
                    ]
                    dim = lists[1, a]
                    for j in range(n_dims):
                        scratch[j] -= weight * covariance[dim, j]
                for other in range(width):
                    spread[k, other] = across[k, places[shown[other]]]
                for a in range(m):
                    carry[k, a] = scratch[lists[0, a]]
        elif differs:
            for k in range(width):
                for a in range(m):
                    across[k, a] = precision[shown[k], lists[0, a]]
            for k in range(width):
                first = np.uint64(given.offsets[row])
                for a in range(m):
                    total, own = 0.0, across[k, a]
                    for b in range(a):
                        total += inverses[first + np.uint64(b)] * across[k, b]
                        carry[k, b] += inverses[first + np.uint64(b)] * own
                    carry[k, a] = total + inverses[first + np.uint64(a)] * own
                    first += np.uint64(a + 1)
                for other in range(width):
                    total = precision[shown[k], shown[other]]
                    for a in range(m):
                        total -= carry[k, a] * across[other, a]
                    spread[k, other] = total
        if differs and width == 1:
            spread[0, 0] = 1.0 / spread[0, 0]
        elif differs:
            invert(spread, width, scratch)
        for k in range(width):
            total, dim = 0.0, shown[k]
            for j in range(n_dims):
                total += precision[dim, j] * (completed[row, j] - mean[j])
            pulls[k] = total
        distance = given.distances[row]
        for k in range(width):
            surprise = 0.0
            for other in range(width):
                surprise += spread[k, other] * pulls[other]
            for a in range(m):
                hidden[i, lists[0, a]] += carry[k, a] * surprise
            scratch[k], distance = surprise, distance - surprise * pulls[k]
        # The row helped to fit the Gaussian; this is the leave-one-out correction for that.
        leverage = min((1 + max(distance, 0.0)) / len(rows), _MOST_LEVERAGE)
        for k in range(width):
            hidden[i, shown[k]] -= scratch[k] / (1 - leverage)
        for k in range(n_outputs):
            variances[i] += spread[k, k]
    return hidden, variances
