"""Tables and options as R sends them, and results as R reads them."""

from typing import Any

import numpy as np
import pandas as pd

from qstat.imputation.fills import Fills
from qstat.tables import Schema, frame_from_codes
from qstat.tables.coded import declare_codes
from qstat.tables.column import DAY, spell

Fields = dict[str, Any]
_R_NA = np.int32(-(2**31))  # how R stores NA among integers


def frame_of(coded: Fields) -> pd.DataFrame:
    """The table that R's `encode_table` describes."""
    # reticulate turns a vector of one string into the string.
    labels = [[known] if isinstance(known, str) else known for known in coded["labels"]]
    kinds = ["number" if kind == "other" else kind for kind in coded["kinds"]]
    frame = frame_from_codes(coded["matrix"], coded["names"], kinds, labels)
    for position, kind in enumerate(coded["kinds"]):
        if kind == "other":  # Complex cells are neither numbers nor labels, so they are carried.
            frame.isetitem(position, frame.iloc[:, position].astype(complex))
    for position, declared in enumerate(coded.get("declared", ())):
        if declared:
            declare_codes(frame, position, declared)
    return frame


def fills_of(fills: Fills, frame: pd.DataFrame) -> list[Fields]:
    """Each column's filled rows, and their values in one imputation after another. Positions count from 1."""
    columns = []
    for column, cells, draws in zip(fills.schema.modelled, fills.cells.T, fills.values, strict=True):
        if len(rows := np.flatnonzero(cells)):
            position = frame.columns.get_loc(column.name)
            # The table's own writer gives the values their type.
            applies = ~np.isnan(draws.ravel())
            alone = Fills(Schema([column]), applies[:, np.newaxis], [draws.reshape(1, -1)[:, applies]])
            written = alone.written_into(frame.iloc[np.tile(rows, fills.m), [position]])
            place = {"column": position + 1, "rows": (rows + 1).astype(np.int32)}
            columns.append(place | _typed(written.iloc[:, 0].array))
    return columns


def _typed(cells: Any) -> Fields:
    if cells.dtype.kind == "m":
        cells = pd.array(cells / DAY)
    if cells.dtype.kind in "fiub":
        return {"kind": "boolean" if cells.dtype.kind == "b" else "number", "values": cells.to_numpy(float)}
    declared = isinstance(cells, pd.Categorical)
    coded = cells if declared else pd.Categorical(cells)
    return {
        "kind": "ordered" if coded.ordered else "category" if declared else "text",
        "values": np.where(coded.codes < 0, _R_NA, coded.codes.astype(np.int32) + 1),
        "labels": [spell(label) for label in coded.categories],
    }


def columns_of(table: pd.DataFrame) -> Fields:
    """A result table as a list of R vectors."""
    return {
        str(name): column.to_numpy(float) if column.dtype.kind in "fiu" else list(map(str, column))
        for name, column in table.items()
    }


def options_of(given: Fields) -> Fields:
    """Keyword arguments, with a sampler in place of the settings of `quantum_sampler()`."""
    options = {name: _plain(value) for name, value in given.items() if value is not None}
    if isinstance(options.get("sampler"), dict):
        from qstat.quantum import QuantumSampler

        options["sampler"] = QuantumSampler(**options["sampler"])
    return options


def _plain(value: Any) -> Any:
    """R types 5 as a double, and writes an open end of a range as NA."""
    if isinstance(value, float):
        return None if np.isnan(value) else int(value) if value.is_integer() else value
    if isinstance(value, dict):
        return {name: _plain(part) for name, part in value.items()}
    return [_plain(part) for part in value] if isinstance(value, list) else value
