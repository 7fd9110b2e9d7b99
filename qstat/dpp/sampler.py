"""The seam between forests and whatever picks their rows: orthonormal bases in, row indices out."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from qstat.arrays import Floats, Ints, Seed
from qstat.dpp.spectrum import choose_eigenvectors, spectrum
from qstat.errors import check_count
from qstat.seeds import generator

_CELLS_A_CALL = 4_000_000


@dataclass(frozen=True)
class Bases:
    """Orthonormal bases of many batches, padded with zeros to one shape."""

    vectors: Floats  # (batches, largest rank, most rows), float64
    n_rows: Ints  # (batches,)
    ranks: Ints  # (batches,), each at least 1

    @classmethod
    def of(cls, matrices: Sequence[Floats]) -> "Bases":
        """Stack (rows, rank) matrices with orthonormal columns."""
        n_rows, ranks = np.array([matrix.shape for matrix in matrices], dtype=np.int64).T.copy()
        vectors = np.zeros((len(matrices), ranks.max(), n_rows.max()))
        for padded, matrix in zip(vectors, matrices, strict=True):
            padded[: matrix.shape[1], : matrix.shape[0]] = matrix.T
        return cls(vectors, n_rows, ranks)

    def __len__(self) -> int:
        return len(self.vectors)

    def __iter__(self) -> Iterator[Floats]:
        """Each basis as a (rows, rank) matrix."""
        for vectors, n_rows, rank in zip(self.vectors, self.n_rows, self.ranks, strict=True):
            yield vectors[:rank, :n_rows].T


@dataclass(frozen=True)
class Workload:
    """Upper bounds on what one fit will ask of a sampler."""

    calls: int  # to `pick`
    bases: int  # over all calls
    draws: int  # from one basis
    rows: int  # in one basis
    rank: int  # of one basis


class Sampler(ABC):
    """Picks, from each basis A, as many rows S as A has columns: with probability det(A_S)², or by a rule."""

    deterministic: bool = False
    # Whether a step's batches may be split over several calls on several threads.
    concurrent: bool = False

    @abstractmethod
    def pick(self, bases: Bases, n_draws: int, rng: np.random.Generator) -> Ints:
        """Row numbers within each basis: (batches, n_draws, largest rank), padded with -1."""

    @contextmanager
    def running(self, workload: Workload) -> Iterator[None]:
        """Wraps each fit, so that a costly sampler can check and announce it first, and report after."""
        yield

    def sample(
        self, X: ArrayLike, k: int | None = None, n_samples: int = 1, random_state: Seed = None
    ) -> Ints:
        """Draw (n_samples, k) row indices from the k-DPP with L = X Xᵀ. k defaults to the rank of X."""
        check_count("n_samples", n_samples)
        rng = generator(random_state)
        values, vectors, k = spectrum(X, k)
        n_rows = len(vectors)
        if self.deterministic or k == len(values):
            with self.running(Workload(1, 1, n_samples, n_rows, k)):
                return self.pick(Bases.of([vectors[:, :k]]), n_samples, rng)[0]
        # Below the rank, a k-DPP is a mixture of projection DPPs on k of the eigenvectors.
        choices = choose_eigenvectors(values, k, rng.random((n_samples, len(values))))
        step = max(1, _CELLS_A_CALL // (n_rows * k))
        calls = [choices[start : start + step] for start in range(0, n_samples, step)]
        with self.running(Workload(len(calls), n_samples, 1, n_rows, k)):
            picks = [self.pick(Bases.of([vectors[:, kept] for kept in call]), 1, rng) for call in calls]
        return np.concatenate(picks)[:, 0]
