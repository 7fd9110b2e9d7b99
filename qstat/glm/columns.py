"""A user's columns as complete numbers or labels, or an error that names the column and row."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from qstat.arrays import Floats
from qstat.errors import InputError, unknown
from qstat.tables.column import MAX_LEVELS, Labels, Opaque, as_labels, blanks, refuse_infinity
from qstat.tables.frames import as_frame
from qstat.tables.numerals import read_numeral
from qstat.tables.roles import infer_column
from qstat.wording import function_name, row_name


def refuse_blanks(name: str, cells: Floats | Labels) -> None:
    rows = np.flatnonzero(blanks(cells))
    if len(rows):
        others = f" ({len(rows):,} rows in all)" if len(rows) > 1 else ""
        raise InputError(
            f"Column {name!r} is blank (NaN) in {row_name(rows[0])}{others}. No row is dropped silently: "
            f"remove those rows, or fill them with {function_name('impute')}."
        )
    if not isinstance(cells, Labels):
        refuse_infinity(name, cells)


class Columns:
    """A table's columns by name. An array's are named x0, x1, …, unless `names` are given."""

    def __init__(self, table: Any, names: list[str] | None = None) -> None:
        self._frame = as_frame(table)
        self.named, self.n_rows = self._frame.named, self._frame.n_rows
        self.names = names or [str(name) if self.named else f"x{name}" for name in self._frame.names]
        self.attrs = self._frame.attrs
        self.width = len(self._frame.names)
        self._positions = {name: position for position, name in enumerate(self.names)}
        self._repeated = {name for name, count in Counter(self.names).items() if count > 1}
        self._read: dict[str, Floats | Labels] = {}
        self._index = table.index if isinstance(table, pd.DataFrame) else None

    def __getitem__(self, name: str) -> Floats | Labels:
        if name not in self._read:
            if name not in self._positions:
                raise self.absent(name)
            if name in self._repeated:
                raise InputError(f"More than one column is named {name!r}.")
            ((_, cells),) = self._frame.read([self._positions[name]])
            if isinstance(cells, Opaque):
                raise InputError(f"Column {name!r} holds values that are neither numbers nor labels.")
            refuse_blanks(name, cells)
            self._read[name] = cells
        return self._read[name]

    def absent(self, name: str) -> InputError:
        for other in self.names:
            if other.casefold() == name.casefold():
                return InputError(
                    f"Unknown column {name!r}. Letter case counts, and the table has {other!r}."
                )
        return unknown("column", name, self.names)

    def per_row(self, name: str, given: Any) -> Floats | Labels:
        """An argument that is a column's name, one number, or one value a row."""
        if isinstance(given, str):
            return self[given]
        values = given if isinstance(given, pd.Series) else np.asarray(given)
        if values.ndim == 0:
            values = np.full(self.n_rows, given)
        if values.shape != (self.n_rows,):
            raise InputError(
                f"{name} needs one value for each of {self.n_rows} rows, not shape {values.shape}."
            )
        if isinstance(given, pd.Series):
            self.check_index(name, given.index)
        if isinstance(values.dtype, np.dtype) and values.dtype.kind in "fiu":
            refuse_blanks(name, numbers := np.array(values, dtype=float))
            return numbers
        return Columns(pd.Series(values).to_frame(name))[name]

    def check_index(self, name: str, index: pd.Index) -> None:
        """Rows pair up by position, so all indexes must agree. Beside an array, the first sets the order."""
        if self._index is None:
            self._index = index
        if not index.equals(self._index):
            raise InputError(
                f"{name} must have the index of the table and of the other arguments, in the same order. "
                "Align it with .loc[table.index], or give .to_numpy() to pair the rows by position."
            )


def unit_of(cells: Floats | Labels) -> str:
    """That of the first cell, if it is text such as "77 kg"."""
    if isinstance(cells, Labels) and len(cells.codes):
        return read_numeral(cells.labels[cells.codes[0]]).unit
    return ""


def as_numbers(name: str, cells: Floats | Labels, unit: str | None = None) -> Floats:
    """Text must all be in `unit`, which is by default the first cell's."""
    if not isinstance(cells, Labels):
        return cells
    unit = unit_of(cells) if unit is None else unit
    numerals = map(read_numeral, cells.labels)
    values = np.array([np.nan if n.side or n.unit != unit else n.value for n in numerals])[cells.codes]
    if not np.isfinite(values).all():
        row = int(np.argmin(np.isfinite(values)))
        raise InputError(
            f"Column {name!r} must hold numbers{f' in {unit!r}' * bool(unit)}, but {row_name(row)} has "
            f"{cells.labels[cells.codes[row]]!r}."
        )
    return values


def as_categories(name: str, cells: Floats | Labels) -> Labels:
    if isinstance(cells, Labels):
        return cells
    if len(rows := np.flatnonzero(np.abs(cells) >= 2**53)):
        raise InputError(
            f"Column {name!r} has a code in {row_name(rows[0])} with too many digits to tell from its "
            "neighbours as a number. Give the column as text."
        )
    return as_labels(name, cells)


def is_category(name: str, cells: Floats | Labels) -> bool:
    """Text is a category unless it spells numbers. Ids, dates and free text are refused."""
    if not isinstance(cells, Labels) or all(isinstance(label, bool) for label in cells.labels):
        return False
    if cells.declared:
        return True
    judged = cells
    if len(cells.labels) > MAX_LEVELS:  # A model takes more levels than the rules for roles do.
        judged = Labels(cells.codes[cells.codes < MAX_LEVELS], cells.labels[:MAX_LEVELS])
    try:
        column = infer_column(name, judged, categorical=False, number=False)
    except InputError:
        as_numbers(name, cells)  # The same cause, worded for a model.
        raise
    if not column.is_modelled:
        raise InputError(
            f"Column {name!r} cannot be a predictor: {column.reason}. Leave it out, turn it into numbers, "
            "or make it a category with C() in a formula."
        )
    return column.role == "category"
