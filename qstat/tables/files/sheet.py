"""The cells of one sheet of a workbook, through python-calamine."""

import re
from collections.abc import Iterable, Iterator
from io import BytesIO
from itertools import islice
from pathlib import Path
from typing import Any
from zipfile import ZipFile, is_zipfile

import numpy as np
import pandas as pd

from qstat.errors import InputError, require, unknown
from qstat.tables.column import listing
from qstat.tables.files import package
from qstat.tables.files.origin import warn
from qstat.tables.files.sheet_xml import column_number, letters, unrun_formulas
from qstat.tables.files.spelling import spell_value

_ROWS_A_BLOCK = 1000
_MOST_CELLS = 100_000_000
_EXTENT = re.compile(rb'dimension ref="(?:\w+:)?([A-Z]+)(\d+)"')
_VALUED = re.compile(rb'c r="([A-Z]+)(\d+)"[^>]*(?<!/)><(?!/)')


class Sheet:
    """The rows that hold anything. `columns` start at A, and hold floats where they can. Errors are blank."""

    def __init__(self, path: Path, name: str | None) -> None:
        calamine = require("python_calamine", "files")
        self.path = path
        is_package = path.suffix.lower() in package.SUFFIXES and is_zipfile(path)
        self.part: str | None = None
        self.unrun: list[tuple[int, int]] = []
        try:
            # Given bytes, calamine goes by their content, as exports are often misnamed.
            with calamine.load_workbook(path if is_package else BytesIO(path.read_bytes())) as book:
                self.name = _chosen(book, name, calamine)
                if is_package:
                    self._look_inside()
                page = book.get_sheet_by_name(self.name, load_merged_cells=path.suffix.lower() != ".ods")
                self.merges = [] if path.suffix.lower() == ".ods" else page.merged_cell_ranges
                parts, width = list(_blocks(page)), page.end[1] + 1 if page.end else 0
                del page
        except calamine.PasswordError:
            raise InputError(f"{path} is protected by a password. Save a copy without one.") from None
        except calamine.CalamineError as error:
            raise InputError(
                f"Cannot read {path} as a workbook: {error}. It is damaged or of another format. "
                "Open it in a spreadsheet program, and save it anew."
            ) from None
        columns = [np.concatenate(blocks) for blocks in zip(*parts, strict=True)]
        parts.clear()
        columns = [np.full(len(columns[0]), np.nan) for _ in range(width - len(columns))] + columns
        self.used = np.array([_is_used(column) for column in columns], bool).reshape(
            len(columns), -1 if columns else 0
        )
        self.lines = np.flatnonzero(self.used.any(axis=0)) + 1
        self.used = self.used[:, self.lines - 1]
        self.columns = [columns.pop(0)[self.lines - 1] for _ in range(width)]
        self.data = path.read_bytes() if is_package else b""  # The file may change while its table is filled.

    def __len__(self) -> int:
        return len(self.lines)

    def cells(self, rows: Iterable[int]) -> list[list[str]]:
        chosen = list(rows)
        columns = (map(spell_value, column[chosen].tolist()) for column in self.columns)
        return list(map(list, zip(*columns, strict=True)))

    def line(self, row: int) -> int:
        return int(self.lines[row])

    def spread_merges(self, top: int) -> None:
        """A cell merged down several rows shows its value in each, so none of them is a blank to fill."""
        for (first, left), (last, right) in self.merges:
            start, stop = np.searchsorted(self.lines, [first + 1, last + 2])
            if (
                left == right
                and top <= start < stop
                and self.lines[start] == first + 1
                and left < len(self.columns)
            ):
                self.columns[left][start:stop] = self.columns[left][start]

    def _look_inside(self) -> None:
        """Finds what the reader does not report: formulas that never ran, and a sheet too large for it."""
        with ZipFile(self.path) as book:
            self.part = package.sheet_parts(book)[self.name]
            self.unrun = list(unrun_formulas(package.blocks(book, self.part)))
            extent = _EXTENT.search(next(package.blocks(book, self.part)))
            if extent and column_number(extent[1]) * int(extent[2]) > _MOST_CELLS:
                right = bottom = 0
                for block in package.blocks(book, self.part):
                    for column, row in _VALUED.findall(block):
                        right, bottom = max(right, column_number(column)), max(bottom, int(row))
                if right * bottom > _MOST_CELLS:
                    raise InputError(
                        f"The values of {self.path} reach row {bottom:,} and column {letters(right)}, and the "
                        f"limit is {_MOST_CELLS:,} cells. Delete stray cells far from the table."
                    )


def _chosen(book: Any, name: str | None, calamine: Any) -> str:
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == calamine.SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in sheets]
    if name is not None:
        if name not in names:
            raise unknown("sheet", name, names)
        return name
    shown = [sheet.name for sheet in sheets if sheet.visible == calamine.SheetVisibleEnum.Visible] or names
    if not shown:
        raise ValueError("it has no sheet of cells")
    if len(shown) > 1:
        warn(f"Of the sheets {listing(shown)}, only the first is read. Choose with --sheet.")
    return str(shown[0])


def _blocks(page: Any) -> Iterator[list[np.ndarray]]:
    """The columns of a few rows at a time, since a number takes four times the memory as a Python object."""
    rows = page.iter_rows(empty_as_none=True) if page.end else iter(())
    while block := list(islice(rows, _ROWS_A_BLOCK)):
        yield [_compact(cells) for cells in zip(*block, strict=True)]


def _compact(cells: tuple[Any, ...]) -> np.ndarray:
    if set(map(type, cells)) <= {float, int, type(None)}:
        return np.array(cells, float)
    shared = {cell: cell for cell in cells if isinstance(cell, str)}
    return np.array([shared.get(cell, cell) for cell in cells], object)


def _is_used(column: np.ndarray) -> np.ndarray:
    used = ~pd.isna(column)
    if column.dtype == object:
        used[used] = [not isinstance(cell, str) or bool(cell.strip()) for cell in column[used]]
    return used
