"""Cells such as "<0.1" on their way from a table to the engine.

Each is marked by the number next to its limit. It then counts as a value when rows are hashed, sampled and put
in order, and the marks alone say afterwards which cells they are.
"""

from collections.abc import Collection

import numpy as np

from qstat.arrays import Floats
from qstat.tables import Encoded, Schema

NO_MARKS = np.empty((0, 5))


def mark_limits(schema: Schema, read: Encoded, columns: Collection[int] | None = None) -> Floats:
    """Mark `read.matrix` in place. Each kind of mark is a row: its column, mark, side, and low and high ends."""
    rows, places, low, high = read.limits
    if not len(rows):
        return NO_MARKS
    kept = np.ones(len(rows), bool) if columns is None else np.isin(places, list(columns))
    lowest = np.array([column.low for column in schema.modelled])[places]
    sides = np.where(np.isfinite(high) & (low <= lowest), -1.0, 1.0)
    marks = np.nextafter(np.where(sides < 0, high, low), sides * np.inf)
    read.matrix[rows[kept], places[kept]] = marks[kept]
    return np.unique(np.column_stack([places, marks, sides, low, high])[kept], axis=0)


def limits_by_row(values: Floats, marks: Floats) -> dict[int, Floats]:
    """By column, (3, rows): each marked cell's side and its low and high ends, and NaN for other cells."""
    limits = {}
    for column in np.unique(marks[:, 0]).astype(int).tolist():
        own = np.unique(marks[marks[:, 0] == column, 1:], axis=0)
        nearest = own[np.minimum(own[:, 0].searchsorted(values[column]), len(own) - 1)].T
        limits[column] = np.where(nearest[0] == values[column], nearest[1:], np.nan)
    return limits


def without_marks(values: Floats, limits: dict[int, Floats]) -> Floats:
    if limits:
        values = values.copy()
        for column, (sides, _, _) in limits.items():
            values[column, ~np.isnan(sides)] = np.nan
    return values
