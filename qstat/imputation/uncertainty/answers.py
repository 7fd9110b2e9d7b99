"""Intervals, probabilities and draws for a chunk of rows: from a calibration, or from a chain that draws."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real

import numpy as np

from qstat.arrays import Floats, Ints
from qstat.imputation.calibration.levels import level_at
from qstat.imputation.calibration.margins import Margins
from qstat.imputation.calibration.quantiles import quantiles_at
from qstat.imputation.clusters.clustering import Clustering
from qstat.imputation.engine.beyond import Beyond
from qstat.imputation.engine.chain import Chain
from qstat.imputation.engine.groups import ByGroup
from qstat.imputation.engine.units import EncodedTable
from qstat.imputation.uncertainty.drawing import drawn_in_turn, stacked
from qstat.imputation.uncertainty.forecast import Forecast, calibration_of
from qstat.imputation.uncertainty.gaps import gaps_in
from qstat.imputation.uncertainty.smoothing import smoothed, with_gaps
from qstat.imputation.uncertainty.turns import Turns
from qstat.tables import Column

_LEAST_DRAWS, _MOST_DRAWS, _DRAWS_A_TAIL = 100, 2000, 2


def has_order(column: Column) -> bool:
    """A number with two values, such as 0 and 1, is modelled as a category and keeps its order."""
    is_pair = len(column.levels) <= 2 and all(isinstance(level, Real) for level in column.levels)
    return (
        column.role == "number"
        or column.ordered
        or (is_pair and sorted(column.levels) == list(column.levels))
    )


@dataclass(frozen=True)
class Drawn:
    """The answers of a chain whose fills are draws. Each is NaN where the cell does not apply."""

    chain: Chain
    columns: Sequence[Column]
    clustering: Clustering | None

    @staticmethod
    def n_copies(level: float) -> int:
        """Of each row, for an interval."""
        return min(max(_LEAST_DRAWS, round(2 * _DRAWS_A_TAIL / (1 - level))), _MOST_DRAWS)

    def draws(self, table: EncodedTable, seeds: Ints) -> Floats:
        """(columns, seeds, rows)"""
        return self._filled(stacked(table, seeds)).reshape(len(self.columns), len(seeds), table.n_rows)

    def _filled(self, table: EncodedTable) -> Floats:
        chain = with_gaps(self._smooth, gaps_in(self.chain, table, self.clustering))
        return chain.replay(table).values[: len(self.columns)]

    @cached_property
    def _smooth(self) -> Chain:
        return smoothed(self.chain, self.columns)

    def intervals(self, table: EncodedTable, level: float) -> Floats:
        """(columns, 2, rows). Each holds its cell's fill."""
        fills, ends = self._ends(table, levels := np.array([1 - level, 1 + level]) / 2)
        for step in self.chain.steps:
            if isinstance(step, Margins) and step.rounding.any():
                self._allow_for_rounding(step, table, levels, ends[step.columns[0]])
        return np.stack([np.minimum(ends[:, 0], fills), np.maximum(ends[:, 1], fills)], axis=1)

    def _allow_for_rounding(
        self, margins: Margins, table: EncodedTable, levels: Floats, ends: Floats
    ) -> None:
        """Widen the (2, rows) `ends` of the cells that a formula settles."""
        assert self.chain.rules
        j = int(margins.columns[0])
        rows, column = np.flatnonzero(np.isnan(table.values[j]) & (ends[0] == ends[1])), self.columns[j]
        wider = ends[:, rows] + quantiles_at(np.tile(margins.rounding, (2, 1)), levels)[:, np.newaxis]
        if step := 1.0 if column.whole else self.chain.rules.steps[j]:
            wider = np.rint(wider / step) / round(1 / step)
        ends[:, rows] = np.clip(
            wider, np.minimum(column.low, ends[0, rows]), np.maximum(column.high, ends[0, rows])
        )

    def _ends(self, table: EncodedTable, levels: Floats) -> tuple[Floats, Floats]:
        """The fills, and the quantiles at `levels`."""
        draws = np.sort(self.draws(table, np.arange(self.n_copies(levels[1] - levels[0]))), axis=1)
        counts = np.count_nonzero(~np.isnan(draws), axis=1, keepdims=True)
        # A further draw falls below the k-th of m with a chance of k / (m + 1).
        ranks = np.rint(levels[:, np.newaxis] * (counts + 1)).astype(np.intp)
        ends = np.take_along_axis(draws, np.clip(ranks, 1, np.maximum(counts, 1)) - 1, axis=1)
        return self.chain.replay(table).values[: len(self.columns)], ends

    def probabilities(self, table: EncodedTable, categories: list[int]) -> Floats:
        """(levels, rows), one category after another."""
        draws, found = self.draws(table, np.arange(self.n_copies(0))), []
        for j in categories:
            counts = np.array(
                [(draws[j] == level).sum(axis=0) for level in range(len(self.columns[j].levels))]
            )
            found.append(counts / np.where(counts.any(axis=0), counts.sum(axis=0), np.nan))
        return np.concatenate(found)


class Calibrated(Drawn):
    """The answers of a chain whose fills are predictions."""

    @staticmethod
    def n_copies(level: float) -> int:
        return 1

    @cached_property
    def _turns(self) -> Turns:
        return Turns(self.chain, self.clustering, len(self.columns))

    def _filled(self, table: EncodedTable) -> Floats:
        return drawn_in_turn(self.chain, table, self.columns, self.clustering, self._turns)

    def _ends(self, table: EncodedTable, levels: Floats) -> tuple[Floats, Floats]:
        forecast = Forecast(self.chain, table, self.clustering)
        fills = forecast.filling.values[: len(self.columns)]
        ends = np.stack([fills, fills], axis=1)
        for j in np.flatnonzero(forecast.filling.blank[: len(fills)].any(axis=1)).tolist():
            column, rows = self.columns[j], np.flatnonzero(forecast.uncertain(j))
            wanted = levels[:, np.newaxis].repeat(len(rows), axis=1)
            if column.role == "number":
                ends[j][:, rows] = forecast.quantiles(j, column, rows, wanted)
            elif has_order(column):
                chances = forecast.probabilities(j, rows)
                ends[j][:, rows] = [level_at(chances, level) for level in wanted]
        for step in self.chain.steps:
            if isinstance(step, Beyond) and (j := int(step.columns[0])) in table.limits:
                rows = np.flatnonzero(~np.isnan(table.limits[j][0]))
                for end, level in zip(ends[j], levels if len(rows) else (), strict=False):
                    end[rows] = step.quantiles(
                        forecast.filling, rows, table.limits[j][1:, rows], np.full(len(rows), level)
                    )
        return fills, ends

    def probabilities(self, table: EncodedTable, categories: list[int]) -> Floats:
        forecast, found = Forecast(self.chain, table, self.clustering), []
        for j in categories:
            fills, rows = forecast.filling.values[j], np.flatnonzero(forecast.uncertain(j))
            chances = np.where(
                np.isnan(fills), np.nan, np.equal.outer(range(len(self.columns[j].levels)), fills)
            )
            chances[:, rows] = forecast.probabilities(j, rows).T
            found.append(chances)
        return np.concatenate(found)


@dataclass(frozen=True)
class ByGroups(Drawn):
    """The answers of a chain that was fitted `by` some columns: each group's own."""

    step: ByGroup

    @cached_property
    def _parts(self) -> list[Drawn]:
        chains = (replace(chain, rules=self.chain.rules) for chain in self.step.chains)
        return [answers_of(chain, self.columns, self.clustering) for chain in chains]

    def _joined(
        self, table: EncodedTable, answer: Callable[[Drawn, EncodedTable], Floats], blank: Floats
    ) -> Floats:
        for part, (rows, own) in zip(self._parts, self.step.split(table), strict=True):
            if len(rows):
                blank[..., rows] = answer(part, own)
        return blank

    def draws(self, table: EncodedTable, seeds: Ints) -> Floats:
        blank = np.full((len(self.columns), len(seeds), table.n_rows), np.nan)
        return self._joined(table, lambda part, own: part.draws(own, seeds), blank)

    def intervals(self, table: EncodedTable, level: float) -> Floats:
        blank = np.full((len(self.columns), 2, table.n_rows), np.nan)
        return self._joined(table, lambda part, own: part.intervals(own, level), blank)

    def probabilities(self, table: EncodedTable, categories: list[int]) -> Floats:
        blank = np.full((sum(len(self.columns[j].levels) for j in categories), table.n_rows), np.nan)
        return self._joined(table, lambda part, own: part.probabilities(own, categories), blank)


def answers_of(chain: Chain, columns: Sequence[Column], clustering: Clustering | None) -> Drawn:
    if chain.steps and isinstance(step := chain.steps[0], ByGroup):
        return ByGroups(chain, columns, clustering, step)
    return (Calibrated if calibration_of(chain) else Drawn)(chain, columns, clustering)
