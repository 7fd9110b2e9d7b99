"""A table as the engine reads it, and its units: the things that are sampled, resampled and kept together."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from qstat.arrays import Floats, Ints
from qstat.hashing import distinct_row_keys, row_keys


@dataclass(frozen=True)
class EncodedTable:
    """Each row is a unit."""

    values: Floats  # (columns, rows): NaN for a blank, level numbers from 0, and -1 for an unseen level
    # Whether copies of a row get draws of their own. Without chance they must not, or their order would matter.
    vary_copies: bool = False
    known_keys: Ints | None = None

    @property
    def n_rows(self) -> int:
        return self.values.shape[1]

    def draw_keys(self) -> Ints:
        """What each row's draws follow: its content, never its position."""
        if self.known_keys is not None:
            return self.known_keys
        return distinct_row_keys(self.values) if self.vary_copies else row_keys(self.values)

    def sampling_keys(self) -> Ints:
        """Sorting by these orders the units by content, and as if shuffled."""
        return distinct_row_keys(self.values)

    def take(self, rows: Ints) -> Self:
        return type(self)(self.values.take(rows, axis=1), self.vary_copies)

    def chunks(self, size: int) -> Iterator[tuple[slice, Self]]:
        """Whole units, about `size` rows at a time, each with its rows' places in this table."""
        keys = self.draw_keys() if self.vary_copies else None
        for start in range(0, max(1, self.n_rows), size):
            rows = slice(start, start + size)
            yield rows, type(self)(self.values[:, rows], known_keys=None if keys is None else keys[rows])

    def bootstrap(self, rows: Ints, seed: int) -> Ints:
        """A resample of the units among `rows`, with repeats."""
        return rows[np.random.default_rng(seed).integers(len(rows), size=len(rows))]
