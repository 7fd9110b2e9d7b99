"""The default MissForest's column model."""

import numpy as np

from qstat.arrays import Floats
from qstat.dpp.sampler import Sampler
from qstat.imputation.filling import Filling, Link
from qstat.imputation.learners.base import Lesson, Training, relative_error
from qstat.imputation.learners.boosted import COARSE_SPLITS, BoostedLearner
from qstat.imputation.sweeps import Step, predict
from qstat.kernels import Threads

LEAST_GAIN = 0.01  # of a column's squared error, for another round to be worth its time
_FINE_GAIN = 0.05  # and for that round to grow fine trees
_FINE_SPLITS = 2000
_REPLAYED = 8  # columns


class RefiningLearner(BoostedLearner):
    """The default MissForest. Each round corrects the last, on rows described as if the target were blank."""

    def __init__(self, training: Training, sampler: Sampler | None) -> None:
        super().__init__(training, sampler)
        self.n_forests = self.settings.max_iter

    def begin(self, seed: int, threads: Threads) -> None:
        super().begin(seed, threads)
        self.unseen: dict[int, list[Floats]] = {column: [] for column in range(len(self.predictors))}
        self.gains = np.zeros((self.settings.max_iter, len(self.predictors)))
        incomplete = np.isnan(self.training.columns).any(axis=1)
        self.closeness = (
            np.maximum.reduceat(self.training.started.relevance, self.coding.starts[:-1], axis=1) * incomplete
        )
        np.fill_diagonal(self.closeness, 0)

    def learn(self, filling: Filling, links: list[Link], column: int, seed: int, threads: Threads) -> Lesson:
        coding = self.coding
        rows, outputs = np.flatnonzero(~filling.blank[column]), coding.outputs_of(column)
        described = self.training.started.hidden(coding.block_of(column), rows)
        blank = filling.blank.take(rows, axis=1) if links else filling.blank
        for (sweep, _, _), unseen, gains in zip(links, self.unseen[column], self.gains, strict=False):
            # Earlier rounds are replayed on these rows too, for the nearest columns that they improved.
            closeness = (self.closeness[column] * (gains >= LEAST_GAIN))[sweep.columns]
            steps = np.argsort(-closeness, kind="stable")[: min(_REPLAYED, np.count_nonzero(closeness))]
            predict(sweep, steps, coding.starts, blank, described, described)
            described[:, outputs] = unseen
        targets, base = filling.coded[rows, outputs], described[:, outputs].copy()
        splits = _FINE_SPLITS if links and self.gains[len(links) - 1, column] >= _FINE_GAIN else COARSE_SPLITS
        counts = self.counts[len(links)].take(rows, axis=1)
        trees, weight, intercept, unseen = self._boost(column, described, targets, base, counts, splits, seed)
        linear = np.zeros((len(intercept), self.n_dims + 1), np.float32)
        np.fill_diagonal(linear[:, outputs], weight)
        linear[:, -1] = intercept
        before, error = relative_error(base, targets), relative_error(unseen, targets)
        gain = self.gains[len(links), column] = 1 - (error / before) ** 2 if before > 0 else 0.0
        self.unseen[column].append(unseen)
        return Lesson(Step(column, linear, trees), None, error, gain < LEAST_GAIN)
