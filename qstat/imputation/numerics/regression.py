"""The linear part of a DPP-MICE step: a ridge regression with interactions, and a model of its spread."""

from typing import NamedTuple, Self

import numpy as np

from qstat.arrays import Floats, Ints
from qstat.imputation.numerics.column_models import levelled
from qstat.kernels import inlined, summing_kernel

_RIDGE_A_DIMENSION, _LEAST_RIDGE, _PRODUCT_RIDGE = 0.1, 1e-4, 3.0
_ROWS_A_FREE_TERM = 20
_LEAST_SPREAD = 0.3  # of the mean absolute residual


class Terms(NamedTuple):
    dims: Ints  # the predictors
    products: Ints  # (products, 2): pairs of dimensions whose product is a term too
    outputs: Ints  # the target's dimensions
    ridge: Floats  # for `dims`, the intercept and `products`
    spread_ridge: Floats  # for `dims` and the intercept; empty for a category, whose spread is not modelled
    n_dims: int  # of the table

    @classmethod
    def of(
        cls, dims: Ints, products: Ints, outputs: Ints, units: Floats, n_rows: int, *, spread: bool
    ) -> Self:
        """`units` scales the ridge of every dimension of the table."""
        own, n_plain = np.append(units[dims], 0), len(dims) + 1
        ridge = own * (_LEAST_RIDGE * n_rows + _RIDGE_A_DIMENSION * n_plain)
        # The spread only shades the draws, so it is shrunk hard.
        spread_ridge = ridge + own * n_plain if spread else own[:0]
        ridge = np.append(ridge, _PRODUCT_RIDGE * units[products].prod(axis=1))
        return cls(dims, products, outputs, ridge, spread_ridge, len(units))


class Regression(NamedTuple):
    linear: Floats  # (outputs, terms) float32, as `linear_terms` orders them for every dimension
    fitted: Floats  # (rows, outputs) float32
    targets: Floats  # likewise
    # Slopes, intercept and floor of the absolute residual: (dimensions + 2,), or empty for a category.
    spread: Floats
    sizes: Floats  # (rows,) the absolute residual that `spread` expects


def regress(coded: Floats, rows: Ints, weights: Floats, terms: Terms) -> Regression:
    """Fit on `coded[rows]`, each with its weight."""
    design, targets = _design(coded, rows, weights, terms)
    linear, fitted, spread, sizes = _solve(design @ design.T, design, terms)
    return Regression(linear, fitted, targets, spread, sizes)


def degrees_of_freedom(coded: Floats, rows: Ints, terms: Terms) -> float:
    """The trace of the hat matrix."""
    if len(rows) > _ROWS_A_FREE_TERM * len(terms.ridge):  # Then it hardly matters.
        return len(terms.ridge)
    design = _design(coded, rows, np.ones(len(rows)), terms)[0][: len(terms.ridge)].astype(np.float64)
    gram = design @ design.T
    return float(np.trace(np.linalg.solve(gram + np.diag(terms.ridge + 1e-9), gram)))


@summing_kernel
def _design(coded: Floats, rows: Ints, weights: Floats, terms: Terms) -> tuple[Floats, Floats]:
    """(terms and then outputs, rows), times the roots of the weights; and the plain targets."""
    dims, products, outputs = terms.dims, terms.products, terms.outputs
    n_plain, n_terms = len(dims) + 1, len(terms.ridge)
    design = np.empty((n_terms + len(outputs), len(rows)), np.float32)
    targets, roots = np.empty((len(rows), len(outputs)), np.float32), design[n_plain - 1]
    places = np.empty(terms.n_dims, np.int64)
    for j in range(len(dims)):
        places[dims[j]] = j
    for i, row in enumerate(rows):
        roots[i] = np.sqrt(weights[i])
        for j in range(len(dims)):
            design[j, i] = coded[row, np.uint64(dims[j])]
        for k in range(len(outputs)):
            targets[i, k] = coded[row, outputs[k]]
            design[n_terms + k, i] = roots[i] * targets[i, k]
    for term in range(len(products)):
        first, second = design[places[products[term, 0]]], design[places[products[term, 1]]]
        own = design[n_plain + term]
        for i in range(len(rows)):
            own[i] = roots[i] * levelled(first[i]) * levelled(second[i])
    for j in range(len(dims)):
        own = design[j]
        for i in range(len(rows)):
            own[i] *= roots[i]
    return design, targets


@summing_kernel
def _solve(gram: Floats, design: Floats, terms: Terms) -> tuple[Floats, ...]:
    dims, n_dims, n_terms, n_rows = terms.dims, terms.n_dims, len(terms.ridge), design.shape[1]
    n_plain, roots, n_outputs = len(dims) + 1, design[len(dims)], len(terms.outputs)
    linear = np.zeros((n_outputs, n_dims + 1 + len(terms.products)), np.float32)
    fitted, sums = np.empty((n_rows, n_outputs), np.float32), np.empty(n_rows, np.float32)
    factor, slopes = _cholesky(gram, terms.ridge), np.empty(n_terms)
    for k in range(n_outputs):
        for j in range(n_terms):
            slopes[j] = gram[n_terms + k, j]
        _substitute(factor, slopes)
        _combine(design, slopes, n_terms, sums)
        for j in range(n_terms):
            linear[k, dims[j] if j < len(dims) else n_dims + j - len(dims)] = slopes[j]
        for i in range(n_rows):
            fitted[i, k] = sums[i] / roots[i]
    has_spread = len(terms.spread_ridge) > 0
    spread, sizes = np.zeros((n_dims + 2) * has_spread), np.empty(n_rows * has_spread)
    if has_spread:
        for i in range(n_rows):
            sums[i] = abs(design[n_terms, i] - sums[i])
        for j in range(n_plain):
            total = np.float32(0)
            for i in range(n_rows):
                total += design[j, i] * sums[i]
            slopes[j] = total
        spread[-1] = _LEAST_SPREAD * slopes[len(dims)] / gram[len(dims), len(dims)] + 1e-9
        _substitute(_cholesky(gram, terms.spread_ridge), slopes)
        _combine(design, slopes, n_plain, sums)
        for j in range(n_plain):
            spread[dims[j] if j < len(dims) else n_dims] = slopes[j]
        for i in range(n_rows):
            sizes[i] = max(sums[i] / roots[i], spread[-1])
    return linear, fitted, spread, sizes


@summing_kernel
def _cholesky(gram: Floats, ridge: Floats) -> Floats:
    """The lower factor of the leading block of `gram`, plus `ridge` on its diagonal."""
    factor = np.empty((len(ridge), len(ridge)))
    for i in range(len(ridge)):
        for j in range(i + 1):
            total = np.float64(gram[i, j])
            for k in range(j):
                total -= factor[i, k] * factor[j, k]
            # Single-precision sums can leave a dependent term's remainder a little below zero.
            factor[i, j] = (
                total / factor[j, j] if j < i else np.sqrt(max(total + ridge[i], 1e-5 * gram[i, i] + 1e-9))
            )
    return factor


@summing_kernel
def _substitute(factor: Floats, values: Floats) -> None:
    for i in range(len(factor)):
        total = values[i]
        for k in range(i):
            total -= factor[i, k] * values[k]
        values[i] = total / factor[i, i]
    for i in range(len(factor) - 1, -1, -1):
        values[i] /= factor[i, i]
        for k in range(i):
            values[k] -= factor[i, k] * values[i]


@inlined
def _combine(design: Floats, slopes: Floats, n_terms: int, sums: Floats) -> None:
    for i in range(len(sums)):
        sums[i] = 0
    for j in range(n_terms):
        slope = np.float32(slopes[j])
        for i in range(len(sums)):
            sums[i] += slope * design[j, i]
