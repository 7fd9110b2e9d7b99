"""Determinantal point processes over the rows of a matrix."""

from numpy.typing import ArrayLike

from qstat.arrays import Ints, Seed
from qstat.dpp.classical import ExactSampler, GreedySampler
from qstat.dpp.sampler import Bases, Sampler, Workload

__all__ = ["Bases", "Sampler", "Workload", "greedy", "sample"]


def sample(X: ArrayLike, k: int | None = None, n_samples: int = 1, random_state: Seed = None) -> Ints:
    """Draw (n_samples, k) row indices exactly from the k-DPP with L = X Xᵀ. k defaults to the rank of X."""
    return ExactSampler().sample(X, k, n_samples, random_state)


def greedy(X: ArrayLike, k: int | None = None) -> Ints:
    """The k row indices of the paper's Algorithm 1, in the order picked. k defaults to the rank of X."""
    return GreedySampler().sample(X, k, random_state=0)[0]
