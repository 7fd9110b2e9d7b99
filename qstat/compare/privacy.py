"""A method's error or warning may quote patients' values, and notes end up on a page that is passed around."""

import re
from collections.abc import Collection

import pandas as pd

from qstat.compare.data import is_category
from qstat.tables.column import spell

_GAP = "…"
_NUMBER = re.compile(r"(?<![\w.])\d+(,\d{3}(?!\d))*(\.\d+)?([eE][+-]?\d+)?(?!\w)")
# Levels such as "a" and "no" are also words of the message, so they go only where they are quoted.
_SMALL_WORD = re.compile(r"[a-z]{0,2}")


def without_values(message: str, columns: Collection[pd.Series]) -> str:
    """`message` without the columns' levels, and with only those numbers that cannot be a cell."""
    categories = [column.cat.categories for column in columns if is_category(column)]
    # A message may show a level as Python writes it, with escapes.
    spellings = {text for levels in categories for level in levels for text in _spellings(level)}
    for text in sorted((text for text in spellings if text and text in message), key=len, reverse=True):
        before, after = (
            ("(?<=['\"‘])", "(?=['\"’])") if _SMALL_WORD.fullmatch(text) else (r"(?<![^\W_])", r"(?![^\W_])")
        )
        if not _NUMBER.fullmatch(text):
            message = re.sub(before + re.escape(text) + after, _GAP, message)

    def number(found: re.Match[str]) -> str:
        # Fractions and large numbers may be cells after rounding or scaling. Small counts explain a failure.
        text = found[0]
        if not text.isdecimal() or len(text) > 3 or text in spellings:
            return _GAP
        is_cell = any(column.abs().eq(int(text)).any() for column in columns if not is_category(column))
        return _GAP if is_cell else text

    return _NUMBER.sub(number, message)


def _spellings(level: object) -> tuple[str, ...]:
    text = spell(level).strip()
    return text, repr(text)[1:-1], *text.splitlines()[:1]
