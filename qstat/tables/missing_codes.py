"""Codes that stand for an unknown value, such as 999, "?" or "refused"."""

import math
from collections.abc import Iterable
from decimal import Decimal
from typing import Any

import numpy as np

from qstat.arrays import Bools, Floats
from qstat.tables.column import Cells, Labels, Opaque, plain, without_labels


def as_code(label: Any) -> Any:
    """One form for 999, 999.0 and "999", and one for "Unknown" and "unknown "."""
    if not isinstance(label, str | int | float | Decimal | np.number):
        return label
    try:
        number = float(label)
    except ValueError:
        number = math.nan
    return plain(number) if math.isfinite(number) else str(label).strip().casefold()


def as_codes(given: Any) -> tuple[Any, ...]:
    """From one code or several."""
    if given is None:
        return ()
    several = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    return tuple(dict.fromkeys(map(as_code, several)))


def numbers_among(codes: Iterable[Any]) -> set[float]:
    """A column of single precision holds 99.9 as another number, so that one is included."""
    numbers = {code for code in codes if isinstance(code, int | float)}
    return numbers | {float(np.float32(code)) for code in numbers if code % 1}


def is_among(values: Floats, codes: Iterable[Any]) -> Bools:
    found = np.zeros(len(values), bool)
    for code in numbers_among(codes):
        found |= values == code
    return found


def without_codes(cells: Cells, codes: tuple[Any, ...]) -> Cells:
    """The same cells, blank where they hold one of `codes`."""
    if not codes or isinstance(cells, Opaque):
        return cells
    if isinstance(cells, Labels):
        return without_labels(cells, [as_code(label) in codes for label in cells.labels])
    return np.where(is_among(cells, codes), np.nan, cells)
