"""A fitted imputer for users' tables. It needs no scikit-learn, so the command line and R start quickly."""

import os
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from importlib import import_module
from itertools import compress
from typing import Any, Self

import numpy as np
import pandas as pd

from qstat import archive
from qstat.arrays import Bools, Floats, Ints, Seed
from qstat.dpp.classical import as_sampler
from qstat.dpp.sampler import Sampler
from qstat.dpp.subsets import announced, root_seed, uses_chance
from qstat.errors import InputError
from qstat.imputation import diagnostics, stored
from qstat.imputation.chain import run_chain
from qstat.imputation.filling import Chain, draw_keys
from qstat.imputation.learners import Training, learner_for
from qstat.imputation.settings import Settings
from qstat.imputation.training_rows import Sample
from qstat.kernels import Threads, threads
from qstat.progress import progress_bar
from qstat.tables import Schema
from qstat.tables.column import picked
from qstat.tables.frames import rows_of


@dataclass(frozen=True)
class Recipe:
    """Everything that a user can choose about a fit."""

    settings: Settings
    sampler: str | Sampler
    exclude: Iterable[Hashable] | None = None
    categorical: Iterable[Hashable] | None = None
    bounds: Mapping[Any, Any] | None = None
    random_state: Seed = None
    n_jobs: int | None = None
    progress: bool = True

    def schema_of(self, table: Any) -> Schema:
        schema = Schema.infer(table, exclude=self.exclude, categorical=self.categorical, bounds=self.bounds)
        if not schema.modelled:
            reasons = "; ".join(f"{column.name!r}: {column.reason}" for column in schema.columns[:5])
            raise InputError(f"No column of the table can be modelled ({reasons}).")
        return schema


@dataclass(frozen=True)
class Model:
    schema: Schema
    chain: Chain
    sampler_name: str
    trace_values: Floats  # as `chain.Run.trace`
    n_blank: Ints  # in each modelled column of the training table
    n_rows: int
    n_training_rows: int
    bounded: list[bool]  # Whether the user gave each modelled column's range.

    def transform(
        self, table: Any, *, where: Any = None, n_jobs: int | None = None, warn: bool = True
    ) -> Any:
        """Fill new rows from the stored models. A row's result does not depend on the rows beside it."""
        if is_partitioned(table):
            return partitioned().transform(self, table, where=where)
        matrix = self.schema.encode(table)
        cells = cells_to_fill(self.schema, table, matrix, where)
        keys = draw_keys(self.chain.settings, matrix.T, vary_copies=False)
        with threads(n_jobs) as pool:
            fills = self.chain.fills(matrix.__getitem__, cells, keys, pool)
        del matrix
        return write_fills(self.schema, table, fills, cells, warn=warn)

    @property
    def oob_errors(self) -> pd.DataFrame:
        """A row a modelled column: role, blanks, rounds, out-of-bag error over a mean fill's, why it stopped."""
        return diagnostics.column_summary(self)

    @property
    def trace(self) -> pd.DataFrame:
        """A row a round and fitted column: its out-of-bag error, and the mean and SD of its fills."""
        return diagnostics.chain_traces(self.schema, self.chain.coding, [self.trace_values]).drop(
            columns="chain"
        )

    @property
    def stop_reason(self) -> str:
        return diagnostics.stop_reason(self)

    @property
    def decisions(self) -> list[str]:
        """Every choice that the fit made by itself, a sentence each."""
        return diagnostics.decisions(self)

    @property
    def role_options(self) -> dict[str, Any]:
        """The options under which a new fit gives its columns the roles that they have here."""
        columns, bounded = self.schema.columns, compress(self.schema.modelled, self.bounded)
        return {
            "exclude": [column.name for column in columns if column.role == "excluded"] or None,
            "categorical": [column.name for column in columns if column.role == "category"] or None,
            "bounds": {column.name: (column.low, column.high) for column in bounded} or None,
        }

    def state(self) -> dict[str, Any]:
        fields = {**vars(self), "schema": self.schema.state(), "chain": stored.chain_state(self.chain)}
        return {"model": fields}

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self:
        fields = state["model"]
        schema = Schema.from_state(fields["schema"])
        return cls(**{**fields, "schema": schema, "chain": stored.chain_from_state(fields["chain"], schema)})

    def save(self, path: str | os.PathLike[str]) -> None:
        archive.save(path, "imputer", self.state())

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Model":
        def restore(kind: str, state: dict[str, Any]) -> Model:
            if kind != "imputer":
                raise InputError(f"{path} holds a {kind} model, not an imputer.")
            return cls.from_state(state)

        return archive.load_with(path, restore)


def fit(
    table: Any, recipe: Recipe, *, where: Any = None, for_new_rows: bool = True, fill: bool = True
) -> tuple[Model, Any]:
    """The fitted model and, with `fill`, the filled table. Without `for_new_rows`, complete columns get no model."""
    if is_partitioned(table):
        model = partitioned().fit(table, recipe, for_new_rows=for_new_rows)
        return model, model.transform(table, where=where) if fill else None
    schema, settings = recipe.schema_of(table), recipe.settings
    matrix = schema.encode(table)
    cells, sample = cells_to_fill(schema, table, matrix, where), Sample.of(matrix, settings)
    keys = draw_keys(settings, matrix.T, vary_copies=uses_chance(as_sampler(recipe.sampler)))
    # Each form of the rows is let go as soon as the next one exists, which matters on large tables.
    columns = sample.columns_of(matrix)
    del matrix
    with threads(recipe.n_jobs) as pool:
        training = Training.of(settings, schema, columns, pool)
        del columns
        model, filled = fit_sample(schema, sample, training, recipe, pool, for_new_rows=for_new_rows)
        del training
        if not fill:
            return model, None
        if filled is None:
            fills = model.chain.fills(
                lambda rows: schema.encode(rows_of(table, rows)), cells, keys, pool, progress=recipe.progress
            )
        else:
            fills = picked(filled, cells)
    if not for_new_rows:
        model.chain.links.clear()
    return model, write_fills(schema, table, fills, cells)


def is_partitioned(table: Any) -> bool:
    """Whether this is a Dask collection, by Dask's own protocol and without importing it."""
    return hasattr(type(table), "__dask_graph__")


def partitioned() -> Any:
    return import_module("qstat.partitioned")


def fit_sample(
    schema: Schema, sample: Sample, training: Training, recipe: Recipe, pool: Threads, *, for_new_rows: bool
) -> tuple[Model, Floats | None]:
    """The model and, if the sample is the whole table, a matrix with its fills."""
    sampler, settings = as_sampler(recipe.sampler), recipe.settings
    seed = root_seed(sampler, recipe.random_state)
    targets = [column for column, count in enumerate(sample.n_blank) if count or for_new_rows]
    learner = learner_for(training, sampler)
    with (
        announced(sampler, learner.plans(targets)),
        progress_bar(settings.max_iter * len(targets), "Fitting", shown=recipe.progress) as bar,
    ):
        run = run_chain(learner, targets, seed, pool, bar.update, keep=for_new_rows or not sample.is_whole)
    bounded = [column.name in (recipe.bounds or ()) for column in schema.modelled]
    name = recipe.sampler if isinstance(recipe.sampler, str) else repr(recipe.sampler)
    model = Model(
        schema, run.chain, name, run.trace, sample.n_blank, sample.n_rows, len(sample.rows), bounded
    )
    return model, sample.in_table_order(run.filling.result()) if sample.is_whole else None


def cells_to_fill(schema: Schema, table: Any, matrix: Floats, where: Any) -> Bools:
    return np.isnan(matrix) if where is None else schema.mask(table, where)


def write_fills(schema: Schema, table: Any, fills: list[Floats], cells: Bools, *, warn: bool = True) -> Any:
    """A copy of `table` with `fills` in its `cells`, rounded and held to each column's range."""
    for values, column in zip(fills, schema.modelled, strict=True):
        if len(values) and column.role == "number":
            if column.whole:
                np.rint(values, out=values)
            np.minimum(np.maximum(values, column.low, out=values), column.high, out=values)
    return schema.restore(table, fills, cells, warn=warn)
