"""Where the models stop reading a number, so that a typing error does not drag the other fills with it."""

import numpy as np

from qstat.arrays import Bools, Floats, Ints

_LEAST_ROWS, _LEAST_GROUP = 10, 6
# Half of a group must lie among at most this share of all rows, and be this unlikely to do so by luck.
_WIDEST_SHARE, _CHANCE = 0.1, 1e-5


def clip_limits(columns: Floats, ordered: Floats, n_levels: Ints) -> Floats:
    """(columns, 2): one inner range beyond each 1% tail, or past a group of true values that lies further out.

    `ordered` has each column sorted, blanks last.
    """
    counts = np.count_nonzero(~np.isnan(ordered), axis=1)
    tail = np.minimum(np.maximum(1, counts // 100), counts - 1)
    inner = np.take_along_axis(ordered, np.column_stack([tail, counts - 1 - tail]), axis=1)
    clipped = (n_levels == 0) & (counts >= _LEAST_ROWS) & (inner[:, 0] < inner[:, 1])
    with np.errstate(over="ignore"):
        limits = np.where(clipped[:, np.newaxis], 2 * inner - inner[:, ::-1], [-np.inf, np.inf])
        for side, beyond in enumerate((np.less, np.greater)):
            far = beyond(columns, limits[:, [side]])
            groups = np.flatnonzero(np.count_nonzero(far, axis=1) >= _LEAST_GROUP)
            for column in groups[_are_true(groups, far, columns, ordered, counts)] if len(groups) else ():
                # Its outer quarter may still hold errors.
                edge = np.quantile(columns[column, far[column]], (0.25, 0.75)[side], method="nearest")
                limits[column, side] = 2 * edge - inner[column, 1 - side]
    return limits


def _are_true(groups: Ints, far: Bools, columns: Floats, ordered: Floats, counts: Ints) -> Bools:
    """Whether each of those columns' far rows bunch together in another column, as errors would not."""
    sizes, lows, highs = np.empty((3, len(columns), len(groups)))
    for k, column in enumerate(groups):
        theirs = np.sort(columns[:, far[column]])
        sizes[:, k] = size = np.count_nonzero(~np.isnan(theirs), axis=1)
        middle_half = np.column_stack([size // 4, size - 1 - size // 4])
        lows[:, k], highs[:, k] = np.take_along_axis(theirs, middle_half, axis=1).T
        sizes[column, k] = 0
    between = [
        values.searchsorted(high, "right") - values.searchsorted(low)
        for values, low, high in zip(ordered, lows, highs, strict=True)
    ]
    share = np.minimum(np.divide(between, counts[:, np.newaxis]), 0.5)
    # Chernoff's bound on half of them falling in a range that holds `share` of all rows.
    chance = (4 * share * (1 - share)) ** (sizes / 2)
    return ((share <= _WIDEST_SHARE) & (chance < _CHANCE)).any(axis=0)
