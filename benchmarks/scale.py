"""Large and odd-shaped tables, none of which had a part in choosing the defaults."""

import argparse
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event, Thread
from time import perf_counter

import numpy as np
import pandas as pd
import psutil

import qstat
import rbridge
from benchmarks.common import run_parts, seconds
from qstat.compare import hide, rmse

_RARE_SHARE = 0.01
_FROM_R = """
a <- commandArgs(TRUE); d <- read.csv(a[1], stringsAsFactors = TRUE); invisible(qstat::dpp_impute(head(d, 50)))
cat(system.time(qstat::dpp_impute(d, threads = as.integer(a[2]), progress = FALSE))[["elapsed"]])
"""


def cohort(n_rows: int, n_columns: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Noisy, bent readings of six hidden traits, and which rows are of a rare group that reads otherwise."""
    model, rng = np.random.default_rng(0), np.random.default_rng(seed + 1)
    loadings, rare_loadings = model.normal(size=(2, 6, n_columns)) / np.sqrt(6)
    traits, rare = rng.normal(size=(n_rows, 6)), rng.random(n_rows) < _RARE_SHARE
    table = traits @ loadings
    table[rare] = traits[rare] @ rare_loadings + model.normal(size=n_columns)
    table[:, 1::3], table[:, 2::3] = np.exp(table[:, 1::3] / 2), np.abs(table[:, 2::3])
    table += rng.normal(0, 0.25, table.shape)
    return table, rare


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


def _shaped_tables() -> dict[str, tuple[pd.DataFrame, float]]:
    def frame(n_rows: int, n_columns: int) -> pd.DataFrame:
        return pd.DataFrame(cohort(n_rows, n_columns, seed=9)[0].round(3)).add_prefix("x")

    levels = frame(1500, 16)
    for j, name in enumerate(levels.columns[:12]):
        levels[name] = pd.qcut(levels[name], (3, 6, 12)[j % 3], labels=False).map("level {}".format)
    return {
        "small, 80 × 8": (frame(80, 8), 0.2),
        "tall, 30,000 × 6": (frame(30_000, 6), 0.2),
        "wide, 200 × 250": (frame(200, 250), 0.2),
        "70% blank, 2,000 × 40": (frame(2000, 40), 0.7),
        "12 categories, 1,500 × 16": (levels, 0.2),
    }


def shapes(options: argparse.Namespace) -> pd.DataFrame:
    """Seconds through each interface, beside missForest. The command line's include start-up and files"""
    rows, threads, tools = {}, options.threads, Path(sys.executable).parent
    for name, (truth, share) in _shaped_tables().items():
        hidden, peer = (
            hide(truth, share=share, random_state=0),
            rbridge.MissForest(n_jobs=threads, random_state=0),
        )
        theirs, ours = peer.fit_transform(hidden.table), qstat.impute(hidden.table, progress=False)
        row = {"missForest": rbridge.last_seconds()}
        row["Python"] = seconds(
            lambda table=hidden.table: qstat.impute(table, n_jobs=threads, progress=False)
        )
        with TemporaryDirectory() as folder:
            hidden.table.to_csv(path := f"{folder}/in.csv", index=False, na_rep="NA")
            command = [
                tools / "qstatkit",
                "impute",
                path,
                "-o",
                f"{folder}/out.csv",
                "--threads",
                str(threads),
            ]
            row["command line"] = seconds(
                lambda c=command: subprocess.run(c, check=True, capture_output=True)
            )
            if rbridge.versions("qstat")["qstat"]:
                script = [tools / "Rscript", "-e", _FROM_R.strip().replace("\n", ";"), path, str(threads)]
                row["R"] = float(subprocess.run(script, check=True, capture_output=True).stdout)
        errors = [rmse(hidden.truth, filled, hidden.cells) for filled in (ours, theirs)]
        rows[name] = row | {
            "speed-up": row["missForest"] / row["Python"],
            "RMSE ratio": errors[0] / errors[1],
        }
    return pd.DataFrame(rows).T.rename_axis("table")


if __name__ == "__main__":
    run_parts(__doc__, [growth, small_subsets, shapes])
