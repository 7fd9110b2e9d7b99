"""One progress bar for all long work."""

from typing import Any

from tqdm import tqdm


def progress_bar(total: int, label: str, *, shown: bool = True) -> Any:
    """A bar on standard error that appears only once the work has lasted two seconds."""
    layout = "{desc} {percentage:3.0f}% |{bar}| {elapsed}<{remaining}"
    return tqdm(total=total, desc=label, disable=not shown, delay=2, leave=False, bar_format=layout)
