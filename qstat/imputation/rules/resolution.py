"""How finely each column's numbers are written, and the roundest number that would do for an estimate."""

import math
from typing import NamedTuple

import numpy as np

from qstat.arrays import Floats

_VALUES = 200  # of each column
_STEPS = 10.0 ** -np.arange(6)


class Resolution(NamedTuple):
    """Each is (columns,), with 0 for a column that is not rounded."""

    steps: Floats  # the coarsest power of ten, up to 1, of which nearly all values are multiples
    errors: Floats  # the most that rounding has moved a value; some rows may have a decimal fewer


def resolution(ordered: Floats, counts: Floats) -> Resolution:
    """From each column's sorted values, of which the first `counts` are not blank."""
    places = (np.linspace(0, 1, min(_VALUES, ordered.shape[1])) * (counts[:, np.newaxis] - 1)).astype(np.intp)
    values = np.take_along_axis(ordered, places, axis=1)
    scaled = np.abs(values) / _STEPS[:, np.newaxis, np.newaxis]
    # The allowance is that of single precision, while that still tells one multiple from the next.
    on_grid = np.abs(scaled - np.rint(scaled)) <= np.minimum(1.2e-7 * scaled, 0.01)
    distinct = np.diff(values, prepend=np.nan) != 0
    shares = np.count_nonzero(on_grid & distinct, axis=2) / np.count_nonzero(distinct, axis=1)
    first = np.argmax(shares > 0.98, axis=0)
    steps = np.where((shares > 0.98).any(axis=0), _STEPS[first], 0)
    is_mixed = (first > 0) & (on_grid[first - 1, np.arange(len(first))].mean(axis=1) > 0.35)
    return Resolution(steps, np.where(is_mixed, 5.0, 0.5) * steps)


def roundest(low: float, high: float) -> float:
    """The number with the fewest digits from `low` to `high`. A last digit of 5 is rounder than any other."""
    if not math.isfinite(low + high) or low <= 0 <= high:
        return 0.0
    largest = math.floor(math.log10(max(abs(low), abs(high))))
    for digits in range(-largest, 16 - largest):
        for value in (round((low + high) / 2, digits), round(low + high, digits) / 2):
            if low <= value <= high:
                return float(value)
    return float(low + high) / 2
