"""The cells of a Polars DataFrame. Both null and NaN are blanks."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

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

_NUMERIC_TYPES = {
    f"{kind}{bits}".lower(): getattr(pl, f"{kind}{bits}")
    for kind, sizes in (("Int", (8, 16, 32, 64)), ("UInt", (8, 16, 32, 64)), ("Float", (32, 64)))
    for bits in sizes
}


class PolarsFrame:
    named = True

    def __init__(self, table: pl.DataFrame) -> None:
        self.table, self.columns = table, table.get_columns()
        self.n_rows = table.height
        self.names: list[Hashable] = list(table.columns)
        self.attrs: Mapping[Any, Any] = {}

    def dtype_name(self, position: int) -> str:
        name = self.columns[position].dtype.base_type().__name__.lower()
        return {"string": "str", "boolean": "bool"}.get(name, name)

    def read(self, positions: Sequence[int]) -> Iterator[tuple[int, Cells]]:
        return ((j, _cells(self.columns[j])) for j in positions)

    def few_rows(self) -> Sequence[Sequence[Any]] | None:
        return self.table.rows() if self.n_rows <= FEW_ROWS else None

    def labels(self, position: int) -> Labels | Opaque:
        series = self.columns[position]
        return _labels(series.fill_nan(None) if series.dtype.is_float() else series)

    def write(self, fills: Mapping[int, Fill]) -> pl.DataFrame:
        return pl.DataFrame([_written(s, fills[j]) if j in fills else s for j, s in enumerate(self.columns)])


def _cells(series: pl.Series) -> Cells:
    dtype = series.dtype
    if dtype.is_numeric() or dtype == pl.Null:
        return series.cast(pl.Float64).to_numpy()
    if dtype == pl.Duration:
        return series.to_numpy() / np.timedelta64(DAY)
    return _labels(series)


def _labels(series: pl.Series) -> Labels | Opaque:
    dtype = series.dtype
    if dtype.is_nested() or dtype == pl.Object:
        return Opaque(series.is_null().to_numpy())
    if isinstance(dtype, pl.Enum):
        codes = series.to_physical().cast(pl.Int64).fill_null(-1).to_numpy()
        return without_empty_text(Labels(codes, dtype.categories.to_list(), True, True))
    plain = series.cast(pl.String) if dtype == pl.Categorical else series
    labels = plain.unique().drop_nulls().sort()
    places = (
        plain.cast(pl.Enum(labels)).to_physical() if plain.dtype == pl.String else plain.rank("dense") - 1
    )
    codes = places.cast(pl.Int64).fill_null(-1).to_numpy()
    return without_empty_text(Labels(codes, labels.to_list(), dtype == pl.Categorical))


def _trained_type(column: Column) -> Any:
    if column.is_duration:
        return pl.Duration("us")
    if column.notation and not column.censored:
        return pl.String
    if column.role == "number" or type(column.levels[0]) in (int, float):
        return _NUMERIC_TYPES.get(column.dtype.lower(), pl.Float64)
    if column.categories and isinstance(column.levels[0], str):
        return pl.Enum(column.categories) if column.ordered else pl.Categorical
    return pl.Series(column.levels, strict=False).dtype


def _written(series: pl.Series, fill: Fill) -> pl.Series:
    if fill.replacement is not None and fill.replacement.dtype != object:
        return pl.Series(series.name, fill.replacement, nan_to_null=True)
    column, values, dtype = fill.column, fill.values(), series.dtype
    numeric = column.role == "number" or type(column.levels[0]) in (int, float)
    if dtype == pl.Null or (not numeric and dtype.is_float() and series.fill_nan(None).count() == 0):
        dtype = _trained_type(column)
        series = pl.Series(series.name, [None] * len(series), dtype)
    if not len(values):
        return series
    if dtype in (pl.String, pl.Categorical, pl.Enum) or (dtype.is_numeric() and isinstance(values[0], str)):
        new = pl.Series(as_text(column, values.tolist()))
        if isinstance(dtype, pl.Enum):
            dtype = pl.Enum(list(dict.fromkeys([*dtype.categories, *new.unique().sort()])))
        elif dtype.is_numeric():
            dtype = pl.String()
    elif dtype == pl.Duration:
        new = pl.Series(as_durations(values))
    else:
        new = pl.Series(values.astype(float) if numeric else values.tolist())
        if dtype.is_integer() and not new.cast(dtype, strict=False).eq_missing(new).all():
            dtype = pl.Float64()
    spread = new.cast(dtype).gather(np.maximum(np.cumsum(fill.rows) - 1, 0))
    return spread.zip_with(pl.Series(fill.rows), series.cast(dtype)).alias(series.name)
