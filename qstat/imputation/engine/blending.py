"""The step that weighs the forests' predictions together with those of other kinds of model."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from qstat.arrays import Floats, Ints
from qstat.imputation.engine.filling import Filling
from qstat.imputation.numerics.kernel_ridge import KernelRidge
from qstat.imputation.numerics.neighbours import Neighbours, neighbour_means
from qstat.kernels import Threads

_NO_GROUPS = np.empty(0, np.int64)


class Mixture(NamedTuple):
    """For one column's cells of one case."""

    column: int
    case: int
    weights: Floats  # of the prediction so far, the kernel ridge and the neighbours
    intercept: Floats  # (outputs,)
    ridge: KernelRidge | None = None
    neighbours: Neighbours | None = None


@dataclass(frozen=True)
class Blend:
    """Each mixture reads the rows as they were before the step."""

    mixtures: list[Mixture]

    @property
    def columns(self) -> Ints:
        return np.array([mixture.column for mixture in self.mixtures], np.int64)

    def apply(self, filling: Filling, threads: Threads) -> None:
        def predict(mixture: Mixture) -> tuple[Ints, slice, Floats]:
            column, case, weights, intercept, ridge, neighbours = mixture
            rows, outputs = np.flatnonzero(filling.cases[column] == case), filling.coding.outputs_of(column)
            predicted = intercept + weights[0] * filling.coded[rows, outputs]
            if ridge is not None:
                predicted += weights[1] * ridge.predict(filling.coded, rows)
            if neighbours is not None:
                predicted += weights[2] * neighbour_means(
                    neighbours, filling.coded, filling.blank, rows, _NO_GROUPS
                )
            return rows, outputs, predicted

        for rows, outputs, predicted in threads.map(predict, self.mixtures):
            filling.coded[rows, outputs] = predicted
