"""Tables to R and back. R sees generated names and level numbers, never a user's text."""

import datetime
import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from qstat.arrays import Bools, Floats, Ints
from qstat.errors import InputError
from qstat.tables import Column, Schema
from qstat.tables.column import Cells, Labels, Opaque, listing
from qstat.tables.frames import open_frame

_R_INTEGER_NA = np.iinfo(np.int32).min


def refuse_cells(bad: Bools, name: object, what: str) -> None:
    if bad.any():
        raise InputError(f"Column {name!r} has {what} in row {int(np.argmax(bad)) + 1}.")


def _column(name: Any, cells: Cells, dtype: str) -> Column:
    """R's models take each column as its type says, with no guess at ids or codes."""
    if isinstance(cells, Opaque):
        raise InputError(f"Column {name!r} holds values that are neither numbers nor labels.")
    if not isinstance(cells, Labels):
        return Column(name, "number", dtype=dtype)
    if cells.declared:
        levels = tuple(cells.labels)
        return Column(name, "category", levels, dtype=dtype, categories=levels, ordered=cells.ordered)
    if any(isinstance(label, datetime.date | datetime.time) for label in cells.labels):
        raise InputError(f"Column {name!r} holds dates or times. Turn it into numbers or leave it out.")
    return Column(name, "category", tuple(sorted(cells.labels, key=str)), dtype=dtype)


@dataclass(frozen=True)
class Layout:
    """The columns of the table that a model was fitted on."""

    schema: Schema

    @classmethod
    def of(cls, table: Any) -> "Layout":
        frame = open_frame(table)
        if not (frame.n_rows and frame.names):
            raise InputError("The table has no rows or no columns.")
        cells = dict(frame.read(range(len(frame.names))))
        columns = [_column(name, cells[j], frame.dtype_name(j)) for j, name in enumerate(frame.names)]
        return cls(Schema(columns, named=frame.named))

    @property
    def names(self) -> list[Any]:
        return [column.name for column in self.schema.columns]

    def matrix(self, table: Any) -> Floats:
        """The table's numbers and level numbers, in the fitted order of columns."""
        matrix = self.schema.read(table, warn=False).matrix
        if not len(matrix):
            raise InputError("The table has no rows.")
        if self.schema.named and (extra := [c for c in getattr(table, "columns", ()) if c not in self.names]):
            raise InputError(f"The table has columns that the fitted one lacked: {listing(extra)}.")
        for column, values in zip(self.schema.columns, matrix.T, strict=True):
            if column.role == "category":
                refuse_cells(values < 0, column.name, "a category that the fitted table lacked")
        return matrix

    def for_r(self, matrix: Floats, *, allow_blanks: bool) -> dict[str, Any]:
        columns, has_blanks = {}, False
        for position, (column, values) in enumerate(zip(self.schema.columns, matrix.T, strict=True)):
            blank = np.isnan(values)
            has_blanks |= bool(blank.any())
            if has_blanks and not allow_blanks:
                refuse_cells(blank, column.name, "a blank, which this model cannot take,")
            if column.role == "category":
                values = np.where(blank, _R_INTEGER_NA, values + 1).astype(np.int32)
            columns[f"v{position}_"] = np.ascontiguousarray(values)
        n_levels = np.array([len(column.levels) for column in self.schema.columns], dtype=np.int32)
        return {"columns": columns, "n_levels": n_levels, "has_blanks": has_blanks}

    def unused_levels(self, sent: dict[str, Any]) -> dict[str, Ints]:
        """The level numbers that no row of a complete table has, for each column with any."""
        unused = {
            name: np.flatnonzero(np.bincount(codes, minlength=count + 1)[1:] == 0) + 1
            for (name, codes), count in zip(sent["columns"].items(), sent["n_levels"], strict=True)
            if count
        }
        return {name: numbers for name, numbers in unused.items() if len(numbers)}

    def fill(self, table: Any, blank: Bools, fills: Floats) -> Any:
        """A copy of `table` with R's `fills` in its `blank` cells, column by column. NaN leaves a blank."""
        cells, parts = blank.copy(), np.split(fills, np.cumsum(blank.sum(axis=0))[:-1])
        cells.T[blank.T] = ~np.isnan(fills)
        values = [
            part[~np.isnan(part)] - (column.role == "category")
            for column, part in zip(self.schema.columns, parts, strict=True)
        ]
        return self.schema.restore(table, values, cells)

    def explain(self, message: str) -> str:
        """R's message with the user's column names in place of the generated ones."""
        return re.sub(r"\bv(\d+)_", lambda match: repr(self.names[int(match[1])]), message)
