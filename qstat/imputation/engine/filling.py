"""Rows on their way through a chain. Fitting and `transform` both fill with this, so they agree exactly."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from qstat.arrays import Bools, Floats, Ints
from qstat.imputation.engine.units import EncodedTable
from qstat.imputation.numerics.chance import uniforms
from qstat.imputation.numerics.codes import Coding, encode_cells
from qstat.imputation.rules.referee import Referee, deduced
from qstat.imputation.rules.rulebook import Rulebook


def with_deductions(table: EncodedTable, rules: Rulebook | None) -> EncodedTable:
    """The blanks that observed cells settle are filled first, and count as observed.

    So does a cell beyond a detection limit, with a value from the column's tail alone.
    """
    if rules is None:
        return table
    values, keys = deduced(rules, table.values, table.limits), table.draw_keys()
    for column, (sides, low, high) in table.limits.items():
        tail, rows = rules.tail_of[column], np.flatnonzero(~np.isnan(sides))
        chances = uniforms(keys[rows], column) if tail.draws else None
        values[column, rows] = tail.within(low[rows], high[rows], np.zeros(len(rows)), 1.0, chances)
    return replace(table, values=values, known_keys=keys)


class Filling:
    """`values` is (columns, rows), with the fills written so far. `coded` is what the models read of it."""

    def __init__(self, table: EncodedTable, coding: Coding, coded: Floats) -> None:
        self.table, self.coding, self.coded = table, coding, coded
        self.values = table.values.copy()
        # An unseen level is as unknown to the models as a blank.
        self.blank = np.isnan(self.values) | ((self.values < 0) & (coding.n_levels > 0)[:, np.newaxis])
        self.pending = np.zeros_like(self.blank)  # Their values are stale, and about to be drawn again.
        self.cases = self.blank.view(np.uint8)  # which of its column's models fills each cell; 0 is none
        self.variances = np.empty((0, 0), np.float32)  # (columns, rows): of each blank, under the start
        self.unlike: dict[int, Bools] = {}  # as `unlike_rows` gives
        self._referee: Referee | None = None

    def obey(self, rules: Rulebook | None) -> None:
        self._referee = Referee(rules, self.table.values, self.table.limits) if rules else None

    @property
    def rules(self) -> Rulebook | None:
        return self._referee.book if self._referee else None

    @cached_property
    def keys(self) -> Ints:
        return self.table.draw_keys()

    def observed(self, column: int) -> Ints:
        """The rows that the column's model learns from."""
        return np.flatnonzero(
            ~(self.blank[column] | self.unlike[column] if column in self.unlike else self.blank[column])
        )

    def missing(self, column: int) -> Ints:
        return np.flatnonzero(self.blank[column])

    def limits(self, column: int, rows: Ints) -> tuple[Floats, Floats] | None:
        """The lowest and highest lawful fill of each of those rows, which are about to be written.

        It is None if no rule reads the column. A category's limits are level numbers.
        """
        referee = self._referee_of(column, rows)
        return referee.limits(column, rows, self.pending) if referee else None

    def write(self, column: int, rows: Ints, values: Floats) -> None:
        """Every fill is written through here. One that breaks a rule is moved to the nearest that does not."""
        if referee := self._referee_of(column, rows):
            values = referee.lawful(column, rows, values, self.pending, lambda: self._distances(column, rows))
        self.values[column, rows], self.pending[column, rows] = values, False
        encode_cells(self.coding, column, values, rows, self.coded)
        if referee and column in referee.book.applies:
            # One code for "does not apply", which the deciding column tells apart from any value.
            self.coded[rows[referee.inapplicable(column, rows)], self.coding.block_of(column)] = 0

    def turns(self, columns: Ints) -> Iterator[tuple[int, Ints]]:
        """The blanks of those columns, in the order in which expected values should become fills.

        Columns that decide come before those that they decide. Of the categories that rules tie together, a
        row's most doubtful goes last, so that it is the one to give way.
        """
        wanted = columns[self.blank[columns].any(axis=1)].tolist()
        order = [column for column in self._referee.book.order if column in wanted] if self._referee else []
        yield from ((column, self.missing(column)) for column in wanted if column not in order)
        categories, doubts = [column for column in order if self.coding.n_levels[column]], {}
        if len(categories) < 2:  # Then none has to give way, and they come first in the order.
            yield from ((column, self.missing(column)) for column in order)
            return
        for column in categories:
            doubts[column], rows = np.full(self.table.n_rows, -1.0), self.missing(column)
            doubts[column][rows] = self._distances(column, rows).min(axis=0)
        last = {}
        for column in categories:
            assert self._referee
            tied = [doubts[j] for j in self._referee.book.tied(column) if j in doubts]
            last[column] = (doubts[column] >= np.max(tied, axis=0)) & (len(tied) > 1)
        for is_last in (False, True):
            for column in categories:
                if len(rows := np.flatnonzero(self.blank[column] & (last[column] == is_last))):
                    yield column, rows
        yield from ((column, self.missing(column)) for column in order if column not in doubts)

    def settle(self) -> None:
        """The last pass: every rule holds after it, and a cell that does not apply is blank."""
        if self._referee is None:
            return
        referee = self._referee
        self.pending[:] = False
        referee.forget_fills()
        is_open = (~referee.observed.all(axis=1)).tolist()
        for column in referee.book.order:
            if is_open[column] and column not in referee.book.free:
                rows = np.flatnonzero(~referee.observed[column] & ~np.isnan(self.values[column]))
                self.write(column, rows, self.values[column, rows])
        for column in referee.book.applies:
            if is_open[column]:
                rows = np.flatnonzero(~referee.observed[column])
                self.values[column, rows[referee.inapplicable(column, rows)]] = np.nan

    def _referee_of(self, column: int, rows: Ints) -> Referee | None:
        return self._referee if self._referee and len(rows) and column in self._referee.book.own else None

    def _distances(self, column: int, rows: Ints) -> Floats:
        """(levels, rows): how far each of a category's levels is from what `coded` holds."""
        coding = self.coding
        codes = coding.codes[coding.code_starts[column] : coding.code_starts[column + 1]]
        expected = self.coded[rows, coding.block_of(column)]
        return np.array(
            [np.square(expected - code).sum(axis=1) for code in codes.reshape(-1, expected.shape[1])]
        )
