"""Rows on their way through a chain. Fitting and `transform` both fill with this, so they agree exactly."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from qstat.arrays import Floats, Ints
from qstat.hashing import distinct_row_keys, row_keys
from qstat.imputation.coding import Coding, blank_rows, decode_cells, encode, encode_cells
from qstat.imputation.donors import Donors, adjusted, choose, expected_sizes
from qstat.imputation.settings import Settings
from qstat.imputation.start import Start
from qstat.imputation.sweeps import Sweep, predict
from qstat.kernels import Threads
from qstat.progress import progress_bar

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


class Filling:
    """`columns` is (columns, rows) with NaN at blanks; `coded` holds the same rows completed so far."""

    def __init__(
        self, settings: Settings, coding: Coding, columns: Floats, coded: Floats, keys: Ints
    ) -> None:
        self.settings, self.coding, self.coded, self.keys = settings, coding, coded, keys
        self.values = columns if settings.refines else columns.copy()
        # An unseen level is as unknown to the models as a blank.
        self.blank = np.isnan(columns) | ((columns < 0) & (coding.n_levels > 0)[:, np.newaxis])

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
        """(columns, rows), with every blank filled."""
        if not self.settings.refines:
            return self.values
        values = self.values.copy()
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

    def fill(
        self, columns: Floats, threads: Threads, *, vary_copies: bool = False, progress: bool = False
    ) -> None:
        """Replay the chain on a (columns, rows) matrix, in place."""
        keys = draw_keys(self.settings, columns, vary_copies=vary_copies)

        def fill_chunk(chunk: slice) -> None:
            part = np.ascontiguousarray(columns[:, chunk])
            coded = self.start.complete(coded_rows(self.coding, part))
            filling = Filling(self.settings, self.coding, part, coded, keys[chunk])
            wanted = filling.blank.any(axis=1)
            for link in self.links:
                if wanted[link.sweep.columns].any():
                    filling.apply(link, Threads())
            columns[:, chunk] = filling.result()
            bar.update(part.shape[1])

        n_rows = columns.shape[1]
        size = max(64, min(_CELLS_A_CHUNK // len(self.start.mean), -(-n_rows // threads.count)))
        with progress_bar(n_rows, "Filling", shown=progress) as bar:
            threads.map(fill_chunk, (slice(start, start + size) for start in range(0, n_rows, size)))
