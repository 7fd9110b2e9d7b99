"""Plots of multiple imputation: the chains' traces, and a tipping point."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from qstat.errors import InputError
from qstat.figures import new_figure

_SHADES = ("#d6e4f0", "#f5c78f")
_MOST_LABELS = 12


def plot_trace(trace: pd.DataFrame, rhat: pd.DataFrame, columns: Sequence[Hashable]) -> Any:
    """A line a chain. Mixed chains cross each other freely, with no trend."""
    if not columns:
        raise InputError("No column was imputed, so there is no trace to plot.")
    by_column, rhats = dict(list(trace.groupby("column", sort=False))), rhat["rhat"].to_dict()
    with new_figure(7.5, 0.5 + 1.4 * len(columns)) as figure:
        grid = figure.subplots(len(columns), 2, sharex=True, squeeze=False)
        for (means, spreads), name in zip(grid, columns, strict=True):
            for axes, statistic in ((means, "fill_mean"), (spreads, "fill_sd")):
                lines = by_column[name].pivot(index="round", columns="chain", values=statistic)
                axes.plot(lines.index, lines.to_numpy(), linewidth=0.8, alpha=0.8)
                axes.locator_params(axis="x", integer=True)
            note = "" if pd.isna(rhats[name]) else f" (R-hat {rhats[name]:.2f})"
            means.set_title(f"{name}: mean of fills{note}", fontsize=9)
            spreads.set_title(f"{name}: SD of fills", fontsize=9)
        figure.supxlabel("Round", fontsize=9)
    return figure


def plot_tipping_point(table: pd.DataFrame, column: str, term: str, shift: float | None) -> Any:
    """`table` has a row a shift, with the pooled estimate and its interval."""
    with new_figure(6.5, 3.6) as figure:
        axes = figure.subplots()
        axes.fill_between(table.index, table["ci_low"], table["ci_high"], alpha=0.2, label="interval")
        axes.plot(table.index, table["estimate"], marker="o", label="pooled estimate")
        axes.axhline(0, color="#5b6572", linewidth=0.8)
        if shift is not None:
            axes.axvline(shift, color="#e08a2e", linestyle="--", label=f"the finding changes at {shift:g}")
        axes.set(xlabel=f"Shift added to the fills of {column}", ylabel=term)
        figure.legend(loc="outside upper center", ncols=3, frameon=False)
    return figure


def plot_tipping_grid(p_values: pd.Series, changed: pd.Series, column: str, term: str) -> Any:
    """Both have a level of the index for each arm's shift. The first arm runs across."""
    grid, shaded = p_values.unstack().T, changed.unstack().T.to_numpy()
    with new_figure(6.5, 4.6) as figure:
        from matplotlib.colors import ListedColormap
        from matplotlib.patches import Patch, Rectangle

        axes = figure.subplots()
        axes.pcolormesh(
            shaded, cmap=ListedColormap(_SHADES), vmin=0, vmax=1, edgecolors="white", linewidth=0.5
        )
        if max(grid.shape) <= _MOST_LABELS:
            for (row, place), text in np.ndenumerate(grid.to_numpy()):
                axes.text(place + 0.5, row + 0.5, text, ha="center", va="center", fontsize=7)
        origin = grid.columns.get_loc(0.0), grid.index.get_loc(0.0)
        axes.add_patch(
            Rectangle(origin, 1, 1, fill=False, edgecolor="black", clip_on=False, label="no shift")
        )
        for axis, shifts in ((axes.xaxis, grid.columns), (axes.yaxis, grid.index)):
            every = -(-len(shifts) // _MOST_LABELS)
            axis.set_ticks(np.arange(len(shifts))[::every] + 0.5, [f"{shift:g}" for shift in shifts[::every]])
            axis.set_label_text(f"Shift of {column} in {shifts.name}")
        keys = [
            Patch(color=shade, label=f"the finding {verb}")
            for shade, verb in zip(_SHADES, ("holds", "changes"), strict=True)
        ]
        figure.legend(handles=[*keys, *axes.patches], loc="outside lower center", ncols=3, frameon=False)
        axes.set_title(f"P-value of {term}", fontsize=10)
    return figure
