"""Determinantal point processes over the rows of a matrix."""

from numpy.typing import ArrayLike

from qstat.arrays import Ints, Seed
from qstat.dpp.classical import ExactSampler, GreedySampler
from qstat.dpp.sampler import Bases, Sampler, Workload

__all__ = ["Bases", "Sampler", "Workload", "greedy", "sample"]


def sample(X: ArrayLike, k: int | None = None, n_samples: int = 1, random_state: Seed = None) -> Ints:
    """Draw sets of rows at random, favouring rows that differ from each other.

    The draws are exact, from the determinantal point process (k-DPP) with the kernel L = X Xᵀ.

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

    Examples
    --------
    Rows 0 and 1 are alike, so no draw holds both.

    >>> from qstat import dpp
    >>> draws = dpp.sample([[1, 0], [1, 0], [0, 1]], n_samples=50, random_state=0)
    >>> sorted({tuple(sorted(draw)) for draw in draws.tolist()})
    [(0, 2), (1, 2)]
    """
    return ExactSampler().sample(X, k, n_samples, random_state)


def greedy(X: ArrayLike, k: int | None = None) -> Ints:
    """Pick rows that differ from each other, with no chance involved.

    Each pick is the most probable row given those before it, as in Algorithm 1 of Kazdaghli et al.

    Parameters
    ----------
    X : array of shape (rows, columns)
        Numbers with no blanks. Scale the columns first, since large ones count for more.
    k : int, optional
        The rows to pick, at most the rank of X, which is the default.

    Returns
    -------
    ndarray of int, shape (k,)
        Row numbers from 0, in the order picked.

    Examples
    --------
    >>> from qstat import dpp
    >>> dpp.greedy([[3, 0], [2, 0], [0, 1]])
    array([2, 0])
    """
    return GreedySampler().sample(X, k, random_state=0)[0]
