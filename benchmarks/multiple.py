"""Multiple imputation beside mice and miceforest: how like the truth its tables are, and its speed."""

import argparse

import numpy as np
import pandas as pd

import qstat
import rbridge
from benchmarks.common import geometric_mean, parser_for, run_parts, seconds
from benchmarks.peers import miceforest_tables
from benchmarks.tables import SOURCES, read, with_means
from qstat.compare import hide

_M, _PEERS = 5, ("pmm", "rf", "miceforest")


def distribution(options: argparse.Namespace) -> pd.DataFrame:
    """Energy distance between filled and true tables: ours over mice's"""
    ratios = {}
    for name, source in SOURCES.items():
        table = read(source, options.data)
        comparison = qstat.compare_imputers(
            table,
            methods=["dpp-mice", "mice-cart", "mice-rf"],
            mechanism="MCAR",
            n_repeats=max(1, min(5, 4000 // len(table))),
            n_jobs=options.threads,
            progress=False,
        )
        means = comparison.table.query("metric == 'energy_distance'").groupby("method")["value"].mean()
        ratios[name] = means["dpp-mice"] / means.reindex(["mice-cart", "mice-rf"])
    return with_means(pd.DataFrame(ratios).T)


def speed(options: argparse.Namespace) -> pd.DataFrame:
    """Time for five imputations of five rounds: ours in ms, the rest over ours"""
    threads, rows = options.threads, {}
    for name in ("pbc", "concrete", "synthetic", "auto", "credit"):
        table = hide(read(SOURCES[name], options.data), random_state=0).table
        qstat.multiple_impute(table[:100], 2, progress=False)
        ours = seconds(lambda table=table: qstat.multiple_impute(table, _M, n_jobs=threads, progress=False))
        rows[name] = {"qstat": 1000 * ours}
        for method in (peer for peer in options.peers if peer != "miceforest"):
            mice = rbridge.Mice(method, m=_M, n_jobs=threads)
            mice.prepare()
            mice.multiple_impute(table)
            rows[name][f"mice {method}"] = rbridge.last_seconds() / ours
        if "miceforest" in options.peers:
            rows[name]["miceforest"] = (
                seconds(lambda table=table: miceforest_tables(table, threads, _M)) / ours
            )
    table = pd.DataFrame(rows).T.rename_axis("table")
    table.loc["**all**"] = geometric_mean(table).where(table.columns != "qstat", np.nan)
    return table


if __name__ == "__main__":
    parser = parser_for(__doc__)
    parser.add_argument("--peers", nargs="+", choices=_PEERS, default=_PEERS, help="to time")
    run_parts(parser, [distribution, speed])
