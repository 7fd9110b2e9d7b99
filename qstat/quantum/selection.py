"""From shots to picked rows."""

import numpy as np

from qstat.arrays import Bools, Floats, Ints
from qstat.dpp import Bases
from qstat.dpp.classical import GreedySampler
from qstat.kernels import kernel

# Determinants this close count as tied, so that rounding does not decide a pick.
TIE = 1e-9


def by_leverage(basis: Floats) -> Ints:
    """Rows in falling leverage. Circuits then start near their likely outcome, so noise moves them less."""
    return np.argsort(-np.einsum("ij,ij->i", basis, basis).round(9), kind="stable")


def valid_subsets(flags: Bools, counts: Ints, order: Ints, k: int) -> tuple[Ints, Ints]:
    """The (outcomes, k) rising row numbers and the counts of the shots that picked exactly k rows."""
    return _valid_subsets(np.ascontiguousarray(flags), counts, np.argsort(order), k)


def draws(subsets: Ints, counts: Ints, n_draws: int, rng: np.random.Generator) -> Ints:
    """Each from a shot of its own, so that they are independent."""
    return subsets[rng.permutation(np.arange(len(counts)).repeat(counts))[:n_draws]]


def most_frequent(subsets: Ints, counts: Ints) -> Ints:
    distinct, which = np.unique(subsets, axis=0, return_inverse=True)
    return distinct[np.bincount(which.ravel(), counts).argmax()]


def most_probable(subsets: Ints, basis: Floats) -> tuple[Ints, float]:
    """The subset with the largest det², and that det². Ties go to the earliest rows."""
    chances = _squared_determinants(np.ascontiguousarray(basis), subsets)
    best = float(chances.max())
    tied = subsets[chances >= best * (1 - TIE)]
    return tied[np.lexsort(tied.T[::-1])[0]], best


def mode_floors(bases: Bases) -> list[float]:
    """A floor under the probability of each basis's mode. It only sizes and checks the shots."""
    greedy = GreedySampler().pick(bases, 1, np.random.default_rng(0))
    return [
        _squared_determinants(np.ascontiguousarray(basis), rows[:, : basis.shape[1]].copy())[0]
        for basis, rows in zip(bases, greedy, strict=True)
    ]


@kernel
def _valid_subsets(flags: Bools, counts: Ints, qubit_of: Ints, k: int) -> tuple[Ints, Ints]:
    subsets, kept = np.empty((len(flags), k), np.int64), np.empty(len(flags), np.int64)
    found = 0
    for outcome in range(len(flags)):
        weight = 0
        for row in range(len(qubit_of)):
            if weight < k:
                subsets[found, weight] = row
            weight += flags[outcome, qubit_of[row]]
        kept[found] = counts[outcome]
        found += weight == k
    return subsets[:found], kept[:found]


@kernel
def _squared_determinants(basis: Floats, subsets: Ints) -> Floats:
    """By Gram-Schmidt. Neighbouring subsets often start with the same rows, whose work is then kept."""
    k = basis.shape[1]
    residuals, lengths = np.empty((k, k)), np.empty(k)
    chances = np.empty(len(subsets))
    for s in range(len(subsets)):
        shared = 0
        while s > 0 and shared < k and subsets[s, shared] == subsets[s - 1, shared]:
            shared += 1
        for i in range(shared, k):
            for c in range(k):
                residuals[i, c] = basis[subsets[s, i], c]
            for j in range(i):
                overlap = 0.0
                for c in range(k):
                    overlap += residuals[i, c] * residuals[j, c]
                overlap /= max(lengths[j], 1e-300)
                for c in range(k):
                    residuals[i, c] -= overlap * residuals[j, c]
            lengths[i] = 0.0
            for c in range(k):
                lengths[i] += residuals[i, c] ** 2
        chances[s] = lengths.prod()
    return chances
