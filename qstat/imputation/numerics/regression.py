"""The linear part of a DPP-MICE step: a ridge regression with interactions, and a model of its spread."""

from typing import NamedTuple

import numpy as np

from qstat.arrays import Floats, Ints
from qstat.imputation.numerics.column_models import linear_terms

_RIDGE_A_DIMENSION, _LEAST_RIDGE, _PRODUCT_RIDGE = 0.1, 1e-4, 3.0
_LEAST_SPREAD = 0.3  # of the mean absolute residual


class Predictors(NamedTuple):
    dims: Ints
    products: Ints  # (products, 2): pairs of dimensions whose product is a term too
    units: Floats  # of the ridge, for every dimension of the table


class Regression(NamedTuple):
    slopes: Floats  # (terms, outputs), as `linear_terms` orders them for every dimension
    fitted: Floats  # (rows, outputs)
    # Slopes, intercept and floor of the absolute residual: (dimensions + 2,), or empty for a category.
    spread: Floats
    optimism: float  # terms over rows


def regress(coded: Floats, targets: Floats, predictors: Predictors, *, is_number: bool) -> Regression:
    """A number is fitted twice, the second time with each row weighted by its spread."""
    dims, products, units = predictors
    n_rows, n_plain = len(coded), len(dims) + 1
    terms = linear_terms(coded, np.arange(n_rows), dims, products)
    ridge = np.full(terms.shape[1], _PRODUCT_RIDGE)
    ridge[:n_plain] = np.append(units[dims], 0) * (_LEAST_RIDGE * n_rows + _RIDGE_A_DIMENSION * n_plain)
    penalty = np.diag(ridge)
    gram = terms.T @ terms + penalty
    slopes, spread = np.linalg.solve(gram, terms.T @ targets), np.zeros((len(units) + 2) * is_number)
    places = np.append(dims, len(units) + np.arange(len(ridge) - len(dims)))
    if is_number:
        sizes, plain = np.abs(targets - terms @ slopes)[:, 0], terms[:, :n_plain]
        # This model only shades the draws, so it is shrunk hard.
        steadied = gram[:n_plain, :n_plain] + np.diag(np.append(units[dims], 0) * n_plain)
        spread[places[:n_plain]] = shading = np.linalg.solve(steadied, sizes @ plain)
        spread[-1] = _LEAST_SPREAD * sizes.mean() + 1e-9
        weights = 1 / np.maximum(plain @ shading, spread[-1])[:, np.newaxis]
        weights /= weights.mean()
        weighted = terms * weights
        slopes = np.linalg.solve(weighted.T @ weighted + penalty, weighted.T @ (targets * weights))
    all_slopes = np.zeros((places[-1] + 1, targets.shape[1]))
    all_slopes[places] = slopes
    return Regression(all_slopes, (terms @ slopes).astype(np.float32), spread, len(ridge) / n_rows)
