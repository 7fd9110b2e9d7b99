"""Rows on their way through a chain. Fitting and `transform` both fill with this, so they agree exactly."""

from functools import cached_property

import numpy as np

from qstat.arrays import Floats, Ints
from qstat.imputation.engine.units import EncodedTable
from qstat.imputation.numerics.codes import Coding, encode_cells


class Filling:
    """`values` is (columns, rows), with the fills written so far. `coded` is what the models read of it."""

    def __init__(self, table: EncodedTable, coding: Coding, coded: Floats) -> None:
        self.table, self.coding, self.coded = table, coding, coded
        self.values = table.values.copy()
        # An unseen level is as unknown to the models as a blank.
        self.blank = np.isnan(self.values) | ((self.values < 0) & (coding.n_levels > 0)[:, np.newaxis])
        self.pending = np.zeros_like(self.blank)  # Their values are stale, and about to be drawn again.
        self.cases = self.blank.view(np.uint8)  # which of its column's models fills each cell; 0 is none
        self.variances = np.empty((0, 0), np.float32)  # (columns, rows): of each blank, under the start

    @cached_property
    def keys(self) -> Ints:
        return self.table.draw_keys()

    def observed(self, column: int) -> Ints:
        return np.flatnonzero(~self.blank[column])

    def missing(self, column: int) -> Ints:
        return np.flatnonzero(self.blank[column])

    def limits(self, column: int, rows: Ints) -> tuple[Floats, Floats] | None:
        """The lowest and highest lawful fill of each of those rows, if rules set any."""
        return None

    def write(self, column: int, rows: Ints, values: Floats) -> None:
        """Every fill is written through here."""
        self.values[column, rows], self.pending[column, rows] = values, False
        encode_cells(self.coding, column, values, rows, self.coded)
