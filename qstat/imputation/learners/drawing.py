"""The default MICE's column model."""

import numpy as np

from qstat.arrays import Floats
from qstat.imputation.boosting import boost, in_blocks
from qstat.imputation.donors import expected_sizes, gather_donors
from qstat.imputation.filling import Filling, Link
from qstat.imputation.learners.base import Lesson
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
        self.constants: dict[int, tuple[Floats, Predictors]] = {}

    def learn(self, filling: Filling, links: list[Link], column: int, seed: int, threads: Threads) -> Lesson:
        coding, rows = self.coding, filling.observed(column)
        if column not in self.constants:
            predictors = Predictors.of(self.predictors[column], coding.starts, self.units, len(rows))
            self.constants[column] = np.sort(filling.values[column, rows]), predictors
        ladder, predictors = self.constants[column]
        if self.uses_chance:
            rows = rows[np.random.default_rng(seed).integers(len(rows), size=len(rows))]
        described, values = filling.coded.take(rows, axis=0), filling.values[column, rows]
        targets, is_number = described[:, coding.outputs_of(column)].copy(), not coding.n_levels[column]
        line, growth = (
            regress(described, targets, predictors, is_number=is_number),
            self._growth(COARSE_SPLITS),
        )
        features, lanes = in_blocks(described, predictors.dims)
        fit = boost(features, lanes, targets, line.fitted, self.counts[0], rows, growth, seed)
        linear = (fit.weight * line.slopes.T).astype(np.float32, order="C")
        linear[:, self.n_dims] += fit.intercept
        patterns = coding.patterns_of(column)
        if is_number:
            residuals = (targets - fit.unseen)[:, 0].astype(np.float64)
            donors = gather_donors(
                fit.unseen, patterns, values, residuals, expected_sizes(line.spread, filling.coded, rows)
            )
            donors = donors._replace(spread=line.spread, ladder=ladder)
        else:
            donors = gather_donors(fit.unseen, patterns, values)
        # Only the forest is out of bag. The regression has seen these rows, and their copies too.
        error = fit.error / max(0.3, 1 - (1 + self.uses_chance) * line.optimism)
        return Lesson(Step(column, linear, fit.trees, predictors.crossed), donors, error, False)
