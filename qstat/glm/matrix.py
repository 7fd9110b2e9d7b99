"""The model matrix: dense columns, beside sparse indicators for categories with many levels."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from qstat.arrays import Bools, Floats, Ints

_BLOCK_CELLS = 1 << 16


def blocks(n_rows: int, width: int = 1) -> Iterator[slice]:
    """Runs of rows that stay in the processor's cache. Ctrl-C is heard between two runs."""
    size = max(_BLOCK_CELLS // max(width, 1), 256)
    return (slice(start, start + size) for start in range(0, n_rows, size))


@dataclass(frozen=True)
class Indicators:
    """The 0/1 columns of some terms. A row has at most one 1 in each term, and the widest term is last."""

    cells: sparse.csr_array
    places: Ints
    """Each column's position in the model."""
    terms: Ints
    """Each column's term, as the position of its block in the design."""

    @classmethod
    def of_codes(cls, n_rows: int, coded: list[tuple[int, Ints, Ints]]) -> "Indicators":
        """From each term's number, its columns' places, and each row's column in it, or -1 for none."""
        coded = sorted(coded, key=lambda term: len(term[1]))
        table, filled = np.empty((n_rows, len(coded)), np.int32), np.empty((n_rows, len(coded)), bool)
        starts, width = np.zeros(n_rows + 1, np.int32), 0
        for j, (_, places, codes) in enumerate(coded):
            table[:, j], filled[:, j] = codes + width, codes >= 0
            starts[1:] += codes >= 0
            width += len(places)
        indices = table[filled]
        return cls(
            sparse.csr_array(
                (np.ones(len(indices)), indices, starts.cumsum(dtype=np.int32)), (n_rows, width)
            ),
            np.concatenate([places for _, places, _ in coded]),
            np.concatenate([np.full(len(places), term) for term, places, _ in coded]),
        )

    @property
    def n_widest(self) -> int:
        return int(np.sum(self.terms == self.terms[-1]))


@dataclass(frozen=True)
class ModelMatrix:
    """Of `width` columns, without the intercept. A column that is in neither part counts as zeros."""

    dense: Floats
    """(rows, dense columns)."""
    places: Ints
    """Each dense column's position in the model."""
    indicators: Indicators | None
    width: int

    @classmethod
    def of_array(cls, array: Floats) -> "ModelMatrix":
        return cls(array, np.arange(array.shape[1]), None, array.shape[1])

    def __len__(self) -> int:
        return len(self.dense)

    def __matmul__(self, coefficients: Floats) -> Floats:
        product = self.dense @ coefficients[self.places]
        if self.indicators is not None:
            product += self.indicators.cells @ coefficients[self.indicators.places]
        return product

    def totals(self, weights: Floats) -> Floats:
        """Each column's weighted sum."""
        totals = np.zeros(self.width)
        totals[self.places] = weights @ self.dense
        if self.indicators is not None:
            totals[self.indicators.places] = self.indicators.cells.T @ weights
        return totals

    def rows(self, chosen: slice | Bools) -> "ModelMatrix":
        coded = self.indicators
        if coded is not None:
            coded = Indicators(coded.cells[chosen], coded.places, coded.terms)
        return ModelMatrix(self.dense[chosen], self.places, coded, self.width)

    def without(self, left_out: Ints | list[int]) -> "ModelMatrix":
        kept, coded = ~np.isin(self.places, left_out), self.indicators
        if coded is not None and not (stay := ~np.isin(coded.places, left_out)).all():
            coded = (
                Indicators(coded.cells[:, stay], coded.places[stay], coded.terms[stay])
                if stay.any()
                else None
            )
        return ModelMatrix(
            self.dense if kept.all() else self.dense[:, kept], self.places[kept], coded, self.width
        )

    def toarray(self) -> Floats:
        if len(self.places) == self.width:
            return self.dense
        array = np.zeros((len(self), self.width))
        array[:, self.places] = self.dense
        if self.indicators is not None:
            array[:, self.indicators.places] = self.indicators.cells.toarray()
        return array
