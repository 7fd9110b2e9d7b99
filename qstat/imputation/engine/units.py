"""A table as the engine reads it, and its units: the things that are sampled, resampled and kept together."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Self

import numpy as np

from qstat.arrays import Floats, Ints
from qstat.hashing import distinct_row_keys, row_keys, with_copies_parted
from qstat.imputation.clusters.visits import Visits, cluster_means, mixed, openings
from qstat.imputation.numerics.chance import resample
from qstat.imputation.rules.limits import limits_by_row

_LEAST_PATIENTS = 30  # Fewer are too coarse to sample, and their rows serve as the units.


@dataclass(frozen=True)
class EncodedTable:
    """A unit is a patient if there are `visits`, and otherwise a row."""

    values: Floats  # (columns, rows): NaN for a blank, level numbers from 0, and -1 for an unseen level
    # Whether copies of a row get draws of their own. Without chance they must not, or their order would matter.
    vary_copies: bool = False
    known_keys: Ints | None = None
    visits: Visits | None = None
    limits: dict[int, Floats] = field(default_factory=dict)  # of cells such as "<0.1"; see `limits_by_row`

    @property
    def n_rows(self) -> int:
        return self.values.shape[1]

    @property
    def n_units(self) -> int:
        patients = self._sampled_patients
        return self.n_rows if patients is None else patients.n_patients

    @property
    def _sampled_patients(self) -> Visits | None:
        return self.visits if self.visits and self.visits.n_patients >= _LEAST_PATIENTS else None

    def rows_of(self, n_units: int) -> int:
        """The fewest rows that surely belong to that many patients."""
        if self.visits is None:
            return n_units
        return int(np.sort(np.bincount(self.visits.patients))[::-1][: n_units - 1].sum()) + 1

    def draw_keys(self) -> Ints:
        """What each row's draws follow: its content, never its position."""
        if self.known_keys is not None:
            return self.known_keys
        if self.vary_copies and self.visits:
            return with_copies_parted(mixed(self.visits.keys, row_keys(self.values)))
        return distinct_row_keys(self.values) if self.vary_copies else row_keys(self.values)

    def sampling_keys(self) -> Ints:
        """Sorting by these orders the units by content, and as if shuffled."""
        return self.visits.rank if self.visits else distinct_row_keys(self.values)

    def take(self, rows: Ints) -> Self:
        visits = self.visits and self.visits.take(rows)
        return type(self)(self.values.take(rows, axis=1), self.vary_copies, None, visits, self._limits(rows))

    def _limits(self, rows: slice | Ints) -> dict[int, Floats]:
        return {column: own[:, rows] for column, own in self.limits.items()}

    def with_limits(self, marks: Floats) -> Self:
        """`marks` is what `mark_limits` gave for these values."""
        return replace(self, limits=limits_by_row(self.values, marks)) if len(marks) else self

    def chunks(self, size: int) -> Iterator[tuple[slice | Ints, Self]]:
        """Whole clusters, about `size` rows at a time, each with its rows' places in this table."""
        keys = self.draw_keys() if self.vary_copies else None
        for rows in self._chunk_rows(size):
            own = None if keys is None else keys[rows]
            if isinstance(rows, slice):
                yield rows, type(self)(self.values[:, rows], False, own, self.visits, self._limits(rows))
            else:
                yield rows, replace(self.take(rows), vary_copies=False, known_keys=own)

    def _chunk_rows(self, size: int) -> list[slice] | list[Ints]:
        if not self.visits or self.n_rows <= size:
            return [slice(start, start + size) for start in range(0, max(1, self.n_rows), size)]
        order, clusters = self.visits.grouped(0)
        starts = np.append(np.flatnonzero(openings(clusters)), self.n_rows)
        cuts = np.unique(starts[starts.searchsorted([*range(0, self.n_rows, size), self.n_rows])])
        return [order[start:stop] for start, stop in pairwise(cuts)]

    def bootstrap(self, rows: Ints, seed: int) -> Ints:
        """A resample of the units among `rows`, whose fits vary as a bootstrap's do."""
        if (visits := self._sampled_patients) is None:
            return resample(rows, seed)
        rng = np.random.default_rng(seed)
        present, patients = np.unique(visits.patients[rows], return_inverse=True)
        counts = np.bincount(rng.integers(len(present), size=len(present)), minlength=len(present))
        return np.repeat(rows, counts[patients])

    def by_unit(self, features: Floats) -> Floats:
        """(units, features): the means of each unit's rows."""
        if (visits := self._sampled_patients) is None:
            return features
        return cluster_means(features[visits.order], visits.patients[visits.order]).astype(features.dtype)

    def by_row(self, counts: Ints) -> Ints:
        """(trees, rows) from (trees, units), so that a patient is wholly in a tree's bag or out of it."""
        visits = self._sampled_patients
        return counts if visits is None else counts.take(visits.patients, axis=1)
