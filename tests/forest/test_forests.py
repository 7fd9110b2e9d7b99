import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import load_digits, make_friedman1
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils.estimator_checks import parametrize_with_checks

import qstat
from qstat import DPPForestClassifier, DPPForestRegressor

SAMPLERS = ["deterministic", "dpp", "uniform", "bootstrap"]


@parametrize_with_checks(
    [DPPForestRegressor(20), DPPForestClassifier(20), DPPForestRegressor(20, splitter="best")]
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("sampler", SAMPLERS)
@pytest.mark.parametrize("splitter", ["best", "random"])
@pytest.mark.parametrize("kernel", ["ranks", "values"])
def test_the_picked_rows_are_the_rows_that_the_tree_trains_on(sampler, splitter, kernel):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(300, 4)), rng.permutation(300).astype(float)
    forest = DPPForestRegressor(1, sampler=sampler, splitter=splitter, kernel=kernel, random_state=0).fit(
        X, y
    )
    # A fully grown tree reproduces the targets of its own rows, and those alone.
    reproduced = np.flatnonzero(np.abs(forest.predict(X) - y) < 1e-3)
    assert reproduced.tolist() == np.unique(forest.estimators_samples_[0]).tolist()


def test_with_one_batch_the_first_tree_has_the_greedy_rows():
    X, y = make_friedman1(100, 6, random_state=0)
    forest = DPPForestRegressor(3, kernel="values").fit(X, y)
    assert forest.estimators_samples_[0].tolist() == sorted(qstat.dpp.greedy(X))


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.integers(0, 10**6), st.integers(1, 6), st.integers(1, 8), st.sampled_from(SAMPLERS[:3]))
def test_a_regression_tree_equals_scikit_learns(seed, n_features, leaf, sampler):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(200, n_features)).round(2), rng.normal(size=200)
    forest = DPPForestRegressor(
        1, sampler=sampler, splitter="best", min_samples_leaf=leaf, random_state=0
    ).fit(X, y)
    rows = forest.estimators_samples_[0]
    oracle = DecisionTreeRegressor(min_samples_leaf=leaf).fit(X[rows], y[rows])
    # Two features can cut a small node alike, so only with one are unseen rows sure to agree too.
    shown = X + 0.001 if n_features == 1 else X[rows]
    np.testing.assert_allclose(forest.predict(shown), oracle.predict(shown), atol=1e-5)


def test_a_classification_tree_equals_scikit_learns():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 5))
    y = np.argmax(X[:, :3] + rng.normal(size=(2000, 3)), axis=1)
    forest = DPPForestClassifier(1, splitter="best", max_depth=3).fit(X, y)
    rows = forest.estimators_samples_[0]
    oracle = DecisionTreeClassifier(max_depth=3).fit(X[rows], y[rows])
    np.testing.assert_allclose(forest.predict_proba(X), oracle.predict_proba(X), atol=1e-6)


def test_out_of_bag_predictions_come_from_the_trees_without_the_row():
    X, y = make_friedman1(200, 5, random_state=0)
    forest = DPPForestRegressor(3, sampler="bootstrap", splitter="best", oob_score=True, random_state=0)
    forest.fit(X[:, :1], y)
    trees = np.full((3, 200), np.nan)
    for tree, rows in zip(trees, forest.estimators_samples_, strict=True):
        tree[:] = DecisionTreeRegressor().fit(X[rows, :1], y[rows]).predict(X[:, :1])
        tree[rows] = np.nan
    expected = np.ma.masked_invalid(trees).mean(axis=0).filled(np.nan)
    np.testing.assert_allclose(forest.oob_prediction_, expected, atol=1e-4)


def test_accuracy_is_that_of_a_random_forest():
    X, y = make_friedman1(1500, 20, noise=1, random_state=0)
    ours, theirs = (
        m.fit(X[:1000], y[:1000]) for m in (DPPForestRegressor(), RandomForestRegressor(30, random_state=0))
    )
    assert ours.score(X[1000:], y[1000:]) > theirs.score(X[1000:], y[1000:]) - 0.02
    X, y = load_digits(return_X_y=True)
    ours, theirs = (
        m.fit(X[::2], y[::2])
        for m in (DPPForestClassifier(oob_score=True), RandomForestClassifier(random_state=0))
    )
    assert ours.score(X[1::2], y[1::2]) > theirs.score(X[1::2], y[1::2]) - 0.02
    # Over random halves of this table, the two scores differ with an SD of 0.01.
    assert ours.oob_score_ == pytest.approx(ours.score(X[1::2], y[1::2]), abs=0.03)


def test_the_out_of_bag_score_is_the_held_out_one_on_average():
    X, y = load_digits(return_X_y=True)
    gaps = []
    for seed in range(8):
        fitted, held = np.array_split(np.random.default_rng(seed).permutation(len(y)), 2)
        forest = DPPForestClassifier(oob_score=True).fit(X[fitted], y[fitted])
        gaps.append(forest.oob_score_ - forest.score(X[held], y[held]))
    assert np.mean(gaps) == pytest.approx(0, abs=0.02)


@pytest.mark.parametrize("splitter", ["best", "random"])
def test_a_deterministic_forest_ignores_seed_threads_and_row_order(splitter):
    X, y = make_friedman1(3000, 8, random_state=0)
    order = np.random.default_rng(0).permutation(3000)
    first = DPPForestRegressor(12, splitter=splitter, n_jobs=1, random_state=1).fit(X, y)
    second = DPPForestRegressor(12, splitter=splitter, n_jobs=3, random_state=2).fit(X[order], y[order])
    assert np.array_equal(first.predict(X), second.predict(X))


@pytest.mark.parametrize(
    "option",
    [{"sampler": "dp"}, {"kernel": "x"}, {"splitter": "x"}, {"max_features": "sqrt"}, {"n_estimators": 0}],
)
def test_a_bad_option_is_named(option):
    with pytest.raises(qstat.InputError, match=next(iter(option))):
        DPPForestRegressor(**option).fit(np.eye(4), np.arange(4))


@pytest.mark.parametrize("rare", [0, 1])
def test_a_rare_group_gets_its_mean_however_it_is_coded(rare):
    rng = np.random.default_rng(1)
    group = rng.random(2000) < 0.03
    X = np.column_stack([np.where(group, rare, 1 - rare), rng.random(2000) < 0.5])
    y = 10 * group + rng.normal(size=2000)
    forest = DPPForestRegressor(oob_score=True).fit(X, y)
    assert forest.predict(X[group]).mean() == pytest.approx(y[group].mean(), abs=0.3)
    assert forest.oob_prediction_[group].mean() == pytest.approx(y[group].mean(), abs=0.3)


@pytest.mark.parametrize("n_flags", [1, 2, 3, 8])
def test_a_table_of_rare_flags_keeps_their_whole_effect(n_flags):
    rng = np.random.default_rng(0)
    X = rng.random((2000, n_flags)) < 0.03
    y = 10 * X[:, 0] + rng.normal(size=2000)
    predicted = DPPForestRegressor().fit(X, y).predict(X[X[:, 0]])
    assert predicted.mean() == pytest.approx(y[X[:, 0]].mean(), abs=0.3)


def test_one_marker_that_decides_the_class_gives_certainty():
    X = np.random.default_rng(0).normal(size=(1000, 1))
    assert DPPForestClassifier().fit(X, X[:, 0] > 1.3).predict_proba([[2.0]])[0, 1] > 0.95


@pytest.mark.parametrize("outlier", [999_999, 1e12])
def test_one_huge_target_leaves_the_other_rows_predictable(outlier):
    X, new = np.random.default_rng(0).normal(size=(2, 1000, 3))
    predicted = DPPForestRegressor().fit(X, np.append(outlier, X[1:, 0])).predict(new)
    assert np.median(np.abs(predicted - new[:, 0])) < 0.02


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (pd.array([1, 2, None, 4], "Int64"), "blank .* row 3"),
        ([1, np.inf, 3, 4], "infinite .* row 2"),
        (["1", "2", "3", "Jane Doe"], "not a number in row 4"),
        (pd.Timestamp("2020-01-01"), "not a number in row 1"),
    ],
)
def test_a_bad_cell_is_named(cells, message):
    table = pd.DataFrame({"smoker": [True, False, True, False], "dose": [1.0, 2.0, 3.0, 4.0]})
    forest = DPPForestRegressor(2).fit(table, range(4))
    with pytest.raises(qstat.InputError, match=f"'dose' is {message}"):
        forest.predict(table.assign(dose=cells))
    with pytest.raises(qstat.InputError, match=f"'dose' is {message}"):
        forest.fit(table.assign(dose=cells), range(4))


@pytest.mark.parametrize("kind", [DPPForestRegressor, DPPForestClassifier])
def test_none_in_the_target_is_named(kind):
    with pytest.raises(qstat.InputError, match=r"y is blank.* row 3"):
        kind(2).fit(np.eye(4), [1, 0, None, 1])


@pytest.mark.parametrize("powers", [(1, 2), (1, -1, 3), (0.5, 1, 2, 3, -1)])
def test_features_that_rank_the_rows_alike_keep_the_effect_at_the_extreme(powers):
    dose = np.random.default_rng(0).uniform(1, 100, (2000, 1))
    forest = DPPForestRegressor().fit(dose**powers, 10.0 * (dose[:, 0] > 97))
    assert forest.predict(np.array([[99.0]]) ** powers) == pytest.approx(10, abs=0.3)
