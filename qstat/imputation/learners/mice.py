"""The default MICE: one column after another is drawn by predictive mean matching."""

from collections.abc import Collection, Hashable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from qstat.arrays import Floats, Ints
from qstat.dpp.subsets import uses_chance
from qstat.imputation.engine.chain import Fitted
from qstat.imputation.engine.draws import Match, Matcher
from qstat.imputation.engine.filling import Filling
from qstat.imputation.engine.prepare import Prepared
from qstat.imputation.engine.start import Start, ridge_units
from qstat.imputation.learners.base import Advance, Settings, Turn, step_seed
from qstat.imputation.learners.forests import COARSE_SPLITS, ResidualForests
from qstat.imputation.learners.methods import column_methods
from qstat.imputation.numerics.blocks import Blocks, Visit, blocks_of, visits
from qstat.imputation.numerics.boosting import boost
from qstat.imputation.numerics.column_models import NO_PRODUCTS, ColumnModel, no_trees, pack
from qstat.imputation.numerics.donors import expected_sizes, gather_donors
from qstat.imputation.numerics.interactions import supported_products
from qstat.imputation.numerics.panels import error_in_other_rows
from qstat.imputation.numerics.regression import Predictors, regress
from qstat.imputation.options import Options
from qstat.kernels import Threads

_LEAST_FOREST_GAIN, _CHANCE_GAIN = 0.01, 4.0  # of the squared error; the second is over the rows
_REACH = 0.1  # of the prediction's error
_TRIAL_ROWS = 5000


class _Form(NamedTuple):
    """The terms of one column's model for the rows that skip `skipped`. Every chain fits the same form."""

    skipped: Ints
    predictors: Predictors
    has_forest: bool
    squared_error: float  # of its draws in those rows, over a mean fill's, times their share of the blanks


class MICE(ResidualForests):
    """Each step fits on its own bootstrap of the observed rows, so that draws carry the model's uncertainty."""

    title = "MICE"
    defaults = Settings(n_estimators=8, max_iter=5, min_samples_leaf=3, n_donors=5)

    def __init__(
        self,
        prepared: Prepared,
        options: Options,
        threads: Threads,
        *,
        for_new_rows: bool = False,
        leading: Collection[int] = (),
    ) -> None:
        """The `leading` columns are drawn before those that are blank together with them."""
        super().__init__(prepared, options, threads, for_new_rows=for_new_rows)
        targets = list(range(self.n_modelled)) if for_new_rows else prepared.incomplete
        blocks = blocks_of(
            self.blank, self.closeness, targets, self._coupling, any_pattern=self.fills_other_rows
        )
        blocks = [sorted(block, key=lambda column: column not in leading) for block in blocks]
        found = visits(self.blank, blocks, any_pattern=self.fills_other_rows)
        trial = self.new_filling(self.start_for(0))
        forms = threads.map(partial(self._forms, trial), found)
        self.forms = {visit.column: own for visit, own in zip(found, forms, strict=True)}
        self.observed_values = {j: np.sort(self.table.values[j, ~self.blank[j]]) for j in targets}
        self.methods = column_methods(self, prepared, options)

    def start_for(self, seed: int) -> Start:
        return self.first.start._replace(seed=seed)

    def schedule(
        self, filling: Filling, targets: list[int], seed: int, threads: Threads, advance: Advance
    ) -> Iterator[Fitted]:
        (subsets,) = self.subsets(seed, threads)
        memory: dict[Hashable, Any] = {}
        for number in range(self.settings.max_iter):
            for column in self.forms:
                own_seed = step_seed(seed, number, column)
                match = partial(self._match, filling, column, subsets, own_seed, number)
                if method := self.methods.get(column):
                    yield from method(filling, Turn(column, number, own_seed, memory, match))
                else:
                    yield match()
                advance(1)

    def _coupling(self, blocks: Blocks) -> Floats:
        return self.first.start.couplings([self.coding.dims_of(block) for block in blocks])

    def _forms(self, trial: Filling, visit: Visit) -> list[_Form]:
        """One trial fit shows which products and forests the data support, so that chains spend time on no others."""
        column, coding, forms = visit.column, self.coding, []
        rows, left = trial.observed(column)[:_TRIAL_ROWS], trial.missing(column)
        coded = trial.coded[rows]
        targets, units = coded[:, coding.outputs_of(column)].copy(), ridge_units(coding)
        halves = np.random.default_rng(column).integers(
            2, size=(self.settings.n_estimators, len(rows)), dtype=np.uint8
        )
        halves[1::2] = 1 - halves[:-1:2]
        for skipped, share in zip(visit.skips, visit.shares, strict=True):
            dims = self.predictors_without(column, skipped)
            plain = regress(coded, targets, Predictors(dims, NO_PRODUCTS, units), is_number=False)
            predictors = Predictors(
                dims, supported_products(coded, targets - plain.fitted, dims, coding.starts), units
            )
            line = regress(coded, targets, predictors, is_number=False)
            growth = self.growth(len(rows) // 2, COARSE_SPLITS)
            fit = boost(coded, dims, targets, line.fitted, halves, np.arange(len(rows)), growth, column)
            has_forest = fit.gain > max(_LEAST_FOREST_GAIN, _CHANCE_GAIN / len(rows))
            # Only the forest is out of bag. The regression has seen these rows.
            error = (fit.error if has_forest else fit.base_error) / max(0.3, 1 - line.optimism)
            serves = self.blank[np.ix_(skipped, left)].all(axis=0)
            squared = self._squared_error(error, column, skipped, left[serves])
            forms.append(_Form(skipped, predictors, has_forest, share * squared))
            left = left[~serves]
        return forms

    def _squared_error(self, error: float, column: int, skipped: Ints, rows: Ints) -> float:
        """The trial fit saw whole rows, and `rows` may lack more. A draw errs by its own scatter as well."""
        dims = self.coding.dims_of([column, *skipped])
        trained = self.first.start.variance_given_rest(dims, self.coding.outputs[column])
        met = self.first.variances[column, rows].mean() if len(rows) else trained
        return 2 * float(error_in_other_rows(error**2, trained, met, self.total_variances[column]))

    def _match(self, filling: Filling, column: int, subsets: Ints, seed: int, number: int) -> Fitted:
        rows, forms = filling.observed(column), self.forms[column]
        if uses_chance(self.sampler):
            rows = self.table.bootstrap(rows, seed)
        coded = filling.coded.take(rows, axis=0)
        matchers = [self._matcher(form, coded, column, rows, subsets, seed) for form in forms]
        error = sum(form.squared_error for form in forms) ** 0.5
        return Fitted(
            Match(matchers, self.settings.n_donors or 1, step_seed(seed, number, -1)), number, [error]
        )

    def _matcher(
        self, form: _Form, coded: Floats, column: int, rows: Ints, subsets: Ints, seed: int
    ) -> Matcher:
        coding, values = self.coding, self.table.values[column, rows]
        targets, is_number = coded[:, coding.outputs_of(column)].copy(), not coding.n_levels[column]
        line = regress(coded, targets, form.predictors, is_number=is_number)
        linear, trees, predicted = (
            line.slopes.T.astype(np.float32, order="C"),
            no_trees(targets.shape[1]),
            line.fitted,
        )
        if form.has_forest:
            growth = self.growth(len(subsets[0]) // 2, COARSE_SPLITS)
            fit = boost(coded, form.predictors.dims, targets, line.fitted, subsets, rows, growth, seed)
            linear, trees, predicted = linear * np.float32(fit.weight), fit.trees, fit.oob
            linear[:, coding.n_dims] += fit.intercept
        if is_number:
            residuals = (targets - predicted)[:, 0].astype(np.float64)
            sizes = expected_sizes(line.spread, coded, np.arange(len(rows)))
            donors = gather_donors(predicted, coding.patterns_of(column), values, residuals, sizes)
            donors = donors._replace(spread=line.spread, sorted_values=self.observed_values[column])
        else:
            donors = gather_donors(predicted, coding.patterns_of(column), values)
        donors = donors._replace(reach=_REACH * float(np.linalg.norm(targets - predicted)) / len(rows) ** 0.5)
        return Matcher(
            pack([ColumnModel(column, linear, trees, form.predictors.products)]), donors, form.skipped
        )
