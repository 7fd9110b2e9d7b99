"""The codes that the user names as blanks, such as 999 in one column or "not done" in all."""

from collections.abc import Collection, Hashable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from qstat.arrays import Bools
from qstat.errors import InputError, unknown
from qstat.tables.files import text
from qstat.tables.missing_codes import as_code, as_codes, is_among

Codes = dict[Hashable, list[Any]]

_FEWEST_IDS = 20


def by_column(frame: pd.DataFrame, given: Any) -> Codes:
    """From a mapping, or from a list of "COLUMN=CODE" and of codes for every column."""
    codes: Codes = {}
    everywhere = []
    if isinstance(given, Mapping):
        codes = {name: list(as_codes(items)) for name, items in given.items()}
    else:
        for item in [given] if isinstance(given, str | int | float) else given or ():
            if pair := _split(frame, item):
                # "weight=" says that the column has no codes.
                codes.setdefault(pair[0], []).extend([_code(pair[1])] if pair[1] else [])
            else:
                everywhere.append(_code(item))
    for name in codes.keys() - set(frame.columns):
        raise unknown("column", name, frame.columns)
    found = {name: _among(column, everywhere) for name, column in frame.items()} if everywhere else {}
    for name, present in found.items():
        others = (
            _numbers(frame[name][~holds(frame[name], [*everywhere, *codes.get(name, ())])]) if present else []
        )
        for code in present:
            if isinstance(code, str) or _stands_apart(code, np.unique(others)):
                codes.setdefault(name, []).append(code)
            elif not _counts_rows(frame[name]):
                choices = " ".join(f"{other}={code}" for other in found if code in found[other])
                raise InputError(
                    f"{code} may be a real value of {name!r}, so --na {code} is not applied to every column. "
                    f"Name the columns in which it means a blank, from: --na {choices}"
                )
    return codes


def holds(column: pd.Series, codes: Iterable[Any]) -> Bools:
    if column.dtype.kind in "fiu":
        return is_among(column.to_numpy(float, na_value=np.nan), codes)
    places, labels = _factorized(column)
    return np.array([*(as_code(label) in codes for label in labels), False])[places]


def blanked(
    frame: pd.DataFrame, codes: Mapping[Hashable, Any], parse: Collection[Hashable] = ()
) -> pd.DataFrame:
    """A copy without the codes. A column of text that is in `parse` may then turn out to hold numbers."""
    frame = frame.copy(deep=False)
    for name, given in codes.items():
        if name in frame and (found := holds(column := frame[name], as_codes(given))).any():
            if isinstance(column.dtype, pd.CategoricalDtype):
                frame[name] = column.mask(found).cat.remove_unused_categories()
            elif name in parse and pd.api.types.infer_dtype(column) == "string":
                frame[name] = text.parse(name, column.mask(found), ".")
            else:
                is_long = column.dtype.kind in "iu" and column.abs().max() > 2**53
                frame[name] = (column.convert_dtypes() if is_long else column).mask(found).infer_objects()
    return frame


def _split(frame: pd.DataFrame, item: Any) -> tuple[str, str] | None:
    """Both a name and a code may hold an equals sign, as in "dose=<=0"."""
    item = str(item)
    pairs = [(item[:i], item[i + 1 :]) for i, sign in enumerate(item) if sign == "="]
    known = [pair for pair in pairs if pair[0] in frame]
    if known or not pairs or not any(map(str.isalpha, pairs[0][0])):
        return known[-1] if known else None
    return None if any(_among(column, [as_code(item)]) for _, column in frame.items()) else pairs[0]


def _code(item: Any) -> Any:
    return as_code(item.replace(",", ".") if isinstance(item, str) and text.is_number(item) else item)


def _factorized(column: pd.Series) -> tuple[np.ndarray, list[Any]]:
    try:
        places, labels = pd.factorize(column)
    except (TypeError, NotImplementedError):  # Lists and the like hold no code.
        return np.full(len(column), -1), []
    return places, labels.tolist()


def _among(column: pd.Series, codes: list[Any]) -> list[Any]:
    return [code for code in codes if holds(column, [code]).any()]


def _numbers(column: pd.Series) -> list[float]:
    return [code for code in map(as_code, _factorized(column)[1]) if isinstance(code, int | float)]


def _stands_apart(code: float, others: np.ndarray) -> bool:
    """Beyond the other values, and further from them than any two neighbours are from each other."""
    if not len(others) or code < 0 <= others[0] or (abs(code) >= 999 and not others[0] < code < others[-1]):
        return True
    gap = max(others[0] - code, code - others[-1])
    return bool(gap > np.diff(others).max(initial=0))


def _counts_rows(column: pd.Series) -> bool:
    """Patient 999 of 1,200 is no code."""
    return len(column) > _FEWEST_IDS and column.dtype.kind in "iu" and column.is_unique
