"""The role of a column, from its name and cells. No rule depends on the order of the rows."""

import datetime
import re
from collections.abc import Hashable
from dataclasses import replace
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from qstat.arrays import Floats, Ints
from qstat.errors import InputError
from qstat.tables.column import Cells, Column, Labels, Opaque, blanks

MAX_LEVELS = 1000
# Up to this many distinct values can be a set of codes, whatever they look like.
_FEW = 10
_TIMES = (datetime.date, datetime.time, datetime.timedelta, pd.Period, np.datetime64, np.timedelta64)
_PERSON = "patient|pat|pt|subject|subj|usubj|participant|person|record|case|member|policy|row"
_PERSON_ID = re.compile(
    rf"\.?id|pid|mrn|ssn|seqn|rownames|unnamed: 0|patient|subject|((first|last|full|sur|patient)[ _.]?)?name"
    rf"|({_PERSON})[ _.-]?(id|no|nr|num|number)",
    re.IGNORECASE,
)
# These name a person too, but with few values may be a kind of contact or a group.
_PERSON_KEY = re.compile(
    rf"({_PERSON}|mrn|ssn)[ _.-]?(code|key|hash)|policy[ _.-]?holder|e-?mail([ _.-]?address)?"
    r"|((tele|cell|mobile[ _.-]?)?phone|nhs|chi|passport|account|insurance)([ _.-]?(no|nr|num|number))"
    r"|(tele|cell|mobile[ _.-]?)?phone",
    re.IGNORECASE,
)
_ID_DIGITS = 9
_ANY_ID = re.compile(r"(?i:(.*[ _.-])?(id|key|identifier)|id[ _.-].*)|.*[a-z](Id|ID)")
_DATE = re.compile(
    r"(\d{4}([-/.])\d\d?\2\d\d?|\d\d?([-/.])\d\d?\3\d\d(\d\d)?|\d\d?[- ]?[a-z]{3,9}[- ]?\d\d(\d\d)?"
    r"|[a-z]{3,9}\.? \d\d?,? \d{4})([T :]\d\d?:\d\d.*)?|\d\d?:\d\d:\d\d",
    re.IGNORECASE,
)
_CENSORED = re.compile(r"\s*[<>≤≥]=?\s*-?[\d.,]+\s*")
_GRADE = re.compile(r"\d{1,2}([a-z]\d?|\+|-\d+| or more)", re.IGNORECASE)
_PADDED = re.compile(r"0\d+")


def infer_column(name: Hashable, cells: Cells, *, categorical: bool, number: bool) -> Column:
    """`categorical` and `number` say that the user has chosen the role."""
    if blanks(cells).all():
        return Column(name, "blank", reason="it has no observed value")
    if isinstance(cells, Opaque):
        if categorical or number:
            raise InputError(f"Column {name!r} holds values that are neither numbers nor labels.")
        return Column(name, "other", reason="its values are neither numbers nor labels")
    if categorical:
        labels = cells if isinstance(cells, Labels) else as_labels(name, cells)
        return _category(name, labels, "it is listed as categorical")
    if isinstance(cells, Labels) and not number:
        return _from_labels(name, cells)
    return _from_numbers(name, as_numbers(name, cells), chosen=number)


def as_labels(name: Hashable, values: Floats) -> Labels:
    refuse_infinity(name, values)
    codes, distinct = pd.factorize(values)
    return Labels(codes, [_plain(value) for value in distinct.tolist()])


def as_numbers(name: Hashable, cells: Floats | Labels) -> Floats:
    if not isinstance(cells, Labels):
        return cells
    parsed = _parse(cells.labels)
    values = np.append(parsed, np.nan)[cells.codes]
    strays = np.flatnonzero(np.isnan(values) & (cells.codes >= 0))
    if len(strays):
        others = f" ({len(strays):,} such cells in all)" if len(strays) > 1 else ""
        raise InputError(
            f"Column {name!r} holds numbers, but row {strays[0] + 1} has "
            f"{cells.labels[cells.codes[strays[0]]]!r}{others}. Replace it with a number or a blank, "
            "or list the column under `categorical` or `exclude`."
        )
    return values


def refuse_infinity(name: Hashable, values: Floats) -> None:
    rows = np.flatnonzero(np.isinf(values))
    if len(rows):
        raise InputError(
            f"Column {name!r} has infinity in row {rows[0] + 1}. Replace it with a number or a blank."
        )


def with_bounds(column: Column, bounds: Any) -> Column:
    """Replace the observed range. An end given as None stays the observed one."""
    try:
        low, high = (None if end is None else float(end) for end in bounds)
    except (TypeError, ValueError):
        raise InputError(f"The bounds of {column.name!r} must be (low, high), not {bounds!r}.") from None
    if low is None:
        low = column.low if high is None else min(column.low, high)
    if high is None:
        high = max(column.high, low)
    if column.whole:
        low, high = float(np.ceil(low)), float(np.floor(high))
    if not low <= high:
        kind = "whole number" if column.whole else "value"
        raise InputError(f"The bounds {bounds!r} of {column.name!r} leave no {kind} to fill with.")
    return replace(column, low=low, high=high, bounded=True, reason=f"{column.reason}, with bounds given")


def _plain(value: float) -> float:
    return int(value) if value.is_integer() else value


def _parse(labels: list[Any]) -> Floats:
    """Each label's number, or NaN."""
    readable = (label if isinstance(label, str | int | float | Decimal) else None for label in labels)
    return np.asarray(pd.to_numeric(np.fromiter(readable, object), errors="coerce"), dtype=float)


def _is_named_id(name: Hashable, n_distinct: int, n_observed: int) -> bool:
    """A patient's id may repeat over visits; `site_id` and its like are ids only if they rarely do."""
    if _PERSON_ID.fullmatch(str(name)):
        return n_distinct > 2 or n_distinct == n_observed
    if _PERSON_KEY.fullmatch(str(name)):
        return n_distinct > 2 * _FEW or n_distinct == n_observed
    return bool(_ANY_ID.fullmatch(str(name))) and (n_distinct == n_observed or n_distinct > MAX_LEVELS)


def _from_numbers(name: Hashable, values: Floats, *, chosen: bool = False) -> Column:
    seen = values[~np.isnan(values)]
    low, high = float(seen.min()) + 0.0, float(seen.max()) + 0.0  # Adding zero turns -0.0 into 0.0.
    if np.isinf(low) or np.isinf(high):
        refuse_infinity(name, values)
    whole = bool((seen == np.rint(seen)).all())
    reason = "it holds whole numbers" if whole else "it holds numbers"
    if chosen:
        return Column(name, "number", (), whole, low, high, reason)
    suspect = whole and any(names.fullmatch(str(name)) for names in (_PERSON_ID, _PERSON_KEY, _ANY_ID))
    if suspect and _is_named_id(name, len(pd.unique(seen)), len(seen)):
        return Column(name, "id", reason="its name and values are those of an id")
    of_one_length = (
        whole and 10 ** (_ID_DIGITS - 1) <= low <= high < 2**53 and len(f"{low:.0f}") == len(f"{high:.0f}")
    )
    if of_one_length and len(pd.unique(seen)) == len(seen) > 2 * _FEW:
        return Column(name, "id", reason="it holds long whole numbers of one length, and none repeats")
    if low == high:
        reason = "it is constant, so blanks get its one value"
    elif ((seen == low) | (seen == high)).all() and (len(seen) > 2 or (whole and high - low == 1)):
        return Column(name, "category", (_plain(low), _plain(high)), True, 0, 1, "it has two values")
    return Column(name, "number", (), whole, low, high, reason)


def _counts(cells: Labels) -> Ints:
    return np.bincount(cells.codes + 1, minlength=len(cells.labels) + 1)[1:]


def _category(name: Hashable, cells: Labels, reason: str) -> Column:
    levels = [cells.labels[code] for code in np.flatnonzero(_counts(cells))]
    if len(levels) > MAX_LEVELS:
        raise InputError(
            f"Column {name!r} has {len(levels):,} levels, and the limit is {MAX_LEVELS:,}. "
            "Group its levels, or list it under `exclude`."
        )
    if not cells.declared:
        try:
            levels.sort()
        except TypeError:
            levels.sort(key=repr)
    categories = tuple(cells.labels) if cells.declared else ()
    high = len(levels) - 1
    return Column(name, "category", tuple(levels), True, 0, high, reason, "", categories, cells.ordered)


def _from_labels(name: Hashable, cells: Labels) -> Column:
    counts = _counts(cells)
    n_distinct, n_observed = int(np.count_nonzero(counts)), int(counts.sum())
    if _is_named_id(name, n_distinct, n_observed):
        return Column(name, "id", reason="its name and values are those of an id")
    if cells.declared:
        if n_distinct == n_observed > 2 * _FEW:
            return Column(name, "id", reason="no value repeats")
        return _category(name, cells, "its type is categorical")
    labels = cells.labels
    if all(isinstance(label, bool) for label in labels):
        return _category(name, cells, "it is true or false")
    if _mostly_dates(labels):
        return Column(name, "date", reason="it holds dates or times")
    unique = n_distinct == n_observed > 2
    if _meant_as_numbers(labels):
        values = as_numbers(name, cells)
        if unique and all(str(label).isdigit() for label in labels):
            return Column(name, "id", reason="it is text in which no value repeats")
        if n_distinct > _FEW or np.nanmax(values % 1) > 0:
            return _from_numbers(name, values, chosen=True)
    if _is_prose(labels, counts):
        return Column(name, "text", reason="it is free text")
    if unique:
        return Column(name, "id", reason="it is text in which no value repeats")
    if n_distinct > n_observed * (0.5 if n_distinct > 2 * _FEW else 0.8) and n_distinct > _FEW / 2:
        return Column(name, "text", reason="it is text in which few values repeat")
    return _category(name, cells, "it holds repeated labels")


def _mostly_dates(labels: list[Any]) -> bool:
    dates = sum(isinstance(label, _TIMES) or bool(_DATE.fullmatch(str(label))) for label in labels)
    return dates > len(labels) / 2


def _meant_as_numbers(labels: list[Any]) -> bool:
    """True for measurements held as text, even with strays; false for codes such as 007 or 1, 2, 3a."""
    numeric = ~np.isnan(_parse(labels))
    if not numeric.any() or any(_PADDED.fullmatch(str(label)) for label in labels):
        return False
    strays = [str(label) for label, is_number in zip(labels, numeric, strict=True) if not is_number]
    if strays and len(labels) <= 2 * _FEW and all(map(_GRADE.fullmatch, strays)):
        return False
    return bool(numeric.mean() > 0.5) or all(map(_CENSORED.fullmatch, strays))


def _is_prose(labels: list[Any], counts: Ints) -> bool:
    """Sentences that occur once each, even if most rows say just "none"."""
    once = [str(labels[code]) for code in np.flatnonzero(counts == 1)]
    return len(once) >= max(2, len(labels) / 2) and sum(text.count(" ") for text in once) >= 2 * len(once)
