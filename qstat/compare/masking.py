"""Hiding observed cells, so that fills can be scored against the truth."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from qstat.arrays import Bools, Floats, Seed
from qstat.compare.data import Names, check_share, is_category, prepare
from qstat.compare.patterns import has_patterns, panel_cells, pattern_cells
from qstat.compare.visits import Long
from qstat.errors import InputError, unknown
from qstat.seeds import generator

MECHANISMS = {
    "MCAR": "completely at random",
    "MAR": "more often where another column's visible value is high",
    "MNAR": "more often where the cell's own value is high",
    "label": "more often where the outcome is high, or in its last class",
    "panels": "in panels of three related columns, which go blank together",
    "pattern": "in the patterns of the table's own blanks",
    "dropout": "as patients leave after a random visit",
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
    """Hide observed cells, always leaving at least one in each column.

    Parameters
    ----------
    table : DataFrame or array
    mechanism : {"MCAR", "MAR", "MNAR", "label", "panels", "pattern", "dropout"}
        The first four hide cells one by one: at random, or more often where another column, the cell itself or
        `target` is high. "label" is what the imputation paper calls MNAR. "panels" hides related columns
        together, and "pattern" gives rows the blanks of other rows. "dropout" hides the last visits of
        some patients in a long table.
    share : float
        Of each column's observed cells. Under "pattern" and "dropout" it is the share of rows that get more blanks.
    target : column name, optional
        An outcome, which is set aside.
    exclude, categorical : list of column names, optional
        As in `impute`.
    random_state : int or generator, optional

    Returns
    -------
    Hidden
        The table with its cells hidden, the true table, and the marks of those cells.

    Examples
    --------
    >>> import qstat
    >>> holed, truth, cells = hide(qstat.datasets.clinic(), "panels", random_state=0)
    >>> int(holed.isna().to_numpy().sum() - truth.isna().to_numpy().sum()) == int(cells.sum())
    True
    """
    data, long = prepare(table, [target], exclude, categorical), None
    if mechanism_named(mechanism) == "dropout":
        long = Long.find(table, "auto", None, exclude, categorical)
    return hide_cells(data.predictors, mechanism, share, data.aside.get(target), random_state, long)


def default_mechanism(table: pd.DataFrame) -> str:
    return "pattern" if has_patterns(table) else "MCAR"


def describe_hiding(mechanism: str, share: float) -> str:
    whole = "the rows" if mechanism in ("pattern", "dropout") else "each column's observed cells"
    return f"{share:.0%} of {whole}, {MECHANISMS[mechanism]} ({mechanism})"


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
    truth: pd.DataFrame,
    mechanism: str,
    share: float,
    outcome: pd.Series | None,
    random_state: Seed,
    long: Long | None = None,
) -> Hidden:
    mechanism = mechanism_named(mechanism)
    check_share("share", share)
    if mechanism == "label" and outcome is None:
        raise InputError("The mechanism 'label' depends on the outcome, so it needs a target.")
    if mechanism == "MAR" and truth.shape[1] < 2:
        raise InputError("The mechanism 'MAR' needs at least two columns.")
    if mechanism == "pattern" and not truth.isna().to_numpy().any():
        raise InputError("The mechanism 'pattern' copies the table's own blanks, and it has none.")
    rng, together = generator(random_state), {"panels": panel_cells, "pattern": pattern_cells}
    if mechanism == "dropout":
        if long is None or long.time is None:
            raise InputError(
                "The mechanism 'dropout' needs patients and times. Name them as `clusters` and `time`."
            )
        together[mechanism] = long.dropout_cells
    if mechanism in together:
        observed = truth.notna().to_numpy()
        cells = together[mechanism](truth, share, rng) & observed
        emptied = np.flatnonzero(~(observed & ~cells).any(axis=0))
        cells[observed[:, emptied].argmax(axis=0), emptied] = False
    else:
        cells = _single_cells(truth, mechanism, share, outcome, rng)
    if long:  # A visit that has a row has a time.
        cells[:, [name == long.time for name in truth]] = False
    if not cells.any():
        raise InputError("No cell can be hidden: every column has a single observed value.")
    return Hidden(truth.mask(cells), truth, cells)


def _single_cells(
    truth: pd.DataFrame, mechanism: str, share: float, outcome: pd.Series | None, rng: np.random.Generator
) -> Bools:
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
    return cells
