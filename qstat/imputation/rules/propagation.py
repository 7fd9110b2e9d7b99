"""The values that the rules leave to a cell, given what is known of its row."""

from collections.abc import Callable

import numpy as np

from qstat.arrays import Bools, Floats, Ints
from qstat.imputation.rules.intervals import Cells, Range
from qstat.imputation.rules.laws import Law
from qstat.imputation.rules.narrowing import narrowed
from qstat.imputation.rules.rulebook import Known, Rulebook


def lawful_range(book: Rulebook, column: int, known: Known, rows: Ints) -> tuple[Floats, Floats]:
    """The lowest and highest lawful value in each of `rows`."""
    laws, usual = book.consulted[column], _start(column, known, rows, book.usual(column))
    if not laws or column in book.free:
        return usual
    ranges, conflicts = narrow(laws, known, rows, book.usual)
    (low, high), is_stuck = ranges[column], conflicts.any(axis=0)
    if column in known.limits:  # What follows from a value beyond a limit was never observed either.
        is_stuck |= ~np.isnan(known.limits[column][0, rows])
    stuck = np.flatnonzero(is_stuck)
    for room in (book.near, book.possible):
        if len(stuck):
            ranges, conflicts = narrow(laws, known, rows[stuck], room)
            least, most = ranges[column]
            inner = np.maximum(least, usual[0][stuck]), np.minimum(most, usual[1][stuck])
            low[stuck], high[stuck] = np.where(inner[0] <= inner[1], inner, (least, most))
            stuck = stuck[conflicts[[not law.rule.found for law in laws]].any(axis=0)]
    return _on_grid(book, column, low, high)


def narrow(
    laws: list[Law], known: Known, rows: Ints, room: Callable[[int], Range]
) -> tuple[dict[int, Range], Bools]:
    """Each column's range, and (laws, rows) marks of where a law could not hold, and so was passed over.

    `room` gives the range of a column's unknown cells to start from.
    """
    ranges: dict[int, Range] = {}
    unknown, conflicts = {}, np.zeros((len(laws), len(rows)), bool)
    for column in {j for law in laws for j in law.columns}:
        unknown[column] = np.isnan(known.values[column, rows])
        ranges[column] = _start(column, known, rows, room(column))
    with np.errstate(all="ignore"):
        for law, conflict in zip(laws, conflicts, strict=True):
            is_open = np.any([unknown[column] for column in law.columns], axis=0)
            if not is_open.any():
                continue
            cells = Cells(ranges, lambda column: known.observed[column, rows], law.unit)
            new, impossible = narrowed(law.tree, cells)
            conflict[:] = is_open & impossible
            for column, ends in new.items():
                changed = unknown[column] & ~conflict
                low, high = ranges[column]
                ranges[column] = np.where(changed, ends[0], low), np.where(changed, ends[1], high)
    return ranges, conflicts


def _start(column: int, known: Known, rows: Ints, ends: Range) -> Range:
    """A cell's range before any law: its value, what its detection limit says, or else `ends`."""
    values, (low, high) = known.values[column, rows], ends
    if column in known.limits:
        sides, least, most = known.limits[column][:, rows]
        low, high = np.where(np.isnan(sides), low, least), np.where(np.isnan(sides), high, most)
    unknown = np.isnan(values)
    return np.where(unknown, low, values), np.where(unknown, high, values)


def _on_grid(book: Rulebook, column: int, low: Floats, high: Floats) -> tuple[Floats, Floats]:
    """Ends move in to values that the column could hold, so that writing it to a file breaks no rule."""
    described = book.schema.modelled[column]
    if described.levels or column in book.tail_of:
        return low, high
    size = max((abs(end) for end in book.usual(column) if 0 < abs(end) < np.inf), default=1.0)
    step = 1.0 if described.whole else book.steps[column] or 10 ** (np.floor(np.log10(size)) - 6)
    slack = 2e-13 * max(law.unit for law in book.own[column])
    inner = np.ceil((low - slack) / step), np.floor((high + slack) / step)
    ends = (end / round(1 / step) if step < 1 else end * step for end in inner)
    if described.whole:
        low, high = np.rint(low), np.rint(high)
    low, high = map(np.where, [inner[0] <= inner[1]] * 2, ends, (low, high))
    return low + 0.0, high + 0.0  # without a negative zero
