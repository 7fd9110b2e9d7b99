"""Dot plots of a comparison's scores."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import pandas as pd

from qstat.compare.metrics import METRICS
from qstat.errors import InputError
from qstat.figures import new_figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_REFERENCE, _OTHERS = "#c2410c", "#1d4e89"
_WIDTH, _ROW, _MARGIN = 4.8, 0.22, 0.6  # Inches.


def _panel(axes: Any, scores: pd.DataFrame, order: Sequence[str], reference: str, metric: str) -> None:
    scored = set(scores["method"])
    methods = [method for method in order if method in scored]
    for row, method in enumerate(methods):
        values = scores.loc[scores["method"] == method, "value"]
        colour = _REFERENCE if method == reference else _OTHERS
        axes.plot(values, [row] * len(values), "o", color=colour, alpha=0.3, markersize=5, markeredgewidth=0)
        axes.plot(values.mean(), row, "|", color=colour, markersize=13, markeredgewidth=2.2)
    labels = [method if len(method) <= 28 else f"{method[:27]}…" for method in methods]
    axes.set_yticks(range(len(methods)), labels, parse_math=False)
    axes.set_ylim(len(methods) - 0.5, -0.5)
    direction = "higher" if METRICS[metric].higher_is_better else "lower"
    axes.set_xlabel(f"{METRICS[metric].title} ({direction} is better)")
    if metric == "time" and scores["value"].max() > 20 * scores["value"].min():
        axes.set_xscale("log")
        axes.xaxis.set_major_formatter("{x:g}")
        axes.tick_params(axis="x", which="minor", labelbottom=False)
    else:
        axes.locator_params(axis="x", nbins=5)
    axes.grid(axis="y", color="#e5e7eb")
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)


def plot_scores(table: pd.DataFrame, reference: str, metrics: Sequence[str]) -> "Figure":
    """A dot for each repeat and a bar for the mean."""
    if not metrics:
        raise InputError("There is nothing to plot, as no method ran.")
    panels = {metric: table[table["metric"] == metric] for metric in metrics}
    order = list(table["method"].unique())
    n_columns = min(2, len(panels))
    n_rows = -(-len(panels) // n_columns)
    height = _MARGIN + _ROW * max(scores["method"].nunique() for scores in panels.values())
    with new_figure(_WIDTH * n_columns, height * n_rows) as figure:
        for number, (metric, scores) in enumerate(panels.items(), start=1):
            _panel(figure.add_subplot(n_rows, n_columns, number), scores, order, reference, metric)
    return figure
