"""Any one column of a table, modelled or not, as keys that tell patients apart or as times."""

import datetime
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from qstat.arrays import Floats, Ints
from qstat.errors import InputError, unknown
from qstat.tables.column import Labels, Opaque, plain
from qstat.tables.frames import Frame, open_frame
from qstat.tables.roles import as_numbers

_EPOCH = pd.Timestamp(0, unit="s", tz="UTC")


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
    if not isinstance(cells, Labels):
        return cells
    if cells.ordered:
        return np.where(cells.codes < 0, np.nan, cells.codes)
    if all(isinstance(label, datetime.date) or "-" in str(label)[1:] for label in cells.labels):
        days = (pd.to_datetime(cells.labels, utc=True, format="ISO8601") - _EPOCH) / pd.Timedelta(days=1)
        return np.append(days, np.nan)[cells.codes]
    return as_numbers(name, cells)


def _position(frame: Frame, name: Hashable) -> int:
    if name not in frame.names:
        raise unknown("column", name, frame.names)
    return frame.names.index(name)
