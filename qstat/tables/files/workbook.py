"""Excel workbooks, through openpyxl."""

import datetime
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from qstat.errors import InputError, QstatWarning, require, unknown
from qstat.tables.column import listing, spell
from qstat.tables.files.layout import under_header
from qstat.tables.files.text import decimal_mark

_MAX_ROWS = 1_048_575


def _opened(path: Path, *, values: bool) -> Any:
    """With `values`, a formula reads as its stored result."""
    with path.open("rb") as file:
        return require("openpyxl", "files").load_workbook(file, data_only=values)


def read_sheet(path: Path, sheet: str | None) -> tuple[pd.DataFrame, pd.DataFrame, dict[str, str]]:
    """A sheet's cells as text and as Excel holds them, and each column's number format."""
    book = _opened(path, values=False)
    if sheet is not None and sheet not in book.sheetnames:
        raise unknown("sheet", sheet, book.sheetnames)
    page = book.worksheets[0] if sheet is None else book[sheet]
    if sheet is None and len(book.sheetnames) > 1:
        message = f"Of the sheets {listing(book.sheetnames)}, only the first is read. Choose with --sheet."
        warnings.warn(message, QstatWarning, 2)
    if formulas := [cell.coordinate for row in page.rows for cell in row if cell.data_type == "f"]:
        page = _opened(path, values=True)[page.title]
        # A formula that gave empty text has a text type; one that never ran has none.
        for place in (
            place for place in formulas if page[place].value is None and page[place].data_type == "n"
        ):
            raise InputError(
                f"The formula in cell {place} of {path} has no stored value. Open and save it in a spreadsheet program."
            )
    grid = pd.DataFrame(page.values, dtype=object)
    for merged in page.merged_cells.ranges:
        # A cell merged down several rows shows its value in each, so none of them is a blank to fill.
        if merged.min_col == merged.max_col and merged.max_row <= len(grid):
            grid.iloc[merged.min_row : merged.max_row, merged.min_col - 1] = merged.start_cell.value
    spelled = grid.map(_spelled).astype(str)
    text = under_header(spelled, path)
    columns = [j for j in grid if (spelled.loc[text.index, j].str.strip() != "").any()]
    filled = [name for name in text if (text[name].str.strip() != "").any()]
    values = grid.loc[text.index, columns].set_axis(filled, axis=1)
    formats = {
        name: page.cell(values[name].first_valid_index() + 1, j + 1).number_format
        for name, j in zip(filled, columns, strict=True)
    }
    return text, values.reindex(columns=text.columns).astype(object), formats


def with_one_decimal_mark(
    text: pd.DataFrame, values: pd.DataFrame, decimal: str | None
) -> tuple[pd.DataFrame, str]:
    """Numbers stored as text say which mark the sheet uses. Real numbers are then spelled with it too."""
    is_text = values.map(lambda value: isinstance(value, str)).astype(bool)
    decimal = decimal or decimal_mark(text.where(is_text, ""), ",")
    if decimal == ",":
        is_float = values.map(lambda value: isinstance(value, float)).astype(bool)
        text = text.mask(is_float, text.replace(r"\.", ",", regex=True))
    return text, decimal


def _spelled(value: Any) -> str:
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    return "" if value is None else spell(value)


def write_sheet(path: Path, table: pd.DataFrame, formats: Mapping[str, str]) -> None:
    if len(table) > _MAX_ROWS:
        raise InputError(f"A sheet holds {_MAX_ROWS:,} rows, not {len(table):,}. Write CSV or Parquet.")
    openpyxl = require("openpyxl", "files")
    book = openpyxl.Workbook()
    rows = table.astype(object).where(table.notna(), None).itertuples(index=False, name=None)
    for i, row in enumerate([tuple(table.columns), *rows]):
        for j, (name, value) in enumerate(zip(table.columns, row, strict=True)):
            try:
                cell = book.active.cell(i + 1, j + 1, str(value) if getattr(value, "tzinfo", None) else value)
            except (ValueError, openpyxl.utils.exceptions.IllegalCharacterError):
                raise InputError(
                    f"Excel cannot hold row {i} of column {name!r}. Write CSV or Parquet."
                ) from None
            if isinstance(cell.value, str):
                cell.data_type = "s"  # Text that starts with = is no formula.
            elif name in formats:
                cell.number_format = formats[name]
    book.save(path)
