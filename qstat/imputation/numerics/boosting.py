"""Improving a prediction with a forest on its residuals, weighted by out-of-bag error."""

from typing import NamedTuple

import numpy as np

from qstat.arrays import Floats, Ints
from qstat.forest.lanes import WIDTH
from qstat.forest.random_trees import grow_random
from qstat.forest.trees import Growth, Trees, add_leaves, trimmed
from qstat.kernels import kernel, summing_kernel

# The forest sees part of the signal too, which gives its splits something to hold on to.
_BASE_SHARE = 0.6
_COARSE_ROWS = np.float32(30)  # A split of this many rows counts half in the coarse reading of a tree.
_PRIOR_ROWS = 1.0  # The weights lean this much towards leaving the prediction as it is.


class Boosted(NamedTuple):
    """The trees' sum, plus `weight` times the base, plus `intercept`, predicts the targets."""

    trees: Trees
    weight: float
    intercept: Floats
    oob: Floats  # that prediction, out of bag
    base_error: float
    error: float

    @property
    def gain(self) -> float:
        """The share of the base's squared error that is gone."""
        return 1 - (self.error / self.base_error) ** 2 if self.base_error else 0.0


def boost(
    coded: Floats, dims: Ints, targets: Floats, base: Floats, subsets: Ints, rows: Ints, growth: Growth, seed: int
) -> Boosted:  # fmt: skip
    """Grow a forest on `coded[:, dims]`, whose rows are the columns `rows` of `subsets`."""
    features, lanes, residuals, counts = _inputs(coded, dims, targets, base, subsets, rows)
    *arrays, sizes = grow_random(features, residuals, counts, growth, seed, 0)
    trees = trimmed(arrays)
    readings, oob = (
        _two_readings(trees.roots, trees.jump, trees.value, sizes),
        np.zeros((len(rows), 2 * targets.shape[1]), np.float32),
    )
    add_leaves(trees._replace(value=readings), features, np.arange(len(rows)), counts, oob)
    weight, intercept, *errors = _weigh(trees, lanes, readings, counts, base, oob, targets, residuals)
    return Boosted(trees, weight, intercept, residuals, errors[0], errors[1])


@summing_kernel
def _inputs(
    coded: Floats, dims: Ints, targets: Floats, base: Floats, subsets: Ints, rows: Ints
) -> tuple[Floats, Ints, Floats, Ints]:
    """`coded[:, dims]` with repeats to fill whole SIMD blocks, each lane's dimension, the residuals and the counts."""
    (n_rows, n_outputs), width = targets.shape, max(1, -(-len(dims) // WIDTH)) * WIDTH
    # A block that straddles two cache lines loads more slowly.
    room = np.empty(n_rows * width + WIDTH, np.float32)
    first = -np.int64(room.ctypes.data // 4) % WIDTH
    features, lanes = room[first : first + n_rows * width].reshape(n_rows, width), np.empty(width, np.uint32)
    for lane in range(width):
        lanes[lane] = dims[lane % len(dims)] if len(dims) else 0
    for row in range(n_rows):
        for lane in range(width):
            features[row, lane] = coded[row, lanes[lane]] if len(dims) else np.float32(0)
    residuals, counts = np.empty((n_rows, n_outputs), np.float32), np.empty((len(subsets), n_rows), np.uint8)
    for tree in range(len(subsets)):
        for i in range(n_rows):
            counts[tree, i] = subsets[tree, np.uint64(rows[i])]
    for k in range(n_outputs):
        total = 0.0
        for i in range(n_rows):
            total += targets[i, k] - _BASE_SHARE * base[i, k]
        for i in range(n_rows):
            residuals[i, k] = targets[i, k] - _BASE_SHARE * base[i, k] - total / n_rows
    return features, lanes, residuals, counts


@kernel
def _two_readings(roots: Ints, jump: Ints, value: Floats, sizes: Floats) -> Floats:
    """(nodes, 2 × outputs): each node's value as grown, and with the small splits above it shrunk."""
    n_nodes, n_outputs = value.shape
    readings, parents = np.empty((n_nodes, 2 * n_outputs), np.float32), np.empty(n_nodes + 2, np.uint32)
    for node in range(n_nodes):
        # A leaf writes to the spare room, since a branch here would often be mispredicted.
        left = np.uint64(n_nodes + (jump[node] > 0) * (node + jump[node] - n_nodes))
        parents[left] = parents[left + np.uint64(1)] = node
    for root in roots:
        parents[root] = root
    for k in range(n_outputs):
        for node in range(n_nodes):
            parent = parents[node]
            readings[node, k] = readings[node, n_outputs + k] = value[node, k]
            change = sizes[parent] / (sizes[parent] + _COARSE_ROWS) * (value[node, k] - value[parent, k])
            readings[node, n_outputs + k] = readings[parent, n_outputs + k] + change
    return readings


@summing_kernel
def _weigh(
    trees: Trees, lanes: Ints, readings: Floats, counts: Ints, base: Floats, oob: Floats, targets: Floats,
    blended: Floats,
) -> tuple[float, Floats, float, float]:  # fmt: skip
    """Fit the targets by non-negative least squares on the base and the two readings' out-of-bag sums.

    The weights go into the trees' leaves, and the fit into `blended`. Returns the base's weight, the intercept, and
    the error before and after, over that of the targets' mean.
    """
    n_rows, n_outputs = targets.shape
    shares, terms = np.zeros(n_rows), np.empty((4, n_rows))
    for tree in range(len(counts)):
        for i in range(n_rows):
            shares[i] += counts[tree, i] == 0
    for i in range(n_rows):
        shares[i] = 1 / max(shares[i], 1.0)
    means, gram = np.zeros((n_outputs, 4)), np.zeros((4, 4))
    for k in range(n_outputs):
        for i in range(n_rows):
            terms[0, i], terms[3, i] = base[i, k], targets[i, k]
            terms[1, i], terms[2, i] = oob[i, k] * shares[i], oob[i, n_outputs + k] * shares[i]
        for a in range(4):
            total = 0.0
            for i in range(n_rows):
                total += terms[a, i]
            means[k, a] = total / n_rows
            for b in range(a + 1):
                total = 0.0
                for i in range(n_rows):
                    total += terms[a, i] * terms[b, i]
                gram[a, b] = gram[b, a] = gram[a, b] + total - n_rows * means[k, a] * means[k, b]
    prior = _PRIOR_ROWS * max(gram[0, 0] - 2 * gram[0, 3] + gram[3, 3], 0.0) / n_rows + 1e-9
    weights = np.zeros(3)
    weights[0] = 1.0
    for _ in range(100):
        for a in range(3):
            rest = gram[a, 3] + (prior if a == 0 else 0.0)
            for b in range(3):
                rest -= 0.0 if a == b else gram[a, b] * weights[b]
            weights[a] = max(rest / (gram[a, a] + prior), 0.0)
    own, fine, coarse = weights[0], weights[1], weights[2]
    intercept, before, after = np.zeros(n_outputs), 0.0, 0.0
    for node in range(len(readings)):
        trees.feature[node] = lanes[trees.feature[node]]
    for k in range(n_outputs):
        intercept[k] = shift = means[k, 3] - own * means[k, 0] - fine * means[k, 1] - coarse * means[k, 2]
        for node in range(len(readings)):
            share = (trees.jump[node] == 0) / len(counts)
            trees.value[node, k] = share * (fine * readings[node, k] + coarse * readings[node, n_outputs + k])
        for i in range(n_rows):
            blended[i, k] = (
                shift + own * base[i, k] + shares[i] * (fine * oob[i, k] + coarse * oob[i, n_outputs + k])
            )
            before += (base[i, k] - targets[i, k]) ** 2
            after += (blended[i, k] - targets[i, k]) ** 2
    scale = 1 / gram[3, 3] if gram[3, 3] > 1e-9 else 0.0
    return own, intercept, np.sqrt(before * scale), np.sqrt(after * scale)
