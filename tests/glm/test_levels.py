"""Categories with many levels, with and without a penalty."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit

from qstat.datasets import policies
from qstat.errors import InputError, QstatWarning
from qstat.glm import QGLM


@pytest.fixture(scope="module")
def book():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"x": rng.normal(size=1500), "g": rng.integers(0, 30, 1500), "h": rng.integers(0, 12, 1500)}
    ).assign(s=rng.choice(["f", "m"], 1500), firm=rng.integers(0, 80, 1500), w=rng.uniform(0.5, 2, 1500))
    index = table["x"] + rng.normal(0, 0.4, 30)[table["g"]]
    return table.assign(y=rng.poisson(2 + 10 * expit(2.5 * index))).astype({"g": "category", "h": "category"})


@pytest.mark.parametrize("formula", ["y ~ h + x + g + s", "y ~ 0 + g + x", "y ~ g * s + x", "y ~ h * x"])
@pytest.mark.parametrize("errors", ["nonrobust", "HC0", "cluster"])
def test_sparse_levels_match_statsmodels(book, formula, errors):
    clusters = {"groups": book["firm"]} if errors == "cluster" else {}
    options = {"robust": errors == "HC0", "clusters": clusters.get("groups")}
    model = QGLM.from_formula(formula, book, learn_link=False, **options)
    peer = smf.glm(formula, book, family=sm.families.Poisson()).fit(
        tol=1e-13, cov_type=errors, cov_kwds=clusters
    )
    names = peer.params.index
    np.testing.assert_allclose(model.params[names], peer.params, atol=1e-7)
    np.testing.assert_allclose(model.cov_params().loc[names, names], peer.cov_params(), rtol=1e-5, atol=1e-9)
    errors = model.predict_interval(book[:50])["std_error"]
    np.testing.assert_allclose(errors, peer.get_prediction(book[:50]).se_mean, rtol=1e-6)


def test_a_link_learned_on_sparse_levels_is_that_on_their_indicators(book):
    dense = pd.get_dummies(book[["x", "g"]], drop_first=True).to_numpy(float)
    model, other = QGLM.from_formula("y ~ x + g", book), QGLM().fit(dense, book["y"])
    assert model.link_kept_
    np.testing.assert_allclose(model.params, other.params, atol=1e-4)
    np.testing.assert_allclose(model.bse, other.bse, rtol=1e-3)
    np.testing.assert_allclose(model.predict_interval(book), other.predict_interval(dense), rtol=1e-3)


@pytest.mark.filterwarnings("ignore::qstat.errors.QstatWarning")
@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.permutations(["x", "g", "region", "zone", "size", "h", "g:h"]), st.integers(2, 7), st.booleans())
def test_of_collinear_columns_the_later_are_left_out(book, terms, count, intercept):
    table = book[:400].assign(region=book["g"].astype(int) // 3, zone=book["g"].astype(int) % 2)
    table = table.astype({"region": "category", "zone": "category"}).assign(
        size=np.sqrt(table["g"].astype(int))
    )
    formula = f"y ~ {int(intercept)} + {' + '.join(terms[:count])}"
    model = QGLM.from_formula(formula, table, "gaussian", learn_link=False)
    encoding = model._fitted.encoding
    matrix = np.column_stack([np.ones((400, int(intercept))), encoding.open(table)[1].toarray()])
    axes, independent = np.zeros((400, 0)), []
    for column in matrix.T:
        rest = column - axes @ (axes.T @ column)
        independent.append(np.linalg.norm(rest) > 1e-6)
        axes = np.column_stack([axes, rest / np.linalg.norm(rest)]) if independent[-1] else axes
    assert model.params.notna().tolist() == independent
    np.testing.assert_allclose(model.predict(table), axes @ (axes.T @ table["y"]), atol=1e-6)


@pytest.mark.parametrize("eventless", [[0], [0, 7, 8], [29]])
def test_levels_without_events_are_named_and_leave_the_rest_right(book, eventless):
    table = book.assign(y=book["y"] * ~book["g"].isin(eventless))
    with pytest.warns(QstatWarning, match="Separation.*penalty='auto'"):
        model = QGLM.from_formula("y ~ x + g", table)
    rest = QGLM.from_formula("y ~ x + g", table[~book["g"].isin(eventless)], learn_link=False)
    np.testing.assert_allclose(
        [model.params["x"], model.bse["x"]], [rest.params["x"], rest.bse["x"]], rtol=1e-6
    )


@pytest.mark.parametrize("family", ["poisson", "gamma", "tweedie", "gaussian", "binomial"])
def test_a_penalised_fit_is_glums(book, family):
    glum = pytest.importorskip("glum", reason="glum is not installed")
    X, y = book[["x", "g", "h"]], book["y"] > 7 if family == "binomial" else book["y"] + 1.0
    power = {"power": 1.5} if family == "tweedie" else {}
    model = QGLM(family, penalty=0.02, **power).fit(X, y, sample_weight=book["w"])
    peer = glum.GeneralizedLinearRegressor(
        family=glum.TweedieDistribution(1.5) if power else family,
        alpha=0.02,
        l1_ratio=0,
        P2=np.sign(np.arange(43.0)),
        gradient_tol=1e-10,
    ).fit(X, y.astype(float), book["w"])
    np.testing.assert_allclose(model.params, [peer.intercept_, *peer.coef_], atol=1e-6)


def test_a_penalised_gaussian_fit_is_the_posterior_of_a_ridge(book):
    model = QGLM.from_formula("y ~ x + g + s", book, "gaussian", penalty=0.01)
    X = sm.add_constant(pd.get_dummies(book[["x", "g", "s"]]).to_numpy(float))
    inverse = np.linalg.inv(X.T @ X + np.diag([0, 0] + 32 * [15.0]))
    np.testing.assert_allclose(model.params, inverse @ X.T @ book["y"], atol=1e-8)
    assert model.df_resid == pytest.approx(1500 - np.trace(inverse @ X.T @ X))
    np.testing.assert_allclose(model.cov_params(), model.result_.dispersion * inverse, atol=1e-9)
    with pytest.warns(QstatWarning, match="level 'new' in row 1.* base rate"):
        new = model.predict_interval(pd.DataFrame({"x": [0], "g": ["new"], "s": ["f"]})).iloc[0]
    row = np.isin(np.arange(34), [0, 32])
    assert new["mean"] == pytest.approx(model.params["Intercept"] + model.params["s[f]"])
    assert new["std_error"] ** 2 == pytest.approx(model.result_.dispersion * (row @ inverse @ row + 1 / 15))


def test_the_automatic_penalty_is_that_of_a_mixed_model(book):
    model = QGLM.from_formula("y ~ x + g", book, "gaussian", penalty="auto")
    peer = smf.mixedlm("y ~ x", book, groups="g").fit()
    assert 1500 * model.result_.penalties["g"] == pytest.approx(peer.scale / peer.cov_re.iloc[0, 0], rel=0.01)


def test_fifty_thousand_levels_are_shrunk_and_priced():
    table = policies(150_000, 50_000)
    fitted, new = table[:100_000], table[100_000:]
    model = QGLM.from_formula("claims ~ age + area + C(district)", fitted, exposure="years", penalty="auto")
    flat = QGLM.from_formula("claims ~ age + area", fitted, exposure="years")
    with pytest.warns(QstatWarning, match="base rate"):
        assert model.mean_deviance(new) < flat.mean_deviance(new)
    spread = (model.result_.penalties["C(district)"] * fitted["years"].sum()) ** -0.5
    assert spread == pytest.approx(0.3, abs=0.06)
    assert len(model.summary().splitlines()) < 30 < 30_000 < len(model.relativities())
    with pytest.raises(InputError, match="limit for that is 5,000"):
        model.cov_params()


def test_text_with_over_a_thousand_levels_is_a_category():
    table = policies(8000, 1400)
    assert len(QGLM(penalty="auto").fit(table[["district"]], table["claims"]).coef_) > 1000


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ C(a)", {}, "60,000 levels, and the limit is 50,000"),
        ("y ~ C(b) + C(c)", {}, "beside the 9,999 of its widest term, and the limit is 2,500"),
        ("y ~ C(b)", {"robust": True}, "robust or clustered .* limit for that is 5,000"),
        ("y ~ a", {"penalty": 1}, "this model has none"),
        ("y ~ C(b)", {"penalty": -1}, "0 or more, not -1"),
    ],
)
def test_limits_are_named(formula, options, message):
    rows = np.arange(60_000)
    table = pd.DataFrame({"y": rows % 7, "a": rows, "b": rows % 10_000, "c": rows % 3001})
    with pytest.raises(InputError, match=message):
        QGLM.from_formula(formula, table, **options)


def test_a_slope_for_each_level_stands_far_from_zero(book):
    far, near = (QGLM.from_formula(f"y ~ h * {x}", book, learn_link=False) for x in ("I(x + 1e6)", "x"))
    np.testing.assert_allclose(far.predict(book), near.predict(book), rtol=1e-6)
