"""Fills, turned into text that matches the cells around them."""

import datetime
import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from qstat.arrays import Floats, Ints
from qstat.tables.files.text import QUANTITY

Typed = Callable[[Ints], list[str]]  # The cells of one column at these rows, as they were typed.

_SAMPLE = 500
_SIGNIFICANT = 6
_LONGEST_CODE = 12
_MOST_DECIMALS = 15
_FORMULA = re.compile(r"\s*(?:=.|@.*\w|[-+](?![\d.,]+(?:[eE][-+]?\d+|\s?[^\W\d]*%?)$).*\w)", re.DOTALL)


def spell_value(value: Any, decimal: str = ".") -> str:
    """Any cell, with nothing rounded away."""
    match value:
        case None:
            return ""
        case bool():
            return "TRUE" if value else "FALSE"
        case float():
            return "" if value != value else str(value).removesuffix(".0").replace(".", decimal)
        case datetime.datetime():
            return str(value).removesuffix(" 00:00:00")
        case datetime.timedelta():
            minutes, seconds = divmod(abs(value.total_seconds()), 60)
            clock = f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:09.6f}".rstrip("0").rstrip(".")
            return "-" + clock if value.total_seconds() < 0 else clock
    return str(value)


def looks_like_formula(cell: str) -> bool:
    """A spreadsheet would run it. Signed numbers, and grades such as ++, are harmless."""
    return bool(_FORMULA.match(cell))


def spell_fills(
    fills: pd.Series, column: pd.Series | None, typed: Typed, decimal: str, match_decimals: bool
) -> tuple[Ints, list[str]]:
    """Each fill as a position among the distinct texts. `column` is the one that was read, if there is one."""
    if fills.dtype.kind in "fiu" and (column is None or column.dtype.kind in "fiu" or column.isna().all()):
        decimals = decimals_of(column, typed, decimal) if match_decimals and column is not None else None
        codes, texts = _spell_numbers(fills.to_numpy(float, na_value=np.nan), decimals)
        texts = [text.replace(".", decimal) for text in texts]
    else:
        codes, distinct = pd.factorize(fills)
        labels = distinct.tolist()
        rows = first_rows(column, labels) if column is not None else {}
        known = dict(zip(rows, map(str.strip, typed(np.fromiter(rows.values(), int))), strict=True))
        texts = [known.get(label) or _spell_label(label, decimal) for label in labels]
    return codes % (len(texts) + 1), [*texts, ""]


def first_rows(column: pd.Series, labels: list[Any]) -> dict[Any, int]:
    """Where each of `labels` is first observed."""
    found = column.dropna().drop_duplicates()
    found = found[found.isin(labels)]
    return dict(zip(found.tolist(), found.index.tolist(), strict=True))


def decimals_of(column: pd.Series, typed: Typed, decimal: str) -> int | None:
    """The most decimals among a column's observed numbers, or None if they do not say."""
    values = column.to_numpy(float, na_value=np.nan)
    rows = np.flatnonzero(np.isfinite(values))
    sample = typed(rows[:: 1 + len(rows) // _SAMPLE])
    if not sample or "e" in "".join(sample).lower():
        return None
    decimals = max(len(cell.strip().partition(decimal)[2]) for cell in sample)
    values = values[rows]
    while decimals < _MOST_DECIMALS and len(values := values[values.round(decimals) != values]):
        decimals += 1
    return decimals


def _spell_numbers(values: Floats, decimals: int | None) -> tuple[Ints, list[str]]:
    if decimals is None or (decimals == 0 and (values % 1 > 0).any()):
        codes, distinct = pd.factorize(values)
        return codes, list(map(_short, distinct.tolist()))
    codes, distinct = pd.factorize(values.round(decimals) if decimals < _LONGEST_CODE else values)
    return codes, [f"{value:z.{decimals}f}" for value in distinct.tolist()]


def _short(value: float) -> str:
    """A value short enough to have been typed may be a code, and is exact. Others have six digits or more."""
    if float(exact := f"{value:z.{_LONGEST_CODE}g}") == value:
        return exact
    return f"{value:z.0f}" if abs(value) >= 10 ** (_SIGNIFICANT - 1) else f"{value:z.{_SIGNIFICANT}g}"


def _spell_label(label: Any, decimal: str) -> str:
    text = spell_value(label, decimal)
    if match := QUANTITY.fullmatch(text):
        return match[1] + match[2].replace(".", decimal) + match[3]
    return "'" + text if looks_like_formula(text) else text
