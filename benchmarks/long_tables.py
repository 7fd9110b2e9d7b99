"""Long and clustered tables: error, coverage, time and growth. The peers need R with mice, pan, jomo and lme4."""

import argparse
import subprocess
import tempfile
import tracemalloc
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from time import process_time
from typing import Any

import numpy as np
import pandas as pd

import qstat
from benchmarks.common import geometric_mean, parser_for, run_parts
from benchmarks.long_sources import LONG_SOURCES, hidden, read
from benchmarks.long_studies import STUDIES, Study
from qstat.compare import rmse, wrong_categories
from qstat.compare.encoding import typical_values
from qstat.compare.visits import CARRIED, CLUSTER_MEAN, INTERPOLATED, Long, OwnValues

QUIET: dict[str, Any] = {"progress": False, "n_jobs": 1}


def cpu_seconds(work: Callable[[], Any], repeats: int = 5) -> float:
    """The least of several runs."""
    times = []
    for _ in range(repeats):
        started = process_time()
        work()
        times.append(process_time() - started)
    return min(times)


def accuracy(options: argparse.Namespace) -> pd.DataFrame:
    """Error in column SDs and the share of wrong categories, with a fifth of the cells hidden"""
    rows = {}
    for name, source in LONG_SOURCES.items():
        table, scores = read(source), []
        truth = table.drop(columns=source.patient)
        constants = truth.columns[table.groupby(source.patient)[truth.columns].nunique().max() == 1]
        # A small table gets more masks, so that each score rests on about as many cells.
        for seed in range(100, 100 + max(5, 10_000 // len(table))):
            holed = hidden(table, source, seed)
            cells = (holed.isna() & table.notna())[truth.columns].to_numpy()
            long = Long.find(holed, source.patient, source.time or False, None, None)
            ours, flat = (qstat.impute(holed, clusters=given, **QUIET) for given in ("auto", False))
            line, carried = (
                OwnValues(long, rule if source.time else CLUSTER_MEAN).fit_transform(holed[truth.columns])
                for rule in (INTERPOLATED, CARRIED)
            )
            # A found rule may leave a cell blank, which then scores as a mean fill.
            ours, flat = (
                each[truth.columns].fillna(typical_values(holed[truth.columns])) for each in (ours, flat)
            )
            scores.append(
                [
                    *(rmse(truth, filled, cells) for filled in (ours, flat, line)),
                    *(wrong_categories(truth, filled, cells) for filled in (ours, carried)),
                    (ours[constants].groupby(table[source.patient]).nunique() > 1).any(axis=1).sum(),
                ]
            )
        rows[name + " (held out)" * source.held_out] = np.mean(scores, axis=0)
    names = ["qstat", "as flat rows", "interpolated", "wrong categories", "carried forward", "contradictions"]
    result = pd.DataFrame(rows, names).T
    ratios = pd.DataFrame({f"over {peer}": result["qstat"] / result[peer] for peer in names[1:3]})
    held_out = ratios.index.str.endswith("(held out)")
    groups = {"**tuning**": ratios[~held_out], "**held out**": ratios[held_out], "**all**": ratios}
    means = pd.DataFrame({label: geometric_mean(group) for label, group in groups.items()}).T
    return pd.concat([result.join(ratios), means]).rename_axis("table")


def from_r(
    study: str, method: str, m: int, tables: Sequence[pd.DataFrame], *flags: str
) -> list[pd.DataFrame]:
    with tempfile.TemporaryDirectory() as folder:
        for run, table in enumerate(tables):
            table.to_csv(Path(folder, f"{run}.csv"), index=False)
        script = Path(__file__).with_name("long_peers.R")
        subprocess.run(["Rscript", script, study, method, str(m), folder, *flags], check=True)
        return [pd.read_csv(Path(folder, f"{run}.csv.out")) for run in range(len(tables))]


def _pooled(study: Study, tables: Sequence[pd.DataFrame]) -> list[float]:
    value, variance, df, icc = np.array([study.analyse(table) for table in tables]).T
    return [
        *qstat.pool(value, variance, df_complete=df[0]).iloc[0][["estimate", "ci_low", "ci_high"]],
        icc.mean(),
    ]


def _summary(study: Study, wholes: Sequence[pd.DataFrame], results: list[list[float]]) -> dict[str, Any]:
    value, low, high, icc = np.transpose(results)
    complete = np.array([study.analyse(whole) for whole in wholes[: len(results)]])
    shifts = 100 * (value - complete[:, 0]) / study.truth
    return {
        "runs": len(results),
        "bias, %": f"{100 * (value.mean() / study.truth - 1):+.1f}",
        "from the whole table's, %": f"{shifts.mean():+.1f} ± {shifts.std() / len(shifts) ** 0.5:.1f}",
        "coverage, %": f"{100 * np.mean((low < study.truth) & (study.truth < high)):.1f}",
        "ICC, less the whole table's": "–"
        if np.isnan(icc).any()
        else f"{np.mean(icc - complete[:, 3]):+.3f}",
    }


def coverage(options: argparse.Namespace) -> pd.DataFrame:
    """Simulated studies, with m = 10"""
    from scipy.stats import t

    rows = {}
    for name, study in STUDIES.items():
        wholes, holed = zip(
            *(study.simulate(np.random.default_rng(run)) for run in range(options.runs)), strict=True
        )
        results = {
            label: [
                _pooled(study, qstat.multiple_impute(table, 10, clusters=clusters, random_state=run, **QUIET))
                for run, table in enumerate(holed[:count])
            ]
            for label, clusters, count in (
                ("qstat", "auto", None),
                ("as flat rows", False, options.peer_runs),
            )
            if count != 0
        }
        some = holed[: options.peer_runs]
        for peer in ("2l.pan", "jomo") if some else ():
            stacks = from_r(name, peer, 10, some, "short chain")
            results[peer] = [
                _pooled(study, [own for _, own in each.groupby(each.index // len(some[0]))])
                for each in stacks
            ]
        if some:
            value, variance, df = (
                pd.concat(from_r(name, "lmer", 0, some))[["value", "variance", "df"]].to_numpy().T
            )
            half = t.ppf(0.975, df) * variance**0.5
            results["lmer, observed rows"] = np.column_stack(
                [value, value - half, value + half, value * np.nan]
            ).tolist()
        rows |= {(name, label): _summary(study, wholes, own) for label, own in results.items()}
    return pd.DataFrame(rows).T.rename_axis(["study", "method"])


def peers(options: argparse.Namespace) -> pd.DataFrame:
    """CPU seconds for 20 imputations of one simulated table, with each peer's default chain"""
    rows = {}
    for name, study in STUDIES.items():
        table = study.simulate(np.random.default_rng(0))[1]
        rows[name] = {
            label: cpu_seconds(partial(qstat.multiple_impute, table, clusters=clusters, **QUIET))
            for label, clusters in (("qstat", "auto"), ("as flat rows", False))
        } | {peer: from_r(name, peer, 20, [table])[0]["seconds"][0] for peer in ("2l.pan", "jomo")}
    return pd.DataFrame(rows).T.rename_axis("study")


def speed(options: argparse.Namespace) -> pd.DataFrame:
    """CPU time over that for the same table as flat rows"""
    rows = {}
    for name, source in LONG_SOURCES.items():
        table = hidden(read(source), source, 0)
        rows[name] = {
            label: np.divide(
                *(cpu_seconds(partial(work, table, clusters=c, **QUIET), 2) for c in ("auto", False))
            )
            for label, work in (
                ("impute", qstat.impute),
                ("multiple_impute", partial(qstat.multiple_impute, m=3)),
            )
        }
    return pd.DataFrame(rows).T.rename_axis("table")


def growth(options: argparse.Namespace) -> pd.DataFrame:
    """CPU seconds and peak megabytes, at ten times the patients and at ten times the visits"""
    rows, rng = {}, np.random.default_rng(0)
    for n_patients, n_visits in ((300, 10), (3000, 10), (300, 100)):
        walks = rng.normal(size=(n_patients, n_visits, 4)).cumsum(axis=1) + rng.normal(
            0, 5, (n_patients, 1, 4)
        )
        values = walks.reshape(-1, 4) @ np.triu(np.ones((4, 4)))
        table = pd.DataFrame(values, columns=list("abcd")).mask(rng.random(values.shape) < 0.2)
        table["id"], table["day"] = np.divmod(np.arange(len(table)), n_visits)
        rows[n_patients, n_visits] = row = {}
        for label, work in (("impute", qstat.impute), ("m = 5", partial(qstat.multiple_impute, m=5))):
            row[f"{label}, s"] = cpu_seconds(partial(work, table, **QUIET), 2)
            tracemalloc.start()
            work(table, **QUIET)
            row[f"{label}, MB"] = tracemalloc.get_traced_memory()[1] / 1e6
            tracemalloc.stop()
    return pd.DataFrame(rows).T.rename_axis(["patients", "visits"])


if __name__ == "__main__":
    parser = parser_for(__doc__, threads=1)
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--peer-runs", type=int, default=100, help="0 leaves the peers out of the studies")
    run_parts(parser, [accuracy, coverage, peers, speed, growth])
