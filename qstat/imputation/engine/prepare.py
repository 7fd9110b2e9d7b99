"""From a user's table and options to what a learner trains on. Single, multiple and Dask fits all start here."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from qstat.arrays import Bools, Floats, Ints
from qstat.dpp.classical import as_sampler
from qstat.dpp.subsets import uses_chance
from qstat.errors import InputError
from qstat.imputation.engine.sample import training_rows
from qstat.imputation.engine.units import EncodedTable
from qstat.imputation.options import Options
from qstat.imputation.rules.declared import constant_ends
from qstat.imputation.rules.gathering import gather_rules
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

    @property
    def learns_from_all(self) -> bool:
        return len(self.rows) == self.table.n_rows

    def at_cells(self, trained: Floats) -> list[Floats]:
        """Each column's values at its `cells`, from the (columns, rows) values of all rows in training order."""
        places = np.empty_like(self.rows)
        places[self.rows] = np.arange(len(self.rows))
        return [values[places[cells]] for values, cells in zip(trained, self.cells.T, strict=True)]


def prepare(
    table: Any,
    options: Options,
    budget: Callable[[int, int], int],
    *,
    where: Any = None,
) -> Prepared:
    """`budget` gives the most rows to learn from, for a number of rows and of columns."""
    schema = infer_schema(table, options)
    read = schema.read(table, where)
    encoded = encoded_table(read.matrix, options)
    rows = training_rows(
        encoded.values, encoded.sampling_keys(), options.max_rows or budget(*read.matrix.shape)
    )
    n_blank = np.count_nonzero(np.isnan(encoded.values), axis=1)
    return with_rules(Prepared(schema, encoded, read.mask, rows, n_blank), options)


def with_rules(prepared: Prepared, options: Options) -> Prepared:
    rules = gather_rules(prepared.schema, prepared.table.values, prepared.rows, prepared.cells.T, options)
    return replace(prepared, rules=rules)


def encoded_table(matrix: Floats, options: Options) -> EncodedTable:
    return EncodedTable(matrix.T, uses_chance(as_sampler(options.chosen_sampler)))


def infer_schema(table: Any, options: Options) -> Schema:
    schema = Schema.infer(
        table,
        bounds=constant_ends(options.bounds),
        **{name: getattr(options, name) for name in ("exclude", "categorical", "na")},
    )
    if not schema.modelled:
        reasons = "; ".join(f"{column.name!r}: {column.reason}" for column in schema.columns[:5])
        raise InputError(f"No column of the table can be modelled ({reasons}).")
    return schema
