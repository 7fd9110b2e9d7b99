"""The training rows, as every search reads them."""

import re
from collections.abc import Hashable
from functools import cached_property

import numpy as np

from qstat.arrays import Bools, Floats, Ints
from qstat.imputation.rules.reading import written_name
from qstat.imputation.rules.resolution import resolution
from qstat.tables import Schema

SCREENED_ROWS = 2000  # Candidates come from so many, and are then checked on all.
_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")


def words_of(name: Hashable) -> list[str]:
    """Of "HR_lowest" or "BPSysMax", in lower case."""
    return [word.lower() for word in _WORDS.findall(str(name))]


def exceptions_allowed(n_rows: int) -> int:
    """Real tables hold typing errors."""
    return n_rows // 200


class Sample:
    """`values` is (columns, rows), with the rows as if shuffled."""

    def __init__(self, schema: Schema, values: Floats, patients: Ints | None = None) -> None:
        self.patients = patients  # each row's, if rows are clustered
        self.schema, self.columns, self.observed = schema, schema.modelled, ~np.isnan(values)
        self.n_levels = np.array([len(column.levels) for column in self.columns])
        # A label too rare for the model to keep has the code -1. It is observed, but no rule speaks of it.
        if (unnamed := (values < 0) & (self.n_levels > 0)[:, np.newaxis]).any():
            values = np.where(unnamed, np.nan, values)
        self.values, self.first = values, values[:, :SCREENED_ROWS]
        self.ordered = np.sort(self.first)
        self.counts = np.count_nonzero(~np.isnan(self.first), axis=1)
        for column in np.flatnonzero(self.counts < 100) if values.shape[1] > SCREENED_ROWS else ():
            self.ordered[column] = np.sort(values[column])[:SCREENED_ROWS]
            self.counts[column] = np.count_nonzero(~np.isnan(self.ordered[column]))
        self.steps, self.errors = resolution(self.ordered, self.counts)

    def n_patients(self, rows: Bools) -> int:
        """A patient's rows are one piece of evidence, and no rule may tell of only a few patients."""
        return int(np.count_nonzero(rows)) if self.patients is None else len(np.unique(self.patients[rows]))

    def is_counter(self, column: int) -> bool:
        """Whole numbers that never repeat, where chance would repeat several, tell only how rows were sorted."""
        values = self.ordered[column, : self.counts[column]]
        if not self.columns[column].whole or len(values) < 2:
            return False
        return bool(np.diff(values).all() and len(values) ** 2 > 10 * np.ptp(values))

    def quantiles(self, share: float) -> Floats:
        return self.ordered[np.arange(len(self.counts)), (share * (self.counts - 1)).astype(np.intp)]

    @cached_property
    def names(self) -> list[str]:
        """As an expression has them."""
        return [written_name(column.name) for column in self.columns]
