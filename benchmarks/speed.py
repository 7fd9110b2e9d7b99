"""Time each part of imputation beside its peer, with equal threads."""

import argparse
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from sklearn import ensemble
from sklearn.datasets import make_classification, make_friedman1
from sklearn.impute import IterativeImputer

import qstat
from benchmarks.common import parser_for, run_parts, seconds
from benchmarks.interfaces import run
from benchmarks.peers import miceforest_kernel, miceforest_new_rows
from benchmarks.tables import SOURCES, read
from qstat.compare import hide

_MISSFOREST = """
a <- commandArgs(TRUE); d <- read.csv(a[1], stringsAsFactors = TRUE)
write.csv(missForest::missForest(d, num.threads = as.integer(a[3]))$ximp, a[2], row.names = FALSE)
"""


def versus(rows: dict[str, tuple[float, float]], unit: float = 1.0) -> pd.DataFrame:
    table = pd.DataFrame(rows, ["ours", "peer"]).T.rename_axis("case") / unit
    return table.assign(ratio=table["peer"] / table["ours"])


def draws(options: argparse.Namespace) -> pd.DataFrame:
    """Microseconds a 150 × 14 DPP draw, out of 2,000 from one matrix, beside DPPy"""
    from dppy.finite_dpps import FiniteDPP

    X, rng = np.random.default_rng(0).normal(size=(150, 14)), np.random.RandomState(0)

    def peer() -> None:
        process = FiniteDPP("correlation", projection=True, K_eig_dec=(np.ones(14), np.linalg.qr(X)[0]))
        for _ in range(2000):
            process.sample_exact(mode="GS", random_state=rng)

    qstat.dpp.sample(X)
    return versus({"draw": (seconds(lambda: qstat.dpp.sample(X, n_samples=2000)), seconds(peer, 2))}, 2000e-6)


def _chained_forests(X: Any, rounds: int, threads: int) -> None:
    forest = ensemble.RandomForestRegressor(10, n_jobs=threads, random_state=0)
    IterativeImputer(forest, max_iter=rounds, tol=0).fit_transform(X)


def _synthetic(n_columns: int) -> Any:
    return hide(qstat.datasets.synthetic(2000, n_columns).drop(columns="outcome"), random_state=0).table


def paper(options: argparse.Namespace) -> pd.DataFrame:
    """Seconds for the paper's 10 rounds on 2,000 × 25, beside IterativeImputer over a 10-tree forest"""
    table, rows = _synthetic(25), {}
    peer = seconds(lambda: _chained_forests(table, 10, options.threads))
    for method in ("detdpp-missforest", "dpp-missforest", "detdpp-mice", "dpp-mice"):
        settings = {"method": method, "preset": "paper", "n_jobs": options.threads, "progress": False}
        qstat.impute(table[:200], max_iter=1, **settings)
        rows[method] = seconds(lambda settings=settings: qstat.impute(table, **settings), 2), peer
    return versus(rows)


def hard_case(options: argparse.Namespace) -> pd.DataFrame:
    """Seconds a round of the paper's DPP-MICE on 2,000 × 200 in batches of 400, beside the same peer"""
    table = _synthetic(200)
    settings = {
        "preset": "paper",
        "batch_size": 400,
        "max_iter": 1,
        "n_jobs": options.threads,
        "progress": False,
    }
    qstat.impute(table.iloc[:200, :5], "dpp-mice", **settings)
    ours = seconds(lambda: qstat.impute(table, "dpp-mice", **settings))
    return versus({"round": (ours, seconds(lambda: _chained_forests(table, 1, options.threads)))})


def new_rows(options: argparse.Namespace) -> pd.DataFrame:
    """Milliseconds to fill new NHANES rows after fitting on 3,000, beside miceforest"""
    table = hide(read(SOURCES["nhanes"], options.data).sample(4000, random_state=0), random_state=0).table
    model = qstat.DPPMissForest(n_jobs=options.threads, progress=False).fit(table[:3000])
    kernel, rows = miceforest_kernel(table[:3000], options.threads, for_new_rows=True), {}
    for size in (1, 1000):
        new = table[3000 : 3000 + size]
        rows[f"{size} rows"] = (
            seconds(lambda new=new: model.transform(new)),
            seconds(lambda new=new: miceforest_new_rows(kernel, new)),
        )
    return versus(rows, 1e-3)


def forests(options: argparse.Namespace) -> pd.DataFrame:
    """Seconds to fit 100 trees and predict, beside scikit-learn's random forest, with held-out R² or accuracy"""
    cases = {
        "regression, 500 × 10": make_friedman1(1000, 10, noise=1, random_state=0),
        "regression, 10,000 × 20": make_friedman1(20_000, 20, noise=1, random_state=0),
        "3 classes, 10,000 × 20": make_classification(
            20_000, 20, n_informative=10, n_classes=3, random_state=0
        ),
        "2 classes, 2,000 × 300": make_classification(4000, 300, n_informative=20, random_state=0),
    }
    times, scores = {}, {}
    for name, (X, y) in cases.items():
        kinds = (qstat.DPPForestRegressor, ensemble.RandomForestRegressor)
        if "classes" in name:
            kinds = (qstat.DPPForestClassifier, ensemble.RandomForestClassifier)
        models = [kind(n_jobs=options.threads, random_state=0) for kind in kinds]
        models[0].fit(X[:50], y[:50]).predict(X[:50])
        times[name] = tuple(
            seconds(lambda m=m, X=X, y=y: m.fit(X[::2], y[::2]).predict(X[1::2])) for m in models
        )
        scores[name] = [model.score(X[1::2], y[1::2]) for model in models]
    return versus(times).join(pd.DataFrame(scores, ["our score", "peer's score"]).T)


def whole_process(options: argparse.Namespace) -> pd.DataFrame:
    """Seconds for `qstatkit impute` from start to exit, beside an Rscript that runs missForest"""
    source, threads = (options.data / "pbc.csv").resolve(), options.threads
    with TemporaryDirectory() as folder:
        commands = (
            ("qstatkit", "impute", source, "-o", f"{folder}/ours.csv", "--threads", threads),
            ("Rscript", "-e", _MISSFOREST.strip().replace("\n", ";"), source, f"{folder}/r.csv", threads),
        )
        run(*commands[0])
        times = [seconds(lambda command=command: run(*command), 6) for command in commands]
    return versus({"pbc.csv": (times[0], times[1])})


if __name__ == "__main__":
    run_parts(parser_for(__doc__), [draws, paper, hard_case, new_rows, forests, whole_process])
