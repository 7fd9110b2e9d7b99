"""Improving a prediction with a forest on its residuals, weighted by out-of-bag error."""

from typing import Any, NamedTuple

import numpy as np

from qstat.arrays import Floats, Ints
from qstat.forest.growing import Growth, grow
from qstat.forest.lanes import WIDTH
from qstat.forest.trees import Trees, out_of_bag, relative_error
from qstat.kernels import kernel, summing_kernel

# The forest sees part of the signal too, which gives its splits something to hold on to.
_BASE_SHARE = 0.6
_COARSE_ROWS = 30.0  # A split of this many rows counts half in the coarse reading of a tree.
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
    arrays, *fit = _boost(*_in_blocks(coded, dims), targets, base, subsets, rows, growth, seed)
    return Boosted._make([Trees(*arrays), *fit])


@kernel
def _boost(
    features: Floats,
    lanes: Ints,
    targets: Floats,
    base: Floats,
    subsets: Ints,
    rows: Ints,
    growth: Growth,
    seed: int,
) -> tuple[Any, ...]:
    """Each tree is read twice, as grown and with its small splits shrunk, and both readings get a weight."""
    counts = np.empty((len(subsets), len(rows)), np.uint8)
    for tree in range(len(subsets)):
        for i, row in enumerate(rows):
            counts[tree, i] = subsets[tree, np.uint64(row)]
    n_rows, n_outputs = targets.shape
    residuals = np.empty_like(targets)
    for k in range(n_outputs):
        mean = 0.0
        for i in range(n_rows):
            mean += (targets[i, k] - _BASE_SHARE * base[i, k]) / n_rows
        for i in range(n_rows):
            residuals[i, k] = targets[i, k] - _BASE_SHARE * base[i, k] - mean
    arrays, sizes = grow(features, np.empty((0, 0), np.uint32), residuals, counts, growth, seed, np.int64(0))
    trees = Trees(*arrays)
    readings = _two_readings(trees, sizes)
    oob, _ = out_of_bag(
        Trees(trees.roots, trees.feature, trees.threshold, trees.jump, readings), features, counts
    )
    weights, intercept = _blend(base, oob, targets)
    for node in range(len(sizes)):
        trees.feature[node] = lanes[trees.feature[node]]
        share = (trees.jump[node] == 0) / len(counts)
        for k in range(n_outputs):
            trees.value[node, k] = share * (
                weights[1] * readings[node, k] + weights[2] * readings[node, n_outputs + k]
            )
    for i in range(n_rows):
        for k in range(n_outputs):
            forest = weights[1] * oob[i, k] + weights[2] * oob[i, n_outputs + k]
            residuals[i, k] = intercept[k] + weights[0] * base[i, k] + forest
    errors = relative_error(base, targets), relative_error(residuals, targets)
    return arrays, weights[0], intercept, residuals, errors[0], errors[1]


@kernel
def _in_blocks(coded: Floats, dims: Ints) -> tuple[Floats, Ints]:
    """`coded[:, dims]`, with repeats to fill whole SIMD blocks, and the dimension in each lane."""
    lanes = np.zeros(max(1, -(-len(dims) // WIDTH)) * WIDTH, np.uint32)
    features = np.zeros((len(coded), len(lanes)), np.float32)
    if len(dims):
        for lane in range(len(lanes)):
            lanes[lane] = dims[lane % len(dims)]
        for row in range(len(coded)):
            for lane in range(len(lanes)):
                features[row, lane] = coded[row, lanes[lane]]
    return features, lanes


@kernel
def _two_readings(trees: Trees, sizes: Floats) -> Floats:
    value, jump = trees.value, trees.jump
    n_outputs = value.shape[1]
    readings = np.empty((len(value), 2 * n_outputs), np.float32)
    for k in range(n_outputs):
        for root in trees.roots:
            readings[root, n_outputs + k] = value[root, k]
        for node in range(len(value)):
            readings[node, k] = value[node, k]
            if jump[node]:
                trust = sizes[node] / (sizes[node] + np.float32(_COARSE_ROWS))
                for child in (node + jump[node], node + jump[node] + 1):
                    change = trust * (value[child, k] - value[node, k])
                    readings[child, n_outputs + k] = readings[node, n_outputs + k] + change
    return readings


@summing_kernel
def _blend(base: Floats, oob: Floats, targets: Floats) -> tuple[Floats, Floats]:
    """Non-negative least squares of the targets on the base and the two readings, with an intercept."""
    n_rows, n_outputs = targets.shape
    means, gram, terms = np.zeros((n_outputs, 4)), np.zeros((4, 4)), np.empty((4, n_rows))
    for k in range(n_outputs):
        for i in range(n_rows):
            terms[0, i], terms[1, i], terms[2, i] = base[i, k], oob[i, k], oob[i, n_outputs + k]
            terms[3, i] = targets[i, k]
        for a in range(4):
            for i in range(n_rows):
                means[k, a] += terms[a, i] / n_rows
            for b in range(a + 1):
                total = 0.0
                for i in range(n_rows):
                    total += terms[a, i] * terms[b, i]
                gram[a, b] = gram[b, a] = gram[a, b] + total - n_rows * means[k, a] * means[k, b]
    prior = _PRIOR_ROWS * max(gram[0, 0] - 2 * gram[0, 3] + gram[3, 3], 0.0) / n_rows + 1e-9
    weights = np.array([1.0, 0.0, 0.0])
    for _ in range(100):
        for a in range(3):
            rest = gram[a, 3] + (prior if a == 0 else 0.0)
            for b in range(3):
                rest -= 0.0 if a == b else gram[a, b] * weights[b]
            weights[a] = max(rest / (gram[a, a] + prior), 0.0)
    intercept = np.empty(n_outputs)
    for k in range(n_outputs):
        intercept[k] = (
            means[k, 3] - weights[0] * means[k, 0] - weights[1] * means[k, 1] - weights[2] * means[k, 2]
        )
    return weights, intercept
