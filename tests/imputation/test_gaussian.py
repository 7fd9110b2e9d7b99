import numpy as np
import pytest
from scipy.stats import norm, zscore

from qstat.forest.lanes import DOUBLES
from qstat.imputation.engine.coding import fit_coding
from qstat.imputation.engine.start import gaussian_start
from qstat.imputation.numerics.codes import coded_rows, decode_cells
from qstat.imputation.numerics.conditioning import invert
from qstat.kernels import Threads


def started_on(columns, n_levels):
    coding = fit_coding(columns, np.array(n_levels), plain=False)
    coded = coded_rows(coding, columns)
    return coding, coded, gaussian_start(coded.copy(), coding, Threads(), for_hiding=True)


@pytest.fixture(scope="module", params=[(5, 0.25), (5, 0.7), (170, 0.1)], ids=["dense", "sparse", "wide"])
def fitted(request):
    rng, (n_columns, share) = np.random.default_rng(0), request.param
    X = rng.normal(size=(4000, 5)) @ rng.normal(size=(5, n_columns)) + rng.normal(size=(4000, n_columns))
    X[:, 3] = np.exp(X[:, 3] / X[:, 3].std())
    X[:, 4] = np.digitize(X[:, 4], [-1, 1])
    X[rng.random(X.shape) < share] = np.nan
    return started_on(X.T.copy(), np.where(np.arange(n_columns) == 4, 3, 0))


def textbook(start, rows):
    rows = rows.astype(float)
    for row in rows:
        for dims, (mean, covariance, _) in start.groups:
            m, o = np.isnan(row[dims]), ~np.isnan(row[dims])
            weights = np.linalg.solve(covariance[np.ix_(o, o)], row[dims[o]] - mean[o])
            row[dims[m]] = mean[m] + covariance[np.ix_(m, o)] @ weights
    return rows


def test_blanks_get_the_textbook_conditional_mean(fitted):
    _, coded, started = fitted
    np.testing.assert_allclose(started.completed[:100], textbook(started.start, coded[:100]), atol=1e-5)
    assert np.array_equal(started.start.complete(coded.copy()), started.completed)


def textbook_variances(start, rows):
    variances = np.zeros(rows.shape)
    for row, own in zip(rows, variances, strict=True):
        for dims, (_, _, precision) in start.groups:
            m = np.isnan(row[dims])
            own[dims[m]] = np.linalg.inv(precision[np.ix_(m, m)]).diagonal()
    return variances


def test_blanks_get_the_textbook_conditional_variance(fitted):
    coding, coded, started = fitted
    variances = textbook_variances(started.start, coded[:100])
    for column in range(5):
        expected = variances[:, coding.outputs_of(column)].sum(axis=1)
        np.testing.assert_allclose(started.variances[column, :100], expected, atol=1e-5)


@pytest.mark.parametrize("columns", [[0], [3], [4], [3, 1, 4]])
def test_masking_cells_equals_conditioning_without_them(fitted, columns):
    coding, coded, started = fitted
    own = next(dims for dims, _ in started.start.groups if coding.starts[columns[0]] in dims)
    block = coding.dims_of(column for column in columns if coding.starts[column] in own)
    rows, n_outputs = np.flatnonzero(~np.isnan(coded[:, block[0]])), coding.outputs[columns[0]]
    blanked = coded[rows[:100]]
    blanked[:, block] = np.nan
    masked, variances = (part[:100] for part in started.masked(block, n_outputs, rows))
    expected = textbook(started.start, blanked)
    np.testing.assert_allclose(np.delete(masked, block, 1), np.delete(expected, block, 1), atol=1e-3)
    own_variances = textbook_variances(started.start, blanked)[:, block[:n_outputs]].sum(axis=1)
    np.testing.assert_allclose(variances, own_variances, rtol=1e-2)
    # The masked cells themselves have a leave-one-out correction, which is small with this many rows.
    truth, first = coded[rows[:100], block[0]], block[0]
    np.testing.assert_allclose(truth - masked[:, first], truth - expected[:, first], rtol=0.06, atol=1e-3)


def test_em_removes_most_of_the_bias_of_the_observed_mean():
    rng = np.random.default_rng(0)
    x = rng.normal(size=5000)
    y = np.where(rng.random(5000) < 0.8 * (x > 0), np.nan, x + 0.5 * rng.normal(size=5000))
    coding, _, started = started_on(np.vstack([x, y]), [0, 0])
    mean = started.start.groups[0][1].mean[1] * coding.spread[1] + coding.centre[1]
    assert abs(mean) < 0.15 * abs(np.nanmean(y))


def test_a_wide_table_is_grouped_by_correlation():
    rng = np.random.default_rng(0)
    panel = rng.permutation(200) % 2
    columns = rng.normal(size=(2, 300))[panel] + rng.normal(size=(200, 300))
    groups = started_on(columns, np.zeros(200, int))[2].start.groups
    assert sorted(panel[dims].tolist() for dims, _ in groups) == [[0] * 100, [1] * 100]


@pytest.mark.parametrize("n_levels", [1, 2, 3, 32, 33, 1000])
@pytest.mark.parametrize("n_columns", [1, 40])
def test_every_level_has_its_own_code(n_levels, n_columns):
    columns = np.tile(np.arange(n_levels, dtype=float), (n_columns, 1))
    coding = fit_coding(columns, np.full(n_columns, n_levels), plain=False)
    assert np.array_equal(
        decode_cells(coding, 0, coded_rows(coding, columns), np.arange(n_levels)), columns[0]
    )


@pytest.mark.parametrize("size", [1, 2, 7, 8, 9, 40])
def test_sweeps_invert_as_numpy_does(size):
    root = np.random.default_rng(size).normal(size=(size, size + 2))
    matrix = np.pad(np.tril(root @ root.T), (0, DOUBLES))
    invert(matrix, size, np.zeros(size + DOUBLES))
    np.testing.assert_allclose(matrix[:size, :size], np.linalg.inv(root @ root.T), atol=1e-9)


def test_numbers_are_coded_as_numpy_would():
    values = np.random.default_rng(0).lognormal(size=(1, 1001))
    coding = fit_coding(values, np.zeros(1, np.int64), plain=False)
    clipped, coded = values[0].clip(coding.low[0], coding.high[0]), coded_rows(coding, values)
    np.testing.assert_allclose(coded[:, 0], zscore(clipped), atol=1e-5)
    np.testing.assert_allclose(coding.quantiles[0, 7], np.median(zscore(clipped)))
    np.testing.assert_allclose(coding.scores[0, [1, 7, 13]], norm.ppf([0.01, 0.5, 0.99]), atol=0.05)
    np.testing.assert_allclose(
        coded[:, 1], np.interp(coded[:, 0], coding.quantiles[0], coding.scores[0]), atol=0.02
    )
