"""Kernels that condition a multivariate normal on each row's observed dimensions.

With covariance Σ, precision P and a centred row z, the blanks m given the rest o have the mean
−P_mm⁻¹ P_mo z_o, which is also Σ_mo Σ_oo⁻¹ z_o. Each row inverts the smaller block, so sparse rows are cheap.
"""

from typing import NamedTuple

import numpy as np

from qstat.arrays import Bools, Floats, Ints
from qstat.forest.lanes import DOUBLES, add_scaled
from qstat.kernels import kernel, summing_kernel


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
    offsets: Ints  # (rows,) of each row's inverted block in `inverses`; each pattern has its own
    inverses: Floats
    distances: Floats  # (rows,): zᵀ P z, scaled down by the share of dimensions that the ridge removes


@kernel
def list_dims(blank: Bools, row: int, lists: Ints) -> int:
    """List the row's blank dimensions in `lists[0]` and, if they are most, its observed ones in `lists[1]`."""
    n_dims, m, count = lists.shape[1] - 1, np.uint64(0), np.uint64(0)
    for j in range(n_dims):
        lists[0, m] = j
        m += np.uint64(blank[np.uint64(row), j])
    for j in range(n_dims if 2 * np.int64(m) > n_dims else 0):
        lists[1, count] = j
        count += np.uint64(not blank[np.uint64(row), j])
    return np.int64(m)  # type: ignore[return-value]


@kernel
def invert(matrix: Floats, size: int, pivot: Floats) -> None:
    """Invert the leading block in place by sweeps, reading its lower triangle. It must be positive definite.

    Each row of `matrix`, and `pivot`, needs `DOUBLES` cells of room beyond `size`.
    """
    stride = matrix.shape[1]
    for k in range(size):
        for j in range(size):
            pivot[j] = matrix[np.uint64(max(j, k)), np.uint64(min(j, k))]
        scale = 1.0 / pivot[k]
        for first in range(0, size, DOUBLES):
            for i in range(first, size):
                add_scaled(matrix, i * stride + first, -scale * pivot[np.uint64(i)], pivot, first)
        for j in range(size):
            matrix[np.uint64(max(j, k)), np.uint64(min(j, k))] = pivot[j] * scale
        matrix[k, k] = -scale
    for i in range(size):
        for j in range(i + 1):
            matrix[i, j] = matrix[j, i] = -matrix[i, j]


@summing_kernel
def condition(
    gaussian: Gaussian, blank: Bools, rows: Ints, offsets: Ints, inverses: Floats, completed: Floats,
    variances: Floats,
) -> tuple[Floats, Floats, int]:  # fmt: skip
    """Write the conditional means of `rows` into `completed`. If they have room, `variances` and `inverses` get
    those rows' conditional variances and inverted blocks. Successive rows with one offset have one pattern.

    Returns the centred rows with a last column of ones; the lower triangles of the sums of P_mm⁻¹ and of Σ_oo⁻¹,
    each over the rows that used it; and the number of rows that used the second.
    """
    mean, covariance, precision = gaussian
    n_dims = len(mean)
    centred, sums = np.empty((len(rows), n_dims + 1)), np.zeros((2 * n_dims, n_dims))
    lists, pull, means = np.empty((2, n_dims + 1), np.uint32), np.zeros(n_dims + DOUBLES), np.empty(n_dims)
    inverse, own = np.zeros((n_dims, n_dims // 2 + DOUBLES)), np.empty(n_dims)
    m = n_sparse = first = len(rows[:0])  # A plain 0 would have Numba compile the callees twice.
    for i in range(len(rows)):
        row = np.uint64(rows[i])
        if is_new := i == 0 or offsets[row] != offsets[rows[i - 1]]:
            m, first = list_dims(blank, rows[i], lists), i
        sparse, size = np.uint64(2 * m > n_dims), min(m, n_dims - m)
        if is_new:
            for a in range(size):
                for b in range(a + 1):
                    one, other = lists[sparse, a], lists[sparse, b]
                    inverse[a, b] = covariance[one, other] if sparse else precision[one, other]
            invert(inverse, size, pull)
            for a in range(size if len(inverses) else 0):
                for b in range(size):
                    inverses[np.uint64(offsets[row] + a * size + b)] = inverse[a, b]
            for k in range(m if len(variances) else 0):
                total = covariance[lists[0, k], lists[0, k]] if sparse else inverse[k, k]
                for a in range(size if sparse else 0):
                    pull[a] = covariance[lists[0, k], lists[1, a]]
                for a in range(size if sparse else 0):
                    for b in range(size):
                        total -= pull[a] * inverse[a, b] * pull[b]
                own[k] = total
        if i == len(rows) - 1 or offsets[row] != offsets[rows[i + 1]]:
            for a in range(size):
                for b in range(a + 1):
                    sums[sparse * np.uint64(n_dims) + lists[sparse, a], lists[sparse, b]] += (
                        i + 1 - first
                    ) * inverse[a, b]
        for k in range(m if len(variances) else 0):
            variances[row, lists[0, k]] = own[k]
        for j in range(n_dims):
            centred[i, j], means[j] = completed[row, j] - mean[j], 0.0
        for a in range(m):
            centred[i, lists[0, a]] = 0.0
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
            if sparse:
                for j in range(n_dims):
                    means[j] += total * covariance[dim, j]
            else:
                means[dim] = total
        for a in range(m):
            dim = lists[0, a]
            centred[i, dim], completed[row, dim] = means[dim], mean[dim] + means[dim]
        centred[i, n_dims], n_sparse = 1.0, n_sparse + (sparse == 1)
    return centred, sums, n_sparse
