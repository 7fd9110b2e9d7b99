from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.linalg import qr
from scipy.stats import chisquare

import qstat
from qstat.dpp.classical import UniformSampler


def frequencies(draws, n, k):
    subsets = list(combinations(range(n), k))
    number = {subset: i for i, subset in enumerate(subsets)}
    counts = np.bincount([number[tuple(sorted(draw))] for draw in draws.tolist()], minlength=len(subsets))
    return subsets, counts


@pytest.mark.parametrize(("n", "d", "k"), [(7, 3, 3), (7, 4, 2), (6, 5, 1), (6, 9, 4)])
def test_frequencies_follow_the_determinants(n, d, k):
    X = np.random.default_rng(n + d).normal(size=(n, d)) * np.linspace(1, 3, d)
    subsets, counts = frequencies(qstat.dpp.sample(X, k, 30_000, random_state=0), n, k)
    volumes = np.array([np.linalg.det(X[list(s)] @ X[list(s)].T) for s in subsets])
    assert chisquare(counts, volumes / volumes.sum() * counts.sum()).pvalue > 0.001


def test_the_uniform_control_ignores_the_values():
    X = np.random.default_rng(0).normal(size=(6, 2)) * np.arange(1, 7)[:, None] ** 2
    assert chisquare(frequencies(UniformSampler().sample(X, 2, 20_000, 0), 6, 2)[1]).pvalue > 0.001


def test_copies_of_a_row_are_never_drawn_together():
    X = np.random.default_rng(0).normal(size=(4, 3)).repeat(2, axis=0)
    assert all(len(set(draw // 2)) == 3 for draw in qstat.dpp.sample(X, n_samples=2000, random_state=0))


def test_k_below_a_large_rank_with_widely_spread_eigenvalues():
    X = np.random.default_rng(0).normal(size=(300, 200)) * np.logspace(0, -5, 200)
    assert all(len(set(draw)) == 150 for draw in qstat.dpp.sample(X, 150, 3, random_state=0))


def algorithm_1(X, k):
    V = np.linalg.eigh(X @ X.T)[1][:, ::-1][:, :k]
    P, picked = V @ V.T, []
    gain = P.diagonal()
    for _ in range(k):
        picked.append(int(gain.argmax()))
        gain = P.diagonal() - np.einsum(
            "tj,ts,sj->j", P[picked], np.linalg.pinv(P[np.ix_(picked, picked)]), P[picked]
        )
    return picked


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.integers(0, 10**6), st.integers(1, 12), st.integers(2, 40), st.data())
def test_greedy_is_pivoted_qr_and_the_papers_algorithm(seed, d, extra, data):
    X, k = np.random.default_rng(seed).normal(size=(d + extra, d)), data.draw(st.integers(1, d))
    pivots = qr(np.linalg.svd(X, full_matrices=False)[0][:, :k].T, pivoting=True)[2]
    assert qstat.dpp.greedy(X, k).tolist() == pivots[:k].tolist() == algorithm_1(X, k)


def test_a_seed_repeats():
    X = np.random.default_rng(0).normal(size=(30, 5))
    first, again, other = (qstat.dpp.sample(X, 3, 20, seed) for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize(
    ("X", "k", "message"),
    [
        (np.ones((5, 3)), 2, "above the rank of X, 1"),
        (np.zeros((5, 3)), None, "above the rank of X, 0"),
        (np.empty((0, 3)), None, "rows and columns"),
        ([[1.0, 2.0], [3.0, np.inf]], 1, "row 2, column 2"),
        (np.eye(3), 0, "k must be"),
        ([["a", "b"]], 1, "numbers only"),
    ],
)
def test_bad_input_names_the_cause(X, k, message):
    with pytest.raises(qstat.InputError, match=message):
        qstat.dpp.sample(X, k)


@pytest.mark.parametrize("seed", [-1, 1.5, "seven"])
def test_a_bad_seed_is_named(seed):
    with pytest.raises(qstat.InputError, match="random_state"):
        qstat.dpp.sample(np.eye(3), random_state=seed)


def test_the_scale_of_the_matrix_does_not_change_the_draws():
    X = np.random.default_rng(0).normal(size=(200, 3))
    assert np.array_equal(qstat.dpp.sample(X * 2.0**1016, 2, 20, 0), qstat.dpp.sample(X, 2, 20, 0))
