"""The three ways to fit one column in one round. The chain calls them alike."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from qstat.arrays import Floats, Ints
from qstat.dpp.sampler import Sampler
from qstat.dpp.subsets import RANK_K, Batching, half_batch_size, pick_subsets
from qstat.forest.growing import NO_LIMIT, Growth, grow_forest
from qstat.forest.lanes import WIDTH
from qstat.forest.trees import Trees, out_of_bag, sum_leaves
from qstat.imputation.boosting import boost
from qstat.imputation.coding import Coding
from qstat.imputation.donors import Donors, expected_sizes, gather_donors
from qstat.imputation.filling import Filling, Link, coded_rows
from qstat.imputation.gaussian import (
    Conditioned,
    Gaussian,
    complete,
    fit_gaussian,
    hide,
    mean_start,
    ridge_units,
)
from qstat.imputation.regression import crossed_dims, regress
from qstat.imputation.settings import Settings
from qstat.imputation.sweeps import Step, predict
from qstat.kernels import Threads, kernel

LEAST_GAIN = 0.01  # of a column's squared error, for another round to be worth its time
_FINE_GAIN = 0.05  # and for that round to grow fine trees
_COARSE_SPLITS, _FINE_SPLITS = 250, 2000  # A tree's rows over its smallest split node
_MOST_TREE_ROWS = 16_000
_REPLAYED = 8


@dataclass(frozen=True)
class Training:
    """The training rows in content order, and what all chains over them share."""

    settings: Settings
    columns: Floats  # (columns, rows)
    keys: Ints
    coding: Coding
    start: Gaussian
    completed: Floats
    given: Conditioned | None

    @classmethod
    def of(
        cls, settings: Settings, columns: Floats, keys: Ints, coding: Coding, threads: Threads
    ) -> "Training":
        coded = coded_rows(coding, columns)
        if settings.paper:
            start = mean_start(coded, coding)
            return cls(settings, columns, keys, coding, start, complete(start, coded), None)
        given = fit_gaussian(coded, coding, threads, for_hiding=settings.refines)
        return cls(settings, columns, keys, coding, given.gaussian, given.completed, given)


class Lesson(NamedTuple):
    step: Step
    donors: Donors | None
    error: float  # out of bag, over that of a mean fill
    settled: bool  # Another round would gain too little.


class Learner(ABC):
    def __init__(self, training: Training, sampler: Sampler | None) -> None:
        self.training, self.sampler = training, sampler
        self.settings, self.coding = training.settings, training.coding
        self.n_dims = len(training.start.mean)

    @abstractmethod
    def plans(self, targets: list[int]) -> list[Batching]:
        """Every picking of rows that a chain over `targets` makes."""

    @abstractmethod
    def begin(self, seed: int, threads: Threads) -> None:
        """Prepare a new chain."""

    @abstractmethod
    def learn(
        self, filling: Filling, links: list[Link], column: int, seed: int, threads: Threads
    ) -> Lesson: ...

    def _other_dims(self, column: int) -> Ints:
        block = self.coding.block_of(column)
        return np.concatenate([np.arange(block.start), np.arange(block.stop, self.n_dims)])


def learner_for(training: Training, sampler: Sampler | None) -> Learner:
    settings = training.settings
    return (_Paper if settings.paper else _Drawing if settings.draws else _Refining)(training, sampler)


class _Paper(Learner):
    """A plain forest on the other columns, its rows picked afresh from batches stratified by the target."""

    def _plan(self, column: int) -> Batching:
        n_observed = int(np.count_nonzero(~np.isnan(self.training.columns[column])))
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
        rows, dims = np.flatnonzero(~filling.blank[column]), self._other_dims(column)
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
            column, np.zeros((targets.shape[1], self.n_dims + 1), np.float32), _renumbered(trees, dims)
        )
        donors = gather_donors(unseen, values) if self.settings.draws else None
        return Lesson(step, donors, _relative_error(unseen, targets), False)


class _Boosted(Learner):
    """A forest on the residuals of a linear prediction. Rows are picked once, and serve every column."""

    def plans(self, targets: list[int]) -> list[Batching]:
        shape = self.training.columns.shape[::-1]
        bounded = RANK_K * -(-shape[0] // _MOST_TREE_ROWS)
        size = self.settings.batch_size or max(half_batch_size(shape[1]), bounded)
        return [Batching.plan(shape, self.settings.n_estimators, size, self.sampler, by_ranks=True)]

    def begin(self, seed: int, threads: Threads) -> None:
        assert self.training.given is not None
        self.given = self.training.given
        features = self.training.completed[:, self.coding.starts[:-1]]
        self.counts = pick_subsets(
            features, np.arange(len(features)), self.plans([])[0], self.sampler, seed, threads
        )
        self.tree_rows = int(self.counts[0].sum())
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
        return _renumbered(trees, dims), weight, intercept, unseen


class _Refining(_Boosted):
    """The default MissForest. Each round corrects the last, on rows described as if the target were blank."""

    def begin(self, seed: int, threads: Threads) -> None:
        super().begin(seed, threads)
        self.unseen: dict[int, list[Floats]] = {column: [] for column in range(len(self.relevance))}
        self.gains = np.zeros((self.settings.max_iter, len(self.relevance)))
        incomplete = np.isnan(self.training.columns).any(axis=1)
        self.closeness = np.maximum.reduceat(self.relevance, self.coding.starts[:-1], axis=1) * incomplete
        np.fill_diagonal(self.closeness, 0)

    def learn(self, filling: Filling, links: list[Link], column: int, seed: int, threads: Threads) -> Lesson:
        rows, outputs, coding = (
            np.flatnonzero(~filling.blank[column]),
            self.coding.outputs_of(column),
            self.coding,
        )
        described = hide(self.given, coding.starts[column], coding.starts[column + 1], rows)
        blank = filling.blank.take(rows, axis=1) if links else filling.blank
        for (sweep, _, _), unseen, gains in zip(links, self.unseen[column], self.gains, strict=False):
            # Earlier rounds are replayed on these rows too, for the nearest columns that they improved.
            closeness = (self.closeness[column] * (gains >= LEAST_GAIN))[sweep.columns]
            steps = np.argsort(-closeness, kind="stable")[: min(_REPLAYED, np.count_nonzero(closeness))]
            predict(sweep, steps, coding.starts, blank, described, described)
            described[:, outputs] = unseen
        targets, base = filling.coded[rows, outputs], described[:, outputs].copy()
        splits = (
            _FINE_SPLITS if links and self.gains[len(links) - 1, column] >= _FINE_GAIN else _COARSE_SPLITS
        )
        counts = self.counts.take(rows, axis=1)
        trees, weight, intercept, unseen = self._boost(column, described, targets, base, counts, splits, seed)
        linear = np.zeros((len(intercept), self.n_dims + 1), np.float32)
        np.fill_diagonal(linear[:, outputs], weight)
        linear[:, -1] = intercept
        before, error = _relative_error(base, targets), _relative_error(unseen, targets)
        gain = self.gains[len(links), column] = 1 - (error / before) ** 2 if before > 0 else 0.0
        self.unseen[column].append(unseen)
        return Lesson(Step(column, linear, trees), None, error, gain < LEAST_GAIN)


class _Drawing(_Boosted):
    """The default MICE. Each step fits on its own bootstrap of the observed rows, so draws carry its doubt."""

    def begin(self, seed: int, threads: Threads) -> None:
        super().begin(seed, threads)
        self.units = ridge_units(self.coding)
        self.columns: dict[int, tuple[Ints, Floats, Ints]] = {}

    def learn(self, filling: Filling, links: list[Link], column: int, seed: int, threads: Threads) -> Lesson:
        coding, resamples = self.coding, self.sampler is None or not self.sampler.deterministic
        if column not in self.columns:
            rows = np.flatnonzero(~filling.blank[column])
            crossed = crossed_dims(self.relevance[column], coding.starts, column, len(rows))
            self.columns[column] = rows, np.sort(filling.values[column, rows]), crossed
        rows, ladder, crossed = self.columns[column]
        if resamples:
            rows = rows[np.random.default_rng(seed).integers(len(rows), size=len(rows))]
        described, values, is_number = (
            filling.coded[rows],
            filling.values[column, rows],
            not coding.n_levels[column],
        )
        targets = described[:, coding.outputs_of(column)].copy()
        fit = regress(described, targets, coding.block_of(column), self.units, crossed, is_number=is_number)
        counts = self.counts.take(rows, axis=1)
        trees, weight, intercept, unseen = self._boost(
            column, described, targets, fit.fitted, counts, _COARSE_SPLITS, seed
        )
        linear = (weight * fit.slopes.T).astype(np.float32, order="C")
        linear[:, self.n_dims] += intercept
        if is_number:
            residuals, sizes = (
                (targets - unseen)[:, 0].astype(np.float64),
                expected_sizes(fit.spread, filling.coded, rows),
            )
            donors = gather_donors(unseen, values, residuals, sizes)._replace(
                spread=fit.spread, ladder=ladder
            )
        else:
            donors = gather_donors(unseen, values)
        # Only the forest is out of bag. The regression has seen these rows, and their copies too.
        error = _relative_error(unseen, targets) / max(0.3, 1 - (1 + resamples) * fit.optimism)
        return Lesson(Step(column, linear, trees, crossed), donors, error, False)


def _renumbered(trees: Trees, dims: Ints) -> Trees:
    """Trees grown on `coded[:, dims]`, made to read `coded` itself."""
    return trees._replace(feature=dims.astype(np.uint32)[trees.feature])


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


@kernel
def _relative_error(predicted: Floats, targets: Floats) -> float:
    errors = spread = 0.0
    for k in range(targets.shape[1]):
        total = squares = 0.0
        for i in range(len(targets)):
            errors += (predicted[i, k] - targets[i, k]) ** 2
            total, squares = total + targets[i, k], squares + np.float64(targets[i, k]) ** 2
        spread += squares - total * total / len(targets)
    return np.sqrt(errors / spread) if spread > 1e-9 else 0.0
