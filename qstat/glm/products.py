"""Weighted cross-products of a model's columns, which take most of a fit's time."""

import numpy as np
from scipy import sparse

from qstat.arrays import Floats, Ints
from qstat.glm.matrix import blocks
from qstat.kernels import kernel, summing_kernel

# BLAS spends longer on packing so few columns than on multiplying them.
_FEW_COLUMNS = 64
_RUN = 512


@summing_kernel
def _add_products(columns: Floats, weights: Floats, first: int, last: int, total: Floats) -> None:
    """In tiles of 2 × 4 sums, which stay in registers. `total` has room for tiles that pass its edge."""
    edge = len(columns) - 1
    for start in range(first, last, _RUN):
        stop = min(start + _RUN, last)
        run = weights[start:stop]
        for a in range(0, edge + 1, 2):
            x0, x1 = columns[a, start:stop], columns[min(a + 1, edge), start:stop]
            for b in range(0, a + 2, 4):
                y0, y1 = columns[b, start:stop], columns[min(b + 1, edge), start:stop]
                y2, y3 = columns[min(b + 2, edge), start:stop], columns[min(b + 3, edge), start:stop]
                s0 = s1 = s2 = s3 = t0 = t1 = t2 = t3 = 0.0
                for i in range(len(run)):
                    u, v = x0[i] * run[i], x1[i] * run[i]
                    s0, s1, s2, s3 = s0 + u * y0[i], s1 + u * y1[i], s2 + u * y2[i], s3 + u * y3[i]
                    t0, t1, t2, t3 = t0 + v * y0[i], t1 + v * y1[i], t2 + v * y2[i], t3 + v * y3[i]
                for j, (upper, lower) in enumerate(((s0, t0), (s1, t1), (s2, t2), (s3, t3))):
                    total[a, b + j] += upper
                    total[a + 1, b + j] += lower
    for a in range(edge + 1):
        for b in range(a):
            total[b, a] = total[a, b]


def gram(columns: Floats, weights: Floats) -> Floats:
    """columns · diag(weights) · columnsᵀ, for `columns` of shape (k, rows)."""
    size, n_rows = columns.shape
    if size <= _FEW_COLUMNS:
        total, weights = np.zeros((size + 1, size + 3)), np.ascontiguousarray(weights)
        for rows in blocks(n_rows):
            _add_products(columns, weights, rows.start, min(rows.stop, n_rows), total)
        return total[:size, :size]
    total, roots = np.zeros((size, size)), np.sqrt(np.abs(weights))
    for rows in blocks(n_rows, min(size, _FEW_COLUMNS)):
        scaled = columns[:, rows] * roots[rows]
        falling = scaled[:, weights[rows] < 0]
        total += scaled @ scaled.T
        if falling.size:
            total -= 2 * falling @ falling.T
    return total


@kernel
def _add_level_sums(
    columns: Floats, starts: Ints, levels: Ints, weights: Floats, first: int, sums: Floats, totals: Floats
) -> None:
    # Unsigned places spare each access the check for a negative one.
    width = np.uint64(len(columns))
    for i in range(np.uint64(len(weights))):
        weight, row = weights[i], np.uint64(first) + i
        begin = np.uint64(starts[row])
        for cell in range(begin, np.uint64(starts[row + np.uint64(1)])):
            level = np.uint64(levels[cell])
            totals[level] += weight
            for j in range(width):
                sums[level, j] += weight * columns[j, row]
            for earlier in range(begin, cell):
                sums[level, width + np.uint64(levels[earlier])] += weight


def level_sums(
    columns: Floats, cells: sparse.csr_array, n_narrow: int, weights: Floats
) -> tuple[Floats, Floats]:
    """Each indicator's products with `columns` and with the indicators before it, and with itself.

    Only the first `n_narrow` indicators are ever before another in a row.
    """
    sums, totals = np.zeros((cells.shape[1], len(columns) + n_narrow)), np.zeros(cells.shape[1])
    for rows in blocks(len(weights), len(columns) // 16):
        _add_level_sums(columns, cells.indptr, cells.indices, weights[rows], rows.start, sums, totals)
    return sums, totals
