"""The model matrix as orthonormal columns, in which every later solve is well conditioned."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_triangular

from qstat.arrays import Bools, Floats

# R's `lm` takes a column as collinear at this share of its length.
_COLLINEAR = 1e-7
_BLOCK_ROWS = 2048


def blocks(n_rows: int) -> Iterator[slice]:
    """Runs of rows whose work arrays stay in the processor's cache."""
    return (slice(start, start + _BLOCK_ROWS) for start in range(0, n_rows, _BLOCK_ROWS))


def gram(columns: Floats, weights: Floats) -> Floats:
    """columns · diag(weights) · columnsᵀ, for `columns` of shape (k, rows) and weights of 0 or more."""
    total = np.zeros((len(columns), len(columns)))
    roots = np.sqrt(weights)
    for rows in blocks(len(weights)):
        scaled = columns[:, rows] * roots[rows]
        total += scaled @ scaled.T
    return total


@dataclass(frozen=True)
class Basis:
    columns: Floats
    """(k, rows): ones if there is an intercept, then ((X − center) · transform)ᵀ."""
    center: Floats
    spread: Floats
    transform: Floats
    intercept: bool
    collinear: dict[int, list[int]]
    """For each column of X that is left out, the earlier columns that determine it."""

    def columns_along(self, step: Floats) -> Bools:
        """Which columns of X take part in a step of the basis' coefficients."""
        share = np.abs(self.transform @ step[int(self.intercept) :]) * self.spread
        return share > 1e-3 * share.max(initial=0)


def orthonormalise(matrix: Floats, weights: Floats, intercept: bool) -> Basis:
    n_rows, width = matrix.shape
    shares = weights / weights.sum()
    center = shares @ matrix if intercept else np.zeros(width)
    roots = np.sqrt(shares)[:, None]
    moments = np.zeros((width, width))
    for rows in blocks(n_rows):
        scaled = (matrix[rows] - center) * roots[rows]
        moments += scaled.T @ scaled
    spread = np.sqrt(np.diag(moments))
    scale = np.divide(1, spread, out=np.zeros(width), where=spread > 1e-11 * np.abs(center))

    collinear: dict[int, list[int]] = {}
    correlation = moments * np.outer(scale, scale)
    if np.linalg.eigvalsh(correlation).min(initial=1) > 1e-7:
        triangle = np.linalg.cholesky(correlation).T
    else:
        # Squaring the matrix has lost the digits that tell close columns from collinear ones.
        factor = np.linalg.qr((matrix - center) * scale * roots, mode="r")
        triangle, collinear = _independent_columns(factor)
    kept = [column for column in range(width) if column not in collinear]
    transform = np.zeros((width, len(kept)))
    if kept:
        transform[kept] = scale[kept, None] * solve_triangular(triangle, np.eye(len(kept)))

    columns = np.empty((intercept + len(kept), n_rows))
    columns[: int(intercept)] = 1
    for rows in blocks(n_rows):
        np.matmul(transform.T, (matrix[rows] - center).T, out=columns[int(intercept) :, rows])
    return Basis(columns, center, spread, transform, intercept, collinear)


def _independent_columns(factor: Floats) -> tuple[Floats, dict[int, list[int]]]:
    """Gram–Schmidt from left to right, so that the later of two collinear columns is left out."""
    size = len(factor)
    axes, triangle = np.zeros((size, size)), np.zeros((size, size))
    kept: list[int] = []
    collinear = {}
    for index, column in enumerate(factor.T):
        rank = len(kept)
        along = axes[:rank] @ column
        rest = column - along @ axes[:rank]
        rest -= (axes[:rank] @ rest) @ axes[:rank]
        length = np.linalg.norm(rest)
        if length > _COLLINEAR:
            axes[rank], triangle[:rank, rank], triangle[rank, rank] = rest / length, along, length
            kept.append(index)
        else:
            parts = solve_triangular(triangle[:rank, :rank], along) if rank else along
            collinear[index] = [kept[i] for i in np.flatnonzero(np.abs(parts) > 1e-6)]
    return triangle[: len(kept), : len(kept)], collinear
