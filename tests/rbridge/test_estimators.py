import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import cross_val_score

import rbridge
from qstat.errors import InputError, QstatWarning
from rbridge.convert import Layout
from tests.rbridge.support import awkward_table, need_r

TABLE, COUNT = awkward_table()
QUICK = [
    rbridge.PoissonGLM(),
    rbridge.TweedieGLM(),
    rbridge.MBoost(mstop=50, folds=2),
    rbridge.Ranger(num_trees=20),
    rbridge.BART(ntree=10, ndpost=20),
    rbridge.Lasso2(),
    rbridge.Lasso2(engine="lars"),
    rbridge.DGLARS(),
]


def ready(model):
    need_r()
    need_r(*model.packages())
    return clone(model).set_params(random_state=0)


@pytest.mark.filterwarnings("ignore:R said")
@pytest.mark.parametrize("model", QUICK, ids=repr)
def test_constants_unused_levels_one_predictor_and_one_row(model):
    model = ready(model)
    table = TABLE.assign(same=1.0, word="a", rare=pd.Categorical(["p", "q"] * 60, ["o", "p", "q", "r"]))
    assert cross_val_score(model, table, COUNT, cv=2, error_score="raise").mean() > 0.1
    predicted = model.fit(table, COUNT).predict(table)
    np.testing.assert_allclose(model.predict(table.iloc[[3], ::-1]), predicted[3])
    one = TABLE.iloc[:, [1, 0] if isinstance(model, rbridge.DGLARS) else [1]].to_numpy()
    assert model.fit(one, COUNT).score(one, COUNT) > 0.05


def test_boosting_that_stops_at_once_predicts_the_mean():
    model = ready(rbridge.MBoost(mstop=20, folds=2))
    predictors, outcome = np.tile([[0.0], [1.0]], (20, 1)), np.tile([1.0, 1.0, 3.0, 3.0], 10)
    np.testing.assert_allclose(model.fit(predictors, outcome).predict(predictors), 2)


def test_seed_zero_is_a_seed():
    model = ready(rbridge.Ranger(num_trees=5))
    runs = [model.set_params(random_state=seed).fit(TABLE, COUNT).predict(TABLE) for seed in (0, 0, 1)]
    assert (runs[0] == runs[1]).all() and (runs[0] != runs[2]).any()


def test_exposure_and_weights_match_statsmodels():
    X = TABLE.iloc[:, :2].to_numpy(float)
    exposure, weights = np.linspace(0.5, 2, 120), np.tile([1.0, 2.0], 60)
    expected = sm.GLM(
        COUNT, sm.add_constant(X), sm.families.Poisson(), exposure=exposure, var_weights=weights
    )
    model = ready(rbridge.PoissonGLM()).fit(X, COUNT, exposure=exposure, sample_weight=weights)
    np.testing.assert_allclose(model.predict(X, exposure), expected.fit().fittedvalues, rtol=1e-6)


def test_lars_takes_tables_too_long_for_lasso2():
    need_r("lars")
    X = np.random.default_rng(0).normal(size=(50_000, 2))
    model = rbridge.Lasso2().fit(X, X[:, 0])
    assert model.engine_ == "lars" and model.score(X, X[:, 0]) > 0.99


def test_without_lasso2_lars_runs_and_is_named(monkeypatch):
    need_r("lars")
    monkeypatch.setattr("rbridge.session.is_installed", lambda package: False)
    assert rbridge.Lasso2().fit(TABLE, COUNT).engine_ == "lars"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.assign(y=t["y"].mask(t.index == 4)), "'y' has a blank.* row 5"),
        (lambda t: t.assign(y="other"), "'y' has a category that the fitted table lacked"),
        (lambda t: t.drop(columns="if"), "lacks columns.*'if'"),
        (lambda t: t.assign(**{"age (years)": np.inf}), "infinity"),
        (lambda t: t.assign(**{"age (years)": "old"}), "holds numbers"),
        (lambda t: t.assign(**{"age (years)": pd.Timestamp("2020-01-01")}), "holds numbers"),
        (lambda t: t[[*t.columns, "if"]], "both named 'if'"),
    ],
)
def test_bad_new_rows_are_named(change, message):
    with pytest.raises(InputError, match=message):
        ready(rbridge.PoissonGLM()).fit(TABLE, COUNT).predict(change(TABLE))


def test_bad_tables_are_refused_before_r_starts():
    with pytest.raises(InputError, match="'seen' holds dates"):
        rbridge.Ranger().fit(TABLE.assign(seen=pd.Timestamp("2020-01-01")), COUNT)
    with pytest.raises(InputError, match="'gone' is wholly blank"):
        rbridge.MissForest().fit_transform(TABLE.assign(gone=np.nan))
    with pytest.raises(InputError, match="y must be a finite number, but is not in row 1"):
        rbridge.Ranger().fit(TABLE, COUNT * np.nan)


def test_a_complete_table_comes_back_as_it_is():
    pd.testing.assert_frame_equal(rbridge.MiceRanger().fit_transform(TABLE), TABLE)


def test_arrays_come_back_as_arrays():
    holed = awkward_table(blanks=0.1)[0].iloc[:, :2].to_numpy(float, na_value=np.nan)
    filled = ready(rbridge.MissForest(ntree=5)).fit_transform(holed)
    np.testing.assert_array_equal(np.where(np.isnan(holed), np.nan, filled), holed)
    assert np.isfinite(filled).all()


def test_miceranger_refuses_a_column_that_it_would_fill_with_noise():
    holed = awkward_table(blanks=0.1)[0]
    model = ready(rbridge.MiceRanger(maxiter=1, num_trees=5)).fit(holed.assign(y=TABLE["y"]))
    with pytest.raises(InputError, match="'y' has no model"):
        model.transform(holed)


@settings(derandomize=True, deadline=None)
@given(st.text(), st.lists(st.text().filter(str.strip), min_size=1, max_size=8))
def test_no_text_reaches_r_and_labels_come_back(name, labels):
    frame = pd.DataFrame({name: pd.Series([*labels, None], dtype=object)})
    layout = Layout.of(frame)
    ((sent_name, codes),) = layout.for_r(layout.matrix(frame), allow_blanks=True)["columns"].items()
    assert sent_name == "v0_" and codes.dtype == np.int32
    assert list(layout.fill(frame, frame.isna().to_numpy(), codes[:1].astype(float))[name]) == [
        *labels,
        labels[0],
    ]
    assert layout.explain("bad v0_") == f"bad {name!r}"


def test_a_failed_refit_leaves_no_model_to_read_with_the_wrong_columns():
    model = ready(rbridge.PoissonGLM()).fit(TABLE.iloc[:, [0, 1]], COUNT)
    with pytest.raises(rbridge.RError, match="negative"):
        model.fit(TABLE.iloc[:, [1, 0]], -COUNT)
    with pytest.raises(NotFittedError):
        model.predict(TABLE.iloc[:, [0, 1]])


@pytest.mark.parametrize("level", ["o", "r"])
def test_predicting_a_level_that_no_fitted_row_had_warns(level):
    table = TABLE.assign(rare=pd.Categorical(["p", "q"] * 60, ["o", "p", "q", "r"]))
    model = ready(rbridge.PoissonGLM()).fit(table, COUNT)
    with pytest.warns(QstatWarning, match=r"'rare' has a category that no fitted row had.* row 2"):
        model.predict(table[:2].assign(rare=["p", level]))


def test_polars_types_survive():
    pl = pytest.importorskip("polars")
    table = pl.DataFrame(
        {
            "stage": pl.Series(["low", "high", None, "high"] * 10, dtype=pl.Enum(["low", "mid", "high"])),
            "cost": pl.Series(range(40)).cast(pl.Decimal(10, 2)),
            "dose": pl.Series([None, *range(39)]).cast(pl.Decimal(10, 2)),
        }
    )
    filled = ready(rbridge.MissForest(ntree=5)).fit_transform(table)
    assert filled.schema == table.schema
    assert filled["dose"][1:].to_list() == list(range(39)) and filled["stage"].null_count() == 0


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_long_identifiers_are_not_rounded(library):
    table = pd.DataFrame({"id": pd.array([None, *range(2**60, 2**60 + 39)], "Int64"), "age": range(40)})
    table = table if library == "pandas" else pytest.importorskip("polars").from_pandas(table)
    with pytest.raises(InputError, match=r"'id' has blanks, and a whole number too long.* row 2"):
        ready(rbridge.MissForest(ntree=5)).fit_transform(table)
    fitted = ready(rbridge.Mice()).fit(pd.DataFrame({"id": range(40), "age": range(40)}))
    with pytest.raises(InputError, match=r"'id' has blanks, and a whole number too long.* row 2"):
        fitted.transform(table)


@pytest.mark.parametrize("model", [rbridge.Lasso2(), rbridge.Lasso2(engine="lars")], ids=repr)
def test_a_predictor_far_from_zero_is_kept(model):
    X = np.random.default_rng(0).normal(size=(80, 3))
    y = 2 * X[:, 0] + X[:, 1] + 0.1 * np.random.default_rng(1).normal(size=80)
    X[:, 0] += 1e8
    assert ready(model).fit(X, y).score(X, y) > 0.99


def test_bart_names_constant_predictors():
    with pytest.raises(rbridge.RError, match="every predictor is constant"):
        ready(rbridge.BART()).fit(np.ones((10, 2)), np.arange(10))
