"""A table as a new workbook, through openpyxl."""

import datetime
import math
from decimal import Decimal
from pathlib import Path
from typing import Any

import pandas as pd

from qstat.errors import InputError, require
from qstat.tables.files.origin import held_or_text

_MOST_ROWS = 1_048_575
_MOST_COLUMNS = 16_384
_LONGEST_TEXT = 32_767
_DIGITS = 15


def check_size(n_rows: int, n_columns: int) -> None:
    for count, most, what in ((n_rows, _MOST_ROWS, "rows"), (n_columns, _MOST_COLUMNS, "columns")):
        if count > most:
            raise InputError(f"A sheet holds {most:,} {what}, not {count:,}. Write CSV or Parquet.")


def _holds(value: Any) -> bool:
    match value:
        case float():
            return math.isfinite(value)
        case int():
            return abs(value) < 10**_DIGITS
        case Decimal():
            return value.is_finite() and Decimal(f"{value:.{_DIGITS}g}") == value
        case datetime.datetime() | datetime.time() if (
            value.tzinfo or value.microsecond % 1000 or getattr(value, "nanosecond", 0)
        ):
            return False
        case datetime.date():
            return value.year >= 1900
    return isinstance(value, str | datetime.time | datetime.timedelta)


def write(draft: Path, table: pd.DataFrame, title: str = "Sheet") -> None:
    check_size(*table.shape)
    openpyxl, cells = require("openpyxl", "files"), require("openpyxl.cell.cell", "files")
    columns = {name: [name, *values] for name, values in held_or_text(table, _holds, "Excel").items()}
    for name, values in columns.items():
        for row, value in enumerate(values):
            if isinstance(value, str) and (
                len(value) > _LONGEST_TEXT or cells.ILLEGAL_CHARACTERS_RE.search(value)
            ):
                raise InputError(f"Excel cannot hold row {row} of column {name!r}. Write CSV or Parquet.")
    book = openpyxl.Workbook(write_only=True)
    page = book.create_sheet(title)

    def exact(value: Any) -> Any:
        """Left to itself, openpyxl takes =1+1 for a formula and #REF! for an error, and drops a 17th digit."""
        is_text = isinstance(value, str) and value.startswith(("=", "#"))
        if not is_text and not (isinstance(value, float) and float(f"{value:.16g}") != value):
            return value
        cell = cells.WriteOnlyCell(page, str(value))
        cell.data_type = "s" if is_text else "n"
        return cell

    for values in zip(*columns.values(), strict=True):
        page.append(list(map(exact, values)))
    book.save(draft)
