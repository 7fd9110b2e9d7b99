"""The role of a column of labels: a category, numbers held as text, dates, ids or free text."""

import re
from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from qstat.errors import InputError
from qstat.tables.choices import Choice
from qstat.tables.column import MAX_LEVELS, Column, plain, refuse_infinity
from qstat.tables.dates import mostly_dates
from qstat.tables.names import hints_of
from qstat.tables.numerals import decimals_of, notation_of, stray_error
from qstat.tables.numeric_roles import (
    FEW,
    IF_MEASURED,
    NAMED_ID,
    is_named_id,
    measurement,
    numeric_role,
    seldom_repeats,
)
from qstat.tables.tally import MOST_VALUES, Tally

_GRADE = re.compile(r"\d{1,2}([a-z]\d?|\+|-\d+| or more)", re.IGNORECASE)
_LETTERED = re.compile(r"\d+([A-Z]{1,2}|[a-z]|st|nd|rd|th)")  # A bed or a rank, such as 12A or 3rd.
_PADDED = re.compile(r"0\d+")
_LEAST_SENTENCES = 5


def category(name: Hashable, tally: Tally, reason: str, doubt: str | None = None) -> Column:
    levels = list(map(plain, tally.values.tolist())) if tally.is_numeric else tally.values.tolist()
    if len(levels) > MAX_LEVELS:
        count = f"at least {MOST_VALUES:,}" if len(levels) >= MOST_VALUES else f"{len(levels):,}"
        raise InputError(
            f"Column {name!r} has {count} levels, and the limit is {MAX_LEVELS:,}. "
            "Group its levels, or list it under `exclude`."
        )
    if tally.categories is not None:
        levels.sort(key={label: place for place, label in enumerate(tally.categories)}.__getitem__)
    else:
        try:
            levels.sort()
        except TypeError:
            levels.sort(key=repr)
    categories, high = tally.categories or (), len(levels) - 1
    return Column(
        name, "category", tuple(levels), True, 0, high, reason, "", categories, tally.ordered, doubtful=doubt
    )


def label_role(name: Hashable, tally: Tally, choice: Choice) -> Column:
    labels, hints = tally.values.tolist(), hints_of(name)
    n_distinct, n_observed = len(labels), int(tally.counts.sum())
    if is_named_id(hints, n_distinct, n_observed):
        return Column(name, "id", reason=NAMED_ID)
    if tally.categories is not None:
        if n_distinct == n_observed > 2 * FEW:
            return Column(name, "id", reason="no value repeats")
        return category(name, tally, "its type is categorical")
    if all(isinstance(label, bool) for label in labels):
        return category(name, tally, "it is true or false")
    if mostly_dates(labels):
        return Column(name, "date", reason="it holds dates or times")
    unique, doubt = n_distinct == n_observed > 2, None
    if _are_padded_codes(labels):
        doubt = f"It is read as codes, because of its leading zeros. {IF_MEASURED}"
        doubt = doubt if n_distinct > FEW and not (hints.code_system or hints.kind) else None
    elif not hints.code_system and _meant_as_numbers(tally):
        column = numeral_role(name, tally)
        if unique and all(str(label).isdigit() for label in labels):
            return Column(name, "id", reason="it is text in which no value repeats")
        if any(one.side or one.unit for one in tally.numerals):
            return column
        as_number = numeric_role(name, tally.as_numbers(), choice)
        if not as_number.is_modelled:
            return as_number
        if as_number.role == "category" and n_distinct > 2:
            return category(name, tally, as_number.reason, as_number.doubtful)
        if n_distinct > FEW or not column.whole:
            return column
    if _is_prose(tally):
        return Column(name, "text", reason="it is free text")
    if unique:
        return Column(name, "id", reason="it is text in which no value repeats")
    if seldom_repeats(n_distinct, n_observed):
        return Column(name, "text", reason="it is text in which few values repeat")
    return category(name, tally, "it holds repeated labels", doubt)


def _are_padded_codes(labels: list[Any]) -> bool:
    """Codes are padded to one width. 072 beside 83 is a number that someone typed with a zero."""
    widths = [len(label) for label in labels if isinstance(label, str) and _PADDED.fullmatch(label)]
    if not widths:
        return False
    narrower = sum(len(str(label).partition(".")[0]) < min(widths) for label in labels)
    return narrower <= len(widths)


def _meant_as_numbers(tally: Tally) -> bool:
    """True for measurements held as text, even with strays. False for grades (1, 2, 3a), bands and doses."""
    numerals = [one for one in tally.numerals if one.value == one.value]
    exact = [one for one in numerals if not one.side]
    n_distinct = len(tally.values)
    if not exact or len(numerals) <= n_distinct / 2:
        return False
    odd = [
        str(label)
        for label, one in zip(tally.values, tally.numerals, strict=True)
        if one.unit or one.value != one.value
    ]
    if odd and n_distinct <= 2 * FEW and all(map(_GRADE.fullmatch, odd)):
        return False
    if units := [one.unit for one in exact if one.unit]:
        lettered = all(_LETTERED.fullmatch(label) for label in odd)
        codes = lettered and len(set(units)) > 1
        return not codes and (n_distinct > FEW or tally.n_observed < 2 * n_distinct)
    if len(exact) < len(numerals):
        sizes = [one.value for one in numerals]
        bands = len(numerals) < n_distinct or (
            max(sizes) - min(sizes) < FEW and not any(x % 1 for x in sizes)
        )
        return n_distinct > FEW or not bands
    return True


def numeral_role(name: Hashable, tally: Tally) -> Column:
    """A number column from text. Refuses a cell that is no number, or that lacks the column's unit."""
    numerals = tally.numerals
    exact = np.array([not one.side for one in numerals]) & ~np.isnan(tally.numbers)
    units = np.array([one.unit for one in numerals], object)
    unit = pd.Series(tally.counts[exact]).groupby(units[exact]).sum().idxmax() if exact.any() else ""
    # Zero, and a limit, mean the same with or without the unit.
    strays = np.isnan(tally.numbers) | ((units != unit) & ((units != "") | (exact & (tally.numbers != 0))))
    if strays.any():
        first = np.flatnonzero(strays)[tally.rows[strays].argmin()]
        raise stray_error(
            name, tally.values[first], int(tally.rows[first]), int(tally.counts[strays].sum()), unit
        )
    if not exact.any():
        raise InputError(f"Column {name!r} has limits such as {tally.values[0]!r}, and no measured value.")
    refuse_infinity(name, tally.numbers, tally.rows)
    # A blank may lie beyond the measured values too, so the range reaches to the limits.
    column = measurement(name, np.sort(tally.numbers) + 0.0)
    notations = {notation_of(label) for label in tally.values[exact & (units == unit)]}
    reason = column.reason + ", with a unit" * bool(unit) + ", some beyond a limit" * (not exact.all())
    return replace(
        column,
        reason=reason,
        notation=max(notations, key=lambda notation: (decimals_of(notation), notation)),
    )


def _is_prose(tally: Tally) -> bool:
    """Sentences that occur once each, even if most rows say just "none"."""
    once = list(map(str, tally.values[tally.counts == 1]))
    # Beside several labels that repeat, a few long ones are the rare levels of a category.
    least = 2 if len(tally.values) - len(once) < 2 else _LEAST_SENTENCES
    n_spaces = sum(text.count(" ") for text in once)
    return len(once) >= max(least, len(tally.values) / 2) and n_spaces >= 2 * len(once)
