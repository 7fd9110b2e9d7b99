"""Fitted column models, packed so that one kernel call applies several of them."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from qstat.arrays import Floats, Ints, Whole
from qstat.forest.trees import Trees, add_leaves
from qstat.kernels import inlined, kernel, summing_kernel

NO_PRODUCTS = np.empty((0, 2), np.int64)
# A cut that moved after its tree was grown could send all the rows of one first fill to the wrong leaf.
CUT_BITS = 7
_ROWS_OF_TERMS = 64  # at a time, so that they stay in the cache


class ColumnModel(NamedTuple):
    """One column's outputs from a coded row: a linear part plus the sum of a forest's leaves."""

    column: int
    linear: Floats  # (outputs, terms) float32, as `linear_terms` orders them for every dimension
    trees: Trees
    products: Ints = NO_PRODUCTS
    case: int = 1  # A column may have several models. Each fills the cells of its own case.


class PackedModels(NamedTuple):
    """The arrays of several `ColumnModel`s, end to end. Each `*_starts` has one more entry than `columns`."""

    columns: Ints
    cases: Ints
    output_starts: Ints  # into `linear`
    tree_starts: Ints  # into `roots`
    node_starts: Ints  # into `feature`, `threshold` and `jump`
    value_starts: Ints  # into `value`
    linear: Floats
    roots: Ints
    feature: Ints
    threshold: Floats
    jump: Ints
    value: Floats  # flattened
    products: Ints  # shared by the models


def pack(models: Sequence[ColumnModel]) -> PackedModels:
    if len(models) == 1:  # MICE packs thousands of these.
        ((column, linear, (roots, feature, threshold, jump, value), products, case),) = models
        small = np.array([column, case, 0, len(linear), 0, len(roots), 0, len(jump), 0, value.size], np.int64)
        places = small[:1], small[1:2], small[2:4], small[4:6], small[6:8], small[8:]
        return PackedModels(*places, linear, roots, feature, threshold, jump, value.ravel(), products)
    forests = [model.trees for model in models]
    parts = [
        (model.linear, trees.roots, trees.feature, trees.threshold, trees.jump, trees.value.ravel())
        for model, trees in zip(models, forests, strict=True)
    ]
    sizes = [(len(linear), len(roots), len(jump), len(value)) for linear, roots, _, _, jump, value in parts]
    starts = np.cumsum([(0, 0, 0, 0), *sizes], axis=0, dtype=np.int64).T.copy()
    arrays = map(np.concatenate, zip(*parts, strict=True))
    columns, cases = np.array([(model.column, model.case) for model in models], np.int64).T.copy()
    return PackedModels._make([columns, cases, *starts, *arrays, models[0].products])


def rounded(models: PackedModels) -> PackedModels:
    """With thresholds and leaves to about two digits, which is far finer than their errors."""
    return models._replace(threshold=to_bits(models.threshold, CUT_BITS), value=to_bits(models.value, 4))


def to_bits(numbers: Floats, n_bits: int) -> Floats:
    """Rounded to half precision, and then to that many of its ten binary places."""
    step = np.uint16(1 << (10 - n_bits))
    bits = (numbers.astype(np.float16).view(np.uint16) + step // 2) & ~(step - np.uint16(1))
    return bits.view(np.float16).astype(np.float32)


@cache
def no_trees(n_outputs: int) -> Trees:
    nodes = np.empty(0, np.uint32)
    return Trees(
        np.empty(0, np.int64), nodes, np.empty(0, np.float32), nodes, np.empty((0, n_outputs), np.float32)
    )


def all_products(dims: Ints) -> Ints:
    """(products, 2): every pair of `dims`, squares included."""
    pairs = [(first, second) for place, first in enumerate(dims) for second in dims[: place + 1]]
    return np.array(pairs, np.int64).reshape(-1, 2)


@inlined
def levelled(factor: float) -> float:
    """Factors level off at two SDs, so that products do not run away in the tails."""
    return factor / np.sqrt(np.float32(1) + factor * factor / np.float32(4))


@kernel
def linear_terms(coded: Floats, rows: Ints, dims: Ints, products: Ints) -> Floats:
    """`coded[rows][:, dims]`, a one, and the product of each pair of dimensions in `products`."""
    n_dims = len(dims)
    terms = np.empty((len(rows), n_dims + 1 + len(products)))
    for i, row in enumerate(rows):
        for j in range(n_dims):
            terms[i, j] = coded[row, np.uint64(dims[j])]
        terms[i, n_dims] = 1.0
        for term in range(len(products)):
            first, second = coded[row, products[term, 0]], coded[row, products[term, 1]]
            terms[i, n_dims + 1 + term] = levelled(first) * levelled(second)
    return terms


@summing_kernel
def add_linear(linear: Floats, terms: Floats, out: Floats) -> None:
    """out += terms @ linear.T. BLAS would make a row's sum depend on the number of rows."""
    for i in range(len(terms)):
        for k in range(len(linear)):
            total = 0.0
            for j in range(terms.shape[1]):
                total += linear[k, j] * terms[i, j]
            out[i, k] += total


@kernel
def predict_rows(models: PackedModels, model: Whole, n_dims: Whole, coded: Floats, rows: Ints) -> Floats:
    """(rows, outputs): what one of the models predicts for `coded[rows]`."""
    nodes = slice(models.node_starts[model], models.node_starts[model + 1])
    linear = models.linear[models.output_starts[model] : models.output_starts[model + 1]]
    value = models.value[models.value_starts[model] : models.value_starts[model + 1]]
    trees = Trees(
        models.roots[models.tree_starts[model] : models.tree_starts[model + 1]],
        models.feature[nodes],
        models.threshold[nodes],
        models.jump[nodes],
        value.reshape(len(value) // len(linear), len(linear)),
    )
    predicted = np.zeros((len(rows), len(linear)), np.float32)
    add_leaves(trees, coded, rows, np.empty((0, 0), np.uint8), predicted)
    # A MissForest's linear part reads only the column's own dimensions.
    dims, slopes, count = np.empty(linear.shape[1], np.int64), np.zeros(linear.shape, np.float32), 0
    for term in range(linear.shape[1]):
        is_used = term >= n_dims
        for k in range(len(linear)):
            slopes[k, count] = linear[k, term]
            is_used |= linear[k, term] != 0
        dims[count] = term
        count += 1 if is_used else 0
    dims = dims[: count - 1 - len(models.products)]
    for first in range(0, len(rows), _ROWS_OF_TERMS):
        terms = linear_terms(coded, rows[first : first + _ROWS_OF_TERMS], dims, models.products)
        add_linear(slopes, terms, predicted[first:])
    return predicted


@kernel
def predict(
    models: PackedModels, chosen: Ints, starts: Ints, cases: Ints, origins: Ints, before: Floats, after: Floats
) -> None:  # fmt: skip
    """Write what the `chosen` models predict from `before` into their cells of `after`.

    `cases` is (columns, rows), and `origins` has the place there of each row of `before`. Nothing is written
    until all is predicted, so `before` and `after` may be one array.
    """
    room = 0
    for model in chosen:
        column, case, count = np.uint64(models.columns[model]), models.cases[model], 0
        for origin in origins:
            count += cases[column, np.uint64(origin)] == case
        room += count * int(models.output_starts[model + 1] - models.output_starts[model])
    rows, places, values = (
        np.empty(len(origins) + 1, np.int64),
        np.empty(room, np.int64),
        np.empty(room, np.float32),
    )
    done = 0
    for model in chosen:
        column, case, count = np.uint64(models.columns[model]), models.cases[model], 0
        for row in range(len(origins)):
            rows[np.uint64(count)] = row
            count += cases[column, np.uint64(origins[row])] == case
        predicted = predict_rows(models, model, starts[-1], before, rows[:count])
        for k in range(predicted.shape[1]):
            for i in range(count):
                places[done + i], values[done + i] = (
                    rows[i] * after.shape[1] + starts[column] + k,
                    predicted[i, k],
                )
            done += count
    cells = after.reshape(after.size)
    for i in range(room):
        cells[places[i]] = values[i]
