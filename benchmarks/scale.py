"""Large tables: how time and memory grow, and what small subsets of rows do to the error."""

import argparse
from threading import Event, Thread
from time import perf_counter

import numpy as np
import pandas as pd
import psutil

import qstat
from benchmarks.cohorts import cohort
from benchmarks.common import parser_for, run_parts
from qstat.compare import rmse


def _with_blanks(table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    cells = np.random.default_rng(0).random(table.shape, np.float32) < 0.2
    return np.where(cells, np.nan, table), cells


def _watch_memory(sizes: list[int], done: Event) -> None:
    while not done.wait(0.02):
        sizes.append(psutil.Process().memory_info().rss)


def growth(options: argparse.Namespace) -> pd.DataFrame:
    """Tables of 50 columns with a fifth blank. Extra memory includes the filled copy"""
    qstat.impute(_with_blanks(cohort(300, 50)[0])[0], max_rows=200)
    rows = {}
    for n_rows in (100_000, 1_000_000):
        truth = cohort(n_rows, 50)[0]
        table, cells = _with_blanks(truth)
        sizes, done = [psutil.Process().memory_info().rss], Event()
        Thread(target=_watch_memory, args=(sizes, done)).start()
        started = perf_counter()
        filled = qstat.impute(table, n_jobs=options.threads, progress=False)
        elapsed = perf_counter() - started
        done.set()
        extra = (max(sizes) - sizes[0]) / table.nbytes
        rows[f"{n_rows:,}"] = {
            "seconds": elapsed,
            "extra memory / table": extra,
            "RMSE": rmse(truth, filled, cells),
        }
    return pd.DataFrame(rows).T.rename_axis("rows")


def small_subsets(options: argparse.Namespace) -> pd.DataFrame:
    """RMSE with DPP subsets over that with uniform ones, on 30,000 × 20: mean ± 2 SE over five tables"""
    rows = {}
    for batch_size in (8, 80, 400):
        ratios = []
        for seed in range(5):
            truth, rare = cohort(30_000, 20, seed)
            table, cells = _with_blanks(truth)
            tails = np.abs(truth - truth.mean(axis=0)) > 2.5 * truth.std(axis=0)
            groups = {"all": cells, "rare group": cells & rare[:, np.newaxis], "tails": cells & tails}
            errors = {}
            for sampler in ("deterministic", "dpp", "uniform"):
                settings = {"batch_size": batch_size, "random_state": seed, "n_jobs": options.threads}
                filled = qstat.impute(table, sampler=sampler, progress=False, **settings)
                errors[sampler] = {name: rmse(truth, filled, group) for name, group in groups.items()}
            frame = pd.DataFrame(errors)
            ratios.append(frame.drop(columns="uniform").div(frame["uniform"], axis=0).T)
        runs = pd.concat(ratios).groupby(level=0)
        for sampler, run in runs:
            rows[120_000 // batch_size, sampler] = run.agg(lambda r: f"{r.mean():.3f} ± {2 * r.sem():.3f}")
    return pd.DataFrame(rows).T.rename_axis(["rows a tree", "sampler"])


if __name__ == "__main__":
    run_parts(parser_for(__doc__), [growth, small_subsets])
