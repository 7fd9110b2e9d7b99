"""Rows on their way through a chain. Fitting and `transform` both fill with this, so they agree exactly."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from qstat.arrays import Bools, Floats, Ints
from qstat.hashing import distinct_row_keys, row_keys
from qstat.imputation.coding import Coding, blank_rows, decode_cells, encode, encode_cells
from qstat.imputation.donors import Donors, adjusted, choose, expected_sizes
from qstat.imputation.settings import Settings
from qstat.imputation.start import Start
from qstat.imputation.sweeps import Sweep, predict
from qstat.kernels import Threads
from qstat.progress import progress_bar
from qstat.tables.column import picked

_CELLS_A_THREAD = 4000
_CELLS_A_CHUNK = 400_000


class Link(NamedTuple):
    """One sweep of a chain. A sweep with donors has a single step."""

    sweep: Sweep
    donors: Donors | None
    seed: int


def coded_rows(coding: Coding, columns: Floats) -> Floats:
    coded = blank_rows(coding, columns.shape[1])
    encode(coding, columns, coded)
    return coded


def draw_keys(settings: Settings, columns: Floats, *, vary_copies: bool) -> Ints:
    """What each row's draws follow. Without chance, copies of a row draw alike, or their order would matter."""
    if not settings.draws:
        return np.empty(0, np.int64)
    return distinct_row_keys(columns) if vary_copies else row_keys(columns)


class Rows(NamedTuple):
    """Which cells of some rows are blank and, if steps read them, their values. Both are (columns, rows)."""

    blank: Bools
    values: Floats

    @classmethod
    def of(cls, settings: Settings, coding: Coding, columns: Floats) -> "Rows":
        # An unseen level is as unknown to the models as a blank.
        blank = np.isnan(columns) | ((columns < 0) & (coding.n_levels > 0)[:, np.newaxis])
        return cls(blank, np.empty((0, 0)) if settings.refines else columns)


class Filling:
    """`coded` holds the rows completed so far."""

    def __init__(self, settings: Settings, coding: Coding, rows: Rows, coded: Floats, keys: Ints) -> None:
        self.settings, self.coding, self.coded, self.keys = settings, coding, coded, keys
        self.blank, self.values = rows.blank, rows.values.copy()

    def observed(self, column: int) -> Ints:
        return np.flatnonzero(~self.blank[column])

    def apply(self, link: Link, threads: Threads) -> None:
        sweep, coding, before = link.sweep, self.coding, self.coded
        least = 1 + _CELLS_A_THREAD // max(1, len(before))
        if threads.count > 1 and len(sweep.columns) >= 2 * least:
            self.coded = before.copy()

        def predict_some(start: int, stop: int) -> None:
            predict(sweep, np.arange(start, stop), coding.starts, self.blank, before, self.coded)

        threads.over_ranges(predict_some, len(sweep.columns), least)
        if self.settings.refines:
            return
        column = int(sweep.columns[0])
        rows = np.flatnonzero(self.blank[column])
        if link.donors is None:
            values = decode_cells(coding, column, self.coded, rows)
        else:
            values = self._drawn(link.donors, column, rows, link.seed)
        self.values[column, rows] = values
        encode_cells(coding, column, values, rows, self.coded)

    def _drawn(self, donors: Donors, column: int, rows: Ints, seed: int) -> Floats:
        predictions, patterns = (
            self.coded[rows, self.coding.outputs_of(column)],
            self.coding.patterns_of(column),
        )
        chosen = choose(donors, predictions, patterns, self.keys[rows], seed, self.settings.n_donors)
        if len(donors.spread) == 0:
            return donors.values[chosen]
        sizes = expected_sizes(donors.spread, self.coded, rows)
        return adjusted(donors, chosen, predictions, sizes, self.coding.scaling[column, 3])

    def result(self) -> Floats:
        """(columns, rows), of which only the blanks' values count."""
        if not self.settings.refines:
            return self.values
        values = np.empty(self.blank.shape)
        for column in np.flatnonzero(self.blank.any(axis=1)).tolist():
            rows = np.flatnonzero(self.blank[column])
            values[column, rows] = decode_cells(self.coding, column, self.coded, rows)
        return values


@dataclass(frozen=True)
class Chain:
    """All that fitting learned. It holds models, and no row of the table."""

    settings: Settings
    coding: Coding
    start: Start
    links: list[Link]

    def fills(
        self,
        read: Callable[[slice], Floats],
        cells: Bools,
        keys: Ints,
        threads: Threads,
        *,
        progress: bool = False,
    ) -> list[Floats]:
        """Each column's values for its `cells`. `read` gives the matrix of some rows, so none need hold them all."""

        def fill_chunk(chunk: slice) -> list[Floats]:
            columns = np.ascontiguousarray(read(chunk).T)
            rows = Rows.of(self.settings, self.coding, columns)
            coded = self.start.complete(coded_rows(self.coding, columns))
            filling = Filling(self.settings, self.coding, rows, coded, keys[chunk])
            wanted = filling.blank.any(axis=1)
            for link in self.links:
                if wanted[link.sweep.columns].any():
                    filling.apply(link, Threads())
            bar.update(columns.shape[1])
            return picked(filling.result().T, cells[chunk])

        n_rows = len(cells)
        size = max(64, min(_CELLS_A_CHUNK // len(self.start.mean), -(-n_rows // threads.count)))
        with progress_bar(n_rows, "Filling", shown=progress) as bar:
            parts = threads.map(fill_chunk, (slice(at, at + size) for at in range(0, max(1, n_rows), size)))
        return [np.concatenate(column) for column in zip(*parts, strict=True)]
