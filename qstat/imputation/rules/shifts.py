"""Holding the rules again after some fills were shifted."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from qstat.arrays import Bools, Floats
from qstat.errors import InputError
from qstat.imputation.rules.referee import Referee
from qstat.imputation.rules.rulebook import Rulebook
from qstat.tables import Schema


class AfterShift:
    """Only a declared rule holds a shifted fill back. The other fills in its row then follow it."""

    def __init__(self, book: Rulebook, shifted: Collection[int]) -> None:
        # A shift may leave the observed range, and need not be a round number.
        columns = []
        for j, column in enumerate(book.schema.modelled):
            low, high = (-np.inf, np.inf) if j in shifted and not column.levels else book.signed(j)
            if j not in shifted and not column.levels and column.low > 0:
                low = column.low / 1000  # A range that reaches zero would say nothing of a quotient.
            columns.append(replace(column, low=low, high=high))
        self.book = replace(book, schema=Schema(columns), steps=np.zeros_like(book.steps))
        self.declared = replace(self.book, rules=[rule for rule in book.rules if not rule.found])
        self.shifted = [column for column in book.order if column in shifted]
        linked = {j for column in self.shifted for j in book.linked[column]}
        self.following = [column for column in book.order if column in linked and column not in shifted]

    def mend(self, values: Floats, filled: Bools) -> None:
        """In place. Both are (columns, rows), and `filled` marks the cells that have a fill in some imputation."""
        referee, pending = Referee(self.book, np.where(filled, np.nan, values), {}), np.zeros_like(filled)
        for column in self.shifted + self.following:
            rows = np.flatnonzero(filled[column] & ~np.isnan(values[column]))
            referee.book = self.declared if column in self.shifted else self.book
            if len(rows) and column in referee.book.own:
                own, levels = values[column, rows], np.arange(len(self.book.schema.modelled[column].levels))
                distances = np.abs(levels[:, np.newaxis] - own)
                values[column, rows] = referee.lawful(column, rows, own, pending, distances.copy)
            referee.known[column, rows] = values[column, rows]
        referee.book = self.book
        for column in self.book.applies:
            rows = np.flatnonzero(filled[column])
            values[column, rows[referee.inapplicable(column, rows)]] = np.nan

    def refuse_deciders(self) -> None:
        """A cell that comes to apply would have no draw."""
        for column in self.shifted:
            if dependents := self.declared.dependents(column):
                name, other = (self.book.schema.modelled[j].name for j in (column, dependents[0]))
                raise InputError(
                    f"Column {name!r} decides where {other!r} applies, so its fills cannot be shifted: a row "
                    f"that came to need {other!r} would have no draw of it."
                )
