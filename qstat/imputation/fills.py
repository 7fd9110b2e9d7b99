"""The filled cells of a table, and nothing else. Tables, shifts and R's objects are built from them."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from qstat.arrays import Bools, Floats
from qstat.tables import Schema


@dataclass(frozen=True)
class Fills:
    schema: Schema
    cells: Bools  # (rows, modelled columns)
    values: list[Floats]  # a column's are (imputations, its cells)

    @classmethod
    def of(cls, schema: Schema, cells: Bools, imputations: list[list[Floats]]) -> Self:
        """From each imputation's values by column, which are rounded and held to the column's range."""
        values = [np.array(draws) for draws in zip(*imputations, strict=True)]
        for draws, column in zip(values, schema.modelled, strict=True):
            if draws.size and column.role == "number":
                if column.whole:
                    np.rint(draws, out=draws)
                np.minimum(np.maximum(draws, column.low, out=draws), column.high, out=draws)
        return cls(schema, cells, values)

    @property
    def m(self) -> int:
        return len(self.values[0])

    def written_into(self, table: Any, imputation: int = 0, *, warn: bool = True) -> Any:
        """A copy of `table` with one imputation's fills."""
        return self.schema.restore(table, [draws[imputation] for draws in self.values], self.cells, warn=warn)
