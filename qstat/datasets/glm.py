"""Tables for QGLM: a simulated book of policies, and the paper's two tables."""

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


def policies(n_rows: int = 5000, n_districts: int = 200, random_state: Seed = 0) -> pd.DataFrame:
    """A simulated book of motor policies, whose claim rate is multiplicative.

    Parameters
    ----------
    n_rows : int, default 5000
    n_districts : int, default 200
        They differ in size and in risk, and many have only a few policies.
    random_state : int, default 0

    Returns
    -------
    DataFrame
        The driver's `age`, `area`, `district`, `years` at risk, the number of `claims` and their total `cost`.

    Examples
    --------
    >>> import qstat
    >>> qstat.datasets.policies(100).shape
    (100, 6)
    """
    rng, size = np.random.default_rng(random_state), check_count("n_rows", n_rows)
    sizes = rng.lognormal(size=check_count("n_districts", n_districts))
    district, area = (
        rng.choice(n_districts, size, p=sizes / sizes.sum()),
        rng.choice(3, size, p=[0.3, 0.2, 0.5]),
    )
    age, years = rng.integers(18, 80, size), rng.uniform(0.1, 1, size).round(2)
    risk = -0.02 * (age - 45) + np.array([0.4, -0.3, 0])[area] + rng.normal(0, 0.3, n_districts)[district]
    claims = rng.poisson(0.3 * years * np.exp(risk))
    labels = {
        "area": np.array(["city", "rural", "town"])[area],
        "district": np.array([f"D{number + 1:03}" for number in range(n_districts)])[district],
    }
    cost = rng.gamma(2 * claims, 900).round(2)
    return pd.DataFrame({"age": age, **labels, "years": years, "claims": claims, "cost": cost})


def overdispersed(n_rows: int = 1000, dispersion: float = 8.0, random_state: Seed = 0) -> pd.DataFrame:
    """Simulated amounts that vary more than Poisson counts do, as in the QGLM paper.

    The paper gives no coefficients. These are log mean = 2 + 0.15·(x1 + x2 + x3).

    Parameters
    ----------
    n_rows : int, default 1000
        The number of rows.
    dispersion : float, default 8.0
        The variance of `y` is this many times its mean.
    random_state : int or Generator, default 0
        The same value gives the same table.

    Returns
    -------
    DataFrame
        The normal predictors `x1`, `x2`, `x3` and `noise`, and the outcome `y`.

    Examples
    --------
    >>> import qstat
    >>> list(qstat.datasets.overdispersed(50))
    ['x1', 'x2', 'x3', 'noise', 'y']
    """
    if not dispersion > 0:
        raise InputError(f"dispersion must be above 0, not {dispersion!r}.")
    rng = np.random.default_rng(random_state)
    features = rng.normal(size=(check_count("n_rows", n_rows), 4))
    mean = np.exp(2 + 0.15 * features[:, :3].sum(axis=1))
    table = pd.DataFrame(features, columns=["x1", "x2", "x3", "noise"])
    return table.assign(y=dispersion * rng.poisson(mean / dispersion))


def forest_fires(path: str | os.PathLike[str]) -> pd.DataFrame:
    """Read your copy of UCI's Forest Fires table (Cortez and Morais 2007). qstat does not include it.

    Parameters
    ----------
    path : path
        The file, usually `forestfires.csv`.

    Returns
    -------
    DataFrame
        12 predictors and the burnt `area`, all numbers. Months become 1–12, and days 1–7 from Monday.

    Examples
    --------
    >>> from pathlib import Path
    >>> import qstat
    >>> header = "X,Y,month,day,FFMC,DMC,DC,ISI,temp,RH,wind,rain,area"
    >>> _ = Path("fires.csv").write_text(header + "\\n1,2,aug,sun,90,100,600,8,20,40,4,0,1.5\\n")
    >>> qstat.datasets.forest_fires("fires.csv").loc[0, ["month", "day"]].tolist()
    [8.0, 7.0]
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
