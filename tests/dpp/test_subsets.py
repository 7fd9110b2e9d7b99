import numpy as np
import pytest

import qstat
from qstat.dpp.batches import deal
from qstat.dpp.classical import ExactSampler, GreedySampler
from qstat.dpp.subsets import Batching, announced, pick_subsets
from qstat.kernels import Threads


def subsets(X, n_trees, batch_size, sampler, *, by_ranks=False):
    plan = Batching.plan(X.shape, n_trees, batch_size, sampler, by_ranks=by_ranks)
    with announced(sampler, [plan]):
        return pick_subsets(X.astype(np.float32), np.arange(len(X)), plan, sampler, 0, Threads())


def normal(*shape):
    return np.random.default_rng(0).normal(size=shape)


def test_batches_are_stratified_and_of_nearly_one_size():
    members, sizes = deal(np.arange(103), 10, 2, 0)
    assert set(sizes) == {10, 11}
    for batch, size in zip(members, sizes, strict=True):
        assert (batch[:size] // 10).tolist() == list(range(size))
    assert sorted(np.concatenate([b[:s] for b, s in zip(members[:10], sizes, strict=False)])) == list(
        range(103)
    )
    assert not np.array_equal(members[:10], members[10:])


def test_deterministic_trees_take_greedy_picks_of_what_is_left_of_each_batch():
    X = normal(60, 3).astype(np.float32)
    counts, expected = subsets(X, 4, 20, GreedySampler()), np.zeros((4, 60), int)
    for batch in deal(np.arange(60), 3, 1, 0)[0]:
        for tree in range(4):
            picked = qstat.dpp.greedy(X[batch])
            expected[tree, batch[picked]] = 1
            batch = np.delete(batch, picked)
    assert np.array_equal(counts, expected)


def test_used_up_batches_are_dealt_anew():
    counts = subsets(normal(300, 25), 10, 150, GreedySampler())
    assert counts.sum(axis=1).tolist() == [50] * 10
    assert (counts[:6].sum(axis=0) == 1).all()
    assert len(np.unique(counts, axis=0)) == 10


def test_a_batch_of_low_rank_gives_as_many_rows_as_its_rank():
    X = normal(40, 2) @ np.array([[1, 0, 1, 2], [0, 1, 1, 0]])
    assert subsets(X, 3, 20, ExactSampler()).sum(axis=1).tolist() == [4] * 3


def test_more_columns_than_batch_rows_gives_half_of_each_batch():
    assert subsets(normal(40, 30), 3, 20, ExactSampler()).sum(axis=1).tolist() == [20] * 3


def test_an_outlier_enters_every_tree_by_values_but_half_of_them_by_ranks():
    X = normal(160, 3)
    X[7, 0] = 1e4
    assert subsets(X, 40, 8, ExactSampler())[:, 7].mean() == 1
    assert subsets(X, 40, 8, ExactSampler(), by_ranks=True)[:, 7].mean() == 0.5


@pytest.mark.parametrize("kind", [ExactSampler, GreedySampler])
@pytest.mark.parametrize(("shape", "size", "by_ranks"), [((83, 2), 10, False), ((200, 9), 8, True)])
def test_the_announced_work_is_the_work_done(kind, shape, size, by_ranks):
    class Counting(kind):
        concurrent, calls, bases = False, 0, 0

        def running(self, workload):
            self.workload = workload
            return super().running(workload)

        def pick(self, bases, n_draws, rng):
            self.calls, self.bases = self.calls + 1, self.bases + len(bases)
            for basis in bases:
                np.testing.assert_allclose(basis.T @ basis, np.eye(basis.shape[1]), atol=1e-12)
            return super().pick(bases, n_draws, rng)

    sampler = Counting()
    subsets(normal(*shape), 4, size, sampler, by_ranks=by_ranks)
    assert (sampler.calls, sampler.bases) == (sampler.workload.calls, sampler.workload.bases)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda picks: picks + 10**9, "beyond its batch"),
        (lambda picks: picks + 1, "beyond its batch"),
        (lambda picks: picks[:1], "shape"),
        (lambda picks: picks[:, 0], "shape"),
        (lambda picks: picks.repeat(2, axis=1), "shape"),
    ],
)
def test_a_mistake_in_a_users_sampler_is_named(spoil, message):
    class Mine(ExactSampler):
        def pick(self, bases, n_draws, rng):
            return spoil(super().pick(bases, n_draws, rng))

    with pytest.raises(qstat.InputError, match=f"Mine.pick .*{message}"):
        subsets(normal(80, 3), 10, 8, Mine())
