"""Real tables as populations: sample one, hide cells, and compare the pooled fit with the population's own."""

import argparse
import warnings
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from formulaic import Formula
from joblib import Parallel, delayed
from scipy.special import expit

import qstat
import rbridge
from benchmarks.common import parser_for, show
from benchmarks.tables import Source, read

N_ROWS, SHARE = 600, 0.3


@dataclass(frozen=True)
class Population:
    source: Source
    formula: str  # linear, with robust standard errors
    complete: str  # Other columns that are never hidden. The first two make blanks likelier.
    panels: str  # Columns to hide, with a bar between panels.
    held_out: bool = False


POPULATIONS = {
    "nhanes": Population(
        Source("nhanes_adults.csv"),
        "BPSysAve ~ Age + Gender + BMI + TotChol + BPDiaAve + Poverty",
        "Age Pulse Gender Race1 Education MaritalStatus HomeOwn Work Height Diabetes HealthGen SleepHrsNight "
        "PhysActive Smoke100 SleepTrouble",
        "BPSysAve BPDiaAve | BMI Weight | TotChol DirectChol | Poverty",
    ),
    "physionet": Population(
        Source("physionet2012_a.csv"),
        "SOFA ~ Age + GCS_last + HR_median + HCO3_last + Platelets_last",
        "SAPS-I Age Gender CCU CSRU SICU Temp_median Na_last K_last",
        "GCS_first GCS_last | HR_median HR_last | HCO3_first HCO3_last Platelets_last | SOFA",
    ),
    "rotterdam": Population(
        Source("survival::rotterdam"),
        "nodes ~ age + size + grade + hormon + chemo",
        "year rtime age meno recur death dtime",
        "nodes size grade | hormon chemo | er pgr",
    ),
    "wage": Population(
        Source("ISLR::Wage"),
        "logwage ~ age + education + jobclass + health",
        "age year maritl race",
        "logwage health_ins | education jobclass | health",
    ),
    "computers": Population(
        Source("Ecdat::Computers"),
        "price ~ speed + hd + ram + screen + premium + trend",
        "trend ads multi premium",
        "hd ram | speed screen cd | price",
        held_out=True,
    ),
    "credit": Population(
        Source("modeldata::credit_data"),
        "Amount ~ Age + Income + Time + Expenses + Records + Status",
        "Age Seniority Marital Job Home Status",
        "Amount Time | Income Expenses | Records",
        held_out=True,
    ),
}


def rows_of(population: Population, folder: Path | None) -> pd.DataFrame:
    names = f"{population.complete} {population.panels}".replace("|", "").split()
    return read(population.source, folder)[names].dropna().reset_index(drop=True)


def hidden(
    population: Population, table: pd.DataFrame, together: bool, rng: np.random.Generator
) -> pd.DataFrame:
    """The odds of a blank change by a factor of e for each SD in the ranks of a complete column."""
    panels, holed = [panel.split() for panel in population.panels.split("|")], table.copy()
    for number, names in enumerate(panels if together else [[name] for panel in panels for name in panel]):
        ranks = table[population.complete.split()[number % 2]].rank()
        chance = expit((-1) ** (number // 2) * (ranks - ranks.mean()) / ranks.std() - 1)
        holed.loc[rng.random(len(table)) < chance * SHARE / chance.mean(), names] = np.nan
    return holed


class Analysis:
    """Least squares with HC1 variances. A category's terms are its levels after the first."""

    def __init__(self, formula: str, rows: pd.DataFrame) -> None:
        parsed = Formula(formula)
        self.outcome, names = str(parsed.lhs), [str(term) for term in parsed.rhs][1:]
        self.terms = [
            (name, level)
            for name in names
            for level in (rows[name].cat.categories[1:] if rows[name].dtype == "category" else [None])
        ]

    def fit(self, table: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        columns = [table[name] if level is None else table[name] == level for name, level in self.terms]
        X, y = (
            np.column_stack([np.ones(len(table)), *columns]).astype(float),
            table[self.outcome].to_numpy(float),
        )
        influence = np.linalg.pinv(X)
        slopes = influence @ y
        variances = influence**2 @ (y - X @ slopes) ** 2 * len(X) / (len(X) - X.shape[1])
        return slopes[1:], variances[1:]


def one_run(
    population: Population, rows: pd.DataFrame, together: bool, method: str, m: int, run: int
) -> np.ndarray:
    """For each term: the complete sample's estimate and error, then the pooled estimate, error and interval."""
    warnings.simplefilter("ignore")
    rng, analysis = np.random.default_rng(run), Analysis(population.formula, rows)
    sample = rows.iloc[rng.integers(len(rows), size=N_ROWS)].reset_index(drop=True)
    holed = hidden(population, sample, together, rng)
    if method == "qstat":
        tables = list(qstat.multiple_impute(holed, m, random_state=run, n_jobs=1, progress=False))
    else:
        tables = rbridge.Mice(method, m=m, random_state=run, n_jobs=1).multiple_impute(holed)
    estimates, variances = np.transpose([analysis.fit(table) for table in tables], (1, 0, 2))
    pooled = qstat.pool(estimates, variances, df_complete=N_ROWS - 1 - len(analysis.terms))
    slopes, own = analysis.fit(sample)
    return np.array([slopes, own**0.5, *pooled[["estimate", "std_error", "ci_low", "ci_high"]].to_numpy().T])


def study(name: str, together: bool, method: str, options: argparse.Namespace) -> pd.DataFrame:
    population = POPULATIONS[name]
    rows = rows_of(population, options.data)
    analysis, n_runs = (
        Analysis(population.formula, rows),
        options.runs if method == "qstat" else options.peer_runs,
    )
    work = delayed(partial(one_run, population, rows, together, method, options.m))
    runs = np.stack(Parallel(options.threads)(work(run) for run in range(n_runs)), axis=1)
    (complete, own_error, estimate, error, low, high), truth = runs, analysis.fit(rows)[0]
    figures = {
        "bias": (estimate - truth).mean(axis=0) / error.mean(axis=0),
        "bias from complete": (estimate - complete).mean(axis=0) / error.mean(axis=0),
        "coverage": 100 * ((low < truth) & (truth < high)).mean(axis=0),
        "complete coverage": 100 * (np.abs(complete - truth) < 1.964 * own_error).mean(axis=0),
    }
    terms = [term if level is None else f"{term}={level}" for term, level in analysis.terms]
    mask = "panels" if together else "singly"
    return pd.DataFrame({"population": name, "hidden": mask, "method": method, "term": terms, **figures})


def summary(terms: pd.DataFrame) -> pd.Series:
    coverage = terms["coverage"]
    covers = coverage.between(93, 97) | ((coverage - terms["complete coverage"]).abs() <= 1.5)
    return pd.Series(
        {
            "largest bias, SE": terms["bias"].abs().max(),
            "coverage, %": f"{coverage.min():.1f}–{coverage.max():.1f}",
            "terms that meet both": f"{(covers & (terms['bias'].abs() < 0.2)).sum()} of {len(terms)}",
        }
    )


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--populations", nargs="+", choices=POPULATIONS, default=list(POPULATIONS))
    parser.add_argument("--methods", nargs="+", choices=("qstat", "pmm"), default=["qstat", "pmm"])
    parser.add_argument("--runs", type=int, default=500)
    parser.add_argument("--peer-runs", type=int, default=100)
    parser.add_argument("--m", type=int, default=5)
    parser.add_argument(
        "--results", type=Path, help="a CSV that keeps every figure; new ones replace their rows"
    )
    options = parser.parse_args()
    parts = [pd.read_csv(options.results)] if options.results and options.results.exists() else []
    for name, together, method in product(options.populations, (False, True), options.methods):
        parts.append(study(name, together, method, options))
        results = pd.concat(parts).drop_duplicates(["population", "hidden", "method", "term"], keep="last")
        if options.results:
            results.to_csv(options.results, index=False)
    show("Each term. Bias is in pooled standard errors", results.reset_index(drop=True))
    show("In short", results.groupby(["population", "hidden", "method"], sort=False).apply(summary))


if __name__ == "__main__":
    main()
