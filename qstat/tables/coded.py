"""A table as one matrix of doubles, which is how another language such as R hands it over."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from qstat.arrays import Floats, with_quiet_blanks
from qstat.errors import unknown

_KINDS = ("number", "category", "ordered", "text", "boolean", "date")


def frame_from_codes(
    matrix: Floats, names: Sequence[Hashable], kinds: Sequence[str], labels: Sequence[Sequence[Any] | None]
) -> pd.DataFrame:
    """The DataFrame that a Python user would hold, so that it gets the same roles and the same fills.

    A column's kind is "number", "boolean" (0 or 1), "date" (seconds since 1970), or
    "category", "ordered" or "text", whose cells are positions from 0 in its `labels`. NaN is a blank.
    """
    columns = with_quiet_blanks(np.asarray(matrix, dtype=float).T)
    parts = [_decoded(*column) for column in zip(columns, kinds, labels, strict=True)]
    return pd.DataFrame(dict(enumerate(parts)), copy=False).set_axis(list(names), axis=1)


def declare_codes(frame: pd.DataFrame, position: int, declared: Mapping[str, Any]) -> None:
    """Note a column's value labels and missing codes, and put Stata's tags, such as ".a", in their rows."""
    name = frame.columns[position]
    labels = dict(zip(declared["codes"], declared["labels"], strict=True))
    frame.attrs.setdefault("value_labels", {})[name] = labels
    frame.attrs.setdefault("missing_codes", {})[name] = declared["missing"]
    if declared["tags"]:
        cells = frame.iloc[:, position].astype(object)
        cells.iloc[np.asarray(declared["tagged_rows"]) - 1] = declared["tags"]
        frame.isetitem(position, cells)


def _decoded(values: Floats, kind: str, labels: Sequence[Any] | None) -> Any:
    if kind not in _KINDS:
        raise unknown("kind of column", kind, _KINDS)
    if kind == "number":
        return values
    if kind == "boolean":
        return pd.arrays.BooleanArray(values == 1, np.isnan(values))
    if kind == "date":
        return np.where(np.isfinite(values), values, np.nan).astype("datetime64[s]")
    codes = np.nan_to_num(values, nan=-1).astype(np.intp)
    coded = pd.Categorical.from_codes(codes, [] if labels is None else list(labels), kind == "ordered")
    return np.asarray(coded, dtype=object) if kind == "text" else coded
