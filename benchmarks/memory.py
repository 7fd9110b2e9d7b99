"""Peak resident memory of the process that imputes, each in a new process. Linux only."""

import argparse
import os
import pickle
import subprocess
import sys
from pathlib import Path

import pandas as pd

import qstat


def _peak(pid: int) -> float:
    return int(Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024


def _ours(threads: int) -> None:
    table = pickle.load(sys.stdin.buffer)
    qstat.impute(table.iloc[:200, :5])
    before = _peak(os.getpid())
    qstat.impute(table, n_jobs=threads, progress=False)
    print(before, _peak(os.getpid()))


def peak(options: argparse.Namespace) -> pd.DataFrame:
    """Resident memory in MB, with libraries loaded and at the peak, on the largest tables"""
    import rbridge
    from benchmarks.tables import SOURCES, read
    from qstat.compare import hide

    rows = {}
    for name in ("physionet", "nhanes"):
        table = hide(read(SOURCES[name], options.data), random_state=0).table
        command = [sys.executable, "-c", f"from benchmarks.memory import _ours; _ours({options.threads})"]
        ours = subprocess.run(command, input=pickle.dumps(table), stdout=subprocess.PIPE, check=True)
        rows[name, "qstat"] = [float(size) for size in ours.stdout.split()]
        rbridge.stop()
        peer = rbridge.MissForest(n_jobs=options.threads, random_state=0)
        peer.prepare()
        before = _peak(rbridge.worker_pid())
        peer.fit_transform(table)
        rows[name, "missForest"] = [before, _peak(rbridge.worker_pid())]
    return pd.DataFrame(rows, ["before", "peak"]).T.rename_axis(["table", "method"])


if __name__ == "__main__":
    from benchmarks.common import parser_for, run_parts

    run_parts(parser_for(__doc__), [peak])
