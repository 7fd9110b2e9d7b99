"""The exact and the greedy sampler, and the uniform control. The first two share one kernel."""

import numpy as np

from qstat.arrays import Floats, Ints
from qstat.dpp.sampler import Bases, Sampler
from qstat.errors import unknown
from qstat.kernels import inlined, kernel, summing_kernel

# Gains this close count as tied and go to the first row, so that rounding does not decide a greedy pick.
_TIE = 1e-9


class ExactSampler(Sampler):
    """Draws with probability det(A_S)²."""

    concurrent = True

    def pick(self, bases: Bases, n_draws: int, rng: np.random.Generator) -> Ints:
        uniforms = rng.random((len(bases), n_draws, bases.vectors.shape[1]))
        return _pick_rows(bases.vectors, bases.ranks, uniforms, False)


class GreedySampler(Sampler):
    """The paper's Algorithm 1: always the row that is most probable given those picked so far."""

    deterministic = True
    concurrent = True

    def pick(self, bases: Bases, n_draws: int, rng: np.random.Generator) -> Ints:
        unused = np.empty((len(bases), 1, bases.vectors.shape[1]))
        return _pick_rows(bases.vectors, bases.ranks, unused, True).repeat(n_draws, axis=1)


class UniformSampler(Sampler):
    """The control: as many rows as a DPP would pick, with no regard to their values."""

    concurrent = True

    def pick(self, bases: Bases, n_draws: int, rng: np.random.Generator) -> Ints:
        uniforms = rng.random((len(bases), n_draws, bases.vectors.shape[1]))
        return _pick_uniformly(bases.n_rows, bases.ranks, uniforms)


# The bootstrap is no sampler of batches, so `pick_subsets` takes None for it.
_NAMED = {
    "deterministic": GreedySampler(),
    "dpp": ExactSampler(),
    "uniform": UniformSampler(),
    "bootstrap": None,
}


def as_sampler(sampler: str | Sampler) -> Sampler | None:
    if isinstance(sampler, Sampler):
        return sampler
    if not isinstance(sampler, str) or sampler not in _NAMED:
        raise unknown("sampler", sampler, _NAMED)
    return _NAMED[sampler]


@kernel
def _pick_uniformly(n_rows: Ints, ranks: Ints, uniforms: Floats) -> Ints:
    picks = np.full(uniforms.shape, -1, np.int64)
    for batch in range(len(ranks)):
        rows = np.arange(n_rows[batch])
        for draw in range(uniforms.shape[1]):
            for step in range(ranks[batch]):
                other = step + int(uniforms[batch, draw, step] * (len(rows) - step))
                rows[step], rows[other] = rows[other], rows[step]
                picks[batch, draw, step] = rows[step]
    return picks


@summing_kernel
def _pick_rows(vectors: Floats, ranks: Ints, uniforms: Floats, greedy: bool) -> Ints:
    """The chain rule in O(nk²): a row's gain is its squared distance from the span of the rows picked."""
    _, most, n = vectors.shape
    picks = np.full(uniforms.shape, -1, np.int64)
    leverage, gain, along = np.empty(n), np.empty(n), np.empty(n)
    directions = np.empty((most, most))
    for batch in range(len(ranks)):
        basis, k = vectors[batch], ranks[batch]
        leverage[:] = 0.0
        for j in range(k):
            for i in range(n):
                leverage[i] += basis[j, i] * basis[j, i]
        for draw in range(uniforms.shape[1]):
            for i in range(n):
                gain[i] = leverage[i]
            for step in range(k):
                row = (
                    _first_largest(gain) if greedy else _drawn(gain, uniforms[batch, draw, step] * (k - step))
                )
                picks[batch, draw, step] = row
                if step == k - 1:
                    break
                scale = 1.0 / np.sqrt(gain[row])
                for j in range(k):
                    directions[step, j] = basis[j, row] * scale
                for earlier in range(step):
                    overlap = 0.0
                    for j in range(k):
                        overlap += directions[earlier, j] * directions[step, j]
                    for j in range(k):
                        directions[step, j] -= overlap * directions[earlier, j]
                combine_rows(basis, directions[step], k, along)
                for i in range(n):
                    gain[i] = max(gain[i] - along[i] * along[i], 0.0)
                gain[row] = 0.0
    return picks


@inlined
def combine_rows(matrix: Floats, weights: Floats, count: int, out: Floats) -> None:
    """out = weights[:count] @ matrix[:count], four rows a pass to spare loads and stores of `out`."""
    n = len(out)
    for i in range(n):
        out[i] = 0.0
    for j in range(0, count - 3, 4):
        a, b, c, d = weights[j], weights[j + 1], weights[j + 2], weights[j + 3]
        for i in range(n):
            out[i] += a * matrix[j, i] + b * matrix[j + 1, i] + c * matrix[j + 2, i] + d * matrix[j + 3, i]
    for j in range(count - count % 4, count):
        a = weights[j]
        for i in range(n):
            out[i] += a * matrix[j, i]


@inlined
def _first_largest(gain: Floats) -> int:
    best, bar = 0, gain[0] + _TIE
    for i in range(1, len(gain)):
        if gain[i] > bar:
            best, bar = i, gain[i] + _TIE
    return best


@inlined
def _drawn(gain: Floats, threshold: float) -> int:
    for i in range(len(gain)):
        threshold -= gain[i]
        if threshold < 0.0:
            return i
    return _first_largest(gain)  # Rounding left the gains' sum just short of the threshold.
