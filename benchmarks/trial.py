"""Trials: a real one beside rbmi's results, rejections of a true null, and the bias of stated analyses."""

import argparse
from time import process_time
from typing import Any

import numpy as np
import pandas as pd

import qstat
import rbridge
from benchmarks.common import once, parser_for, run_parts
from benchmarks.studies import STUDIES
from benchmarks.tables import Source, read
from qstat.arrays import Floats
from qstat.inference.reference_based import STRATEGIES

# The effect at the last visit under rbmi's model of this trial.
RBMI = dict(zip(STRATEGIES, (-2.802, -2.126, -2.371, -2.449), strict=True))


def covariance_analysis(outcomes: Floats, treated: Any, baseline: Any) -> pd.Series:
    """The pooled effect of the arm, from (imputations, patients) outcomes."""
    design = np.column_stack([treated, baseline, np.ones(len(treated))])
    coefficients, squares, *_ = np.linalg.lstsq(design, outcomes.T, rcond=None)
    df = len(design) - design.shape[1]
    variances = squares / df * np.linalg.inv(design.T @ design)[0, 0]
    return qstat.pool(coefficients[0], variances, df_complete=df).iloc[0]


def _antidepressant_tables(raw: pd.DataFrame, strategy: str, **options: Any) -> list[pd.DataFrame]:
    """From the raw file to 1,000 filled tables."""
    layout = {"clusters": "PATIENT", "time": "VISIT"}
    trial = {"by": "THERAPY", "outcome": "CHANGE", "reference": "PLACEBO", "strategy": strategy}
    visits = qstat.expand_visits(raw, **layout)
    return list(
        qstat.multiple_impute(visits, 1000, random_state=0, progress=False, **layout, **trial, **options)
    )


def antidepressant(options: argparse.Namespace) -> pd.DataFrame:
    """The antidepressant trial's effect at visit 7, with m = 1,000"""
    raw, rows = read(Source("antidepressant.csv"), options.data), {}

    def effect(tables: list[pd.DataFrame]) -> pd.Series:
        last = tables[0][is_last := tables[0]["VISIT"] == 7]
        outcomes = np.array([table["CHANGE"][is_last] for table in tables])
        return covariance_analysis(outcomes, last["THERAPY"] == "DRUG", last["BASVAL"])

    for strategy, published in RBMI.items():
        unnamed = effect(_antidepressant_tables(raw, strategy))
        started = process_time()
        tables = _antidepressant_tables(raw, strategy, predictors={"CHANGE": ["BASVAL"]})
        spent, found = process_time() - started, effect(tables)
        rows[strategy] = {
            "qstat": f"{found['estimate']:.3f}",
            "rbmi": f"{published:.3f}",
            "standard error": found["std_error"],
            "with every baseline column": f"{unnamed['estimate']:.3f}",
            "CPU seconds": spent,
        }
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("strategy")


def speed(options: argparse.Namespace) -> pd.DataFrame:
    """Seconds for 1,000 imputations of the antidepressant trial. mice has the wide table, and its defaults."""
    raw = read(Source("antidepressant.csv"), options.data)
    wide = raw.pivot(index=["PATIENT", "THERAPY", "BASVAL"], columns="VISIT", values="CHANGE").add_prefix(
        "visit"
    )
    mice = rbridge.Mice("pmm", m=1000, n_jobs=options.threads)
    mice.prepare()
    mice.multiple_impute(wide.reset_index().drop(columns="PATIENT"))
    times = {"mice": rbridge.last_seconds()}
    _antidepressant_tables(raw, "mar")
    for strategy in STRATEGIES:
        times[strategy] = once(
            lambda s=strategy: _antidepressant_tables(raw, s, predictors={"CHANGE": ["BASVAL"]})
        )
    return pd.Series(times).rename_axis("method").to_frame("seconds")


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
    """Trials with no effect in which the 5% test rejects, with m = 20"""
    effects: dict[str, list[pd.Series]] = {strategy: [] for strategy in STRATEGIES}
    for run in range(options.runs):
        rng = np.random.default_rng(run)
        outcomes, treated, baseline = null_trial(rng)
        visits = ["first", "second", "third", "last"]
        table = pd.DataFrame(outcomes, columns=visits).assign(arm=treated, baseline=baseline)
        trial = {"by": "arm", "outcome": visits, "reference": 0, "predictors": {"last": ["baseline"]}}
        for strategy, found in effects.items():
            tables = qstat.multiple_impute(table, 20, strategy=strategy, random_state=run, **trial)
            found.append(covariance_analysis(np.array([each["last"] for each in tables]), treated, baseline))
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


def _bias_and_coverage(options: argparse.Namespace, *, is_stated: bool) -> pd.DataFrame:
    rows = {}
    for name in options.studies:
        study, runs = STUDIES[name], []
        for run in range(options.runs):
            complete, table = study.simulate(np.random.default_rng(run))
            given = study.options if is_stated else {}
            tables = qstat.multiple_impute(table, 10, random_state=run, n_jobs=1, progress=False, **given)
            own = study.fit(complete)
            runs.append([*qstat.pool(map(study.fit, tables)).iloc[-1][["estimate", "ci_low", "ci_high"]]])
            runs[-1] += [own.params[-1], *np.asarray(own.conf_int())[-1]]
        estimate, low, high, own_estimate, own_low, own_high = np.transpose(runs)
        rows[name] = {
            "bias, %": 100 * (estimate.mean() - 1),
            "its Monte Carlo error": 100 * estimate.std() / len(runs) ** 0.5,
            "coverage, %": 100 * np.mean((low < 1) & (high > 1)),
            "complete data: bias, %": 100 * (own_estimate.mean() - 1),
            "complete data: coverage, %": 100 * np.mean((own_low < 1) & (own_high > 1)),
        }
    return pd.DataFrame(rows).T.rename_axis("study")


def stated(options: argparse.Namespace) -> pd.DataFrame:
    """A coefficient of 1, with `analysis` or `survival`, and m = 10"""
    return _bias_and_coverage(options, is_stated=True)


def unstated(options: argparse.Namespace) -> pd.DataFrame:
    """A coefficient of 1, by default, with m = 10"""
    return _bias_and_coverage(options, is_stated=False)


if __name__ == "__main__":
    parser = parser_for(__doc__, threads=1)
    parser.add_argument("--runs", type=int, default=500)
    parser.add_argument("--studies", nargs="+", choices=STUDIES, default=list(STUDIES))
    run_parts(parser, [antidepressant, speed, null, stated, unstated])
