"""Chance that follows each row's key, so that a row's draws do not depend on the rows beside it."""

import numpy as np

from qstat.arrays import Floats, Ints
from qstat.hashing import below, scramble
from qstat.kernels import kernel

_ROWS_TO_HALVE = 800


@kernel
def uniforms(keys: Ints, seed: int) -> Floats:
    """One for each key, strictly between 0 and 1."""
    values = np.empty(len(keys))
    for i in range(len(keys)):
        values[i] = ((scramble(keys[i], seed) >> 11) + 0.5) / 2.0**52
    return values


@kernel
def normals(keys: Ints, seed: int, width: int) -> Floats:
    """(keys, width), close to standard normal."""
    values = np.empty((len(keys), width))
    for i in range(len(keys)):
        stream = scramble(keys[i], seed)
        for k in range(width):
            bits = scramble(stream, k)
            # The sum of four uniforms. A first fill needs the right variance, and no exact tails.
            total = (bits & 32767) + (bits >> 15 & 32767) + (bits >> 30 & 32767) + (bits >> 45 & 32767)
            values[i, k] = (total - 65534) * (np.sqrt(3) / 32768)
    return values


@kernel
def resample(rows: Ints, seed: int) -> Ints:
    """A bootstrap of `rows`, in their order. Of many rows it is a random half, which varies just as much."""
    counts, total = np.zeros(len(rows), np.int64), 0
    for i in range(len(rows)):
        bits = scramble(seed, i)
        if len(rows) >= _ROWS_TO_HALVE:
            counts[i], total = bits & 1, total + (bits & 1)
        else:
            counts[below(bits, len(rows))] += 1
            total += 1
    chosen, total = np.empty(total + 1, np.int64), 0
    for i, row in enumerate(rows):
        chosen[total] = row
        for repeat in range(1, counts[i]):
            chosen[total + repeat] = row
        total += counts[i]
    return chosen[:total]
