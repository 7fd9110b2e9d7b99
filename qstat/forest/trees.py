"""Grown trees as flat arrays, and prediction from them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from qstat.arrays import Floats, Ints
from qstat.kernels import inlined, kernel

_ROWS_A_PASS = 1024
_FIRST_LEVELS, _LATER_LEVELS = 8, 3
_NONE = np.uint64(0)


class Growth(NamedTuple):
    min_leaf: int
    min_split: int  # Smaller nodes become leaves.
    max_depth: int
    tries: int  # Features at a node for exact splits; blocks of features for random ones.
    lead: int  # Blocks of features that every random split tries.
    cut_bits: int = 0  # If given, random cuts have this many binary places, in half precision.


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


def trimmed(arrays: Sequence[Any]) -> Trees:
    """What a growing kernel returned, without its unused room."""
    return Trees._make(array.copy() for array in arrays[: len(Trees._fields)])


@inlined
def most_nodes(n_rows: int, growth: Growth) -> int:
    """Trees have about 3 nodes for each `min_split` rows. Only cuts that peel off a row at a time reach 8."""
    return min(2 * (n_rows // growth.min_leaf), 8 * n_rows // growth.min_split) + 1


@inlined
def room_for(counts: Ints, growth: Growth) -> tuple[int, int]:
    """The most nodes of a forest, and the most rows of one tree."""
    room = most = 0
    for tree in range(len(counts)):
        size = 0
        for row in range(counts.shape[1]):
            size += counts[tree, row]
        room, most = room + most_nodes(size, growth), max(most, size)
    return room, most


@kernel
def add_leaves(trees: Trees, features: Floats, rows: Ints, skipped: Ints, out: Floats) -> None:
    """Add each tree's leaf for `features[rows]` to `out`, but not where `skipped[tree]` counts the row.

    All rows step down a level together, so that their loads overlap. One at a leaf stays there, and those are
    dropped only every few levels, which takes longer than a step.
    """
    roots, feature, threshold, jump, value = trees
    cells, width = features.reshape(features.size), np.uint64(features.shape[1])
    room = min(len(rows), _ROWS_A_PASS) + 1
    offsets, listed, places = np.empty(room, np.int64), np.empty(room, np.uint32), np.empty(room, np.uint32)
    nodes, leaves = np.empty(room, np.uint32), np.empty(room, np.uint32)
    for start in range(0, len(rows), _ROWS_A_PASS):
        for tree in range(len(roots)):
            count = _NONE
            for i in range(np.uint64(start), np.uint64(min(start + _ROWS_A_PASS, len(rows)))):
                listed[count] = i
                count += np.uint64(len(skipped) == 0 or skipped[tree, i] == 0)
            for i in range(count):
                nodes[i], places[i], offsets[i] = roots[tree], i, np.uint64(rows[listed[i]]) * width
            active, levels = count, _FIRST_LEVELS
            while active:
                for _ in range(levels):
                    for i in range(active):
                        node = nodes[i]
                        right = cells[np.uint64(offsets[i]) + feature[node]] > threshold[node]
                        nodes[i] = node + jump[node] + np.uint32(right)
                kept, levels = _NONE, _LATER_LEVELS
                for i in range(active):
                    node, place = nodes[i], places[i]
                    nodes[kept], places[kept], offsets[kept], leaves[place] = node, place, offsets[i], node
                    kept += np.uint64(jump[node] != 0)
                active = kept
            for k in range(value.shape[1]):
                for i in range(count):
                    out[listed[i], k] += value[leaves[i], k]


def sum_leaves(trees: Trees, features: Floats, rows: Ints) -> Floats:
    """The sum over trees for `features[rows]`: (len(rows), outputs) float32. Rows do not affect each other."""
    out = np.zeros((len(rows), trees.value.shape[1]), np.float32)
    add_leaves(trees, features, rows, np.empty((0, 0), np.uint8), out)
    return out


def out_of_bag(trees: Trees, features: Floats, counts: Ints) -> tuple[Floats, Ints]:
    """Each row's mean over the trees that did not train on it (0 if none), and how many those are."""
    out, votes = np.zeros((len(features), trees.value.shape[1]), np.float32), (counts == 0).sum(axis=0)
    add_leaves(trees, features, np.arange(len(features)), counts, out)
    out /= np.maximum(votes, 1)[:, np.newaxis]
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
