"""Tables to R and back. R sees generated names and level numbers, never a user's text."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from qstat.arrays import Floats, Ints
from qstat.errors import InputError

_R_INTEGER_NA = np.iinfo(np.int32).min


def as_frame(table: Any) -> pd.DataFrame:
    if hasattr(table, "to_pandas"):
        table = table.to_pandas()
    if not isinstance(table, pd.DataFrame):
        if np.ndim(table) != 2:
            raise InputError("The table must have rows and columns: a data frame or a 2-D array.")
        table = pd.DataFrame(table)
    if 0 in table.shape:
        raise InputError("The table has no rows or no columns.")
    return table


def with_factors(frame: pd.DataFrame) -> pd.DataFrame:
    """Text columns as categories, so that one pass over the text finds both its levels and their numbers."""
    typed = frame.copy(deep=False)
    for position, dtype in enumerate(frame.dtypes):
        if isinstance(dtype, pd.StringDtype):
            codes, labels = pd.factorize(frame.iloc[:, position], sort=True)
            typed.isetitem(position, pd.Categorical.from_codes(codes, labels, validate=False))
    return typed


def _levels(column: pd.Series) -> pd.Index | None:
    """A factor's labels, or None for a column of numbers."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.cat.categories
    kind = types.infer_dtype(column, skipna=True)
    if kind in ("floating", "integer", "mixed-integer-float", "decimal", "empty"):
        return None
    if kind in ("string", "boolean", "mixed", "mixed-integer"):
        return pd.Index(sorted(column.dropna().unique(), key=str))
    raise InputError(f"Column {column.name!r} holds {kind} values. Turn it into numbers or leave it out.")


def _coded(column: pd.Series) -> tuple[Any, Any]:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.cat.codes.to_numpy(), column.cat.categories
    return pd.factorize(column)


def refuse_cells(bad: Any, name: object, what: str) -> None:
    if bad.any():
        raise InputError(f"Column {name!r} has {what} in row {int(np.argmax(bad)) + 1}.")


@dataclass(frozen=True)
class Layout:
    """The columns of the table that a model was fitted on."""

    names: pd.Index
    levels: tuple[pd.Index | None, ...]

    @classmethod
    def of(cls, frame: pd.DataFrame) -> "Layout":
        return cls(frame.columns, tuple(_levels(column) for _, column in frame.items()))

    def align(self, table: Any) -> pd.DataFrame:
        """A new table with the fitted columns in the fitted order."""
        frame = as_frame(table)
        if frame.columns.equals(self.names):
            return frame
        if not hasattr(table, "columns") and frame.shape[1] == len(self.names):
            return frame.set_axis(self.names, axis=1)
        if len(odd := self.names.symmetric_difference(frame.columns, sort=False)):
            raise InputError(f"The table's columns differ from the fitted ones in {list(odd)}.")
        for names in (self.names, frame.columns):
            if names.has_duplicates:
                raise InputError(f"More than one column is named {names[names.duplicated()][0]!r}.")
        return frame[self.names]

    def encode(self, frame: pd.DataFrame, *, allow_blanks: bool) -> dict[str, Any]:
        columns, has_blanks = {}, False
        for position, ((name, column), levels) in enumerate(zip(frame.items(), self.levels, strict=True)):
            if levels is None:
                if column.dtype.kind in "mM":  # These would pass as counts of microseconds.
                    raise InputError(f"Column {name!r} held numbers when fitted, and now holds times.")
                try:
                    values: Any = np.ascontiguousarray(column.to_numpy(np.float64, na_value=np.nan))
                except (TypeError, ValueError):
                    raise InputError(f"Column {name!r} held numbers when fitted, and now does not.") from None
                blank = ~np.isfinite(values)
            else:
                codes, labels = _coded(column)
                values = np.append(levels.get_indexer(labels) + 1, _R_INTEGER_NA).astype(np.int32).take(codes)
                refuse_cells(values == 0, name, "a category that the fitted table lacked")
                blank = codes < 0
            if blank.any():
                has_blanks = True
                refuse_cells(np.isinf(values), name, "an infinite value")
                refuse_cells(blank & (not allow_blanks), name, "a blank, which this model cannot take,")
            columns[f"v{position}_"] = values
        n_levels = [0 if levels is None else len(levels) for levels in self.levels]
        return {"columns": columns, "n_levels": np.array(n_levels, dtype=np.int32), "has_blanks": has_blanks}

    def unused_levels(self, encoded: dict[str, Any]) -> dict[str, Ints]:
        """The level numbers that no row of a complete table has, for each column with any."""
        unused = {
            column: np.flatnonzero(np.bincount(codes, minlength=len(levels) + 1)[1:] == 0) + 1
            for (column, codes), levels in zip(encoded["columns"].items(), self.levels, strict=True)
            if levels is not None
        }
        return {column: numbers for column, numbers in unused.items() if len(numbers)}

    def fill(self, frame: pd.DataFrame, fills: Floats) -> pd.DataFrame:
        """A copy of `frame` with `fills` in its blanks, column by column."""
        filled, start = frame.copy(), 0
        for position, ((_, column), levels) in enumerate(zip(frame.items(), self.levels, strict=True)):
            rows = np.flatnonzero(column.isna())
            values, start = fills[start : start + len(rows)], start + len(rows)
            rows, values = rows[~np.isnan(values)], values[~np.isnan(values)]
            if not len(rows):
                continue
            if levels is None:
                column = pd.Series(column.to_numpy(np.float64, na_value=np.nan), column.index, copy=True)
                column.iloc[rows] = values
            else:
                labels = levels[values.astype(int) - 1]
                if isinstance(column.dtype, pd.CategoricalDtype):
                    column = column.cat.add_categories(labels.difference(column.cat.categories))
                else:
                    column = column.astype(object) if column.isna().all() else column.copy()
                column.iloc[rows] = labels
            filled.isetitem(position, column)
        return filled

    def explain(self, message: str) -> str:
        """R's message with the user's column names in place of the generated ones."""
        return re.sub(r"\bv(\d+)_", lambda match: repr(self.names[int(match[1])]), message)
