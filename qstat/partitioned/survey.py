"""One pass over every partition, and the schema that follows from it by the rules for a table in memory."""

from collections.abc import Hashable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any, Self

import numpy as np
import pandas as pd

from qstat.errors import InputError
from qstat.imputation.model import Recipe
from qstat.partitioned.tally import MOST_VALUES, Tally
from qstat.partitioned.tasks import delayed, located, merged
from qstat.tables import Schema
from qstat.tables.column import Column
from qstat.tables.frames import as_frame


@dataclass(frozen=True)
class Survey:
    lengths: list[int]  # of the partitions
    tallies: dict[Hashable, Tally]

    @classmethod
    def of(cls, parts: list[Any]) -> "Survey":
        """`parts` are delayed pandas DataFrames."""
        return merged(cls._merge, [delayed(cls._of_one)(part) for part in parts])

    @classmethod
    def _of_one(cls, part: pd.DataFrame) -> Self:
        frame = as_frame(part)
        tallies = {j: Tally.of(cells) for j, cells in frame.read(range(len(frame.names)))}
        return cls([len(part)], {name: tallies[j] for j, name in enumerate(frame.names)})

    @classmethod
    def _merge(cls, surveys: list[Self]) -> Self:
        names = surveys[0].tallies.keys()
        for survey in surveys:
            for name in names ^ survey.tallies.keys():
                raise InputError(f"Column {name!r} is in some partitions and not in others.")
        tallies = {name: Tally.merge([survey.tallies[name] for survey in surveys]) for name in names}
        return cls([length for survey in surveys for length in survey.lengths], tallies)

    @property
    def n_rows(self) -> int:
        return sum(self.lengths)

    @property
    def rows_before(self) -> list[int]:
        return list(accumulate(self.lengths[:-1], initial=0))

    def witnesses(self) -> pd.DataFrame:
        """A short table whose columns get the same roles, levels and ranges as the whole table's."""
        columns = pd.DataFrame({j: tally.witness() for j, tally in enumerate(self.tallies.values())})
        # Blanks pad the shorter columns.
        rows = range(max(len(columns), min(self.n_rows, 1)))
        return columns.reindex(rows).set_axis(list(self.tallies), axis=1)

    def warn_of_unseen_levels(self, schema: Schema) -> None:
        with suppress(InputError):  # Filling raises it again, with the true row.
            schema.encode(self.witnesses())

    def warn_of_blanks(self, schema: Schema) -> None:
        schema.warn_of_blanks({name: tally.n_blank for name, tally in self.tallies.items()})


def surveyed_schema(table: Any, parts: list[Any], recipe: Recipe) -> tuple[Schema, Survey]:
    # A misspelt option is refused before the table is read.
    options = {name: getattr(recipe, name) for name in ("exclude", "categorical", "bounds")}
    # The names are read twice, and an iterator would be empty the second time.
    options |= {name: list(names) for name, names in options.items() if isinstance(names, Iterator)}
    Schema.infer(pd.DataFrame(np.nan, [0], table.columns), **options)
    survey = Survey.of(parts)
    try:
        schema = replace(recipe, **options).schema_of(survey.witnesses())
    except InputError as error:
        raise _for_whole_table(error, parts, survey) from None
    typed = zip(schema.columns, table.dtypes, strict=True)
    return Schema(replace(c, dtype=str(dtype)) if c.dtype else c for c, dtype in typed), survey


def _for_whole_table(error: InputError, parts: list[Any], survey: Survey) -> InputError:
    """An error about the witnesses quotes their rows and counts, which are not the table's."""
    for name, tally in survey.tallies.items():
        start = f"Column {name!r} "
        if not str(error).startswith(start):
            continue
        rest = str(error).removeprefix(start)
        if " row " in rest:
            places = enumerate(zip(parts, survey.rows_before, strict=True))
            found = [delayed(_bad_number)(part, name, number, before) for number, (part, before) in places]
            return merged(lambda errors: next(filter(None, errors), None), found) or error
        if len(tally.values) >= MOST_VALUES:
            return InputError(start + rest.replace("has ", "has at least ", 1))
    return error


def _bad_number(part: pd.DataFrame, name: Hashable, number: int, rows_before: int) -> InputError | None:
    try:
        with located(number, rows_before):
            Schema([Column(name, "number")]).encode(part)
    except InputError as error:
        return error
    return None
