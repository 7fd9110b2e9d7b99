"""Every feature through Python, the command line and R, on five shapes of table, and from a cold start."""

import argparse
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks.cohorts import SHAPES
from benchmarks.common import parser_for, run_parts, seconds
from benchmarks.features import FEATURES, Inputs, Job
from benchmarks.interfaces import ROOT, r_libraries, run
from qstat.errors import InputError

_FIRST_CALL = """
import sys; from pathlib import Path; from time import perf_counter
from benchmarks.cohorts import SHAPES; from benchmarks.features import FEATURES, Inputs
inputs = Inputs.of(SHAPES["small"], Path(sys.argv[2]), int(sys.argv[3])); started = perf_counter()
FEATURES[sys.argv[1]](inputs).python(); print(perf_counter() - started)
"""


def _timed(job: Job, folder: Path, *, with_peer: bool) -> dict[str, float]:
    job.python()  # It loads the kernels.
    row = {"peer": job.peer_seconds() if job.peer_seconds and with_peer else np.nan}
    row["Python"] = seconds(job.python)
    if job.command:
        row["command line"] = seconds(lambda: run("qstatkit", *job.command.split(), folder=folder), 2)
    return row


def warm(options: argparse.Namespace) -> pd.DataFrame:
    """Seconds. The command line's include start-up and files; R's start once Python has"""
    rows = {}
    with r_libraries() as libraries, TemporaryDirectory() as name:
        folder = Path(name)
        for shape in options.tables:
            inputs = Inputs.of(SHAPES[shape], folder, options.threads)
            for feature in options.features:
                try:
                    job = FEATURES[feature](inputs)
                    rows[feature, shape] = _timed(job, folder, with_peer=not options.no_peers)
                    print(feature, shape, rows[feature, shape], file=sys.stderr)
                except InputError as refusal:
                    print(f"{feature}, {shape}: {refusal}", file=sys.stderr)
            done = [feature for feature, table in rows if table == shape]
            script = ROOT / "benchmarks" / "grid.R"
            lines = run("Rscript", script, options.threads, *done, folder=folder, R_LIBS=libraries)
            for feature, time in map(str.split, lines.splitlines()):
                rows[feature, shape]["R"] = float(time)
    table = pd.DataFrame(rows, ["peer", "Python", "command line", "R"]).T
    table = table.reindex(options.features, level=0).rename_axis(["feature", "table"])
    return table.assign(**{"peer / Python": table["peer"] / table["Python"]})


def cold(options: argparse.Namespace) -> pd.DataFrame:
    """Seconds for a first call on the small table: after installing, which compiles, and in any later process"""
    rows = {}
    for feature in options.features:
        with TemporaryDirectory() as folder:
            command = (sys.executable, "-c", _FIRST_CALL, feature, folder, options.threads)
            rows[feature] = [float(run(*command, folder=ROOT, NUMBA_CACHE_DIR=folder)) for _ in range(2)]
    return pd.DataFrame(rows, ["compiling", "compiled"]).T.rename_axis("feature")


if __name__ == "__main__":
    parser = parser_for(__doc__)
    parser.add_argument("--features", nargs="+", choices=FEATURES, default=list(FEATURES))
    parser.add_argument("--tables", nargs="+", choices=SHAPES, default=list(SHAPES))
    parser.add_argument("--no-peers", action="store_true", help="time qstat alone, which is far quicker")
    run_parts(parser, [warm, cold])
