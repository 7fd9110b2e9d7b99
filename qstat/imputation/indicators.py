"""Columns that mark which cells were blank, for the columns that had blanks in training."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from qstat.errors import InputError
from qstat.imputation.model import Model


def indicator_names(model: Model, names: Sequence[Hashable]) -> list[str]:
    """`names` has one name for each column of the training table."""
    modelled = [name for name, column in zip(names, model.schema.columns, strict=True) if column.is_modelled]
    return [f"missingindicator_{name}" for name, count in zip(modelled, model.n_blank, strict=True) if count]


def with_indicators(model: Model, table: Any, filled: Any) -> Any:
    marks = model.schema.mask(table)[:, model.n_blank > 0]
    if isinstance(filled, np.ndarray):
        return np.hstack([filled, marks])
    names = indicator_names(model, [column.name for column in model.schema.columns])
    if isinstance(filled, dict | list):
        records = [filled] if isinstance(filled, dict) else filled
        marked = [
            row | dict(zip(names, own, strict=True)) for row, own in zip(records, marks.tolist(), strict=True)
        ]
        return marked[0] if isinstance(filled, dict) else marked
    if taken := sorted(set(names) & set(filled.columns)):
        raise InputError(
            f"The table already has a column named {taken[0]!r}. Rename it, or drop `add_indicator`."
        )
    if isinstance(filled, pd.DataFrame):
        return pd.concat([filled, pd.DataFrame(marks, filled.index, names)], axis=1)
    return filled.with_columns(**dict(zip(names, marks.T, strict=True)))
