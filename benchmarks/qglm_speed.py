"""The time of a QGLM fit beside statsmodels' and glum's plain GLMs."""

import argparse
from collections.abc import Callable

import pandas as pd
import statsmodels.api as sm
from glum import GeneralizedLinearRegressor
from sklearn.base import clone

from benchmarks.common import once, parser_for, run_parts
from benchmarks.qglm_tables import Case, simulate
from qstat.glm import QGLM

_CASES = (
    ("saturating", "poisson"),
    ("log", "poisson"),
    ("saturating", "gamma"),
    ("floored logit", "binomial"),
)
_FAMILIES = {
    "poisson": sm.families.Poisson(),
    "gamma": sm.families.Gamma(sm.families.links.Log()),
    "binomial": sm.families.Binomial(),
}


def _fits(case: Case) -> dict[str, Callable[[], object]]:
    """All but the last include standard errors."""
    X, y, family, design = case.X, case.y, case.family, sm.add_constant(case.X)
    glum = GeneralizedLinearRegressor(family=family, alpha=0)
    return {
        "QGLM": lambda: QGLM(family).fit(X, y).bse,
        "QGLM, link off": lambda: QGLM(family, learn_link=False).fit(X, y).bse,
        "statsmodels": lambda: sm.GLM(y, design, _FAMILIES[family]).fit().bse,
        "glum": lambda: clone(glum).fit(X, y).std_errors(X, y, robust=False),
        "glum, no standard errors": lambda: clone(glum).fit(X, y),
    }


def fits(options: argparse.Namespace) -> pd.DataFrame:
    """Milliseconds for a fit on 100,000 × 20: the median of five, after one warm-up"""
    rows = {}
    for truth, family in _CASES:
        case = simulate(truth, family, 100_000, 20, seed=0)
        # Taking turns spreads any drift in the machine's speed over all of the fits.
        rounds = pd.DataFrame({name: 1000 * once(fit) for name, fit in _fits(case).items()} for _ in range(6))
        times = rounds[1:].median()
        rows[f"{truth}, {family}"] = {
            "link kept": "yes" if QGLM(family).fit(case.X, case.y).link_kept_ else "no",
            **times,
            "statsmodels / QGLM": times["statsmodels"] / times["QGLM"],
        }
    return pd.DataFrame.from_dict(rows, "index").rename_axis("data")


if __name__ == "__main__":
    run_parts(parser_for(__doc__, threads=1), [fits])
