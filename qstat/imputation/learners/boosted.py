"""What the two default column models share."""

import numpy as np

from qstat.dpp.subsets import RANK_K, Batching, half_batch_size, pick_subsets
from qstat.forest.growing import NO_LIMIT, Growth
from qstat.imputation.learners.base import Learner
from qstat.kernels import Threads

COARSE_SPLITS = 250  # A tree's rows over its smallest split node
MOST_PREDICTORS = 128  # dimensions
_MOST_TREE_ROWS = 16_000


class BoostedLearner(Learner):
    """A forest on the residuals of a linear prediction. Rows are picked once, and serve every column."""

    n_forests = 1  # sets of subsets

    def plans(self, targets: list[int]) -> list[Batching]:
        shape, n_trees = self.training.rows.blank.shape[::-1], self.n_forests * self.settings.n_estimators
        bounded = RANK_K * -(-shape[0] // _MOST_TREE_ROWS)
        size = self.settings.batch_size or max(half_batch_size(shape[1]), bounded)
        return [Batching.plan(shape, n_trees, size, self.sampler, by_ranks=True)]

    def begin(self, seed: int, threads: Threads) -> None:
        started, starts = self.training.started, self.coding.starts
        features = started.completed[:, starts[:-1]]
        counts = pick_subsets(
            features, np.arange(len(features)), self.plans([])[0], self.sampler, seed, threads
        )
        self.counts, self.tree_rows = np.split(counts, self.n_forests), int(counts[0].sum())
        # Each column's predictors, most relevant first. Its own dimensions sort last, and are cut off.
        widths = np.diff(starts)
        own = np.eye(len(widths), dtype=bool).repeat(widths, axis=1)
        ranked = np.argsort(np.where(own, 1, -started.relevance), kind="stable")
        self.predictors = [
            dims[:-width][:MOST_PREDICTORS] for dims, width in zip(ranked, widths, strict=True)
        ]

    def _growth(self, splits: int) -> Growth:
        return Growth(self.settings.min_samples_leaf, max(4, self.tree_rows // splits), NO_LIMIT, 2, 1)
