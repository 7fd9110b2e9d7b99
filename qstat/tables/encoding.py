"""From a table's cells to the matrix that models read, with the cells to fill and the detection limits."""

import warnings
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from qstat.arrays import Bools, Floats, Ints
from qstat.errors import InputError, QstatWarning
from qstat.tables.column import Cells, Column, Labels, Opaque, blanks, listing, plain, refuse_infinity, spell
from qstat.tables.frames import Frame
from qstat.tables.missing_codes import as_code, as_codes, is_among, numbers_among, without_codes
from qstat.tables.numerals import read_numeral, read_numerals, stray_error
from qstat.tables.sentinels import LONG_CODES, MARKS_AMONG_NUMBERS, is_far

UNSEEN = -1


class Limits(NamedTuple):
    """The cells such as "<0.1", whose value is known only to lie in a range.

    Attributes
    ----------
    rows, columns : ndarray of int
        Each cell's place in the matrix, column by column.
    low, high : ndarray of float
        Its range. The far end is the user's bound if there is one, zero below a column with no negative
        value, and otherwise infinite.

    Examples
    --------
    >>> from qstat.tables import Schema
    >>> table = pd.DataFrame({"crp": ["4.1", "<0.1", "2.5"]})
    >>> [part.tolist() for part in Schema.infer(table).limits(table)]
    [[1], [0], [0.0], [0.1]]
    """

    rows: Ints
    columns: Ints
    low: Floats
    high: Floats


class Encoded(NamedTuple):
    """A table as the models see it.

    Attributes
    ----------
    matrix : ndarray of float
        A column for each modelled one: NaN for an unknown value, level numbers from 0, -1 for an unseen level.
    mask : ndarray of bool
        The unknown values that get a fill.
    limits : Limits

    Examples
    --------
    >>> from qstat.tables import Schema
    >>> table = pd.DataFrame({"crp": ["4.1", "<0.1", None, "2.5"]})
    >>> matrix, mask, _ = Schema.infer(table).read(table)
    >>> matrix.ravel().tolist(), mask.ravel().tolist()
    ([4.1, nan, nan, 2.5], [False, False, True, False])
    """

    matrix: Floats
    mask: Bools
    limits: Limits


_NO_LIMITS = Limits(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0), np.empty(0))


class Encoder:
    def __init__(self, columns: Sequence[Column]) -> None:
        self.columns = columns
        self.level_numbers = [{level: code for code, level in enumerate(c.levels)} for c in columns]
        self.codes = [numbers_among(column.na + column.missing_codes) for column in columns]
        # A value in these ranges is neither infinite nor a new missing code, so it needs no second look.
        self.ranges = [_credible_range(column) for column in columns]
        self.lowest, self.highest = np.array(self.ranges).reshape(-1, 2).T

    def encode(self, frame: Frame, places: Mapping[int, int], *, warn: bool) -> Encoded:
        """`places` leads from a position in the table to one among the columns."""
        rows = None if frame.attrs else frame.few_rows()
        if rows is not None and (matrix := self._plain_rows(rows, places)) is not None:
            return Encoded(matrix, np.isnan(matrix), _NO_LIMITS)
        matrix = np.empty((frame.n_rows, len(places)), order="F")
        declared, notes = frame.attrs.get("missing_codes", {}), _Notes()
        for j, cells in frame.read(list(places)):
            k = places[j]
            column = self.columns[k]
            cells = without_codes(cells, column.na)
            if kept := column.missing_codes + (
                as_codes(declared.get(frame.names[j], ())) if declared else ()
            ):
                known = without_codes(cells, kept)
                notes.kept.append((k, blanks(known) & ~blanks(cells)))
                cells = known
            matrix[:, k] = self._values(k, cells, notes)
        if frame.n_rows:
            outside = (np.fmin.reduce(matrix) < self.lowest) | (np.fmax.reduce(matrix) > self.highest)
            for k in outside.nonzero()[0].tolist():
                self._check_extremes(k, matrix[:, k], notes)
        mask = np.isnan(matrix)
        for k, staying in notes.kept:
            mask[staying, k] = False
        if warn:
            notes.warn()
        return Encoded(matrix, mask, notes.all_limits())

    def _plain_rows(self, rows: Sequence[Sequence[Any]], places: Mapping[int, int]) -> Floats | None:
        """The matrix if each cell is a blank, a known level or a credible number, as is usual for one patient."""
        values = []
        for j, k in places.items():
            levels, (low, high) = self.level_numbers[k], self.ranges[k]
            codes = self.codes[k]
            for row in rows:
                cell = row[j]
                if cell is None or cell is pd.NA:
                    values.append(np.nan)
                elif not isinstance(cell, float | int | str):
                    return None
                elif cell in levels or cell != cell:
                    values.append(levels.get(cell, np.nan))
                elif levels or isinstance(cell, str) or not low <= cell <= high or cell in codes:
                    return None
                else:
                    values.append(cell)
        return np.array(values, dtype=float).reshape(len(places), len(rows)).T

    def _values(self, k: int, cells: Cells, notes: "_Notes") -> Floats:
        column = self.columns[k]
        if isinstance(cells, Opaque):
            raise InputError(f"Column {column.name!r} holds values that are neither numbers nor labels.")
        if column.role == "category":
            return self._level_numbers(k, cells, notes)
        return _numbers(k, column, cells, notes) if isinstance(cells, Labels) else cells

    def _level_numbers(self, k: int, cells: Floats | Labels, notes: "_Notes") -> Floats:
        name, number = self.columns[k].name, self.level_numbers[k]
        if not isinstance(cells, Labels):
            places, distinct = pd.factorize(cells)
            if np.isinf(distinct).any():
                refuse_infinity(name, cells)
            cells = Labels(places, distinct.tolist())
        codes = [number.get(label, UNSEEN) for label in cells.labels]
        if UNSEEN in codes:
            # The same label can arrive as 1 in one table and as "1" in the next, and "02139" as 2139.
            alike = {
                as_code(level): code for level, code in number.items() if not isinstance(as_code(level), str)
            }
            spelled = {spell(level): code for level, code in number.items()}
            codes = [
                number.get(label, spelled.get(spell(label), alike.get(as_code(label), UNSEEN)))
                for label in cells.labels
            ]
        encoded = np.array([*codes, np.nan])[cells.codes]
        if UNSEEN in codes and len(new := np.unique(cells.codes[encoded == UNSEEN])):
            notes.unseen[name] = [cells.labels[code] for code in new]
        return encoded

    def _check_extremes(self, k: int, values: Floats, notes: "_Notes") -> None:
        column = self.columns[k]
        refuse_infinity(column.name, values)
        outside = np.unique(values[(values < self.lowest[k]) | (values > self.highest[k])]).tolist()
        if codes := [plain(x) for x in outside if x in LONG_CODES and is_far(x, column.low, column.high)]:
            rows = is_among(values, codes)
            values[rows] = np.nan
            notes.kept.append((k, rows))
            notes.new_codes[column.name] = codes


class _Notes:
    """What a pass over the table finds besides its values."""

    def __init__(self) -> None:
        self.kept: list[tuple[int, Bools]] = []  # a column, and its unknown cells that stay as typed
        self.limits: dict[int, Limits] = {}
        self.unseen: dict[Hashable, list[Any]] = {}
        self.new_codes: dict[Hashable, list[Any]] = {}

    def all_limits(self) -> Limits:
        if not self.limits:
            return _NO_LIMITS
        return Limits(*map(np.concatenate, zip(*(self.limits[k] for k in sorted(self.limits)), strict=True)))

    def warn(self) -> None:
        for start, labels in (
            ("Levels not seen in training, or too seldom to keep, are kept as given", self.unseen),
            ("These look like missing codes, so they count as unknown and are kept as given", self.new_codes),
        ):
            if labels:
                found = "; ".join(f"{listing(own, 3)} in {name!r}" for name, own in labels.items())
                warnings.warn(f"{start}: {found}.", QstatWarning, 4)


def _credible_range(column: Column) -> tuple[float, float]:
    largest = float(np.finfo(float).max)
    if column.role != "number" or not column.guesses_codes:
        return -largest, largest
    return max(-largest, min(column.low, -76)), min(largest, max(column.high, 76))


def _numbers(k: int, column: Column, cells: Labels, notes: _Notes) -> Floats:
    numbers, numerals = read_numerals(cells.labels)
    unit = read_numeral(column.notation).unit
    odd = [i for i, one in numerals.items() if one.value != one.value or one.unit not in ("", unit)]
    if odd:
        marks = [i for i in odd if column.guesses_codes and as_code(cells.labels[i]) in MARKS_AMONG_NUMBERS]
        if len(strays := np.flatnonzero(np.isin(cells.codes, np.setdiff1d(odd, marks)))):
            label = cells.labels[cells.codes[strays[0]]]
            raise stray_error(column.name, label, int(strays[0]), len(strays), unit)
        if marks:
            notes.kept.append((k, np.isin(cells.codes, marks)))
            notes.new_codes[column.name] = [cells.labels[i] for i in marks]
    values = np.append(numbers, np.nan)[cells.codes]
    if any(one.side for one in numerals.values()):
        sides = np.zeros(len(numbers) + 1, int)
        sides[list(numerals)] = [one.side for one in numerals.values()]
        side = sides[cells.codes]
        rows = side.nonzero()[0]
        notes.limits[k] = Limits(rows, np.full(len(rows), k), *_beyond(column, values[rows], side[rows] < 0))
        values[rows] = np.nan
        if not column.censored:
            notes.kept.append((k, side != 0))
    return values


def _beyond(column: Column, limits: Floats, below: Bools) -> tuple[Floats, Floats]:
    floor = np.where((limits > 0) & (column.low >= 0), 0.0, -np.inf)
    ceiling = np.full(len(limits), np.inf)
    if column.bounded:
        floor = np.where(column.low < limits, column.low, floor)
        ceiling = np.where(column.high > limits, column.high, ceiling)
    return np.where(below, floor, limits), np.where(below, limits, ceiling)
