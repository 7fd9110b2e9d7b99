"""Cells typed as text, turned into values."""

import re
import unicodedata
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from qstat.errors import InputError
from qstat.tables.column import MAX_LEVELS
from qstat.tables.files.origin import warn

BLANKS = frozenset(
    ("", ".", "NA", "na", "NaN", "nan", "NAN", "N/A", "n/a", "<NA>", "NULL", "null", "Null")
) | {"#N/A", "#DIV/0!", "#REF!", "#VALUE!", "#NUM!", "#NAME?", "#NULL!"}
_OTHER_MARK = {".": ",", ",": "."}
_NUMBER = {
    mark: re.compile(rf"[-+]?(?:(?:\d+[{mark}]?\d*|[{mark}]\d+)(?:[eE][-+]?\d+)?|[iI]nf(?:inity)?)", re.ASCII)
    for mark in _OTHER_MARK
}
_GROUPED = {
    mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(?:[{other} '’\u00a0\u202f]\d{{3}})+(?:[{mark}]\d+)?")
    for mark, other in _OTHER_MARK.items()
}
_FRACTION = {
    mark: re.compile(rf"[-+]?(?:\d*|\d{{1,3}}(?:[{other}]\d{{3}})+)[{mark}]\d+(?:[eE].*)?")
    for mark, other in _OTHER_MARK.items()
}
# A number between a limit's or currency's sign and a unit: "<0,1", "61,5 kg".
QUANTITY = re.compile(r"([<>≤≥$€£¥]?=?\s?)([-+]?[\d.,]*\d(?:[eE][-+]?\d+)?)(\s?[^\d\s.,]{0,10})")
_EXACT_DIGITS = 15


def is_number(cell: str) -> bool:
    """With either decimal mark."""
    return any(_as_number(cell, mark) for mark in _OTHER_MARK)


def _as_number(cell: str, decimal: str) -> str | None:
    """The number as Python spells it, if the cell is one."""
    cell = cell.replace("−", "-")
    if _NUMBER[decimal].fullmatch(cell):
        return cell.replace(",", ".")
    if _GROUPED[decimal].fullmatch(cell):
        return re.sub(rf"[^-\d{decimal}]", "", cell).replace(",", ".")
    return None


def decimal_mark(columns: Mapping[Hashable, Iterable[str]], sep: str) -> str:
    """The mark that the cells prove. 1,234 proves nothing, as the comma may group thousands."""
    if sep != ";" and not any("," in "".join(cells) for cells in columns.values()):
        return "."
    proof: dict[str, str] = {}
    doubt: dict[str, str] = {}
    for name, cells in columns.items():
        given = [cell for cell in map(str.strip, dict.fromkeys(cells)) if cell not in BLANKS]
        numbers = [match for match in map(QUANTITY.fullmatch, given) if match]
        for match in numbers if len(numbers) > len(given) / 2 else ():
            for mark, other in _OTHER_MARK.items():
                if mark not in proof and _FRACTION[mark].fullmatch(match[2]):
                    found = doubt if _GROUPED[other].fullmatch(match[2]) else proof
                    found.setdefault(mark, f"{match[0]!r} in column {name!r}")
    if len(proof) == 2:
        raise InputError(
            f"The file mixes decimal marks: {proof['.']} and {proof[',']}. Use one, or give --decimal."
        )
    if not proof and (example := doubt.get(",") or (sep == ";" and doubt.get("."))):
        raise InputError(f"{example} may be a decimal or thousands. Name the decimal mark: --decimal . or ,")
    return next(iter(proof), ".")


def parse(name: Hashable, cells: pd.Series, decimal: str, *, as_text: bool = False) -> Any:
    """An array of numbers if every cell is a number or a blank, else of text without its padding."""
    if len(cells) > MAX_LEVELS and _are_names(cells.head(MAX_LEVELS).dropna().tolist()):
        cells = cells.str.strip()
        return cells.mask(cells.isin(BLANKS)).array
    distinct = cells.unique()
    distinct = distinct[~pd.isna(distinct)].tolist()
    labels = [None if label in BLANKS else label for label in map(str.strip, distinct)]
    given = {label: _as_number(label, decimal) for label in labels if label is not None}
    numbers = [number for number in given.values() if number]
    is_coded = as_text or _are_codes(numbers)
    if not is_coded and len(numbers) == len(given):
        values = np.array([*(given.get(label or "") or "nan" for label in labels), "nan"], float)
        return as_numbers(values[pd.factorize(cells)[0]])
    if not is_coded:
        _warn_of_twins(name, list(given))
        labels = [label and (given[label] or _with_point(label, decimal)) for label in labels]
    if labels == distinct:
        return cells.array
    return pd.array([*labels, None], cells.dtype).take(pd.factorize(cells)[0])


def as_numbers(values: np.ndarray) -> np.ndarray:
    """Integers, if none is blank or has a fraction."""
    whole = (np.abs(values) < 10**_EXACT_DIGITS).all() and (values == np.rint(values)).all()
    return values.astype(np.int64) if whole else values


def _are_names(sample: list[str]) -> bool:
    """Ids and notes are too many to look at one by one, and need no more than stripping."""
    return len(set(sample)) > MAX_LEVELS / 2 and not any(
        QUANTITY.fullmatch(cell) or is_number(cell) for cell in map(str.strip, sample)
    )


def _are_codes(numbers: list[str]) -> bool:
    """Codes have more digits than a double holds, or zeros that pad them to one width, unlike 072 beside 68."""
    if any(len(number) > _EXACT_DIGITS and number.lstrip("+-").isdigit() for number in numbers):
        return True
    wholes = [number.partition(".")[0] for number in numbers]
    padded = [len(whole) for whole in wholes if whole[1:].isdigit() and whole[0] == "0"]
    width = min(padded, default=0)
    return len(padded) > sum(len(whole) < width for whole in wholes)


def _with_point(label: str, decimal: str) -> str:
    """The models know only the decimal point."""
    match = QUANTITY.fullmatch(label) if decimal == "," else None
    number = match and _as_number(match[2], decimal)
    return f"{match[1]}{number}{match[3]}" if match and number else label


def _warn_of_twins(name: Hashable, labels: list[str]) -> None:
    """Labels such as Yes and yes are not merged, because genotypes such as Aa and aa do differ."""
    seen: dict[str, str] = {}
    for label in labels if len(labels) <= MAX_LEVELS else ():
        twin = seen.setdefault(unicodedata.normalize("NFKC", label).casefold().rstrip("."), label)
        if twin != label:
            warn(f"Column {name!r} has both {twin!r} and {label!r}. They count as different labels.")
            return
