"""Bias, coverage and width of pooled 95% intervals in simulated studies, beside mice's pmm and rf."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import qstat
import rbridge
from benchmarks.common import parser_for, show
from benchmarks.designs import DESIGNS, Design, analyse

M = 20
METHODS = ("qstat", "pmm", "rf")


def imputations(method: str, table: pd.DataFrame, seed: int, threads: int) -> list[pd.DataFrame]:
    if method == "qstat":
        return list(qstat.multiple_impute(table, M, random_state=seed, n_jobs=threads, progress=False))
    # With one incomplete column, mice's later rounds only repeat its first.
    rounds = 1 if table.isna().any().sum() == 1 else 5
    return rbridge.Mice(method, m=M, maxit=rounds, random_state=seed, n_jobs=threads).multiple_impute(table)


def one_run(design: Design, method: str, run: int, threads: int) -> pd.DataFrame:
    table = design.simulate(np.random.default_rng(run))
    fits = [analyse(design, filled) for filled in imputations(method, table, run, threads)]
    estimates, variances = np.transpose(fits, (1, 0, 2))
    pooled = qstat.pool(estimates, variances, df_complete=len(table) - 1 - len(design.truth))
    truth, low, high = np.array(list(design.truth.values())), pooled["ci_low"], pooled["ci_high"]
    figures = {
        "bias, %": 100 * (pooled["estimate"] / truth - 1),
        "coverage, %": 100.0 * ((low < truth) & (truth < high)),
        "width": high - low,
    }
    return pd.DataFrame(figures).set_axis(pd.Index(list(design.truth), name="term"))


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--runs", type=int, default=500)
    parser.add_argument("--designs", nargs="+", choices=DESIGNS, default=list(DESIGNS))
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS)
    parser.add_argument(
        "--results", type=Path, help="a CSV that keeps every figure; new ones replace their rows"
    )
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    parts = [pd.read_csv(options.results)] if options.results and options.results.exists() else []
    for name in options.designs:
        for method in options.methods:
            runs = pd.concat(
                one_run(DESIGNS[name], method, run, options.threads) for run in range(options.runs)
            )
            means = runs.groupby("term", sort=False).mean().reset_index()
            parts.append(means.assign(design=name, method=method, runs=options.runs))
            results = pd.concat(parts).drop_duplicates(["design", "method", "term"], keep="last")
            if options.results:
                results.to_csv(options.results, index=False)
    cells = results.apply(
        lambda row: "{:.1f} / {:.1f} / {:.3f}".format(*row[["bias, %", "coverage, %", "width"]]), axis=1
    )
    table = results.assign(cell=cells).pivot_table("cell", ["design", "term"], "method", "first", sort=False)
    show("Bias in % / coverage in % / mean width", table)
    show("Runs", results.pivot_table("runs", "design", "method", "first", sort=False))


if __name__ == "__main__":
    main()
