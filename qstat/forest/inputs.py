"""A user's features and target, checked and put in the form that the trees need."""

from typing import Any

import numpy as np
import pandas as pd

from qstat.arrays import Floats
from qstat.errors import InputError


def origin_and_unit(y: Floats) -> tuple[float, float]:
    """Trees work in float32 and ignore tiny gains, so they get a target free of origin and unit.

    The unit is the range, unless an outlier would then make every other difference tiny.
    """
    origin, span = float(np.median(y)), float(np.ptp(y))
    if not span:
        return origin, 1.0
    typical = np.median(np.abs(y[y != origin] - origin))
    return origin, float(np.clip(100 * typical, 1e-9 * span, span))  # The floor keeps squares finite.


def refuse_cells(X: Any) -> None:
    """Name the first cell of a data frame or float matrix that the trees cannot take."""
    if not hasattr(X, "columns") and not (isinstance(X, np.ndarray) and X.ndim == 2 and X.dtype.kind == "f"):
        return
    cells = X if isinstance(X, pd.DataFrame | np.ndarray) else {name: list(X[name]) for name in X.columns}
    for name, column in pd.DataFrame(cells).items():
        numbers = pd.to_numeric(column.astype(object), errors="coerce").to_numpy(np.float64)
        if len(rows := np.flatnonzero(~(np.abs(numbers) <= np.finfo(np.float32).max))):
            what = "infinite or too large for float32" if np.abs(numbers[rows[0]]) > 0 else "not a number"
            what = "blank (NaN)" if column.isna().iloc[rows[0]] else what
            raise InputError(f"Column {name!r} is {what} in row {rows[0] + 1}.") from None


def refuse_targets(bad: Any) -> None:
    if bad.any():
        raise InputError(f"y is blank (NaN) or infinite in row {np.argmax(bad) + 1}.")
