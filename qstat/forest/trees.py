"""Grown trees as flat arrays, and prediction from them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from qstat.arrays import Floats, Ints, Whole
from qstat.kernels import kernel

_ROWS_A_PASS = 2048


class Trees(NamedTuple):
    roots: Ints  # (trees,) int64
    feature: Ints  # (nodes,) uint32
    threshold: Floats  # (nodes,) float32; larger values go right, and a leaf's is infinite
    jump: Ints  # (nodes,) uint32, the distance to the left child, which the right one follows; 0 at a leaf
    value: Floats  # (nodes, outputs) float32


def join(parts: Sequence[Trees]) -> Trees:
    if len(parts) == 1:
        return parts[0]
    starts = np.cumsum([0, *(len(part.jump) for part in parts)])
    roots = np.concatenate([part.roots + start for part, start in zip(parts, starts, strict=False)])
    return Trees(roots, *(np.concatenate(arrays) for arrays in list(zip(*parts, strict=True))[1:]))


@kernel
def _add_leaves(
    trees: Trees, root: int, features: Floats, rows: Ints, nodes: Ints, count: Whole, out: Floats
) -> None:
    """Add to `out` the leaf of each of `rows[:count]`, using both lists up.

    All rows step down a level together, so that their loads overlap, and rows at a leaf move to the back.
    """
    feature, threshold, jump, value = trees.feature, trees.threshold, trees.jump, trees.value
    for i in range(count):
        nodes[0, i] = root
    active, done = np.uint64(count), np.uint64(0)
    while active:
        kept = np.uint64(0)
        for i in range(active):
            row, node = rows[0, i], nodes[0, i]
            child = np.uint32(node + jump[node] + (features[row, feature[node]] > threshold[node]))
            rows[0, kept] = rows[1, done] = row
            nodes[0, kept] = nodes[1, done] = child
            at_leaf = np.uint64(jump[child] == 0)
            kept, done = kept + np.uint64(1) - at_leaf, done + at_leaf
        active = kept
    if value.shape[1] == 1:
        for i in range(count):
            out[rows[1, i], 0] += value[nodes[1, i], 0]
    else:
        for i in range(count):
            for k in range(value.shape[1]):
                out[rows[1, i], k] += value[nodes[1, i], k]


@kernel
def sum_leaves(trees: Trees, features: Floats, rows: Ints) -> Floats:
    """The sum over trees for `features[rows]`: (len(rows), outputs) float32. Rows do not affect each other."""
    out = np.zeros((len(rows), trees.value.shape[1]), np.float32)
    slots, nodes = np.empty((2, _ROWS_A_PASS), np.uint32), np.empty((2, _ROWS_A_PASS), np.uint32)
    for start in range(0, len(rows), _ROWS_A_PASS):
        block = features[rows[start : start + _ROWS_A_PASS]]
        for root in trees.roots:
            for i in range(len(block)):
                slots[0, i] = i
            _add_leaves(trees, root, block, slots, nodes, len(block), out[start:])
    return out


@kernel
def out_of_bag(trees: Trees, features: Floats, counts: Ints) -> tuple[Floats, Ints]:
    """Each row's mean over the trees that did not train on it (0 if none), and how many those are."""
    n_rows = len(features)
    out, votes = np.zeros((n_rows, trees.value.shape[1]), np.float32), np.zeros(n_rows, np.int32)
    slots, nodes = np.empty((2, n_rows + 1), np.uint32), np.empty((2, n_rows + 1), np.uint32)
    for tree in range(len(counts)):
        count = np.uint64(0)
        for row in range(n_rows):
            slots[0, count] = row
            count += np.uint64(counts[tree, row] == 0)
            votes[row] += counts[tree, row] == 0
        _add_leaves(trees, trees.roots[tree], features, slots, nodes, np.int64(count), out)
    for row in range(n_rows):
        for k in range(out.shape[1]):
            out[row, k] /= max(votes[row], 1)
    return out, votes


@kernel
def relative_error(predicted: Floats, targets: Floats) -> float:
    """Root squared error, over that of the targets' mean."""
    errors = spread = 0.0
    for k in range(targets.shape[1]):
        total = squares = 0.0
        for i in range(len(targets)):
            errors += (predicted[i, k] - targets[i, k]) ** 2
            total, squares = total + targets[i, k], squares + np.float64(targets[i, k]) ** 2
        spread += squares - total * total / len(targets)
    return np.sqrt(errors / spread) if spread > 1e-9 else 0.0
