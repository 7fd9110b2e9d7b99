"""A test of an imputer's intervals and probabilities, on observed cells that are hidden from it."""

import warnings
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from qstat.arrays import Bools, Floats
from qstat.errors import InputError
from qstat.figures import new_figure
from qstat.imputation import fitting, uncertainty
from qstat.imputation.model import Model
from qstat.imputation.options import Options
from qstat.tables.column import listing

LEVELS = (0.5, 0.8, 0.9, 0.95)
_MOST_ROWS, _TESTED_ROWS, _SHARE = 5000, 800, 0.12
_LEAST_CELLS = 20
_COLOUR = "#3b6ea5"


class Check(NamedTuple):
    covered: (
        pd.DataFrame
    )  # a row a hidden number, indexed by its column's name, and a column for each of `LEVELS`
    chances: (
        pd.DataFrame
    )  # a row for each level of each hidden category: its `chance`, and whether it is `true`

    @property
    def doubts(self) -> list[str]:
        """Of the columns whose 90% intervals miss more often than luck explains."""
        by_column = self.covered[0.9].groupby(level=0, sort=False).agg(["mean", "size"])
        short = by_column[(by_column["mean"] < 0.87 - 0.9 / by_column["size"] ** 0.5)].query("size >= 20")
        if short.empty:
            return []
        return [
            f"The 90% intervals of {listing(short.index)} held too few of the values hidden to test them."
        ]

    @property
    def finding(self) -> str:
        if len(self.covered) < _LEAST_CELLS:
            return ""
        return (
            f"The 90% intervals held {self.covered[0.9].mean():.0%} of {len(self.covered):,} hidden numbers."
        )


def check_calibration(model: Model, table: Any, *, refit: bool) -> Check:
    """A model that learned from `table` has seen the answers, so with `refit` a new one learns without them."""
    uncertainty.check_ready(model)
    truth = pd.DataFrame(table.to_pandas() if hasattr(table, "to_pandas") else table).reset_index(drop=True)
    rng = np.random.default_rng(0)
    # A patient's rows mostly lie together, and should stay so.
    truth = (
        truth.head(_MOST_ROWS) if model.clustering else truth.take(rng.permutation(len(truth))[:_MOST_ROWS])
    )
    clusters, time = model.clustering.layout.names(model.schema) if model.clustering else ([], None)
    names = [column.name for column in model.schema.modelled if column.name not in [*clusters, time]]
    hidden = (rng.random(truth.shape) < _SHARE) & truth.columns.isin(names)
    hidden[_TESTED_ROWS:] = False
    holed = truth.mask(hidden)
    with warnings.catch_warnings(action="ignore"):
        if refit:
            chosen = {name: value for name, value in model.options.items() if name != "sampler"}
            options = Options.of(method=f"detdpp-{model.family}", progress=False, **chosen)
            model = fitting.fit(holed, options, fill=False)[0]
        holed, values = holed[:_TESTED_ROWS], model.schema.encode(truth[:_TESTED_ROWS])
        cells = model.schema.mask(holed) & ~np.isnan(values)
        check = Check(_covered(model, holed, values, cells), _chances(model, holed, values, cells))
    if max(len(check.covered), check.chances["true"].sum()) < _LEAST_CELLS:
        raise InputError("The table has too few observed cells to hide some for a test.")
    return check


def _covered(model: Model, holed: pd.DataFrame, values: Floats, cells: Bools) -> pd.DataFrame:
    """A cell that is known for sure, from a formula or from another visit, tests nothing."""
    answers, parts = [uncertainty.intervals(model, holed, level) for level in LEVELS], []
    for j, column in enumerate(model.schema.modelled):
        if column.role == "number":
            low, high = np.stack([fills.values[j] for fills in answers], axis=1)
            true, hidden = (each[answers[0].cells[:, j], j] for each in (values, cells))
            inside = np.isclose(np.clip(true, low, high), true, atol=0)
            inside = inside[:, hidden & ~((low[-1] == high[-1]) & inside[-1])].T
            parts.append(
                pd.DataFrame(inside, pd.Index([column.name] * len(inside), tupleize_cols=False), LEVELS)
            )
    return pd.concat(parts) if parts else pd.DataFrame(columns=LEVELS, dtype=bool)


def _chances(model: Model, holed: pd.DataFrame, values: Floats, cells: Bools) -> pd.DataFrame:
    chances, columns = uncertainty.probabilities(model, holed)[1], model.schema.modelled
    owners = np.repeat(np.arange(len(columns)), [len(column.levels) for column in columns])
    is_true = values[:, owners] == np.arange(len(owners)) - np.searchsorted(owners, owners)
    tested = cells[:, owners] & ~np.isnan(chances) & (chances != is_true)
    return pd.DataFrame({"chance": chances[tested], "true": is_true[tested]})


def plot_calibration(check: Check) -> Any:
    panels = []
    if len(check.covered) >= _LEAST_CELLS:
        points = np.array(LEVELS), check.covered.mean().to_numpy(), len(check.covered)
        panels.append(("Numbers", "Level of the interval, %", "Held the true value, %", 40, *points))
    fifths = check.chances.groupby(np.minimum(check.chances["chance"] * 5 // 1, 4))
    if len(means := fifths.mean()[fifths.size() >= _LEAST_CELLS]):
        points = means["chance"].to_numpy(), means["true"].to_numpy(), fifths.size()[means.index].to_numpy()
        panels.append(("Categories", "Chance given to a label, %", "Was the true label, %", 0, *points))
    with new_figure(3.4 * len(panels), 3.1) as figure:
        for place, (title, x_label, y_label, start, stated, met, counts) in enumerate(panels, 1):
            axes, luck = (
                figure.add_subplot(1, len(panels), place),
                196 * np.sqrt(stated * (1 - stated) / counts),
            )
            axes.plot([0, 100], [0, 100], color="#9aa3ad", linestyle="--", linewidth=1)
            axes.vlines(100 * stated, 100 * met - luck, 100 * met + luck, color=_COLOUR)
            axes.plot(100 * stated, 100 * met, "o", color=_COLOUR, markersize=4, clip_on=False)
            limits = min(start, 100 * met.min() - 5) if start else 0, 100
            axes.set(title=title, xlabel=x_label, ylabel=y_label, xlim=limits, ylim=limits)
    return figure
