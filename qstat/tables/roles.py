"""The role of a column, from its name and its tally. No rule depends on the order of the rows."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np

from qstat.errors import InputError
from qstat.tables.choices import Choice
from qstat.tables.column import Cells, Column, listing, refuse_infinity
from qstat.tables.label_roles import category, label_role, numeral_role
from qstat.tables.missing_codes import as_code, as_codes, is_among
from qstat.tables.names import hints_of
from qstat.tables.numeric_roles import (
    FEW,
    measurement,
    numeric_role,
)
from qstat.tables.sentinels import labelled_unknown, marks_among, sentinels_among
from qstat.tables.tally import Tally
from qstat.wording import codes_setting


def column_of(name: Hashable, tally: Tally, choice: Choice, dtype: str) -> Column:
    """`tally` counts the codes of `choice.na` as blanks already."""
    kept = list(choice.declared_codes)
    known = without(tally, kept)
    found = kept if known is not tally else []
    if choice.guesses_codes and len(known.values):
        guessed = _guessed_codes(name, known, choice)
        known, kept, found = without(known, guessed), kept + guessed, found + guessed
    column = _role(name, known, choice)
    if max(-column.low, column.high) >= 2**53 and column.role == "number" and "int" in dtype.lower():
        column = (
            column
            if choice.number
            else Column(name, "id", reason="its whole numbers are too long to measure")
        )
    if not column.is_modelled:
        return replace(column, dtype=dtype)
    if choice.bounds:
        column = _with_bounds(column, *choice.bounds)
    doubts = [column.doubtful, _doubt_of_codes(column, found, choice), _doubt_of_size(known, tally.n_blank)]
    return replace(
        column,
        dtype=dtype,
        na=choice.na,
        missing_codes=tuple(kept),
        guesses_codes=choice.guesses_codes,
        censored=choice.censored,
        doubtful=" ".join(filter(None, doubts)) or None,
    )


def infer_column(name: Hashable, cells: Cells, *, categorical: bool, number: bool) -> Column:
    """The role of cells taken as they are, with none of them a missing code. The flags choose the role."""
    return _role(name, Tally.of(cells), Choice(categorical=categorical, number=number))


def without(tally: Tally, codes: list[Any]) -> Tally:
    if not codes:
        return tally
    if tally.is_numeric:
        return tally.without(is_among(tally.values, codes))
    return tally.without(np.array([as_code(label) in codes for label in tally.values], bool))


def _guessed_codes(name: Hashable, tally: Tally, choice: Choice) -> list[Any]:
    codes = [code for code in labelled_unknown(choice.value_labels) if without(tally, [code]) is not tally]
    tally = without(tally, codes)
    if tally.is_numeric:
        return codes + _sentinels(name, tally, choice)
    numbers = tally.numbers[np.isfinite(tally.numbers)]
    among_numbers = choice.number or len(numbers) > FEW or bool((numbers % 1).any())
    marks = marks_among(tally.values.tolist(), among_numbers=among_numbers)
    tally = without(tally, marks)
    if tally.categories is not None or np.isnan(tally.numbers).any():
        return codes + marks
    tally = tally.without(np.array([one.side != 0 for one in tally.numerals], bool))
    coded = tally.values[is_among(tally.numbers, _sentinels(name, tally.as_numbers(), choice))]
    return codes + marks + sorted(as_codes(coded), key=str)


def _sentinels(name: Hashable, tally: Tally, choice: Choice) -> list[float]:
    """Those that neither a label nor the user's bounds make a real value."""
    found = sentinels_among(tally, signed=hints_of(name).signed) if len(tally.values) else []
    if not found:
        return []
    low, high = (0 if end is None or np.isinf(end) else end for end in choice.bounds or (None, None))
    labelled = as_codes(choice.value_labels)
    return [code for code in found if code not in labelled and not min(low, 0) <= code <= max(high, 0)]


def _doubt_of_codes(column: Column, codes: list[Any], choice: Choice) -> str | None:
    if not codes:
        return None
    guessed = [code for code in codes if code not in choice.declared_codes]
    doubt = (
        f"Cells with {listing(codes)} are {'taken as' if guessed else 'declared'} unknown, and stay as typed. "
        f"To fill them, give {codes_setting('na', column.name, [*choice.na, *codes])}."
    )
    if any(column.role == "category" or not isinstance(code, str) for code in guessed):
        doubt += f" If they are real values, give {codes_setting('na', column.name, [])}."
    return doubt


def _doubt_of_size(known: Tally, n_blank: int) -> str | None:
    n_observed = known.n_observed
    if n_blank > (n_observed if n_observed < FEW else 4 * n_observed) and n_observed < 3 * FEW:
        return (
            f"It has {n_blank:,} blanks, and only {n_observed} observed value{'s' * (n_observed > 1)} to learn from. "
            "To leave them blank, list it under `exclude`."
        )
    return None


def _with_bounds(column: Column, low: float | None, high: float | None) -> Column:
    """Replace the observed range. An end given as None stays the observed one."""
    given = (low, high)
    if low is None:
        low = column.low if high is None else min(column.low, high)
    if high is None:
        high = max(column.high, low)
    if column.whole:
        low, high = float(np.ceil(low)), float(np.floor(high))
    if not low <= high:
        kind = "whole number" if column.whole else "value"
        raise InputError(f"The bounds {given!r} of {column.name!r} leave no {kind} to fill with.")
    return replace(column, low=low, high=high, bounded=True, reason=f"{column.reason}, with bounds given")


def _role(name: Hashable, tally: Tally, choice: Choice) -> Column:
    if tally.n_observed == 0:
        return Column(name, "blank", reason="it has no observed value")
    if tally.opaque:
        if choice.categorical or choice.number:
            raise InputError(f"Column {name!r} holds values that are neither numbers nor labels.")
        return Column(name, "other", reason="its values are neither numbers nor labels")
    if tally.is_numeric and (tally.values[0] == -np.inf or tally.values[-1] == np.inf):
        refuse_infinity(name, tally.values, tally.rows)
    if choice.categorical:
        return category(name, tally, "it is listed as categorical")
    if tally.is_numeric:
        return measurement(name, tally.values) if choice.number else numeric_role(name, tally, choice)
    if choice.number:
        return numeral_role(name, tally)
    if tally.categories is None and all(type(label) in (int, float) for label in tally.values):
        return _role(name, tally.as_numbers(), choice)  # The text among them was missing codes.
    return label_role(name, tally, choice)
