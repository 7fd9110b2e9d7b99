"""A simulated clinic, for examples. No real patient is in it."""

import numpy as np
import pandas as pd

from qstat.arrays import Seed
from qstat.errors import InputError, check_count

_INCOMPLETE = ["smoker", "bmi", "systolic_bp", "glucose", "hba1c", "creatinine", "stage"]


def clinic(n_rows: int = 300, missing: float = 0.15, random_state: Seed = 0) -> pd.DataFrame:
    """A simulated clinic to try things on: patients with related measurements, some of them blank.

    Parameters
    ----------
    n_rows : int, default 300
        The number of patients.
    missing : float, default 0.15
        About this share of `smoker`, the measurements and `stage` is blank, more often in the young.
        With 0, you get the true values behind the blanks of the same seed.
    random_state : int or Generator, default 0
        The same value gives the same table.

    Returns
    -------
    DataFrame
        One row for each patient, with a 0/1 outcome `died` and its follow-up time in `years`.

    Examples
    --------
    >>> import qstat
    >>> qstat.datasets.clinic(100).shape
    (100, 12)
    >>> int(qstat.datasets.clinic(100, missing=0).isna().sum().sum())
    0
    """
    n = check_count("n_rows", n_rows)
    if not 0 <= missing < 1:
        raise InputError(f"missing must be at least 0 and below 1, not {missing!r}.")
    rng = np.random.default_rng(random_state)
    age = np.clip(rng.normal(60, 13, n), 18, 95).round()
    old, metabolic = (age - 60) / 13, rng.normal(size=n)
    male = rng.random(n) < 0.5
    smoker = rng.random(n) < 0.2 + 0.15 * male
    glucose = np.exp(1.8 + 0.17 * metabolic + 0.05 * old + rng.normal(0, 0.07, n))
    severity = 0.7 * old + 0.6 * metabolic + 0.8 * smoker + rng.normal(0, 0.6, n)
    stage = np.digitize(severity, [-0.4, 0.6, 1.5])
    death = rng.exponential(np.exp(2.8 - 0.5 * stage - 0.3 * old - 0.3 * smoker))
    last_visit = rng.uniform(2, 8, n)
    table = pd.DataFrame(
        {
            "id": [f"P{i + 1:04}" for i in range(n)],
            "age": age.astype(int),
            "sex": np.where(male, "M", "F"),
            "smoker": np.where(smoker, "yes", "no"),
            "bmi": (27 + 3.5 * metabolic + rng.normal(0, 2, n)).round(1),
            "systolic_bp": (130 + 9 * old + 7 * metabolic + 5 * smoker + rng.normal(0, 8, n)).round(),
            "glucose": glucose.round(1),
            "hba1c": (2.2 + 0.6 * glucose + rng.normal(0, 0.25, n)).round(1),
            "creatinine": np.exp(4.2 + 0.2 * male + 0.1 * severity + rng.normal(0, 0.1, n)).round(),
            "stage": pd.Categorical.from_codes(stage, ["I", "II", "III", "IV"], ordered=True),
            "died": (death < last_visit).astype(int),
            "years": np.maximum(np.minimum(death, last_visit), 0.01).round(2),
        }
    )
    chance = missing - 0.5 * min(missing, 1 - missing) * np.tanh(old)
    return table.assign(**{name: table[name].mask(rng.random(n) < chance) for name in _INCOMPLETE})
