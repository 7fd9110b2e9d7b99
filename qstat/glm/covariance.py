"""Information and covariance matrices, in forms whose size grows only linearly with a factor's levels."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from qstat.arrays import Floats, Ints
from qstat.errors import InputError
from qstat.glm.matrix import blocks

MAX_DENSE = 5000
_ROUNDING = 2e-14


def check_dense(size: int, purpose: str) -> None:
    if size > MAX_DENSE:
        raise InputError(
            f"{purpose} needs a full matrix over the {size:,} coefficients, and the limit for that is "
            f"{MAX_DENSE:,}. Group the rarest levels."
        )


def _scales(matrix: Floats) -> Floats:
    diagonal = np.abs(matrix.diagonal())
    return np.sqrt(np.where(diagonal > 0, diagonal, 1))


def solve(matrix: Floats, right: Floats | None = None) -> Floats:
    """For a symmetric matrix whose rows may have any units. With no `right`, its inverse."""
    scales = _scales(matrix)
    units = scales[:, None] * scales
    if right is None:
        return np.linalg.inv(matrix / units) / units
    return np.linalg.solve(matrix / units, right / scales) / scales


@dataclass(frozen=True)
class Covariance:
    """diag(own) + root · rootᵀ."""

    own: Floats
    root: Floats

    @classmethod
    def of(cls, matrix: Floats, scales: Floats | None = None) -> "Covariance":
        """From a full matrix, which may be singular. Give `scales` if a variance may be nothing but rounding."""
        size, scales = len(matrix), _scales(matrix) if scales is None else scales
        if not size or not np.isfinite(matrix).all():
            return cls(np.full(size, np.nan), np.zeros((size, 0)))
        factor, pivots, rank, _ = lapack.dpstrf(matrix / np.outer(scales, scales), lower=1)
        root = np.empty((size, rank))
        root[pivots - 1] = np.tril(factor)[:, :rank]
        return cls(np.zeros(size), root * scales[:, None])

    def __getitem__(self, places: slice | Ints) -> "Covariance":
        return Covariance(self.own[places], self.root[places])

    def times(self, factor: float) -> "Covariance":
        return Covariance(factor * self.own, np.sqrt(factor) * self.root)

    @property
    def variances(self) -> Floats:
        return self.own + np.einsum("ij,ij->i", self.root, self.root)

    def toarray(self) -> Floats:
        check_dense(len(self.own), "The covariance matrix")
        return self.root @ self.root.T + np.diag(self.own)

    def shifted(self, by: int, multiples: Floats) -> "Covariance":
        """That of the coefficients after each has had its multiple of coefficient `by` added to it."""
        own, root = self.own.copy(), self.root
        if own[by]:
            root = np.column_stack([root, np.sqrt(own[by]) * (np.arange(len(own)) == by)])
            own[by] = 0
        return Covariance(own, root + np.outer(multiples, root[by]))

    def uncoupled(self, places: Ints, anchor: Floats) -> "Covariance":
        """Keep these coefficients' variances, and of their covariances only those with anchor · coefficients."""
        own, root, along = self.own.copy(), self.root.copy(), anchor @ self.root
        root[places] = np.outer(root[places] @ along, along / (along @ along or 1))
        own[places] = np.maximum(self.variances[places] - np.sum(root[places] ** 2, axis=1), 0)
        return Covariance(own, root)

    def on_principal_axes(self) -> "Covariance":
        """The same covariance, with a root that tells nothing beyond root · rootᵀ."""
        return Covariance(self.own, self.root @ np.linalg.eigh(np.nan_to_num(self.root.T @ self.root))[1])


@dataclass(frozen=True)
class Information:
    """[[core, crossᵀ], [cross, diag(diagonal)]]. No row has two levels of a factor, so its block is diagonal."""

    core: Floats
    cross: Floats
    diagonal: Floats

    def times(self, factor: float) -> "Information":
        return Information(factor * self.core, factor * self.cross, factor * self.diagonal)

    def plus(self, ridge: Floats) -> "Information":
        if not ridge.any():
            return self
        size = len(self.core)
        return Information(self.core + np.diag(ridge[:size]), self.cross, self.diagonal + ridge[size:])

    @cached_property
    def level_means(self) -> Floats:
        return self.cross / self.diagonal[:, None]

    @cached_property
    def within_levels(self) -> Floats:
        """The core's Schur complement. A reference level with no events would leave only rounding in it."""
        rest = self.core.copy()
        rest.flat[:: len(rest) + 1] *= 1 + _ROUNDING
        for run in blocks(len(self.diagonal), 64):
            rest -= self.cross[run].T @ self.level_means[run]
        return rest

    def solve(self, gradient: Floats) -> Floats:
        if not len(self.diagonal):
            return solve(self.within_levels, gradient)
        head, tail = gradient[: len(self.core)], gradient[len(self.core) :]
        step = solve(self.within_levels, head - tail @ self.level_means)
        return np.concatenate([step, tail / self.diagonal - self.level_means @ step])

    def inverse(self) -> Covariance:
        head = Covariance.of(solve(self.within_levels))
        size = len(self.core)
        root = np.empty((size + len(self.diagonal), head.root.shape[1]))
        root[:size] = head.root
        for run in blocks(len(self.diagonal), 64):
            np.matmul(self.level_means[run], -head.root, out=root[size:][run])
        return Covariance(np.concatenate([head.own, 1 / self.diagonal]), root)

    def toarray(self) -> Floats:
        if not len(self.diagonal):
            return self.core
        return np.block([[self.core, self.cross.T], [self.cross, np.diag(self.diagonal)]])
