"""Cells typed as text, turned into values; and fills, turned into text that matches them."""

import warnings
from collections.abc import Collection

import numpy as np
import pandas as pd

from qstat.errors import InputError, QstatWarning
from qstat.tables.roles import MAX_LEVELS

BLANKS = ("", ".", "NA", "na", "NaN", "nan", "NAN", "N/A", "n/a", "#N/A", "<NA>", "NULL", "null", "Null")
_NUMBER = r"[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|[iI]nf(?:inity)?)"
# Leading zeros, or more digits than a double holds, mean a code.
_CODE = r"0\d+|\d{16,}"
_WITH_UNIT = r"[$€£¥] ?-?[\d.,]+|-?[\d.,]+(?: ?[%$€£¥]| [A-Za-zµ°/²]{1,7}|[a-zµ°][A-Za-z/²]{1,6})"
_FEW_DOSES = 10
_OTHER_MARK = {".": ",", ",": "."}
_SAMPLE_ROWS = 5000
_SIGNIFICANT = 6


def _grouped(decimal: str) -> str:
    gaps = _OTHER_MARK[decimal] + " '’\u00a0\u202f"
    return rf"[-+]?[1-9]\d{{0,2}}(?:[{gaps}]\d{{3}})+(?:[{decimal}]\d+)?"


def decimal_mark(cells: pd.DataFrame, sep: str) -> str:
    """The mark that the cells prove. 1,234 proves nothing, as the comma may group thousands."""
    proof: dict[str, str] = {}
    doubt: dict[str, str] = {}
    for name, column in cells.iloc[:: 1 + len(cells) // _SAMPLE_ROWS].items():
        values = pd.Series(column.unique(), dtype=str).str.strip()
        values = values[~values.isin(BLANKS)]
        if values.str.fullmatch(r"[-+<>]?[\d.,]+(?:[eE][-+]?\d+)?").sum() <= len(values) / 2:
            continue
        for mark, other in _OTHER_MARK.items():
            marked = values[
                values.str.fullmatch(rf"[-+]?(?:\d*|\d{{1,3}}(?:[{other}]\d{{3}})+)[{mark}]\d+(?:[eE].*)?")
            ]
            unsure = marked.str.fullmatch(_grouped(other))
            for found, examples in ((proof, marked[~unsure]), (doubt, marked[unsure])):
                if len(examples):
                    found.setdefault(mark, f"{examples.iloc[0]!r} in column {name!r}")
    if len(proof) == 2:
        raise InputError(
            f"The file mixes decimal marks: {proof['.']} and {proof[',']}. Use one, or give --decimal."
        )
    if not proof and (example := doubt.get(",") or (sep == ";" and doubt.get("."))):
        raise InputError(f"{example} may be a decimal or thousands. Name the decimal mark: --decimal . or ,")
    return next(iter(proof), ".")


def parse_column(cells: pd.Series, decimal: str, na: Collection[str], *, as_text: bool) -> pd.Series:
    """Numbers if every cell is a number or a blank, else text. Each distinct cell is parsed once."""
    codes, distinct = pd.factorize(cells)
    labels = pd.Series(distinct, dtype=str).str.strip()
    plain = labels.str.replace("−", "-")
    grouped = plain.str.fullmatch(_grouped(decimal))
    plain[grouped] = plain[grouped].str.replace(rf"[^-\d{decimal}]", "", regex=True)
    numeric = plain.str.fullmatch(_NUMBER.replace(r"\.", f"[{decimal}]")).to_numpy(bool)
    plain = plain.str.replace(",", ".") if decimal == "," else plain
    numbers = np.full(len(labels), np.nan)
    numbers[numeric] = plain[numeric].astype(float)
    blank = labels.isin([*BLANKS, *na]).to_numpy() | np.isin(numbers, numeric_codes(na))
    if as_text or labels[~blank].str.fullmatch(_CODE).any():
        return pd.Series(labels.mask(blank).array.take(codes))
    if not (numeric | blank).all():
        _warn_of_twins(cells.name, labels[~blank].drop_duplicates())
        _warn_of_units(cells.name, labels[~blank])
        # Numbers among text take a decimal point, so that a stray "<0,1" is seen as one.
        return pd.Series(labels.mask(numeric, plain).mask(blank).array.take(codes))
    values = np.where(blank, np.nan, numbers)[codes]
    integers = not blank.any() and labels.str.fullmatch(r"-?\d{1,15}").all()
    return pd.Series(values.astype(np.int64) if integers else values)


def _warn_of_twins(name: object, labels: pd.Series) -> None:
    """Labels such as Yes and yes are not merged, because genotypes such as Aa and aa do differ."""
    if len(labels) > MAX_LEVELS:
        return
    keys = labels.str.normalize("NFKC").str.casefold().str.rstrip(".")
    if keys.duplicated().any():
        first, second, *_ = labels[keys == keys[keys.duplicated()].iloc[0]]
        message = f"Column {name!r} has both {first!r} and {second!r}. They count as different labels."
        warnings.warn(message, QstatWarning, 2)


def _warn_of_units(name: object, labels: pd.Series) -> None:
    """A few values such as 10 mg and 20 mg are doses, and make a good category. Many are measurements."""
    if len(labels) > _FEW_DOSES and labels.head(_SAMPLE_ROWS).str.fullmatch(_WITH_UNIT).all():
        message = (
            f"Column {name!r} has units in its cells, such as {labels.iloc[0]!r}, so it is read as text. "
            "Remove them to have it treated as numbers."
        )
        warnings.warn(message, QstatWarning, 2)


def numeric_codes(na: Collection[str]) -> np.ndarray:
    """The blank codes that are numbers, so that -999 also matches -999.0."""
    return np.asarray(pd.to_numeric([code.replace(",", ".") for code in na], errors="coerce"), dtype=float)


def decimals_typed(cells: pd.Series, decimal: str) -> int | None:
    """The most decimals among some numbers, or None if they do not say."""
    typed = pd.Series(cells.unique(), dtype=str).str.strip()
    if typed.empty or typed.str.contains("[eE]").any():
        return None
    return int(typed.str.replace(rf"^[^{decimal}]*[{decimal}]?", "", regex=True).str.len().max())


def spell_numbers(values: np.ndarray, decimals: int | None, decimal: str) -> np.ndarray:
    """Without `decimals`, whole numbers are exact and others have at least six significant digits."""
    codes, distinct = pd.factorize(values)
    if decimals is None or (decimals == 0 and (distinct % 1).any()):
        texts = [
            f"{x:z.0f}" if abs(x) >= 10 ** (_SIGNIFICANT - 1) else f"{x:z.{_SIGNIFICANT}g}" for x in distinct
        ]
    else:
        texts = [f"{x:z.{decimals}f}" for x in distinct]
    return np.array([text.replace(".", decimal) for text in texts], dtype=object)[codes]
