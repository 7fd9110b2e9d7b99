"""The one form in which every method sees a user's table."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from qstat.errors import InputError, unknown
from qstat.tables import Column, Schema

Names: TypeAlias = Iterable[Hashable] | None


@dataclass(frozen=True)
class Data:
    """`predictors` has floats for numbers, categoricals for categories, and no id, text or date."""

    predictors: pd.DataFrame
    aside: dict[Hashable, pd.Series]  # The target and the like, by name.
    left_out: dict[Hashable, str]  # With the reason.

    def describe(self) -> dict[str, str]:
        n_rows, n_columns = self.predictors.shape
        n_categories = self.predictors.select_dtypes("category").shape[1]
        blank = self.predictors.isna().to_numpy().mean()
        left_out = "; ".join(f"{name} ({reason})" for name, reason in self.left_out.items())
        return {
            "Table": f"{n_rows:,} rows, {n_columns - n_categories} columns of numbers and "
            f"{n_categories} of categories, {blank:.1%} blank",
            "Columns left out": left_out or "none",
        }


def _typed(column: Column, values: Any) -> Any:
    if column.role == "number":
        return values
    return pd.Categorical.from_codes(np.nan_to_num(values, nan=-1).astype(int), column.levels, column.ordered)


def prepare(table: Any, aside: Iterable[Hashable | None], exclude: Names, categorical: Names) -> Data:
    """`aside` names columns that no method may see among the predictors."""
    names = [name for name in aside if name is not None]
    excluded = [exclude] if isinstance(exclude, str) else [] if exclude is None else exclude
    schema = Schema.infer(
        table, exclude=[name for name in excluded if name not in names], categorical=categorical
    )
    left_out = {column.name: column.reason for column in schema.columns if not column.is_modelled}
    encoded = zip(schema.modelled, schema.encode(table).T, strict=True)
    columns = {column.name: pd.Series(_typed(column, values)) for column, values in encoded}
    for name in names:
        if name in left_out:
            raise InputError(f"Column {name!r} cannot be used, as {left_out[name]}.")
        if name not in columns:
            raise unknown("column", name, [column.name for column in schema.columns])
    predictors = {name: column for name, column in columns.items() if name not in names}
    if not predictors:
        raise InputError("The table has no column of numbers or categories to compare the methods on.")
    return Data(pd.DataFrame(predictors), {name: columns[name] for name in names}, left_out)


def is_category(column: pd.Series) -> bool:
    return column.dtype.kind not in "fiu"


def like(filled: Any, table: pd.DataFrame) -> pd.DataFrame:
    """What a method returned, with the rows, columns and types of `table`."""
    if np.shape(filled) != table.shape:
        raise InputError(f"It returned a table of shape {np.shape(filled)} for one of shape {table.shape}.")
    frame = pd.DataFrame(filled)
    if set(frame.columns) == set(table.columns):
        frame = frame[table.columns]
    frame = frame.set_axis(table.columns, axis=1).set_axis(table.index)
    for name, column in table.items():
        if is_category(column):
            codes = column.cat.categories.astype(object).get_indexer(frame[name].astype(object))
            frame[name] = pd.Categorical.from_codes(codes, dtype=column.dtype)
        else:
            frame[name] = frame[name].astype(np.float64)
    return frame
