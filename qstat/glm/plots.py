"""Plots of a fitted QGLM."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from qstat.arrays import Floats
from qstat.errors import require, unknown
from qstat.glm.result import Result, TrainingRows

_BLUE, _ORANGE, _GREY = "#0072b2", "#d55e00", "#777777"


def _group_means(order_by: Floats, weights: Floats, values: list[Floats], n_groups: int) -> list[Floats]:
    """Weighted means within quantile groups. Tied rows stay together."""
    edges = np.quantile(order_by, np.linspace(0, 1, n_groups + 1)[1:-1])
    groups = np.searchsorted(edges, order_by)
    totals = np.bincount(groups, weights)
    return [np.bincount(groups, weights * value)[totals > 0] / totals[totals > 0] for value in values]


def draw_link(axes: Any, curve: pd.DataFrame, result: Result) -> None:
    axes.plot(curve["linear_predictor"], curve["usual"], "--", color=_GREY, label=f"Usual ({result.link})")
    if result.link_kept:
        axes.plot(curve["linear_predictor"], curve["learned"], color=_BLUE, linewidth=2, label="Learned")
        low, high = curve["learned"].min(), curve["learned"].max()
        bottom, top = axes.get_ylim()
        axes.set_ylim(max(bottom, low - (high - low) / 10), min(top, high + (high - low) / 2))
    title = "Learned link: kept" if result.link_kept else "Learned link: not kept"
    axes.set(title=title, xlabel="Linear predictor", ylabel="Mean, before exposure or offset")
    axes.legend(frameon=False)


def draw_residuals(axes: Any, rows: TrainingRows) -> None:
    residuals = rows.residuals("pearson")
    axes.plot(rows.mean, residuals, ".", color=_BLUE, alpha=0.3, markersize=4, rasterized=True)
    means = _group_means(
        rows.mean, np.sign(rows.weights), [rows.mean, residuals], min(20, len(residuals) // 10 + 1)
    )
    axes.axhline(0, color=_GREY, linestyle="--")
    axes.plot(*means, color=_ORANGE, label="Group means")
    axes.set(title="Residuals", xlabel="Fitted mean", ylabel="Pearson residual")
    axes.legend(frameon=False)


def draw_calibration(axes: Any, rows: TrainingRows) -> None:
    fitted, observed = _group_means(rows.mean, rows.weights, [rows.mean, rows.y], 10)
    axes.axline((fitted[0], fitted[0]), slope=1, color=_GREY, linestyle="--")
    axes.plot(fitted, observed, "o", color=_BLUE)
    axes.set(title="Calibration, by tenths of the rows", xlabel="Fitted mean", ylabel="Observed mean")


def draw_lift(axes: Any, table: pd.DataFrame) -> None:
    places = np.arange(len(table))
    axes.plot(places, table["expected_rate"], "-", color=_ORANGE, label="Expected")
    axes.plot(places, table["actual_rate"], "o", color=_BLUE, label="Actual")
    _label_groups(axes, table)
    axes.set(title="Lift", ylabel="Outcome per unit of exposure")
    axes.legend(frameon=False)


def draw_lorenz(axes: Any, lorenz: pd.DataFrame, gini: float) -> None:
    axes.plot([0, 1], [0, 1], "--", color=_GREY)
    axes.plot(lorenz["exposure"], lorenz["actual"], color=_BLUE, linewidth=2)
    axes.set(
        title=f"Gini {gini:.3f}",
        xlabel="Share of exposure, lowest rates first",
        ylabel="Share of the outcome",
    )


def draw_ratios(axes: Any, table: pd.DataFrame) -> None:
    axes.axhline(1, color=_GREY, linestyle="--")
    ratios, margins = table["ratio"], 1.96 * table["std_error"]
    below = np.minimum(margins, ratios) if ratios.min() >= 0 else margins
    axes.errorbar(np.arange(len(table)), ratios, [below, margins], fmt="o", color=_BLUE)
    _label_groups(axes, table)
    axes.set(title="Actual against expected", ylabel="Ratio, with its 95% interval")


def _label_groups(axes: Any, table: pd.DataFrame) -> None:
    step = len(table) // 20 + 1
    labels = [str(label) for label in table.index[::step]]
    slant = {"rotation": 60, "ha": "right", "rotation_mode": "anchor"} if sum(map(len, labels)) > 30 else {}
    # A label is the user's text, in which a dollar sign starts no formula.
    axes.set_xticks(np.arange(0, len(table), step), labels, parse_math=False, **slant)
    axes.set_xlabel(table.index.name, parse_math=False)


def panels(kind: str | None, known: Sequence[str]) -> tuple[Any, dict[str, Any]]:
    """A figure, and axes for that kind of plot or for each. If the user has imported pyplot, `plt.show()` shows it."""
    if kind not in (None, *known):
        raise unknown("plot", kind, known)
    kinds = [kind] if kind else known
    make = require("matplotlib.figure", "report").Figure
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        make = pyplot.figure
    figure = make(figsize=(4.2 * len(kinds), 3.6), layout="constrained")
    row = dict(zip(kinds, figure.subplots(1, len(kinds), squeeze=False)[0], strict=True))
    for axes in row.values():
        axes.spines[["top", "right"]].set_visible(False)
    return figure, row
