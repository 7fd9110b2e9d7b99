"""Choosing each column's model dimensions."""

import numpy as np

from qstat.arrays import Floats, Ints
from qstat.errors import InputError
from qstat.imputation.engine.clipping import clip_limits
from qstat.imputation.numerics.codes import Coding, assign_codes, describe_numbers

_SKEWED = 0.985  # A column gets a normal score if their correlation is below this.
_SCORES_UP_TO = 128  # dimensions in all; the Gaussian's cost grows with their cube
_CODES_UP_TO = 256
_WIDEST_CODE, _NARROWEST_CODE = 32, 5
MOST_DIMENSIONS = 5000


def fit_coding(columns: Floats, n_levels: Ints, *, plain: bool) -> Coding:
    """`plain` is the paper's coding: no clipping and no normal scores."""
    ordered = np.sort(columns)
    limits = (
        np.tile([-np.inf, np.inf], (len(columns), 1)) if plain else clip_limits(columns, ordered, n_levels)
    )
    low, high = limits.T.copy()
    centre, spread, quantiles, scores, normality = describe_numbers(ordered, n_levels, low, high)
    widths = np.where(n_levels > 2, n_levels, 1)
    fewest = np.minimum(widths, np.ceil(np.log2(np.maximum(n_levels, 2))).astype(np.int64))
    for cap in range(_WIDEST_CODE, _NARROWEST_CODE - 1, -1):
        outputs = np.clip(cap, fewest, widths)
        if outputs.sum() <= _CODES_UP_TO:
            break
    if outputs.sum() > MOST_DIMENSIONS:
        raise InputError(
            f"The table's categories need {outputs.sum():,} model dimensions, and the limit is "
            f"{MOST_DIMENSIONS:,}. List some of those with many levels under `exclude`."
        )
    widths = outputs.copy()
    skewed = np.argsort(normality, kind="stable")[: max(0, _SCORES_UP_TO - outputs.sum())]
    widths[skewed[normality[skewed] < (-1.0 if plain else _SKEWED)]] = 2
    code_starts = np.concatenate([[0], np.cumsum(n_levels * widths)])
    starts = np.concatenate([[0], np.cumsum(widths)])
    codes = np.zeros(code_starts[-1], np.float32)
    coding = Coding(
        starts, outputs, n_levels, low, high, centre, spread, quantiles, scores, code_starts, codes
    )
    assign_codes(coding, columns)
    return coding
