"""Numbers held as text, such as "072", "61%", "77 kg" or "<0.1", and fills written to match them."""

import math
import re
from collections.abc import Hashable, Sequence
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np

from qstat.arrays import Floats
from qstat.errors import InputError
from qstat.tables.column import Column, Fill, Labels, spell
from qstat.wording import codes_setting, row_name

_NUMERAL = re.compile(
    r"(?:(?P<side>[<>≤≥])=?\s*)?(?P<sign>[-+−]?)(?P<before>[$€£¥]\s?)?"
    r"(?:(?P<grouped>[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?)|(?P<digits>(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][-+]?\d+)?))"
    r"(?P<after>\s?(?:[%‰$€£¥]|[a-zµμ°][a-zµμ°²³]{0,7}(?:/[a-zµμ\d.²³]{1,8}){0,2}))?",
    re.IGNORECASE,
)
_SIDES = {None: 0, "<": -1, "≤": -1, ">": 1, "≥": 1}
_DIGITS = re.compile(r"0(?:([.,])(0*))?")


class Numeral(NamedTuple):
    """`value` is NaN for a label that is no number. `side` is -1 if the truth lies below it, and 1 if above."""

    value: float
    side: int = 0
    unit: str = ""


_NO_NUMBER = Numeral(math.nan)


def _plain_number(label: Any) -> float:
    try:
        if isinstance(label, str):
            return math.nan if "_" in label else float(label)
    except ValueError:
        return math.nan
    return float(label) if isinstance(label, int | float | Decimal) else math.nan


def read_numerals(labels: Sequence[Any]) -> tuple[Floats, dict[int, Numeral]]:
    """Each label's value, and by position the numerals of those that are more than a plain number."""
    values = np.fromiter(map(_plain_number, labels), float, len(labels))
    others = {i: read_numeral(labels[i]) for i in np.flatnonzero(np.isnan(values)).tolist()}
    values[list(others)] = values_of(list(others.values()))
    return values, others


def read_numeral(label: Any) -> Numeral:
    if not math.isnan(value := _plain_number(label)) or not isinstance(label, str):
        return Numeral(value)
    parts = _NUMERAL.fullmatch(label.strip())
    # With neither a unit nor a limit, "1,2" may as well be a list of answers.
    if parts is None or not (parts["side"] or parts["before"] or parts["after"]):
        return _NO_NUMBER
    size = float(parts["grouped"].replace(",", "") if parts["grouped"] else parts["digits"].replace(",", "."))
    unit = ((parts["before"] or "") + (parts["after"] or "")).strip().casefold()
    unit = unit.removesuffix("s") if len(unit) > 3 and "/" not in unit else unit  # "1 day" and "2 days"
    return Numeral(-size if parts["sign"] in ("-", "−") else size, _SIDES[parts["side"]], unit)


def values_of(numerals: Sequence[Numeral]) -> Floats:
    return np.array([numeral.value for numeral in numerals], dtype=float)


def notation_of(label: Any) -> str:
    """The label with zeros for its digits: "0.0 kg" for "77.5 kg". Empty if fills should not copy its form."""
    parts = _NUMERAL.fullmatch(label.strip()) if isinstance(label, str) else None
    if parts is None:
        return ""
    digits = parts["digits"] or parts["grouped"].replace(",", "")
    fraction = re.search(r"([.,])(\d+)", digits)
    number = "0" if fraction is None else f"0{fraction[1]}{'0' * len(fraction[2])}"
    if "e" in digits.lower():
        number = "0."  # As many digits as a fill has.
    return f"{parts['before'] or ''}{number}{parts['after'] or ''}"


def decimals_of(notation: str) -> float:
    digits = _DIGITS.search(notation)
    if digits is None or not digits[1]:
        return 0
    return len(digits[2]) or math.inf


def as_text(column: Column, values: Sequence[Any]) -> list[str]:
    """Fills for a column of text, with its unit and decimals."""
    digits = _DIGITS.search(column.notation)
    if digits is None:
        return [spell(value) for value in values]
    before, after = column.notation[: digits.start()], column.notation[digits.end() :]
    decimals = decimals_of(column.notation)

    def written(value: float) -> str:
        text = spell(value) if decimals == math.inf else f"{value:z.{decimals}f}"
        if not column.low <= float(text) <= column.high:
            text = spell(value)
        return f"{'-' * text.startswith('-')}{before}{text.lstrip('-').replace('.', digits[1] or '.')}{after}"

    return [written(value) for value in values]


def as_measured(cells: Labels, fill: Fill) -> np.ndarray:
    """A column of text with its fills, as floats; or as objects, if some cell that is no number stays."""
    numerals = map(read_numeral, cells.labels)
    own = [
        label if one.side or math.isnan(one.value) else one.value
        for label, one in zip(cells.labels, numerals, strict=True)
    ]
    values = np.array([*own, np.nan], dtype=object)[cells.codes]
    values[fill.rows] = fill.encoded
    is_text = np.array([*(isinstance(label, str) for label in own), False])[cells.codes]
    return values if (is_text & ~fill.rows).any() else values.astype(float)


def stray_error(name: Hashable, label: Any, row: int, count: int, unit: str) -> InputError:
    """For a cell among numbers that is no number, or is in another unit. `row` counts from 0."""
    found = f"{row_name(row)} has {label!r}" + (f" ({count:,} such cells in all)" if count > 1 else "")
    if math.isnan(read_numeral(label).value):
        advice = f"Correct it, or give {codes_setting('na', name, [label])} to have it filled"
    else:
        advice = "Write every cell in one unit"
    return InputError(
        f"Column {name!r} holds numbers{f' in {unit!r}' * bool(unit)}, but {found}. {advice}. "
        "If the column holds labels, list it under `categorical`."
    )
