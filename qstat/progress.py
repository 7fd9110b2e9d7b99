"""One progress bar for all long work."""

import sys
from typing import Any

from tqdm import tqdm

from qstat.compiling import seconds_compiling


class _WorkBar(tqdm):
    """Its clock stands still while kernels compile, which says nothing about the work that is left."""

    def __init__(self, **options: Any) -> None:
        self._compiled = seconds_compiling()
        super().__init__(**options)

    def update(self, n: float | None = 1) -> Any:
        if not self.disable:
            before, self._compiled = self._compiled, seconds_compiling()
            self.start_t += self._compiled - before
            self.last_print_t += self._compiled - before
        return super().update(n)


def progress_bar(total: int, label: str, *, shown: bool = True) -> Any:
    """A bar on standard error that appears only once the work has lasted two seconds."""
    layout = "{desc} {percentage:3.0f}% |{bar}| {elapsed}<{remaining}"
    pause = 0.1 if sys.stderr and sys.stderr.isatty() else 5  # A log file keeps every redraw.
    return _WorkBar(
        total=total, desc=label, disable=not shown, delay=2, mininterval=pause, leave=False, bar_format=layout
    )
