"""Hiding observed cells, so that fills can be scored against the truth."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from qstat.arrays import Bools, Floats, Seed
from qstat.compare.data import Names, check_share, is_category, prepare
from qstat.errors import InputError, unknown
from qstat.seeds import generator

MECHANISMS = {
    "MCAR": "completely at random",
    "MAR": "more often where another column's visible value is high",
    "MNAR": "more often where the cell's own value is high",
    "label": "more often where the outcome is high, or in its last class",
}
# The log weight of a cell rises by this much from the lowest value of what drives it to the highest.
_STRENGTH = 3.0


class Hidden(NamedTuple):
    """The modelled columns, without the target: numbers as floats, categories as pandas categoricals."""

    table: pd.DataFrame  # With the hidden cells blank.
    truth: pd.DataFrame
    cells: Bools


def hide(
    table: Any,
    mechanism: str = "MCAR",
    share: float = 0.2,
    *,
    target: Hashable | None = None,
    exclude: Names = None,
    categorical: Names = None,
    random_state: Seed = None,
) -> Hidden:
    """Hide `share` of the observed cells of each modelled column, always leaving at least one.

    `mechanism` is "MCAR", "MAR", "MNAR" or "label". The last depends on `target`, and is what the
    imputation paper calls MNAR.
    """
    data = prepare(table, [target], exclude, categorical)
    return hide_cells(data.predictors, mechanism, share, data.aside.get(target), random_state)


def mechanism_named(name: str) -> str:
    for known in MECHANISMS:
        if known.lower() == str(name).lower():
            return known
    raise unknown("mechanism", name, MECHANISMS)


def _ranks(column: pd.Series) -> Floats:
    """From 0 to 1, with blanks in the middle."""
    values = column.cat.codes.where(column.notna()) if is_category(column) else column
    return ((values.rank() - 0.5) / max(values.count(), 1)).fillna(0.5).to_numpy()


def hide_cells(
    truth: pd.DataFrame, mechanism: str, share: float, outcome: pd.Series | None, random_state: Seed
) -> Hidden:
    mechanism = mechanism_named(mechanism)
    check_share("share", share)
    if mechanism == "label" and outcome is None:
        raise InputError("The mechanism 'label' depends on the outcome, so it needs a target.")
    if mechanism == "MAR" and truth.shape[1] < 2:
        raise InputError("The mechanism 'MAR' needs at least two columns.")
    rng = generator(random_state)
    cells = np.zeros(truth.shape, dtype=bool, order="F")
    driver = _ranks(outcome) if mechanism == "label" else np.zeros(len(truth))
    for j in rng.permutation(truth.shape[1]):
        column = truth.iloc[:, j]
        if mechanism == "MNAR":
            driver = _ranks(column)
        observed = np.flatnonzero(column.notna())
        if count := min(max(1, round(share * len(observed))), len(observed) - 1):
            # The largest of these keys are a weighted sample without replacement.
            keys = _STRENGTH * driver[observed] + rng.gumbel(size=len(observed))
            cells[observed[np.argpartition(keys, -count)[-count:]], j] = True
        if mechanism == "MAR":
            # Only what stays visible may drive the next column, or the mechanism would be MNAR.
            driver = _ranks(column.mask(cells[:, j]))
    if not cells.any():
        raise InputError("No cell can be hidden: every column has a single observed value.")
    return Hidden(truth.mask(cells), truth, cells)
