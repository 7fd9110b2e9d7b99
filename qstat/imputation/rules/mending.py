"""A search for the nearest lawful value, where a range cannot say all that a law asks of a cell."""

from collections import Counter

import numpy as np

from qstat.arrays import Bools, Floats, Ints
from qstat.expressions import Tree, leaves
from qstat.imputation.rules.intervals import Cells, Range, ranges_of
from qstat.imputation.rules.laws import Law, value_of
from qstat.imputation.rules.propagation import narrow
from qstat.imputation.rules.rulebook import Known, Rulebook

_POINTS, _ZOOMS = 33, 9
_REACH = 10  # times the size of the numbers at hand, where a range has no end
_UNDONE_EXACTLY = {"add", "subtract", "multiply", "divide", "equal", "less_equal", "greater_equal"}


def lawful_levels(book: Rulebook, column: int, known: Known, rows: Ints) -> Bools:
    """(levels, rows). Where no level is lawful, the found rules give way."""
    n_levels = len(book.schema.modelled[column].levels)
    ranges = narrow(book.consulted[column], known, rows, book.possible)[0]
    lawful = np.ones((n_levels, len(rows)), bool)
    for law in sorted(book.own[column], key=lambda law: law.rule.found):
        with np.errstate(all="ignore"):
            tried = (
                Cells(ranges | {column: (level, level)}, lambda j: known.observed[j, rows], law.unit)
                for level in np.repeat(np.arange(n_levels), len(rows)).reshape(n_levels, -1)
            )
            left = lawful & [ranges_of(law.tree, cells).high > 0 for cells in tried]
        lawful = np.where(left.any(axis=0), left, lawful)
    return lawful


def needs_search(law: Law) -> bool:
    if law.rule.found or (law.rule.leaves_blank and len(law.columns) < 2):
        return False
    return max(Counter(leaf[1] for leaf in leaves(law.tree)).values()) > 1 or not _is_plain(law.tree)


def _is_plain(tree: Tree) -> bool:
    if tree[0] in ("number", "column", "lookup", "observed"):
        return True
    return tree[0] in _UNDONE_EXACTLY and all(map(_is_plain, tree[1:]))


def is_broken(law: Law, values: Floats, observed: Bools) -> Bools:
    """In each row of `values`, whose unknown cells are NaN."""
    ranges = {column: (values[column], values[column]) for column in law.columns}
    with np.errstate(all="ignore"):
        return ranges_of(law.tree, Cells(ranges, observed.__getitem__, law.unit)).high < 1


def nearest_lawful(law: Law, column: int, values: Floats, observed: Bools, ends: Range) -> Floats:
    """For `column`, in rows whose other cells are known. A value stays if there is none between the `ends`."""
    is_equation = law.rule.kind == "derived" and law.rule.column != column and law.claim[1][0] == "column"
    tried, flags = values.repeat(_POINTS, axis=1), observed.repeat(_POINTS, axis=1)
    start, rows = values[column], np.arange(values.shape[1])
    reach = _REACH * (np.abs(start) + law.unit)
    low, high = np.maximum(ends[0], start - reach), np.minimum(ends[1], start + reach)
    solved = np.ones(len(rows), bool)
    for _ in range(_ZOOMS):
        points = np.linspace(low, high, _POINTS, axis=1)
        tried[column] = points.ravel()
        if is_equation:
            side = value_of(law.claim[1], tried) >= value_of(law.claim[2], tried)
        else:
            side = ~is_broken(law, tried, flags)
        side = side.reshape(points.shape)
        crosses = side[:, 1:] != side[:, :-1]
        place = np.where(crosses, np.abs(points[:, 1:] - start[:, np.newaxis]), np.inf).argmin(axis=1)
        # Once the two ends are neighbouring numbers, they stay.
        moves = crosses.any(axis=1)
        solved &= moves
        low, high = (np.where(moves, points[rows, place + k], end) for k, end in enumerate((low, high)))
        is_low = side[rows, place]
    return np.where(solved, np.where(is_low, low, high), start)
