"""The one form in which every method sees a user's table."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from qstat.errors import InputError, unknown
from qstat.tables import Column, Schema

Names: TypeAlias = Iterable[Hashable] | None


class OutputError(InputError):
    """What a method returned cannot be scored. The message quotes no value."""


@dataclass(frozen=True)
class Data:
    """`predictors` has floats for numbers, categoricals for categories, and no id, text or date."""

    predictors: pd.DataFrame
    aside: dict[Hashable, pd.Series]  # The target and the like, by name.
    left_out: dict[Hashable, str]  # With the reason.

    @property
    def columns(self) -> list[pd.Series]:
        return [*(column for _, column in self.predictors.items()), *self.aside.values()]

    def describe(self) -> dict[str, str]:
        n_rows, n_columns = self.predictors.shape
        n_categories = self.predictors.select_dtypes("category").shape[1]
        blank = self.predictors.isna().to_numpy().mean()
        by_reason: dict[str, list[str]] = {}
        for name, reason in self.left_out.items():
            by_reason.setdefault(reason.replace("`", ""), []).append(str(name))
        left_out = "; ".join(f"{', '.join(names)} ({reason})" for reason, names in by_reason.items())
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
    excluded = [exclude] if isinstance(exclude, str | int) else [] if exclude is None else exclude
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


def rows_lacking(outcome: pd.Series) -> str:
    """A clause for the settings."""
    count = outcome.isna().sum()
    return f"; rows dropped for lack of it: {count:,}" if count else ""


def check_share(name: str, share: Any) -> None:
    if not (isinstance(share, Real) and 0 < float(share) < 1):
        raise InputError(f"{name} must lie between 0 and 1, such as 0.2 for 20%, not {share!r}.")


def is_category(column: pd.Series) -> bool:
    return column.dtype.kind not in "fiu"


def like(filled: Any, table: pd.DataFrame) -> pd.DataFrame:
    """What a method returned, with the rows, columns and types of `table`."""
    if np.shape(filled) != table.shape:
        raise OutputError(f"It returned a table of shape {np.shape(filled)} for one of shape {table.shape}.")
    frame = pd.DataFrame(filled)
    if set(frame.columns) == set(table.columns):
        frame = frame[table.columns]
    # Sorting or grouping moves rows. An index of 0, 1, 2, … says nothing, as any array gets that.
    labelled = frame.index.is_unique and not frame.index.equals(pd.RangeIndex(len(frame)))
    if labelled and table.index.is_unique and table.index.isin(frame.index).all():
        frame = frame.reindex(table.index)
    frame = frame.set_axis(table.columns, axis=1).set_axis(table.index)
    for name, column in table.items():
        if is_category(column):
            codes = column.cat.categories.astype(object).get_indexer(frame[name].astype(object))
            frame[name] = pd.Categorical.from_codes(codes, dtype=column.dtype)
        else:
            frame[name] = frame[name].astype(np.float64)
    return frame
