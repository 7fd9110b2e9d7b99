"""What calling from R adds to Python's time, once Python has started. Needs R with reticulate."""

import argparse
from collections.abc import Callable
from io import StringIO
from pathlib import Path
from typing import Any

import pandas as pd

import qstat
from benchmarks.common import parser_for, run_parts
from benchmarks.interfaces import ROOT, r_libraries, run
from qstat.from_r.values import Fields, frame_of


def calls(holed: Fields, complete: Fields, threads: int) -> dict[str, Callable[[], Any]]:
    """What a Python user would run, on frames that are made before the clock starts."""
    table, whole = (frame_of(coded).copy() for coded in (holed, complete))
    options = {"n_jobs": threads, "progress": False}
    imputer = qstat.DPPMissForest(**options).fit(table)
    return {
        "dpp_impute": lambda: qstat.impute(table, **options),
        "dpp_imputer": lambda: qstat.DPPMissForest(**options).fit(table),
        "predict": lambda: imputer.transform(table),
        "qglm": lambda: qstat.QGLM.from_formula("visits ~ .", whole),
    }


def added(options: argparse.Namespace) -> pd.DataFrame:
    """Milliseconds from each language, in turns in one process"""
    with r_libraries() as libraries:
        numbers = (options.threads, options.repeats, *options.rows)
        output = run("Rscript", Path(__file__).with_suffix(".R"), *numbers, folder=ROOT, R_LIBS=libraries)
    table = pd.read_csv(StringIO(output), sep=r"\s+", names=["call", "rows", "from Python", "from R"])
    table[["from Python", "from R"]] *= 1000
    return table.assign(added=(table["from R"] / table["from Python"] - 1).map("{:+.1%}".format))


if __name__ == "__main__":
    parser = parser_for(__doc__, threads=1)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--rows", type=int, nargs="+", default=[300, 5000, 100_000])
    run_parts(parser, [added])
