"""One progress bar for all long work."""

import sys
from typing import Any

from tqdm import tqdm


def progress_bar(total: int, label: str, *, shown: bool = True) -> Any:
    """A bar on standard error that appears only once the work has lasted two seconds."""
    layout = "{desc} {percentage:3.0f}% |{bar}| {elapsed}<{remaining}"
    pause = 0.1 if sys.stderr and sys.stderr.isatty() else 5  # A log file keeps every redraw.
    return tqdm(
        total=total, desc=label, disable=not shown, delay=2, mininterval=pause, leave=False, bar_format=layout
    )
