"""Finding the header in the lines of a text file or the rows of a sheet."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from itertools import accumulate, pairwise, zip_longest
from pathlib import Path
from typing import Protocol

from qstat.errors import InputError
from qstat.tables.files.origin import warn
from qstat.tables.files.text import BLANKS, is_number
from qstat.tables.sentinels import MARKS_AMONG_NUMBERS

_HEAD_ROWS = 200
_SAMPLE_ROWS = 5000


class Grid(Protocol):
    """The rows that hold anything, counted from 0."""

    path: Path

    def __len__(self) -> int: ...

    def cells(self, rows: Iterable[int]) -> list[list[str]]: ...

    def line(self, row: int) -> int:
        """The number that an editor or a spreadsheet shows for the row."""


@dataclass(frozen=True)
class Header:
    rows: range
    columns: dict[Hashable, int]  # from each name to its place in a row

    @property
    def width(self) -> int:
        return max(self.columns.values()) + 1


def place(grid: Grid, row: int) -> str:
    return f"Line {grid.line(row)} of {grid.path}"


def columns_of(grid: Grid, header: Header, rows: Iterable[int]) -> dict[Hashable, tuple[str, ...]]:
    cells = list(zip_longest(*grid.cells(rows), fillvalue=""))
    return {name: cells[j] if j < len(cells) else () for name, j in header.columns.items()}


def sample(rows: range) -> range:
    return rows[:: 1 + len(rows) // _SAMPLE_ROWS]


def find_header(grid: Grid, one_column_advice: str) -> Header:
    """The first row that is wider than a title, with the row above or below it if that has names too."""
    if not len(grid):
        raise InputError(f"{grid.path} is empty.")
    head = grid.cells(range(min(len(grid), _HEAD_ROWS)))
    width = max(map(len, head))
    head = [[*map(str.strip, row), *[""] * (width - len(row))] for row in head]
    counts = [width - row.count("") for row in head]
    used = _used(head)
    # A title fills at most half of the width. So does a two-column header with no first name.
    most = max(counts)
    start = next(
        i for i, row in enumerate(head) if counts[i] > most / 2 or (len(used) == 2 and not row[used[0]])
    )
    rows = _header_rows(head, start)
    used = _used(head[rows.start :])
    names = _names([[head[i][j] for j in used] for i in rows])
    if _is_units(head[rows.stop :], used):
        warn(f"{place(grid, rows.stop)} holds units or labels, so it counts as part of the header.")
        rows = range(rows.start, rows.stop + 1)
    numbers = [name for name in names if is_number(name)]
    if len(numbers) >= len(names) / 2 and not _ascend(numbers):
        raise InputError(
            f"{grid.path} needs a header of column names, but line {grid.line(start)} holds numbers."
        )
    if len(names) == 1 and [len(row[used[0]].split()) > 1 for row in head[start : start + 2]] == [True, True]:
        raise InputError(f"{grid.path} reads as one column. {one_column_advice}")
    if rows.start:
        warn(f"The header of {grid.path} is on line {grid.line(rows.start)}; lines above it are not read.")
    # The first column may lack a name, as row labels do.
    return Header(rows, {name: j for name, j in zip(names, used, strict=True) if name or j == used[0]})


def unnamed_value(grid: Grid, header: Header, row: int) -> InputError:
    named = set(header.columns.values())
    column = next((j for j, cell in enumerate(grid.cells([row])[0]) if cell.strip() and j not in named), 0)
    return InputError(
        f"{place(grid, row)} has a value in column {column + 1}, which has no name in the header "
        f"(line {grid.line(header.rows[0])}). Name it, or quote cells that hold the separator."
    )


def _used(rows: list[list[str]]) -> list[int]:
    return [j for j, cells in enumerate(zip(*rows, strict=True)) if any(cells)]


def _header_rows(head: list[list[str]], start: int) -> range:
    row, below = head[start], head[start + 1 :]
    unclear = [j for j in _used(head[start:])[1:] if not row[j] or row.count(row[j]) > 1]
    # Words over a column of numbers are a name, not a patient's value.
    is_named_below = any(below[0][j] not in BLANKS and _holds_numbers(below[1:], j) for j in unclear if below)
    if is_named_below and not any(map(is_number, below[0])):
        return range(start, start + 2)
    if start and unclear and any(head[start - 1][1:]):
        return range(start - 1, start + 1)
    return range(start, start + 1)


def _is_units(rows: list[list[str]], used: list[int]) -> bool:
    """Whether the first of these rows has words over most columns of numbers, and nothing of a patient."""
    if len(rows) < 3 or any(map(is_number, rows[0])):
        return False
    first, *below = rows
    numeric = [j for j in used if _holds_numbers(below, j)]
    words = [first[j] for j in numeric if first[j] not in BLANKS]
    if len(words) <= max(1, len(numeric) / 2):
        return False
    labels = [j for j in used if j not in numeric and any(map(str.isalnum, first[j]))]
    if any(map(str.isdigit, first[used[0]])) or any(first[j] == row[j] for row in below for j in labels):
        return False
    # A patient may have "unknown" in every column, but then has an id.
    return not first[used[0]] or not {word.casefold() for word in words} & MARKS_AMONG_NUMBERS


def _holds_numbers(rows: list[list[str]], column: int) -> bool:
    given = [row[column] for row in rows if row[column] not in BLANKS]
    return sum(map(is_number, given)) > len(given) / 2


def _names(rows: list[list[str]]) -> list[str]:
    """The lowest name of each column. A repeated one gets its group's name, or else a number."""
    names = [lower or upper for upper, lower in zip(rows[0], rows[-1], strict=True)]
    if len(rows) == 2:
        groups: Iterable[str] = accumulate(rows[0], lambda left, own: own or left)
        counts = Counter(names)
        names = [
            f"{group} {name}".strip() if name and group != name and counts[name] > 1 else name
            for group, name in zip(groups, names, strict=True)
        ]
    taken, seen = set(names), set()
    for j, name in enumerate(names):
        if name and name in seen:
            names[j] = next(new for n in range(2, len(names) + 2) if (new := f"{name} ({n})") not in taken)
            taken.add(names[j])
        seen.add(name)
    return names


def _ascend(numbers: list[str]) -> bool:
    """Names such as 2019, 2020, 2021 count up by one; data seldom do."""
    whole = len(numbers) > 1 and all(re.fullmatch(r"\d+", number) for number in numbers)
    return whole and all(int(right) == int(left) + 1 for left, right in pairwise(numbers))
