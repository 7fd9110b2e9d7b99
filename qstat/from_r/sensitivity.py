"""Tipping points for R, which fits and pools the models itself."""

import numpy as np

from qstat.from_r.values import Fields, fills_of, frame_of, options_of
from qstat.inference.sensitivity import ShiftPlan
from qstat.inference.shifting import fills_between


def plan(table: Fields, arms: Fields | None, n_rows: int, options: Fields) -> Fields:
    """`table` stacks the columns to shift: first with their blanks, and then as each imputation has them."""
    stacked, given = frame_of(table), options_of(options)
    original, *tables = (stacked.iloc[start : start + n_rows] for start in range(0, len(stacked), n_rows))
    fills = fills_between(original, tables, given["column"], given.get("bounds") or {})
    described = original if arms is None else frame_of(arms)
    shifts = ShiftPlan.of(described, given["column"], given["shifts"], given.get("by"), given.get("rows"))
    return {
        "points": dict(zip(map(str, shifts.arms), np.array(shifts.points).T.copy(), strict=True)),
        "fills": [fills_of(shifted, original) for shifted in shifts.shifted(fills)],
    }
