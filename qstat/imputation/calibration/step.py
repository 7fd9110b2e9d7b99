"""The calibration of a chain, as one of its steps."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from qstat.arrays import Floats, Ints
from qstat.imputation.calibration.levels import Reliability
from qstat.imputation.calibration.numbers import Residuals
from qstat.imputation.calibration.scale import Scale
from qstat.imputation.calibration.spread import Spread
from qstat.imputation.engine.filling import Filling
from qstat.imputation.engine.units import EncodedTable
from qstat.imputation.numerics.codes import Coding
from qstat.imputation.numerics.column_models import PackedModels, pack, predict_rows, rounded
from qstat.imputation.numerics.microaggregation import LEAST_ROWS
from qstat.kernels import Threads

_MOST_ROWS = 4000


class OutOfBag(NamedTuple):
    """How one model did in the rows that observe its column, each masked as the rows that it fills are."""

    column: int
    case: int
    predictions: Floats  # (rows, outputs)
    variances: Floats  # (rows,) under the start
    closeness: Floats  # (columns,) of those that it reads
    total: float  # a mean fill's squared error
    spread: Spread | None


class Errors(NamedTuple):
    column: int
    case: int
    scale: Scale
    shape: Residuals | Reliability


@dataclass(frozen=True)
class Calibration:
    """It fills nothing. It stands where the chain holds the predictions whose errors it describes."""

    errors: Sequence[Errors]
    spreads: PackedModels | None = None

    @classmethod
    def fit(cls, filling: Filling, models: Sequence[OutOfBag]) -> Self:
        spreads = [model.spread.model for model in models if model.spread]
        return cls([_errors(filling, model) for model in models], rounded(pack(spreads)) if spreads else None)

    def factors(self, column: int, case: int, coding: Coding, coded: Floats, rows: Ints) -> Floats:
        """How much larger the errors are in each of those rows than their blanks alone would make them."""
        spreads = self.spreads
        if spreads is None or not len(
            own := np.flatnonzero((spreads.columns == column) & (spreads.cases == case))
        ):
            return np.ones(len(rows))
        return np.exp(predict_rows(spreads, int(own[0]), coding.n_dims, coded, rows)[:, 0], dtype=np.float64)

    @cached_property
    def columns(self) -> Ints:
        return np.array(list(self.by_column), np.int64)

    @cached_property
    def by_column(self) -> dict[int, list[Errors]]:
        """Each column's, by rising case."""
        found: dict[int, list[Errors]] = {}
        for errors in sorted(self.errors, key=lambda each: each[:2]):
            found.setdefault(errors.column, []).append(errors)
        return found

    def apply(self, filling: Filling, threads: Threads) -> None:
        pass


def _errors(filling: Filling, model: OutOfBag) -> Errors:
    column, coding, rows = model.column, filling.coding, filling.observed(model.column)
    kept, least = thinned(filling.table, rows)
    rows, predictions, variances = rows[kept], model.predictions[kept], model.variances[kept]
    residuals = filling.coded[rows, coding.outputs_of(column)] - predictions
    squared = float(np.square(residuals).sum(dtype=np.float64)) / len(rows)
    squared = squared if len(rows) >= least else model.total
    scale = Scale.fit(squared, model.total, variances, model.closeness, filling.blank, rows)
    values = filling.values[column, rows]
    if coding.n_levels[column]:
        reliability = Reliability.fit(predictions, values.astype(np.intp), coding, column, least)
        return Errors(column, model.case, scale, reliability)
    standard = residuals[:, 0] / np.sqrt(scale.squared_errors(variances, filling.blank, rows))
    if model.spread:
        standard /= np.exp(model.spread.oob[kept])
    return Errors(column, model.case, scale, Residuals.fit(predictions[:, 0], standard, values, least))


def thinned(table: EncodedTable, rows: Ints) -> tuple[slice | Ints, int]:
    """The places in `rows` to learn from, and how many of those are sure to hold five patients."""
    visits = table.visits
    if not visits or (visits.time is None and table.n_units == table.n_rows):
        return slice(None, None, -(-len(rows) // _MOST_ROWS)), LEAST_ROWS
    # A golden-ratio sequence picks evenly among a patient's early and late visits.
    order = np.lexsort((rows * 0.6180339887 % 1, visits.patients[rows]))
    patients = visits.patients[rows[order]]
    ranks = np.arange(len(rows)) - np.searchsorted(patients, patients)
    each = max(1, min(len(rows), _MOST_ROWS) // int(np.count_nonzero(ranks == 0)))
    return order[ranks < each], (LEAST_ROWS - 1) * each + 1
