"""Where a first run's compile time goes, by kernel: python -m benchmarks.compiling TABLE.csv

It runs `qstatkit impute` on one thread with an empty cache. Times are CPU seconds. A kernel's own time leaves
out the kernels that it calls, and includes the parts of NumPy that Numba compiles for it, which are also shown.

With --record in place of the table, it writes qstat/first_run.json again.
"""

import json
import os
import sys
import time
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any


def record() -> None:
    from numba.core import event

    import qstat
    from qstat.first_run import PLAN, spelt

    with event.install_recorder("numba:compile") as recorder:
        qstat.impute(qstat.datasets.clinic(), n_jobs=1)
    entries, depth = [], 0
    for _, happened in recorder.buffer:
        depth += 1 if happened.is_start else -1
        function = happened.data["dispatcher"].py_func
        if happened.is_start and depth == 1:  # A kernel brings its callees with it.
            entries.append([f"{function.__module__}.{function.__name__}", *map(spelt, happened.data["args"])])
    PLAN.write_text("[\n" + ",\n".join(map(json.dumps, entries)) + "\n]\n", "utf-8")


def profile(table: str, folder: str) -> None:
    from numba.core import event

    from qstat.cli import main

    own: Counter[str] = Counter()
    borrowed: Counter[str] = Counter()
    versions: Counter[str] = Counter()

    class Clock(event.Listener):
        def __init__(self) -> None:
            self.stack: list[str] = []
            self.since = 0.0

        def charge(self) -> None:
            spent, self.since = time.process_time() - self.since, time.process_time()
            if kernels := [name for name in self.stack if name]:
                own[kernels[-1]] += spent
                borrowed[kernels[-1]] += 0 if self.stack[-1] else spent

        def on_start(self, started: Any) -> None:
            self.charge()
            function = started.data["dispatcher"].py_func
            name = f"{function.__module__}.{function.__name__}"
            self.stack.append(name.removeprefix("qstat.") if name.startswith("qstat.") else "")
            versions[self.stack[-1]] += 1

        def on_end(self, ended: Any) -> None:
            self.charge()
            self.stack.pop()

    with event.install_listener("numba:compile", Clock()):
        main(["impute", table, "-o", str(Path(folder, "filled.csv")), "--threads", "1"])
    print("\n| Kernel | Versions | Seconds | Of which NumPy's |\n| --- | --- | --- | --- |")
    for name, seconds in own.most_common(20):
        print(f"| {name} | {versions[name]} | {seconds:.2f} | {borrowed[name]:.2f} |")
    count = sum(versions[name] for name in own)
    print(f"| All {len(own)} | {count} | {own.total():.2f} | {borrowed.total():.2f} |")
    print(f"\nThe whole process took {time.process_time():.1f} CPU seconds.")


if __name__ == "__main__":
    with TemporaryDirectory() as empty:
        os.environ["NUMBA_CACHE_DIR"] = empty
        if sys.argv[1] == "--record":
            record()
        else:
            profile(sys.argv[1], empty)
