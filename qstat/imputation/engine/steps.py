"""What a fitted chain does to rows, one step after another."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from qstat.arrays import Ints
from qstat.imputation.engine.filling import Filling
from qstat.imputation.numerics.codes import decode_cells
from qstat.imputation.numerics.column_models import PackedModels, predict
from qstat.imputation.numerics.donors import Donors, adjusted, choose, expected_sizes
from qstat.kernels import Threads

_CELLS_A_THREAD = 4000


class Step(Protocol):
    @property
    def columns(self) -> Ints:
        """Those whose blanks it changes."""

    def apply(self, filling: Filling, threads: Threads) -> None: ...


@dataclass(frozen=True)
class Predict:
    """Give blanks their expected values, as codes. Each model reads the rows as they were before the step."""

    models: PackedModels

    @property
    def columns(self) -> Ints:
        return self.models.columns

    def apply(self, filling: Filling, threads: Threads) -> None:
        before, starts = filling.coded, filling.coding.starts
        least = 1 + _CELLS_A_THREAD // max(1, len(before))
        if threads.count > 1 and len(self.columns) >= 2 * least:
            filling.coded = before.copy()

        def predict_some(start: int, stop: int) -> None:
            predict(self.models, np.arange(start, stop), starts, filling.blank, before, filling.coded)

        threads.over_ranges(predict_some, len(self.columns), least)


@dataclass(frozen=True)
class Decode:
    """Turn expected values into fills: a number as it is, and a category as its likeliest level."""

    columns: Ints

    def apply(self, filling: Filling, threads: Threads) -> None:
        for column in self.columns[filling.blank[self.columns].any(axis=1)].tolist():
            rows = filling.missing(column)
            filling.write(column, rows, decode_cells(filling.coding, column, filling.coded, rows))


@dataclass(frozen=True)
class Match:
    """Predictive mean matching for one column."""

    models: PackedModels
    donors: Donors
    n_donors: int
    seed: int

    @property
    def columns(self) -> Ints:
        return self.models.columns

    def apply(self, filling: Filling, threads: Threads) -> None:
        Predict(self.models).apply(filling, threads)
        coding, donors, column = filling.coding, self.donors, int(self.columns[0])
        rows = filling.missing(column)
        predictions, patterns = filling.coded[rows, coding.outputs_of(column)], coding.patterns_of(column)
        chosen = choose(donors, predictions, patterns, filling.keys[rows], self.seed, self.n_donors)
        if len(donors.spread):
            sizes = expected_sizes(donors.spread, filling.coded, rows)
            filling.write(column, rows, adjusted(donors, chosen, predictions, sizes, coding.spread[column]))
        else:
            filling.write(column, rows, donors.values[chosen])
