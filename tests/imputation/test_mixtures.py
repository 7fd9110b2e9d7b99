"""The neighbours of the default MissForest, and effort="best"."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import nnls
from scipy.spatial.distance import cdist
from sklearn.gaussian_process.kernels import Matern

import qstat
from qstat.cli import main
from qstat.imputation.engine.blending import Blend
from qstat.imputation.learners.mixtures import _PRIOR_ROWS, _weighed
from qstat.imputation.numerics import kernel_ridge
from qstat.imputation.numerics.neighbours import Neighbours, neighbour_means


def surface(n_rows=500, seed=0):
    """A smooth function of three columns, and the same table with a quarter of it blank."""
    rng = np.random.default_rng(seed)
    truth = pd.DataFrame(rng.uniform(-2, 2, (n_rows, 4)), columns=list("abcd"))
    truth["y"] = np.sin(2 * truth["a"]) * truth["b"] + truth["c"] ** 2 + rng.normal(0, 0.05, n_rows)
    return truth, truth.assign(y=truth["y"].mask(np.arange(n_rows) % 4 == 0))


def error(filled, truth):
    return np.sqrt(np.square(filled["y"] - truth["y"]).mean())


@settings(derandomize=True, deadline=None, max_examples=20)
@given(st.integers(0, 10**6), st.integers(5, 150), st.booleans())
def test_neighbour_means_equal_numpys(seed, n_rows, grouped):
    rng = np.random.default_rng(seed)
    coded, blank = rng.normal(size=(n_rows, 16)).astype(np.float32), rng.random((4, n_rows)) < 0.3
    dims, columns, outputs, scales = (
        np.array([5, 0, 1, 9]),
        np.array([2, 0, 0, 3]),
        np.array([2, 3]),
        rng.random(4),
    )
    donors, rows, groups = np.arange(1, n_rows), np.arange(0, n_rows, 2), np.arange(n_rows * grouped) // 2
    found = neighbour_means(
        Neighbours(coded, donors, outputs, dims, columns, scales), coded, blank, rows, groups
    )
    gaps = (
        (coded[rows][:, np.newaxis, dims] - coded[donors][:, dims])
        * scales
        * ~blank[columns].T[rows, np.newaxis]
    )
    weights = (0.01 + np.square(gaps).sum(axis=2)) ** -6.0
    if grouped:
        weights *= groups[rows, np.newaxis] != groups[donors]
    expected = weights @ coded[donors][:, outputs] / weights.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(found, expected, atol=1e-4)


def test_the_kernel_ridge_equals_its_textbook_form():
    rng = np.random.default_rng(0)
    features, scales = rng.normal(size=(80, 3)).astype(np.float32), np.array([1.0, 0.5, 2.0])
    targets, groups = np.sin(features[:, :2]), np.arange(80) // 2
    model, unseen = kernel_ridge.fit_kernel_ridge(
        features, np.arange(3), scales, targets, groups, features * scales, 0.03
    )
    # As a Gaussian process: each penalty is the noise over the variance of that part's prior.
    covariance = Matern(np.sqrt(3) / scales, nu=1.5)(features.astype(float)) / 0.03
    covariance += features.astype(float) @ features.T / kernel_ridge._LINEAR_PENALTY + 1e6

    def textbook(known):
        return covariance[:, known] @ np.linalg.solve(
            covariance[known][:, known] + np.eye(known.sum()), targets[known]
        )

    np.testing.assert_allclose(model.predict(features, np.arange(80)), textbook(groups >= 0), atol=2e-3)
    np.testing.assert_allclose(unseen[groups % 4 == 1], textbook(groups % 4 != 1)[groups % 4 == 1], atol=2e-3)


def test_scales_follow_the_features_that_matter():
    truth = surface(1000)[0].to_numpy()
    scales = kernel_ridge.gradient_scales(truth[:, :4], truth[:, 4:])
    assert 1.3 * scales[3] < scales[:3].min()


@pytest.mark.parametrize("n_rows", [5, 9, 10, 57, 200])
def test_shared_landmarks_are_means_of_disjoint_groups_of_five(n_rows):
    members = kernel_ridge.group_means(np.eye(n_rows), 512) > 0
    assert members.sum(axis=1).min() >= 5
    assert (members.sum(axis=0) == 1).all()


@pytest.mark.parametrize("seed", range(5))
def test_weights_are_non_negative_least_squares(seed):
    rng = np.random.default_rng(seed)
    truth = rng.normal(size=(200, 1))
    opinions = np.array([1, (-1) ** seed, 0.5])[:, np.newaxis, np.newaxis] * truth + rng.normal(
        size=(3, 200, 1)
    )
    prior = np.sqrt(_PRIOR_ROWS * np.var(truth - opinions[0])) * np.eye(3)
    design = np.vstack([opinions[:, :, 0].T - opinions.mean(axis=(1, 2)), prior])
    expected = nnls(design, np.append(truth - truth.mean(), prior[0]))[0]
    np.testing.assert_allclose(_weighed(opinions, truth)[0], expected, atol=1e-6)


def test_neighbours_find_a_rows_batch_through_what_it_observes():
    rng = np.random.default_rng(0)
    truth = rng.normal(size=(120, 8)).repeat(5, axis=0) + rng.normal(0, 0.02, (600, 8))
    cells = rng.random(truth.shape) < 0.25
    filled = qstat.impute(np.where(cells, np.nan, truth))
    assert np.sqrt(np.square(filled - truth)[cells].mean()) < 0.35


def test_copies_of_a_row_do_not_flatter_the_kernel_ridge():
    truth, table = (pd.concat([each] * 3, ignore_index=True) for each in surface(300))
    noise = np.tile(np.random.default_rng(1).normal(0, 3, 300), 3)
    filled = qstat.impute(table.assign(y=table["y"] + noise), effort="best", min_samples_leaf=900)
    assert error(filled[::4], truth[::4]) < truth["y"].std()


def test_best_is_closer_and_its_reported_error_follows():
    truth, table = surface()
    assert error(qstat.impute(table, effort="best"), truth) < 0.8 * error(qstat.impute(table), truth)
    fast, best = (qstat.DPPMissForest(effort=effort).fit(table) for effort in ("fast", "best"))
    new_truth, new = surface(2000, seed=1)
    assert error(best.transform(new), new_truth) < 0.9 * error(fast.transform(new), new_truth)
    measured = 2 * error(best.transform(new), new_truth) / new_truth["y"].std()
    assert best.oob_errors_.loc["y", "oob_error"] == pytest.approx(measured, abs=0.1)


def test_best_ignores_threads_and_row_order():
    table = qstat.datasets.clinic(300)
    shuffled = qstat.impute(table.sample(frac=1, random_state=0), effort="best", n_jobs=3)
    pd.testing.assert_frame_equal(
        shuffled.sort_index(), qstat.impute(table, effort="best", n_jobs=1), check_exact=True
    )


def test_a_saved_best_model_fills_alike_and_holds_no_row(tmp_path):
    truth, table = surface()
    fitted = qstat.DPPMissForest(effort="best").fit(table)
    fitted.save(tmp_path / "best.qstat")
    loaded = qstat.load(tmp_path / "best.qstat")
    assert loaded.effort == "best"
    pd.testing.assert_frame_equal(
        loaded.transform(table), filled := fitted.transform(table), check_exact=True
    )
    pd.testing.assert_frame_equal(loaded.transform(table[4:5]), filled[4:5], check_exact=True)
    chain = fitted.model_.chain
    mixtures = [each for step in chain.steps if isinstance(step, Blend) for each in step.mixtures]
    assert all(mixture.neighbours is None for mixture in mixtures)
    ridge = next(mixture.ridge for mixture in mixtures if mixture.column == 4)
    rows = chain.replay(qstat.imputation.engine.units.EncodedTable(truth.to_numpy().T)).coded[:, ridge.dims]
    assert len(ridge.landmarks) <= 375 // 5
    assert cdist(ridge.landmarks, rows * ridge.scales).min() > 1e-3


def test_best_works_on_dask_and_from_the_command_line(tmp_path):
    dask = pytest.importorskip("dask.dataframe", reason="Dask is an extra")
    _, table = surface()
    expected = qstat.impute(table, effort="best")
    parted = qstat.impute(dask.from_pandas(table, npartitions=3), effort="best").compute()
    pd.testing.assert_frame_equal(parted, expected)
    table.to_csv(tmp_path / "in.csv", index=False)
    main(["impute", str(tmp_path / "in.csv"), "-o", str(tmp_path / "out.csv"), "--effort", "best"])
    np.testing.assert_allclose(pd.read_csv(tmp_path / "out.csv"), expected, atol=0.02)


@pytest.mark.parametrize(
    ("call", "reason"),
    [
        (lambda table: qstat.impute(table, "dpp-mice", effort="best"), "MICE draws"),
        (lambda table: qstat.multiple_impute(table, 2, effort="best"), "MICE draws"),
        (lambda table: qstat.impute(table, preset="paper", effort="best"), "paper's preset"),
        (lambda table: qstat.impute(table, effort="most"), "effort"),
    ],
)
def test_best_is_refused_elsewhere(call, reason):
    with pytest.raises(qstat.InputError, match=reason):
        call(surface(100)[1])
