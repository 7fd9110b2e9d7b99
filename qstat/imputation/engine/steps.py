"""What a fitted chain does to rows, one step after another."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from qstat.arrays import Bools, Floats, Ints
from qstat.imputation.engine.filling import Filling
from qstat.imputation.numerics.codes import decode_cells
from qstat.imputation.numerics.column_models import PackedModels, predict
from qstat.imputation.numerics.ends import softened
from qstat.imputation.numerics.panels import mostly_blank
from qstat.kernels import Threads

ALONE, TOGETHER = 1, 2  # the cases of a MissForest's models
_CELLS_A_THREAD = 4000


class Step(Protocol):
    @property
    def columns(self) -> Ints:
        """Those whose blanks it changes."""

    def apply(self, filling: Filling, threads: Threads) -> None: ...


@dataclass(frozen=True)
class Route:
    """Send each blank to the model of its column that was trained on rows like its own, if there is one.

    A forest takes a first fill for a measurement unless it has met such fills in training. So a blank that its
    row says far less about than any training row did keeps its first fill.
    """

    columns: Ints
    companions: Bools  # (columns, all columns): those that the `TOGETHER` model takes to be blank too
    least_together: Floats  # (columns,) variance; below it a companion that is observed says too much
    most_alone: Floats  # (columns,) variance
    most_together: Floats

    def apply(self, filling: Filling, threads: Threads) -> None:
        variances, blank = filling.variances[self.columns], filling.blank[self.columns]
        cases = (blank & (variances <= self.most_alone[:, np.newaxis])).view(np.uint8)
        if len(some := np.flatnonzero(self.companions.any(axis=1))):
            together = blank[some] & mostly_blank(self.companions[some], filling.blank)
            together &= variances[some] >= self.least_together[some, np.newaxis]
            foreseen = variances[some] <= self.most_together[some, np.newaxis]
            cases[some] = np.where(together, TOGETHER * foreseen, cases[some])
        filling.cases = filling.cases.copy()
        filling.cases[self.columns] = cases


@dataclass(frozen=True)
class Predict:
    """Give blanks their expected values, as codes. Each model reads the rows as they were before the step."""

    models: PackedModels

    @property
    def columns(self) -> Ints:
        return self.models.columns

    def apply(self, filling: Filling, threads: Threads) -> None:
        before, starts, rows = filling.coded, filling.coding.starts, np.arange(len(filling.coded))
        least = 1 + _CELLS_A_THREAD // max(1, len(before))
        if threads.count > 1 and len(self.columns) >= 2 * least:
            filling.coded = before.copy()

        def predict_some(start: int, stop: int) -> None:
            predict(self.models, np.arange(start, stop), starts, filling.cases, rows, before, filling.coded)

        threads.over_ranges(predict_some, len(self.columns), least)


@dataclass(frozen=True)
class Soften:
    """Bend expected values towards an end of their range, where cutting them off would leave a heap."""

    columns: Ints
    ends: Floats  # standardised
    widths: Floats  # of the bend; negative at an upper end

    def apply(self, filling: Filling, threads: Threads) -> None:
        for column, end, width in zip(self.columns, self.ends, self.widths, strict=True):
            cells = filling.missing(column), filling.coding.starts[column]
            filling.coded[cells] = softened(filling.coded[cells], end, width)


@dataclass(frozen=True)
class Decode:
    """Turn expected values into fills: a number as it is, and a category as its likeliest level."""

    columns: Ints

    def apply(self, filling: Filling, threads: Threads) -> None:
        for column, rows in filling.turns(self.columns):
            filling.write(column, rows, decode_cells(filling.coding, column, filling.coded, rows))


@dataclass(frozen=True)
class Write:
    """Values that were drawn for these rows. No such step is kept for new ones."""

    columns: Ints
    rows: Ints
    values: Floats

    def apply(self, filling: Filling, threads: Threads) -> None:
        filling.write(int(self.columns[0]), self.rows, self.values)
