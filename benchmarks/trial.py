"""Reference-based imputation: a real trial beside rbmi's results, and rejections of a true null."""

import argparse
from time import process_time

import numpy as np
import pandas as pd

import qstat
from benchmarks.common import parser_for, run_parts
from benchmarks.tables import Source, read
from qstat.arrays import Floats
from qstat.inference.reference_based import STRATEGIES, draw_outcomes

# The effect at the last visit under rbmi's model of this trial.
RBMI = dict(zip(STRATEGIES, (-2.802, -2.126, -2.371, -2.449), strict=True))


def last_visit_effect(outcomes: Floats, draws: Floats, treated: Floats, baseline: Floats) -> pd.Series:
    """The pooled analysis of covariance."""
    filled = np.tile(outcomes, (len(draws), 1, 1))
    filled[:, np.isnan(outcomes)] = draws
    design = np.column_stack([treated, baseline, np.ones(len(treated))])
    coefficients, squares, *_ = np.linalg.lstsq(design, filled[..., -1].T, rcond=None)
    df = len(design) - design.shape[1]
    variances = squares / df * np.linalg.inv(design.T @ design)[0, 0]
    return qstat.pool(coefficients[0], variances, df_complete=df).iloc[0]


def antidepressant(options: argparse.Namespace) -> pd.DataFrame:
    """The antidepressant trial's effect at visit 7, with m = 1,000"""
    long = read(Source("antidepressant.csv"), options.data)
    outcomes = long.pivot(index="PATIENT", columns="VISIT", values="CHANGE").to_numpy()
    patients = long.groupby("PATIENT").first()
    treated, baseline = (patients["THERAPY"] == "DRUG").to_numpy(), patients[["BASVAL"]].to_numpy()
    rows = {}
    for strategy, published in RBMI.items():
        started = process_time()
        draws = draw_outcomes(outcomes, baseline, treated, False, strategy, 1000, 0)
        spent = process_time() - started
        effect = last_visit_effect(outcomes, draws, treated, baseline)
        rows[strategy] = {
            "qstat": f"{effect['estimate']:.3f}",
            "rbmi": f"{published:.3f}",
            "standard error": effect["std_error"],
            "CPU seconds of the draws": spent,
        }
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("strategy")


def null_trial(rng: np.random.Generator, n_patients: int = 200) -> tuple[Floats, Floats, Floats]:
    """Four visits and no effect. Patients who do badly drop out, more so on treatment, and 5% skip a visit."""
    treated, baseline = np.arange(n_patients) % 2, rng.normal(size=(n_patients, 1))
    outcomes = 0.5 * baseline + rng.normal(size=(n_patients, 4)).cumsum(axis=1)
    leaves = rng.logistic(size=(n_patients, 3)) < 0.5 * outcomes[:, :3] + 0.5 * treated[:, None] - 2.4
    outcomes[:, 1:][np.logical_or.accumulate(leaves, axis=1)] = np.nan
    # A skipped visit is one that did not decide on dropout, which keeps the blanks missing at random.
    skipped = (rng.random((n_patients, 3)) < 0.05) & np.isfinite(outcomes[:, 1:])
    outcomes[:, :3][skipped] = np.nan
    return outcomes, treated, baseline


def null(options: argparse.Namespace) -> pd.DataFrame:
    """Trials with no effect in which the 5% test rejects, with m = 50"""
    effects: dict[str, list[pd.Series]] = {strategy: [] for strategy in STRATEGIES}
    for run in range(options.runs):
        rng = np.random.default_rng(run)
        outcomes, treated, baseline = null_trial(rng)
        seed = int(rng.integers(2**32))
        for strategy, found in effects.items():
            draws = draw_outcomes(outcomes, baseline, treated, 0, strategy, 50, seed)
            found.append(last_visit_effect(outcomes, draws, treated, baseline))
    rows = {
        strategy: {
            "rejected, %": 100 * (runs["p_value"] < 0.05).mean(),
            "mean estimate": runs["estimate"].mean(),
            "its spread": runs["estimate"].std(),
            "mean standard error": runs["std_error"].mean(),
        }
        for strategy, runs in zip(effects, map(pd.DataFrame, effects.values()), strict=True)
    }
    return pd.DataFrame(rows).T.rename_axis("strategy")


if __name__ == "__main__":
    parser = parser_for(__doc__, threads=1)
    parser.add_argument("--runs", type=int, default=500)
    run_parts(parser, [antidepressant, null])
