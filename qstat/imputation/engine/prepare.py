"""From a user's table and options to what a learner trains on. Single, multiple and Dask fits all start here."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from qstat.arrays import Bools, Floats, Ints
from qstat.dpp.classical import as_sampler
from qstat.dpp.subsets import uses_chance
from qstat.errors import InputError
from qstat.imputation.clusters.choosing import choose
from qstat.imputation.clusters.clustering import Clustering
from qstat.imputation.clusters.source import InMemory
from qstat.imputation.engine.clustered import clustered
from qstat.imputation.engine.privacy import keeps_patients_out, level_counts, with_common_labels
from qstat.imputation.engine.sample import ClusterSample, training_rows
from qstat.imputation.engine.units import EncodedTable
from qstat.imputation.options import Options, listed_names
from qstat.imputation.rules.declared import constant_ends
from qstat.imputation.rules.gathering import gather_rules
from qstat.imputation.rules.limits import mark_limits
from qstat.imputation.rules.rulebook import Rulebook
from qstat.tables import Schema


@dataclass(frozen=True)
class Prepared:
    schema: Schema
    table: EncodedTable
    cells: Bools  # (rows, modelled columns): those to fill
    rows: Ints  # to learn from, in an order that follows their content
    n_blank: Ints  # in each column of the whole table, of which `table` may be a sample
    rules: Rulebook | None = None
    # With clusters, `table.visits` has each row's patient and time, and `table` may have columns after the
    # modelled ones, which are read and never filled.
    clustering: Clustering | None = None
    for_pooling: bool = False
    is_whole: bool = True  # whether `table` has every row that is to be filled

    @property
    def incomplete(self) -> list[int]:
        """The columns that need a model. A constant's blanks may all have been settled by copying."""
        columns = np.flatnonzero(self.n_blank).tolist()
        if self.clustering and self.is_whole:
            return [column for column in columns if np.isnan(self.table.values[column]).any()]
        return columns

    @property
    def learns_from_all(self) -> bool:
        return len(self.rows) == self.table.n_rows

    def has_blanks_beyond(self, trained: Bools) -> bool:
        """Whether there are rows to fill besides the training rows, whose blanks are marked."""
        if self.clustering:
            return not (self.is_whole and self.learns_from_all)
        return bool(self.n_blank.sum() > trained.sum())

    def at_cells(self, trained: Floats) -> list[Floats]:
        """Each column's values at its `cells`, from the (columns, rows) values of all rows in training order."""
        places = np.empty_like(self.rows)
        places[self.rows] = np.arange(len(self.rows))
        return [trained[column][places[cells]] for column, cells in enumerate(self.cells.T)]


def prepare(
    table: Any,
    options: Options,
    budget: Callable[[int, int], int],
    *,
    where: Any = None,
    for_new_rows: bool = False,
    for_pooling: bool = False,
) -> Prepared:
    """`budget` gives the most rows to learn from, for a number of rows and of columns."""
    chosen = choose(
        InMemory(table, infer_schema), options, for_new_rows=for_new_rows, for_pooling=for_pooling
    )
    schema = chosen.schema
    read = schema.read(table, where, warn=False)
    if keeps_patients_out(options, for_new_rows=for_new_rows):
        schema = with_common_labels(schema, level_counts(schema, read.matrix.T))
        if schema is not chosen.schema:
            chosen, read = chosen._replace(schema=schema), schema.read(table, where, warn=False)
    marks = mark_limits(schema, read)
    n_blank = np.count_nonzero(np.isnan(read.matrix), axis=0)
    most_rows = options.max_rows or budget(*read.matrix.shape)
    if chosen.layout:
        sample = ClusterSample.of(most_rows, len(read.matrix), n_blank, chosen.n_clusters)
        if found := clustered(table, read.matrix.T, chosen, sample, n_blank, options):
            prepared = Prepared(
                found.schema, found.table, read.mask, found.rows, n_blank, clustering=found.clustering
            )
            return with_rules(replace(prepared, for_pooling=for_pooling), marks, options)
    encoded = encoded_table(read.matrix, options)
    rows = training_rows(encoded.values, encoded.sampling_keys(), most_rows)
    return with_rules(
        Prepared(schema, encoded, read.mask, rows, n_blank, for_pooling=for_pooling), marks, options
    )


def with_rules(prepared: Prepared, marks: Floats, options: Options) -> Prepared:
    """`marks` is what `mark_limits` gave for the table."""
    table = prepared.table.with_limits(marks)
    rules = gather_rules(prepared.schema, table, prepared.rows, prepared.cells.T, options)
    return replace(prepared, table=table, rules=rules)


def encoded_table(matrix: Floats, options: Options) -> EncodedTable:
    return EncodedTable(matrix.T, uses_chance(as_sampler(options.chosen_sampler)))


def infer_schema(table: Any, options: Options) -> Schema:
    schema = Schema.infer(
        table,
        categorical=[*listed_names(options.categorical), *listed_names(options.by)],
        bounds=constant_ends(options.bounds),
        **{name: getattr(options, name) for name in ("exclude", "na", "censored")},
        warn=False,
    )
    if not schema.modelled:
        reasons = "; ".join(f"{column.name!r}: {column.reason}" for column in schema.columns[:5])
        raise InputError(f"No column of the table can be modelled ({reasons}).")
    return schema
