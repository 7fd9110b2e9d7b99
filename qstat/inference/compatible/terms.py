"""The covariates of an analysis as a matrix: the stated terms, then the engine's own coding of their columns."""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from qstat.arrays import Floats, Ints
from qstat.imputation.numerics.codes import Coding, coded_rows, encode_cells
from qstat.inference.compatible.analysis import Analysis, EncodedColumns


class Basis(NamedTuple):
    """Uncorrelated sums of the terms, so that no penalty depends on how a square or a product was centred."""

    centre: Floats
    axes: Floats  # (terms, sums)

    @classmethod
    def of(cls, matrix: Floats, n_used: int) -> Self:
        """Of the first `n_used` terms."""
        used = matrix[:, :n_used]
        spread = np.where(np.ptp(used, axis=0) > 0, used.std(axis=0), np.inf)
        standard = (used - used.mean(axis=0)) / spread
        variances, directions = np.linalg.eigh(standard.T @ standard / len(matrix))
        kept = variances > 1e-9
        axes = np.zeros((matrix.shape[1], kept.sum()))
        axes[:n_used] = directions[:, kept] / np.sqrt(variances[kept]) / spread[:, None]
        return cls(matrix.mean(axis=0), axes)

    def __call__(self, matrix: Floats) -> Floats:
        return (matrix - self.centre) @ self.axes


def dims_of(coding: Coding, columns: list[int]) -> Ints:
    return np.flatnonzero(np.repeat(np.isin(np.arange(len(coding.outputs)), columns), np.diff(coding.starts)))


def coded_values(coding: Coding, column: int, values: Floats) -> Floats:
    """(values, the column's dimensions)."""
    own = coding._replace(starts=coding.starts - coding.starts[column])
    coded = np.empty((len(values), own.starts[column + 1]), np.float32)
    encode_cells(own, column, values, np.arange(len(values)), coded)
    return coded.astype(float)


class Terms:
    """The outcome's model reads the `stated` basis, and that of the other columns the `whole` one."""

    def __init__(self, analysis: Analysis, coding: Coding, covariates: list[int]) -> None:
        self.design, self.example, self.coding = analysis.design, analysis.example, coding
        self.covariates, self.dims = covariates, dims_of(coding, covariates)
        values = np.asarray(self.example.values)
        matrix = self.matrix(values, coded_rows(coding, values))
        self.n_stated = matrix.shape[1] - len(self.dims)
        self.whole = Basis.of(matrix, matrix.shape[1])
        self.stated = Basis.of(matrix, self.n_stated) if self.design else self.whole

    def columns(self, values: Floats) -> EncodedColumns:
        return EncodedColumns(self.example.schema, values, values.shape[1])

    def matrix(self, values: Floats, coded: Floats) -> Floats:
        stated = [self.design.matrix(self.columns(values)).toarray()] if self.design else []
        return np.hstack([*stated, coded[:, self.dims]], dtype=float)

    def under(self, column: int, candidates: Floats, values: Floats) -> tuple[Ints, Floats]:
        """The terms that depend on `column`, and their (rows, candidates, terms) values in the rows of `values`."""
        flat = candidates.ravel()
        places = self.n_stated + np.searchsorted(self.dims, dims_of(self.coding, [column]))
        matrix = coded_values(self.coding, column, flat)
        if design := self.design:
            used = [self.example.used_by(design.factors[i] for i, _ in block) for block in design.blocks]
            moved = [b for b, columns in enumerate(used) if column in columns]
            part = replace(
                design, blocks=[design.blocks[b] for b in moved], terms=[design.terms[b] for b in moved]
            )
            cells = {j: values[j].repeat(candidates.shape[1]) for b in moved for j in used[b]} | {
                column: flat
            }
            stated = part.matrix(EncodedColumns(self.example.schema, cells, len(flat))).toarray()
            places = np.concatenate([*(design.spans[b] for b in moved), places])
            matrix = np.hstack([stated, matrix])
        return places, matrix.reshape(*candidates.shape, -1)
