"""The QGLM paper's two tables."""

import os

import numpy as np
import pandas as pd

from qstat.arrays import Seed
from qstat.errors import InputError, check_count

_FIRE_COLUMNS = ("X", "Y", "month", "day", "FFMC", "DMC", "DC", "ISI", "temp", "RH", "wind", "rain", "area")
_CALENDAR = {
    "month": ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"),
    "day": ("mon", "tue", "wed", "thu", "fri", "sat", "sun"),
}


def overdispersed(n_rows: int = 1000, dispersion: float = 8.0, random_state: Seed = 0) -> pd.DataFrame:
    """Normal x1, x2, x3 and `noise`, and a `y` whose variance is `dispersion` times its mean.

    The paper gives no coefficients. These are log mean = 2 + 0.15·(x1 + x2 + x3).
    """
    if not dispersion > 0:
        raise InputError(f"dispersion must be above 0, not {dispersion!r}.")
    rng = np.random.default_rng(random_state)
    features = rng.normal(size=(check_count("n_rows", n_rows), 4))
    mean = np.exp(2 + 0.15 * features[:, :3].sum(axis=1))
    table = pd.DataFrame(features, columns=["x1", "x2", "x3", "noise"])
    return table.assign(y=dispersion * rng.poisson(mean / dispersion))


def forest_fires(path: str | os.PathLike[str]) -> pd.DataFrame:
    """Your copy of UCI's Forest Fires table (Cortez and Morais 2007): 12 predictors and the burnt `area`.

    Months become 1–12, and days 1–7 from Monday.
    """
    from qstat.glm.columns import Columns, as_numbers
    from qstat.tables.files import read_table

    table = read_table(path).frame
    spellings = {name.lower(): name for name in _FIRE_COLUMNS}
    table = table.rename(columns=lambda name: spellings.get(str(name).lower(), name))
    if absent := [name for name in _FIRE_COLUMNS if name not in table]:
        raise InputError(f"{path} is not the Forest Fires table: it has no column {', '.join(absent)}.")
    for name, labels in _CALENDAR.items():
        numbers = {label: number for number, label in enumerate(labels, start=1)}
        table[name] = pd.Series(
            [numbers.get(str(cell).lower()[:3], cell) for cell in table[name]], table.index
        )
    columns = Columns(table)
    return pd.DataFrame({name: as_numbers(name, columns[name]) for name in _FIRE_COLUMNS})
