"""The linear part of a DPP-MICE step: a ridge regression with interactions, and a model of its spread."""

from typing import NamedTuple

import numpy as np

from qstat.arrays import Floats, Ints
from qstat.imputation.sweeps import linear_terms

_CROSSED_COLUMNS, _ROWS_TO_CROSS = 4, 100
_RIDGE_A_DIMENSION, _LEAST_RIDGE, _PRODUCT_RIDGE = 0.1, 1e-4, 3.0
_LEAST_SPREAD = 0.3  # of the mean absolute residual


class Regression(NamedTuple):
    slopes: Floats  # (terms, outputs), as `linear_terms` orders them
    fitted: Floats  # (rows, outputs)
    spread: Floats  # (dimensions + 2,): slopes, intercept and floor of the absolute residual; empty for a category
    optimism: float  # terms over rows


def crossed_dims(relevance: Floats, starts: Ints, column: int, n_rows: int) -> Ints:
    """The most relevant dimension of each of the columns that matter most to `column`."""
    owners = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
    ranked = np.argsort(-relevance, kind="stable")
    ranked = ranked[owners[ranked] != column]
    firsts = np.sort(np.unique(owners[ranked], return_index=True)[1])
    return ranked[firsts[: _CROSSED_COLUMNS if n_rows >= _ROWS_TO_CROSS else 0]]


def regress(
    described: Floats, targets: Floats, block: slice, units: Floats, crossed: Ints, *, is_number: bool
) -> Regression:
    """Regress `targets` on the dimensions outside `block`. A number is refitted, weighted by its spread."""
    n_rows, n_dims = len(described), len(units)
    terms = linear_terms(described, np.arange(n_rows), n_dims, crossed)
    terms[:, block] = 0
    ridge = np.full(terms.shape[1], _PRODUCT_RIDGE)
    ridge[:n_dims], ridge[n_dims] = units * (_LEAST_RIDGE * n_rows + _RIDGE_A_DIMENSION * n_dims), 0
    penalty = np.diag(ridge)
    gram = terms.T @ terms + penalty
    slopes, spread = np.linalg.solve(gram, terms.T @ targets), np.empty(0)
    if is_number:
        sizes, plain = np.abs(targets - terms @ slopes)[:, 0], terms[:, : n_dims + 1]
        # This model only shades the draws, so it is shrunk hard.
        steadied = gram[: n_dims + 1, : n_dims + 1] + np.diag(np.append(units * n_dims, 0))
        spread = np.append(np.linalg.solve(steadied, sizes @ plain), _LEAST_SPREAD * sizes.mean() + 1e-9)
        weights = 1 / np.maximum(plain @ spread[:-1], spread[-1])[:, np.newaxis]
        weights /= weights.mean()
        weighted = terms * weights
        slopes = np.linalg.solve(weighted.T @ weighted + penalty, weighted.T @ (targets * weights))
    n_terms = terms.shape[1] - (block.stop - block.start)
    return Regression(slopes, (terms @ slopes).astype(np.float32), spread, n_terms / n_rows)
