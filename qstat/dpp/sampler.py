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
    """What a `Sampler` picks from: an orthonormal basis for each batch, padded with zeros to one shape.

    Iterating gives each basis as a (rows, rank) matrix.

    Parameters
    ----------
    vectors : ndarray of shape (batches, largest rank, most rows)
        The bases, transposed.
    n_rows, ranks : ndarray of int, shape (batches,)
        Each basis's own size.

    Examples
    --------
    >>> import numpy as np
    >>> from qstat.dpp import Bases
    >>> [basis.shape for basis in Bases.of([np.eye(3)[:, :2], np.eye(5)[:, :1]])]
    [(3, 2), (5, 1)]
    """

    vectors: Floats  # (batches, largest rank, most rows), float64
    n_rows: Ints  # (batches,)
    ranks: Ints  # (batches,), each at least 1

    @classmethod
    def of(cls, matrices: Sequence[Floats]) -> "Bases":
        """Stack the bases of several batches.

        Parameters
        ----------
        matrices : sequence of ndarray
            Each of shape (rows, rank), with orthonormal columns.

        Returns
        -------
        Bases
            The same bases, padded.
        """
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
    """The most that one fit will ask of a `Sampler`, so that a costly one can check and announce it.

    Parameters
    ----------
    calls : int
        Calls to `pick`.
    bases : int
        Bases, over all calls.
    draws : int
        Draws from one basis.
    rows, rank : int
        The size of one basis.

    Examples
    --------
    >>> from qstat.dpp import Workload
    >>> work = Workload(calls=3, bases=12, draws=10, rows=8, rank=2)
    >>> work.bases * work.draws
    120
    """

    calls: int  # to `pick`
    bases: int  # over all calls
    draws: int  # from one basis
    rows: int  # in one basis
    rank: int  # of one basis


class Sampler(ABC):
    """The base class of whatever picks each tree's rows. Write `pick`, and pass yours as `sampler=`.

    From each basis A, a sampler picks as many rows S as A has columns: with probability det(A_S)², or by a rule.

    Attributes
    ----------
    deterministic : bool
        Whether the picks involve no chance.
    concurrent : bool
        Whether `pick` may be called from several threads at once.

    Examples
    --------
    >>> import numpy as np
    >>> from qstat.dpp import Sampler
    >>> class FirstRows(Sampler):
    ...     def pick(self, bases, n_draws, rng):
    ...         places = np.arange(bases.ranks.max())
    ...         rows = np.where(places < bases.ranks[:, None], places, -1)
    ...         return rows[:, None].repeat(n_draws, axis=1)
    >>> FirstRows().sample([[1, 0], [0, 1], [1, 1]])
    array([[0, 1]])
    """

    deterministic: bool = False
    # Whether a step's batches may be split over several calls on several threads.
    concurrent: bool = False

    @abstractmethod
    def pick(self, bases: Bases, n_draws: int, rng: np.random.Generator) -> Ints:
        """Pick rows from each batch.

        Parameters
        ----------
        bases : Bases
            One for each batch.
        n_draws : int
            The sets of rows to pick from each.
        rng : Generator
            The only source of chance, so that a seed repeats the fit.

        Returns
        -------
        ndarray of int, shape (batches, n_draws, largest rank)
            Row numbers within each basis, padded with -1.
        """

    @contextmanager
    def running(self, workload: Workload) -> Iterator[None]:
        """A context around each fit, in which a costly sampler can check and announce its work.

        Parameters
        ----------
        workload : Workload
            The most that the fit will ask for.

        Yields
        ------
        None
            The fit runs here.
        """
        yield

    def sample(
        self, X: ArrayLike, k: int | None = None, n_samples: int = 1, random_state: Seed = None
    ) -> Ints:
        """Pick sets of k rows from a matrix, as `qstat.dpp.sample` does, with this sampler.

        Parameters
        ----------
        X : array of shape (rows, columns)
            Numbers with no blanks. Scale the columns first, since large ones count for more.
        k : int, optional
            The rows to pick, at most the rank of X, which is the default.
        n_samples : int, default 1
            The number of independent draws.
        random_state : int or Generator, optional
            Give one for repeatable draws.

        Returns
        -------
        ndarray of int, shape (n_samples, k)
            Row numbers from 0, with one draw in each line.
        """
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
