"""Which columns go blank together, and what follows for the order of draws and the error of fills."""

from typing import Any

import numpy as np

from qstat.arrays import Bools, Floats

LEAST_EXCESS = 0.25
_LEAST_Z = 4.0


def excess_blanks(blank: Bools) -> Floats:
    """(columns, columns) from (columns, rows): how much likelier the second is blank where the first is.

    It is 0 where chance could explain it.
    """
    marks, n_rows = blank.astype(np.float32), blank.shape[1]
    both = (marks @ marks.T).astype(np.float64)
    counts = both.diagonal()
    balance = np.maximum(counts * (n_rows - counts), 1)
    surplus = n_rows * both - np.outer(counts, counts)
    is_sure = (n_rows * surplus**2 > _LEAST_Z**2 * np.outer(balance, balance)) & (both > 2)
    excess = np.where(is_sure, surplus / balance[:, np.newaxis], 0)
    np.fill_diagonal(excess, 0)
    return excess


def companions_of(blank: Bools) -> Bools:
    """(columns, columns): the second is blank in far more of the first's blank rows than of its other rows."""
    return excess_blanks(blank) > LEAST_EXCESS


def mostly_blank(companions: Bools, blank: Bools) -> Bools:
    """(columns, rows): whether more than half of each column's companions are blank."""
    involved = companions.any(axis=0)
    counts = companions[:, involved].astype(np.float32) @ blank[involved].astype(np.float32)
    return 2 * counts > companions.sum(axis=1, keepdims=True)


def error_in_other_rows(squared: Any, trained: Any, met: Any, total: Any) -> Floats:
    """A model's squared error over a mean fill's, in rows that leave the variance `met` and not `trained`."""
    more = np.minimum(squared + (met - trained) / total, np.maximum(squared, 1))
    return np.where(met > trained, more, squared * met / np.maximum(trained, 1e-12))
