"""The time of a QGLM fit beside glum's and statsmodels' plain GLMs."""

import argparse
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import statsmodels.api as sm
from glum import GeneralizedLinearRegressor

from benchmarks.common import parser_for, run_parts
from benchmarks.qglm_tables import simulate
from qstat.datasets import policies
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
_CAR = {"veh_value": float, **dict.fromkeys(("veh_body", "veh_age", "gender", "area", "agecat"), "category")}


class Table(NamedTuple):
    name: str
    family: str
    X: Any
    y: Any
    weights: Any = None


def _medians(fits: dict[str, Callable[[], object]], cpu: bool) -> pd.Series:
    """Taking turns spreads any drift in the machine's speed over all of the fits."""
    clock = time.process_time if cpu else time.perf_counter

    def once(fit: Callable[[], object]) -> float:
        started = clock()
        fit()
        return 1000 * (clock() - started)

    return pd.DataFrame({name: once(fit) for name, fit in fits.items()} for _ in range(6))[1:].median()


def _glum(table: Table, **options: Any) -> Callable[[], object]:
    return lambda: GeneralizedLinearRegressor(family=table.family, **options).fit(*table[2:])


def _ours(table: Table, **options: Any) -> Callable[[], QGLM]:
    return lambda: QGLM(table.family, **options).fit(table.X, table.y, sample_weight=table.weights)


def _books(folder: Path | None) -> Iterator[Table]:
    """Claim rates weighted by exposure, with categories in the type that both libraries read fastest."""
    if folder is not None:
        cars = pd.read_csv(folder / "dataCar.csv")
        X, rates = cars[list(_CAR)].astype(_CAR), cars["numclaims"] / cars["exposure"]
        yield Table("dataCar", "poisson", X, rates, cars["exposure"])
        cells = cars[["veh_body", "area", "agecat"]].astype(str).sum(axis=1).astype("category")
        X = X[["veh_value", "veh_age", "gender"]].assign(cell=cells)
        yield Table(f"dataCar, {cells.nunique()} levels", "poisson", X, rates, cars["exposure"])
    for n_rows, count in ((500, 5), (100_000, 100), (100_000, 1000)):
        book = policies(n_rows, count)
        X = book[["age", "area", "district"]].astype({"area": "category", "district": "category"})
        name = f"{n_rows:,} policies, {X['district'].nunique():,} levels"
        yield Table(name, "poisson", X, book["claims"] / book["years"], book["years"])


def _simulated() -> Iterator[Table]:
    for shape in ((100_000, 20), (500, 6)):
        for truth, family in _CASES:
            case = simulate(truth, family, *shape, seed=0)
            yield Table(f"{shape[0]:,} × {shape[1]}, {truth}, {family}", family, case.X, case.y)


def fits(options: argparse.Namespace) -> pd.DataFrame:
    """Milliseconds for a fit: the median of five, after one warm-up. Only glum's has no standard errors"""
    rows = {}
    for table in (*_simulated(), *_books(options.data)):
        work = {
            "QGLM": _ours(table),
            "link off": _ours(table, learn_link=False),
            "glum": _glum(table, alpha=0, drop_first=True),
        }
        if isinstance(table.X, np.ndarray):
            design = sm.add_constant(table.X)
            work["statsmodels"] = lambda t=table, X=design: sm.GLM(t.y, X, _FAMILIES[t.family]).fit().bse
        times = _medians(work, options.cpu)
        rows[table.name] = {
            "link kept": "yes" if _ours(table)().link_kept_ else "no",
            **times,
            "glum / link off": times["glum"] / times["link off"],
            "QGLM / glum": times["QGLM"] / times["glum"],
        }
    return pd.DataFrame.from_dict(rows, "index").rename_axis("table")


def penalised(options: argparse.Namespace) -> pd.DataFrame:
    """Milliseconds for a fit with a penalty on every level"""
    rows = {}
    for table in _books(options.data):
        levels = [len(c.cat.categories) if c.dtype == "category" else 0 for _, c in table.X.items()]
        work = {
            "auto": _ours(table, penalty="auto"),
            "given": _ours(table, penalty=1e-3),
            "glum": _glum(
                table, alpha=1e-3, l1_ratio=0, P2=np.repeat(np.sign(levels), np.maximum(levels, 1)) * 1.0
            ),
        }
        times = _medians(work, options.cpu)
        rows[table.name] = {**times, "auto / glum": times["auto"] / times["glum"]}
    # glum's full matrix over this many levels would take 20 GB.
    book = policies(1_000_000, 50_000)
    table = Table(
        "", "poisson", book[["age", "area", "district"]], book["claims"] / book["years"], book["years"]
    )
    work = {"auto": _ours(table, penalty="auto"), "given": _ours(table, penalty=1e-5)}
    rows[f"1,000,000 policies, {book['district'].nunique():,} levels"] = dict(_medians(work, options.cpu))
    return pd.DataFrame.from_dict(rows, "index").rename_axis("table")


if __name__ == "__main__":
    parser = parser_for(__doc__, threads=1)
    parser.add_argument("--cpu", action="store_true", help="count processor time, for a busy machine")
    run_parts(parser, [fits, penalised])
