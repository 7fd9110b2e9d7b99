"""The paper's imputers: a mean start, then a plain forest for each column in table order."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from qstat.arrays import Floats, Ints
from qstat.dpp.subsets import Batching, pick_subsets
from qstat.forest.growing import NO_LIMIT, grow_forest
from qstat.forest.trees import Growth, out_of_bag, relative_error, sum_leaves
from qstat.imputation.engine.chain import Fitted
from qstat.imputation.engine.coding import fit_coding
from qstat.imputation.engine.draws import Match, Matcher
from qstat.imputation.engine.filling import Filling
from qstat.imputation.engine.start import StartFit, mean_start
from qstat.imputation.engine.steps import Decode, Predict, Step
from qstat.imputation.learners.base import Advance, Learner, Settings, step_seed
from qstat.imputation.numerics.codes import Coding, coded_rows
from qstat.imputation.numerics.column_models import ColumnModel, PackedModels, pack
from qstat.imputation.numerics.donors import gather_donors
from qstat.kernels import Threads


class _Paper(Learner):
    """Each forest's rows are picked afresh, from batches stratified by the target."""

    defaults = Settings(n_estimators=10, max_iter=10, min_samples_leaf=1, batch_size=150)

    @classmethod
    def row_budget(cls, n_rows: int, n_columns: int) -> int:
        return n_rows

    def first_fill(self, n_levels: Ints, threads: Threads) -> tuple[Coding, StartFit]:
        coding = fit_coding(self.table.values, n_levels, plain=True)
        return coding, mean_start(coded_rows(coding, self.table.values), coding)

    def plans(self, targets: list[int]) -> list[Batching]:
        return [self._plan(column) for column in targets] * self.settings.max_iter

    def schedule(
        self, filling: Filling, targets: list[int], seed: int, threads: Threads, advance: Advance
    ) -> Iterator[Fitted]:
        for number in range(self.settings.max_iter):
            for column in targets:
                model, oob, error = self._fit(filling, column, step_seed(seed, number, column), threads)
                *first, last = self._steps(pack([model]), oob, step_seed(seed, number, -1 - column))
                yield from map(Fitted, first)
                yield Fitted(last, number, [error])
                advance(1)

    @abstractmethod
    def _steps(self, models: PackedModels, oob: Floats, seed: int) -> list[Step]:
        """How a column's forest fills it."""

    def _fit(
        self, filling: Filling, column: int, seed: int, threads: Threads
    ) -> tuple[ColumnModel, Floats, float]:
        coding, rows, dims = self.coding, filling.observed(column), self.dims_for(column)
        observed, strata = filling.coded[rows], np.argsort(filling.values[column, rows], kind="stable")
        features, targets = observed.take(dims, axis=1), observed[:, coding.outputs_of(column)].copy()
        # The paper's kernel is on the values as given. Their scale does not affect it, but their origin does.
        origins = np.repeat(coding.centre / coding.spread, np.diff(coding.starts)).astype(np.float32)
        counts = pick_subsets(
            features + origins[dims], strata, self._plan(column), self.sampler, seed, threads
        )
        if len(dims) == 0:
            features, dims = np.zeros((len(rows), 1), np.float32), np.zeros(1, np.int64)
        growth = Growth(self.settings.min_samples_leaf, 2, NO_LIMIT, len(dims), 0)
        trees = grow_forest(features, targets, counts, growth, seed, threads, exact=True)
        oob, votes = out_of_bag(trees, features, counts)
        trees.value[:] /= len(counts)
        if len(always_in := np.flatnonzero(votes == 0)):
            oob[always_in] = sum_leaves(trees, features, always_in)
        linear = np.zeros((targets.shape[1], coding.n_dims + 1), np.float32)
        model = ColumnModel(column, linear, trees._replace(feature=dims.astype(np.uint32)[trees.feature]))
        return model, oob, relative_error(oob, targets)

    def _plan(self, column: int) -> Batching:
        shape = int(np.count_nonzero(~self.blank[column])), len(self.dims_for(column))
        n_trees, size = self.settings.n_estimators, self.settings.batch_size or 2
        return Batching.plan(shape, n_trees, size, self.sampler, by_ranks=False)


class PaperMissForest(_Paper):
    title = "MissForest"

    def _steps(self, models: PackedModels, oob: Floats, seed: int) -> list[Step]:
        return [Predict(models), Decode(models.columns)]


class PaperMICE(_Paper):
    title = "MICE"
    defaults = replace(_Paper.defaults, n_donors=5)

    def _steps(self, models: PackedModels, oob: Floats, seed: int) -> list[Step]:
        (column,) = models.columns
        donors = gather_donors(
            oob, self.coding.patterns_of(column), self.table.values[column, ~self.blank[column]]
        )
        return [Match([Matcher(models, donors, np.empty(0, np.int64))], self.settings.n_donors or 1, seed)]
