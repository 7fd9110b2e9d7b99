"""The default MICE: one column after another is drawn by predictive mean matching."""

from collections.abc import Hashable, Iterator
from functools import partial
from typing import Any

import numpy as np

from qstat.arrays import Ints
from qstat.dpp.subsets import uses_chance
from qstat.imputation.engine.chain import Fitted
from qstat.imputation.engine.filling import Filling
from qstat.imputation.engine.prepare import Prepared
from qstat.imputation.engine.start import ridge_units
from qstat.imputation.engine.steps import Match
from qstat.imputation.learners.base import Advance, Settings, Turn, step_seed
from qstat.imputation.learners.forests import COARSE_SPLITS, ResidualForests
from qstat.imputation.learners.methods import column_methods
from qstat.imputation.numerics.boosting import boost
from qstat.imputation.numerics.column_models import ColumnModel, pack
from qstat.imputation.numerics.donors import expected_sizes, gather_donors
from qstat.imputation.numerics.regression import Predictors, regress
from qstat.imputation.options import Options
from qstat.kernels import Threads


class MICE(ResidualForests):
    """Each step fits on its own bootstrap of the observed rows, so that draws carry the model's uncertainty."""

    title = "MICE"
    defaults = Settings(n_estimators=8, max_iter=5, min_samples_leaf=3, n_donors=5)

    def __init__(
        self, prepared: Prepared, options: Options, threads: Threads, *, for_new_rows: bool = False
    ) -> None:
        super().__init__(prepared, options, threads, for_new_rows=for_new_rows)
        self.methods = column_methods(self, prepared, options)

    def schedule(
        self, filling: Filling, targets: list[int], seed: int, threads: Threads, advance: Advance
    ) -> Iterator[Fitted]:
        (subsets,) = self.subsets(seed, threads)
        memory: dict[Hashable, Any] = {}
        for number in range(self.settings.max_iter):
            for column in targets:
                match = partial(self._fit, filling, column, subsets, seed, number)
                if method := self.methods.get(column):
                    yield from method(
                        filling, Turn(column, number, step_seed(seed, number, column), memory, match)
                    )
                else:
                    yield match()
                advance(1)

    def _fit(self, filling: Filling, column: int, subsets: Ints, chain_seed: int, number: int) -> Fitted:
        coding, rows, seed = self.coding, filling.observed(column), step_seed(chain_seed, number, column)
        predictors = Predictors.of(self.predictors[column], coding.starts, ridge_units(coding), len(rows))
        sorted_values, resampled = np.sort(filling.values[column, rows]), uses_chance(self.sampler)
        if resampled:
            rows = self.table.bootstrap(rows, seed)
        coded, values = filling.coded.take(rows, axis=0), filling.values[column, rows]
        targets, is_number = coded[:, coding.outputs_of(column)].copy(), not coding.n_levels[column]
        line = regress(coded, targets, predictors, is_number=is_number)
        growth = self.growth(int(subsets[0].sum()), COARSE_SPLITS)
        fit = boost(coded, predictors.dims, targets, line.fitted, subsets, rows, growth, seed)
        linear = (fit.weight * line.slopes.T).astype(np.float32, order="C")
        linear[:, coding.n_dims] += fit.intercept
        patterns = coding.patterns_of(column)
        if is_number:
            residuals = (targets - fit.oob)[:, 0].astype(np.float64)
            sizes = expected_sizes(line.spread, filling.coded, rows)
            donors = gather_donors(fit.oob, patterns, values, residuals, sizes)
            donors = donors._replace(spread=line.spread, sorted_values=sorted_values)
        else:
            donors = gather_donors(fit.oob, patterns, values)
        # Only the forest is out of bag. The regression has seen these rows, and their copies too.
        error = fit.error / max(0.3, 1 - (1 + resampled) * line.optimism)
        models = pack([ColumnModel(column, linear, fit.trees, predictors.products)])
        step = Match(models, donors, self.settings.n_donors or 1, step_seed(chain_seed, number, -1 - column))
        return Fitted(step, number, [error])
