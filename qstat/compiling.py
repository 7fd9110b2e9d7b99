"""While Numba compiles, the user is told, spare cores help, and the time is kept apart from the work's."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from numba.core import event

from qstat.kernel_cache import can_keep_kernels


class _Watch(event.Listener):
    """Numba compiles in one thread at a time, and a caller's compilation encloses its callees'."""

    def __init__(self) -> None:
        self.told, self.depth, self.since, self.seconds = False, 0, 0.0, 0.0
        self.threads, self.helped = 1, False

    def on_start(self, started: Any) -> None:
        if self.depth == 0:
            self.since = time.monotonic()
        self.depth += 1
        dispatcher = started.data["dispatcher"]
        module = str(dispatcher.py_func.__module__)
        if not self.helped and self.threads > 1 and module.startswith("qstat.imputation."):
            self.helped = True
            if can_keep_kernels():
                from qstat.first_run import start_helpers

                start_helpers(self.threads)
        if not self.told and module.startswith("qstat."):
            self.told = True
            later = (
                "later runs skip this"
                if dispatcher.stats.cache_path
                else "to keep them for later runs, set NUMBA_CACHE_DIR to a folder that you can write to"
            )
            print(f"qstat: compiling kernels for this machine; {later}.", file=sys.stderr)

    def on_end(self, ended: Any) -> None:
        self.seconds = seconds_compiling()
        self.depth, self.since = max(0, self.depth - 1), time.monotonic()


_WATCH = _Watch()
event.register("numba:compile", _WATCH)


@contextmanager
def compiling_on(threads: int) -> Iterator[None]:
    """Let compilation in this block use as many cores as its job may."""
    _WATCH.threads = threads
    try:
        yield
    finally:
        _WATCH.threads = 1


def seconds_compiling() -> float:
    """How long this process has spent compiling so far."""
    return _WATCH.seconds + (time.monotonic() - _WATCH.since if _WATCH.depth else 0)
