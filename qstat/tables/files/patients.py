"""Which rows under the header are patients, and which are totals, notes or headings."""

import re
from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd

from qstat.errors import InputError
from qstat.tables.files.layout import Grid, Header, columns_of, place, sample
from qstat.tables.files.origin import warn
from qstat.tables.files.text import BLANKS, is_number

_MOST_FOOTER_ROWS = 30
_FEWEST_ROWS = 5
_TOTALS = r"(?:grand |sub-? ?)?totals?|sum|mean|average|median|gesamt|summe|mittelwert|moyenne|totale|totaal"
_AFTER = r"(?:\W*|\s*\(.*\)\W*|\W+(?:n\W|all\b|of\b|for\b|patients|\d).*)"
_SUMMARY = re.compile(rf"(?:{_TOTALS}){_AFTER}", re.IGNORECASE)
# These could be a name or a level, so they count only in a column that they do not fit.
_STATISTIC = re.compile(
    rf"(?:(?:{_TOTALS})\b.*|.*\btotal|(?:n|count|sd|std|st\.? ?dev|min|max|m..imum|all|overall|missing){_AFTER})",
    re.IGNORECASE,
)
_NOTE = re.compile(
    r"\W*(?:(?:exported|generated|printed|created|downloaded|confidential|end of)\b|(?:source|notes?)\s*:"
    r"|page \d|\d+ (?:rows?|records?)\b)|©",
    re.IGNORECASE,
)


def traits(cells: Iterable[str]) -> set[tuple[str, bool]]:
    """What is seen among these cells. A cell fits a column that has all of its traits."""
    found = set()
    for cell in set(map(str.strip, cells)) - BLANKS:
        found.add(("number", is_number(cell)))
        found.add(("digit", any(map(str.isdigit, cell))))
        found.add(("space", " " in cell))
    return found


def fits(cell: str, column: Iterable[str]) -> bool:
    seen = traits(column)
    return not seen or traits([cell]) <= seen


def read_patients(
    grid: Grid, header: Header, read: Callable[[range], pd.DataFrame]
) -> tuple[range, pd.DataFrame]:
    """The rows down to the footer, and the table that `read` makes of them."""
    rows = range(header.rows.stop, len(grid))
    for _ in range(_MOST_FOOTER_ROWS):
        if len(rows) < 3 or not _is_remark(grid, header, rows[-1], rows[:-1]):
            break
        rows = rows[:-1]
    frame = read(rows)
    while _ends_with_totals(frame):
        rows = rows[:-1]
        frame = read(rows)
    _refuse_remarks_within(grid, header, rows, frame)
    if rows.stop < len(grid):
        lines = "It is" if rows.stop + 1 == len(grid) else "It and the lines below it are"
        warn(f"{place(grid, rows.stop)} is a summary or a note, not a patient. {lines} not read.")
    return rows, frame


def _is_remark(grid: Grid, header: Header, row: int, others: range) -> bool:
    """Judged by the row's first cell, against the cells above it."""
    cells = {name: column[0].strip() for name, column in columns_of(grid, header, [row]).items() if column}
    given = {name: cell for name, cell in cells.items() if cell not in BLANKS}
    if not given:
        return False
    name, label = next(iter(given.items()))
    is_leading = list(header.columns).index(name) < 2
    sparse = len(given) <= len(header.columns) / 2
    wordy = sparse and name == next(iter(header.columns)) and not any(map(is_number, given.values()))
    if not (wordy or (is_leading and _STATISTIC.fullmatch(label)) or (sparse and _NOTE.match(label))):
        return False
    # Other lines of the footer must not pass for examples of the column.
    above = columns_of(
        grid, header, sample(others[: max(len(others) - _MOST_FOOTER_ROWS, len(others) // 2 + 1)])
    )
    if label in map(str.strip, above[name]):
        return False
    if is_leading and _SUMMARY.fullmatch(label):
        return (
            name == next(iter(header.columns)) or not fits(label, above[name]) or len(set(above[name])) > 20
        )
    if sparse and _NOTE.match(label):
        return name == next(iter(header.columns))
    is_phrase = " " in label or not any(map(str.isdigit, label))
    return len(others) >= _FEWEST_ROWS and is_phrase and not fits(label, above[name])


def _ends_with_totals(frame: pd.DataFrame) -> bool:
    """A last row of sums or means with no label."""
    if len(frame) <= _FEWEST_ROWS:
        return False
    unnamed = bool(pd.isna(frame.iat[-1, 0])) and bool(frame.iloc[:-1, 0].notna().all())
    sums = near_sums = means = n_numbers = 0
    for _, column in frame.items():
        values = column.to_numpy() if column.dtype.kind in "fi" else None
        if values is None or not np.isfinite(last := values[-1]):
            continue
        n_numbers += 1
        if not unnamed and (n_numbers > sums + 3 or not last > np.fmax.reduce(values[:-1])):
            continue
        others = values[:-1][np.isfinite(values[:-1])]
        if len(others) >= _FEWEST_ROWS and others.min() < others.max():
            total, towers = others.sum(), last > 2 * others.max()
            sums += towers and abs(last - total) <= 1e-3 * abs(total)
            near_sums += towers and last >= total / 2
            means += abs(last - others.mean()) <= 0.03 * others.std()
    if unnamed:
        return near_sums > n_numbers / 2 or means > max(1, n_numbers / 2)
    return sums > max(1, n_numbers / 2)


def _refuse_remarks_within(grid: Grid, header: Header, rows: range, frame: pd.DataFrame) -> None:
    """A heading or subtotal between patients may say something about them, so it is not just dropped."""
    first = frame.iloc[:, 0]
    if len(frame.columns) < 2 or not len(frame) or pd.api.types.infer_dtype(first) != "string":
        return
    names = grid.cells(header.rows[:1])[0]
    for i in np.flatnonzero(first == names[min(header.columns.values())].strip()):
        if list(map(str.strip, grid.cells([rows[i]])[0])) == list(map(str.strip, names)):
            raise InputError(f"{place(grid, rows[i])} repeats the header. Remove it.")
    lone = np.arange(len(frame))
    for j in range(1, len(frame.columns)):
        lone = lone[frame.iloc[:, j].array.take(lone).isna()] if len(lone) else lone
    totals = np.flatnonzero(first.str.match(rf"(?i:{_TOTALS})\b", na=False))
    if not len(suspects := np.union1d(lone, totals)) or len(frame) - len(suspects) < _FEWEST_ROWS:
        return
    others = first.drop(suspects).dropna()
    seen = traits(others.iloc[sample(range(len(others)))])
    for i, label in first.iloc[suspects].dropna().drop_duplicates().items():
        if traits([label]) & ({("space", True), ("digit", False)} - seen) and ("digit", False) not in seen:
            raise InputError(
                f"{place(grid, rows[i])} is a heading or a summary ({label!r}), not a patient. Remove it."
            )
