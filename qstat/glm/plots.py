"""Plots of a fitted QGLM."""

import sys
from typing import TYPE_CHECKING, Any

import numpy as np

from qstat.arrays import Floats
from qstat.errors import require

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from qstat.glm.estimator import QGLM

_BLUE, _ORANGE, _GREY = "#0072b2", "#d55e00", "#777777"


def _group_means(order_by: Floats, weights: Floats, values: list[Floats], n_groups: int) -> list[Floats]:
    """Weighted means within quantile groups. Tied rows stay together."""
    edges = np.quantile(order_by, np.linspace(0, 1, n_groups + 1)[1:-1])
    groups = np.searchsorted(edges, order_by)
    totals = np.bincount(groups, weights)
    return [np.bincount(groups, weights * value)[totals > 0] / totals[totals > 0] for value in values]


def _link(axes: Any, model: "QGLM") -> None:
    curve, result = model.link_curve(), model.result_
    axes.plot(curve["linear_predictor"], curve["usual"], "--", color=_GREY, label=f"Usual ({result.link})")
    if result.link_kept:
        axes.plot(curve["linear_predictor"], curve["learned"], color=_BLUE, linewidth=2, label="Learned")
        low, high = curve["learned"].min(), curve["learned"].max()
        bottom, top = axes.get_ylim()
        axes.set_ylim(max(bottom, low - (high - low) / 10), min(top, high + (high - low) / 2))
    title = "Learned link: kept" if result.link_kept else "Learned link: not kept"
    axes.set(title=title, xlabel="Linear predictor", ylabel="Mean, before exposure or offset")
    axes.legend(frameon=False)


def _residuals(axes: Any, model: "QGLM") -> None:
    rows = model.training_rows
    residuals = rows.residuals("pearson")
    axes.plot(rows.mean, residuals, ".", color=_BLUE, alpha=0.3, markersize=4, rasterized=True)
    means = _group_means(
        rows.mean, np.sign(rows.weights), [rows.mean, residuals], min(20, len(residuals) // 10 + 1)
    )
    axes.axhline(0, color=_GREY, linestyle="--")
    axes.plot(*means, color=_ORANGE, label="Group means")
    axes.set(title="Residuals", xlabel="Fitted mean", ylabel="Pearson residual")
    axes.legend(frameon=False)


def _calibration(axes: Any, model: "QGLM") -> None:
    rows = model.training_rows
    fitted, observed = _group_means(rows.mean, rows.weights, [rows.mean, rows.y], 10)
    axes.axline((fitted[0], fitted[0]), slope=1, color=_GREY, linestyle="--")
    axes.plot(fitted, observed, "o", color=_BLUE)
    axes.set(title="Calibration, by tenths of the rows", xlabel="Fitted mean", ylabel="Observed mean")


PANELS = {"link": _link, "residuals": _residuals, "calibration": _calibration}


def figure(model: "QGLM", kinds: list[str]) -> "Figure":
    """Made through pyplot if the user has imported it, so that `plt.show()` shows it."""
    make = require("matplotlib.figure", "report").Figure
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        make = pyplot.figure
    result = make(figsize=(4.2 * len(kinds), 3.6), layout="constrained")
    for axes, kind in zip(result.subplots(1, len(kinds), squeeze=False)[0], kinds, strict=True):
        axes.spines[["top", "right"]].set_visible(False)
        PANELS[kind](axes, model)
    return result
