"""A learner for each group of the option `by`, behind the face of one."""

from dataclasses import replace
from functools import partial

import numpy as np

from qstat.arrays import Floats, Ints
from qstat.dpp.subsets import Batching
from qstat.errors import InputError
from qstat.hashing import scramble
from qstat.imputation.engine.chain import Chain, Trace
from qstat.imputation.engine.coding import fit_coding
from qstat.imputation.engine.groups import ByGroup, Grouping
from qstat.imputation.engine.prepare import Prepared
from qstat.imputation.engine.privacy import blurred
from qstat.imputation.engine.start import Start
from qstat.imputation.learners.base import Advance, Learner, Run
from qstat.imputation.options import Options, listed_names
from qstat.imputation.rules.declared import position_of
from qstat.imputation.rules.referee import Referee
from qstat.kernels import Threads
from qstat.tables import Schema

_LEAST_ROWS = 10


class Grouped:
    """The groups share their schema and their rules, and nothing that is learned."""

    def __init__(
        self,
        kind: type[Learner],
        prepared: Prepared,
        options: Options,
        threads: Threads,
        *,
        for_new_rows: bool,
    ) -> None:
        table, self.rules = prepared.table.take(prepared.rows), prepared.rules
        self.grouping = _grouping(prepared, table.values, options)
        self.rows = [np.flatnonzero(members) for members in self.grouping.members(table.values)]
        self.groups = [_part(prepared, self.grouping, group, rows) for group, rows in enumerate(self.rows)]
        self.parts = [kind(group, options, threads, for_new_rows=for_new_rows) for group in self.groups]
        self.settings, self.sampler = self.parts[0].settings, self.parts[0].sampler
        self.for_new_rows, self.blank = for_new_rows, np.isnan(table.values)
        self.coding = blurred(
            fit_coding(table.values, self.parts[0].coding.n_levels, plain=False), table.values
        )

    def plans(self, targets: list[int]) -> list[Batching]:
        return [
            plan for group, part in enumerate(self.parts) for plan in part.plans(self._own(group, targets))
        ]

    def run(self, targets: list[int], seed: int, threads: Threads, advance: Advance, *, keep: bool) -> Run:
        values, runs = np.empty(self.blank.shape), []
        for group, (part, rows) in enumerate(zip(self.parts, self.rows, strict=True)):
            own = self._own(group, targets)
            share = len(targets) / max(1, len(own)) / len(self.parts)
            run = part.run(own, scramble(seed, group), threads, partial(_advance, advance, share), keep=keep)
            runs.append(run)
            values[:, rows] = np.where(self.blank[:, rows].all(axis=1, keepdims=True), np.nan, run.values)
        step = ByGroup(np.arange(len(self.groups[0].n_blank)), self.grouping, [run.chain for run in runs])
        chain = Chain(self.coding, Start(np.zeros(self.coding.n_dims), []), [step], self.rules)
        return Run(chain, values, self._pooled([run.trace for run in runs]))

    def disclosure(self, schema: Schema) -> str:
        reasons = ((group, part.disclosure(schema)) for group, part in enumerate(self.parts))
        return next(
            (f"where {self.grouping.name_of(schema, g)}, {reason}" for g, reason in reasons if reason), ""
        )

    def _own(self, group: int, targets: list[int]) -> list[int]:
        return [column for column in targets if self.for_new_rows or self.groups[group].n_blank[column]]

    def _pooled(self, traces: list[Trace]) -> Trace:
        """Each group counts by its blanks. A column that stops early in one group keeps its last round there."""
        errors, means, sds = (np.stack(part) for part in zip(*traces, strict=True))
        n_columns, was_fitted = errors.shape[2], (~np.isnan(errors)).any(axis=0)
        for number in range(1, errors.shape[1]):
            stopped = np.isnan(errors[:, number])
            for part in (errors, means, sds):
                part[:, number][stopped] = part[:, number - 1][stopped]
        centres, spreads, counts = (
            np.array(each)[:, np.newaxis, :n_columns]
            for each in zip(
                *((p.coding.centre, p.coding.spread, p.blank.sum(axis=1)) for p in self.parts), strict=True
            )
        )

        def mean(values: Floats) -> Floats:
            weights = ~np.isnan(values) * (counts + 1e-9)
            with np.errstate(invalid="ignore"):
                return np.where(was_fitted, np.nansum(values * weights, axis=0) / weights.sum(axis=0), np.nan)

        centre, spread = self.coding.centre[:n_columns], self.coding.spread[:n_columns]
        means, sds = (means * spreads + centres - centre) / spread, sds * spreads / spread
        return Trace(
            np.sqrt(mean(errors**2)), mean(means), np.sqrt(mean(sds**2 + (means - mean(means)) ** 2))
        )


def _advance(advance: Advance, share: float, steps: float) -> None:
    advance(share * steps)


def _grouping(prepared: Prepared, trained: Floats, options: Options) -> Grouping:
    columns = np.array([position_of(prepared.schema, name, "by") for name in listed_names(options.by)])
    levels = np.unique(trained[columns].T, axis=0)
    grouping = Grouping(columns, levels[~np.isnan(levels).any(axis=1)])
    grouping.refuse_strays(prepared.schema, prepared.table.values, True)
    return grouping


def _part(prepared: Prepared, grouping: Grouping, group: int, places: Ints) -> Prepared:
    """`places` are the group's among the training rows."""
    schema, rows, name = prepared.schema, prepared.rows[places], grouping.name_of(prepared.schema, group)
    if len(rows) < _LEAST_ROWS:
        raise InputError(
            f"Only {len(rows)} row(s) can be learned from where {name}, and each group of `by` needs "
            f"{_LEAST_ROWS}. Merge small groups, or drop `by`."
        )
    table, rules, n_modelled = prepared.table.take(rows), prepared.rules, len(schema.modelled)
    for column in np.flatnonzero(np.isnan(table.values).all(axis=1)).tolist():
        if column < n_modelled and not (
            rules
            and column in rules.applies
            and Referee(rules, table.values, table.limits).inapplicable(column, np.arange(len(rows))).all()
        ):
            raise InputError(
                f"Column {schema.modelled[column].name!r} is never observed where {name}, so that group "
                "cannot fill it by itself. List it under `exclude`, or drop `by`."
            )
        # It applies to none of these rows. A constant gives the models something to read, and is blanked later.
        table.values[column] = np.nan_to_num(np.fmin.reduce(prepared.table.values[column]))
    trained = np.isnan(prepared.table.values[:n_modelled, prepared.rows])
    n_blank = np.isnan(table.values[:n_modelled]).sum(axis=1) + np.maximum(
        prepared.n_blank - trained.sum(axis=1), 0
    )
    return replace(
        prepared,
        table=table,
        cells=prepared.cells[rows],
        rows=np.arange(len(rows)),
        n_blank=n_blank,
        is_whole=prepared.is_whole and prepared.learns_from_all,
    )
