"""What rbridge adds to R's own time on a mixed table of 100,000 rows, once the worker is up."""

import argparse
import sys
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd

import rbridge
from benchmarks.common import parser_for, run_parts


def mixed_table(n_rows: int) -> tuple[pd.DataFrame, np.ndarray]:
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(n_rows, 16)) + rng.normal(size=(n_rows, 1))).add_prefix("x ")
    for number in range(4):
        table[f"group {number}"] = rng.choice(list("abcd"), n_rows)
    return table, rng.poisson(np.exp(0.5 + 0.2 * table["x 0"] - 0.1 * table["x 1"]))


def measure(model: Any, table: pd.DataFrame, outcome: np.ndarray) -> tuple[float, float]:
    """R's seconds and the caller's, for `fit_transform`, or for `fit` and `predict`."""
    if hasattr(model, "predict"):
        steps = [lambda: model.fit(table, outcome), lambda: model.predict(table)]
    else:
        holed = table.mask(np.random.default_rng(1).random(table.shape) < 0.1)
        steps = [lambda: model.fit_transform(holed)]
    model.prepare()
    in_r, started = 0.0, perf_counter()
    for step in steps:
        step()
        in_r += rbridge.last_seconds()
    return in_r, perf_counter() - started


def added(options: argparse.Namespace) -> pd.DataFrame:
    """Seconds, from the median run of as many as fit in twenty seconds"""
    # Fewer trees and rounds than the defaults shorten R's time, which makes the bridge's share larger.
    models = {
        "glm, Poisson": rbridge.PoissonGLM(),
        "glm, Tweedie": rbridge.TweedieGLM(),
        "lasso": rbridge.Lasso2(),
        "dglars": rbridge.DGLARS(),
        "mboost, 100 steps, no tuning": rbridge.MBoost(mstop=100, folds=None),
        "ranger, 10 trees": rbridge.Ranger(num_trees=10),
        "BART, 20 trees, 100 draws": rbridge.BART(ntree=20, ndpost=100, nskip=20),
        "mice pmm, 1 round": rbridge.Mice(maxit=1),
        "missForest, 1 round, 2 trees": rbridge.MissForest(maxiter=1, ntree=2),
        "miceRanger, 1 round, 2 trees": rbridge.MiceRanger(maxiter=1, num_trees=2),
    }
    table, outcome = mixed_table(options.rows)
    rows = {}
    for name, model in models.items():
        model.set_params(random_state=0, n_jobs=options.threads)
        if None in rbridge.versions(*model.packages()).values():
            print(f"{name} is not installed.", file=sys.stderr)
            continue
        runs: list[tuple[float, float]] = []
        while sum(total for _, total in runs) < 20:
            runs.append(measure(model, table, outcome))
        in_r, total = sorted(runs, key=lambda run: run[1] / run[0])[len(runs) // 2]
        rows[name] = {
            "in R": in_r,
            "from Python": total,
            "added": f"{total / in_r - 1:.1%}",
            "runs": len(runs),
        }
    return pd.DataFrame.from_dict(rows, "index").rename_axis("model")


if __name__ == "__main__":
    parser = parser_for(__doc__, threads=1)
    parser.add_argument("--rows", type=int, default=100_000)
    run_parts(parser, [added])
