"""Finding the table in a text file or a sheet: its separator, its header, and the rows that hold values."""

import csv
import re
import warnings
from collections import Counter
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from qstat.errors import InputError, QstatWarning

_SEPARATORS = "\t;|,"  # A tie goes to the earlier one, as commas may be decimal marks.
_SAMPLE_LINES = 200
_TOTAL = re.compile(r"\s*((grand )?totals?|sum|mean|average)\W*", re.IGNORECASE)
_NUMBER = re.compile(r"[-+]?\d*[.,]?\d+")


def read_delimited(path: Path, sep: str | None, encoding: str) -> tuple[pd.DataFrame, str]:
    """The cells as typed, under their header, and the separator."""
    with path.open(encoding=encoding, newline="") as file:
        sep = sep or _separator(list(islice(filter(str.strip, file), _SAMPLE_LINES)))
        file.seek(0)
        widths = np.fromiter(map(len, csv.reader(file, delimiter=sep, skipinitialspace=True)), np.intp)
    if not widths.any():
        raise InputError(f"{path} is empty.")
    grid = pd.read_csv(
        path,
        sep=sep,
        names=range(widths.max()),
        dtype=str,
        na_filter=False,
        skip_blank_lines=False,
        skipinitialspace=True,
        encoding=encoding,
    )
    return under_header(grid, path, widths), sep


def _separator(lines: list[str]) -> str:
    def agreement(sep: str) -> int:
        widths = Counter(map(len, csv.reader(lines, delimiter=sep, skipinitialspace=True)))
        return max((count for width, count in widths.items() if width > 1), default=0)

    best = max(_SEPARATORS, key=agreement)
    return best if agreement(best) > len(lines) / 4 else ","


def under_header(grid: pd.DataFrame, path: Path, widths: np.ndarray | None = None) -> pd.DataFrame:
    """Drop titles and empty rows and columns from a grid of text. The index keeps each row's place."""
    used = np.array([column.str.strip() != "" for _, column in grid.items()], dtype=bool).T
    if not used.any():
        raise InputError(f"{path} is empty.")
    rows, columns = np.flatnonzero(used.any(axis=1)), np.flatnonzero(used.any(axis=0))
    counts = used[rows].sum(axis=1)
    # A title fills at most half of the width. So does a two-column header with no first name.
    is_header = (counts > counts.max() / 2) | (~used[rows, columns[0]] & (len(columns) == 2))
    start = int(is_header.argmax())
    header, body = rows[start], rows[start + 1 :]
    columns = np.flatnonzero(used[rows[start:]].any(axis=0))
    names = [name.strip() for name in grid.iloc[header, columns]]
    numbers = [name for name in names if _NUMBER.fullmatch(name)]
    if len(numbers) >= len(names) / 2 and not (all(map(str.isdigit, numbers)) and _ascend(numbers)):
        raise InputError(f"{path} needs a header of column names, but line {header + 1} holds numbers.")
    for row in () if widths is None else body[widths[body] <= np.flatnonzero(used[header])[-1]]:
        raise InputError(f"Line {row + 1} of {path} has fewer cells than the header (line {header + 1}).")
    for position, (column, name) in enumerate(zip(columns, names, strict=True)):
        if position and not name:
            raise InputError(
                f"Line {body[used[body, column]][0] + 1} of {path} has a value in column {column + 1}, "
                f"which has no name in the header (line {header + 1}). "
                "Name it, or quote cells that hold the separator."
            )
        if name in names[:position]:
            first = columns[names.index(name)]
            raise InputError(f"Columns {first + 1} and {column + 1} of {path} are both named {name!r}.")
    table = grid.iloc[body, columns].set_axis(names, axis=1)
    for row in table.index[table.iloc[:, -1] == names[-1]]:
        if len(names) > 1 and table.loc[row].tolist() == names:
            raise InputError(f"Line {row + 1} of {path} repeats the header. Remove it.")
    if (
        len(body) > 2
        and _TOTAL.fullmatch(label := table.iloc[-1, 0])
        and (table.iloc[:, 0] == label).sum() == 1
    ):
        raise InputError(f"Line {body[-1] + 1} of {path} is a summary ({label!r}), not a record. Remove it.")
    if len(names) == 1 and len(names[0].split()) > 1 and len(body) and len(table.iloc[0, 0].split()) > 1:
        advice = "If spaces separate its cells, give --sep ' '."
        if widths is None:
            advice = "If the table is on another sheet, name it with --sheet."
        raise InputError(f"{path} reads as one column. {advice}")
    if start:
        warnings.warn(
            f"The header of {path} is on line {header + 1}; lines above it are left out.", QstatWarning, 2
        )
    return table


def _ascend(numbers: list[str]) -> bool:
    """Names such as 2019, 2020, 2021 count up by one; data seldom do."""
    return len(numbers) > 1 and bool((np.diff([int(number) for number in numbers]) == 1).all())
