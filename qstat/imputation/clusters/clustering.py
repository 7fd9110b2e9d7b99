"""All that a fit learns about its clusters. It holds no id, and no patient's history."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from qstat.arrays import Floats, Ints
from qstat.imputation.clusters.constants import VARIES, copy_known
from qstat.imputation.clusters.history import History
from qstat.imputation.clusters.layout import Layout
from qstat.imputation.clusters.series import Series
from qstat.imputation.clusters.visits import Visits
from qstat.kernels import Threads
from qstat.tables import Schema
from qstat.tables.column import listing


@dataclass(frozen=True)
class Clustering:
    layout: Layout
    lookahead: bool
    constants: Ints  # (modelled columns,) the level of the layout in which each is constant, or `VARIES`
    origin: float  # Times are scaled by these two.
    span: float
    histories: Sequence[History] = ()
    adds_time: bool = False  # as a column, because the table's own is not a number

    @property
    def n_added(self) -> int:
        return self.adds_time + sum(history.width for history in self.histories)

    def kept_together(self, schema: Schema) -> Hashable:
        """The column by which rows must be together to be filled: the outermost that has constants."""
        names = self.layout.names(schema)[0]
        return names[min(self.constants[self.constants != VARIES], default=-1)]

    def series(self, visits: Visits) -> tuple[Ints, Series]:
        """The rows that have a place in their patient's series, in its order."""
        rows = visits.order
        if visits.time is None:
            return rows, Series.of(visits.patients[rows], np.zeros(len(rows)))
        rows = rows[~np.isnan(visits.time[rows])]
        return rows, Series.of(visits.patients[rows], (visits.time[rows] - self.origin) / self.span)

    def with_histories(
        self, schema: Schema, values: Floats, visits: Visits, columns: Sequence[int], threads: Threads
    ) -> Self:
        """Follow those of the `columns` that vary. `values` are (columns, rows)."""
        (rows, series), time = self.series(visits), self.layout.time
        clock = None if time is None else schema.columns[time]

        def fit(column: int) -> list[History]:
            n_levels = len(schema.modelled[column].levels)
            found = History.fit(column, values[column, rows], n_levels, series, timed=time is not None)
            found = [
                each.with_variances(values[column, rows], series, lookahead=self.lookahead) for each in found
            ]
            return found if self.lookahead else [history.for_first_visits(series) for history in found]

        varying = [j for j in columns if self.constants[j] == VARIES and schema.modelled[j] is not clock]
        return replace(
            self,
            histories=[history for own in threads.map(fit, varying) for history in own],
            adds_time=clock is not None and clock.role != "number" and len(rows) > 0,
        )

    def extended(self, values: Floats, visits: Visits) -> Floats:
        """(columns, rows) with each constant's known value copied, and the added columns after the table's own."""
        extended = np.full((len(values) + self.n_added, values.shape[1]), np.nan)
        extended[: len(values)] = values
        for level in range(len(visits.codes)):
            if len(columns := np.flatnonzero((self.constants == level) & np.isnan(values).any(axis=1))):
                grouped = visits.grouped(level)
                for column in columns:
                    copy_known(extended[column], *grouped)
        (rows, series), start = self.series(visits), len(values)
        if self.adds_time:
            extended[start], start = visits.time, start + 1
        for history in self.histories:
            foretold = history.predictions(values[history.column, rows], series, lookahead=self.lookahead)
            extended[start : start + history.width, rows], start = foretold, start + history.width
        return extended

    def describe(self, schema: Schema) -> list[str]:
        clusters, log = self.layout.names(schema)[0], [self.layout.describe(schema)]
        if self.histories:
            used = "other" if self.lookahead else "earlier"
            log.append(f"Each row is filled with the help of the {used} rows of its {clusters[-1]!r}.")
        for level, name in enumerate(clusters):
            constants = [schema.modelled[j].name for j in np.flatnonzero(self.constants == level)]
            if constants := [each for each in constants if each not in clusters]:
                log.append(f"Each {name!r} gets one value of {listing(constants)}.")
        return log


def time_scale(visits: Visits) -> tuple[float, float]:
    """The middle of the times, and about their range."""
    if visits.time is None or not len(
        known := visits.time[visits.order][~np.isnan(visits.time[visits.order])]
    ):
        return 0.0, 1.0
    return float(known.mean()), float(3.5 * known.std()) or 1.0
