"""The default MICE: one column after another is drawn by predictive mean matching."""

from collections.abc import Collection, Hashable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from qstat.arrays import Floats, Ints
from qstat.dpp.subsets import uses_chance
from qstat.imputation.engine.chain import Fitted
from qstat.imputation.engine.draws import Match
from qstat.imputation.engine.filling import Filling
from qstat.imputation.engine.prepare import Prepared
from qstat.imputation.engine.start import Start
from qstat.imputation.learners.base import Advance, Settings, Turn, step_seed
from qstat.imputation.learners.forests import ResidualForests
from qstat.imputation.learners.matching import Form, choose_form, fit_matcher
from qstat.imputation.learners.methods import column_methods
from qstat.imputation.numerics.blocks import Blocks, Visit, blocks_of, visits
from qstat.imputation.numerics.panels import error_in_other_rows
from qstat.imputation.numerics.propensity import leaning_weights
from qstat.imputation.options import Options
from qstat.kernels import Threads


class _Plan(NamedTuple):
    """How one column is drawn in every chain."""

    forms: list[Form]
    weights: Floats  # of all rows
    error: float  # to expect of its draws, over a mean fill's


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
        complete = trial.coded.take(self.coding.dims_of(np.flatnonzero(~self.blank.any(axis=1))), axis=1)
        plans = threads.map(partial(self._plan, trial, complete - complete.mean(axis=0)), found)
        self.column_plans = {visit.column: plan for visit, plan in zip(found, plans, strict=True)}
        self.methods = column_methods(self, prepared, options)

    def start_for(self, seed: int) -> Start:
        return self.first.start._replace(seed=seed)

    def schedule(
        self, filling: Filling, targets: list[int], seed: int, threads: Threads, advance: Advance
    ) -> Iterator[Fitted]:
        (subsets,) = self.subsets(seed, threads)
        memory: dict[Hashable, Any] = {}
        for number in range(self.settings.max_iter):
            for column in self.column_plans:
                own_seed = step_seed(seed, number, column)
                match = partial(self._match, filling, column, subsets, own_seed, number)
                if method := self.methods.get(column):
                    yield from method(filling, Turn(column, number, own_seed, memory, match))
                else:
                    yield match()
                advance(1)

    def _coupling(self, blocks: Blocks) -> Floats:
        return self.first.start.couplings([self.coding.dims_of(block) for block in blocks])

    def _plan(self, trial: Filling, complete: Floats, visit: Visit) -> _Plan:
        column, left, squared = visit.column, trial.missing(visit.column), 0.0
        forms = [choose_form(self, trial, column, skipped) for skipped in visit.skips]
        for form, share in zip(forms, visit.shares, strict=True):
            serves = self.blank[np.ix_(form.skipped, left)].all(axis=0)
            squared += share * self._squared_error(form, left[serves])
            left = left[~serves]
        return _Plan(forms, leaning_weights(complete, self.blank[column]), squared**0.5)

    def _squared_error(self, form: Form, rows: Ints) -> float:
        """The trial fit saw whole rows, and `rows` may lack more. A draw errs by its own scatter as well."""
        column, dims = form.column, self.coding.dims_of([form.column, *form.skipped])
        trained = self.first.start.variance_given_rest(dims, self.coding.outputs[column])
        met = self.first.variances[column, rows].mean() if len(rows) else trained
        # However poor the model, a draw is no worse than the value of a random row.
        return 2 * min(
            1.0, float(error_in_other_rows(form.error**2, trained, met, self.total_variances[column]))
        )

    def _match(self, filling: Filling, column: int, subsets: Ints, seed: int, number: int) -> Fitted:
        rows, (forms, weights, error) = filling.observed(column), self.column_plans[column]
        n_donors = self.settings.n_donors or 1
        if self.is_private:
            # Repeats would let one row fill a leaf or a group of donors, so the bootstrap is by weights.
            n_donors = -(-n_donors // 2)
            if uses_chance(self.sampler):
                weights = weights * (1e-3 + np.random.default_rng(seed).exponential(size=len(weights)))
        elif uses_chance(self.sampler):
            rows = self.table.bootstrap(rows, seed)
        matchers = [
            fit_matcher(self, form, filling, rows, weights.take(rows), subsets, seed) for form in forms
        ]
        return Fitted(Match(matchers, n_donors, step_seed(seed, number, -1)), number, [error])
