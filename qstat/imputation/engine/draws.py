"""The steps of MICE, which fill with draws."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from qstat.arrays import Floats, Ints
from qstat.imputation.engine.filling import Filling
from qstat.imputation.numerics.chance import uniforms
from qstat.imputation.numerics.column_models import PackedModels, predict_rows
from qstat.imputation.numerics.donors import Donors, adjusted, choose, expected_sizes
from qstat.imputation.numerics.truncation import redrawn_within
from qstat.kernels import Threads


class Matcher(NamedTuple):
    model: PackedModels
    donors: Donors
    skipped: Ints  # It serves the rows that lack all of these columns, and does not look at them.


@dataclass(frozen=True)
class Match:
    """Predictive mean matching for one column. A row goes to the first matcher that serves it."""

    matchers: list[Matcher]
    n_donors: int
    seed: int

    @cached_property
    def columns(self) -> Ints:
        return self.matchers[0].model.columns

    def apply(self, filling: Filling, threads: Threads) -> None:
        column = int(self.columns[0])
        left = filling.missing(column)
        for matcher in self.matchers:
            rows = left
            if len(matcher.skipped):
                serves = filling.blank[np.ix_(matcher.skipped, left)].all(axis=0)
                rows, left = left[serves], left[~serves]
                filling.pending[np.ix_(matcher.skipped, rows)] = True
            if len(rows):
                filling.write(column, rows, self._drawn(matcher, filling, column, rows))

    def _drawn(self, matcher: Matcher, filling: Filling, column: int, rows: Ints) -> Floats:
        coding, donors, keys = filling.coding, matcher.donors, filling.keys[rows]
        predictions = predict_rows(matcher.model, 0, coding.n_dims, filling.coded, rows)
        chosen = choose(donors, predictions, coding.patterns_of(column), keys, self.seed, self.n_donors)
        if not len(donors.spread):
            return donors.values[chosen]
        sizes, unit = expected_sizes(donors.spread, filling.coded, rows), coding.spread[column]
        values = adjusted(donors, chosen, predictions, sizes, unit)
        if (limits := filling.limits(column, rows)) is not None:
            centres, chances = predictions[:, 0] * unit + coding.centre[column], uniforms(keys, self.seed + 1)
            values = redrawn_within(
                values, *limits, centres, sizes * unit, donors.residuals / donors.sizes, chances
            )
        return values
