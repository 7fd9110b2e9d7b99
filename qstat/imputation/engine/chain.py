"""The chain: a first fill, then steps. It is fitted on one table, and replayed on any other."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from qstat.arrays import Bools, Floats, Ints
from qstat.imputation.engine.filling import Filling, with_deductions
from qstat.imputation.engine.start import Start
from qstat.imputation.engine.steps import Step
from qstat.imputation.engine.units import EncodedTable
from qstat.imputation.numerics.codes import Coding
from qstat.imputation.numerics.tracing import trace_fills
from qstat.imputation.rules.rulebook import Rulebook
from qstat.kernels import Threads
from qstat.progress import progress_bar
from qstat.tables.column import picked

_CELLS_A_CHUNK, _LEAST_CHUNK = 400_000, 64


class Trace(NamedTuple):
    """Each is (rounds, columns), with NaN where a column was not fitted. Fills are standardised."""

    oob_error: Floats
    fill_mean: Floats
    fill_sd: Floats

    @classmethod
    def empty(cls, n_rounds: int, n_columns: int) -> Self:
        return cls._make(np.full((3, n_rounds, n_columns), np.nan))

    def of_columns(self, n_columns: int) -> Self:
        return type(self)(*(part[:, :n_columns] for part in self))

    def without_fills_of(self, columns: Bools) -> "Trace":
        return Trace(self.oob_error, *(np.where(columns, np.nan, part) for part in self[1:]))

    @property
    def rounds(self) -> Ints:
        """How many each column ran."""
        return np.count_nonzero(~np.isnan(self.oob_error), axis=0)


class Fitted(NamedTuple):
    """A step as a learner hands it over. One that fits nothing has no errors."""

    step: Step
    round: int = 0
    oob_errors: list[float] | None = None  # of its columns, over those of a mean fill


def run_chain(
    schedule: Iterable[Fitted], filling: Filling, n_rounds: int, threads: Threads, *, keep: bool
) -> tuple[list[Step], Trace]:
    """Apply each step before the learner fits the next. Without `keep`, steps are dropped once applied."""
    steps, trace = [], Trace.empty(n_rounds, len(filling.blank))
    for step, number, errors in schedule:
        step.apply(filling, threads)
        if keep:
            steps.append(step)
        if errors is not None:
            trace.oob_error[number, step.columns] = errors
            means, sds = trace.fill_mean[number], trace.fill_sd[number]
            trace_fills(filling.coded, filling.blank, filling.coding.starts, step.columns, means, sds)
    return steps, trace


@dataclass(frozen=True)
class Chain:
    """All that fitting learned."""

    coding: Coding
    start: Start
    steps: list[Step]
    rules: Rulebook | None = None

    def replay(self, table: EncodedTable) -> Filling:
        filling = self.start.first_fill(with_deductions(table, self.rules), self.coding)
        filling.obey(self.rules)
        wanted = filling.blank.any(axis=1)
        wanted[list(table.limits)] = True
        for step in self.steps:
            if wanted[step.columns].any():
                step.apply(filling, Threads())
        filling.settle()
        return filling

    def fills(
        self, table: EncodedTable, cells: Bools, threads: Threads, *, progress: bool = False
    ) -> list[Floats]:
        """Each column's values for its `cells`, a chunk of the table at a time."""

        if table.n_rows <= _LEAST_CHUNK:  # One patient has no use for chunks and a bar.
            return picked(self.replay(table).values[: cells.shape[1]].T, cells)

        def fill_chunk(chunk: tuple[slice | Ints, EncodedTable]) -> list[Floats]:
            rows, part = chunk
            filled = self.replay(part).values[: cells.shape[1]]
            bar.update(part.n_rows)
            if table.visits:  # A patient's rows may lie anywhere.
                scattered[:, rows] = filled
                return []
            return picked(filled.T, cells[rows])

        scattered = np.empty(cells.T.shape if table.visits else 0)

        size = max(_LEAST_CHUNK, min(_CELLS_A_CHUNK // self.coding.n_dims, -(-table.n_rows // threads.count)))
        with progress_bar(table.n_rows, "Filling", shown=progress) as bar:
            parts = threads.map(fill_chunk, table.chunks(size))
        if table.visits:
            return picked(scattered.T, cells)
        return [np.concatenate(column) for column in zip(*parts, strict=True)]
