"""The distribution of each blank given its row, from one pass through a calibrated chain."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import compress

import numpy as np

from qstat.arrays import Bools, Floats, Ints
from qstat.imputation.calibration.levels import Reliability
from qstat.imputation.calibration.margins import NO_TIES, ties_among
from qstat.imputation.calibration.numbers import Distributions, Residuals
from qstat.imputation.calibration.quantiles import levels_at
from qstat.imputation.calibration.step import Calibration, Errors
from qstat.imputation.clusters.clustering import Clustering
from qstat.imputation.engine.chain import Chain
from qstat.imputation.engine.filling import Filling
from qstat.imputation.engine.units import EncodedTable
from qstat.imputation.rules.mending import lawful_levels
from qstat.imputation.rules.rulebook import Known
from qstat.imputation.uncertainty.gaps import Gap, gaps_in
from qstat.kernels import Threads
from qstat.tables import Column

_UNFORESEEN = 1.15  # A blank that keeps its first fill errs by this much of the Gaussian's variance.
_NEAR_TIE = 0.1  # of a 90% interval. A prediction's own error blurs a tie by about this much.


def calibration_of(chain: Chain) -> Calibration | None:
    return next((step for step in chain.steps if isinstance(step, Calibration)), None)


class _Snapshot:
    """A step that keeps the predictions, which later steps turn into fills."""

    def __init__(self, columns: Ints) -> None:
        self.columns, self.coded = columns, np.empty((0, 0), np.float32)

    def apply(self, filling: Filling, threads: Threads) -> None:
        self.coded = filling.coded.copy()


class Forecast:
    def __init__(self, chain: Chain, table: EncodedTable, clustering: Clustering | None) -> None:
        calibration = calibration_of(chain)
        assert calibration is not None
        snapshot = _Snapshot(calibration.columns)
        steps = [snapshot if step is calibration else step for step in chain.steps]
        self.filling = filling = replace(chain, steps=steps).replay(table)
        self._predictions, self._errors, self._rules = snapshot.coded, calibration.by_column, chain.rules
        self._calibration, self._given = calibration, (chain, table, clustering)
        self._ties = ties_among(chain.steps)
        filling.pending |= filling.blank  # So that limits follow from the observed cells, and not from fills.

    @cached_property
    def _gaps(self) -> dict[int, Gap]:
        return gaps_in(*self._given)

    def uncertain(self, column: int) -> Bools:
        """The rows in which the column is unknown, applies, and is not settled by a rule."""
        return self.filling.blank[column] & ~np.isnan(self.filling.values[column])

    def quantiles(
        self, column: int, described: Column, rows: Ints, levels: Floats, seed: int | None = None
    ) -> Floats:
        """Of a number. `levels` and the result are (any, rows). A joint draw gives a `seed` for its gaps."""
        filling, found = self.filling, np.empty(levels.shape)
        limits = filling.limits(column, rows)
        for errors, own, predictions, squared in self._by_model(column, rows):
            assert isinstance(errors.shape, Residuals)
            factors = self._calibration.factors(
                column, errors.case, filling.coding, self._predictions, rows[own]
            )
            cells = errors.shape.around(
                predictions[:, 0], squared, errors.scale.squared, factors, filling.coding, column
            )
            if gap := self._gaps.get(column):
                cells = gap.widened(cells, rows[own]) if seed is None else gap.shifted(cells, rows[own], seed)
            theirs = None if limits is None else (limits[0][own], limits[1][own])
            found[:, own] = lawful_quantiles(
                cells, described, theirs, self._ties.get(column, NO_TIES), levels[:, own]
            )
        return found

    def probabilities(self, column: int, rows: Ints) -> Floats:
        """Of a category: (rows, levels)."""
        filling, coding = self.filling, self.filling.coding
        found = np.empty((len(rows), coding.n_levels[column]))
        for errors, own, predictions, _ in self._by_model(column, rows):
            assert isinstance(errors.shape, Reliability)
            lost = errors.scale.lost(filling.blank, rows[own]) * (filling.cases[column, rows[own]] > 0)
            doubts = np.clip(lost / max(errors.scale.total - errors.scale.squared, 1e-9), 0, 1)
            found[own] = errors.shape.probabilities(predictions, doubts, coding, column)
        if self._rules and column in self._rules.own and len(rows):
            known = Known.of(filling.table.values, filling.table.limits)
            found *= lawful_levels(self._rules, column, known, rows).T
        return found / found.sum(axis=1, keepdims=True)

    def _by_model(self, column: int, rows: Ints) -> Iterator[tuple[Errors, Ints, Floats, Floats]]:
        """Each model's errors, with the places in `rows` that it filled, their predictions and squared errors."""
        filling, models = self.filling, self._errors[column]
        cases = filling.cases[column, rows]
        for case in np.unique(cases).tolist():
            errors = next((each for each in models if each.case == case), models[0])
            served = rows[own := np.flatnonzero(cases == case)]
            variances = filling.variances[column, served].astype(np.float64)
            if case:
                squared = errors.scale.squared_errors(variances, filling.blank, served)
            else:
                squared = np.maximum(_UNFORESEEN * variances, errors.scale.squared)
            predictions = self._predictions[served, filling.coding.outputs_of(column)]
            yield errors, own, predictions.astype(np.float64), squared


def lawful_quantiles(
    cells: Distributions, described: Column, limits: tuple[Floats, Floats] | None, ties: Bools, levels: Floats
) -> Floats:
    """`levels` and the result are (any, cells).

    What lies beyond a limit that rules set is cut off. It moves to the limit instead where values are found
    there: at the ends of the column's own range, and on the sides that have `ties`.
    """
    low, high = limits or (described.low, described.high)
    if limits:
        below = np.where(ties[0] | (low == described.low), 0, levels_at(cells.curves, limits[0]))
        above = np.where(ties[1] | (high == described.high), 1, levels_at(cells.curves, limits[1]))
        levels = below + levels * (above - below)
    found = np.array([cells.quantiles(level) for level in levels])
    for end in compress((low, high), ties if limits else ()):
        found = np.where(np.abs(found - end) < _NEAR_TIE * cells.widths, end, found)
    return np.clip(np.rint(found) if described.whole else found, low, high)
