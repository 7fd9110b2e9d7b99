"""Trees that try one random cut on each feature. A node tries two SIMD blocks of features at a time."""

from typing import Any

import numpy as np

from qstat.arrays import Floats, Ints, Whole
from qstat.forest.lanes import WIDTH, first_largest, larger, load, smaller, spread, store, where_at_most
from qstat.forest.trees import Growth, most_nodes, room_for
from qstat.hashing import below, scramble
from qstat.kernels import inlined, kernel

_MOST_OUTPUTS = 4  # that judge one split
_RANGE_ROWS = 12  # A cut lies within their range, which an outlier then seldom stretches.
_FRACTIONS = np.random.default_rng(0).random(1024 + 2 * WIDTH).astype(np.float32)


@kernel
def grow_random(
    features: Floats, targets: Floats, counts: Ints, growth: Growth, seed: int, first: Whole
) -> tuple[Any, ...]:
    """The arrays of `Trees`, and the number of training rows at each node.

    `first` is the number of the first tree in its forest, which with `seed` fixes each tree's chance.
    """
    n_rows, n_outputs = targets.shape
    room, most = room_for(counts, growth)
    feature, jump = np.empty(room, np.uint32), np.empty(room, np.uint32)
    threshold, sizes = np.empty(room, np.float32), np.empty(room, np.float32)
    value, roots = np.empty((room, n_outputs), np.float32), np.empty(len(counts), np.int64)
    # A node's rows are `order[starts[node] : stops[node]]`. Those to split wait in `queue`.
    order, sums = np.empty(most + 1, np.uint32), np.empty(most + 1)
    starts, stops = np.empty(2 * most + 2, np.uint32), np.empty(2 * most + 2, np.uint32)
    queue, depths = np.empty(2 * most + 2, np.uint32), np.empty(2 * most + 2, np.uint32)
    outputs, lanes = np.empty(_MOST_OUTPUTS, np.uint32), np.empty(2 * WIDTH, np.float32)
    ceilings = _ceilings(features)
    least, root = max(growth.min_split, 2 * growth.min_leaf), 0
    for tree in range(len(counts)):
        size = 0
        for row in range(n_rows):
            order[np.uint64(size)] = row
            for repeat in range(1, counts[tree, row]):
                order[size + repeat] = row
            size += counts[tree, row]
        key, last = scramble(seed, first + tree), most_nodes(size, growth)
        for node in range(np.uint64(root), np.uint64(root + last)):
            feature[node], threshold[node], jump[node] = 0, np.inf, 0
        starts[0], stops[0], depths[0], queue[0] = 0, size, 0, 0
        turn, waiting, end = 0, int(size >= least), 1
        while turn < waiting and end + 2 <= last:
            node, turn = queue[np.uint64(turn)], turn + 1
            start, stop, depth = starts[node], stops[node], depths[node] + 1
            bits = scramble(key, np.int64(node))
            chosen, cut = _split(
                features,
                ceilings,
                targets,
                order,
                np.int64(start),
                np.int64(stop),
                growth,
                bits,
                outputs,
                lanes,
            )
            if chosen < 0:
                continue
            at, middle = np.uint64(root + node), np.uint64(start)
            feature[at], threshold[at], jump[at] = chosen, cut, end - node
            for i in range(np.uint64(start), np.uint64(stop)):
                moved = order[i]
                order[i], order[middle] = order[middle], moved
                middle += np.uint64(features[moved, np.uint64(chosen)] <= cut)
            for side in range(2):
                child, low, high = np.uint64(end), middle if side else start, stop if side else middle
                starts[child], stops[child], depths[child], queue[np.uint64(waiting)] = low, high, depth, end
                waiting, end = (
                    waiting + ((np.int64(high - low) >= least) & (depth < growth.max_depth)),
                    end + 1,
                )
        for k in range(n_outputs):
            sums[0] = total = 0.0
            for i in range(size):
                total += targets[order[i], k]
                sums[i + 1] = total
            for i in range(end):
                at, count = np.uint64(root + i), np.float32(stops[i] - starts[i])
                sizes[at], value[at, k] = count, (sums[stops[i]] - sums[starts[i]]) / max(count, 1)
        roots[tree], root = root, root + end
    return roots, feature[:root], threshold[:root], jump[:root], value[:root], sizes[:root]


@inlined
def _ceilings(features: Floats) -> Floats:
    """For each feature, halfway between its two largest values. No cut is put higher.

    A cut that finds only the largest value among its few rows could otherwise never part a rare group below it.
    """
    n_rows, stride = features.shape
    ceilings = np.empty(stride, np.float32)
    for block in range(0, stride, WIDTH):
        top = second = spread(-3e38)
        for row in range(n_rows):
            values = load(features, row * stride + block)
            lesser = where_at_most(top, values, where_at_most(values, top, second, top), values)
            top, second = larger(top, values), larger(second, lesser)
        store(ceilings, block, top * spread(0.5) + second * spread(0.5))
    return ceilings


@inlined
def _rounded(cuts: Any, n_bits: int) -> Any:
    """Mostly upwards, so that a cut at a tied value keeps it on the left. Float32's own rounding does the work."""
    offset = spread(0.75 * (1 << (10 - n_bits)))  # Near zero, half precision has even steps.
    cuts = (cuts + larger(cuts, spread(0.0) - cuts) * spread(0.5 / (1 << n_bits)) + offset) - offset
    scaled = cuts * spread((1 << (23 - n_bits)) + 1)
    return scaled - (scaled - cuts)


@inlined
def _split(
    features: Floats, ceilings: Floats, targets: Floats, order: Ints, start: Any, stop: Any, growth: Growth, bits: int,
    outputs: Ints, lanes: Floats,
) -> tuple[int, Any]:  # fmt: skip
    """The best feature, or -1, and its cut, among `growth.tries` blocks: the `lead` first, then a run of the rest."""
    stride, size = features.shape[1], stop - start
    n_blocks, n_outputs = stride // WIDTH, min(targets.shape[1], _MOST_OUTPUTS)
    for k in range(n_outputs):
        outputs[k] = k
        if targets.shape[1] > _MOST_OUTPUTS:
            row = order[start + below(scramble(bits, -1 - k), size)]
            for level in range(targets.shape[1]):
                outputs[k] = level if targets[row, level] > targets[row, outputs[k]] else outputs[k]
    zero, one = spread(0.0), spread(1.0)
    best_gain, best_feature, best_cut = np.float32(1e-10), -1, np.float32(0.0)
    lead = min(growth.lead, n_blocks - 1)
    following = lead + below(bits, n_blocks - lead)
    for tried in range(0, growth.tries, 2):
        # The two blocks are a and b.
        if tried >= lead:
            following = following + 1 if following + 1 < n_blocks else lead
        a = WIDTH * (tried if tried < lead else following)
        if tried + 1 >= lead:
            following = following + 1 if following + 1 < n_blocks else lead
        b = WIDTH * (tried + 1 if tried + 1 < lead else following)
        offset = order[np.uint64(start)] * stride
        low_a = high_a = load(features, offset + a)
        low_b = high_b = load(features, offset + b)
        for i in range(1, _RANGE_ROWS):
            offset = order[np.uint64(min(start + i, stop - 1))] * stride
            in_a, in_b = load(features, offset + a), load(features, offset + b)
            low_a, high_a = smaller(low_a, in_a), larger(high_a, in_a)
            low_b, high_b = smaller(low_b, in_b), larger(high_b, in_b)
        drawn = ((bits >> 32) + 2 * WIDTH * tried) & 1023
        cuts_a = smaller(low_a + (high_a - low_a) * load(_FRACTIONS, drawn), load(ceilings, a))
        cuts_b = smaller(low_b + (high_b - low_b) * load(_FRACTIONS, drawn + WIDTH), load(ceilings, b))
        if growth.cut_bits:
            cuts_a, cuts_b = _rounded(cuts_a, growth.cut_bits), _rounded(cuts_b, growth.cut_bits)
        gains_a = gains_b = n_a = n_b = zero
        for k in range(n_outputs):
            left_a = left_b = n_a = n_b = zero
            total, output = np.float32(0.0), outputs[k]
            for i in range(np.uint64(start), np.uint64(stop)):
                offset, target = order[i] * stride, targets[order[i], output]
                in_a, in_b, total = load(features, offset + a), load(features, offset + b), total + target
                left_a = where_at_most(in_a, cuts_a, left_a + spread(target), left_a)
                left_b = where_at_most(in_b, cuts_b, left_b + spread(target), left_b)
                n_a = where_at_most(in_a, cuts_a, n_a + one, n_a)
                n_b = where_at_most(in_b, cuts_b, n_b + one, n_b)
            mean = spread(total / np.float32(size))
            left_a, left_b = left_a - n_a * mean, left_b - n_b * mean
            gains_a, gains_b = gains_a + left_a * left_a, gains_b + left_b * left_b
        fewest = spread(growth.min_leaf * (size - growth.min_leaf))
        n_a, n_b = n_a * (spread(size) - n_a), n_b * (spread(size) - n_b)
        gains_a = where_at_most(fewest, n_a, gains_a / n_a, zero)
        gains_b = where_at_most(fewest, n_b, gains_b / n_b, zero) if tried + 1 < growth.tries else zero
        gains = larger(gains_a, gains_b)
        lane = np.uint64(first_largest(gains))
        store(lanes, 0, gains)
        if lanes[lane] > best_gain:
            best_gain = lanes[lane]
            store(lanes, 0, where_at_most(gains_b, gains_a, spread(a), spread(b)))
            store(lanes, WIDTH, where_at_most(gains_b, gains_a, cuts_a, cuts_b))
            best_feature, best_cut = int(lanes[lane]) + int(np.int32(lane)), lanes[np.uint64(WIDTH) + lane]
    return best_feature, best_cut
