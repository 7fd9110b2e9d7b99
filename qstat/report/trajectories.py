"""The course of a long table's columns over time, in summary. No point stands for fewer than five patients."""

from typing import Any

import numpy as np
import pandas as pd

from qstat.arrays import Bools, Floats, Ints
from qstat.figures import new_figure
from qstat.imputation.clusters.clustering import Clustering
from qstat.imputation.clusters.constants import VARIES
from qstat.imputation.clusters.trend import LEAST_PATIENTS
from qstat.tables import Schema

_MOST_PANELS, _MOST_TIMES, _BINS = 6, 24, 10


def trajectories_figure(
    schema: Schema, clustering: Clustering, table: Any, cells: Bools, filled: Floats, colours: tuple[str, str]
) -> Any:
    """None if there is nothing to draw. `filled` is the filled table's matrix, and `cells` marks its fills."""
    visits = clustering.layout.visits(schema, table, schema.read(table, warn=False).matrix.T)
    if visits.time is None or clustering.layout.time is None:
        return None
    clock, time = schema.columns[clustering.layout.time], _binned(visits.time)
    panels = []
    for j in np.argsort(-cells.sum(axis=0), kind="stable"):
        column = schema.modelled[j]
        if column.role == "number" and column is not clock and clustering.constants[j] == VARIES:
            parts = [
                _quartiles(filled[rows, j], time[rows], visits.patients[rows])
                for rows in (~cells[:, j], cells[:, j])
            ]
            if all(map(len, parts)):
                panels.append((column.name, parts))
            if len(panels) == _MOST_PANELS:
                break
    if not panels:
        return None
    n_across = min(len(panels), 3)
    n_down = -(-len(panels) // n_across)
    with new_figure(7.5, 0.8 + 2 * n_down) as figure:
        for place, (name, parts) in enumerate(panels, 1):
            axes = figure.add_subplot(n_down, n_across, place)
            axes.set_title(str(name)[:24], fontsize=10)
            for label, part, colour in zip(("observed", "filled"), parts, colours, strict=True):
                axes.fill_between(part.index, part[0.25], part[0.75], color=colour, alpha=0.2, linewidth=0)
                axes.plot(part.index, part[0.5], "o-", color=colour, markersize=3, label=label)
            if 0 < len(clock.levels) <= _BINS and not np.isnan(clustering.layout.level_times).any():
                labels = [str(level)[:12] for level in clock.levels]
                axes.set_xticks(
                    clustering.layout.level_times, labels, rotation=45 * (len("".join(labels)) > 16)
                )
        figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=2, frameon=False)
        since = "" if clock.is_modelled else ", in days since the patient's first row"
        figure.supxlabel(f"{clock.name}{since}", fontsize=9)
    return figure


def _binned(time: Floats) -> Floats:
    """Scheduled times as they are, and others as the mean of their tenth of the rows."""
    times = pd.Series(time)
    if times.nunique() <= _MOST_TIMES:
        return time
    return times.groupby(np.ceil(times.rank(pct=True) * _BINS)).transform("mean").to_numpy()


def _quartiles(values: Floats, time: Floats, patients: Ints) -> pd.DataFrame:
    """A row a time, over the patients' means there."""
    means = pd.Series(values).groupby([time, patients]).mean().dropna().groupby(level=0)
    quartiles = pd.DataFrame({share: means.quantile(share) for share in (0.25, 0.5, 0.75)})
    return quartiles[means.size() >= LEAST_PATIENTS]
