"""From a data matrix to the eigenvectors that a k-DPP samples on."""

import numpy as np
from numpy.typing import ArrayLike

from qstat.arrays import Floats, Ints
from qstat.errors import InputError, check_count
from qstat.kernels import kernel, threads


def spectrum(X: ArrayLike, k: int | None) -> tuple[Floats, Floats, int]:
    """The non-zero eigenvalues of X Xᵀ over the largest, falling; their eigenvectors; and a checked k."""
    try:
        matrix = np.asarray(X, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"X must hold numbers only ({error}).") from error
    if matrix.ndim != 2 or matrix.size == 0:
        raise InputError(f"X must be a matrix with rows and columns; its shape is {matrix.shape}.")
    if not np.isfinite(matrix).all():
        row, column = np.argwhere(~np.isfinite(matrix))[0]
        raise InputError(f"X holds {matrix[row, column]} in row {row + 1}, column {column + 1}.")
    with threads(1):  # So that draws do not depend on the number of BLAS threads.
        vectors, singular, _ = np.linalg.svd(matrix, full_matrices=False)
    rank = int((singular > singular[0] * (max(matrix.shape) * np.finfo(float).eps)).sum())
    k = max(rank, 1) if k is None else check_count("k", k)
    if k > rank:
        raise InputError(f"k is {k}, above the rank of X, {rank}: every set of {k} rows has probability 0.")
    return (singular[:rank] / singular[0]) ** 2, vectors[:, :rank], k


@kernel
def choose_eigenvectors(values: Floats, k: int, uniforms: Floats) -> Ints:
    """For each row of `uniforms`, k eigenvalue numbers, drawn in proportion to their product."""
    rank = len(values)
    logs = np.log(values)
    # Elementary symmetric polynomials of the first n values, as logs: their range overflows a double.
    polynomial = np.full((k + 1, rank + 1), -np.inf)
    polynomial[0] = 0.0
    for size in range(1, k + 1):
        for n in range(size, rank + 1):
            polynomial[size, n] = np.logaddexp(
                polynomial[size, n - 1], logs[n - 1] + polynomial[size - 1, n - 1]
            )
    chosen = np.empty((len(uniforms), k), np.int64)
    for draw in range(len(uniforms)):
        size = k
        for n in range(rank, 0, -1):
            if size == 0:
                break
            chance = np.exp(logs[n - 1] + polynomial[size - 1, n - 1] - polynomial[size, n])
            if size == n or uniforms[draw, n - 1] < chance:
                size -= 1
                chosen[draw, size] = n - 1
    return chosen
