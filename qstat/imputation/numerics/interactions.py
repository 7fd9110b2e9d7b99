"""Which products of two predictors a column's regression takes, so that draws keep the data's interactions."""

import numpy as np

from qstat.arrays import Floats, Ints
from qstat.imputation.numerics.column_models import NO_PRODUCTS, all_products

_CROSSED_COLUMNS, _ROWS_TO_CROSS = 4, 100
_SCREENED_DIMS = 32
_ROWS_A_PRODUCT, _MOST_PRODUCTS = 25, 16
_FALSE_FINDS = 1.0  # expected among the screened products


def supported_products(coded: Floats, residuals: Floats, dims: Ints, starts: Ints) -> Ints:
    """(products, 2): those of the four most relevant columns, and any other that the `residuals` call for.

    `dims` falls in relevance.
    """
    if len(coded) < _ROWS_TO_CROSS or not len(dims):
        return NO_PRODUCTS
    owners = np.searchsorted(starts, dims, side="right")
    leading = np.sort(np.unique(owners, return_index=True)[1])[:_CROSSED_COLUMNS]
    factors = coded.take(dims[:_SCREENED_DIMS], axis=1).astype(np.float64)
    factors /= np.sqrt(1 + factors**2 / 4)
    factors -= factors.mean(axis=0)
    # Score tests of all products at once, robust to a spread that varies.
    squares, scores = factors**2, np.zeros((factors.shape[1],) * 2)
    for output in residuals.T[:_CROSSED_COLUMNS, :, np.newaxis]:
        variances = squares.T @ (squares * output**2) + 1e-12
        np.maximum(scores, (factors.T @ (factors * output)) ** 2 / variances, out=scores)
    screened = leading[leading < len(scores)]
    scores[np.ix_(screened, screened)] = 0
    first, second = np.tril_indices(len(scores))
    best = np.argsort(-scores[first, second], kind="stable")[
        : min(_MOST_PRODUCTS, len(coded) // _ROWS_A_PRODUCT)
    ]
    # A chi-square passes 2 log(k) − 3 about once in k tries.
    best = best[scores[first[best], second[best]] > max(4.0, 2 * np.log(len(first) / _FALSE_FINDS) - 3)]
    return np.vstack([all_products(dims[leading]), np.column_stack([dims[first[best]], dims[second[best]]])])
