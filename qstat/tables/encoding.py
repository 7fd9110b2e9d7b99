"""From a table's cells to the matrix that models read, with the cells to fill and the detection limits."""

import warnings
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from qstat.arrays import Bools, Floats, Ints
from qstat.errors import InputError, QstatWarning
from qstat.tables.column import Cells, Column, Labels, Opaque, blanks, listing, spell
from qstat.tables.frames import Frame
from qstat.tables.missing_codes import as_codes, without_codes
from qstat.tables.roles import as_numbers, refuse_infinity

UNSEEN = -1


class Limits(NamedTuple):
    """Cells such as "<0.1": their rows and columns in the matrix, and the range in which each value lies."""

    rows: Ints
    columns: Ints
    low: Floats
    high: Floats


class Encoded(NamedTuple):
    """`matrix` is NaN where a value is unknown, and `mask` is true for those of its cells that get a fill."""

    matrix: Floats
    mask: Bools
    limits: Limits


_NO_LIMITS = Limits(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0), np.empty(0))


def encode_frame(
    frame: Frame, places: Mapping[int, int], columns: Sequence[Column], *, warn: bool
) -> Encoded:
    """`places` leads from a position in the table to one among `columns`."""
    matrix = np.empty((frame.n_rows, len(places)), order="F")
    declared = frame.attrs.get("missing_codes", {})
    unseen: dict[Hashable, list[Any]] = {}
    to_fill: dict[int, Bools] = {}
    for j, cells in frame.read(list(places)):
        column = columns[places[j]]
        cells = without_codes(cells, column.na)
        if kept := column.missing_codes + as_codes(declared.get(frame.names[j], ())):
            to_fill[places[j]] = blanks(cells)
            cells = without_codes(cells, kept)
        matrix[:, places[j]] = _encoded(column, cells, unseen)
    for k in np.flatnonzero(np.isinf(matrix).any(axis=0)).tolist():
        refuse_infinity(columns[k].name, matrix[:, k])
    if unseen and warn:
        found = "; ".join(f"{listing(labels, 3)} in {name!r}" for name, labels in unseen.items())
        warnings.warn(f"Levels not seen in training are kept as given: {found}.", QstatWarning, 3)
    mask = np.isnan(matrix)
    for k, rows in to_fill.items():
        mask[:, k] = rows
    return Encoded(matrix, mask, _NO_LIMITS)


def _encoded(column: Column, cells: Cells, unseen: dict[Hashable, list[Any]]) -> Floats:
    if isinstance(cells, Opaque):
        raise InputError(f"Column {column.name!r} holds values that are neither numbers nor labels.")
    if column.role == "number":
        return as_numbers(column.name, cells)
    if not isinstance(cells, Labels):
        codes, distinct = pd.factorize(cells)
        cells = Labels(codes, distinct.tolist())
        if np.inf in cells.labels or -np.inf in cells.labels:
            refuse_infinity(column.name, np.append(distinct, np.nan)[codes])
    number = {level: code for code, level in enumerate(column.levels)}
    codes = [number.get(label, UNSEEN) for label in cells.labels]
    if UNSEEN in codes:
        # The same label can arrive as 1 in one table and as "1" in the next.
        spelled = {spell(level): code for level, code in number.items()}
        codes = [number.get(label, spelled.get(spell(label), UNSEEN)) for label in cells.labels]
    encoded = np.array([*codes, np.nan])[cells.codes]
    if UNSEEN in codes and len(new := np.unique(cells.codes[encoded == UNSEEN])):
        unseen[column.name] = [cells.labels[code] for code in new]
    return encoded
