"""Plots and the page of an imputation. They show counts and shares, never a row."""

from typing import Any

import numpy as np
import pandas as pd

from qstat.arrays import Bools, Floats
from qstat.errors import InputError
from qstat.figures import new_figure
from qstat.imputation.clusters.clustering import Clustering
from qstat.imputation.model import Model
from qstat.imputation.rules.rulebook import Rulebook
from qstat.inference.imputations import Imputations
from qstat.report.attention import rule_blocks, table_doubts, weak_columns
from qstat.report.calibration import check_calibration, plot_calibration
from qstat.report.histograms import draw_histograms
from qstat.report.page import Page, Section
from qstat.report.trajectories import trajectories_figure
from qstat.tables import Column, Schema
from qstat.tables.column import blanks, listing, spell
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
            f"No column has the {_FEWEST_FILLS} observed values and {_FEWEST_FILLS} fills that a plot needs."
        )
    return figure


def imputation_page(model: Model, table: Any, filled: Any, *, refit: bool = True) -> Page:
    """Without `refit`, the model must not have learned from `table`, as it is tested on hidden cells of it."""
    cells, errors = (
        _filled_cells(model.schema, table, filled),
        model.oob_errors.rename(columns={"oob_error": "error"}),
    )
    errors = errors.assign(blanks=cells.sum(axis=0)).query("rounds > 0 and blanks > 0")
    trace = model.trace.pivot(index="column", columns="round", values="oob_error").reindex(errors.index)
    draws = model.traits.draws and model.traits.knows_its_errors
    accuracy = "Out-of-bag error in training, over a mean fill's: 0 is perfect, and 1 is no better."
    accuracy += " A draw also errs by its own scatter, so for draws 1.41 is no better." * draws
    doubts, calibration = _calibration(model, table, refit=refit)
    sections = [
        Section("How good the fills are", [accuracy, errors.sort_values("error", ascending=False)]),
        Section("Whether intervals and probabilities can be trusted", calibration),
        *_plots(model.schema, table, filled, cells, model.clustering),
        Section("Error by round", [model.stop_reason, trace.add_prefix("round ")]),
        Section("Decisions", [model.decisions]),
    ]
    doubts = weak_columns(errors["error"], draws=draws) + doubts + table_doubts(model.schema, table, cells)
    return _page(cells, "", doubts, model.rules, sections)


def _filled_cells(schema: Schema, table: Any, filled: Any) -> Bools:
    """A blank stays where its column does not apply."""
    return schema.mask(table) & ~np.isnan(schema.read(filled, warn=False).matrix)


def _calibration(model: Model, table: Any, *, refit: bool) -> tuple[list[str], list[Any]]:
    """What needs attention, and the section's blocks."""
    try:
        check = check_calibration(model, table, refit=refit)
    except InputError as error:
        return [], [f"They were not tested. {str(error).partition(':')[0].rstrip('.')}."]
    how = "a second fit with the same options" if refit else "the saved model"
    reading = (
        f"Some observed cells were hidden, and {how} was asked about them. {check.finding} Dots should lie on the "
        "dashed line; a bar shows how far luck alone may move its dot. Counts and scores lie above it."
    )
    return check.doubts, [reading, plot_calibration(check)]


def multiple_page(imputations: Imputations) -> Page:
    schema, table, cells = imputations.schema, imputations.original, imputations.cells
    sections = _plots(schema, table, imputations[0], cells, imputations.clustering)
    doubts, rules = table_doubts(schema, table, cells), imputations.fills.rules
    if len(imputations.trace):
        advice = (
            "An R-hat near 1 means that the chains agree. With few chains and rounds it is noisy, so a column "
            "counts as mixed unless its R-hat is surely above 1.3."
        )
        rhat, trace = imputations.rhat, imputations.trace
        sections.append(Section("Mixing of the chains", [advice, rhat, imputations.plot_trace()]))
        doubts = weak_columns(trace.groupby("column", sort=False)["oob_error"].last(), draws=True) + doubts
        if len(stuck := rhat.index[~rhat["mixed"]]):
            doubts.insert(0, f"The chains have not mixed in {listing(stuck)}. Run more rounds.")
    sections.append(Section("Columns", [schema.roles[["role", "reason"]]]))
    if rules:
        sections.append(Section("Decisions", [rules.decisions]))
    times = f", {len(imputations)} times. The plot of fills shows the first imputation"
    return _page(cells, times, doubts, rules, sections)


def _plots(
    schema: Schema, table: Any, filled: Any, cells: Bools, clustering: Clustering | None
) -> list[Section]:
    sections = []
    if figure := _fills_figure(schema, cells, matrix := schema.encode(filled)):
        advice = (
            "The two need not match: predictions vary less than measurements, and rows with blanks may differ "
            "from the rest. Look for fills that make no sense. Hatched bars hold all that lies beyond the axis."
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
    if cells.any():
        sections.append(Section("Where the blanks were", [plot_missingness(table)]))
    return sections


def _page(
    cells: Bools, times: str, doubts: list[str], rules: Rulebook | None, sections: list[Section]
) -> Page:
    counts = cells.sum(), cells.any(axis=0).sum(), len(cells)
    filled, columns, rows = (
        f"{count:,} {noun}{'s' * int(count != 1)}"
        for count, noun in zip(counts, ("blank", "column", "row"), strict=True)
    )
    lead = f"{filled} {'was' if counts[0] == 1 else 'were'} filled in {columns} of {rows}{times}."
    blocks = [doubts] * bool(doubts) + rule_blocks(rules)
    calm = (
        "Nothing stands out: no role is in doubt, no rule was found, and no column's fills are mere guesses."
    )
    return Page("Imputation report", lead, [Section("What needs attention", blocks or [calm]), *sections])


def _fills_figure(schema: Schema, cells: Bools, matrix: Floats) -> Any:
    counts, seen = ((marks & ~np.isnan(matrix)).sum(axis=0) for marks in (cells, ~cells))
    shown = [j for j in np.argsort(-counts, kind="stable") if min(counts[j], seen[j]) >= _FEWEST_FILLS]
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
        slanted = (
            {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if len("".join(labels)) > 16 else {}
        )
        axes.set_xticks(range(len(common)), labels, fontsize=8, **slanted)
        return
    draw_histograms(axes, [group[:3] for group in groups])


def _short(label: Any, most: int = 24) -> str:
    text = spell(label)
    return text if len(text) <= most else text[: most - 1] + "…"
