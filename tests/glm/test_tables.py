"""Frames, formulas and bad input."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf

from qstat.errors import InputError, QstatWarning
from qstat.glm import QGLM


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    columns = {
        "a": rng.uniform(1, 3, 200),
        "b": rng.normal(size=200),
        "g": rng.choice(["north", "south", "west"], 200),
        "k": rng.integers(1, 4, 200),
        "years": rng.uniform(0.5, 2, 200),
    }
    frame = pd.DataFrame(columns, index=np.arange(200)[::-1])
    return frame.assign(y=rng.poisson(frame["years"] * np.exp(0.4 * frame["a"])))


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ 1",
        "y ~ a * g + np.log(years)",
        "y ~ 0 + g + b",
        "y ~ g:C(k) + g:a",
        "y ~ C(g, Treatment('west')) + I(a**2 - 2 * b) + center(b)",
        "y ~ bs(a, df=5) + (b + years)**2",
    ],
)
def test_formulas_match_statsmodels(table, formula):
    model = QGLM.from_formula(formula, table, learn_link=False)
    peer = smf.glm(formula, table, family=sm.families.Poisson()).fit()
    np.testing.assert_allclose(np.sort(model.params), np.sort(peer.params), atol=1e-7)
    np.testing.assert_allclose(model.predict(table[:3]), peer.fittedvalues[:3], rtol=1e-7)


def test_interaction_columns_are_named_for_what_they_hold(table):
    model = QGLM.from_formula("y ~ g * C(k)", table, learn_link=False)
    peer = smf.glm("y ~ g * C(k)", table, family=sm.families.Poisson()).fit()
    np.testing.assert_allclose(model.params[peer.params.index], peer.params, atol=1e-7)


@pytest.mark.parametrize(
    ("formula", "options", "same"),
    [
        ("y ~ poly(a, 2) + scale(b)", {}, "y ~ a + I(a^2) + b"),
        ("y ~ . - k", {"exposure": "years"}, "y ~ a + b + g + offset(log(years))"),
        ("y ~ . + offset(log(years))", {}, "y ~ a + b + g + k + offset(log(years))"),
        ("y ~ I(g == 'south') + I(g != 'west')", {}, "y ~ g"),
        ("y ~ factor(k)", {}, "y ~ I(k > 1) + {k >= 3}"),
    ],
)
def test_equivalent_formulas(table, formula, options, same):
    model, other = QGLM.from_formula(formula, table, **options), QGLM.from_formula(same, table)
    np.testing.assert_allclose(model.predict(table[:5]), other.predict(table)[:5], rtol=1e-7)


@pytest.mark.parametrize(
    "name", ["Na+ [mmol/L]", "2h glucose", 'bp: "sys"', "it's ~ a.", "class", "log", "a.b", "µg"]
)
def test_odd_names(table, name):
    odd = table.rename(columns={"a": name})
    model = QGLM.from_formula(f"y ~ `{name}` + log(`{name}`)", odd)
    assert model.params.index[1] == name
    np.testing.assert_allclose(model.params, QGLM.from_formula("y ~ a + log(a)", table).params)
    assert name in QGLM.from_formula("y ~ .", odd).params
    assert name not in QGLM.from_formula(f"y ~ . - `{name}`", odd).params


def test_frames_are_matched_by_name_and_label(table):
    model = QGLM().fit(table, "y", exposure="years")
    assert list(model.params.index) == ["Intercept", "a", "b", "g[T.south]", "g[T.west]", "k"]
    expected = model.predict(table)
    shuffled = table.iloc[:, ::-1].astype({"g": pd.CategoricalDtype(["west", "unused", "south", "north"])})
    np.testing.assert_allclose(model.predict(shuffled), expected)
    np.testing.assert_allclose(model.predict(pl.from_pandas(table)), expected)
    np.testing.assert_allclose(model.predict(table, exposure=1), expected / table["years"])
    assert model.predict(table[:0]).shape == (0,)
    assert model.predict_interval(table).index.equals(table.index)
    for rows, message in [
        (table.drop(columns="b"), "Unknown column 'b'"),
        (table.drop(columns="years"), "column 'years', which these rows lack"),
        (table.assign(g="east"), "level 'east' in row 1"),
    ]:
        with pytest.raises(InputError, match=message):
            model.predict(rows)


def test_a_binomial_outcome_may_be_labels(table):
    labelled = table.assign(y=np.where(table["y"] > 2, "yes", "no"))
    model = QGLM.from_formula("y ~ a", labelled, "binomial")
    np.testing.assert_allclose(model.params, QGLM("binomial").fit(table[["a"]], table["y"] > 2).params)
    assert model.summary().split()[:2] == ["Event", "yes"]


def spoiled(table, column, value):
    cells = table[column].tolist()
    cells[4] = value
    return table.assign(**{column: cells})


@pytest.mark.parametrize(
    ("column", "value", "options", "message"),
    [
        ("a", np.nan, {}, "'a' is blank .* in row 5"),
        ("g", None, {}, "'g' is blank .* in row 5"),
        ("y", np.nan, {}, "'y' is blank .* in row 5"),
        ("a", np.inf, {}, "'a' has infinity in row 5"),
        ("a", "<0.1", {}, "'a' must hold numbers, but row 5 has '<0.1'"),
        ("y", -1, {}, "0 or more, but y is -1 in row 5"),
        ("y", 0, {"family": "gamma"}, "gamma family needs outcomes above 0"),
        ("y", 2, {"family": "binomial"}, "from 0 to 1"),
        ("years", 0, {"exposure": "years"}, "it is 0 in row 5"),
        ("years", -2, {"sample_weight": "years"}, "it is -2 in row 5"),
        ("k", np.nan, {"clusters": "k"}, "'k' is blank"),
        ("k", 1, {"family": "poison"}, "Did you mean 'poisson'"),
        ("k", 1, {"power": 1.5}, "power applies to family='tweedie'"),
        ("k", 1, {"family": "tweedie", "power": 0.5}, "0, or 1 or more"),
        ("k", 1, {"family": "gaussian", "exposure": "years"}, "needs the log link"),
        ("k", 1, {"exposure": [1, 2]}, "one value for each of 200 rows"),
        ("k", 1, {"max_iter": 1}, "did not converge"),
    ],
)
def test_bad_values_are_named(table, column, value, options, message):
    with pytest.raises(InputError, match=message):
        QGLM.from_formula("y ~ a + g", spoiled(table, column, value), **options)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("a + b", "of the form"),
        ("~ a", "Cannot read|one outcome"),
        ("y + a ~ b", "one outcome"),
        ("y ~ a b", "Cannot read the formula"),
        ("y ~ (a", "Cannot read the formula"),
        ("y ~ a | g", "several parts"),
        ("y ~ year", "Did you mean 'years'"),
        ("y ~ YEARS", "Letter case counts, and the table has 'years'"),
        ("y ~ log(b)", r"log\(b\) is not a finite number in row"),
        ("y ~ log(g)", "'g' must hold numbers"),
        ("y ~ print(a)", "Unknown function"),
        ("y ~ {a[0]}", "cannot hold"),
        ("y ~ C(g, Treatment('east'))", "Unknown level"),
        ("y ~ poly(a, b)", "The forms are"),
        ("y ~ id", "'id' cannot be a predictor"),
        ("I(0 * y) ~ a", "0 in every row"),
    ],
)
def test_bad_formulas_are_explained(table, formula, message):
    with pytest.raises(InputError, match=message):
        QGLM.from_formula(formula, table.assign(id=[f"P{i}" for i in range(200)]))


def test_collinear_columns_are_named(table):
    table = table.assign(total=table["a"] + 2 * table["b"], one=0.1)
    with pytest.warns(QstatWarning, match="'total' follows from 'a', 'b'; 'one' is constant"):
        model = QGLM.from_formula("y ~ a + b + total + one + k", table)
    np.testing.assert_allclose(model.bse.dropna(), QGLM.from_formula("y ~ a + b + k", table).bse)
    assert "Collinear, so left out: total, one" in model.summary()


def test_close_columns_are_not_collinear(table):
    table = table.assign(year=2000 + 10 * table["a"])
    raw, centred = (QGLM.from_formula(f"y ~ {x} + I({x}**2) + I({x}**3)", table) for x in ("year", "a"))
    np.testing.assert_allclose(raw.predict(table), centred.predict(table), rtol=1e-6)


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
def test_complete_separation_is_refused(table, link):
    with pytest.raises(InputError, match=r"Complete separation.* from 'a'"):
        QGLM.from_formula("I(a > 2) ~ a", table, "binomial", link=link)


@pytest.mark.parametrize("family", ["poisson", "binomial", "negative_binomial"])
def test_a_level_without_events_is_named_and_other_estimates_stand(table, family):
    table = table.assign(y=(table["g"] != "west") * np.minimum(table["y"], 1 if family == "binomial" else 99))
    with pytest.warns(QstatWarning, match=r"Separation: .* from 'g\[T.west\]'\."):
        model = QGLM.from_formula("y ~ a + g", table, family)
    rest = QGLM.from_formula("y ~ a + g", table[table["g"] != "west"], family, learn_link=False)
    np.testing.assert_allclose(model.params[:3], rest.params, atol=1e-4)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ I(x > 0 & smoker)", {}, "in brackets"),
        ("y ~ I(smoker | x > 0.5)", {}, "in brackets"),
        ("y ~ . - polcy", {}, "Did you mean 'policy'"),
        ("y ~ y + x", {}, "both sides"),
        ("y ~ x", {"clusters": "policy"}, "Give the column as text"),
    ],
)
def test_what_would_quietly_fit_another_model_is_refused(formula, options, message):
    rows = np.arange(40)
    table = pd.DataFrame({"y": rows % 3, "x": np.sin(rows), "smoker": rows % 2, "policy": 10**17 + rows // 2})
    with pytest.raises(InputError, match=message):
        QGLM.from_formula(formula, table, **options)
    meant = QGLM.from_formula(
        "y ~ I((x > 0) & smoker) + I(x - np.abs(x)) - 1", table.astype({"policy": str}), clusters="policy"
    )
    assert meant.result_.n_clusters == 20
