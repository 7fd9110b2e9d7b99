"""A simulated trial, for examples. No real patient is in it."""

import numpy as np
import pandas as pd

from qstat.arrays import Seed
from qstat.errors import check_count

_WEEKS = np.array([2, 4, 6, 8])


def trial(n_patients: int = 240, random_state: Seed = 0) -> pd.DataFrame:
    """A simulated trial of a drug against a control, with a row for each visit that took place.

    The drug lowers a symptom score by half a point a week more than the control does. Patients who do badly drop
    out more often, and a few skip a visit.

    Parameters
    ----------
    n_patients : int, default 240
        In both arms together.
    random_state : int or Generator, default 0
        The same value gives the same table.

    Returns
    -------
    DataFrame
        `patient`, `arm`, `sex`, the score at `baseline`, how the patient's trial `ended`, and the `week` of the
        visit with the score's `change` from baseline.

    Examples
    --------
    >>> import qstat
    >>> qstat.datasets.trial()["week"].value_counts().sort_index().index.tolist()
    [2, 4, 6, 8]
    """
    n, rng = check_count("n_patients", n_patients), np.random.default_rng(random_state)
    treated, baseline = rng.permutation(n) % 2 == 1, rng.normal(30, 4, n).round()
    course = rng.normal(0, 2.5, (n, 4)).cumsum(axis=1) + rng.normal(0, 2, (n, 4))
    change = (course - (0.5 + 0.5 * treated[:, None]) * _WEEKS - 0.3 * (baseline[:, None] - 30)).round()
    leaves = rng.logistic(size=(n, 3)) < 0.15 * course[:, :3] + 0.3 * treated[:, None] - 2.4
    attends = np.column_stack([np.ones(n, bool), ~np.logical_or.accumulate(leaves, axis=1)])
    reasons = rng.choice(["no benefit", "side effect", "moved away"], n, p=[0.5, 0.3, 0.2])
    patients = {
        "patient": [f"P{i + 1:03}" for i in range(n)],
        "arm": np.where(treated, "drug", "control"),
        "sex": rng.choice(["F", "M"], n),
        "baseline": baseline.astype(int),
        "ended": np.where(attends[:, -1], "completed", reasons),
    }
    attends[:, 1:3] &= ~(attends[:, 2:] & (rng.random((n, 2)) < 0.04))
    people, visits = np.nonzero(attends)
    table = pd.DataFrame(patients).iloc[people].reset_index(drop=True)
    return table.assign(week=_WEEKS[visits], change=change[attends].astype(int))
