import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import stats

import qstat
from benchmarks.studies import STUDIES
from qstat.inference.compatible import fits
from qstat.inference.compatible.candidates import with_tails
from qstat.inference.compatible.likelihood import NormalResponses
from qstat.tables import Column


def impute(table, m=3, **options):
    return qstat.multiple_impute(table, m, random_state=0, **options)


def mean_estimate(tables, fit):
    return np.mean([np.asarray(fit(table).params)[-1] for table in tables])


def hidden(table, rng, share, *columns):
    blank = rng.random(len(table)) < share
    return table.assign(**{name: table[name].mask(blank) for name in columns})


@pytest.mark.parametrize(
    ("name", "within"), [("subgroup", 0.15), ("quadratic", 0.04), ("product", 0.15), ("hazard", 0.06)]
)
def test_the_stated_term_comes_out_as_in_the_complete_table(name, within):
    study = STUDIES[name]
    complete, table = study.simulate(np.random.default_rng(1), 3000)
    found = mean_estimate(impute(table, **study.options), study.fit)
    assert found == pytest.approx(study.fit(complete).params[-1], abs=within)


@pytest.mark.parametrize("term", ["bs(x, df=6)", "ns(x, 4)", "poly(x, 4)"])
def test_a_curve_is_kept(term):
    rng = np.random.default_rng(0)
    x = rng.uniform(-2, 2, 1500)
    table = hidden(pd.DataFrame({"x": x, "y": np.cos(2 * x) + 0.2 * rng.normal(size=1500)}), rng, 0.4, "x")
    filled = impute(table, 2, analysis=f"y ~ {term}")[0][table["x"].isna()]
    assert (filled["y"] - np.cos(2 * filled["x"])).std() < 0.26


def test_other_columns_still_help_a_covariate_and_an_outcome():
    rng = np.random.default_rng(0)
    x, noise, *errors = rng.normal(size=(4, 600))
    true = pd.DataFrame(
        {"x": x, "y": x + noise, "like_x": x + 0.1 * errors[0], "like_y": x + noise + 0.1 * errors[1]}
    )
    table = hidden(hidden(true, rng, 0.3, "x"), rng, 0.3, "y")
    filled = impute(table, 2, analysis="y ~ x")[0]
    for name in "xy":
        assert (filled[name] - true[name])[table[name].isna()].std() < 0.25


def test_a_twin_that_is_blank_with_the_outcome_follows_it():
    study, rng = STUDIES["subgroup"], np.random.default_rng(0)
    _, table = study.simulate(rng, 3000)
    table.insert(0, "a twin", table["y"] + 0.1 * rng.normal(size=3000))
    tables = impute(table, **study.options)
    assert mean_estimate(tables, study.fit) == pytest.approx(study.fit(table.dropna()).params[-1], abs=0.08)
    assert (tables[0]["y"] - tables[0]["a twin"]).std() < 0.2


@pytest.mark.filterwarnings("ignore::qstat.QstatWarning")
def test_a_flag_and_its_amount_stay_together():
    rng = np.random.default_rng(0)
    smoker = rng.random(800) < 0.3
    table = pd.DataFrame(
        {"cigarettes": smoker * rng.integers(5, 40, 800), "smoker": np.where(smoker, "yes", "no")}
    )
    table = hidden(table.assign(y=smoker + rng.normal(size=800)), rng, 0.3, "cigarettes", "smoker")
    drawn = pd.concat(each[table["smoker"].isna()] for each in impute(table, analysis="y ~ smoker"))
    assert ((drawn["smoker"] == "yes") == (drawn["cigarettes"] > 0)).mean() > 0.99
    assert (drawn["smoker"] == "yes").mean() == pytest.approx(0.3, abs=0.06)


def test_a_blank_subgroup_and_a_blank_yes_or_no_outcome():
    rng = np.random.default_rng(0)
    arm, group = rng.integers(2, size=4000), rng.choice(["a", "b", "c"], 4000)
    y = np.where(rng.logistic(size=4000) < 2 * arm * (group == "c") - 1, "yes", "no")
    complete = pd.DataFrame({"arm": arm, "group": group, "y": y})
    table = hidden(hidden(complete, rng, 0.3, "group"), rng, 0.3, "y")

    def fit(each):
        return smf.logit("I(1 * (y == 'yes')) ~ arm * group", each).fit(disp=False)

    found = mean_estimate(impute(table, 5, analysis="y ~ arm * group"), fit)
    assert found == pytest.approx(fit(complete).params.iloc[-1], abs=0.3)


def test_an_outcome_on_the_log_scale():
    rng = np.random.default_rng(0)
    x = rng.normal(size=1000)
    table = hidden(pd.DataFrame({"x": x, "y": np.exp(x + 0.3 * rng.normal(size=1000))}), rng, 0.4, "y")
    filled = impute(table, 2, analysis="log(y) ~ x")[0][table["y"].isna()]
    assert (np.log(filled["y"]) - filled["x"]).std() == pytest.approx(0.3, abs=0.05)


def test_the_ways_to_state_a_survival_outcome_agree():
    table = STUDIES["hazard"].simulate(np.random.default_rng(0))[1]
    first = impute(table, 2, analysis="Surv(years, died) ~ z * x")[0]
    for analysis in ("~ z * x", "years ~ z * x"):
        assert first.equals(impute(table, 2, analysis=analysis, survival=("years", "died"))[0])
    coded = table.assign(died=table["died"] + 1)
    assert impute(coded, 2, analysis="Surv(years, died == 2) ~ z * x")[0]["x"].corr(first["x"]) > 0.7
    with pytest.raises(qstat.InputError, match="died == 2"):
        impute(coded, survival=("years", "died"))


def test_draws_repeat_in_any_order_of_rows_and_keep_to_bounds():
    table = qstat.datasets.clinic(200)
    options = {"analysis": "systolic_bp ~ stage + sex * bmi", "bounds": {"bmi": (24, 30)}}
    first, second = impute(table, 2, **options)[0], impute(table[::-1], 2, **options)[0]
    assert first.equals(second.sort_index())
    assert not first.isna().any(axis=None)
    assert first.loc[table["bmi"].isna(), "bmi"].between(24, 30).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"analysis": "bmi"}, "is a formula"),
        ({"analysis": "bmi ~ agee"}, "Did you mean 'age'"),
        ({"analysis": "bmi ~ id"}, "'id', which is not modelled"),
        ({"analysis": "bmi ~ log(bmi)"}, "both sides"),
        ({"analysis": "stage ~ age"}, "4 levels"),
        ({"analysis": "I(bmi - age) ~ sex"}, "one column"),
        ({"analysis": "bmi ~ print(age)"}, "Unknown function"),
        ({"analysis": "bmi ~ age", "max_iter": 1}, "second round"),
        ({"analysis": "bmi ~ age", "survival": ("years", "died")}, "not its outcome"),
        ({"survival": "years"}, "two columns"),
        ({"survival": ("died", "years")}, "time first"),
    ],
)
def test_a_bad_analysis_is_refused(options, message):
    with pytest.raises(qstat.InputError, match=message):
        impute(qstat.datasets.clinic(100), **options)


def test_tails_keep_the_sign_and_stop_at_heaps_ceilings_and_stray_values():
    rng, number = np.random.default_rng(0), Column("x", "number")
    values = rng.normal(size=300)
    assert with_tails(values, number).max() > values.max() + 1
    assert 0 < with_tails(np.exp(values), number).min() < np.exp(values).min()
    assert with_tails(np.maximum(values, -1), number).min() == -1
    assert with_tails(np.append(values, 500), number).max() == 500
    assert with_tails(rng.uniform(0, 100, 300), number).max() <= 100


class EvenWeights:
    standard_exponential = staticmethod(np.ones)


def test_the_fits_match_statsmodels():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2000, 2))
    chosen = np.argmax(x @ [[0, 1, 0.5], [0, -1, 0.5]] + rng.gumbel(size=(2000, 3)), axis=1)
    found = fits.fit_choice_model(chosen, np.eye(3)[:, 1:], x, None, np.ones(2000))
    expected = sm.MNLogit(chosen, sm.add_constant(x)).fit(disp=False).params
    np.testing.assert_allclose(found[3:].reshape(2, 2).T, expected[1:], atol=0.01)
    times, events = rng.exponential(np.exp(-x[:, 0])).round(1), rng.integers(2, size=2000)
    found, _ = fits.draw_cox_model(np.unique(times, return_inverse=True)[1], events, x, None, EvenWeights)
    np.testing.assert_allclose(found, sm.PHReg(times, x, events).fit().params, atol=0.01)


def test_the_normal_likelihood_counts_only_observed_cells():
    rng = np.random.default_rng(0)
    root, slopes, residuals = rng.normal(size=(3, 3)), rng.normal(size=(2, 3)), rng.normal(size=(2, 3))
    seen, changes = np.array([[True, False, True], [True, True, True]]), rng.normal(size=(2, 4, 2))
    model = NormalResponses(slopes, root @ root.T, residuals, seen)
    for row, found in enumerate(model.log_likelihood(np.arange(2), np.arange(2), changes)):
        density = stats.multivariate_normal(cov=model.covariance[np.ix_(seen[row], seen[row])]).logpdf
        moved = (residuals[row] - changes[row] @ slopes)[:, seen[row]]
        np.testing.assert_allclose(found, density(moved) - density(residuals[row, seen[row]]))


def test_sites_are_a_category_and_repeated_visits_are_refused():
    rng = np.random.default_rng(0)
    site = np.arange(400) // 20
    table = pd.DataFrame({"site": site, "x": rng.normal(size=400)})
    table = hidden(table.assign(y=3 * np.sin(5 * site) + rng.normal(size=400)), rng, 0.3, "y")
    filled = impute(table, 2, analysis="y ~ x", clusters="site")[0]
    assert (filled["y"] - 3 * np.sin(5 * site)).std() < 1.2
    with pytest.raises(qstat.InputError, match="independent rows"):
        impute(table.assign(patient=np.arange(400) // 4, visit=np.arange(400) % 4), analysis="y ~ x")
