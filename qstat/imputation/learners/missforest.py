"""The default MissForest: each round corrects the last one's predictions, for all columns at once."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from qstat.arrays import Floats, Ints
from qstat.imputation.engine.chain import Fitted
from qstat.imputation.engine.filling import Filling
from qstat.imputation.engine.steps import Decode, Predict
from qstat.imputation.learners.base import Advance, Settings, step_seed
from qstat.imputation.learners.forests import COARSE_SPLITS, ResidualForests
from qstat.imputation.numerics.boosting import Boosted, boost
from qstat.imputation.numerics.column_models import ColumnModel, PackedModels, pack
from qstat.imputation.numerics.replay import replay
from qstat.kernels import Threads

LEAST_GAIN = 0.01  # of a column's squared error, for another round to be worth its time
_FINE_GAIN = 0.05  # and for that round to grow fine trees
_FINE_SPLITS = 1000


class _Round(NamedTuple):
    models: PackedModels
    gains: Floats  # (columns,) the share of each one's squared error that the round removed
    oob: dict[int, Floats]  # the out-of-bag predictions of the columns that go on


class MissForest(ResidualForests):
    """Training rows are masked: they look as they would with the target blank, as the rows to fill do."""

    title = "MissForest"
    defaults = Settings(n_estimators=16, max_iter=3, min_samples_leaf=1)
    unfit_for_pooling = "MissForest fills with predictions, which vary far less than the true values"
    masks_targets = True

    @property
    def n_forests(self) -> int:
        return self.settings.max_iter

    @classmethod
    def stop_reason(cls, rounds: Ints, max_iter: int) -> str:
        early = np.count_nonzero((rounds > 0) & (rounds < max_iter))
        return (
            f"{early} of {np.count_nonzero(rounds)} columns stopped when a round cut their squared error by less "
            f"than {LEAST_GAIN:.0%}; {np.count_nonzero(rounds == max_iter)} ran all {max_iter} rounds."
        )

    def schedule(
        self, filling: Filling, targets: list[int], seed: int, threads: Threads, advance: Advance
    ) -> Iterator[Fitted]:
        subsets, closeness = self.subsets(seed, threads), self._closeness()
        tree_rows = int(subsets[0][0].sum())
        earlier: list[_Round] = []

        def fit(number: int, column: int) -> Boosted:
            rows, outputs = filling.observed(column), self.coding.outputs_of(column)
            masked = self.first.masked(self.coding.block_of(column), rows)
            for models, gains, oob in earlier:
                close = (closeness[column] * (gains >= LEAST_GAIN))[models.columns]
                replay(models, close, self.coding.starts, filling.blank, rows, column, oob[column], masked)
            is_fine = bool(earlier) and earlier[-1].gains[column] >= _FINE_GAIN
            growth = self.growth(tree_rows, _FINE_SPLITS if is_fine else COARSE_SPLITS)
            truth, base = filling.coded[:, outputs].take(rows, axis=0), masked[:, outputs].copy()
            dims, own_seed = self.predictors[column], step_seed(seed, number, column)
            boosted = boost(masked, dims, truth, base, subsets[number], rows, growth, own_seed)
            advance(1)
            return boosted

        active = targets
        for number in range(self.settings.max_iter):
            advance(len(targets) - len(active))
            if not active:
                continue
            fits = dict(zip(active, threads.map(partial(fit, number), active), strict=True))
            models = pack([self._model(column, fit) for column, fit in fits.items()])
            yield Fitted(Predict(models), number, [fit.error for fit in fits.values()])
            gains = np.zeros(len(self.blank))
            gains[active] = [
                1 - (f.error / f.base_error) ** 2 if f.base_error else 0.0 for f in fits.values()
            ]
            active = [column for column in active if gains[column] >= LEAST_GAIN]
            earlier.append(_Round(models, gains, {column: fits[column].oob for column in active}))
        yield Fitted(Decode(np.array(targets, np.int64)))

    def _closeness(self) -> Floats:
        """(columns, columns): how much each incomplete column's fills matter to each other column."""
        closeness = np.maximum.reduceat(self.first.relevance, self.coding.starts[:-1], axis=1)
        np.fill_diagonal(closeness, 0)
        return closeness * self.blank.any(axis=1)

    def _model(self, column: int, fit: Boosted) -> ColumnModel:
        linear = np.zeros((len(fit.intercept), self.coding.n_dims + 1), np.float32)
        np.fill_diagonal(linear[:, self.coding.outputs_of(column)], fit.weight)
        linear[:, -1] = fit.intercept
        return ColumnModel(column, linear, fit.trees)
