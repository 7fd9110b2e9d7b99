"""What a fit asks of a learner."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar, NamedTuple

import numpy as np

from qstat.arrays import Floats, Ints
from qstat.dpp.classical import as_sampler
from qstat.dpp.subsets import Batching, uses_chance
from qstat.errors import InputError
from qstat.hashing import scramble
from qstat.imputation.calibration.margins import margins
from qstat.imputation.engine.agreeing import agreements
from qstat.imputation.engine.chain import Chain, Fitted, Trace, run_chain
from qstat.imputation.engine.filling import Filling, with_deductions
from qstat.imputation.engine.prepare import Prepared
from qstat.imputation.engine.privacy import concealed, keeps_patients_out, too_few_rows
from qstat.imputation.engine.sample import row_budget
from qstat.imputation.engine.start import Start, StartFit
from qstat.imputation.learners.censored import with_censored
from qstat.imputation.numerics.codes import Coding
from qstat.imputation.numerics.column_models import ColumnModel, PackedModels, pack, rounded
from qstat.imputation.numerics.microaggregation import LEAST_ROWS
from qstat.imputation.options import EFFORTS, Options
from qstat.imputation.rules.predictors import barred_columns, chosen_predictors, unlike_rows
from qstat.kernels import Threads
from qstat.tables import Schema
from qstat.wording import setting

Advance = Callable[[float], object]


@dataclass(frozen=True)
class Settings:
    """The options that tune a learner, with its defaults filled in."""

    n_estimators: int
    max_iter: int
    min_samples_leaf: int
    n_donors: int | None = None  # None for a learner that draws nothing.
    batch_size: int | None = None  # None gives each tree half of the rows.
    max_rows: int | None = None  # None follows the size of the table.
    effort: str = EFFORTS[0]


class Turn(NamedTuple):
    """One column's turn in one round of a MICE chain."""

    column: int
    round: int
    seed: int
    memory: dict[Hashable, Any]  # the chain's own, for what a method keeps between its turns
    match: Callable[[], Fitted]  # fits the usual step, predictive mean matching


ColumnMethod = Callable[[Filling, Turn], Iterable[Fitted]]


class Run(NamedTuple):
    chain: Chain
    values: Floats  # (columns, training rows), filled
    trace: Trace


class Learner(ABC):
    """It holds the training rows and what all chains over them share. Chains may run side by side."""

    title: ClassVar[str]
    defaults: ClassVar[Settings]
    best: ClassVar[Settings | None] = None  # the defaults under effort="best", if it has that

    def __init__(
        self, prepared: Prepared, options: Options, threads: Threads, *, for_new_rows: bool = False
    ) -> None:
        self.is_private, self.rules = keeps_patients_out(options, for_new_rows=for_new_rows), prepared.rules
        self.traits, self.settings = options.traits, self.settings_for(options, is_private=self.is_private)
        table = prepared.table.take(prepared.rows)
        self.fills_other_rows = for_new_rows or prepared.has_blanks_beyond(np.isnan(table.values))
        n_levels = np.array([len(column.levels) for column in prepared.schema.modelled], np.int64)
        self.clustering, self.n_modelled = prepared.clustering, len(n_levels)
        n_levels = np.append(n_levels, np.zeros(len(table.values) - len(n_levels), np.int64))
        given, table = table, with_deductions(table, self.rules)
        self.table = concealed(table, n_levels) if self.is_private else table
        self.sampler, self.blank = as_sampler(options.chosen_sampler), np.isnan(self.table.values)
        self.restricted = chosen_predictors(prepared.schema, options)
        self.barred = barred_columns(self.n_modelled, self.restricted, self.rules)
        self.unlike = unlike_rows(self.rules, given.values, table.values, table.draw_keys)
        self.margins = list(margins(self.rules, given)) if self.is_private else []
        self.coding, self.first = self.first_fill(n_levels, threads)

    @classmethod
    def settings_for(cls, options: Options, *, is_private: bool) -> Settings:
        if options.n_donors is not None and cls.defaults.n_donors is None:
            raise InputError(
                f"{cls.title} fills with predictions and has no donors. Drop `n_donors`, or use the method dpp-mice."
            )
        chosen = {each.name: getattr(options, each.name) for each in fields(Settings)}
        if (defaults := cls.best if options.effort == "best" else cls.defaults) is None:
            reason = (
                "The paper's preset stays as the paper has it"
                if options.preset == "paper"
                else f"{cls.title} draws its fills, and would gain nothing from the closest predictions"
            )
            raise InputError(f"{reason}. Drop {setting('effort', 'best')}, or use the default MissForest.")
        defaults = replace(defaults, min_samples_leaf=LEAST_ROWS) if is_private else defaults
        return replace(defaults, **{name: value for name, value in chosen.items() if value is not None})

    @classmethod
    def row_budget(cls, n_rows: int, n_columns: int) -> int:
        return row_budget(n_rows, n_columns)

    @classmethod
    def stop_reason(cls, rounds: Ints, max_iter: int) -> str:
        return f"Every column ran the set {max_iter} rounds."

    @abstractmethod
    def first_fill(self, n_levels: Ints, threads: Threads) -> tuple[Coding, StartFit]:
        """How the columns are coded, and where chains set out from."""

    @abstractmethod
    def plans(self, targets: list[int]) -> list[Batching]:
        """Every picking of rows that a chain over `targets` makes."""

    @abstractmethod
    def schedule(
        self, filling: Filling, targets: list[int], seed: int, threads: Threads, advance: Advance
    ) -> Iterator[Fitted]:
        """Fit one step after another. `advance` hears of each column and round, done or skipped."""

    def packed(self, models: Sequence[ColumnModel]) -> PackedModels:
        """A model that may be saved is rounded, which keeps its file small."""
        return rounded(pack(models)) if self.is_private else pack(models)

    def disclosure(self, schema: Schema) -> str:
        """Why a saved model would hold patients' values, if it would."""
        if not self.is_private:
            return "its trees have a leaf for each row"
        if self.settings.min_samples_leaf < LEAST_ROWS:
            return f"its leaves may have fewer than {LEAST_ROWS} rows"
        if self.sampler is None:
            return "under the bootstrap, copies of one row can fill a leaf"
        return too_few_rows(schema, self.table.values, max(len(dims) for dims, _ in self.first.start.groups))

    @property
    def parts(self) -> list["Learner"]:
        """As a `Grouped` learner has."""
        return [self]

    def dims_for(self, column: int) -> Ints:
        """The dimensions that a column may learn from."""
        unread = self.coding.dims_of([column, *self.barred.get(column, ())])
        return np.setdiff1d(np.arange(self.coding.n_dims), unread)

    def start_for(self, seed: int) -> Start:
        return self.first.start

    def new_filling(self, start: Start) -> Filling:
        filling = Filling(self.table, self.coding, self.first.completed.copy())
        filling.variances, filling.unlike = self.first.variances, self.unlike
        start.scatter(filling)
        filling.obey(self.rules)
        return filling

    def run(self, targets: list[int], seed: int, threads: Threads, advance: Advance, *, keep: bool) -> Run:
        """Fit and fill the `targets` columns. Without `keep`, the chain that comes back cannot fill new rows."""
        start = self.start_for(seed)
        filling = self.new_filling(start)
        schedule = self.schedule(filling, targets, seed, threads, advance)
        if self.rules and self.rules.tails:
            schedule = with_censored(
                schedule, filling, self.dims_for, seed, resample=uses_chance(self.sampler)
            )
        agreed = agreements(self.clustering, targets, pooled=not self.traits.draws)
        schedule = itertools.chain(schedule, map(Fitted, agreed), map(Fitted, self.margins))
        steps, trace = run_chain(schedule, filling, self.settings.max_iter, threads, keep=keep)
        filling.settle()
        return Run(
            Chain(self.coding, start, steps, self.rules), filling.values, trace.of_columns(self.n_modelled)
        )


def step_seed(seed: int, number: int, column: int) -> int:
    """Seeds follow the round and the column, so that skipping a complete column changes nothing."""
    return scramble(scramble(seed, number), column)
