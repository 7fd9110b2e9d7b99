"""What inferring roles needs of a table, whether it is in memory or in partitions."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Mapping
from typing import Any

from qstat.arrays import Floats
from qstat.tables.choices import Choice
from qstat.tables.frames import open_frame, rows_of
from qstat.tables.missing_codes import without_codes
from qstat.tables.tally import Tally

_ROWS_A_BLOCK = 20_000


class Census(ABC):
    names: list[Hashable]
    named: bool
    attrs: Mapping[Any, Any]

    @abstractmethod
    def dtype_name(self, position: int) -> str: ...

    @abstractmethod
    def tallies(self, choices: Mapping[int, Choice]) -> Iterator[tuple[int, Tally]]:
        """Those of the chosen positions, in any order, with each one's `na` codes as blanks."""

    @abstractmethod
    def total(self, of_rows: Callable[[Any], Floats]) -> Floats:
        """The sum of a function over blocks of rows that make up the table."""


class WholeTable(Census):
    def __init__(self, table: Any) -> None:
        self.table, self.frame = table, open_frame(table)
        self.names, self.named, self.attrs = self.frame.names, self.frame.named, self.frame.attrs

    def dtype_name(self, position: int) -> str:
        return self.frame.dtype_name(position)

    def tallies(self, choices: Mapping[int, Choice]) -> Iterator[tuple[int, Tally]]:
        return (
            (j, Tally.of(without_codes(cells, choices[j].na))) for j, cells in self.frame.read(list(choices))
        )

    def total(self, of_rows: Callable[[Any], Floats]) -> Floats:
        if self.frame.n_rows <= _ROWS_A_BLOCK:
            return of_rows(self.table)
        starts = range(0, self.frame.n_rows, _ROWS_A_BLOCK)
        first, *others = (of_rows(rows_of(self.table, slice(at, at + _ROWS_A_BLOCK))) for at in starts)
        return sum(others, first)
