"""The look of every plot."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from qstat.errors import require

_STYLE = {
    "text.parse_math": False,  # A column named "cost $ in $" is not a formula.
    "text.usetex": False,
    "axes.formatter.use_mathtext": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "font.size": 9,
}


@contextmanager
def new_figure(width: float, height: float) -> Iterator[Any]:
    """A matplotlib figure, sized in inches and unknown to pyplot. Draw on it inside the block."""
    with require("matplotlib", "report").rc_context(_STYLE):
        yield require("matplotlib.figure", "report").Figure((width, height), layout="constrained")
