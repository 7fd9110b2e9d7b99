"""Which rows each tree trains on: k rows from every batch, picked by a sampler."""

from bisect import bisect
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

import numpy as np

from qstat.arrays import Floats, Ints, Seed
from qstat.dpp.batches import deal, orthonormalise, record, settle_small
from qstat.dpp.sampler import Bases, Sampler, Workload
from qstat.errors import InputError
from qstat.kernels import Threads
from qstat.seeds import generator

# The rank kernel: a constant and three columns, so that a batch of eight feeds two trees.
RANK_K = 4
_LEAST_RANKED = 2  # columns
_BLUR = 0.02  # the width of noise on the ranks, which run from −1 to 1
_WORK_TO_SPLIT = (5e5, 5e7, 5e8)  # in two, four and eight


@dataclass(frozen=True)
class Batching:
    """How a table of one size is dealt out. A deal is one division of all rows into batches."""

    n_trees: int
    n_batches: int
    size: int  # of the largest batch
    k: int
    by_ranks: bool  # The kernel is built on ranks, or on the values as given.
    disjoint: bool  # Picked rows leave their batch before the next tree picks.

    @classmethod
    def plan(
        cls, shape: tuple[int, int], n_trees: int, batch_size: int, sampler: Sampler | None, *, by_ranks: bool
    ) -> "Batching":
        n_rows, n_features = shape
        n_batches = -(-n_rows // batch_size)
        size = -(-n_rows // n_batches)
        half = max(1, size // 2)
        if by_ranks:
            k = min(half_batch_size(n_features) // 2, half)
        elif n_features < size:
            k = max(1, n_features)
        else:
            k = half
        disjoint = by_ranks or not uses_chance(sampler)
        return cls(n_trees, n_batches, size, k, by_ranks, disjoint)

    @property
    def steps(self) -> int:
        """Pickings from one batch, one after another."""
        return min(self.n_trees, self.size // self.k) if self.disjoint else 1

    @property
    def calls(self) -> int:
        """Steps that need the sampler. One that finds only k rows left does not."""
        return self.steps - (self.size <= self.steps * self.k)

    @property
    def draws(self) -> int:
        return 1 if self.disjoint else self.n_trees

    @property
    def n_deals(self) -> int:
        return -(-self.n_trees // (self.steps * self.draws))


def half_batch_size(n_features: int) -> int:
    """The batch size at which the rank kernel gives each tree half of the rows."""
    return 2 * min(RANK_K, max(n_features, _LEAST_RANKED) + 1)


def uses_chance(sampler: Sampler | None) -> bool:
    return sampler is None or not sampler.deterministic


def root_seed(sampler: Sampler | None, random_state: Seed) -> int:
    """One seed for a whole fit. A deterministic sampler makes the whole fit deterministic."""
    rng = generator(random_state)
    return int(rng.integers(1 << 62)) if uses_chance(sampler) else 0


@contextmanager
def announced(sampler: Sampler | None, plans: Iterable[Batching], repeats: int = 1) -> Iterator[None]:
    """Run the block inside `sampler.running`, telling it of all the forests that the block may grow."""
    if sampler is None or not (planned := list(plans)):
        yield
        return
    workload = Workload(
        calls=repeats * sum(plan.calls for plan in planned),
        bases=repeats * sum(plan.n_batches * plan.n_deals * plan.calls for plan in planned),
        draws=max(plan.draws for plan in planned),
        rows=max(plan.size for plan in planned),
        rank=max(plan.k for plan in planned),
    )
    with sampler.running(workload):
        yield


def pick_subsets(
    features: Floats, order: Ints, plan: Batching, sampler: Sampler | None, seed: int, threads: Threads
) -> Ints:
    """How often each tree trains on each row of `features`: (trees, rows) uint8.

    Batches are stratified along `order`, a listing of the rows. No sampler means the bootstrap.
    """
    rng, n_rows = np.random.default_rng(seed), len(features)
    counts = np.zeros((plan.n_trees, n_rows), np.uint8)
    if sampler is None:
        for tree in counts:
            tree[:] = np.bincount(rng.integers(n_rows, size=n_rows), minlength=n_rows)
        return counts
    views = _rank_views(features, plan, rng) if plan.by_ranks else _value_view(features, plan.k)
    members, sizes = deal(order, plan.n_batches, plan.n_deals, seed)
    trees = np.repeat(np.arange(plan.n_deals) * plan.steps, plan.n_batches)

    def sample(part: int, n_parts: int) -> None:
        """Steps depend on each other only within a batch, so a thread takes its batches through all of them."""
        mine = np.where(np.arange(len(trees)) % n_parts == part, trees, plan.n_trees)
        for step in range(plan.steps):
            batches = settle_small(members, sizes, plan.k, mine + step, plan.draws, counts)
            if len(batches):
                vectors, ranks = orthonormalise(views, members, sizes, batches)
                stream = rng if n_parts == 1 else np.random.default_rng([seed, part, step])
                bases = Bases(vectors, sizes[batches], ranks)
                picks = _checked_picks(sampler, bases, plan.draws, stream)
                record(picks, members, sizes, batches, mine + step, counts)

    # The number of parts follows the work alone, so that draws do not depend on the number of threads.
    work = plan.n_trees * n_rows * plan.k**2
    n_parts = min(len(trees), 2 ** bisect(_WORK_TO_SPLIT, work)) if sampler.concurrent else 1
    threads.map(partial(sample, n_parts=n_parts), range(n_parts))
    return counts


def _checked_picks(sampler: Sampler, bases: Bases, n_draws: int, rng: np.random.Generator) -> Ints:
    """`record` checks no bounds, so a mistake in a user's sampler would write outside its arrays."""
    picks, name = np.ascontiguousarray(sampler.pick(bases, n_draws, rng), np.int64), type(sampler).__name__
    if picks.ndim != 3 or picks.shape[:2] != (len(bases), n_draws):
        raise InputError(
            f"{name}.pick must return the shape ({len(bases)}, {n_draws}, rank), not {picks.shape}."
        )
    if (picks >= bases.n_rows[:, np.newaxis, np.newaxis]).any():
        raise InputError(
            f"{name}.pick returned a row number beyond its batch. Rows count from 0 in each batch."
        )
    return picks


def _rank_views(features: Floats, plan: Batching, rng: np.random.Generator) -> Floats:
    """For each deal, a constant and the ranks of k − 1 columns; successive deals take other columns.

    Ranks keep an outlier or a rare level from entering every tree. Columns whose ranks agreed would give a batch's
    odd row always to its first tree, and the second would never see a rare group. So each column breaks its ties in
    an order of its own, ranks are blurred, and a lone column gets a constant beside it.
    """
    n_rows, n_features = features.shape
    columns = np.resize(rng.permutation(max(n_features, _LEAST_RANKED)), (plan.n_deals, plan.k - 1))
    used, slots = np.unique(columns, return_inverse=True)
    values = np.zeros((len(used), n_rows), np.float32)
    values[used < n_features] = features.T[used[used < n_features]]
    # Ordered bit patterns with a shuffled row number below them need one plain sort, which is vectorised.
    bits, factors = values.view(np.int32).astype(np.int64), 2 * rng.integers(1 << 30, size=(len(used), 1)) + 1
    keys = np.where(bits < 0, -(bits & 0x7FFFFFFF), bits) << 32 | np.arange(n_rows) * factors & 0xFFFFFFFF
    undoing = np.array([pow(int(factor), -1, 1 << 32) for factor in factors.flat], np.int64)
    orders = np.sort(keys) * undoing[:, np.newaxis] & 0xFFFFFFFF
    ranks = np.empty(orders.shape, np.float32)
    np.put_along_axis(ranks, orders, np.linspace(-1, 1, n_rows, dtype=np.float32), axis=1)
    ranks += _BLUR * rng.random(ranks.shape, np.float32)
    views = np.ones((plan.n_deals, n_rows, plan.k), np.float32)
    views[:, :, 1:] = ranks[slots.reshape(columns.shape)].transpose(0, 2, 1)
    return views


def _value_view(features: Floats, k: int) -> Floats:
    """The features themselves, or their k leading singular directions if they are more than k."""
    if features.shape[1] == 0:
        features = np.ones((len(features), 1))
    elif features.shape[1] > k:
        features = np.linalg.svd(features.astype(np.float64), full_matrices=False)[0][:, :k]
    return np.ascontiguousarray(features, np.float32)[np.newaxis]
