"""Growing trees on rows that were chosen elsewhere."""

from typing import Any, NamedTuple

import numpy as np

from qstat.arrays import Floats, Ints, Whole
from qstat.forest.lanes import WIDTH
from qstat.forest.splits import MOST_OUTPUTS, best_split, random_split
from qstat.forest.trees import Trees, join
from qstat.hashing import scramble
from qstat.kernels import Threads, inlined, kernel

NO_LIMIT = 1 << 30
_CELLS_A_THREAD, _CELLS_A_CALL = 20_000, 3_000_000


class Growth(NamedTuple):
    min_leaf: int
    min_split: int  # Smaller nodes become leaves.
    max_depth: int
    tries: int  # Features at a node for exact splits; blocks of features for random ones.
    lead: int  # Blocks of features that every random split tries.


def grow_forest(
    features: Floats,
    targets: Floats,
    counts: Ints,
    growth: Growth,
    seed: int,
    threads: Threads,
    *,
    exact: bool,
) -> Trees:
    """`grow`, with the trees shared among threads."""
    ranked = np.argsort(features.T.copy()).astype(np.uint32) if exact else np.empty((0, 0), np.uint32)

    def grow_some(start: int, stop: int) -> Trees:
        return Trees(*grow(features, ranked, targets, counts[start:stop], growth, seed, start)[0])

    least, most = (1 + cells // features.size for cells in (_CELLS_A_THREAD, _CELLS_A_CALL))
    return join(threads.over_ranges(grow_some, len(counts), least, most))


@inlined
def _most_nodes(n_rows: int, growth: Growth) -> int:
    """Trees have about 3 nodes for each `min_split` rows. Only cuts that peel off a row at a time reach 8."""
    return min(2 * (n_rows // growth.min_leaf), 8 * n_rows // growth.min_split) + 1


@kernel
def grow(
    features: Floats, ranked: Ints, targets: Floats, counts: Ints, growth: Growth, seed: int, first: Whole
) -> tuple[Any, Floats]:
    """The arrays of `Trees`, with a tree for each row of `counts`, and the number of training rows at each node.

    features: (rows, features) float32; for random splits the width is a multiple of WIDTH.
    ranked:   (features, rows) uint32, the rows in order of each feature, for exact splits; else empty.
    targets:  (rows, outputs) float32.
    counts:   (trees, rows) uint8, how often each tree trains on each row.
    first:    the number of the first tree in its forest, which with `seed` fixes each tree's chance.
    """
    n_rows, n_features = features.shape
    n_outputs, exact = targets.shape[1], len(ranked) > 0
    columns = features.T.copy() if exact else features
    room = most = 0
    for tree in range(len(counts)):
        size = 0
        for row in range(n_rows):
            size += counts[tree, row]
        room, most = room + _most_nodes(size, growth), max(most, size)
    feature, jump = np.empty(room, np.uint32), np.empty(room, np.uint32)
    threshold, sizes = np.empty(room, np.float32), np.empty(room, np.float32)
    value, roots = np.empty((room, n_outputs), np.float32), np.empty(len(counts), np.int64)
    orders, spill = np.empty((max(1, len(ranked)), most + 1), np.uint32), np.empty(most + 1, np.uint32)
    spans, goes_right = np.empty((2 * most + 1, 3), np.int64), np.empty(n_rows, np.uint8)
    candidates, sums = np.empty(n_features, np.int64), np.empty((2, n_outputs))
    outputs, lanes = np.arange(MOST_OUTPUTS), np.empty(2 * WIDTH, np.float32)
    end = 0
    for tree in range(len(counts)):
        for f in range(n_features):
            candidates[f] = f
        size = 0
        for f in range(len(orders)):
            size = 0
            for i in range(n_rows):
                listed = ranked[f, i] if exact else np.uint32(i)
                orders[f, size] = listed
                for repeat in range(1, counts[tree, listed]):
                    orders[f, size + repeat] = listed
                size += counts[tree, listed]
        root = roots[tree] = node = end
        spans[0, 0], spans[0, 1], spans[0, 2] = 0, size, 0
        end, last = end + 1, end + _most_nodes(size, growth)
        while node < end:
            start, stop, depth = spans[node - root, 0], spans[node - root, 1], spans[node - root, 2]
            sizes[node] = stop - start
            chosen, cut = -1, 0.0
            may_split = depth < growth.max_depth and end + 2 <= last
            if may_split and stop - start >= max(growth.min_split, 2 * growth.min_leaf):
                bits = scramble(scramble(seed, first + tree), node - root)
                if exact:
                    chosen, cut = best_split(
                        columns,
                        targets,
                        orders,
                        start,
                        stop,
                        growth.min_leaf,
                        growth.tries,
                        bits,
                        candidates,
                        sums,
                    )
                else:
                    chosen, cut = random_split(
                        features,
                        targets,
                        orders,
                        start,
                        stop,
                        growth.min_leaf,
                        growth.tries,
                        growth.lead,
                        bits,
                        outputs,
                        lanes,
                    )
            if chosen < 0:
                feature[node], threshold[node], jump[node] = 0, np.inf, 0
                for k in range(n_outputs):
                    total = 0.0
                    for i in range(np.uint64(start), np.uint64(stop)):
                        total += targets[orders[0, i], k]
                    value[node, k] = total / max(stop - start, 1)
            else:
                feature[node], threshold[node], jump[node] = chosen, cut, end - node
                middle = start
                # A stable partition of each list, without branches.
                for f in range(len(orders)):
                    kept, spilled = np.uint64(start), np.uint64(0)
                    for i in range(np.uint64(start), np.uint64(stop)):
                        row = orders[f, i]
                        if f == 0:
                            goes_right[row] = features[row, feature[node]] > threshold[node]
                        right = np.uint64(goes_right[row])
                        orders[f, kept] = spill[spilled] = row
                        kept, spilled = kept + np.uint64(1) - right, spilled + right
                    for i in range(spilled):
                        orders[f, kept + i] = spill[i]
                    middle = np.int64(kept)
                child = end - root
                spans[child, 0], spans[child, 1], spans[child, 2] = start, middle, depth + 1
                spans[child + 1, 0], spans[child + 1, 1], spans[child + 1, 2] = middle, stop, depth + 1
                end += 2
            node += 1
    for node in range(end - 1, -1, -1):
        if jump[node]:
            left = node + jump[node]
            share = sizes[left] / sizes[node]
            for k in range(n_outputs):
                value[node, k] = value[left + 1, k] + share * (value[left, k] - value[left + 1, k])
    # Copies, so that the unused room is given back.
    return (
        roots,
        feature[:end].copy(),
        threshold[:end].copy(),
        jump[:end].copy(),
        value[:end].copy(),
    ), sizes[:end]
