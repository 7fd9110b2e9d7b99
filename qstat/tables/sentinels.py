"""Finding the codes that clinics customarily type for an unknown value: 999 among weights, "?" among answers."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from qstat.arrays import Floats, Ints
from qstat.tables.column import plain
from qstat.tables.missing_codes import as_code, numbers_among
from qstat.tables.tally import Tally

_ALWAYS = "?|??|???|-|--|---|–|—|.|n/a|#n/a|nan|null|unknown|unk|not known|missing|refused|declined"
_NOT_TOLD = "don't know|dont know|do not know|not recorded|not available|not reported|not stated|no answer"
MARKS = frozenset(f"{_ALWAYS}|{_NOT_TOLD}".split("|"))
# Among labels these may be the right answer, but they are never a number.
MARKS_AMONG_NUMBERS = MARKS.union(
    ["not applicable", "not done", "not measured", "na", "nd", "n.d.", "n.a.", "pending"]
)

_NINES = [10**digits - 1 for digits in range(2, 10)]
# 99, 98, 97, 88 and 77, and the same with more digits.
_REPEATS = [nines - less for nines in _NINES for less in (0, 1, 2, nines // 9, nines // 9 * 2)]
LONG_CODES = frozenset(numbers_among([*_REPEATS, 99.9, 99.99, 999.9, 999.99, 9999.9, 9999.99]))
LONG_CODES |= {-code for code in LONG_CODES}
_HIGH = frozenset(code for code in LONG_CODES if code > 0)
_LOW = frozenset([-1, -7, -8, -9, *(-code for code in _HIGH)])
_ENOUGH = 10  # Fewer values say too little of a column's range to set 99 apart.


def marks_among(labels: list[Any], *, among_numbers: bool) -> list[str]:
    known = MARKS_AMONG_NUMBERS if among_numbers else MARKS
    texts = {label.strip().casefold() for label in labels if isinstance(label, str)}
    found = texts & known
    if found and any(text.startswith("+") for text in texts) and not among_numbers:
        found -= {"-", "--", "---", "–"}  # Beside "+" it is a negative test.
    return sorted(found)


def labelled_unknown(value_labels: Mapping[Any, Any]) -> list[Any]:
    """The codes whose label says that the value is unknown."""
    unknown = MARKS | {"not applicable"}
    return [as_code(code) for code, label in value_labels.items() if as_code(label) in unknown]


def is_far(code: float, low: float, high: float, *, alone: bool = False) -> bool:
    """Whether a code lies beyond what values from `low` to `high` make credible. One cell must lie farther."""
    gap, nearest = (code - high, high) if code > high else (low - code, -low)
    return gap > (3 if alone else 1) * (high - low) and abs(code) > (4 if alone else 2) * nearest


def ends_in_a_code(low: float, high: float) -> bool:
    return low in _LOW or high in _HIGH or high == 9


def sentinels_among(tally: Tally, *, signed: bool) -> list[float]:
    """Customary codes at either end of a column of numbers that stand apart from its other values.

    With `signed`, the column is a time or a change, in which -1 or -7 is a value like any other.
    """
    values, counts = tally.values, tally.counts
    if not ends_in_a_code(values[0], values[-1]):
        return []
    start, stop = 0, len(values)
    while stop > 1 and values[stop - 1] in _HIGH:
        stop -= 1
    while start < stop - 1 and values[start] in _LOW and not (signed and values[start] > -10):
        start += 1

    def stands_apart(place: int, outer: slice) -> bool:
        return _stands_apart(values[place], counts[outer], values[start:stop], counts[start:stop])

    # Working outwards, a candidate that does not stand apart is one more value.
    while stop < len(values) and not stands_apart(stop, slice(stop, None)):
        stop += 1
    while start and not stands_apart(start - 1, slice(start)):
        start -= 1
    stop -= _n_short_codes(values[start:stop], counts[start:stop])
    return [plain(round(code, 2)) for code in [*values[:start].tolist(), *values[stop:].tolist()]]


def _stands_apart(code: float, outer_counts: Ints, values: Floats, counts: Ints) -> bool:
    low, high, n_coded = values[0], values[-1], int(outer_counts.sum())
    if abs(code) < 700 and (counts.sum() < _ENOUGH or low == high):
        return False
    if code == -1:
        # Where no value is negative. A scale of few steps may simply start at -1.
        piled = len(values) > 2 * _ENOUGH and _piles_up(n_coded, counts[1:6])
        return bool(low >= 0 and n_coded > 2 and (low >= 1 or piled))
    if -10 < code < 0 and low < 0:
        return False
    if is_far(code, low, high, alone=n_coded == 1) or (code < 0 <= low and n_coded > 1):
        return True
    # 99 among ages up to 86: near, but many cells hold it, and none the values before it.
    top = values[-6:]
    if abs(code) not in _NINES or code < 0 or len(values) < _ENOUGH:
        return False
    return bool(code - high > 4 * np.diff(top).min() and _piles_up(n_coded, counts[-5:]))


def _piles_up(count: int, neighbours: Ints) -> bool:
    return count >= 5 and count >= 3 * int(neighbours.sum()) / max(1, len(neighbours))


def _n_short_codes(values: Floats, counts: Ints) -> int:
    """9, perhaps with 7 and 8, after answers that run 0, 1, … or 1, 2, … and stop by 5."""
    n_answers = int(values.searchsorted(7))
    answers = values[:n_answers]
    if values[-1] != 9 or n_answers < 2 or answers[0] not in (0, 1) or answers[-1] > 5 or (values % 1).any():
        return 0
    unbroken = answers[-1] - answers[0] == n_answers - 1
    # A count thins out before it reaches 9, and its last step before the gap is rare.
    ends_sharply = n_answers == 2 or (counts[n_answers - 1] >= 5 and counts[-1] >= 2)
    enough = counts[:n_answers].sum() >= max(_ENOUGH, int(counts[n_answers:].sum()))
    return len(values) - n_answers if unbroken and ends_sharply and enough else 0
