"""`expand_visits`: rows for the visits that patients missed."""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from qstat.arrays import Ints
from qstat.errors import InputError
from qstat.imputation.clusters.expanding import BLANK, Expansion, expansion
from qstat.imputation.clusters.source import InMemory
from qstat.imputation.engine.prepare import infer_schema
from qstat.imputation.options import Options
from qstat.tables.frames import is_partitioned


def expand_visits(
    table: Any,
    clusters: Hashable | Iterable[Hashable] = "auto",
    time: Hashable | None = None,
    *,
    times: Iterable[Any] | None = None,
) -> Any:
    """Add a row for each visit that a patient missed, so that it can be imputed.

    A new row has the patient's id and constants, such as sex and arm, and the visit's time and name. Its other
    cells are blank. Drop any rows after a patient's death before you fill them.

    Parameters
    ----------
    table : pandas or Polars DataFrame, or 2D array
    clusters, time : column names, optional
        The patient's id and the scheduled visit, as in `impute`. By default they are found from the table.
    times : list, optional
        The visits that everyone should have. By default, those that a tenth of the patients came to.

    Returns
    -------
    DataFrame or array
        The rows of `table` and the new ones, by patient and time, and numbered afresh.

    Examples
    --------
    >>> import pandas as pd, qstat
    >>> table = pd.DataFrame({"id": [1, 1, 2, 2, 3], "week": [0, 4, 0, 4, 0], "arm": list("aabba")})
    >>> qstat.expand_visits(table.assign(pain=[7, 5, 6, 2, 8]), clusters="id", time="week").tail(2)
       id  week arm  pain
    4   3     0   a   8.0
    5   3     4   a   NaN
    """
    if is_partitioned(table):
        raise InputError("Adding visits needs the table in memory: call `.compute()` on it first.")
    if isinstance(table, list | tuple | np.ndarray):
        frame = expand_visits(pd.DataFrame(table), clusters, time, times=times)
        return frame.to_numpy() if isinstance(table, np.ndarray) else frame
    sources = plan_visits(table, clusters, time, times).sources
    if isinstance(table, pd.DataFrame):
        taken = [_taken(column, rows) for (_, column), rows in zip(table.items(), sources, strict=True)]
        expanded = pd.concat(taken, axis=1).set_axis(table.columns, axis=1)
        expanded.attrs = table.attrs
        return expanded
    # Polars takes a blank for an index that is one.
    return type(table)(
        [
            column.gather(type(column)(rows).replace(BLANK, None))
            for column, rows in zip(table.get_columns(), sources, strict=True)
        ]
    )


def plan_visits(table: Any, clusters: Any, time: Any, times: Iterable[Any] | None) -> Expansion:
    options = Options.of(clusters=clusters, time=time)
    return expansion(InMemory(table, infer_schema), table, options, times)


def _taken(column: pd.Series, rows: Ints) -> pd.Series:
    return pd.Series(column.array.take(rows, allow_fill=True))
