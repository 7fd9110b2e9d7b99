"""The two ways to choose a node's split. Both maximise the fall in squared error, summed over outputs.

On one-hot outputs that is the Gini criterion. Each returns (feature, threshold), with feature -1 for no split.
"""

from typing import Any

import numpy as np

from qstat.arrays import Floats, Ints
from qstat.forest.lanes import WIDTH, first_largest, load, spread, store, where_at_most
from qstat.hashing import below, scramble
from qstat.kernels import inlined, kernel

MOST_OUTPUTS = 4
_RANGE_ROWS = 12
_FRACTIONS = np.random.default_rng(0).random(1024 + WIDTH).astype(np.float32)


@kernel
def best_split(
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


@inlined
def random_split(
    features: Floats, targets: Floats, orders: Ints, start: int, stop: int, min_leaf: int, tries: int, lead: int,
    bits: int, outputs: Ints, lanes: Floats,
) -> tuple[int, Any]:  # fmt: skip
    """The best of one random cut on each feature of `tries` blocks: the `lead` first, then a run of the others."""
    stride, size = features.shape[1], stop - start
    n_blocks, n_outputs = stride // WIDTH, min(targets.shape[1], MOST_OUTPUTS)
    if targets.shape[1] > MOST_OUTPUTS:
        for k in range(n_outputs):
            row = orders[0, start + below(scramble(bits, -1 - k), size)]
            outputs[k] = 0
            for level in range(1, targets.shape[1]):
                if targets[row, level] > targets[row, outputs[k]]:
                    outputs[k] = level
    zero, one = spread(0.0), spread(1.0)
    best_gain, best_feature, best_threshold = np.float32(1e-10), -1, np.float32(0.0)
    lead = min(lead, n_blocks - 1)
    following = lead + below(bits, n_blocks - lead)
    for tried in range(tries):
        bits = scramble(bits, tried)
        if tried >= lead:
            following = following + 1 if following + 1 < n_blocks else lead
        block = WIDTH * (tried if tried < lead else following)
        low = high = load(features, orders[0, start] * stride + block)
        for i in range(np.uint64(start + 1), np.uint64(min(stop, start + _RANGE_ROWS))):
            values = load(features, orders[0, i] * stride + block)
            low, high = where_at_most(values, low, values, low), where_at_most(values, high, high, values)
        cuts = low + (high - low) * load(_FRACTIONS, (bits >> 32) & 1023)
        gains = n_left = zero
        for k in range(n_outputs):
            left, n_left, total, output = zero, zero, np.float32(0.0), np.uint64(outputs[k])
            for i in range(np.uint64(start), np.uint64(stop)):
                row = orders[0, i]
                values, target = load(features, row * stride + block), targets[row, output]
                left = where_at_most(values, cuts, left + spread(target), left)
                n_left = where_at_most(values, cuts, n_left + one, n_left)
                total += target
            excess = left - n_left * spread(total / np.float32(size))
            gains = gains + excess * excess
        balance = n_left * (spread(size) - n_left)
        gains = where_at_most(spread(min_leaf * (size - min_leaf)), balance, gains / balance, zero)
        lane = first_largest(gains)
        store(lanes, 0, gains)
        store(lanes, WIDTH, cuts)
        if lanes[lane] > best_gain:
            best_gain, best_feature, best_threshold = lanes[lane], block + lane, lanes[WIDTH + lane]
    return best_feature, best_threshold
