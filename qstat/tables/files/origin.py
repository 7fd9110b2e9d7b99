"""What a reader keeps of a file, so that the table can go back as it came."""

import warnings
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from qstat.errors import QstatWarning
from qstat.tables.column import listing


@dataclass(frozen=True)
class Changes:
    """`cells` has each changed or added column's new values by row number. A blank there empties the cell."""

    table: pd.DataFrame
    cells: dict[Hashable, pd.Series]
    match_decimals: bool = True


class Origin:
    """By itself, a table that came from no file."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self.frame = frame

    def can_patch(self, suffix: str, changes: Changes) -> bool:
        """Whether the output can be a copy of the file in which only the changed cells differ."""
        return False

    def patch(self, draft: Path, changes: Changes) -> None:
        raise NotImplementedError

    def export(self, suffix: str, changes: Changes) -> pd.DataFrame:
        """The changed table, for a new file of that format."""
        return changes.table

    def settings(self, suffix: str) -> dict[str, Any]:
        """What the writer of a new file should take over from this one."""
        return {}


def warn(message: str) -> None:
    warnings.warn(message, QstatWarning, 3)


def python_values(column: pd.Series) -> list[Any]:
    """None for a blank. A single-precision 32.8 stays 32.8."""
    if column.dtype == "float32":
        column = column.astype(str).astype(float)
    return [None if blank else value for value, blank in zip(column.tolist(), column.isna(), strict=True)]


def held_or_text(table: pd.DataFrame, holds: Callable[[Any], bool], holder: str) -> dict[Hashable, list[Any]]:
    """Each column's values. If the format cannot hold one of them exactly, the whole column is text."""
    columns, turned = {}, []
    for name, column in table.items():
        values = python_values(column)
        if not all(value is None or holds(value) for value in values):
            values = [None if value is None else str(value) for value in values]
            turned.append(name)
        columns[name] = values
    if turned:
        warn(f"{holder} cannot hold the values of {listing(turned)} exactly, so they are written as text.")
    return columns
