"""The option `by`: each group of rows goes through a chain of its own."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from qstat.arrays import Bools, Floats, Ints
from qstat.errors import InputError
from qstat.imputation.engine.chain import Chain
from qstat.imputation.engine.filling import Filling
from qstat.imputation.engine.units import EncodedTable
from qstat.kernels import Threads
from qstat.tables import Schema
from qstat.wording import row_name


@dataclass(frozen=True)
class Grouping:
    columns: Ints
    levels: Floats  # (groups, columns) level numbers

    def members(self, values: Floats) -> Bools:
        """(groups, rows), from (all columns, rows) values."""
        return (values[self.columns] == self.levels[:, :, np.newaxis]).all(axis=1)

    def name_of(self, schema: Schema, group: int) -> str:
        columns = (schema.modelled[column] for column in self.columns)
        pairs = zip(columns, self.levels[group].astype(int), strict=True)
        return " and ".join(f"{column.name} is {column.levels[code]!r}" for column, code in pairs)

    def refuse_strays(self, schema: Schema, values: Floats, wanted: Any) -> None:
        """`wanted` marks the rows that need a group."""
        if len(rows := np.flatnonzero(wanted & ~self.members(values).any(axis=0))):
            names = " and ".join(repr(schema.modelled[column].name) for column in self.columns)
            is_blank = np.isnan(values[self.columns, rows[0]]).any()
            cause = "is blank" if is_blank else "has a level that the fit did not meet"
            count = f" ({len(rows):,} rows in all)" * (len(rows) > 1)
            raise InputError(
                f"Rows are filled by {names}, which {cause} in {row_name(rows[0])}{count}. Give each row its "
                "group, or leave those rows out."
            )


@dataclass(frozen=True)
class ByGroup:
    """The only step of a chain that was fitted `by` some columns."""

    columns: Ints
    grouping: Grouping
    chains: list[Chain]

    def split(self, table: EncodedTable) -> Iterator[tuple[Ints, EncodedTable]]:
        """Each group's rows, and those as a table."""
        keys = table.draw_keys()
        for rows in map(np.flatnonzero, self.grouping.members(table.values)):
            yield rows, replace(table.take(rows), known_keys=keys[rows])

    def apply(self, filling: Filling, threads: Threads) -> None:
        for chain, (rows, part) in zip(self.chains, self.split(filling.table), strict=True):
            if len(rows):
                filling.values[:, rows] = replace(chain, rules=filling.rules).replay(part).values


def grouping_of(chain: Chain) -> Grouping | None:
    first = chain.steps[0] if chain.steps else None
    return first.grouping if isinstance(first, ByGroup) else None
