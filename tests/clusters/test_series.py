"""The filter and smoother against plain algebra on the full covariance matrix."""

import numpy as np
import pytest
from scipy.stats import multivariate_normal

from qstat.imputation.clusters import kalman
from qstat.imputation.clusters.series import FULL, Series


def covariance(parameters, series):
    noise, level, serial, reach, slope, _, drift = np.exp(parameters)
    time, tilt = series.time, parameters[kalman.TILT]
    since = time - time[series.first][np.cumsum(series.first) - 1]
    low, high = np.minimum.outer(since, since), np.maximum.outer(since, since)
    shared = level * np.outer(1 + tilt * time, 1 + tilt * time) + slope * np.outer(time, time)
    shared += drift * low**2 * (high / 2 - low / 6) + serial * np.exp((low - high) / reach)
    return shared * np.equal.outer(series.patients, series.patients) + noise * np.eye(len(time))


def random_case(seed):
    rng = np.random.default_rng(seed)
    patients = np.sort(rng.integers(5, size=24))
    time = rng.uniform(-0.5, 0.5, 24).round(1)
    series = Series.of(patients, time[np.lexsort((time, patients))])
    return series, rng.normal(size=7), rng.normal(size=(24, 2)), rng.random(24) < 0.7


@pytest.mark.parametrize("lookahead", [True, False])
@pytest.mark.parametrize("seed", range(5))
def test_each_row_is_predicted_from_the_others(seed, lookahead):
    series, parameters, values, seen = random_case(seed)
    full = covariance(parameters, series)
    means, variances = series.expected(parameters, values, seen, lookahead=lookahead)
    for row, places in enumerate(np.subtract.outer(np.arange(24), np.arange(24))):
        others = seen & (places != 0 if lookahead else places > 0)
        weights = np.linalg.solve(full[np.ix_(others, others)], full[others, row])
        np.testing.assert_allclose(means[row], weights @ values[others], atol=1e-9)
        assert variances[row] == pytest.approx(full[row, row] - weights @ full[others, row])


def test_simulating_whitening_and_the_likelihood_have_the_models_covariance():
    series, parameters, values, _ = random_case(7)
    full, root = covariance(parameters, series), series.simulated(parameters, np.eye(24))
    np.testing.assert_allclose(root @ root.T, full, atol=1e-9)
    np.testing.assert_allclose(series.whitened(parameters, root), np.eye(24), atol=1e-9)
    bordered = kalman.scoring(
        parameters, FULL, series.time, series.first, np.ones(24, bool), values[:, :1].copy()
    )
    expected = multivariate_normal(cov=full).logpdf(values[:, 0]) + 12 * np.log(2 * np.pi)
    assert bordered[-1, -1] == pytest.approx(expected)


def test_fitting_recovers_a_covariance():
    series = Series.of(np.arange(3000).repeat(5), np.tile(np.linspace(-0.5, 0.5, 5), 3000))
    truth, one = np.log([0.1, 0.6, 0.3, 0.4, 0.5, np.e, 1e-6]), series.take(slice(5))
    values = series.simulated(truth, np.random.default_rng(0).normal(size=(15000, 1)))[:, 0]
    found = series.fitted(values, FULL, series.starting_parameters(values, FULL))[0]
    np.testing.assert_allclose(covariance(found, one), covariance(truth, one), atol=0.08)
