"""The cells of a pandas DataFrame. Plain numeric columns move in blocks, as pandas is slow per column."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, pandas_dtype

from qstat.tables.column import (
    DAY,
    FEW_ROWS,
    Cells,
    Column,
    Fill,
    Labels,
    Opaque,
    as_durations,
    without_empty_text,
)
from qstat.tables.numerals import as_text

_BLOCK_CELLS = 1 << 20
_COPY_ON_WRITE = int(pd.__version__.split(".")[0]) >= 3
_NUMERIC_OBJECTS = ("floating", "integer", "mixed-integer-float", "decimal", "empty")


class PandasFrame:
    named = True

    def __init__(self, table: pd.DataFrame) -> None:
        self.table = table
        self.n_rows = len(table)
        self.names: list[Hashable] = table.columns.tolist()
        self.dtypes = table.dtypes.tolist()
        self.attrs: Mapping[Any, Any] = table.attrs

    def dtype_name(self, position: int) -> str:
        dtype = self.dtypes[position]
        if _is_plain(dtype, "O") and _is_duration(self._series(position)):
            return "timedelta64[us]"
        return "float64" if dtype == np.float64 else str(dtype)  # NumPy is slow to spell a type.

    def read(self, positions: Sequence[int]) -> Iterator[tuple[int, Cells]]:
        # Taking a block costs as much as reading several columns singly.
        plain = [j for j in positions if _is_plain(self.dtypes[j], "fiu")] if len(positions) > 1 else []
        for group in self._groups(plain):
            yield from zip(group, self._take(group).to_numpy(float).T, strict=True)
        for j in sorted(set(positions).difference(plain)):
            yield j, _cells(self._series(j))

    def few_rows(self) -> Sequence[Sequence[Any]] | None:
        return self.table.to_numpy(object).tolist() if self.n_rows <= FEW_ROWS else None

    def labels(self, position: int) -> Labels | Opaque:
        return _labels(self._series(position).array)

    def write(self, fills: Mapping[int, Fill]) -> pd.DataFrame:
        result = self.table.copy(deep=not _COPY_ON_WRITE)
        blocks: dict[np.dtype, list[int]] = {}
        for j, fill in fills.items():
            if fill.replacement is not None:
                result.isetitem(j, fill.replacement)
            elif _is_plain(self.dtypes[j], "f") and _takes_floats(fill.column):
                blocks.setdefault(self.dtypes[j], []).append(j)
            else:
                result.isetitem(j, _written(self._series(j), fill))
        for positions in blocks.values():
            for group in self._groups(sorted(positions)):
                block = self._take(group).to_numpy(copy=True)
                for values, j in zip(block.T, group, strict=True):
                    values[fills[j].rows] = fills[j].values()
                result.isetitem(group, block)
        return result

    def _groups(self, positions: list[int]) -> Iterator[list[int]]:
        width = max(1, _BLOCK_CELLS // max(1, self.n_rows))
        return (positions[start : start + width] for start in range(0, len(positions), width))

    def _take(self, group: list[int]) -> pd.DataFrame:
        return self.table if group == list(range(len(self.names))) else self.table.take(group, axis=1)

    def _series(self, position: int) -> pd.Series:
        name = self.names[position]
        by_name = isinstance(name, str) and self.table.columns.is_unique
        return self.table[name] if by_name else self.table.iloc[:, position]


def _is_plain(dtype: Any, kinds: str) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in kinds


def _takes_floats(column: Column) -> bool:
    return not (column.categories or column.is_duration) and all(
        type(level) in (int, float) for level in column.levels
    )


def _is_decimal(dtype: Any) -> bool:
    return isinstance(dtype, pd.ArrowDtype) and dtype.type is Decimal


def _is_duration(series: pd.Series) -> bool:
    return series.dtype.kind == "m" or (_is_plain(series.dtype, "O") and infer_dtype(series) == "timedelta")


def _cells(series: pd.Series) -> Cells:
    dtype, array = series.dtype, series.array
    if isinstance(dtype, pd.CategoricalDtype):
        codes = array.codes.astype(np.intp)
        return without_empty_text(Labels(codes, dtype.categories.tolist(), True, bool(dtype.ordered)))
    if dtype.kind == "c":
        return Opaque(np.asarray(array.isna()))
    if dtype.kind in "fiu":
        return array.to_numpy(float, na_value=np.nan)
    if _is_decimal(dtype) or (_is_plain(dtype, "O") and infer_dtype(series) in _NUMERIC_OBJECTS):
        return np.where(array.isna(), np.nan, array.to_numpy(object)).astype(float)
    if _is_duration(series):
        return (
            pd.to_timedelta(series.astype(object) if isinstance(dtype, pd.ArrowDtype) else series) / DAY
        ).to_numpy(float)
    return _labels(array)


def _labels(array: Any) -> Labels | Opaque:
    try:
        codes, labels = array.factorize()
    except (TypeError, NotImplementedError):
        return Opaque(np.asarray(array.isna()))
    plain = [x.item() if isinstance(x, np.number | np.bool_) else x for x in labels.tolist()]
    return without_empty_text(Labels(codes, plain))


def _written(series: pd.Series, fill: Fill) -> Any:
    """An array; or for objects a Series, whose type pandas does not guess again."""
    column, values, dtype = fill.column, fill.values(), series.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        array = _with_categories(series.array, values, column)
        places, codes = (
            {label: code for code, label in enumerate(array.categories.tolist())},
            array.codes.copy(),
        )
        codes[fill.rows] = [places[value] for value in values.tolist()]
        return pd.Categorical.from_codes(codes, dtype=array.dtype, validate=False)
    if _is_untyped(series, column):
        trained = _as_trained(series, fill)
        return trained if trained.dtype == object else trained.array
    if _is_duration(series):
        array, values = series.array.copy(), as_durations(values)
        values = values.astype(object if _is_plain(dtype, "O") else f"m8[{series.dt.unit}]")
    elif _is_decimal(dtype):
        array, values = (
            series.array.copy(),
            np.array([Decimal(f"{x:.{dtype.pyarrow_dtype.scale}f}") for x in values]),
        )
    elif dtype.kind in "fiu":
        array, values = _with_room(series, values)
    else:
        array = series.array.copy()
        if _is_text(series) and not isinstance(next(iter(column.levels), None), str):
            values = np.array(as_text(column, values.tolist()), dtype=object)
        elif column.role == "number" and column.whole:
            values = np.array([int(value) for value in values], dtype=object)
    if len(values):
        array[fill.rows] = values if _is_plain(dtype, "O") else pd.array(values, dtype=array.dtype)
    return pd.Series(array, series.index, dtype=object, copy=False) if _is_plain(dtype, "O") else array


def _is_text(series: pd.Series) -> bool:
    return series.dtype.type is str or infer_dtype(series) == "string"


def _is_untyped(series: pd.Series, column: Column) -> bool:
    """True for a wholly blank column whose type says only that it is blank."""
    vague = _is_plain(series.dtype, "Of") or str(series.dtype) == "null[pyarrow]"
    return vague and bool(series.array.isna().all())


def _as_trained(series: pd.Series, fill: Fill) -> pd.Series:
    column = fill.column
    cells = np.full(len(series), None, dtype=object)
    if column.is_duration:
        cells[fill.rows] = as_durations(fill.values()).tolist()
        return pd.to_timedelta(pd.Series(cells, series.index))
    as_typed = column.notation and not column.censored
    cells[fill.rows] = as_text(column, fill.values().tolist()) if as_typed else fill.values()
    if column.categories:
        return pd.Series(pd.Categorical(cells, column.categories, column.ordered), series.index)
    with suppress(TypeError, ValueError):  # The training type may be another library's, or hold no blank.
        dtype = pandas_dtype("float64" if column.censored else column.dtype)
        if fill.rows.all() or not _is_plain(dtype, "b"):
            return pd.Series(cells, series.index, dtype=dtype)
    return pd.Series(cells, series.index).infer_objects()


def _with_categories(array: pd.Categorical, values: np.ndarray, column: Column) -> pd.Categorical:
    """One that can hold `values`: a new table may list fewer levels than training saw."""
    present = array.categories.tolist()
    absent = set(values.tolist()).difference(present)
    if not absent:
        return array
    trained = column.categories or column.levels
    if set(present) <= set(trained):
        return array.set_categories(trained)
    return array.add_categories(sorted(absent))


def _with_room(series: pd.Series, values: np.ndarray) -> tuple[Any, np.ndarray]:
    """A copy of a numeric column that can hold `values`: a new table may have typed 2.0 as an integer."""
    if infer_dtype(values) == "string":
        return series.astype(object).array, values
    values = values.astype(float)
    if series.dtype.kind in "iu":
        limits = np.iinfo(getattr(series.dtype, "numpy_dtype", series.dtype))
        if not ((values % 1 == 0) & (limits.min <= values) & (values <= limits.max)).all():
            return series.astype("Float64").array, values
    return series.array.copy(), values
