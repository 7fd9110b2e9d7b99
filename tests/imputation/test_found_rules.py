import warnings

import numpy as np
import pandas as pd
import pytest

import qstat
from qstat.imputation.engine.prepare import prepare
from qstat.imputation.options import METHODS, Options


def found(table, **options):
    with warnings.catch_warnings(action="ignore", category=qstat.QstatWarning):
        book = prepare(table, Options.of(**options), lambda n_rows, n_columns: n_rows).rules
    return [book.spelled(rule) for rule in book.rules if rule.found] if book else []


def hidden(table, columns, share=0.2, seed=1, together=True):
    rng, table = np.random.default_rng(seed), table.copy()
    rows = rng.random(len(table)) < share
    for name in columns:
        table[name] = table[name].mask(rows if together else rng.random(len(table)) < share)
    return table


def every_fill(table, **options):
    """Single fills by each method, of the table and of the same rows as new ones, and some draws."""
    for method in METHODS:
        yield qstat.impute(table, method, random_state=0, **options)
    for estimator in (qstat.DPPMissForest, qstat.DPPMICE):
        yield estimator(random_state=0, **options).fit(table).transform(table)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The chains have not mixed")
        yield from qstat.multiple_impute(table, 3, random_state=0, **options)


@pytest.fixture
def people():
    rng, n = np.random.default_rng(0), 400
    height = rng.normal(170, 9, n).round(1)
    weight = (height**2 / 1e4 * rng.lognormal(3.25, 0.17, n)).round(1)
    smoker = rng.random(n) < 0.3
    return pd.DataFrame(
        {
            "age": rng.integers(20, 80, n).astype(float),
            "sex": rng.choice(["female", "male"], n),
            "height": height,
            "weight": weight,
            "bmi": (weight / height**2 * 1e4).round(1),
            "smoker": np.where(smoker, "yes", "no"),
            "cigarettes": smoker * rng.integers(1, 30, n).astype(float),
        }
    )


def test_rules_are_listed_as_a_user_would_type_them(people):
    table = hidden(people, ["bmi", "weight", "cigarettes"], together=False)
    typed = [
        "derived={'bmi': '10000 * weight / height**2'}",
        """only_if={'cigarettes': ("smoker == 'yes'", 0)}""",
        """bounds={'cigarettes': ("ifelse(smoker == 'yes', 1, 0)", None)}""",
    ]
    assert found(table) == typed
    decisions = " ".join(qstat.DPPMissForest().fit(table).decisions_)
    assert all(rule in decisions for rule in typed)
    assert not found(table, find_rules=False) and not found(table, preset="paper")


def test_the_third_of_weight_height_and_bmi_is_worked_out(people):
    table = hidden(people, ["bmi", "weight", "height"], together=False)
    for filled in every_fill(table):
        assert np.abs(filled["bmi"] - filled["weight"] / filled["height"] ** 2 * 1e4).max() < 0.06


@pytest.mark.parametrize("order", [slice(None), slice(None, None, -1)])
def test_a_flag_and_its_amount_agree(people, order):
    table = hidden(people[["age", "sex", "smoker", "cigarettes"][order]], ["smoker", "cigarettes"])
    for filled in every_fill(table):
        assert filled["cigarettes"].gt(0).equals(filled["smoker"].eq("yes"))
    single = qstat.impute(table)[table["smoker"].isna()]
    assert (single["smoker"] == "no").mean() > 0.95


def test_patients_who_were_not_admitted_cost_nothing(people):
    rng = np.random.default_rng(2)
    admitted = rng.random(400) < 0.4
    table = people[["age", "sex"]].assign(admitted=admitted, cost=admitted * rng.lognormal(8, 1, 400))
    for filled in every_fill(hidden(table, ["cost"], 0.3)):
        assert np.array_equal(filled["cost"] > 0, admitted)


@pytest.mark.parametrize("together", [True, False])
def test_a_flag_cut_from_a_number_agrees_with_it(people, together):
    hba1c = np.random.default_rng(3).lognormal(1.7 + (people["age"] - 50) / 300, 0.17).round(1)
    table = people[["age", "sex"]].assign(hba1c=hba1c, diabetes=1.0 * (hba1c >= 6.5))
    table = hidden(table, ["hba1c", "diabetes"], together=together)
    assert found(table) == ["derived={'diabetes': 'ifelse(hba1c < 6.5, 0, 1)'}"]
    for filled in every_fill(table):
        assert np.array_equal(filled["hba1c"] >= 6.5, filled["diabetes"])


def test_classes_cut_from_a_number_agree_with_it(people):
    def classes(bmi):
        return pd.cut(bmi, [0, 25, 30, 99], right=False, labels=["normal", "over", "obese"]).astype(str)

    table = people[["age", "bmi"]].assign(build=classes(people["bmi"]))
    for filled in every_fill(hidden(table, ["bmi", "build"], 0.3, together=False)):
        assert (filled["build"] == classes(filled["bmi"])).all()


@pytest.mark.parametrize("together", [True, False])
def test_exactly_one_indicator_is_set(people, together):
    group = np.random.default_rng(4).choice(list("abcd"), 400, p=[0.2, 0.45, 0.2, 0.15])
    table = hidden(people[["age"]].join(pd.get_dummies(group, dtype=float)), "abcd", together=together)
    assert found(table) == ["derived={'d': '1 - a - b - c'}"]
    for filled in every_fill(table):
        assert (filled[list("abcd")].sum(axis=1) == 1).all()
    if together:
        assert qstat.impute(table)["b"][table["b"].isna()].mean() > 0.8


@pytest.mark.parametrize("together", [True, False])
def test_parts_add_up_to_their_total(people, together):
    rng = np.random.default_rng(5)
    parts = pd.DataFrame(
        rng.binomial(4, rng.beta(2, 3, (400, 1)), (400, 5)), columns=list("abcde"), dtype=float
    )
    table = hidden(
        parts.assign(total=parts.sum(axis=1)), ["a", "b", "c", "total"][: 4 - together], together=together
    )
    assert found(table) == ["derived={'total': 'a + b + c + d + e'}"]
    for filled in every_fill(table):
        assert filled[list("abcde")].sum(axis=1).equals(filled["total"])
        assert filled[list("abcde")].stack().isin(range(5)).all()


def test_lowest_median_and_highest_stay_in_order(people):
    rng = np.random.default_rng(6)
    readings = np.minimum(100, rng.normal(rng.normal(95, 2, (400, 1)), rng.gamma(1, 2, (400, 1)), (400, 5)))
    names = ["SaO2_lowest", "SaO2_median", "SaO2_highest"]
    table = people[["age"]].join(
        pd.DataFrame(np.quantile(readings.round(), [0, 0.5, 1], axis=1).T, columns=names)
    )
    for filled in every_fill(hidden(table, names, 0.3, together=False)):
        assert (np.diff(filled[names]) >= 0).all()


def test_an_order_is_found_by_its_edge_and_not_between_distant_columns(people):
    rng = np.random.default_rng(7)
    systolic = rng.normal(130, 15, 400)
    table = people[["age"]].assign(
        diagnosed=people["age"] - rng.exponential(6, 400).round(),
        systolic=systolic,
        diastolic=systolic * 0.6 + rng.normal(0, 6, 400),
    )
    assert found(table) == ["bounds={'diagnosed': (None, 'age')}"]


@pytest.fixture
def with_pregnancies(people):
    counts = np.random.default_rng(8).poisson(2, 400).astype(float)
    return people[["age", "sex", "height"]].assign(
        pregnancies=np.where(people["sex"] == "male", np.nan, counts)
    )


def test_men_get_no_pregnancies_even_where_sex_is_filled(with_pregnancies):
    table = hidden(with_pregnancies, ["sex", "pregnancies"], together=False)
    with pytest.warns(qstat.QstatWarning, match="fill it with only_if={'pregnancies': True}"):
        tables = list(every_fill(table))
    for filled in tables:
        assert filled["pregnancies"].isna().equals(filled["sex"] == "male")
    assert qstat.impute(table, only_if={"pregnancies": True}).notna().all(axis=None)


@pytest.mark.parametrize("name", ["site", "StudyCentre", "visit_no"])
def test_a_site_that_did_not_measure_something_is_filled(with_pregnancies, name):
    assert qstat.impute(with_pregnancies.rename(columns={"sex": name})).notna().all(axis=None)


def test_a_typing_error_is_kept_and_counted(people):
    table = hidden(people, ["weight"])
    row = table["weight"].first_valid_index()
    table.loc[row, "height"] = 17.0
    imputer = qstat.DPPMissForest()
    assert imputer.fit_transform(table).loc[row].equals(table.loc[row])
    assert f"1 of {table['weight'].count()} observed rows break it" in imputer.decisions_[0]


def test_a_saved_model_keeps_its_rules(people, tmp_path):
    imputer = qstat.DPPMissForest().fit(people)
    imputer.save(tmp_path / "model")
    loaded, new = qstat.load(tmp_path / "model"), hidden(people, people.columns, 0.3, together=False)
    assert loaded.decisions_ == imputer.decisions_
    pd.testing.assert_frame_equal(loaded.transform(new), imputer.transform(new))
    alone = pd.concat([loaded.transform(new.iloc[[row]]) for row in range(25)])
    pd.testing.assert_frame_equal(alone, imputer.transform(new)[:25], check_dtype=False)


def test_no_rule_is_invented():
    for seed in range(40):
        rng = np.random.default_rng(seed)
        n_rows, n_columns = rng.choice([30, 100, 600]), rng.integers(3, 20)
        scores = rng.normal(size=(n_rows, 2)) @ rng.normal(size=(2, n_columns)) + rng.normal(
            size=(n_rows, n_columns)
        )
        forms = (
            np.exp,
            lambda x: np.round(x + 5),
            lambda x: 1.0 * (x > 1),
            lambda x: np.maximum(x, 0),
            np.positive,
        )
        table = pd.DataFrame({f"c{j}": forms[rng.integers(5)](column) for j, column in enumerate(scores.T)})
        assert not found(hidden(table, table.columns, together=False)), seed


def test_one_of_many_places_that_did_not_measure_something_is_filled(with_pregnancies):
    places = np.where(with_pregnancies["sex"] == "male", "Leeds", np.resize(["Oslo", "Lyon"], 400))
    assert not found(with_pregnancies.drop(columns="sex").assign(origin=places))


def test_a_recoding_is_one_rule_and_says_nothing_of_a_new_level(people):
    school = np.resize(["none", "primary", "college"], 400)
    table = people[["age"]].assign(school=school, years=np.resize([0.0, 6, 16], 400))
    assert found(table) == [
        """derived={'years': "ifelse(school == 'college', 16, ifelse(school == 'none', 0, 6))"}"""
    ]
    new = pd.DataFrame({"age": 50.0, "school": ["college", "other"], "years": np.nan})
    with pytest.warns(qstat.QstatWarning, match="not seen"):
        filled = qstat.DPPMissForest().fit(table).transform(new)
    assert filled["years"][0] == 16 and filled["years"][1] != 6


def test_a_found_formula_does_not_pass_a_typing_error_on(people):
    table = hidden(people, ["bmi"])
    row = table.index[table["bmi"].isna()][0]
    table.loc[row, "height"] = 17.0
    assert qstat.impute(table).loc[row, "bmi"] < 60


def test_no_rule_tells_of_a_few_patients():
    rng = np.random.default_rng(9)
    patient = np.arange(1200) // 20
    table = pd.DataFrame({"patient_id": patient, "visit": np.arange(1200) % 20, "y": rng.normal(size=1200)})
    table = table.assign(
        rare=np.where(patient < 2, "yes", "no"), dose=np.where(patient < 2, 77.7, rng.gamma(9, 2, 1200))
    )
    assert found(table, clusters=False) and not found(hidden(table, ["y"]), clusters="patient_id")


@pytest.mark.parametrize("order", [slice(None), slice(None, None, -1)])
def test_holding_a_rule_does_not_bias_pairs_that_are_blank_together(people, order):
    hba1c = np.random.default_rng(3).lognormal(1.73, 0.17, 400).round(1)
    table = people.assign(
        hba1c=hba1c, diabetes=1.0 * (hba1c >= 6.5), smoker=1.0 * (people["smoker"] == "yes")
    )
    for flag, amount in (("smoker", "cigarettes"), ("diabetes", "hba1c")):
        given = hidden(table[["age", flag, amount][order]], [flag, amount])
        drawn = pd.concat(t[given[flag].isna()] for t in qstat.multiple_impute(given, 20, random_state=0))
        assert drawn[flag].mean() == pytest.approx(given[flag].mean(), abs=0.04)
        assert drawn[amount].std() == pytest.approx(given[amount].std(), rel=0.12)
