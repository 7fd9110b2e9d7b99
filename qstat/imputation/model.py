"""A fitted imputer for users' tables. It needs no scikit-learn, so the command line and R start quickly."""

from collections.abc import Hashable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from qstat.arrays import Bools, Floats, Ints
from qstat.imputation import diagnostics
from qstat.imputation.clusters.clustering import Clustering
from qstat.imputation.clusters.labels import own_constants
from qstat.imputation.credible import CredibleRanges
from qstat.imputation.engine.chain import Chain, Trace
from qstat.imputation.engine.groups import grouping_of
from qstat.imputation.engine.units import EncodedTable
from qstat.imputation.fills import Fills
from qstat.imputation.learners import LEARNERS, Learner, Settings
from qstat.imputation.rules.declared import refuse_unsolvable_rows, rule_options
from qstat.imputation.rules.limits import mark_limits
from qstat.imputation.rules.rulebook import Rulebook
from qstat.imputation.traits import TRAITS, Traits
from qstat.kernels import threads
from qstat.tables import Encoded, Schema
from qstat.tables.column import listing


class NewRows(NamedTuple):
    table: Any
    matrix: Floats  # the schema's
    encoded: EncodedTable  # as the chain reads them
    cells: Bools  # (rows, modelled columns): those to fill


@dataclass(frozen=True)
class Model:
    schema: Schema
    chain: Chain
    family: str
    preset: str
    settings: Settings
    sampler_name: str
    add_indicator: bool
    disclosure: str  # why a saved file would hold patients' values, if it would
    history: Trace
    n_blank: Ints  # in each modelled column of the training table
    n_rows: int
    n_training_rows: int
    clustering: Clustering | None = None
    is_format_1: bool = False  # It fills as it did when it was saved, and knows nothing of its errors.
    predictors: Sequence[Sequence[int]] = ()  # each has a column, and then those that it may learn from
    finds_rules: bool = True

    def encoded(self, table: Any, read: Encoded) -> EncodedTable:
        """New rows as the chain reads them, if they can be filled. `read` is the schema's of `table`."""
        marks = mark_limits(self.schema, read, self.rules.tail_of if self.rules else ())
        encoded = EncodedTable(values := read.matrix.T)
        if self.clustering:
            visits = self.clustering.layout.visits(self.schema, table, values)
            encoded = EncodedTable(self.clustering.extended(values, visits), visits=visits)
        encoded = encoded.with_limits(marks)
        if self.rules:
            refuse_unsolvable_rows(self.rules, values, encoded.limits, read.mask.T)
        if grouping := grouping_of(self.chain):
            grouping.refuse_strays(self.schema, encoded.values, read.mask.any(axis=1))
        return encoded

    def read(self, table: Any, where: Any = None, *, warn: bool = True) -> NewRows:
        read = self.schema.read(table, where, warn=warn)
        self._credible.check(read.matrix, forget=self.traits.ignores_wild_values and not self.is_format_1)
        return NewRows(table, read.matrix, self.encoded(table, read), read.mask)

    @cached_property
    def _credible(self) -> CredibleRanges:
        return CredibleRanges.of(self.schema.modelled, self.chain.coding, self.n_rows - self.n_blank)

    def fills(self, table: Any, *, where: Any = None, n_jobs: int | None = None, warn: bool = True) -> Fills:
        """Fills for new rows, from the stored chain. A patient's do not depend on the other patients."""
        rows = self.read(table, where, warn=warn)
        with threads(n_jobs if rows.encoded.n_rows > 1 else 1) as pool:
            values = self.chain.fills(rows.encoded, rows.cells, pool)
        return self.fills_from(rows, [values])

    def fills_from(self, rows: NewRows, imputations: list[list[Floats]]) -> Fills:
        fills = Fills.of(self.schema, rows.cells, imputations, self.rules)
        if self.clustering and (visits := rows.encoded.visits):
            # A patient's own value may lie beyond the usual range, or be a label that the model lacks.
            schema, copied = own_constants(
                self.schema, rows.table, rows.matrix.T, self.clustering.constants, visits
            )
            for j, known in copied.items():
                np.copyto(
                    fills.values[j], known[fills.cells[:, j]], where=~np.isnan(known[fills.cells[:, j]])
                )
            return replace(fills, schema=schema)
        return fills

    def transform(
        self, table: Any, *, where: Any = None, n_jobs: int | None = None, warn: bool = True
    ) -> Any:
        return self.fills(table, where=where, n_jobs=n_jobs).written_into(table, warn=warn)

    @property
    def rules(self) -> Rulebook | None:
        return self.chain.rules

    @property
    def traits(self) -> Traits:
        return TRAITS[self.family, self.preset]

    @property
    def learner(self) -> type[Learner]:
        return LEARNERS[self.family, self.preset]

    @property
    def oob_errors(self) -> pd.DataFrame:
        """A row a modelled column: role, blanks, rounds, out-of-bag error over a mean fill's, why it stopped."""
        return diagnostics.column_summary(self.schema, self.history, self.n_blank)

    @property
    def trace(self) -> pd.DataFrame:
        """A row a round and fitted column: its out-of-bag error, and the mean and SD of its fills."""
        return diagnostics.chain_traces(self.schema, self.chain.coding, [self.history]).drop(columns="chain")

    @property
    def stop_reason(self) -> str:
        if not self.history.rounds.any():
            return "No column had a blank to fill."
        return self.learner.stop_reason(self.history.rounds, self.settings.max_iter)

    @property
    def decisions(self) -> list[str]:
        """Every choice that the fit made by itself, a sentence each."""
        clusters = self.clustering.describe(self.schema) if self.clustering else []
        log = diagnostics.decisions(self.schema, self.chain.coding, self.n_rows, self.n_training_rows)
        if names := self._group_names:
            clusters.append(f"Each group of {listing(names)} is filled by models of its own.")
        for name, own in self._predictor_names.items():
            clusters.append(f"Column {name!r} learns from {listing(own) or 'no other column'} only.")
        return clusters + (self.rules.decisions if self.rules else []) + log

    @property
    def _group_names(self) -> list[Hashable]:
        grouping = grouping_of(self.chain)
        return [self.schema.modelled[column].name for column in grouping.columns] if grouping else []

    @property
    def _predictor_names(self) -> dict[Hashable, list[Hashable]]:
        names = [column.name for column in self.schema.modelled]
        return {names[column]: [names[j] for j in own] for column, *own in self.predictors}

    @property
    def options(self) -> dict[str, Any]:
        """The options under which a new fit gives its columns the roles and settings that they have here."""
        columns = self.schema.columns
        chosen = {
            "exclude": [column.name for column in columns if column.role == "excluded"],
            "categorical": [column.name for column in columns if column.role == "category"],
            "bounds": {column.name: (column.low, column.high) for column in columns if column.bounded},
            "na": {column.name: list(column.na) for column in columns if column.na},
            "censored": [column.name for column in columns if column.censored],
            "predictors": self._predictor_names,
            "by": self._group_names,
            "sampler": self.sampler_name,
            "preset": self.preset,
            "add_indicator": self.add_indicator,
            **asdict(self.settings),
            **(rule_options(self.rules) if self.rules else {}),
        }
        chosen = {name: value for name, value in chosen.items() if value}
        if not self.finds_rules:
            chosen["find_rules"] = False
        if self.clustering:
            clusters, time = self.clustering.layout.names(self.schema)
            chosen |= {"clusters": clusters, "time": False if time is None else time}
            chosen |= {"lookahead": self.clustering.lookahead}
        return chosen
