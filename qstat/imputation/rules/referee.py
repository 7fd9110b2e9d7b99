"""Holding a rulebook over rows while they are filled."""

from collections.abc import Callable

import numpy as np

from qstat.arrays import Bools, Floats, Ints
from qstat.imputation.rules.laws import value_of
from qstat.imputation.rules.mending import is_broken, lawful_levels, nearest_lawful, needs_search
from qstat.imputation.rules.propagation import lawful_range, narrow
from qstat.imputation.rules.rulebook import Known, Rulebook
from qstat.imputation.rules.systems import in_loops, solved


class Referee:
    """A fill binds the others in its row only until one of them is drawn again.

    So each round starts from the observed cells alone, and no chain can stick where it set out.
    """

    def __init__(self, book: Rulebook, values: Floats, limits: dict[int, Floats]) -> None:
        self.book, self.state = book, Known.of(values, limits)
        self.known, self.observed, _ = self.state
        self._asked: tuple[int, Ints, tuple[Floats, Floats]] | None = None  # by a draw, before it is written

    def limits(self, column: int, rows: Ints, pending: Bools) -> tuple[Floats, Floats]:
        """For cells that are about to be written."""
        if self._asked and self._asked[0] == column and self._asked[1] is rows:
            return self._asked[2]
        linked = self.book.linked[column]
        again = ~np.isnan(self.known[column, rows]) & ~self.observed[column, rows]
        block = np.array(linked)[:, np.newaxis], rows
        # A cell beyond a detection limit leads its row: it is drawn free of other fills, and they follow it.
        leading = {j: ~np.isnan(own[0, rows]) for j, own in self.state.limits.items() if j in linked}
        stale = (again | leading.get(column, False) | pending[block]) & ~self.observed[block]
        for other in leading.keys() - {column}:
            stale[linked.index(other)] &= ~leading[other] | (leading.get(column, False) & (other > column))
        self.known[block] = np.where(stale, np.nan, self.known[block])
        self._asked = column, rows, limits_of(self.book, column, self.state, rows)
        return self._asked[2]

    def lawful(
        self, column: int, rows: Ints, values: Floats, pending: Bools, distances: Callable[[], Floats]
    ) -> Floats:
        """The nearest lawful values, which then count as known.

        `distances` gives how far each of a category's levels is from what the models expect: (levels, rows).
        """
        book, described = self.book, self.book.schema.modelled[column]
        (low, high), self._asked = self.limits(column, rows, pending), None
        if len(described.levels) > 2:
            allowed = lawful_levels(book, column, self.state, rows)
            if len(wrong := np.flatnonzero(~allowed[values.astype(np.intp), np.arange(len(rows))])):
                values = values.copy()
                values[wrong] = np.where(allowed, distances(), np.inf).argmin(axis=0)[wrong]
        elif described.levels:
            values = np.where(low < 0, values, np.clip(values, low, high))  # An unseen level is no fill.
        else:
            step = 1.0 if described.whole else book.steps[column] * (column in book.in_equations)
            rounded = np.rint(values / step) / round(1 / step) if step else values
            if column in book.tail_of:  # Beyond a limit, no value was ever written down.
                is_measured = (
                    (described.low <= values)
                    & (values <= described.high)
                    & (low < rounded)
                    & (rounded < high)
                )
                rounded = np.where(is_measured, rounded, values)
            values = np.clip(rounded, low, high)
            values = self._mended(column, rows, values, low, high)
        self.known[column, rows] = np.where(self.observed[column, rows], self.known[column, rows], values)
        return values

    def _mended(self, column: int, rows: Ints, values: Floats, low: Floats, high: Floats) -> Floats:
        for law in filter(needs_search, self.book.own[column]):
            cells, observed = self.known[:, rows], self.observed[:, rows]
            cells[column] = values
            is_last = ~np.isnan(cells[list(law.columns)]).any(axis=0) & (low < high)
            if len(wrong := np.flatnonzero(is_last & is_broken(law, cells, observed))):
                wide = narrow(self.book.consulted[column], self.state, rows[wrong], self.book.signed)
                found = values[wrong]
                for ends in (wide[0][column], (low[wrong], high[wrong])):  # One in the usual range is best.
                    own = nearest_lawful(law, column, cells[:, wrong], observed[:, wrong], ends)
                    found = np.where(own == values[wrong], found, own)
                if self.book.schema.modelled[column].whole:
                    away = np.where(found > values[wrong], np.ceil(found - 1e-6), np.floor(found + 1e-6))
                    cells[column, wrong] = away
                    beyond = away + np.sign(found - values[wrong]) * is_broken(law, cells, observed)[wrong]
                    found = np.rint(found) if law.rule.kind == "derived" else beyond
                values[wrong] = found
        return values

    def forget_fills(self) -> None:
        self.known[~self.observed] = np.nan

    def inapplicable(self, column: int, rows: Ints) -> Bools:
        """Where what is known already says that a column with a condition does not apply."""
        condition = self.book.applies[column]
        marks = ~np.isnan(self.known[self.book.deciders[column], rows]).any(axis=0)
        if marks.any():
            marks[marks] = value_of(condition, self.known[:, rows[marks]]) == 0
        return marks


def limits_of(book: Rulebook, column: int, known: Known, rows: Ints) -> tuple[Floats, Floats]:
    low, high = lawful_range(book, column, known, rows)
    laws, described = in_loops(book.laws) if column in book.in_equations else [], book.schema.modelled[column]
    if not described.levels and any(column in law.columns for law in laws) and (is_open := low < high).any():
        values = solved(book, laws, column, known, rows[is_open])
        is_open[is_open], values = ~np.isnan(values), values[~np.isnan(values)]
        low[is_open] = high[is_open] = np.rint(values) if described.whole else values
    return low, high


def deduced(book: Rulebook, values: Floats, limits: dict[int, Floats]) -> Floats:
    """`values`, with the blanks filled that an equation or an observed follow-up settles."""
    known, blank = Known.of(values, limits), np.isnan(values)
    has_blanks = blank.any(axis=1).tolist()
    for column in book.order:
        if has_blanks[column] and _is_deduced(book, column):
            rows = np.flatnonzero(blank[column])
            low, high = limits_of(book, column, known, rows)
            known.values[column, rows] = np.where(low == high, low, np.nan)
    return np.where(blank, known.values, values) if limits else known.values


def _is_deduced(book: Rulebook, column: int) -> bool:
    """A condition settles a blank for some answers only, so a forest would read the answer off the blanks left."""
    is_category = [bool(each.levels) for each in book.schema.modelled]
    equations = (law.columns for law in book.own[column] if law.rule.kind == "derived")
    has_equation = any(len(columns) == 2 or not all(is_category[j] for j in columns) for columns in equations)
    return column not in book.applies and (has_equation or bool(book.dependents(column)))
