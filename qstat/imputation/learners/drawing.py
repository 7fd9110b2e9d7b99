"""The default MICE's column model."""

import numpy as np

from qstat.arrays import Floats, Ints
from qstat.imputation.donors import expected_sizes, gather_donors
from qstat.imputation.filling import Filling, Link
from qstat.imputation.learners.base import Lesson, relative_error
from qstat.imputation.learners.boosted import COARSE_SPLITS, BoostedLearner
from qstat.imputation.regression import Predictors, regress
from qstat.imputation.start import ridge_units
from qstat.imputation.sweeps import Step
from qstat.kernels import Threads


class DrawingLearner(BoostedLearner):
    """Each step fits on its own bootstrap of the observed rows, so that draws carry the model's uncertainty."""

    def begin(self, seed: int, threads: Threads) -> None:
        super().begin(seed, threads)
        self.units = ridge_units(self.coding)
        self.constants: dict[int, tuple[Ints, Floats, Predictors]] = {}

    def learn(self, filling: Filling, links: list[Link], column: int, seed: int, threads: Threads) -> Lesson:
        if column not in self.constants:
            observed = np.flatnonzero(~filling.blank[column])
            predictors = Predictors.of(self.predictors[column], self.coding.starts, self.units, len(observed))
            self.constants[column] = observed, np.sort(filling.values[column, observed]), predictors
        rows, ladder, predictors = self.constants[column]
        if self.uses_chance:
            rows = rows[np.random.default_rng(seed).integers(len(rows), size=len(rows))]
        described, values = filling.coded.take(rows, axis=0), filling.values[column, rows]
        targets, is_number = (
            described[:, self.coding.outputs_of(column)].copy(),
            not self.coding.n_levels[column],
        )
        fit, counts = (
            regress(described, targets, predictors, is_number=is_number),
            self.counts[0].take(rows, axis=1),
        )
        trees, weight, intercept, unseen = self._boost(
            column, described, targets, fit.fitted, counts, COARSE_SPLITS, seed
        )
        linear = (weight * fit.slopes.T).astype(np.float32, order="C")
        linear[:, self.n_dims] += intercept
        if is_number:
            residuals = (targets - unseen)[:, 0].astype(np.float64)
            donors = gather_donors(unseen, values, residuals, expected_sizes(fit.spread, filling.coded, rows))
            donors = donors._replace(spread=fit.spread, ladder=ladder)
        else:
            donors = gather_donors(unseen, values)
        # Only the forest is out of bag. The regression has seen these rows, and their copies too.
        error = relative_error(unseen, targets) / max(0.3, 1 - (1 + self.uses_chance) * fit.optimism)
        return Lesson(Step(column, linear, trees, predictors.crossed), donors, error, False)
