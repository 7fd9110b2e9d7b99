"""Fills, turned into text that matches the cells around them."""

import datetime
import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from qstat.arrays import Floats, Ints
from qstat.tables.column import MAX_LEVELS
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
        values = fills.to_numpy(float, na_value=np.nan)
        if match_decimals and column is not None:
            codes, texts = _like_column(values, column, typed, decimal)
        else:
            codes, texts = _spell_numbers(values, None)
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
    for part in (column.head(_SAMPLE), column):
        found = part.dropna().drop_duplicates()
        if len(found := found[found.isin(labels)]) == len(labels):
            break
    return dict(zip(found.tolist(), found.index.tolist(), strict=True))


def _like_column(fills: Floats, column: pd.Series, typed: Typed, decimal: str) -> tuple[Ints, list[str]]:
    """With the most decimals that the column's numbers have, if they say."""

    def decimals_at(rows: Ints) -> list[int]:
        cells = typed(rows)
        return (
            []
            if "e" in "".join(cells).lower()
            else [len(cell.strip().partition(decimal)[2]) for cell in cells]
        )

    values = column.to_numpy(float, na_value=np.nan)
    rows = np.flatnonzero(np.isfinite(values[: 100 * _SAMPLE]))
    rows = rows if len(rows) >= _SAMPLE else np.flatnonzero(np.isfinite(values))
    if not (seen := set(decimals_at(rows[:: 1 + len(rows) // _SAMPLE]))):
        return _spell_numbers(fills, None)
    decimals = max(seen)
    while decimals < _MOST_DECIMALS and len(values := values[np.abs(values.round(decimals) - values) > 0]):
        decimals += 1
    if seen != {decimals} and len(pd.unique(fills)) <= MAX_LEVELS:
        # Fills that are all observed may be codes, and the diagnosis 584.9 is not 584.90.
        codes, distinct = pd.factorize(fills)
        first = first_rows(column, distinct.tolist())
        if len(first) == len(distinct) and (own := decimals_at(np.array([first[x] for x in distinct]))):
            return codes, [f"{value:z.{n}f}" for value, n in zip(distinct.tolist(), own, strict=True)]
    return _spell_numbers(fills, decimals)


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
