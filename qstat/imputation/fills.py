"""The filled cells of a table, and nothing else. Tables, shifts and R's objects are built from them."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from qstat.arrays import Bools, Floats
from qstat.imputation.rules.rulebook import Rulebook
from qstat.tables import Schema


@dataclass(frozen=True)
class Fills:
    schema: Schema
    cells: Bools  # (rows, modelled columns)
    values: list[Floats]  # a column's are (imputations, its cells); NaN where it does not apply in that one
    rules: Rulebook | None = None

    @classmethod
    def of(
        cls, schema: Schema, cells: Bools, imputations: list[list[Floats]], rules: Rulebook | None = None
    ) -> Self:
        """From each imputation's values by column, which are rounded and held to the column's range.

        A column with rules has had that done, as far as they allow.
        """
        values = [np.array(draws) for draws in zip(*imputations, strict=True)]
        for j, (draws, column) in enumerate(zip(values, schema.modelled, strict=True)):
            if draws.size and column.role == "number" and not (rules and j in rules.own):
                if column.whole:
                    np.rint(draws, out=draws)
                np.minimum(np.maximum(draws, column.low, out=draws), column.high, out=draws)
        return cls(schema, cells, values, rules)._without_blanks()

    @property
    def m(self) -> int:
        return len(self.values[0])

    def written_into(self, table: Any, imputation: int = 0, *, warn: bool = True) -> Any:
        """A copy of `table` with one imputation's fills."""
        one = replace(self, values=[draws[[imputation]] for draws in self.values]) if self.m > 1 else self
        one = one._without_blanks()
        return self.schema.restore(table, [draws[0] for draws in one.values], one.cells, warn=warn)

    def _without_blanks(self) -> Self:
        """Without the cells that apply in no imputation."""
        if not (self.rules and self.rules.applies):
            return self
        cells, values = self.cells.copy(), list(self.values)
        for column in self.rules.applies:
            filled = ~np.isnan(values[column]).all(axis=0)
            cells[self.cells[:, column], column], values[column] = filled, values[column][:, filled]
        return replace(self, cells=cells, values=values)
