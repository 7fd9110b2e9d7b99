"""Simulated studies whose analysis has a product, a square or a hazard. Blanks are at random given the rest."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import statsmodels.api as sm
from scipy.special import expit

from qstat.arrays import Floats

Table = pd.DataFrame


class Study(NamedTuple):
    """`simulate` gives a complete table, and the same with blanks. `fit`'s last term is 1 in truth."""

    simulate: Callable[[np.random.Generator], tuple[Table, Table]]
    fit: Callable[[Table], Any]
    options: dict[str, Any]


def _hidden(table: Table, rng: np.random.Generator, column: str, share: float, cause: Floats) -> Table:
    """About `share` of the column is blank, more where `cause` is high: an odds ratio of 2.7 an SD."""
    # The factor undoes the pull of the cause towards a half.
    chances = expit(1.2 * np.log(share / (1 - share)) + (cause - cause.mean()) / cause.std())
    return table.assign(**{column: table[column].mask(rng.random(len(table)) < chances)})


def subgroup(rng: np.random.Generator, n: int = 400) -> tuple[Table, Table]:
    """Five covariates are stronger than the arm and the subgroup, and 35% of the outcomes are blank."""
    table = pd.DataFrame(rng.normal(size=(n, 5)), columns=list("abcde"))
    arm, group = rng.integers(2, size=(2, n))
    y = table.sum(axis=1) + 0.3 * arm + 0.3 * group + arm * group + rng.normal(size=n)
    table = table.assign(arm=arm, subgroup=group, y=y)
    return table, _hidden(table, rng, "y", 0.35, table["a"].to_numpy())


def quadratic(rng: np.random.Generator, n: int = 400) -> tuple[Table, Table]:
    """The covariate is 30% blank, more often at high outcomes. Another column measures it roughly."""
    x = rng.normal(size=n)
    table = pd.DataFrame({"y": x + x**2 + rng.normal(size=n), "x": x, "proxy": x + rng.normal(size=n)})
    return table, _hidden(table, rng, "x", 0.3, table["y"].to_numpy())


def product(rng: np.random.Generator, n: int = 600) -> tuple[Table, Table]:
    """A yes-or-no outcome. The marker that modifies the arm's effect is 30% blank, more often after a yes."""
    arm, x = rng.integers(2, size=n), rng.normal(size=n)
    y = (rng.logistic(size=n) < 0.5 * arm - 0.3 * x + arm * x - 0.5).astype(int)
    table = pd.DataFrame({"y": y, "arm": arm, "x": x, "proxy": x + rng.normal(size=n)})
    return table, _hidden(table, rng, "x", 0.3, y)


def hazard(rng: np.random.Generator, n: int = 400) -> tuple[Table, Table]:
    """The covariate is 40% blank, more often among those who died. About 40% of the times are censored."""
    z = rng.normal(size=n)
    x = 0.5 * z + 0.75**0.5 * rng.normal(size=n)
    death, end = rng.exponential(np.exp(-x - 0.5 * z)), rng.exponential(1.7, size=n)
    table = pd.DataFrame({"years": np.minimum(death, end), "died": (death < end).astype(int), "z": z, "x": x})
    return table, _hidden(table, rng, "x", 0.4, table["died"].to_numpy())


def _terms(*columns: Any) -> Floats:
    return np.column_stack([np.ones(len(columns[-1])), *columns])


def _fit_subgroup(t: Table) -> Any:
    return sm.OLS(t["y"].to_numpy(), _terms(t[[*"abcde", "arm", "subgroup"]], t["arm"] * t["subgroup"])).fit()


def _fit_quadratic(t: Table) -> Any:
    return sm.OLS(t["y"].to_numpy(), _terms(t["x"], t["x"] ** 2)).fit()


def _fit_product(t: Table) -> Any:
    return sm.Logit(t["y"].to_numpy(), _terms(t["arm"], t["x"], t["arm"] * t["x"])).fit(disp=False)


def _fit_hazard(t: Table) -> Any:
    return sm.PHReg(t["years"].to_numpy(), t[["z", "x"]].to_numpy(), t["died"].to_numpy()).fit()


STUDIES = {
    "subgroup": Study(subgroup, _fit_subgroup, {"analysis": "y ~ a + b + c + d + e + arm * subgroup"}),
    "quadratic": Study(quadratic, _fit_quadratic, {"analysis": "y ~ x + I(x**2)"}),
    "product": Study(product, _fit_product, {"analysis": "y ~ arm * x"}),
    "hazard": Study(hazard, _fit_hazard, {"survival": ("years", "died")}),
}
