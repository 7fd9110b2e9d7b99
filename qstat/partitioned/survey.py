"""One pass over every partition, which tells the rules for roles all that a table in memory would."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, Self

import numpy as np
import pandas as pd

from qstat.arrays import Floats, Ints
from qstat.errors import InputError
from qstat.partitioned.tasks import dd, delayed, merged, shared
from qstat.tables import Schema
from qstat.tables.census import Census
from qstat.tables.choices import Choice
from qstat.tables.column import Column
from qstat.tables.frames import open_frame
from qstat.tables.missing_codes import without_codes
from qstat.tables.tally import Tally


@dataclass(frozen=True)
class Survey:
    lengths: list[int]  # of the partitions
    tallies: dict[Hashable, Tally]

    @classmethod
    def of(cls, parts: list[Any], na: Mapping[Hashable, tuple[Any, ...]] | None = None) -> "Survey":
        """`parts` are delayed pandas DataFrames. Each column's `na` codes count as blanks."""
        codes = shared(na or {})
        return merged(cls._merge, [delayed(cls._of_one)(part, codes) for part in parts])

    @classmethod
    def _of_one(cls, part: pd.DataFrame, na: Mapping[Hashable, tuple[Any, ...]]) -> Self:
        frame = open_frame(part)
        cells = frame.read(range(len(frame.names)))
        tallies = {j: Tally.of(without_codes(own, na.get(frame.names[j], ()))) for j, own in cells}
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

    def n_unknown(self, schema: Schema) -> Ints:
        """The NaN in each column of the whole table's matrix: blanks, missing codes and cells beyond a limit."""
        counts = []
        for column in schema.modelled:
            tally = self.tallies[column.name]
            unknown = np.isnan(_encoded(column, tally, warn=False))
            counts.append(tally.n_blank + int(tally.counts[unknown].sum()))
        return np.array(counts, np.int64)

    def level_counts(self, schema: Schema) -> list[Ints]:
        """Each modelled column's rows by level."""
        counts: list[Any] = []
        for column in schema.modelled:
            tally = self.tallies[column.name]
            codes = _encoded(column, tally, warn=False) if column.levels else np.full(len(tally.counts), -1)
            known = codes >= 0
            counts.append(np.bincount(codes[known].astype(int), tally.counts[known], len(column.levels)))
        return counts

    def warn_of_unseen_levels(self, schema: Schema) -> None:
        for column in schema.modelled:
            with suppress(InputError):  # Filling raises it again, with the true row.
                _encoded(column, self.tallies[column.name], warn=True)

    def warn_of_blanks(self, schema: Schema) -> None:
        schema.warn_of_blanks({name: tally.n_blank for name, tally in self.tallies.items()})


class PartitionedTable(Census):
    """A Dask DataFrame as `Schema.infer` takes it. That reads the partitions, and leaves their `survey` here."""

    named = True
    survey: Survey

    def __init__(self, table: Any, parts: list[Any]) -> None:
        self.parts, self.empty = parts, open_frame(dd.utils.make_meta(table))
        self.names, self.attrs = self.empty.names, self.empty.attrs

    def dtype_name(self, position: int) -> str:
        return self.empty.dtype_name(position)

    def tallies(self, choices: Mapping[int, Choice]) -> Iterator[tuple[int, Tally]]:
        self.survey = Survey.of(self.parts, {self.names[j]: choice.na for j, choice in choices.items()})
        return ((j, self.survey.tallies[self.names[j]]) for j in choices)

    def total(self, of_rows: Callable[[Any], Floats]) -> Floats:
        return merged(sum, [delayed(of_rows)(part) for part in self.parts])


def _encoded(column: Column, tally: Tally, *, warn: bool) -> Floats:
    """What each of the tally's values is in the matrix."""
    return Schema([column], named=False).read(tally.values[:, np.newaxis], warn=warn).matrix[:, 0]
