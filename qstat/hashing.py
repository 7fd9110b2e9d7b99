"""Scrambled integers: chance that is a function of its input, so that kernels share no random state."""

import numpy as np

from qstat.arrays import Floats, Ints, Whole
from qstat.kernels import brief_kernel, kernel


@brief_kernel
def scramble(key: int, salt: Whole) -> int:
    """SplitMix64's output for step `salt` of the stream `key`, as a non-negative int64."""
    bits = np.uint64(key) + (np.uint64(salt) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64((bits ^ (bits >> np.uint64(31))) >> np.uint64(1))  # type: ignore[return-value]


@kernel
def below(bits: int, limit: int) -> int:
    """A number in range(limit) from the low 31 of `bits`."""
    return ((bits & 0x7FFFFFFF) * limit) >> 31


@kernel
def row_keys(columns: Floats) -> Ints:
    """A hash of each row of a (columns, rows) float64 matrix."""
    keys = np.zeros(columns.shape[1], np.int64)
    for values in columns:
        for i in range(len(keys)):
            # One pattern for every NaN, and for both zeros.
            bits = -2 if np.isnan(values[i]) else np.float64(values[i] + 0.0).view(np.int64)
            keys[i] = scramble(keys[i], bits)
    return keys


def distinct_row_keys(columns: Floats) -> Ints:
    """Row keys in which each further copy of a row has its own. As a set they ignore the order of rows.

    Sorting by them therefore orders rows by content, and as if shuffled.
    """
    return with_copies_parted(row_keys(columns))


def with_copies_parted(keys: Ints) -> Ints:
    parted, ordered = keys.copy(), np.sort(keys)
    # Only the repeated keys need the slow, stable sort that numbers copies in their rows' order.
    repeated = np.flatnonzero(np.isin(keys, ordered[1:][ordered[1:] == ordered[:-1]]))
    _part_copies(keys, repeated[np.argsort(keys[repeated], kind="stable")], parted)
    return parted


@kernel
def _part_copies(keys: Ints, order: Ints, parted: Ints) -> None:
    copy = 0
    for i in range(1, len(order)):
        if keys[order[i]] == keys[order[i - 1]]:
            parted[order[i]], copy = scramble(keys[order[i]], copy), copy + 1
        else:
            copy = 0
