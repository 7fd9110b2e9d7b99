"""A small forest on the size of a number's errors. It finds the kinds of row that are easy or hard to predict."""

from typing import NamedTuple

import numpy as np

from qstat.arrays import Floats, Ints
from qstat.forest.growing import Growth
from qstat.imputation.numerics.boosting import boost
from qstat.imputation.numerics.column_models import ColumnModel

SPLITS = 20  # A tree's rows over its smallest split node
_TREES, _LEAST_GAIN = 6, 0.04
_FLOOR = 0.4  # of the mean size, so that errors near zero do not dominate the logs
# A new row meets every tree, and an out-of-bag row only half of them, so it errs a little less.
_ALL_TREES = 0.97


class Spread(NamedTuple):
    """Both give the log of a factor on the error."""

    model: ColumnModel
    oob: Floats  # (rows,)


def fit_spread(
    mean: ColumnModel, coded: Floats, dims: Ints, residuals: Floats, subsets: Ints, rows: Ints, growth: Growth
) -> Spread | None:
    """For the model `mean`, whose out-of-bag `residuals` these are. None where all rows err alike."""
    sizes = np.abs(residuals)
    logs = np.log(sizes + np.float32(_FLOOR * sizes.mean() + 1e-9))
    logs -= logs.mean()
    fit = boost(coded, dims, logs, np.zeros_like(logs), subsets[:_TREES], rows, growth, mean.column)
    if fit.gain < _LEAST_GAIN:
        return None
    linear = np.zeros_like(mean.linear)
    linear[0, -1] = fit.intercept[0] + np.log(_ALL_TREES)
    return Spread(mean._replace(linear=linear, trees=fit.trees), fit.oob[:, 0])
