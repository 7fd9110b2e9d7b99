"""The cells of a dict, which is one row, or of a list of dicts. An absent key is a blank."""

import datetime
from collections.abc import Hashable, Iterator, Mapping, Sequence
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from qstat.errors import InputError, unknown
from qstat.tables.column import DAY, Cells, Column, Fill, Labels, Opaque, as_durations
from qstat.tables.numerals import as_text

_NUMBERS = (int, float, Decimal, np.number)


def is_records(table: Any) -> bool:
    if isinstance(table, Mapping):
        return not hasattr(table, "toarray")  # One of SciPy's sparse formats is a dict.
    return isinstance(table, list | tuple) and len(table) > 0 and isinstance(table[0], Mapping)


class RecordsFrame:
    """`names` are the keys that a model knows. Without them, the columns are the keys that appear."""

    named = True

    def __init__(self, table: Any, names: list[Hashable] | None = None) -> None:
        self.single = isinstance(table, Mapping)
        self.records: Sequence[Mapping[Hashable, Any]] = [table] if self.single else table
        self.n_rows = len(self.records)
        self.attrs: Mapping[Any, Any] = {}
        keys: dict[Hashable, Any] = {}
        for row, record in enumerate(self.records):
            if not isinstance(record, Mapping):
                raise InputError(f"Row {row + 1} is {type(record).__name__}, but the first row is a dict.")
            keys.update(record)
        if self.single and keys and all(isinstance(v, list | np.ndarray | pd.Series) for v in keys.values()):
            raise InputError("A dict is one row. For a dict of columns, give pandas.DataFrame(columns).")
        self.keys = keys.keys()
        self.names = list(keys) if names is None else names
        if strangers := keys.keys() - self.names:
            raise unknown("column", next(key for key in keys if key in strangers), self.names)

    def dtype_name(self, position: int) -> str:
        cells = self._column(position)
        return "timedelta64[us]" if any(isinstance(cell, datetime.timedelta) for cell in cells) else "object"

    def read(self, positions: Sequence[int]) -> Iterator[tuple[int, Cells]]:
        return ((j, _cells(self._column(j))) for j in positions)

    def few_rows(self) -> Sequence[Sequence[Any]] | None:
        return [list(map(record.get, self.names)) for record in self.records]

    def labels(self, position: int) -> Labels | Opaque:
        return _labels(self._column(position))

    def write(self, fills: Mapping[int, Fill]) -> Any:
        records = [dict(record) for record in self.records]
        for j, fill in fills.items():
            name = self.names[j]
            if fill.replacement is not None:
                for record, cell in zip(records, fill.replacement.tolist(), strict=True):
                    if not _is_blank(cell):
                        record[name] = cell
                continue
            values = _plain(fill.column, fill.encoded.tolist())
            for row, value in zip(fill.rows.nonzero()[0].tolist(), values, strict=True):
                records[row][name] = value
        return records[0] if self.single else records

    def _column(self, position: int) -> list[Any]:
        cells = (record.get(self.names[position]) for record in self.records)
        return [None if _is_blank(cell) else cell for cell in cells]


def _is_blank(cell: Any) -> bool:
    if isinstance(cell, str):
        return not cell.strip()
    return cell is None or cell is pd.NA or cell is pd.NaT or (isinstance(cell, _NUMBERS) and cell != cell)


def _cells(cells: list[Any]) -> Cells:
    given = [cell for cell in cells if cell is not None]
    if all(isinstance(cell, _NUMBERS) and not isinstance(cell, bool) for cell in given):
        return np.array(cells, dtype=float)
    if all(isinstance(cell, datetime.timedelta) for cell in given):
        return np.array([None if cell is None else cell / DAY for cell in cells], dtype=float)
    return _labels(cells)


def _labels(cells: list[Any]) -> Labels | Opaque:
    places: dict[Any, int] = {}
    try:
        codes = [-1 if cell is None else places.setdefault(cell, len(places)) for cell in cells]
    except TypeError:
        return Opaque(np.array([cell is None for cell in cells]))
    labels = [label.item() if isinstance(label, np.number | np.bool_) else label for label in places]
    return Labels(np.array(codes, np.intp), labels)


def _plain(column: Column, encoded: list[float]) -> list[Any]:
    """Python's own types, as JSON takes them. A number comes with its unit if training had one."""
    values = [column.levels[int(code)] for code in encoded] if column.levels else encoded
    if column.is_duration:
        return as_durations(np.array(values, dtype=float)).tolist()
    if column.notation.strip("0.,") and not column.censored:
        return as_text(column, values)
    return [int(value) for value in values] if column.whole and not column.levels else values
