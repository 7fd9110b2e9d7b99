"""The `where` option: which blanks may be filled."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from qstat.arrays import Bools
from qstat.errors import InputError, unknown
from qstat.tables.frames import Frame


def allowed_rows(where: Any, table: Any, frame: Frame) -> dict[int, Bools]:
    """For each column position that `where` speaks of, the rows that may be filled."""
    if where is None:
        return {}
    if isinstance(where, Mapping):
        by_name = dict(where)
    elif hasattr(where, "columns"):
        by_name = {name: where[name] for name in where.columns}
    else:
        shape = (frame.n_rows, len(frame.names))
        if np.shape(where) != shape:
            raise InputError(f"`where` has shape {np.shape(where)}, but the table has shape {shape}.")
        by_name = dict(zip(frame.names, np.asarray(where).T, strict=True))
    position = {name: j for j, name in enumerate(frame.names)}
    for name in by_name.keys() - position.keys():
        raise unknown("column in `where`", name, frame.names)
    return {
        position[name]: row_flags(f"`where` for {name!r}", rows, table, frame.n_rows)
        for name, rows in by_name.items()
    }


def row_flags(option: str, rows: Any, table: Any, n_rows: int) -> Bools:
    if isinstance(rows, pd.Series) and isinstance(table, pd.DataFrame) and not rows.index.equals(table.index):
        raise InputError(f"{option} must have the table's index, in the same order.")
    flags = np.asarray(rows)
    if flags.shape not in ((), (n_rows,)) or pd.isna(flags).any() or not np.isin(flags, (0, 1)).all():
        raise InputError(f"{option} must hold true or false for each of the {n_rows:,} rows.")
    return flags.astype(bool)
