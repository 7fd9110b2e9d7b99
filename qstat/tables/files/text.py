"""Cells typed as text, turned into values; and fills, turned into text that matches them."""

import warnings
from collections.abc import Collection, Hashable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from qstat.arrays import Bools, Ints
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
_CELLS_A_BLOCK = 100_000


def _grouped(decimal: str) -> str:
    gaps = _OTHER_MARK[decimal] + " '’\u00a0\u202f"
    return rf"[-+]?[1-9]\d{{0,2}}(?:[{gaps}]\d{{3}})+(?:[{decimal}]\d+)?"


def _blocks(cells: pd.DataFrame) -> Iterator[tuple[pd.Series, dict[Hashable, Ints]]]:
    """The distinct cells of several columns, stripped, and each column as places among them.

    A call on text costs about as much for ten cells as for a thousand, so short columns share their calls.
    """
    columns, width = list(cells.items()), 1 + _CELLS_A_BLOCK // max(1, len(cells))
    for start in range(0, len(columns), width):
        names, block = zip(*columns[start : start + width], strict=True)
        codes, distinct = pd.factorize(pd.concat(block, ignore_index=True))
        labels = pd.Series(distinct, dtype=str).str.strip()
        yield labels, dict(zip(names, np.split(codes, len(names)), strict=True))


def _match(labels: pd.Series, pattern: str) -> Bools:
    return labels.str.fullmatch(pattern).to_numpy(bool)


def decimal_mark(cells: pd.DataFrame, sep: str) -> str:
    """The mark that the cells prove. 1,234 proves nothing, as the comma may group thousands."""
    proof: dict[str, str] = {}
    doubt: dict[str, str] = {}
    for labels, columns in _blocks(cells.iloc[:: 1 + len(cells) // _SAMPLE_ROWS]):
        given, numeric = ~labels.isin(BLANKS).to_numpy(), _match(labels, r"[-+<>]?[\d.,]+(?:[eE][-+]?\d+)?")
        signs = []
        for mark, other in _OTHER_MARK.items():
            marked = _match(labels, rf"[-+]?(?:\d*|\d{{1,3}}(?:[{other}]\d{{3}})+)[{mark}]\d+(?:[eE].*)?")
            unsure = _match(labels, _grouped(other))
            signs += [(proof, mark, marked & ~unsure), (doubt, mark, marked & unsure)]
        for name, codes in columns.items():
            own = pd.unique(codes[given[codes]])
            for found, mark, shows in signs if numeric[own].sum() > len(own) / 2 else ():
                if mark not in found and len(examples := own[shows[own]]):
                    found[mark] = f"{labels[examples[0]]!r} in column {name!r}"
    if len(proof) == 2:
        raise InputError(
            f"The file mixes decimal marks: {proof['.']} and {proof[',']}. Use one, or give --decimal."
        )
    if not proof and (example := doubt.get(",") or (sep == ";" and doubt.get("."))):
        raise InputError(f"{example} may be a decimal or thousands. Name the decimal mark: --decimal . or ,")
    return next(iter(proof), ".")


def parse(
    cells: pd.DataFrame, decimal: str, na: Collection[str], as_text: Collection[Hashable]
) -> pd.DataFrame:
    """Each column as numbers if every cell is a number or a blank, else as text."""
    parsed: dict[Hashable, Any] = {}
    for labels, columns in _blocks(cells):
        plain = labels.str.replace("−", "-")
        grouped = _match(plain, _grouped(decimal))
        plain[grouped] = plain[grouped].str.replace(rf"[^-\d{decimal}]", "", regex=True)
        numeric = _match(plain, _NUMBER.replace(r"\.", f"[{decimal}]"))
        plain = plain.str.replace(",", ".") if decimal == "," else plain
        numbers = np.full(len(labels), np.nan)
        numbers[numeric] = plain[numeric].astype(float)
        blank = labels.isin([*BLANKS, *na]).to_numpy() | np.isin(numbers, numeric_codes(na))
        numbers[blank] = np.nan
        is_code, is_whole = (_match(labels, pattern) & ~blank for pattern in (_CODE, r"-?\d{1,15}"))
        for name, codes in columns.items():
            if name in as_text or is_code[codes].any():
                parsed[name] = labels.mask(blank).array.take(codes)
            elif (numeric | blank)[codes].all():
                parsed[name] = numbers[codes].astype(np.int64 if is_whole[codes].all() else np.float64)
            else:
                own = labels.take(pd.unique(codes[~blank[codes]]))
                _warn_of_twins(name, own.drop_duplicates())
                _warn_of_units(name, own)
                # Numbers among text take a decimal point, so that a stray "<0,1" is seen as one.
                parsed[name] = labels.mask(numeric, plain).mask(blank).array.take(codes)
    return pd.DataFrame(parsed)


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


def decimals_typed(cells: pd.DataFrame, observed: pd.DataFrame, decimal: str) -> dict[Hashable, int | None]:
    """The most decimals among each column's observed numbers, or None if they do not say."""
    most = {}
    for labels, columns in _blocks(cells):
        counts = labels.str.replace(rf"^[^{decimal}]*[{decimal}]?", "", regex=True).str.len().to_numpy(int)
        has_exponent = _match(labels, ".*[eE].*")
        for name, codes in columns.items():
            own = codes[observed[name].to_numpy()]
            most[name] = int(counts[own].max()) if len(own) and not has_exponent[own].any() else None
    return most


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
