"""A table on a sheet. An .xlsx or .xlsm file goes back as the same workbook."""

import heapq
from collections.abc import Collection, Hashable
from io import BytesIO
from itertools import repeat
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from qstat.arrays import Ints
from qstat.errors import InputError
from qstat.tables.files import package, text
from qstat.tables.files.delimited import usual_separator
from qstat.tables.files.dialect import Dialect
from qstat.tables.files.formats import DELIMITED
from qstat.tables.files.layout import find_header, sample, unnamed_value
from qstat.tables.files.origin import Changes, python_values, warn
from qstat.tables.files.patients import read_patients
from qstat.tables.files.sheet import Sheet
from qstat.tables.files.sheet_xml import SheetPatch, letters
from qstat.tables.files.spelling import first_rows, spell_value
from qstat.tables.files.typed import TypedOrigin

_TYPES = {"boolean": "boolean", "date": "M8[us]", "datetime": "M8[us]", "timedelta": "m8[us]", "time": object}


class Workbook(TypedOrigin):
    def __init__(self, path: Path, name: str | None, decimal: str | None, as_text: Collection[Any]) -> None:
        self.sheet = sheet = Sheet(path, name)
        header = find_header(sheet, "If the table is on another sheet, name it with --sheet.")
        sheet.spread_merges(header.rows.stop)

        def read(rows: range) -> pd.DataFrame:
            unnamed = np.delete(sheet.used, list(header.columns.values()), axis=0)[:, rows.start : rows.stop]
            for row in np.flatnonzero(unnamed.any(axis=0)):
                raise unnamed_value(sheet, header, rows[row])
            self.cells = {
                name: sheet.columns[j][rows.start : rows.stop] for name, j in header.columns.items()
            }
            # Numbers stored as text say which mark the sheet uses.
            some = sample(range(len(rows)))
            texts = {
                name: [x for x in cells[some] if isinstance(x, str)] for name, cells in self.cells.items()
            }
            self.decimal = decimal or text.decimal_mark(texts, ",")
            values = {
                name: _values(name, cells, self.decimal, name in as_text)
                for name, cells in self.cells.items()
            }
            return pd.DataFrame(values, copy=False)

        rows, frame = read_patients(sheet, header, read)
        super().__init__(frame, header, self.decimal)
        self.lines = sheet.lines[rows.start : rows.stop]
        for row, column in sheet.unrun:
            if len(rows) and self.lines[0] <= row <= self.lines[-1] and column - 1 in header.columns.values():
                raise InputError(
                    f"The formula in cell {letters(column)}{row} of {path} has no stored value. "
                    "Open and save it in a spreadsheet program."
                )

    def typed(self, name: Hashable, rows: Ints) -> list[str]:
        return [spell_value(cell, self.decimal) for cell in self.cells[name][rows].tolist()]

    def can_patch(self, suffix: str, changes: Changes) -> bool:
        return self.sheet.part is not None and suffix == self.sheet.path.suffix.lower()

    def patch(self, draft: Path, changes: Changes) -> None:
        assert self.sheet.part is not None
        columns: dict[int, tuple[Ints, list[Any]]] = {}
        added = width = len(self.sheet.columns)
        for name, fills in changes.cells.items():
            lines, values = self.lines[fills.index], self._native(name, changes)
            if name in self.cells:
                columns[self.header.columns[name] + 1] = lines, values
            else:
                added += 1
                columns[added] = np.append(self.sheet.line(self.header.rows[0]), lines), [str(name), *values]
        hiding = [
            f"{letters(left + 1)}{top + 1}:{letters(right + 1)}{bottom + 1}"
            for (top, left), (bottom, right) in self.sheet.merges
            if any(
                left < j <= right + 1 and np.ptp(lines.searchsorted([top + 1, bottom + 2]))
                for j, (lines, _) in columns.items()
            )
        ]
        cells = heapq.merge(
            *(zip(map(int, lines), repeat(j), values) for j, (lines, values) in columns.items())
        )
        if hiding:
            warn(f"Merged cells would hide fills, so they are split: {', '.join(hiding[:10])}.")
        patch = SheetPatch(cells, self.sheet.line(self.header.rows[-1]) + 1, hiding, added > width)
        with ZipFile(BytesIO(self.sheet.data)) as book:
            package.copy_with(
                book, draft, self.sheet.part, patch.apply(package.blocks(book, self.sheet.part))
            )

    def export(self, suffix: str, changes: Changes) -> pd.DataFrame:
        if suffix not in package.SUFFIXES:
            return super().export(suffix, changes)
        table = changes.table.copy(deep=False)
        for name, stored in self.cells.items():
            cells = stored.astype(object)
            if name in changes.cells:
                cells[changes.cells[name].index] = self._native(name, changes)
            cells[table[name].isna().to_numpy()] = None
            table[name] = pd.Series(cells, dtype=object)
        return table

    def settings(self, suffix: str) -> dict[str, Any]:
        if suffix in package.SUFFIXES:
            warn(
                f"The output holds the table alone, without the formats or other sheets of {self.sheet.path}."
            )
            return {"title": self.sheet.name}
        return {"dialect": Dialect(usual_separator(suffix, self.decimal))} if suffix in DELIMITED else {}

    def _native(self, name: Hashable, changes: Changes) -> list[Any]:
        """A column's fills, of the type that its cells have."""
        fills = python_values(changes.cells[name])
        if name not in self.cells or changes.cells[name].dtype.kind in "bm":
            return fills
        stored, column = self.cells[name], self.frame[name]
        codes, texts = self.spelled(name, changes)
        as_text = infer_dtype(stored[column.notna().to_numpy()]) == "string"
        cells = [cell or None if as_text else _number_or_text(cell, self.decimal) for cell in texts]
        observed = {} if column.dtype.kind in "fi" else first_rows(column, list(set(fills)))
        return [
            stored[observed[fill]] if fill in observed else cells[code]
            for fill, code in zip(fills, codes.tolist(), strict=True)
        ]


def _number_or_text(cell: str, decimal: str) -> Any:
    try:
        return float(cell.replace(decimal, "."))
    except ValueError:
        return cell or None


def _values(name: Hashable, cells: np.ndarray, decimal: str, as_text: bool) -> Any:
    column = pd.Series(cells, dtype=cells.dtype)
    if cells.dtype == object:
        column = column.where(~(column.isna() | column.isin(text.BLANKS)), None)
    kind = infer_dtype(column)
    if kind in ("floating", "integer", "mixed-integer-float", "empty") and not as_text:
        return text.as_numbers(column.to_numpy(float, na_value=np.nan))
    if kind in _TYPES and not as_text:
        return pd.array(column, "boolean") if kind == "boolean" else column.to_numpy().astype(_TYPES[kind])
    spelled = pd.Series([spell_value(cell, decimal) for cell in column.tolist()], dtype=str)
    return text.parse(name, spelled, decimal, as_text=as_text)
