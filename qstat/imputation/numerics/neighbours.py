"""Predicting a cell from the rows that are most like its own in what that row observes.

A forest reads a row's first fills as if they were measured. This reads none of them, so the two err differently.
"""

from typing import NamedTuple

import numpy as np

from qstat.arrays import Bools, Floats, Ints
from qstat.forest.lanes import WIDTH, load, spread, store
from qstat.kernels import summing_kernel

_BLOCK = 4 * WIDTH
_LEAST_DISTANCE = 0.01  # squared, where two random rows are 2 apart


class Neighbours(NamedTuple):
    """They are whole training rows, so no model that may be saved has them."""

    coded: Floats  # all the training rows, filled
    rows: Ints  # those that observe the target
    outputs: Ints  # the target's dimensions
    dims: Ints  # that set the distance
    columns: Ints  # of each of `dims`
    scales: Floats


@summing_kernel
def neighbour_means(
    neighbours: Neighbours, coded: Floats, blank: Bools, rows: Ints, groups: Ints
) -> Floats:  # fmt: skip
    """(rows, outputs): the neighbours' means for `coded[rows]`, weighted by one over distance to the twelfth.

    `blank` is (columns, rows). If `coded` is the training rows, `groups` numbers them, and a row gets nothing from
    its own group. Otherwise it is empty.
    """
    known, donors, outputs, dims, columns, scales = neighbours
    n_donors, stride = len(donors), -(-len(donors) // _BLOCK) * _BLOCK
    points, values = np.zeros((len(dims), stride), np.float32), np.empty((len(outputs), stride), np.float32)
    theirs, weights = np.empty(stride, np.int64), np.empty(stride, np.float32)
    for i in range(n_donors):
        donor = np.uint64(donors[i])
        theirs[i] = groups[donor] if len(groups) else 0
        for j in range(len(dims)):
            points[j, i] = known[donor, np.uint64(dims[j])] * scales[j]
        for k in range(len(outputs)):
            values[k, i] = known[donor, outputs[k]]
    means = np.empty((len(rows), len(outputs)), np.float32)
    starts, own = np.empty(len(dims) + 1, np.int64), np.empty(len(dims) + 1, np.float32)
    for place in range(len(rows)):
        row, count = rows[place], 0
        for j in range(len(dims)):
            starts[count], own[count] = j * stride, coded[row, dims[j]] * scales[j]
            count += not blank[columns[j], row]
        for first in range(0, stride, _BLOCK):
            a = b = c = d = spread(_LEAST_DISTANCE)
            for j in range(count):
                at, value = starts[j] + first, spread(own[j])
                to_a, to_b = load(points, at) - value, load(points, at + WIDTH) - value
                to_c, to_d = load(points, at + 2 * WIDTH) - value, load(points, at + 3 * WIDTH) - value
                a, b, c, d = a + to_a * to_a, b + to_b * to_b, c + to_c * to_c, d + to_d * to_d
            store(weights, first, a)
            store(weights, first + WIDTH, b)
            store(weights, first + 2 * WIDTH, c)
            store(weights, first + 3 * WIDTH, d)
        total, group = np.float32(0), groups[row] if len(groups) else 1
        for i in range(n_donors):
            near = np.float32(1) / (weights[i] * weights[i] * weights[i])
            # The floor serves a row that is far from all, or whose group is all that there is.
            weights[i] = (near * near if theirs[i] != group else np.float32(0)) + np.float32(1e-30)
            total += weights[i]
        for k in range(len(outputs)):
            weighted = np.float32(0)
            for i in range(n_donors):
                weighted += weights[i] * values[k, i]
            means[place, k] = weighted / total
    return means
