"""One way to read and write the cells of NumPy, pandas and Polars tables."""

import sys
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any, Protocol

import numpy as np
import pandas as pd

from qstat.errors import InputError
from qstat.tables.column import Cells, Fill, Labels, Opaque, as_durations
from qstat.tables.numerals import as_text
from qstat.tables.pandas_frame import PandasFrame
from qstat.tables.records import RecordsFrame, is_records


class Frame(Protocol):
    names: list[Hashable]
    n_rows: int
    named: bool
    attrs: Mapping[Any, Any]  # A reader's "missing_codes" and "value_labels", each by column name.

    def dtype_name(self, position: int) -> str: ...

    def read(self, positions: Sequence[int]) -> Iterator[tuple[int, Cells]]:
        """Each position with its cells, in any order. The arrays may be views of the table."""

    def few_rows(self) -> Sequence[Sequence[Any]] | None:
        """The rows as Python values, if that is the quicker way to read them."""

    def labels(self, position: int) -> Labels | Opaque:
        """A column's distinct values exactly, even integers too long for a double."""

    def write(self, fills: Mapping[int, Fill]) -> Any:
        """A new table, with the fills written into the columns at those positions."""


def as_frame(table: Any, keys: list[Hashable] | None = None) -> Frame:
    """`keys` are the columns of a dict or a list of dicts, which need not hold them all."""
    if isinstance(table, pd.DataFrame):
        return PandasFrame(table)
    if is_records(table) or (keys and isinstance(table, list) and not table):
        return RecordsFrame(table, keys)
    polars = sys.modules.get("polars")
    if polars is not None and isinstance(table, polars.DataFrame):
        from qstat.tables.polars_frame import PolarsFrame

        return PolarsFrame(table)
    return ArrayFrame(table)


def open_frame(table: Any, keys: list[Hashable] | None = None) -> Frame:
    """As `as_frame`, for a table whose columns must be told apart by name."""
    frame = as_frame(table, keys)
    if len(set(frame.names)) < len(frame.names):
        first: dict[Hashable, int] = {}
        for j, name in enumerate(frame.names):
            if first.setdefault(name, j) != j:
                raise InputError(
                    f"Columns {first[name] + 1} and {j + 1} are both named {name!r}. Rename one."
                )
    return frame


def is_partitioned(table: Any) -> bool:
    """Whether this is a Dask collection, by Dask's own protocol and without importing it."""
    return hasattr(type(table), "__dask_graph__")


def rows_of(table: Any, rows: slice) -> Any:
    if isinstance(table, Mapping):
        return [table][rows]
    return table.iloc[rows] if isinstance(table, pd.DataFrame) else table[rows]


class ArrayFrame:
    """Columns are named by their position, from 0."""

    named = False

    def __init__(self, table: Any) -> None:
        self.array = _as_array(table)
        self.attrs: Mapping[Any, Any] = {}
        self.n_rows = len(self.array)
        self.names: list[Hashable] = list(range(self.array.shape[1]))

    def dtype_name(self, position: int) -> str:
        return str(self.array.dtype) if self.array.dtype.kind in "fiub" else "object"

    def read(self, positions: Sequence[int]) -> Iterator[tuple[int, Cells]]:
        if self.array.dtype.kind in "fiub":
            return ((j, self.array[:, j].astype(float, copy=False)) for j in positions)
        dtype = None if self.array.dtype.kind in "mM" else object
        return PandasFrame(pd.DataFrame(self.array, dtype=dtype)).read(positions)

    def few_rows(self) -> Sequence[Sequence[Any]] | None:
        return self.array.tolist() if self.n_rows == 1 and self.array.dtype.kind in "fO" else None

    def labels(self, position: int) -> Labels | Opaque:
        return PandasFrame(pd.DataFrame(self.array[:, [position]])).labels(0)

    def write(self, fills: Mapping[int, Fill]) -> np.ndarray:
        labelled = any(isinstance(level, str) for fill in fills.values() for level in fill.column.levels)
        # An array of text would cut a fill to the width of its longest cell.
        widened = (labelled and self.array.dtype.kind == "f") or (
            self.array.dtype.kind == "U" and bool(fills)
        )
        result = self.array.astype(object) if widened else self.array.copy("K")
        for position, fill in fills.items():
            if fill.replacement is not None:
                result[:, position] = fill.replacement
            elif result.dtype.kind == "m":
                result[fill.rows, position] = as_durations(fill.values())
            elif fill.column.notation.strip("0.,") and result.dtype.kind != "f":
                result[fill.rows, position] = as_text(fill.column, fill.values().tolist())
            else:
                result[fill.rows, position] = fill.values()
        return result


def _as_array(table: Any) -> np.ndarray:
    if hasattr(table, "toarray"):
        raise InputError("A sparse matrix cannot be used. Convert it with .toarray().")
    if isinstance(table, np.ma.MaskedArray):
        table = np.where(np.ma.getmaskarray(table), np.nan, table.data)
    try:
        array = np.asarray(table)
    except ValueError as error:
        raise InputError("The rows of the table differ in length.") from error
    if array.dtype.kind == "U" and isinstance(table, list | tuple):
        array = np.array(table, dtype=object)  # NumPy would turn the numbers and NaN into text.
    if array.ndim != 2:
        raise InputError(
            f"Expected a 2D array or a pandas or Polars DataFrame, not {type(table).__name__} of shape "
            f"{array.shape}. Reshape your data into rows and columns."
        )
    if array.dtype.kind == "c":
        raise InputError("Complex data not supported.")
    return array
