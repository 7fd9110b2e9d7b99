import numpy as np
import pandas as pd


def patients(n_rows=240):
    """Correlated numbers and categories, some blanks, two outcomes, and columns that identify people."""
    rng = np.random.default_rng(0)
    frailty = rng.normal(size=n_rows)

    def noisy():
        return frailty + 0.5 * rng.normal(size=n_rows)

    table = pd.DataFrame(
        {
            "name": [f"Patient-{number}" for number in range(n_rows)],
            "age": np.round(60 + 10 * noisy()),
            "platelets": 250_000 + 50_000 * noisy(),
            "albumin": 3.5 - 0.4 * noisy(),
            "stage": np.array(["I", "II", "III"])[np.digitize(noisy(), [-0.5, 0.5])],
            "smoker": noisy() > 0,
            "visits": rng.poisson(np.exp(1 + 0.5 * frailty)),
            "died": (noisy() > 0.3).astype(int),
        }
    )
    table.loc[::9, "albumin"] = np.nan
    table.loc[::13, "stage"] = None
    return table
