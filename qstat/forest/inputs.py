"""A user's features and target, checked and put in the form that the trees need."""

from typing import Any

import numpy as np
import pandas as pd

from qstat.arrays import Floats
from qstat.errors import InputError

LEAST_RANKED = 2  # features


def for_ranking(X: Floats, seed: int) -> Floats:
    """X, with the ties of each feature that is mostly ties broken in an order of its own.

    Features whose ranks agree leave a batch's odd row always to its first tree. The second tree then never
    sees a rare group, and halves its effect. For that reason too, a lone feature gets a constant beside it.
    """
    columns = np.zeros((max(X.shape[1], LEAST_RANKED), len(X)), np.float32)
    columns[: X.shape[1]] = X.T
    ordered, rng = np.sort(columns), np.random.default_rng([seed, 1])
    for j in np.flatnonzero(2 * np.count_nonzero(ordered[:, 1:] == ordered[:, :-1], axis=1) > len(X)):
        shuffled = rng.permutation(len(X))
        columns[j, shuffled[np.argsort(columns[j, shuffled], kind="stable")]] = np.arange(len(X))
    return columns.T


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


def orientation(X: Floats) -> Floats:
    """−1 for a feature to be turned over, so that its rarer end is its upper one.

    A random cut that finds only the common value in its sample of rows can part it from larger values alone.
    """
    at_top, at_bottom = (np.count_nonzero(end == X, axis=0) for end in (X.max(axis=0), X.min(axis=0)))
    return np.where(at_top > at_bottom, -1, 1).astype(np.float32)
