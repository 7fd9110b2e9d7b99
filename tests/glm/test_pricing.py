"""Exposure, tariffs, tests of terms, lift and scoring."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import stats
from sklearn import metrics
from sklearn.model_selection import FixedThresholdClassifier, cross_val_score

import qstat
from benchmarks.qglm_tables import simulate
from qstat.errors import InputError
from qstat.glm import QGLM


@pytest.fixture(scope="module")
def book():
    return qstat.datasets.policies(4000, 10)


def fit(formula, table, family="poisson", **options):
    return QGLM.from_formula(formula, table, family, **{"exposure": "years", "learn_link": False, **options})


@pytest.mark.parametrize("power", [1.5, None])
def test_exposure_is_the_fit_of_the_rate_weighted_by_it(book, power):
    model = fit("cost ~ age + area", book, "tweedie", power=power)
    family, rates = sm.families.Tweedie(var_power=model.result_.power), "I(cost / years) ~ age + area"
    peer = smf.glm(rates, book, family=family, var_weights=book["years"]).fit(tol=1e-13)
    np.testing.assert_allclose(model.params[peer.params.index], peer.params, atol=1e-6)
    np.testing.assert_allclose(model.bse[peer.params.index], peer.bse, rtol=1e-6)
    assert model.mean_deviance(book) * len(book) == pytest.approx(peer.deviance)
    other = fit(rates, book, "tweedie", power=power, exposure=None, sample_weight="years")
    assert model.result_.power == pytest.approx(other.result_.power, abs=1e-4)


@pytest.mark.parametrize("role", ["exposure", "offset"])
def test_values_given_in_the_fit_are_asked_for_again(book, role, tmp_path):
    values = {role: book["years"] if role == "exposure" else np.log(book["years"])}
    QGLM().fit(book[["age"]], book["claims"], **values).save(tmp_path / "model")
    model = qstat.load(tmp_path / "model")
    with pytest.raises(InputError, match=f"give {role}="):
        model.predict(book[["age"]])
    with pytest.raises(InputError, match="column's name"):
        model.score(book[["age"]], book["claims"])
    assert model.predict(book[["age"]], **values).sum() == pytest.approx(book["claims"].sum())


@pytest.mark.parametrize("role", ["y", "exposure", "sample_weight", "offset", "clusters"])
@pytest.mark.parametrize("as_array", [False, True])
def test_a_series_in_another_order_is_refused(book, role, as_array):
    given = {"y": book["claims"], "exposure": book["years"], role: book["years"][::-1]}
    with pytest.raises(InputError, match="in the same order"):
        QGLM().fit(book[["age"]].to_numpy() if as_array else book[["age"]], **given)


def test_relativities_are_the_fit_from_the_largest_levels(book):
    table = fit("claims ~ area + age + district", book).relativities().set_index(["term", "level"])
    area, district = (book.groupby(name)["years"].sum() for name in ("area", "district"))
    formula = f"claims ~ C(area, Treatment('{area.idxmax()}')) + C(district, Treatment('{district.idxmax()}')) + age"
    peer = smf.glm(formula, book, family=sm.families.Poisson(), exposure=book["years"]).fit(tol=1e-13)
    moved = table.loc[["Base rate", "area", "district", "age"]].query("relativity != 1")
    expected = np.exp(np.column_stack([peer.params, peer.conf_int()]))
    np.testing.assert_allclose(moved[["relativity", "ci_low", "ci_high"]], expected, rtol=1e-6)
    np.testing.assert_allclose(table.loc["district", "exposure"], district)


@pytest.mark.filterwarnings("ignore:.*base rate")
def test_a_shrunk_tariff_gives_the_models_prices(book):
    model = fit("claims ~ area + district", book, penalty="auto")
    ratios = model.relativities().set_index(["term", "level"])["relativity"]
    new = pd.DataFrame({"area": ["city", "rural"], "district": ["D003", "(new level)"]})
    prices = ratios["Base rate", ""] * np.prod([ratios[name][new[name]] for name in new], axis=0)
    np.testing.assert_allclose(prices, model.predict(new, exposure=1))


@pytest.mark.parametrize("family", ["poisson", "quasipoisson"])
def test_drop1_and_anova_are_tests_of_deviances(book, family):
    full, smaller = (fit(f"claims ~ age * area{more}", book, family) for more in (" + district", ""))
    dropped, compared = full.drop1(), qstat.anova(full, smaller)
    assert dropped["df"].to_dict() == {"district": 9, "age:area": 2}
    rise = smaller.result_.deviance - full.result_.deviance
    p_value = (
        stats.f.sf(rise / 9 / full.result_.dispersion, 9, full.df_resid)
        if "quasi" in family
        else stats.chi2.sf(rise, 9)
    )
    assert dropped.loc["district", "deviance"] == pytest.approx(smaller.result_.deviance)
    assert [dropped.loc["district", "p_value"], compared["p_value"].iloc[1]] == pytest.approx(
        [p_value] * 2, rel=1e-6, abs=0
    )


def test_a_term_that_others_determine_has_nothing_to_test(book):
    with pytest.warns(qstat.QstatWarning, match="Collinear"):
        model = fit("claims ~ district + half", book.assign(half=book["district"] < "D005"))
    assert model.drop1()["df"].to_dict() == {"district": 8, "half": 0}


def test_under_a_learned_link_terms_get_walds_test_and_no_ratios():
    case = simulate("floor and ceiling", "poisson", 2000, 3, seed=0)
    model = QGLM().fit(case.X, case.y)
    np.testing.assert_allclose(model.drop1()["p_value"], model.pvalues[1:], atol=1e-300)
    for refused in (
        model.relativities,
        lambda: qstat.anova(model, QGLM().fit(case.X[:, :2], case.y)),
        lambda: qstat.pool([model, QGLM().fit(case.X[1:], case.y[1:])], exponentiate=True),
    ):
        with pytest.raises(InputError, match="learn_link=False"):
            refused()


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("claims ~ area", {}, "not nested"),
        ("I(2 * claims) ~ age", {}, "same rows"),
        ("claims ~ age", {"family": "quasipoisson"}, "same family"),
        ("claims ~ age", {"robust": True}, "ignore the robust"),
        ("claims ~ district", {"penalty": 1}, "penalised fit has no test"),
    ],
)
def test_anova_refuses_models_that_it_cannot_compare(book, formula, options, message):
    with pytest.raises(InputError, match=message):
        qstat.anova(fit(formula, book, **options), fit("claims ~ age + district", book))


def test_a_pickle_holds_no_predictors(book):
    model = fit("claims ~ age", book.assign(age=book["age"] + np.pi))
    with pytest.raises(InputError, match="pickled model holds no predictors"):
        pickle.loads(pickle.dumps(model)).drop1()
    assert len(model.drop1()) == 1


def test_lift_adds_up_and_its_gini_follows_from_the_auc(book):
    new = book[2000:]
    model = fit("claims ~ age + area", book[:2000])
    lift = model.lift(new, n_groups=5)
    np.testing.assert_allclose(lift.table["exposure"], new["years"].sum() / 5, rtol=0.1)
    assert lift.table["expected_rate"].is_monotonic_increasing
    assert lift.balance == pytest.approx(new["claims"].sum() / model.predict(new).sum())
    # The Gini index is the chance that a claim has a higher rate than a moment of exposure, rescaled.
    rates, weights = np.tile(model.predict(new, 1), 2), np.append(new["claims"], new["years"])
    auc = metrics.roc_auc_score(np.repeat([1, 0], len(new)), rates.round(9), sample_weight=weights)
    assert lift.gini == pytest.approx(2 * auc - 1)
    by_district = model.lift(new, by="district")
    np.testing.assert_allclose(by_district.table["actual"], new.groupby("district")["claims"].sum())
    np.testing.assert_allclose(
        by_district.table["std_error"], by_district.table["expected"] ** -0.5, rtol=0.1
    )
    np.testing.assert_allclose(lift.plot().axes[0].lines[1].get_ydata(), lift.table["actual_rate"])


@pytest.mark.parametrize(
    ("scoring", "metric"),
    [
        ("roc_auc", metrics.roc_auc_score),
        ("neg_log_loss", lambda y, p: -metrics.log_loss(y, p)),
        ("neg_brier_score", lambda y, p: -metrics.brier_score_loss(y, p)),
        ("f1", lambda y, p: metrics.f1_score(y, p > 0.2)),
    ],
)
def test_the_binomial_family_takes_classification_scorers(book, scoring, metric):
    X, y, model = book[["age", "years"]], book["claims"] > 0, QGLM("binomial", learn_link=False)
    model = FixedThresholdClassifier(model, threshold=0.2) if scoring == "f1" else model
    (score,) = cross_val_score(model, X, y, scoring=scoring, cv=[(np.arange(3000), np.arange(3000, 4000))])
    peer = sm.Logit(y[:3000], sm.add_constant(X[:3000])).fit(disp=False)
    assert score == pytest.approx(metric(y[3000:], peer.predict(sm.add_constant(X[3000:]))))


def test_probabilities_follow_the_sorted_labels(book):
    y = pd.Categorical(np.where(book["claims"] > 0, "claim", "none"), ["none", "claim"])
    model = QGLM("binomial").fit(book[["age"]], pd.Series(y))
    assert model.classes_.tolist() == ["claim", "none"]
    assert model.predict_proba(book[["age"]])[:, 0].sum() == pytest.approx((y == "claim").sum())
