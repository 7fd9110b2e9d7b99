"""Equations that settle a cell only together, as a total and a share do their two parts."""

from collections import Counter

import numpy as np

from qstat.arrays import Floats, Ints
from qstat.imputation.rules.laws import Law
from qstat.imputation.rules.propagation import narrow
from qstat.imputation.rules.rulebook import Known, Rulebook

_PIECES, _MOST_CUTS = 32, 16
_REACH = 100  # widths of the usual range, to each side of it


def in_loops(laws: list[Law]) -> list[Law]:
    """The declared equations that are left when those with at most one shared column are taken away in turn."""
    left = [law for law in laws if law.rule.kind == "derived" and not law.rule.found]
    while True:
        uses = Counter(column for law in left for column in law.columns)
        kept = [law for law in left if sum(uses[column] > 1 for column in law.columns) > 1]
        if len(kept) == len(left):
            return kept
        left = kept


def solved(book: Rulebook, laws: list[Law], column: int, known: Known, rows: Ints) -> Floats:
    """The one value that `laws` leave in each row, or NaN. Its range is cut in pieces, and most are ruled out."""
    least, most = book.usual(column)
    width = most - least if np.isfinite(most - least) else 1e3 * laws[0].unit
    start = (least - _REACH * width, most + _REACH * width) if np.isfinite(most - least) else (-width, width)
    low, high = (np.full(len(rows), end) for end in start)
    places = np.arange(len(rows))
    for _ in range(_MOST_CUTS):
        edges, own = np.linspace(low[places], high[places], _PIECES + 1, axis=1), rows[places].repeat(_PIECES)
        limits = {j: ends[:, own] for j, ends in known.limits.items()}
        limits[column] = np.stack([np.ones(len(own)), edges[:, :-1].ravel(), edges[:, 1:].ravel()])
        tried = Known(known.values[:, own], known.observed[:, own], limits)
        conflicts = narrow(laws * 2, tried, np.arange(len(own)), book.signed)[1]
        left = ~conflicts.any(axis=0).reshape(-1, _PIECES)
        first, last = left.argmax(axis=1), _PIECES - left[:, ::-1].argmax(axis=1)
        shrinks = np.flatnonzero(last - first <= _PIECES // 2)
        places = places[shrinks]
        low[places], high[places] = edges[shrinks, first[shrinks]], edges[shrinks, last[shrinks]]
        if not len(places):
            break
    return np.where(high - low < 1e-8 * width, (low + high) / 2, np.nan)
