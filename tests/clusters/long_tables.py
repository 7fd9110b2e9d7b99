import numpy as np
import pandas as pd


def cohort(n_patients=60, n_visits=6, seed=0):
    """Patients with a level and a slope of their own, two constants and a sticky category."""
    rng = np.random.default_rng(seed)
    week, shape = np.arange(n_visits) * 2, (n_patients, n_visits)
    weight = rng.normal(75, 12, (n_patients, 1)) + rng.normal(0, 0.4, (n_patients, 1)) * week
    smoking = rng.normal(size=(n_patients, 1)) + rng.normal(0, 0.15, shape).cumsum(axis=1)
    return pd.DataFrame(
        {
            "patient": np.repeat([f"P{k:04}" for k in range(n_patients)], n_visits),
            "week": np.tile(week, n_patients),
            "sex": rng.choice(["F", "M"], n_patients).repeat(n_visits),
            "height": rng.normal(170, 9, n_patients).round(1).repeat(n_visits),
            "weight": (weight + rng.normal(0, 0.5, shape)).ravel(),
            "smoker": np.select([smoking < -0.4, smoking < 0.4], ["never", "former"], "current").ravel(),
            "pulse": (rng.normal(70, 8, (n_patients, 1)) + rng.normal(0, 4, shape)).ravel(),
        }
    )


def with_blanks(table, share=0.2, seed=1):
    """The first two patients have no value at all of either constant."""
    marks = pd.DataFrame(np.random.default_rng(seed).random(table.shape) < share, columns=table.columns)
    marks[["patient", "week"]] = False
    marks.loc[table["patient"].isin(["P0000", "P0001"]), ["sex", "height"]] = True
    return table.mask(marks)


def error(filled, table, holed, name):
    return np.sqrt(((filled[name] - table[name])[holed[name].isna()] ** 2).mean())
