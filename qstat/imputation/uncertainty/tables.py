"""Answers in the form of the user's table."""

import sys
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, fields
from typing import Any

import pandas as pd

from qstat.imputation.fills import Fills
from qstat.imputation.model import Model
from qstat.imputation.uncertainty.asking import probabilities
from qstat.tables.column import spell
from qstat.tables.records import is_records


def probability_table(model: Model, table: Any, name: Hashable | None, *, n_jobs: int | None = None) -> Any:
    """A column for each level. Dicts give dicts, and an array gives a pandas DataFrame, which names the levels."""
    pairs, chances = probabilities(model, table, name, n_jobs=n_jobs)
    labels = [level if name is not None else level_label(column, level) for column, level in pairs]
    if is_records(table) or (isinstance(table, list) and not table):
        records = [dict(zip(labels, row, strict=True)) for row in chances.tolist()]
        return records[0] if isinstance(table, Mapping) else records
    if (polars := sys.modules.get("polars")) and isinstance(table, polars.DataFrame):
        return polars.DataFrame(dict(zip(map(spell, labels), chances.T, strict=True)), nan_to_null=True)
    index = table.index if isinstance(table, pd.DataFrame) else None
    return pd.DataFrame(chances, index, pd.Index(labels, name=name, tupleize_cols=False))


def level_label(column: Hashable, level: Any) -> str:
    return f"{column}_{spell(level)}"


@dataclass(frozen=True, kw_only=True)
class _Answering(Model):
    ask: Callable[..., Fills]
    number: int

    def transform(
        self, table: Any, *, where: Any = None, n_jobs: int | None = None, warn: bool = True
    ) -> Any:
        return self.ask(self, table, n_jobs=n_jobs, warn=warn).written_into(table, self.number, warn=warn)


def answering(model: Model, ask: Callable[..., Fills], number: int = 0) -> Model:
    """The model, with a `transform` that writes one of the answers of `ask` in place of the fills."""
    return _Answering(
        **{each.name: getattr(model, each.name) for each in fields(model)}, ask=ask, number=number
    )
