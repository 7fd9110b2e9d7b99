"""How well intervals and probabilities are calibrated, what they cost, and how long one patient takes."""

import argparse
from collections.abc import Iterator
from functools import partial
from time import process_time
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd

import qstat
from benchmarks.common import parser_for, run_parts
from benchmarks.tables import SOURCES, read
from qstat.compare.masking import Hidden, hide_cells
from qstat.compare.scores import interval_scores, or_own_quantiles
from qstat.imputation.calibration.step import Calibration
from qstat.imputation.uncertainty.tables import level_label

LEVEL, SHARE, DRAWS = 0.9, 0.2, 50
MECHANISMS = ("MCAR", "panels", "MAR")
_LEAST_ROWS = 2000  # A smaller table is hidden again, until its repeats have this many rows.
IMPUTERS = {"missforest": qstat.DPPMissForest, "mice": qstat.DPPMICE}
_measured: list[tuple[pd.DataFrame, pd.DataFrame]] = []  # Two parts share one run.


def trials(options: argparse.Namespace, name: str) -> Iterator[tuple[pd.DataFrame, Hidden]]:
    """The rows to fit on, and those to score: the same rows, or with --new-rows a third that the fit never saw."""
    truth = read(SOURCES[name], options.data)
    for mechanism in MECHANISMS:
        for seed in range(-(-_LEAST_ROWS // len(truth))):
            hidden = hide_cells(truth, mechanism, SHARE, None, seed)
            if options.new_rows:
                new = np.random.default_rng(seed).random(len(truth)) < 1 / 3
                yield truth[~new], Hidden._make(part[new] for part in hidden)
            else:
                yield hidden.table, hidden


def imputer_for(options: argparse.Namespace, name: str | None = None) -> Any:
    return IMPUTERS[name or options.imputer](random_state=0, n_jobs=options.threads, progress=False)


def scored(hidden: Hidden, low: pd.DataFrame, high: pd.DataFrame) -> pd.DataFrame:
    """A cell that a method leaves blank gets its column's own quantiles."""
    own, plain = (
        interval_scores(hidden.truth, *or_own_quantiles(ends, hidden.table, LEVEL), hidden.cells, LEVEL)
        for ends in ([low, high], [hidden.table] * 2)
    )
    return own.assign(plain=plain["score"].to_numpy())


def measured(options: argparse.Namespace) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A row a hidden number, and a row for each level of each hidden category."""
    if _measured:
        return _measured[0]
    numbers, levels = [], []
    for name in options.tables:
        for training, hidden in trials(options, name):
            imputer = imputer_for(options).fit(training)
            cells = scored(hidden, *imputer.predict_interval(hidden.table, LEVEL))
            blanks = hidden.table.isna().sum(axis=1).rank(pct=True, method="first").to_numpy()
            widths = cells["width"].rank(pct=True, method="first")
            numbers.append(cells.assign(table=name, blanks=blanks[cells.index], widths=widths.to_numpy()))
            chances = imputer.predict_proba(hidden.table)
            for column in imputer.model_.schema.modelled:
                rows = hidden.cells[:, hidden.table.columns.get_loc(column.name)]
                for level in column.levels:
                    chance = chances[level_label(column.name, level)][rows]
                    levels.append(
                        pd.DataFrame({"chance": chance, "true": hidden.truth[column.name][rows] == level})
                    )
    _measured.append((pd.concat(numbers, ignore_index=True), pd.concat(levels).dropna()))
    return _measured[0]


def coverage(options: argparse.Namespace) -> pd.DataFrame:
    """Percent of hidden numbers in their 90% intervals, and the interval score over that of own quantiles"""
    cells = measured(options)[0]
    groups = {
        "all cells": cells,
        "most blanks": cells.query("blanks > 0.8"),
        "narrowest": cells.query("widths <= 0.2"),
        "widest": cells.query("widths > 0.8"),
    }
    table = pd.DataFrame(
        {label: 100 * own.groupby("table")["covers"].mean() for label, own in groups.items()}
    )
    table["score"] = cells.groupby("table")["score"].sum() / cells.groupby("table")["plain"].sum()
    table = table.loc[options.tables]
    held_out = table[[SOURCES[name].held_out for name in table.index]]
    means = pd.DataFrame({"**mean, held out**": held_out.mean(), "**mean**": table.mean()}).T
    return pd.concat([table, means]).rename_axis("table")


def probabilities(options: argparse.Namespace) -> pd.DataFrame:
    """Predicted chances of the levels of hidden categories, and how often they were the true one"""
    levels = measured(options)[1]
    tenths = pd.cut(levels["chance"].clip(0, 1), np.linspace(0, 1, 11), include_lowest=True)
    table = levels.groupby(tenths, observed=True).agg(
        levels=("true", "size"), predicted=("chance", "mean"), observed=("true", "mean")
    )
    return table.reset_index(drop=True)


def against_mice(options: argparse.Namespace) -> pd.DataFrame:
    """Interval score over that of own quantiles, with percent covered, beside 50 draws of R's mice"""
    import rbridge

    rows = {}
    for number, name in enumerate(options.peer_tables):
        mechanism = MECHANISMS[number % len(MECHANISMS)]
        hidden, found = hide_cells(read(SOURCES[name], options.data), mechanism, SHARE, None, 0), {}
        for label in IMPUTERS:
            imputer = imputer_for(options, label).fit(hidden.table)
            found[type(imputer).__name__] = scored(hidden, *imputer.predict_interval(hidden.table, LEVEL))
        for method in options.peers:
            peer = rbridge.Mice(method, m=DRAWS, random_state=0, n_jobs=options.threads)
            draws = [table.select_dtypes("float") for table in peer.multiple_impute(hidden.table)]
            # mice gets whichever rule for quantiles scores better.
            tried = (np.quantile(draws, [0.05, 0.95], axis=0, method=rule) for rule in ("linear", "weibull"))
            frames = ([pd.DataFrame(end, columns=draws[0].columns) for end in ends] for ends in tried)
            scores = (scored(hidden, *(hidden.table.assign(**end) for end in ends)) for ends in frames)
            found[f"mice {method}"] = min(scores, key=lambda cells: cells["score"].mean())
        rows[name] = {"hidden": mechanism} | {
            label: f"{cells['score'].sum() / cells['plain'].sum():.3f} ({cells['covers'].mean():.0%})"
            for label, cells in found.items()
        }
    return pd.DataFrame(rows).T.rename_axis("table")


def cpu_seconds(work: Any, runs: int) -> float:
    times = []
    for _ in range(runs):
        started = process_time()
        work()
        times.append(process_time() - started)
    return min(times)


def cost(options: argparse.Namespace) -> pd.DataFrame:
    """Processor time of a fit on one thread, with calibration over without"""
    ratios = {}
    for name in options.tables:
        table = hide_cells(read(SOURCES[name], options.data), "MCAR", SHARE, None, 0).table
        imputer, runs = qstat.DPPMissForest(n_jobs=1, progress=False), 3 + _LEAST_ROWS * 4 // len(table)
        times = []
        for _ in range(runs):
            full = cpu_seconds(partial(imputer.fit, table), 1)
            with (
                patch.object(Calibration, "fit", lambda *_: Calibration([])),
                patch("qstat.imputation.learners.missforest.fit_spread", lambda *_: None),
                patch("qstat.imputation.learners.base.margins", lambda *_: ()),
            ):
                times.append((full, cpu_seconds(partial(imputer.fit, table), 1)))
        ratios[name] = np.divide(*np.min(times, axis=0))
    return pd.Series(ratios).rename_axis("table").to_frame("ratio")


def one_patient(options: argparse.Namespace) -> pd.DataFrame:
    """Milliseconds of processor time for one NHANES patient, the median of 200 with a blank"""
    table = read(SOURCES["nhanes"], options.data)
    frames = [table.loc[[row]] for row in table.index[table.isna().any(axis=1)][:200]]
    records, rows = [frame.iloc[0].dropna().to_dict() for frame in frames], {}
    for name in IMPUTERS:
        imputer = imputer_for(options, name).fit(table)
        jobs = {
            "transform, one-row frame": (imputer.transform, frames),
            "transform, dict": (imputer.transform, records),
            "predict_interval, dict": (imputer.predict_interval, records[:40]),
            "sample, dict": (imputer.sample, records[:40]),
        }
        rows[type(imputer).__name__] = {
            label: 1000 * np.median([cpu_seconds(partial(ask, one), 2) for one in given])
            for label, (ask, given) in jobs.items()
        }
    return pd.DataFrame(rows).rename_axis("call")


if __name__ == "__main__":
    parser = parser_for(__doc__)
    parser.add_argument("--tables", nargs="+", choices=SOURCES, default=list(SOURCES))
    parser.add_argument("--imputer", choices=IMPUTERS, default="missforest")
    parser.add_argument(
        "--new-rows", action="store_true", help="fit with nothing hidden, and score other rows"
    )
    small = ["boston", "concrete", "pbc", "quakes", "penguins", "auto"]
    parser.add_argument("--peer-tables", nargs="+", choices=SOURCES, default=small)
    parser.add_argument("--peers", nargs="*", default=["pmm", "rf"])
    run_parts(parser, [coverage, probabilities, cost, one_patient, against_mice])
