"""The default MICE's column model."""

import numpy as np

from qstat.arrays import Floats, Ints
from qstat.imputation.donors import expected_sizes, gather_donors
from qstat.imputation.filling import Filling, Link
from qstat.imputation.gaussian import (
    ridge_units,
)
from qstat.imputation.learners.base import Lesson, relative_error
from qstat.imputation.learners.boosted import COARSE_SPLITS, BoostedLearner
from qstat.imputation.regression import crossed_dims, regress
from qstat.imputation.sweeps import Step
from qstat.kernels import Threads


class DrawingLearner(BoostedLearner):
    """The default MICE. Each step fits on its own bootstrap of the observed rows, so draws carry its doubt."""

    def begin(self, seed: int, threads: Threads) -> None:
        super().begin(seed, threads)
        self.units = ridge_units(self.coding)
        self.columns: dict[int, tuple[Ints, Floats, Ints]] = {}

    def learn(self, filling: Filling, links: list[Link], column: int, seed: int, threads: Threads) -> Lesson:
        coding, resamples = self.coding, self.sampler is None or not self.sampler.deterministic
        if column not in self.columns:
            observed = np.flatnonzero(~filling.blank[column])
            crossed = crossed_dims(self.relevance[column], coding.starts, column, len(observed))
            self.columns[column] = observed, np.sort(filling.values[column, observed]), crossed
        rows, ladder, crossed = self.columns[column]
        if resamples:
            rows = rows[np.random.default_rng(seed).integers(len(rows), size=len(rows))]
        described, values, is_number = (
            filling.coded[rows],
            filling.values[column, rows],
            not coding.n_levels[column],
        )
        targets = described[:, coding.outputs_of(column)].copy()
        fit = regress(described, targets, coding.block_of(column), self.units, crossed, is_number=is_number)
        counts = self.counts[0].take(rows, axis=1)
        trees, weight, intercept, unseen = self._boost(
            column, described, targets, fit.fitted, counts, COARSE_SPLITS, seed
        )
        linear = (weight * fit.slopes.T).astype(np.float32, order="C")
        linear[:, self.n_dims] += intercept
        if is_number:
            residuals, sizes = (
                (targets - unseen)[:, 0].astype(np.float64),
                expected_sizes(fit.spread, filling.coded, rows),
            )
            donors = gather_donors(unseen, values, residuals, sizes)._replace(
                spread=fit.spread, ladder=ladder
            )
        else:
            donors = gather_donors(unseen, values)
        # Only the forest is out of bag. The regression has seen these rows, and their copies too.
        error = relative_error(unseen, targets) / max(0.3, 1 - (1 + resamples) * fit.optimism)
        return Lesson(Step(column, linear, trees, crossed), donors, error, False)
