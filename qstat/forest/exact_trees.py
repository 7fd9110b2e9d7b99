"""Trees that try every cut, as scikit-learn's and the paper's do."""

from typing import Any

import numpy as np

from qstat.arrays import Floats, Ints, Whole
from qstat.forest.trees import Growth, most_nodes, room_for
from qstat.hashing import below, scramble
from qstat.kernels import kernel


@kernel
def grow_exact(
    columns: Floats, ranked: Ints, targets: Floats, counts: Ints, growth: Growth, seed: int, first: Whole
) -> tuple[Any, ...]:
    """The arrays of `Trees`. `columns` is (features, rows), and `ranked` lists the rows in order of each feature."""
    (n_features, n_rows), n_outputs = columns.shape, targets.shape[1]
    room, most = room_for(counts, growth)
    feature, jump = np.empty(room, np.uint32), np.empty(room, np.uint32)
    threshold, sizes = np.empty(room, np.float32), np.empty(room, np.float32)
    value, roots = np.empty((room, n_outputs), np.float32), np.empty(len(counts), np.int64)
    orders, spill = np.empty((n_features, most + 1), np.uint32), np.empty(most + 1, np.uint32)
    spans, goes_right = np.empty((2 * most + 1, 3), np.int64), np.empty(n_rows, np.uint8)
    candidates, sums = np.empty(n_features, np.int64), np.empty((2, n_outputs))
    end = 0
    for tree in range(len(counts)):
        size = 0
        for f in range(n_features):
            candidates[f], size = f, 0
            for listed in ranked[f]:
                orders[f, size] = listed
                for repeat in range(1, counts[tree, listed]):
                    orders[f, size + repeat] = listed
                size += counts[tree, listed]
        root = roots[tree] = node = end
        spans[0, 0], spans[0, 1], spans[0, 2] = 0, size, 0
        end, last = end + 1, end + most_nodes(size, growth)
        while node < end:
            start, stop, depth = spans[node - root, 0], spans[node - root, 1], spans[node - root, 2]
            sizes[node] = stop - start
            chosen, cut = -1, 0.0
            may_split = depth < growth.max_depth and end + 2 <= last
            if may_split and stop - start >= max(growth.min_split, 2 * growth.min_leaf):
                bits = scramble(scramble(seed, first + tree), node - root)
                chosen, cut = _best_split(
                    columns, targets, orders, start, stop, growth.min_leaf, growth.tries, bits, candidates, sums
                )  # fmt: skip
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
                            goes_right[row] = columns[feature[node], row] > threshold[node]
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
    return roots, feature[:end], threshold[:end], jump[:end], value[:end]


@kernel
def _best_split(
    columns: Floats, targets: Floats, orders: Ints, start: int, stop: int, min_leaf: int, tries: int, bits: int,
    candidates: Ints, sums: Floats,
) -> tuple[int, Any]:  # fmt: skip
    """The exact best cut on `tries` features drawn by `bits`. `orders[f]` lists the rows by feature f."""
    n_outputs, size = targets.shape[1], stop - start
    pure = True
    for k in range(n_outputs):
        total, first = 0.0, targets[orders[0, start], k]
        for i in range(start, stop):
            total += targets[orders[0, i], k]
            pure &= targets[orders[0, i], k] == first
        sums[0, k] = total / size
    if pure:
        return -1, 0.0
    best_gain, best_feature, best_at = -1.0, -1, 0
    for tried in range(len(candidates)):
        if tried >= tries and best_feature >= 0:
            break
        other = tried + below(scramble(bits, tried), len(candidates) - tried)
        candidates[tried], candidates[other] = candidates[other], candidates[tried]
        feature = candidates[tried]
        left, mean = 0.0, sums[0, 0]
        for k in range(n_outputs):
            sums[1, k] = 0.0
        for n_left in range(1, size - min_leaf + 1):
            at = np.uint64(start + n_left - 1)
            row = orders[feature, at]
            left += targets[row, 0] - mean
            squares = left * left
            for k in range(1, n_outputs):
                sums[1, k] += targets[row, k] - sums[0, k]
                squares += sums[1, k] * sums[1, k]
            balance = n_left * (size - n_left)
            if squares > best_gain * balance and n_left >= min_leaf:  # noqa: SIM102
                if columns[feature, row] < columns[feature, orders[feature, at + np.uint64(1)]]:
                    best_gain, best_feature, best_at = squares / balance, feature, start + n_left - 1
    if best_feature < 0:
        return -1, 0.0
    low = columns[best_feature, orders[best_feature, best_at]]
    high = columns[best_feature, orders[best_feature, best_at + 1]]
    middle = np.float32(low / 2.0 + high / 2.0)
    return best_feature, middle if middle < high else low
