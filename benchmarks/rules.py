"""Rules: what they mend in real tables, whether any is invented, what the search costs, and detection limits."""

import argparse
from collections.abc import Callable
from time import process_time
from typing import Any

import numpy as np
import pandas as pd
import statsmodels.api as sm

import qstat
from benchmarks.common import parser_for, run_parts
from benchmarks.tables import SOURCES, read
from qstat.imputation.engine.prepare import prepare
from qstat.imputation.options import Options
from qstat.imputation.rules.gathering import gather_rules

_BODY = ["Weight", "Height", "BMI"]


def _hidden(table: pd.DataFrame, share: float = 0.2, seed: int = 0) -> pd.DataFrame:
    return table.mask(np.random.default_rng(seed).random(table.shape) < share)


def _nhanes_faults(table: pd.DataFrame, filled: pd.DataFrame) -> dict[str, int]:
    gaps = (filled["BMI"] - filled["Weight"] / (filled["Height"] / 100) ** 2).abs()
    return {
        "men with pregnancies": int(filled["nPregnancies"][filled["Gender"] == "male"].count()),
        "never-smokers who smoke": int(((filled["Smoke100"] == "No") & (filled["SmokeNow"] == "Yes")).sum()),
        "BMIs off by over 0.05": int((gaps[table[_BODY].isna().any(axis=1)] > 0.05).sum()),
    }


def real(options: argparse.Namespace) -> pd.DataFrame:
    """Rows that make no sense, in NHANES and in PhysioNet's first 2,000 rows"""
    nhanes, physionet = read(SOURCES["nhanes"], options.data), read(SOURCES["physionet"], options.data)[:2000]
    found = {}
    for method in ("detdpp-missforest", "dpp-mice"):
        for finds in (False, True):
            given: dict[str, Any] = {"find_rules": finds, "random_state": 0, "n_jobs": options.threads}
            faults = _nhanes_faults(nhanes, qstat.impute(nhanes, method, **given))
            oxygen = qstat.impute(physionet, method, **given)[["SaO2_lowest", "SaO2_median", "SaO2_highest"]]
            faults["SaO2 out of order"] = int((np.diff(oxygen) < 0).any(axis=1).sum())
            found[f"{method}, {'default' if finds else 'no rules'}"] = faults
    return pd.DataFrame(found).rename_axis("rows")


def third(options: argparse.Namespace) -> pd.DataFrame:
    """RMSE of NHANES's weight, height or BMI where the other two are observed, with a fifth of all cells hidden"""
    truth = read(SOURCES["nhanes"], options.data)
    table, errors = _hidden(truth), {}
    alone = table[_BODY].isna() & (table[_BODY].isna().sum(axis=1) == 1).to_numpy()[:, np.newaxis]
    for label, finds in (("no rules", False), ("default", True)):
        filled = qstat.impute(table, find_rules=finds, n_jobs=options.threads)
        errors[label] = ((filled[_BODY] - truth[_BODY]).where(alone) ** 2).mean() ** 0.5
    return pd.DataFrame(errors).assign(times=lambda t: t["no rules"] / t["default"]).rename_axis("column")


def random_table(seed: int) -> pd.DataFrame:
    """Related columns of many shapes and on shifted scales, with noise in each."""
    rng = np.random.default_rng(seed)
    n_rows, n_columns = int(10 ** rng.uniform(1.5, 3.7)), int(rng.integers(3, 40))
    signal = rng.normal(size=(n_rows, 3)) @ rng.normal(size=(3, n_columns))
    shares = rng.uniform(0, 0.85, n_columns)
    scores = signal / signal.std(axis=0) * shares**0.5 + rng.normal(size=signal.shape) * (1 - shares) ** 0.5
    shapes: list[Callable[[Any], Any]] = [
        lambda x: x + rng.uniform(0, 4),
        lambda x: np.round(x * rng.uniform(5, 20) + rng.uniform(50, 130)),
        lambda x: np.round(np.exp(x * rng.uniform(0.2, 1) + rng.uniform(0, 3)), 1),
        lambda x: rng.poisson(np.exp(x / 2 + rng.uniform(-1, 2))),
        lambda x: np.clip(np.round(x + rng.uniform(2, 4)), 1, 5),
        lambda x: np.where(x + rng.logistic(size=n_rows) / 2 > rng.uniform(0, 2), "yes", "no"),
        lambda x: np.array(list("pqrs"))[
            (x[:, None] * [-1, 0, 0.5, 1] + rng.gumbel(size=(n_rows, 4))).argmax(axis=1)
        ],
    ]
    table = pd.DataFrame({f"v{j}": shapes[rng.integers(len(shapes))](own) for j, own in enumerate(scores.T)})
    return _hidden(table, rng.uniform(0, 0.3), seed)


def invented(options: argparse.Namespace) -> pd.DataFrame:
    """Rules found in random tables that have none"""
    tables = map(random_table, range(options.tables))
    books = [prepare(table, Options(), lambda n_rows, n_columns: n_rows).rules for table in tables]
    return pd.DataFrame({"tables": [len(books)], "rules": [sum(len(book.rules) for book in books if book)]})


def _least_time(work: Callable[[], Any]) -> float:
    times: list[float] = []
    while sum(times) < 0.3:
        started = process_time()
        work()
        times.append(process_time() - started)
    return min(times)


def _search_share(table: pd.DataFrame) -> dict[str, Any]:
    plain = prepare(table, Options(find_rules=False), lambda n_rows, n_columns: n_rows)

    def search() -> Any:
        return gather_rules(plain.schema, plain.table, plain.rows, plain.cells.T, Options())

    fit = _least_time(lambda: qstat.impute(table, find_rules=False, n_jobs=1, progress=False))
    book = search()
    return {"rules": len(book.rules) if book else 0, "search, % of the fit": 100 * _least_time(search) / fit}


def cost(options: argparse.Namespace) -> pd.DataFrame:
    """The search's CPU time beside that of a fit on one thread, with a fifth of the cells hidden"""
    tables = {name: read(source, options.data) for name, source in SOURCES.items()}
    rng = np.random.default_rng(0)
    for width in (50, 200, 800):
        values = rng.normal(size=(1000, 10)) @ rng.normal(size=(10, width)) + rng.normal(size=(1000, width))
        tables[f"1,000 × {width}"] = pd.DataFrame(values.round(2))
    qstat.impute(_hidden(tables["pbc"]))
    shares = {name: _search_share(_hidden(table)) for name, table in tables.items()}
    return pd.DataFrame.from_dict(shares, orient="index").rename_axis("table")


def _slope(table: pd.DataFrame) -> Any:
    terms = pd.DataFrame({"log_crp": np.log(table["crp"]), "age": table["age"], "intercept": 1.0})
    return sm.OLS(table["y"], terms, missing="drop").fit()


def _limit_run(run: int, blank_share: float) -> dict[str, tuple[float, float, float]]:
    rng, n_rows, limit = np.random.default_rng(run), 400, 0.59  # the 30th percentile of crp
    age = rng.normal(size=n_rows)
    crp = np.exp(0.4 * age + 0.84**0.5 * rng.normal(size=n_rows))
    truth = pd.DataFrame(
        {"age": age, "crp": crp, "y": 0.5 * np.log(crp) + 0.3 * age + rng.normal(size=n_rows)}
    )
    table = truth.mask((rng.random(truth.shape) < blank_share) & (truth.columns != "age"))
    typed = table.assign(
        crp=table["crp"].map("{:.2f}".format, na_action="ignore").mask(table["crp"] < limit, f"<{limit}")
    )
    imputations = qstat.multiple_impute(
        typed, 10, censored=["crp"], random_state=run, n_jobs=1, progress=False
    )
    pooled = qstat.pool([_slope(filled) for filled in imputations]).loc["log_crp"]
    found = {"qstat": (pooled["estimate"], pooled["ci_low"], pooled["ci_high"])}
    halved = table.assign(crp=table["crp"].mask(table["crp"] < limit, limit / 2))
    for label, fit in (("half the limit", _slope(halved)), ("true values", _slope(truth))):
        found[label] = (fit.params["log_crp"], *fit.conf_int().loc["log_crp"])
    return found


def limits(options: argparse.Namespace) -> pd.DataFrame:
    """A slope of 0.5 on the logarithm of a log-normal column, 30% of which lies under its limit"""
    figures = {}
    for share in (0.0, 0.2):
        runs = [_limit_run(run, share) for run in range(options.runs)]
        for method in runs[0]:
            estimates, low, high = np.transpose([run[method] for run in runs])
            figures[f"{share:.0%}", method] = {
                "bias, %": 100 * (estimates.mean() / 0.5 - 1),
                "coverage, %": 100 * np.mean((low < 0.5) & (high > 0.5)),
                "width": np.mean(high - low),
            }
    return pd.DataFrame(figures).T.rename_axis(["blanks", "method"])


if __name__ == "__main__":
    parser = parser_for(__doc__)
    parser.add_argument("--runs", type=int, default=500, help="for limits")
    parser.add_argument("--tables", type=int, default=200, help="for invented")
    run_parts(parser, [real, third, invented, cost, limits])
