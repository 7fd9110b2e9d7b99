"""The paper's column model."""

import numpy as np

from qstat.arrays import Ints
from qstat.dpp.subsets import Batching, pick_subsets
from qstat.forest.growing import NO_LIMIT, Growth, grow_forest
from qstat.forest.trees import out_of_bag, relative_error, sum_leaves
from qstat.imputation.donors import gather_donors
from qstat.imputation.filling import Filling, Link
from qstat.imputation.learners.base import Learner, Lesson
from qstat.imputation.sweeps import Step
from qstat.kernels import Threads


class PaperLearner(Learner):
    """A plain forest on the other columns, its rows picked afresh from batches stratified by the target."""

    def _plan(self, column: int) -> Batching:
        n_observed = int(np.count_nonzero(~self.training.rows.blank[column]))
        shape, settings = (n_observed, len(self._other_dims(column))), self.settings
        return Batching.plan(
            shape, settings.n_estimators, settings.batch_size or 2, self.sampler, by_ranks=False
        )

    def plans(self, targets: list[int]) -> list[Batching]:
        return [self._plan(column) for column in targets] * self.settings.max_iter

    def begin(self, seed: int, threads: Threads) -> None:
        # The paper's kernel is on the values as given. Their scale does not affect it, but their origin does.
        _, _, centre, spread = self.coding.scaling.T
        origins = np.divide(centre, spread, out=np.zeros(len(centre)), where=spread > 0)
        self.origins = np.repeat(origins, np.diff(self.coding.starts)).astype(np.float32)

    def learn(self, filling: Filling, links: list[Link], column: int, seed: int, threads: Threads) -> Lesson:
        rows, dims = filling.observed(column), self._other_dims(column)
        observed, values = filling.coded[rows], filling.values[column, rows]
        features, targets = observed.take(dims, axis=1), observed[:, self.coding.outputs_of(column)].copy()
        strata = np.argsort(values, kind="stable")
        counts = pick_subsets(
            features + self.origins[dims], strata, self._plan(column), self.sampler, seed, threads
        )
        if len(dims) == 0:
            features, dims = np.zeros((len(rows), 1), np.float32), np.zeros(1, np.int64)
        growth = Growth(self.settings.min_samples_leaf, 2, NO_LIMIT, len(dims), 0)
        trees = grow_forest(features, targets, counts, growth, seed, threads, exact=True)
        unseen, votes = out_of_bag(trees, features, counts)
        trees.value[:] /= len(counts)
        if len(always_in := np.flatnonzero(votes == 0)):
            unseen[always_in] = sum_leaves(trees, features, always_in)
        step = Step(
            column,
            np.zeros((targets.shape[1], self.n_dims + 1), np.float32),
            trees._replace(feature=dims.astype(np.uint32)[trees.feature]),
        )
        donors = (
            gather_donors(unseen, self.coding.patterns_of(column), values) if self.settings.draws else None
        )
        return Lesson(step, donors, relative_error(unseen, targets), False)

    def _other_dims(self, column: int) -> Ints:
        block = self.coding.block_of(column)
        return np.concatenate([np.arange(block.start), np.arange(block.stop, self.n_dims)])
