"""Fills, put into the rows of a Stata file. pyreadstat writes no byte, int or float variable, and no
notes, so a file that it wrote anew would not be the same."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

Cells = Mapping[Hashable, pd.Series]

_NUMBERS = {"int8": "i1", "int16": "i2", "int32": "i4", "float": "f4", "double": "f8"}
# Larger values stand for the missing codes.
_LARGEST = {"i1": 100, "i2": 32_740, "i4": 2_147_483_620, "f4": 1.7e38, "f8": 8.9e307}
_LONG_TEXT = 32_768
_OLD_HEADER = 109


def _layout(data: bytes, meta: Any) -> tuple[np.dtype, int, np.ndarray] | None:
    """The type of a row, where the rows start, and the variables by which they are sorted. From Stata 10 on."""
    n = meta.number_columns
    if data.startswith(b"<stata_dta>"):
        order = "<" if b"<byteorder>LSF" in data[:100] else ">"
        places = np.frombuffer(data, f"{order}u8", 14, data.index(b"</header><map>") + 14).tolist()
        widths = np.frombuffer(data, f"{order}u2", n, places[2] + len("<variable_types>"))
        index = f"{order}u{4 if b'<release>119' in data[:100] else 2}"
        sorting = np.frombuffer(data, index, n + 1, places[4] + len("<sortlist>"))
        start = places[9] + len("<data>")
    elif data[0] in (114, 115):
        order = "<" if data[1] == 2 else ">"
        widths = np.frombuffer(data, "u1", n, _OLD_HEADER)
        sorting = np.frombuffer(data, f"{order}u2", n + 1, _OLD_HEADER + 34 * n)
        start = _OLD_HEADER + (1 + 33 + 2 + 49 + 33 + 81) * n + 2
        while data[start]:  # Notes come next, each after its kind and length.
            start += 5 + int(np.frombuffer(data, f"{order}u4", 1, start + 1)[0])
        start += 5
    else:
        return None
    fields = []
    for name, width in zip(meta.column_names, widths.tolist(), strict=True):
        number = _NUMBERS.get(meta.readstat_variable_types[name])
        fields.append((name, order + number if number else "V8" if width == _LONG_TEXT else f"S{width}"))
    return np.dtype(fields), start, sorting[: np.argmin(sorting)]


def _as_stored(fills: pd.Series, kind: np.dtype, is_unicode: bool) -> np.ndarray | None:
    """None if the variable's type cannot hold them."""
    if kind.kind == "V" or fills.isna().any():
        return None
    if kind.kind == "S":
        cells = np.array([str(fill).encode() for fill in fills.tolist()])
        return (
            cells if cells.itemsize <= kind.itemsize and (is_unicode or cells.tobytes().isascii()) else None
        )
    values = np.asarray(pd.to_numeric(fills.astype(object), errors="coerce"), float)
    fit = (np.abs(values) <= _LARGEST[kind.str[1:]] + np.where(values < 0, 27, 0)).all()
    return values if fit and (kind.kind == "f" or not (values % 1).any()) else None


def _is_unicode(data: bytes) -> bool:
    return b"<release>118" in data[:100] or b"<release>119" in data[:100]


def has_room(data: bytes, meta: Any, cells: Cells) -> bool:
    if (layout := _layout(data, meta)) is None or not set(cells) <= set(meta.column_names):
        return False
    row, _, sorting = layout
    # Stata trusts the order that a file claims, which fills would break.
    return not any(meta.column_names[j - 1] in cells for j in sorting.tolist()) and all(
        _as_stored(fills, row[str(name)], _is_unicode(data)) is not None for name, fills in cells.items()
    )


def filled(data: bytes, meta: Any, cells: Cells) -> bytearray:
    layout, copy = _layout(data, meta), bytearray(data)
    assert layout is not None
    rows = np.frombuffer(copy, layout[0], meta.number_rows, layout[1])
    for name, fills in cells.items():
        rows[str(name)][fills.index] = _as_stored(fills, layout[0][str(name)], _is_unicode(data))
    return copy
