"""What the two default column models share."""

import numpy as np

from qstat.arrays import Floats, Ints
from qstat.dpp.subsets import RANK_K, Batching, half_batch_size, pick_subsets
from qstat.forest.growing import NO_LIMIT, Growth
from qstat.forest.lanes import WIDTH
from qstat.forest.trees import Trees
from qstat.imputation.boosting import boost
from qstat.imputation.learners.base import Learner, renumbered
from qstat.kernels import Threads, kernel

COARSE_SPLITS = 250  # A tree's rows over its smallest split node
_MOST_TREE_ROWS = 16_000


class BoostedLearner(Learner):
    """A forest on the residuals of a linear prediction. Rows are picked once, and serve every column."""

    n_forests = 1  # sets of subsets

    def plans(self, targets: list[int]) -> list[Batching]:
        shape = self.training.columns.shape[::-1]
        bounded = RANK_K * -(-shape[0] // _MOST_TREE_ROWS)
        size = self.settings.batch_size or max(half_batch_size(shape[1]), bounded)
        return [
            Batching.plan(
                shape, self.n_forests * self.settings.n_estimators, size, self.sampler, by_ranks=True
            )
        ]

    def begin(self, seed: int, threads: Threads) -> None:
        assert self.training.given is not None
        self.given = self.training.given
        features = self.training.completed[:, self.coding.starts[:-1]]
        counts = pick_subsets(
            features, np.arange(len(features)), self.plans([])[0], self.sampler, seed, threads
        )
        self.counts, self.tree_rows = np.split(counts, self.n_forests), int(counts[0].sum())
        self.relevance = np.maximum.reduceat(self.given.relevance, self.coding.starts[:-1])

    def _boost(
        self,
        column: int,
        described: Floats,
        targets: Floats,
        base: Floats,
        counts: Ints,
        splits: int,
        seed: int,
    ) -> tuple[Trees, float, Floats, Floats]:
        features, dims = _ranked_features(
            described, self.relevance[column], *self.coding.starts[column : column + 2]
        )
        growth = Growth(self.settings.min_samples_leaf, max(4, self.tree_rows // splits), NO_LIMIT, 2, 1)
        trees, weight, intercept, unseen = boost(features, targets, base, counts, growth, seed)
        return renumbered(trees, dims), weight, intercept, unseen


@kernel
def _ranked_features(described: Floats, relevance: Floats, start: int, stop: int) -> tuple[Floats, Ints]:
    """The dimensions outside start:stop, most relevant first, repeated to fill whole SIMD blocks."""
    ranked, count = np.empty(len(relevance), np.int64), 0
    for dim in range(len(relevance)):
        if dim < start or dim >= stop or stop - start == len(relevance):
            at = count
            while at > 0 and relevance[ranked[at - 1]] < relevance[dim]:
                ranked[at], at = ranked[at - 1], at - 1
            ranked[at], count = dim, count + 1
    dims = np.empty(-(-count // WIDTH) * WIDTH, np.int64)
    for lane in range(len(dims)):
        dims[lane] = ranked[lane % count]
    features = np.zeros((len(described), len(dims)), np.float32)
    for row in range(len(described) if stop - start < len(relevance) else 0):
        for lane in range(len(dims)):
            features[row, lane] = described[row, np.uint64(dims[lane])]
    return features, dims
