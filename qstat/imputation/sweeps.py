"""Fitted column models, packed so that one kernel call applies several of them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from qstat.arrays import Bools, Floats, Ints
from qstat.forest.trees import Trees, sum_leaves
from qstat.kernels import kernel, summing_kernel

_ROWS_OF_TERMS = 64  # at a time, so that they stay in the cache


class Step(NamedTuple):
    """One column's outputs from a coded row: a linear part plus the sum of a forest's leaves."""

    column: int
    linear: Floats  # (outputs, terms) float32, as `linear_terms` orders them
    trees: Trees
    crossed: Ints = np.empty(0, np.int64)


class Sweep(NamedTuple):
    """Steps that all read the table as it was before any of them."""

    columns: Ints  # (steps,)
    bounds: Ints  # (steps + 1, 4): where each step starts in `linear`, `roots`, the node arrays and `value`
    linear: Floats
    roots: Ints
    feature: Ints
    threshold: Floats
    jump: Ints
    value: Floats  # flattened
    crossed: Ints  # shared by the steps


def pack(steps: Sequence[Step]) -> Sweep:
    parts = [(step.linear, *step.trees[:-1], step.trees.value.ravel()) for step in steps]
    sizes = [(len(s.linear), len(s.trees.roots), len(s.trees.jump), s.trees.value.size) for s in steps]
    bounds = np.cumsum([(0, 0, 0, 0), *sizes], axis=0, dtype=np.int64)
    arrays = parts[0] if len(parts) == 1 else map(np.concatenate, zip(*parts, strict=True))
    return Sweep._make(
        [np.array([step.column for step in steps], np.int64), bounds, *arrays, steps[0].crossed]
    )


@kernel
def linear_terms(coded: Floats, rows: Ints, dims: Ints, crossed: Ints) -> Floats:
    """`coded[rows][:, dims]`, a one, and every product of two `crossed` dimensions."""
    n_dims = len(dims)
    terms, bounded = (
        np.empty((len(rows), n_dims + 1 + len(crossed) * (len(crossed) + 1) // 2)),
        np.empty(len(crossed)),
    )
    for i, row in enumerate(rows):
        for j in range(n_dims):
            terms[i, j] = coded[row, np.uint64(dims[j])]
        terms[i, n_dims], term = 1.0, n_dims + 1
        for a in range(len(crossed)):
            # Factors level off at two SDs, so that products do not run away in the tails.
            bounded[a] = coded[row, crossed[a]] / np.sqrt(1 + coded[row, crossed[a]] ** 2 / 4)
            for b in range(a + 1):
                terms[i, term] = bounded[a] * bounded[b]
                term += 1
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
def predict(sweep: Sweep, steps: Ints, starts: Ints, blank: Bools, before: Floats, after: Floats) -> None:
    """Write what `steps` predict from `before` into the blanks of `after`. `blank` is (columns, rows).

    Nothing is written until all is predicted, so the two may be one array.
    """
    found, dims = [], np.arange(starts[-1])
    for step in steps:
        rows = np.empty(len(before) + 1, np.int64)
        column, count = sweep.columns[step], 0
        for row in range(len(before)):
            rows[count] = row
            count += blank[column, row]
        low, high = sweep.bounds[step], sweep.bounds[step + 1]
        nodes, n_outputs = slice(low[2], high[2]), high[0] - low[0]
        value = sweep.value[low[3] : high[3]].reshape(high[2] - low[2], n_outputs)
        trees = Trees(
            sweep.roots[low[1] : high[1]],
            sweep.feature[nodes],
            sweep.threshold[nodes],
            sweep.jump[nodes],
            value,
        )
        predicted = sum_leaves(trees, before, rows[:count])
        for first in range(0, count, _ROWS_OF_TERMS):
            terms = linear_terms(
                before, rows[first : min(first + _ROWS_OF_TERMS, count)], dims, sweep.crossed
            )
            add_linear(sweep.linear[low[0] : high[0]], terms, predicted[first:])
        found.append((starts[column], rows, predicted))
    for start, rows, predicted in found:
        for i in range(len(predicted)):
            for k in range(predicted.shape[1]):
                after[rows[i], start + k] = predicted[i, k]
