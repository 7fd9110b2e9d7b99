"""What the two default learners share: a Gaussian start, and forests on the residuals of a linear prediction."""

from functools import cached_property
from typing import ClassVar

import numpy as np

from qstat.arrays import Floats, Ints
from qstat.dpp.subsets import RANK_K, Batching, half_batch_size, pick_subsets
from qstat.forest.growing import NO_LIMIT
from qstat.forest.trees import Growth
from qstat.imputation.clusters.trend import LEAST_PATIENTS
from qstat.imputation.engine.coding import fit_coding
from qstat.imputation.engine.privacy import blurred
from qstat.imputation.engine.start import StartFit, gaussian_start
from qstat.imputation.learners.base import Learner
from qstat.imputation.numerics.codes import Coding, coded_rows
from qstat.imputation.numerics.column_models import CUT_BITS
from qstat.kernels import Threads

COARSE_SPLITS = 250  # A tree's rows over its smallest split node
_DOUBTFUL_LEAF = 60  # rows, for a category that nothing predicts
MOST_PREDICTORS = 128  # dimensions
_MOST_TREE_ROWS = 16_000


class ResidualForests(Learner):
    """Rows are picked once a chain, and serve every column."""

    masks_targets: ClassVar[bool] = False

    @property
    def n_forests(self) -> int:
        """Sets of subsets."""
        return 1

    def first_fill(self, n_levels: Ints, threads: Threads) -> tuple[Coding, StartFit]:
        coding = fit_coding(self.table.values, n_levels, plain=False)
        if self.is_private:
            coding = blurred(coding, self.table.values)
        coded = coded_rows(coding, self.table.values)
        return coding, gaussian_start(coded, coding, threads, for_hiding=self.masks_targets)

    def plans(self, targets: list[int]) -> list[Batching]:
        shape, n_trees = (self.table.n_units, len(self.blank)), self.n_forests * self.settings.n_estimators
        bounded = RANK_K * -(-self.table.n_rows // _MOST_TREE_ROWS)
        size = self.settings.batch_size or max(half_batch_size(shape[1]), bounded)
        return [Batching.plan(shape, n_trees, size, self.sampler, by_ranks=True)]

    def subsets(self, seed: int, threads: Threads) -> list[Ints]:
        """For each forest, how often each tree trains on each row."""
        features = self.table.by_unit(self.first.completed[:, self.coding.starts[:-1]])
        counts = pick_subsets(
            features, np.arange(len(features)), self.plans([])[0], self.sampler, seed, threads
        )
        return np.split(self.table.by_row(counts), self.n_forests)

    @cached_property
    def predictors(self) -> list[Ints]:
        """Each column's dimensions to learn from, most relevant first."""
        widths = np.diff(self.coding.starts)
        # A column's own dimensions, and any that it may not read, sort last, and are cut off.
        own = np.eye(len(widths), dtype=bool).repeat(widths, axis=1)
        for column, barred in self.barred.items():
            own[column, self.coding.dims_of(barred.tolist())] = True
        ranked = np.argsort(np.where(own, 1, -self.first.relevance), kind="stable")
        return [dims[:-count][:MOST_PREDICTORS] for dims, count in zip(ranked, own.sum(axis=1), strict=True)]

    def dims_for(self, column: int) -> Ints:
        return self.predictors[column]

    @cached_property
    def closeness(self) -> Floats:
        """(columns, columns): plain plus partial correlation, unsigned."""
        closeness = np.maximum.reduceat(self.first.relevance, self.coding.starts[:-1], axis=1)
        np.fill_diagonal(closeness, 0)
        return closeness

    @cached_property
    def total_variances(self) -> Floats:
        """The squared error of each column's mean fill, as coded."""
        coding, totals = self.coding, np.ones(len(self.blank))
        for column in np.flatnonzero(coding.n_levels).tolist():
            totals[column] = (
                self.first.completed[~self.blank[column], coding.outputs_of(column)].var(axis=0).sum()
            )
        return np.maximum(totals, 1e-9)

    def predictors_without(self, column: int, others: Ints) -> Ints:
        if not len(others):
            return self.predictors[column]
        kept = np.ones(self.coding.n_dims, bool)
        kept[self.coding.dims_of(others)] = False
        return self.predictors[column][kept[self.predictors[column]]]

    @cached_property
    def least_leaf(self) -> int:
        """A model for new rows may be shared, so none of its leaves may be one patient's."""
        is_shared = self.is_private and self.table.visits is not None
        return max(self.settings.min_samples_leaf, self.table.rows_of(LEAST_PATIENTS) if is_shared else 1)

    def growth(self, tree_rows: int, splits: int) -> Growth:
        return Growth(
            self.least_leaf, max(4, tree_rows // splits), NO_LIMIT, 2, 1, CUT_BITS * self.is_private
        )

    def coarsened(self, growth: Growth, column: int, unexplained: float, n_rows: int) -> Growth:
        """Small leaves would give away the label of a patient whom the other columns say little about."""
        if not self.coding.n_levels[column]:
            return growth
        leaf = min(int(_DOUBTFUL_LEAF * min(unexplained, 1) ** 2), n_rows // 16)
        return growth._replace(min_leaf=max(growth.min_leaf, leaf))
