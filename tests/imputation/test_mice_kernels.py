"""The kernels of a MICE step, each beside a plain twin."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import Ridge

from qstat.imputation.numerics.chance import normals, resample, uniforms
from qstat.imputation.numerics.donors import Donors, adjusted, choose, expected_sizes, gather_donors, search
from qstat.imputation.numerics.interactions import supported_products
from qstat.imputation.numerics.regression import Terms, regress
from qstat.imputation.numerics.truncation import redrawn_within

seeded = settings(derandomize=True, deadline=None, max_examples=25)


@seeded
@given(st.integers(0, 10**6), st.integers(1, 70))
def test_search_is_searchsorted(seed, size):
    rng = np.random.default_rng(seed)
    ordered, wanted = np.sort(rng.integers(9, size=size)).astype(float), rng.integers(-2, 22, 30) / 2
    assert np.array_equal(search(ordered, wanted, 0.5), np.searchsorted(ordered, wanted + 0.5))


@seeded
@given(st.integers(0, 10**6))
def test_the_regression_is_a_weighted_ridge(seed):
    rng = np.random.default_rng(seed)
    coded, rows, weights = (
        rng.normal(size=(90, 16)).astype(np.float32),
        rng.integers(90, size=70),
        rng.random(70) + 0.2,
    )
    dims, products = np.array([4, 1, 2]), np.array([[4, 1], [2, 2]])
    terms = Terms.of(dims, products, np.array([0]), np.ones(6), 70, spread=True)
    line, levelled = regress(coded, rows, weights, terms), coded[rows] / np.sqrt(1 + coded[rows] ** 2 / 4)
    X = (
        np.column_stack([coded[rows][:, dims], levelled[:, products].prod(axis=2)])
        / np.delete(terms.ridge, 3) ** 0.5
    )
    expected = Ridge(1).fit(X, coded[rows, 0], weights).predict(X)
    np.testing.assert_allclose(line.fitted[:, 0], expected, atol=1e-4)
    X = coded[rows][:, dims] / terms.spread_ridge[:3] ** 0.5
    sizes = np.abs(coded[rows, 0] - expected)
    floored = np.maximum(Ridge(1).fit(X, sizes, weights).predict(X), 0.3 * np.average(sizes, weights=weights))
    np.testing.assert_allclose(line.sizes, floored, atol=1e-4)
    np.testing.assert_allclose(expected_sizes(line.spread, coded, rows), floored, atol=1e-4)


@pytest.mark.parametrize(("n_outputs", "reach"), [(1, 0.0), (1, 0.4), (3, 0.0), (3, 1.5)])
def test_donors_are_the_nearest_or_all_in_reach_with_equal_chances(n_outputs, reach):
    rng, patterns = np.random.default_rng(0), np.eye(n_outputs, dtype=np.float32)
    predictions = rng.normal(size=(24 if n_outputs > 1 else 60, n_outputs)).astype(np.float32)
    donors = gather_donors(predictions, patterns, np.arange(len(predictions), dtype=float))._replace(
        reach=reach
    )
    assert (np.diff(donors.keys) >= 0).all()
    wanted, distances = np.full((6000, n_outputs), 0.1, np.float32), np.linalg.norm(predictions - 0.1, axis=1)
    drawn, counts = np.unique(
        donors.values[choose(donors, wanted, patterns, np.arange(6000), 1, 4)], return_counts=True
    )
    assert set(drawn) == {*np.argsort(distances)[:4], *np.flatnonzero(distances < reach)}
    np.testing.assert_allclose(counts, counts.mean(), rtol=0.2)


def test_a_draw_moves_halfway_to_an_observed_value_unless_it_is_in_a_heap():
    rng = np.random.default_rng(0)
    values, keys, residuals, sizes = np.maximum(rng.normal(size=200), 0), *rng.random((3, 200)) + 0.5
    donors = Donors(
        keys, keys[:, None].astype(np.float32), values, residuals, sizes, np.ones(3), np.sort(values)
    )
    own, own_sizes = rng.random((200, 1)).astype(np.float32), rng.random(200)
    wanted = values + (own[:, 0] - keys + residuals * (own_sizes / sizes - 1))
    nearest = values[np.abs(wanted[:, None] - values).argmin(axis=1)]
    assert np.array_equal(adjusted(donors, np.arange(200), own, own_sizes, 2.0), np.where(values, nearest, 0))


@pytest.mark.parametrize("n_rows", [100, 2000])
def test_resampled_means_vary_as_a_samples_mean_does(n_rows):
    values = np.random.default_rng(0).normal(size=n_rows)
    means = [values[resample(np.arange(n_rows), seed)].mean() for seed in range(1500)]
    assert np.std(means) == pytest.approx(values.std() / n_rows**0.5, rel=0.06)


def test_keyed_chances_have_the_right_moments_and_ignore_their_neighbours():
    noise, chances = normals(np.arange(20_000), 3, 3), uniforms(np.arange(20_000), 3)
    np.testing.assert_allclose(noise.T @ noise / 20_000, np.eye(3), atol=0.03)
    np.testing.assert_allclose(np.quantile(chances, [0, 0.25, 0.5, 1]), [0, 0.25, 0.5, 1], atol=0.01)
    assert np.array_equal(normals(np.array([7]), 3, 3)[0], noise[7])


@pytest.mark.parametrize(
    ("low", "high", "mean"), [(1, np.inf, 1.525), (-np.inf, -1, -1.525), (6, 6.001, 6.0005)]
)
def test_draws_beyond_a_limit_follow_the_truncated_errors(low, high, mean):
    rng, zeros = np.random.default_rng(0), np.zeros(5000)
    values = redrawn_within(
        zeros.copy(), zeros + low, zeros + high, zeros, zeros + 1, rng.normal(size=20_000), rng.random(5000)
    )
    assert values.mean() == pytest.approx(mean, abs=0.04) and len(set(values)) > 4900


def test_a_product_of_weak_predictors_is_found():
    coded = np.random.default_rng(0).normal(size=(400, 11))
    products = supported_products(
        coded, (0.4 * coded[:, 7] * coded[:, 9] + coded[:, 10])[:, None], np.arange(10), np.arange(11)
    )
    assert [9, 7] in products.tolist() and len(products) < 14
