"""Any one column of a table, modelled or not, as keys that tell patients apart or as times."""

import re
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from qstat.arrays import Floats, Ints
from qstat.errors import InputError, unknown
from qstat.tables.column import Labels, Opaque, plain
from qstat.tables.dates import days_of, mostly_dates, packed_days
from qstat.tables.frames import Frame, open_frame
from qstat.tables.missing_codes import without_codes
from qstat.tables.numerals import read_numeral
from qstat.tables.sentinels import marks_among

_NUMBERED = re.compile(r"([a-z]+)[ _]?(-?\d+(?:\.\d+)?)", re.IGNORECASE)


def column_keys(table: Any, name: Hashable) -> Ints:
    """A hash of each cell, which depends on its value alone.

    7, 7.0 and "7" get one key, in any kind of table and on any machine. "007" gets another.

    Parameters
    ----------
    table : DataFrame or array
    name : hashable
        The column's name, or its position in an array.

    Returns
    -------
    ndarray of int64
        A key from 0 up for each row, and -1 for a blank.

    Examples
    --------
    >>> keys = column_keys(pd.DataFrame({"patient": ["A1", "B2", "A1", None]}), "patient")
    >>> (keys == keys[0]).tolist(), int(keys[3])
    ([True, False, True, False], -1)
    """
    frame = open_frame(table)
    cells = frame.labels(_position(frame, name))
    if isinstance(cells, Opaque):
        raise InputError(f"Column {name!r} holds values that are neither numbers nor labels.")
    texts = (str(plain(label) if isinstance(label, float) else label).strip() for label in cells.labels)
    hashes = pd.util.hash_array(np.fromiter(texts, object, len(cells.labels)), categorize=False)
    return np.append((hashes >> np.uint64(1)).astype(np.int64), -1)[cells.codes]


def column_times(table: Any, name: Hashable) -> Floats:
    """A column as numbers that put its rows in order of time.

    Parameters
    ----------
    table : DataFrame or array
    name : hashable
        The column's name, or its position in an array.

    Returns
    -------
    ndarray of float
        Days since 1970 for dates, days for durations, the level's number for an ordered category, and
        numbers as they are. A blank is NaN.

    Examples
    --------
    >>> column_times(pd.DataFrame({"seen": ["1970-01-11", None]}), "seen").tolist()
    [10.0, nan]
    """
    frame = open_frame(table)
    ((_, cells),) = frame.read([_position(frame, name)])
    if isinstance(cells, Opaque):
        raise InputError(f"Column {name!r} holds values that are neither numbers nor dates.")
    if isinstance(cells, Labels):
        if cells.ordered:
            return np.where(cells.codes < 0, np.nan, cells.codes)
        cells = without_codes(cells, tuple(marks_among(cells.labels, among_numbers=True)))
        assert isinstance(cells, Labels)
        times = np.append(_label_times(name, cells.labels), np.nan)[cells.codes]
        if len(rows := np.flatnonzero(np.isnan(times) & (cells.codes >= 0))):
            raise InputError(
                f"Column {name!r} has {cells.labels[cells.codes[rows[0]]]!r} in row {rows[0] + 1}, which is "
                "neither a number nor a date such as 2020-10-31."
            )
        cells = times
    known = ~np.isnan(cells)
    if known.any() and (days := packed_days(cells[known])) is not None:
        cells = cells.copy()
        cells[known] = days
    return cells


def _label_times(name: Hashable, labels: list[Any]) -> Floats:
    """Visits such as "week 4" count by their number, if the word is the same in all."""
    if mostly_dates(labels):
        return days_of(name, labels)
    steps = [_NUMBERED.fullmatch(str(label)) for label in labels]
    if all(steps) and len({step[1].casefold() for step in steps if step}) == 1:
        return np.array([float(step[2]) for step in steps if step])
    numerals = [read_numeral(label) for label in labels]
    unit = next((one.unit for one in numerals if one.unit), "")
    return np.array([one.value if one.unit in ("", unit) and not one.side else np.nan for one in numerals])


def _position(frame: Frame, name: Hashable) -> int:
    if name not in frame.names:
        raise unknown("column", name, frame.names)
    return frame.names.index(name)
