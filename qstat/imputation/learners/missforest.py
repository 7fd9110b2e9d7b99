"""The default MissForest: each round corrects the last one's predictions, for all columns at once."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from qstat.arrays import Bools, Floats, Ints
from qstat.imputation.calibration.spread import SPLITS, Spread, fit_spread
from qstat.imputation.calibration.step import Calibration, OutOfBag
from qstat.imputation.engine.blending import Blend
from qstat.imputation.engine.chain import Fitted
from qstat.imputation.engine.filling import Filling
from qstat.imputation.engine.prepare import Prepared
from qstat.imputation.engine.start import ridge_units
from qstat.imputation.engine.steps import ALONE, TOGETHER, Decode, Predict, Route, Soften
from qstat.imputation.learners.base import Advance, Settings, step_seed
from qstat.imputation.learners.forests import COARSE_SPLITS, ResidualForests
from qstat.imputation.learners.masking import Masking, Round
from qstat.imputation.learners.mixtures import Blended, Mixer
from qstat.imputation.numerics.boosting import Boosted, boost
from qstat.imputation.numerics.column_models import NO_PRODUCTS, ColumnModel, no_trees
from qstat.imputation.numerics.ends import soft_ends
from qstat.imputation.numerics.panels import companions_of, error_in_other_rows, mostly_blank
from qstat.imputation.numerics.regression import Terms, regress
from qstat.imputation.options import Options
from qstat.kernels import Threads

LEAST_GAIN = 0.01  # of a column's squared error, for another round to be worth its time
_FINE_GAIN = 0.05  # and for that round to grow fine trees
_FINE_SPLITS = 1000
_BRIEF_TREES, _BRIEF_SPLITS = 10, 125
_BRIEF_GAIN = 0.03  # for a round after the second
_MOST_KEPT_CELLS = 32_000_000  # of masked rows, between rounds
_UNFORESEEN = 0.4  # of the column's variance, beyond the largest in a training row
_NEARLY = 0.8  # of the smallest


class _Task(NamedTuple):
    """One of a column's two models: for rows that lack it alone, or its companions as well."""

    column: int
    case: int


class _Fit(NamedTuple):
    boosted: Boosted
    variances: Floats  # of the target in each masked row, under the start
    spread: Spread | None


class MissForest(ResidualForests):
    """Training rows are masked: they look as they would with the target blank, as the rows to fill do."""

    title = "MissForest"
    defaults = Settings(n_estimators=16, max_iter=3, min_samples_leaf=1)
    best = Settings(n_estimators=48, max_iter=3, min_samples_leaf=1, effort="best")
    masks_targets = True

    def __init__(
        self, prepared: Prepared, options: Options, threads: Threads, *, for_new_rows: bool = False
    ) -> None:
        super().__init__(prepared, options, threads, for_new_rows=for_new_rows)
        # Neighbours are single rows, and take too long to search for a table that is larger than its sample.
        self.with_neighbours = self.settings.min_samples_leaf == 1 and not self.fills_other_rows
        # They make up for fewer and coarser trees, and fewer rounds.
        self.is_brief = self.with_neighbours and self.settings.effort != "best"
        if self.is_brief and options.n_estimators is None:
            self.settings = replace(self.settings, n_estimators=_BRIEF_TREES)

    @property
    def n_forests(self) -> int:
        return self.settings.max_iter

    @classmethod
    def stop_reason(cls, rounds: Ints, max_iter: int) -> str:
        early = np.count_nonzero((rounds > 0) & (rounds < max_iter))
        return (
            f"{early} of {np.count_nonzero(rounds)} columns stopped when a round gained too little; "
            f"{np.count_nonzero(rounds == max_iter)} ran all {max_iter} rounds."
        )

    def schedule(
        self, filling: Filling, targets: list[int], seed: int, threads: Threads, advance: Advance
    ) -> Iterator[Fitted]:
        companions, closeness = companions_of(self.blank), self.closeness * self.blank.any(axis=1)
        active = tasks = self._tasks(targets, companions)
        maskings = {}
        for task in tasks:
            absent = np.flatnonzero(companions[task.column] & (task.case == TOGETHER))
            dims = self.predictors_without(task.column, absent)
            maskings[task] = Masking(self.first, filling, task.column, absent, dims, closeness[task.column])
        subsets, keep = self.subsets(seed, threads), len(tasks) * filling.coded.size <= _MOST_KEPT_CELLS
        tree_rows, splits = int(subsets[0][0].sum()), _BRIEF_SPLITS if self.is_brief else COARSE_SPLITS
        latest: dict[_Task, _Fit] = {}

        def fit(number: int, task: _Task) -> tuple[_Fit, ColumnModel]:
            masking, outputs = maskings[task], self.coding.outputs_of(task.column)
            masked, rows, dims = masking.after_rounds(keep=keep), masking.rows, masking.dims
            is_fine = number > 0 and latest[task].boosted.gain >= _FINE_GAIN
            growth = self.growth(tree_rows, _FINE_SPLITS if is_fine else splits)
            if self.is_private:
                first = masking.variances.mean() / self.total_variances[task.column]
                unexplained = latest[task].boosted.error ** 2 if number else first
                growth = self.coarsened(growth, task.column, unexplained, len(rows))
            truth, base, slopes = filling.coded[rows, outputs], masked[:, outputs].copy(), None
            if number == 0 and task.column in self.restricted:  # Its first fill has read every column.
                slopes, base = self._line(task.column, dims, masked, truth)
            own_seed = step_seed(seed, number, task.column)
            boosted = boost(masked, dims, truth, base, subsets[number], rows, growth, own_seed)
            model, spread, is_last = (
                self._model(task, boosted, slopes),
                None,
                not self._goes_on(boosted, number),
            )
            # For intervals. Where the first forest found nothing, one on its errors seldom does.
            if self.is_private and is_last and number > 0 and not self.coding.n_levels[task.column]:
                growth = self.growth(tree_rows, SPLITS)
                spread = fit_spread(model, masked, dims, truth - boosted.oob, subsets[number], rows, growth)
            if self.settings.effort != "best" and is_last:
                masking.release()
            advance(len(targets) / len(tasks))
            return _Fit(boosted._replace(trees=no_trees(1)), masking.variances, spread), model

        for number in range(self.settings.max_iter if tasks else 0):
            advance(len(targets) * (1 - len(active) / len(tasks)))
            if not active:
                continue
            fits, own_models = zip(*threads.map(partial(fit, number), active), strict=True)
            latest |= zip(active, fits, strict=True)
            if number == 0:
                yield Fitted(self._route(targets, companions, latest))
                served = _Served.of(filling, tasks, latest, self.total_variances)
            models, own_models = self.packed(own_models), ()
            yield Fitted(Predict(models), number, served.errors(latest, models.columns))
            replayed = np.array([each.boosted.gain >= LEAST_GAIN for each in fits])
            for task in active:
                maskings[task].rounds.append(Round(models, replayed, latest[task].boosted.oob))
            active = [task for task in active if self._goes_on(latest[task].boosted, number)]
        for number, blend in self._blends(filling, maskings, latest, threads).items():
            yield Fitted(blend, number, served.errors(latest, blend.columns))
        if self.is_private:  # It is for new rows.
            yield Fitted(Calibration.fit(filling, list(self._out_of_bag(companions, latest))))
        if (soften := self._soften(filling, latest)) is not None:
            yield Fitted(soften)
        yield Fitted(Decode(np.array(targets, np.int64)))

    def _goes_on(self, fit: Boosted, number: int) -> bool:
        least = _BRIEF_GAIN if number and self.is_brief else LEAST_GAIN
        return fit.gain >= least and number + 1 < self.settings.max_iter

    def _blends(
        self, filling: Filling, maskings: dict[_Task, Masking], fits: dict[_Task, _Fit], threads: Threads
    ) -> dict[int, Blend]:
        """Each column's mixtures, under its last round, which they end. `fits` takes their errors."""
        is_best, with_neighbours = self.settings.effort == "best", self.with_neighbours
        # Neighbours seldom help where the first forest could not.
        tasks = [task for task in fits if is_best or (with_neighbours and len(maskings[task].rounds) > 1)]
        if not tasks:
            return {}
        mixer = Mixer(filling, with_neighbours=with_neighbours, is_private=self.is_private)

        def mix(task: _Task) -> Blended | None:
            masking, relevance = maskings[task], self.first.relevance[task.column]
            masked = masking.after_rounds(keep=False) if is_best else None
            return mixer.fit(*task, fits[task].boosted, masking.dims, relevance, masked)

        blends: dict[int, Blend] = {}
        for task, found in zip(tasks, threads.map(mix, tasks), strict=True):
            if found:
                fits[task] = fits[task]._replace(boosted=found.boosted)
                own = (maskings.get(_Task(task.column, case)) for case in (ALONE, TOGETHER))
                last = max(len(masking.rounds) for masking in own if masking) - 1
                blends.setdefault(last, Blend([])).mixtures.append(found.mixture)
        return blends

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
            yield OutOfBag(column, case, fit.boosted.oob, fit.variances, closeness, total, fit.spread)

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
    totals: Floats  # (all columns,) the squared error of a mean fill

    @classmethod
    def of(cls, filling: Filling, tasks: list[_Task], fits: dict[_Task, _Fit], totals: Floats) -> "_Served":
        columns, cases = np.array(tasks).T
        cells, n_blank = filling.cases[columns] == cases[:, np.newaxis], filling.blank.sum(axis=1)
        counts, trained = cells.sum(axis=1), np.array([fits[task].variances.mean() for task in tasks])
        met = np.where(
            counts, (filling.variances[columns] * cells).sum(axis=1) / np.maximum(counts, 1), trained
        )
        shares = np.where(n_blank[columns], counts / np.maximum(n_blank[columns], 1), 1.0)
        unserved = (filling.variances * (filling.cases == 0)).sum(axis=1) / np.maximum(n_blank, 1)
        return cls(columns, shares, trained, met, unserved, totals)

    def errors(self, fits: dict[_Task, _Fit], columns: Ints) -> list[float]:
        totals, own = self.totals, np.square([fit.boosted.error for fit in fits.values()])
        squared = error_in_other_rows(own, self.trained, self.met, totals[self.columns])
        by_column = np.bincount(self.columns, self.shares * squared, len(totals)) + self.unserved / totals
        return list(np.sqrt(by_column[columns]))
