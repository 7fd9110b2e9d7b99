"""Hide a fifth of each table's cells, and print each imputer's error and time beside missForest's."""

import argparse
import sys
from pathlib import Path
from typing import Any

import pandas as pd

import qstat
from benchmarks.common import parser_for, show
from benchmarks.peers import miceforest_tables
from benchmarks.tables import SOURCES, read, with_means

OURS, REFERENCE = "qstat", "missForest"
_KEYS = ["table", "mechanism", "method"]
_TITLES = {
    "rmse": "RMSE of hidden numbers, over missForest's",
    "wrong_categories": "Wrong categories, over missForest's",
}


def methods(threads: int) -> dict[str, Any]:
    return {
        OURS: "detdpp-missforest",  # the estimator, which keeps patients out of its model
        "impute": lambda table: qstat.impute(table, n_jobs=threads, progress=False),
        "best": lambda table: qstat.impute(table, effort="best", n_jobs=threads, progress=False),
        "dpp": "dpp-missforest",
        "bootstrap": qstat.DPPMissForest(sampler="bootstrap"),
        "paper": qstat.DPPMissForest.paper(),
        REFERENCE: "missForest",
        "miceforest": lambda table: miceforest_tables(table, threads)[0],
        "IterativeImputer": "IterativeImputer",
        "KNNImputer": "KNNImputer",
    }


def measure(name: str, mechanism: str, options: argparse.Namespace) -> pd.DataFrame:
    table = read(SOURCES[name], options.data)
    chosen = {label: method for label, method in methods(options.threads).items() if label in options.methods}
    # Small tables get several masks, since a single one decides little.
    repeats = max(1, min(5, 2000 // len(table)))
    comparison = qstat.compare_imputers(
        table, methods=chosen, mechanism=mechanism, n_repeats=repeats, n_jobs=options.threads, progress=False
    )
    for method, note in comparison.notes.items():
        print(f"{name}, {mechanism}, {method}: {note}", file=sys.stderr)
    return comparison.table.assign(table=name, mechanism=mechanism)


def report(results: pd.DataFrame) -> None:
    order = list(dict.fromkeys(results["method"]))
    for mechanism, rows in results.groupby("mechanism", sort=False):
        means = rows.pivot_table("value", ["metric", "table"], "method").reindex(columns=order)
        for metric, title in _TITLES.items():
            if metric in means.index:
                ratios = means.loc[metric].div(means.loc[metric][REFERENCE], axis=0).drop(columns=REFERENCE)
                show(f"{title} ({mechanism})", with_means(ratios))
        times = means.loc["time"].drop(columns="mean fill")
        ratios = times.div(times[OURS], axis=0).assign(**{OURS: times[OURS] * 1000})
        show(f"Time: ours in ms, the rest over ours ({mechanism})", with_means(ratios))


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--tables", nargs="+", choices=SOURCES, default=list(SOURCES))
    parser.add_argument(
        "--mechanisms",
        nargs="+",
        choices=("MCAR", "MAR", "MNAR", "panels"),
        default=["MCAR", "MAR", "panels"],
    )
    parser.add_argument("--methods", nargs="+", choices=methods(1), default=list(methods(1)))
    parser.add_argument(
        "--results", type=Path, help="a CSV that keeps every figure; new ones replace their rows"
    )
    options = parser.parse_args()
    parts = [pd.read_csv(options.results)] if options.results and options.results.exists() else []
    for mechanism in options.mechanisms:
        for name in options.tables:
            parts.append(measure(name, mechanism, options))
            results = pd.concat(parts).drop_duplicates([*_KEYS, "repeat", "metric"], keep="last")
            if options.results:
                results.to_csv(options.results, index=False)
    if {OURS, REFERENCE} <= set(results["method"]):
        report(results)


if __name__ == "__main__":
    main()
