"""The default MissForest's column model."""

import numpy as np

from qstat.arrays import Bools, Floats, Ints
from qstat.dpp.sampler import Sampler
from qstat.imputation.boosting import boost, in_blocks
from qstat.imputation.filling import Filling, Link
from qstat.imputation.learners.base import Lesson, Training
from qstat.imputation.learners.boosted import COARSE_SPLITS, BoostedLearner
from qstat.imputation.sweeps import Step, Sweep, predict
from qstat.kernels import Threads, brief_kernel, kernel

LEAST_GAIN = 0.01  # of a column's squared error, for another round to be worth its time
_FINE_GAIN = 0.05  # and for that round to grow fine trees
_FINE_SPLITS = 1000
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
        incomplete = self.training.rows.blank.any(axis=1)
        self.closeness = (
            np.maximum.reduceat(self.training.started.relevance, self.coding.starts[:-1], axis=1) * incomplete
        )
        np.fill_diagonal(self.closeness, 0)

    def learn(self, filling: Filling, links: list[Link], column: int, seed: int, threads: Threads) -> Lesson:
        coding, number, rows = self.coding, len(links), filling.observed(column)
        described = self.training.started.hidden(coding.block_of(column), rows)
        for (sweep, _, _), unseen, gains in zip(links, self.unseen[column], self.gains, strict=False):
            closeness = (self.closeness[column] * (gains >= LEAST_GAIN))[sweep.columns]
            _replay(sweep, closeness, coding.starts, filling.blank, rows, column, unseen, described)
        outputs = coding.outputs_of(column)
        targets, base = _outputs(filling.coded, described, rows, outputs.start, outputs.stop)
        is_fine = number > 0 and self.gains[number - 1, column] >= _FINE_GAIN
        growth = self._growth(_FINE_SPLITS if is_fine else COARSE_SPLITS)
        features, lanes = in_blocks(described, self.predictors[column])
        del described
        fit = boost(features, lanes, targets, base, self.counts[number], rows, growth, seed)
        linear = np.zeros((len(fit.intercept), self.n_dims + 1), np.float32)
        np.fill_diagonal(linear[:, outputs], fit.weight)
        linear[:, -1] = fit.intercept
        gain = self.gains[number, column] = 1 - (fit.error / fit.base_error) ** 2 if fit.base_error else 0.0
        settled = gain < LEAST_GAIN or number + 1 == self.settings.max_iter
        self.unseen[column] = [] if settled else [*self.unseen[column], fit.unseen]
        return Lesson(Step(column, linear, fit.trees), None, fit.error, settled)


@kernel
def _replay(
    sweep: Sweep,
    closeness: Floats,
    starts: Ints,
    blank: Bools,
    rows: Ints,
    column: int,
    unseen: Floats,
    described: Floats,
) -> None:
    """Take described rows through an earlier round: its closest columns' steps, and the target's out of bag."""
    steps, count = np.empty(_REPLAYED, np.int64), 0
    their_blanks = np.empty((len(blank), len(rows)), np.bool_)
    while count < _REPLAYED:
        step = 0
        for other in range(len(closeness)):
            step = other if closeness[other] > closeness[step] else step
        if closeness[step] <= 0:
            break
        steps[count], closeness[step], count = step, 0, count + 1
        for i, row in enumerate(rows):
            their_blanks[sweep.columns[step], i] = blank[sweep.columns[step], row]
    predict(sweep, steps[:count], starts, their_blanks, described, described)
    for i in range(len(rows)):
        for k in range(unseen.shape[1]):
            described[i, starts[column] + k] = unseen[i, k]


@brief_kernel
def _outputs(coded: Floats, described: Floats, rows: Ints, start: int, stop: int) -> tuple[Floats, Floats]:
    """A column's true outputs in `rows`, and their prediction so far."""
    targets, base = np.empty((2, len(rows), stop - start), np.float32)
    for i, row in enumerate(rows):
        for k in range(stop - start):
            targets[i, k], base[i, k] = coded[row, start + k], described[i, start + k]
    return targets, base
