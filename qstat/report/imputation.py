"""Plots and the page of an imputation. They show counts and shares, never a row."""

from typing import Any

import numpy as np
import pandas as pd

from qstat.arrays import Bools, Floats
from qstat.errors import InputError
from qstat.figures import new_figure
from qstat.imputation.clusters.clustering import Clustering
from qstat.imputation.model import Model
from qstat.inference.imputations import Imputations
from qstat.report.page import Page, Section
from qstat.report.trajectories import trajectories_figure
from qstat.tables import Column, Schema
from qstat.tables.column import blanks, spell
from qstat.tables.frames import as_frame

_OBSERVED, _FILLED = "#3b6ea5", "#e08a2e"
_MOST_COLUMNS, _MOST_PATTERNS, _MOST_PANELS, _MOST_LEVELS = 40, 12, 12, 8
# With fewer fills than this, a histogram would give away single values. So would a level with fewer rows.
_FEWEST_FILLS = 5


def plot_missingness(table: Any) -> Any:
    """The share of blanks in each incomplete column, beside the commonest patterns of blanks."""
    frame = as_frame(table)
    found = {j: blanks(cells) for j, cells in frame.read(range(len(frame.names)))}
    order = sorted((j for j in found if found[j].any()), key=lambda j: (-found[j].sum(), j))[:_MOST_COLUMNS]
    if not order:
        raise InputError("The table has no blank to plot.")
    blank = np.column_stack([found[j] for j in order])
    patterns = pd.DataFrame(blank).value_counts().head(_MOST_PATTERNS)
    with new_figure(7.5, 1.3 + 0.24 * len(order)) as figure:
        shares, grid = figure.subplots(1, 2, sharey=True, width_ratios=(2, 3))
        shares.barh(range(len(order)), 100 * blank.mean(axis=0), color=_FILLED)
        shares.set_yticks(range(len(order)), [_short(frame.names[j]) for j in order])
        shares.set(xlabel="Blank, % of rows", ylim=(len(order) - 0.5, -0.5))
        for x, pattern in enumerate(patterns.index):
            colours = np.where(pattern, _FILLED, "#dfe6ee").tolist()
            grid.bar(x, 0.85, 0.85, np.arange(len(order)) - 0.425, color=colours)
        grid.set_xticks(range(len(patterns)), [str(count) for count in patterns], rotation=45)
        grid.set(xlabel="Rows with each common pattern (orange is blank)")
    return figure


def plot_fills(table: Any, filled: Any, schema: Schema | None = None) -> Any:
    """Observed against filled values, for the columns with the most fills."""
    schema = schema or Schema.infer(table)
    figure = _fills_figure(schema, schema.mask(table), schema.encode(filled))
    if figure is None:
        raise InputError(
            f"No column has both observed values and the {_FEWEST_FILLS} fills that a plot needs."
        )
    return figure


def imputation_page(model: Model, table: Any, filled: Any) -> Page:
    errors = model.oob_errors.query("rounds > 0").rename(columns={"oob_error": "error"})
    trace = model.trace.pivot(index="column", columns="round", values="oob_error").reindex(errors.index)
    accuracy = "Out-of-bag error in training, over a mean fill's: 0 is perfect, and 1 is no better."
    sections = [
        Section("How good the fills are", [accuracy, errors]),
        Section("Error by round", [model.stop_reason, trace.add_prefix("round ")]),
        Section("Decisions", [model.decisions]),
    ]
    return _page(model.schema, table, filled, "", sections, model.clustering)


def multiple_page(imputations: Imputations) -> Page:
    sections = [Section("Columns", [imputations.schema.roles[["role", "reason"]]])]
    if imputations.cells.any():
        advice = (
            "An R-hat near 1 means that the chains agree. With few chains and rounds it is noisy, so a column "
            "counts as mixed unless its R-hat is surely above 1.3."
        )
        sections.insert(
            0, Section("Mixing of the chains", [advice, imputations.rhat, imputations.plot_trace()])
        )
    times = f", {len(imputations)} times. The plot of fills shows the first imputation"
    return _page(
        imputations.schema, imputations.original, imputations[0], times, sections, imputations.clustering
    )


def _page(
    schema: Schema,
    table: Any,
    filled: Any,
    times: str,
    diagnostics: list[Section],
    clustering: Clustering | None,
) -> Page:
    cells, sections = schema.mask(table), []
    if cells.any():
        sections.append(Section("Where the blanks were", [plot_missingness(table)]))
    if figure := _fills_figure(schema, cells, matrix := schema.encode(filled)):
        advice = (
            "The two need not match: predictions vary less than measurements, and rows with blanks may differ "
            "from the rest. Look for fills that make no sense."
        )
        sections.append(Section("Observed and filled values", [advice, figure]))
    if clustering and (
        figure := trajectories_figure(schema, clustering, table, cells, matrix, (_OBSERVED, _FILLED))
    ):
        advice = (
            f"{clustering.layout.describe(schema)} Lines are medians over patients, and bands hold the middle half. "
            "If those who left were sicker, their fills should look it."
        )
        sections.append(Section("Over time", [advice, figure]))
    lead = f"{cells.sum():,} blanks were filled in {cells.any(axis=0).sum()} columns of {len(cells):,} rows{times}."
    return Page("Imputation report", lead, [*sections, *diagnostics])


def _fills_figure(schema: Schema, cells: Bools, matrix: Floats) -> Any:
    counts = (cells & ~np.isnan(matrix)).sum(axis=0)
    shown = [j for j in np.argsort(-counts, kind="stable") if _FEWEST_FILLS <= counts[j] < len(cells)]
    if not (shown := shown[:_MOST_PANELS]):
        return None
    n_rows = -(-len(shown) // 3)
    with new_figure(7.5, 0.4 + 1.9 * n_rows) as figure:
        for place, j in enumerate(shown, 1):
            axes, known = figure.add_subplot(n_rows, 3, place), ~np.isnan(matrix[:, j])
            _panel(axes, schema.modelled[j], matrix[known, j], cells[known, j])
        figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=2, frameon=False)
        figure.supylabel("% of values", fontsize=9)
    return figure


def _panel(axes: Any, column: Column, values: Floats, is_fill: Bools) -> None:
    axes.set_title(_short(column.name), fontsize=10)
    groups = (("observed", values[~is_fill], _OBSERVED, -0.2), ("filled", values[is_fill], _FILLED, 0.2))
    if column.role == "category":
        counts = pd.Series(values[(values >= 0) & ~is_fill]).value_counts()
        common = np.sort(counts.index[counts >= _FEWEST_FILLS][:_MOST_LEVELS]).astype(int)
        for label, group, colour, offset in groups:
            shares = 100 * (group[:, None] == common).mean(axis=0)
            axes.bar(np.arange(len(common)) + offset, shares, 0.4, color=colour, label=label)
        labels = [_short(column.levels[code], 12) for code in common]
        axes.set_xticks(range(len(common)), labels, rotation=45 if len("".join(labels)) > 16 else 0)
        return
    # The end bins take in the tails, so that no outlier shows or flattens the rest.
    low, high = np.quantile(values, [0.01, 0.99])
    edges = np.histogram_bin_edges([low, high], 15)
    if column.whole:
        step = max(1, np.ceil((high - low) / 15))
        edges = np.arange(np.floor(low) - 0.5, high + step + 0.5, step)
    for label, group, colour, _ in groups:
        shares = 100 * np.histogram(np.clip(group, low, high), edges)[0] / len(group)
        axes.stairs(shares, edges, fill=True, alpha=0.6, color=colour, label=label)


def _short(label: Any, most: int = 24) -> str:
    text = spell(label)
    return text if len(text) <= most else text[: most - 1] + "…"
