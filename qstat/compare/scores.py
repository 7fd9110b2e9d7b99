"""How close fills come to the truth. `truth` and `filled` are data frames; `hidden` marks the cells."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics.pairwise import euclidean_distances

from qstat.arrays import Bools
from qstat.compare.data import is_category, like
from qstat.compare.encoding import Encoding
from qstat.errors import InputError

_MOST_ROWS = 2000


def _aligned(truth: Any, filled: Any, hidden: Any) -> tuple[pd.DataFrame, pd.DataFrame, Bools]:
    truth = pd.DataFrame(truth)
    truth = truth.astype(
        {name: "category" if is_category(column) else float for name, column in truth.items()}
    )
    filled, cells = like(filled, truth), np.asarray(hidden, dtype=bool)
    if cells.shape != truth.shape:
        raise InputError(f"`hidden` has shape {cells.shape}, and the table {truth.shape}.")
    for table, problem in ((truth, "have no true value"), (filled, "are blank, or hold an unknown level")):
        if len(names := table.columns[(table.isna().to_numpy(bool) & cells).any(axis=0)]):
            raise InputError(f"Hidden cells of column {names[0]!r} {problem}.")
    return truth, filled, cells


def rmse(truth: Any, filled: Any, hidden: Any) -> float:
    """The root mean squared error over all hidden numbers, each in SDs of its true column. NaN if none."""
    truth, filled, cells = _aligned(truth, filled, hidden)
    errors = [
        (filled[name].to_numpy()[rows] - column.to_numpy()[rows]) / column.std(ddof=0)
        for (name, column), rows in zip(truth.items(), cells.T, strict=True)
        if rows.any() and not is_category(column) and column.min() < column.max()
    ]
    return float(np.sqrt(np.mean(np.concatenate(errors) ** 2))) if errors else np.nan


def wrong_categories(truth: Any, filled: Any, hidden: Any) -> float:
    """The share of hidden categories that were filled with another level. NaN if none."""
    truth, filled, cells = _aligned(truth, filled, hidden)
    wrong = [
        (filled[name] != column).to_numpy()[rows]
        for (name, column), rows in zip(truth.items(), cells.T, strict=True)
        if rows.any() and is_category(column)
    ]
    return float(np.concatenate(wrong).mean()) if wrong else np.nan


def interval_scores(truth: Any, low: Any, high: Any, hidden: Any, level: float) -> pd.DataFrame:
    """A row a hidden number: whether its interval `covers` it, and its `width` and `score`, in column SDs.

    The score is Winkler's: the width, plus 2 / (1 − level) times any distance by which the truth lies outside.
    """
    truth, parts = pd.DataFrame(truth), [np.empty((4, 0))]
    for j, (_, column) in enumerate(truth.items()):
        if not is_category(column) and column.min() < column.max():
            rows = np.flatnonzero(np.asarray(hidden)[:, j])
            values = (pd.DataFrame(table).iloc[rows, j].to_numpy(float) for table in (truth, low, high))
            parts.append(np.array([rows, *(each / column.std(ddof=0) for each in values)]))
    rows, true, start, stop = np.hstack(parts)
    miss = np.maximum(start - true, 0) + np.maximum(true - stop, 0)
    scores = {"covers": miss < 1e-9, "width": stop - start, "score": stop - start + 2 / (1 - level) * miss}
    return pd.DataFrame(scores, pd.Index(rows.astype(int), name="row"))


def or_own_quantiles(ends: Sequence[pd.DataFrame], table: pd.DataFrame, level: float) -> list[pd.DataFrame]:
    """The low and high `ends`, in which a blank number has the quantile of its column in `table`."""
    numbers = table.select_dtypes("float")
    shares = (1 - level) / 2, (1 + level) / 2
    return [end.fillna(numbers.quantile(share)) for end, share in zip(ends, shares, strict=True)]


def energy_distance(truth: Any, filled: Any, hidden: Any) -> float:
    """2·E|X − Y| − E|X − X′| − E|Y − Y′| between true and filled rows: 0 if their joint distributions agree.

    It takes up to 2,000 evenly spaced rows with a hidden cell, with numbers in SDs and levels as indicators.
    Cells that the truth itself lacks are 0 on both sides.
    """
    truth, filled, cells = _aligned(truth, filled, hidden)
    rows = np.flatnonzero(cells.any(axis=1))
    if not len(rows):
        return np.nan
    rows = rows[np.linspace(0, len(rows) - 1, min(len(rows), _MOST_ROWS)).round().astype(int)]
    encoding = Encoding(truth)
    true, made = encoding.encode(truth.iloc[rows]), encoding.encode(filled.iloc[rows])
    unknown = np.isnan(true) | np.isnan(made)
    true[unknown] = made[unknown] = 0
    within = euclidean_distances(true).mean() + euclidean_distances(made).mean()
    return max(0.0, float(2 * euclidean_distances(true, made).mean() - within))
