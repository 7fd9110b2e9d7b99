"""The default MissForest: each round corrects the last one's predictions, for all columns at once."""

from collections.abc import Iterator
from functools import partial
from itertools import compress
from typing import NamedTuple

import numpy as np

from qstat.arrays import Bools, Floats, Ints
from qstat.imputation.calibration.step import Calibration, OutOfBag
from qstat.imputation.engine.chain import Fitted
from qstat.imputation.engine.filling import Filling
from qstat.imputation.engine.start import ridge_units
from qstat.imputation.engine.steps import ALONE, TOGETHER, Decode, Predict, Route, Soften
from qstat.imputation.learners.base import Advance, Settings, step_seed
from qstat.imputation.learners.forests import COARSE_SPLITS, ResidualForests
from qstat.imputation.numerics.boosting import Boosted, boost
from qstat.imputation.numerics.column_models import NO_PRODUCTS, ColumnModel, PackedModels
from qstat.imputation.numerics.ends import soft_ends
from qstat.imputation.numerics.panels import companions_of, error_in_other_rows, mostly_blank
from qstat.imputation.numerics.regression import Terms, regress
from qstat.imputation.numerics.replay import replay
from qstat.kernels import Threads

LEAST_GAIN = 0.01  # of a column's squared error, for another round to be worth its time
_FINE_GAIN = 0.05  # and for that round to grow fine trees
_FINE_SPLITS = 1000
_MOST_MASKED = 6  # companions; the others are only kept from the forest
_UNFORESEEN = 0.4  # of the column's variance, beyond the largest in a training row
_NEARLY = 0.8  # of the smallest


class _Task(NamedTuple):
    """One of a column's two models: for rows that lack it alone, or its companions as well."""

    column: int
    case: int


class _Fit(NamedTuple):
    boosted: Boosted
    variances: Floats  # of the target in each masked row, under the start
    slopes: Floats | None  # of a regression that stands in for the start


class _Round(NamedTuple):
    models: PackedModels
    gains: Floats  # (models,) the share of each one's squared error that the round removed
    oob: dict[_Task, Floats]  # the out-of-bag predictions of the tasks that go on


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
        subsets, companions = self.subsets(seed, threads), companions_of(self.blank)
        tree_rows, closeness = int(subsets[0][0].sum()), self.closeness * self.blank.any(axis=1)
        earlier: list[_Round] = []
        latest: dict[_Task, _Fit] = {}

        def fit(number: int, task: _Task) -> _Fit:
            (column, case), coding = task, self.coding
            rows, outputs = filling.observed(column), coding.outputs_of(column)
            absent = np.flatnonzero(companions[column] & (case == TOGETHER))
            hidden = absent[np.argsort(-closeness[column, absent], kind="stable")[:_MOST_MASKED]]
            masked, variances = self.first.masked(
                coding.dims_of([column, *hidden]), coding.outputs[column], rows
            )
            close = closeness[column].copy()
            close[absent] = 0
            for models, gains, oob in earlier:
                replayed = close[models.columns] * (gains >= LEAST_GAIN)
                replay(models, replayed, coding.starts, filling.cases, rows, column, oob[task], masked)
            is_fine = number > 0 and latest[task].boosted.gain >= _FINE_GAIN
            growth = self.growth(tree_rows, _FINE_SPLITS if is_fine else COARSE_SPLITS)
            truth, base = filling.coded[:, outputs].take(rows, axis=0), masked[:, outputs].copy()
            dims, own_seed = self.predictors_without(column, absent), step_seed(seed, number, column)
            slopes = None
            if number == 0 and column in self.restricted:  # Its first fill has read every column.
                slopes, base = self._line(column, dims, masked, truth)
            boosted = boost(masked, dims, truth, base, subsets[number], rows, growth, own_seed)
            advance(len(targets) / len(tasks))
            return _Fit(boosted, variances, slopes)

        active = tasks = self._tasks(targets, companions)
        for number in range(self.settings.max_iter if tasks else 0):
            advance(len(targets) * (1 - len(active) / len(tasks)))
            if not active:
                continue
            latest |= zip(active, threads.map(partial(fit, number), active), strict=True)
            if number == 0:
                yield Fitted(self._route(targets, companions, latest))
                served = _Served.of(filling, tasks, latest)
            models = self.packed(
                [self._model(task, latest[task].boosted, latest[task].slopes) for task in active]
            )
            errors = served.errors([latest[task].boosted.error for task in tasks], self.total_variances)
            yield Fitted(Predict(models), number, errors[models.columns].tolist())
            gains = np.array([latest[task].boosted.gain for task in active])
            active = list(compress(active, gains >= LEAST_GAIN))
            earlier.append(_Round(models, gains, {task: latest[task].boosted.oob for task in active}))
        if self.is_private:  # It is for new rows.
            yield Fitted(Calibration.fit(filling, self._out_of_bag(companions, latest)))
        if (soften := self._soften(filling, latest)) is not None:
            yield Fitted(soften)
        yield Fitted(Decode(np.array(targets, np.int64)))

    def _line(self, column: int, dims: Ints, masked: Floats, truth: Floats) -> tuple[Floats, Floats]:
        """The slopes and predictions of a regression on `dims` alone."""
        coded, outputs = masked.copy(), self.coding.dims_of([column])[: truth.shape[1]]
        coded[:, outputs] = truth
        terms = Terms.of(dims, NO_PRODUCTS, outputs, ridge_units(self.coding), len(coded), spread=False)
        return regress(coded, np.arange(len(coded)), np.ones(len(coded)), terms)[:2]

    def _tasks(self, targets: list[int], companions: Bools) -> list[_Task]:
        tasks = []
        for column in targets:
            if has_companions := companions[column].any():
                tasks.append(_Task(column, TOGETHER))
            if (
                not has_companions
                or self.fills_other_rows
                or not mostly_blank(companions[[column]], self.blank[:, self.blank[column]]).all()
            ):
                tasks.append(_Task(column, ALONE))
        return tasks

    def _route(self, targets: list[int], companions: Bools, fits: dict[_Task, _Fit]) -> Route:
        least, most = np.zeros(len(self.blank)), np.zeros((TOGETHER + 1, len(self.blank)))
        for (column, case), (_, variances, _) in fits.items():
            most[case, column] = variances.max() + _UNFORESEEN * self.total_variances[column]
            if case == TOGETHER and (column, ALONE) in fits:
                least[column] = _NEARLY * variances.min()
        most[:, list(self.restricted)] = np.inf
        columns = np.array(targets, np.int64)
        return Route(columns, companions[columns], least[columns], *most[ALONE:, columns])

    def _out_of_bag(self, companions: Bools, fits: dict[_Task, _Fit]) -> Iterator[OutOfBag]:
        for (column, case), fit in fits.items():
            closeness = self.closeness[column] * ~(companions[column] & (case == TOGETHER))
            total = float(self.total_variances[column])
            yield OutOfBag(column, case, fit.boosted.oob, fit.variances, closeness, total)

    def _soften(self, filling: Filling, fits: dict[_Task, _Fit]) -> Soften | None:
        bends = []
        for column in sorted({task.column for task in fits if not self.coding.n_levels[task.column]}):
            own = [
                fits[task].boosted for task in (_Task(column, ALONE), _Task(column, TOGETHER)) if task in fits
            ]
            truth = self.first.completed[:, self.coding.starts[column]][filling.observed(column)]
            bends += [(column, *bend) for bend in soft_ends(own[0].oob[:, 0], truth)]
        return Soften(*map(np.array, zip(*bends, strict=True))) if bends else None

    def _model(self, task: _Task, fit: Boosted, slopes: Floats | None) -> ColumnModel:
        linear = np.zeros((len(fit.intercept), self.coding.n_dims + 1), np.float32)
        np.fill_diagonal(linear[:, self.coding.outputs_of(task.column)], fit.weight)
        if slopes is not None:
            linear[:] = fit.weight * slopes
        linear[:, -1] += fit.intercept
        return ColumnModel(task.column, linear, fit.trees, case=task.case)


class _Served(NamedTuple):
    """The blanks that each task fills, which set the error to expect of its column."""

    columns: Ints  # (tasks,)
    shares: Floats  # (tasks,) of the column's blanks
    trained: Floats  # (tasks,) the mean variance of the masked rows
    met: Floats  # (tasks,) and of the blanks
    unserved: (
        Floats  # (all columns,) the variance of the blanks that keep their first fill, times their share
    )

    @classmethod
    def of(cls, filling: Filling, tasks: list[_Task], fits: dict[_Task, _Fit]) -> "_Served":
        columns, cases = np.array(tasks).T
        cells, n_blank = filling.cases[columns] == cases[:, np.newaxis], filling.blank.sum(axis=1)
        counts, trained = cells.sum(axis=1), np.array([fits[task].variances.mean() for task in tasks])
        met = np.where(
            counts, (filling.variances[columns] * cells).sum(axis=1) / np.maximum(counts, 1), trained
        )
        shares = np.where(n_blank[columns], counts / np.maximum(n_blank[columns], 1), 1.0)
        unserved = (filling.variances * (filling.cases == 0)).sum(axis=1) / np.maximum(n_blank, 1)
        return cls(columns, shares, trained, met, unserved)

    def errors(self, oob_errors: list[float], totals: Floats) -> Floats:
        squared = error_in_other_rows(np.square(oob_errors), self.trained, self.met, totals[self.columns])
        return np.sqrt(np.bincount(self.columns, self.shares * squared, len(totals)) + self.unserved / totals)
