"""What finding clusters needs of a table, whether it is in memory or in partitions."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np
import pandas as pd

from qstat.arrays import Bools, Floats
from qstat.imputation.options import Options
from qstat.tables import Schema, column_keys
from qstat.tables.frames import open_frame
from qstat.tables.tally import Tally

_SAMPLE_ROWS, _LEAST_CLUSTERS = 20_000, 30


class Source(ABC):
    names: list[Hashable]
    n_rows: int

    @abstractmethod
    def tally(self, name: Hashable) -> Tally: ...

    @abstractmethod
    def rows_of(self, name: Hashable, share: float) -> Any:
        """A table in memory of the rows that are `in_share` by that column."""

    @abstractmethod
    def schema(self, options: Options) -> Schema:
        """The columns' roles, with no warning yet."""

    def sample(self, schema: Schema, name: Hashable) -> tuple[Any, Floats]:
        """Whole clusters of that column, enough to judge by, and their (modelled columns, rows)."""
        share = 1.0
        if self.n_rows > _SAMPLE_ROWS:
            share = max(_SAMPLE_ROWS / self.n_rows, _LEAST_CLUSTERS / max(1, len(self.tally(name).counts)))
        table = self.rows_of(name, share)
        return table, schema.read(table, warn=False).matrix.T


def in_share(table: Any, name: Hashable, share: float) -> Bools:
    """The rows whose id hashes into the lowest `share` of all hashes."""
    keys = column_keys(table, name)
    return (keys >= 0) & (keys <= share * 2.0**63)


class InMemory(Source):
    def __init__(self, table: Any, infer: Callable[[Any, Options], Schema]) -> None:
        self.table, self.frame, self.infer = table, open_frame(table), infer
        self.names, self.n_rows = self.frame.names, self.frame.n_rows

    def tally(self, name: Hashable) -> Tally:
        return Tally.of(next(self.frame.read([self.names.index(name)]))[1])

    def rows_of(self, name: Hashable, share: float) -> Any:
        if share >= 1:
            return self.table
        rows = np.flatnonzero(in_share(self.table, name, share))
        if isinstance(self.table, list | tuple):
            return [self.table[row] for row in rows]
        return self.table.iloc[rows] if isinstance(self.table, pd.DataFrame) else self.table[rows]

    def schema(self, options: Options) -> Schema:
        return self.infer(self.table, options)
