import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import qstat

pytestmark = pytest.mark.filterwarnings("ignore:The chains have not mixed")

RULES = {
    "derived": {
        "bmi": "weight / (height / 100)**2",
        "total": "a + b",
        "share": "a / (a + b)",
        "obese": "bmi >= 30",
        "pack_years": "cigarettes / 20 * (age - 15)",
    },
    "only_if": {
        "smokes_now": "smoked == 'yes'",
        "cigarettes": "smokes_now == 'yes' and age >= 18",
        "cost": ("ward in ['medical', 'surgical']", 0),
    },
    "bounds": {"diastolic": (40, "systolic - 10"), "diagnosed": (0, "age")},
}


def cohort(n=150, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"age": rng.integers(16, 80, n).astype(float), "height": rng.normal(170, 9, n)})
    table["weight"] = table.height**2 / 1e4 * rng.lognormal(3.3, 0.17, n)
    table["a"], table["b"] = rng.gamma(3, 2, (2, n))
    table["smoked"] = rng.choice(["no", "yes"], n, p=[0.3, 0.7])
    table["smokes_now"] = pd.Series(rng.choice(["no", "yes"], n)).where(table.smoked == "yes")
    table["cigarettes"] = np.where(
        (table.smokes_now == "yes") & (table.age >= 18), rng.integers(1, 40, n), np.nan
    )
    table["ward"] = rng.choice(["medical", "none", "surgical"], n)
    table["cost"] = (table.ward != "none") * rng.lognormal(7, 1, n)
    table["systolic"] = rng.uniform(70, 150, n)
    table["diastolic"] = rng.uniform(40, table.systolic - 10)
    table["diagnosed"] = np.floor(table.age * rng.uniform(0.5, 1, n))
    table = table.assign(bmi=table.weight / (table.height / 100) ** 2, total=table.a + table.b)
    return table.assign(
        share=table.a / table.total,
        obese=1.0 * (table.bmi >= 30),
        pack_years=table.cigarettes / 20 * (table.age - 15),
    )


def holed(table, share=0.2, seed=0):
    return table.mask(np.random.default_rng(seed).random(table.shape) < share)


def assert_lawful(t):
    np.testing.assert_allclose(t.bmi, t.weight / (t.height / 100) ** 2, rtol=1e-6)
    np.testing.assert_allclose(t.total, t.a + t.b, rtol=1e-6)
    np.testing.assert_allclose(t.share, t.a / (t.a + t.b), rtol=1e-6)
    # Both of its inputs are whole, so an observed product may be met only to their rounding.
    np.testing.assert_allclose(t.pack_years, t.cigarettes / 20 * (t.age - 15), atol=2)
    assert np.array_equal(t.obese, t.bmi >= 30)
    assert np.array_equal(t.smokes_now.notna(), t.smoked == "yes")
    assert np.array_equal(t.cigarettes.notna(), (t.smokes_now == "yes") & (t.age >= 18))
    assert (t.cost[t.ward == "none"] == 0).all()
    assert t.diastolic.between(40, t.systolic - 10 + 1e-9).all() and t.diagnosed.between(0, t.age).all()


@settings(max_examples=6, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 10_000),
    share=st.sampled_from([0.1, 0.3, 0.45]),
    preset=st.sampled_from(["default", "paper"]),
)
def test_every_rule_holds_in_every_row_of_every_imputation(seed, share, preset):
    table = holed(cohort(seed=seed), share, seed).sample(frac=1, axis=1, random_state=seed)
    options = RULES | {"random_state": seed, "preset": preset, "max_iter": 2, "find_rules": seed % 2 == 0}
    new = holed(cohort(40, seed + 1), share, seed)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Column")
        for filled in (qstat.impute(table, **options), *qstat.multiple_impute(table, 2, **options)):
            assert_lawful(filled)
            pd.testing.assert_frame_equal(filled.where(table.notna()), table)
        assert_lawful(qstat.DPPMICE(**options).fit(table).transform(new))


def test_rules_hold_in_a_saved_model_and_on_dask(tmp_path):
    dd = pytest.importorskip("dask.dataframe", reason="needs the dask extra")
    table = holed(cohort())
    imputer = qstat.DPPMissForest(**RULES).fit(table)
    imputer.save(tmp_path / "model")
    loaded = qstat.load(tmp_path / "model")
    assert {name: loaded.get_params()[name] for name in RULES} == RULES
    pd.testing.assert_frame_equal(loaded.transform(table), imputer.transform(table))
    parted = qstat.DPPMissForest(**RULES).fit_transform(dd.from_pandas(table, npartitions=3)).compute()
    pd.testing.assert_frame_equal(parted, imputer.transform(table), check_dtype=False)


def test_a_shift_keeps_the_rules():
    imputations = qstat.multiple_impute(holed(cohort()), 2, random_state=0, **RULES)
    shifted = imputations.shifted({"weight": 5, "diastolic": 30})
    with pytest.raises(qstat.InputError, match="'smoked' decides where 'smokes_now' applies"):
        imputations.shifted({"smoked": 0.5})
    assert_lawful(shifted[0])
    for far in imputations.shifted({"weight": 15}):
        assert_lawful(far)
    free = imputations.original[["weight", "bmi", "obese"]].isna().all(axis=1)
    np.testing.assert_allclose((shifted[0].weight - imputations[0].weight)[free], 5, atol=1e-4)


def test_drawn_bmis_of_growing_boys_agree_with_weight_and_height():
    rng = np.random.default_rng(0)
    boys = pd.DataFrame({"age": rng.uniform(0, 20, 400).round(2)})
    boys["hgt"] = ((50 + 30 * boys.age**0.5) * rng.lognormal(0, 0.04, 400)).round(1)
    boys["wgt"] = (boys.hgt**2 / 1e4 * rng.lognormal(2.75 + boys.age / 70, 0.12)).round(2)
    boys = holed(boys, 0.1).assign(bmi=lambda t: np.floor(t.wgt / t.hgt**2 * 1e6) / 100)
    for filled in qstat.multiple_impute(boys, 3, derived={"bmi": "wgt / (hgt / 100)^2"}, random_state=0):
        assert (filled.bmi - filled.wgt / (filled.hgt / 100) ** 2)[boys.bmi.isna()].abs().max() < 1e-6


@pytest.mark.parametrize("hidden", [["a", "b"], ["a", "b", "total"]])
def test_parts_that_are_blank_together_keep_their_distribution(hidden):
    rng = np.random.default_rng(0)
    truth = pd.DataFrame({"x": rng.normal(size=1200), "a": rng.gamma(4, 1, 1200), "b": rng.gamma(2, 3, 1200)})
    truth["total"] = truth.a + truth.b
    table = truth.copy()
    table.loc[:399, hidden] = np.nan
    drawn = pd.concat(
        t[:400] for t in qstat.multiple_impute(table, 5, derived={"total": "a + b"}, random_state=0)
    )
    np.testing.assert_allclose(drawn[["a", "b"]].mean(), [4, 6], rtol=0.08)
    np.testing.assert_allclose(drawn[["a", "b"]].std(), [2, 18**0.5], rtol=0.12)
    assert abs(drawn.a.corr(drawn.b)) < 0.12


def test_draws_within_bounds_are_spread_there():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"age": rng.normal(size=1600), "level": rng.lognormal(0, 0.45, 1600)})
    table["level"] = table.level.where(table.level > 0.79)
    drawn = qstat.multiple_impute(table, 2, bounds={"level": (0, 0.79)}, random_state=0)[0].level[
        table.level.isna()
    ]
    assert drawn.between(0, 0.79).all() and (drawn == 0.79).mean() < 0.05 and drawn.std() > 0.02


def test_a_blank_follow_up_says_that_the_question_did_not_apply():
    table = cohort(1000)[["age", "height", "smoked", "smokes_now"]]
    rows, truth = table.index < 400, table.smoked.eq("yes")
    options = {"only_if": {"smokes_now": "smoked == 'yes'"}, "random_state": 0}
    for names in (["smoked"], ["smoked", "smokes_now"]):
        hidden = table.copy()
        hidden.loc[rows, names] = np.nan
        share = np.mean(
            [t.smoked[rows].eq("yes").mean() for t in qstat.multiple_impute(hidden, 5, **options)]
        )
        assert share == pytest.approx(truth[rows].mean(), abs=0.06)


def test_observed_cells_that_break_a_rule_are_kept_and_counted():
    table = cohort()[["age", "a", "b", "total"]]
    table.loc[:2, "total"] = 31.5
    table.loc[10:30, "a"] = np.nan
    with pytest.warns(qstat.QstatWarning, match=r"3 of 129 break derived=\{'total': 'a \+ b'\}"):
        assert (qstat.impute(table, derived={"total": "a + b"}).total[:3] == 31.5).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"derived": {"bmi": "wieght / 3"}}, "derived={'bmi': 'wieght / 3'}.*Did you mean 'weight'"),
        ({"derived": {"bim": "weight"}}, "Unknown column in `derived`: 'bim'"),
        ({"derived": {"a": "total - b", "total": "a + b"}}, "cycle: '(a|total)' needs '(a|total)'"),
        ({"derived": {"a": "a + 1"}}, "cycle: 'a' needs 'a'"),
        ({"only_if": {"a": "b > 1", "b": "a > 1"}}, "cycle"),
        ({"derived": {"a": "__import__('os').getcwd()"}}, "cannot hold"),
        ({"derived": {"a": "eval('1')"}}, "Unknown function"),
        ({"derived": {"a": "b +"}}, "cannot be read"),
        ({"derived": {"a": "-" * 3000 + "b"}}, "cannot be read"),
        ({"derived": {"a": "ward + 1"}}, "holds labels"),
        ({"derived": {"ward": "a + 1"}}, "holds labels"),
        ({"derived": {"a": len}}, "written as text"),
        ({"derived": ["a"]}, "by column"),
        ({"derived": {"a": "b"}, "exclude": ["b"]}, "'b' is not modelled"),
        ({"only_if": {"cost": "ward == 'medicl'"}}, "Did you mean 'medical'"),
        ({"only_if": {"cost": "ward = 'none'"}}, "Compare with =="),
        ({"only_if": {"cost": "age > 60 and age < 50"}}, "no solution"),
        ({"only_if": {"cost": False}}, "no solution"),
        ({"bounds": {"a": ("b + 1", None), "b": ("a + 1", None)}}, "no solution"),
        (
            {"bounds": {"a": (0, 1), "b": (0, 1), "total": (5, 9)}, "derived": {"total": "a + b"}},
            "no solution",
        ),
        ({"bounds": {"diastolic": (100, "systolic")}}, r"no solution in row \d+ .*'diastolic'"),
        ({"predictors": {"a": ["bb"]}}, "Unknown column in `predictors`"),
        ({"predictors": {"a": ["a"]}}, "its own"),
        ({"by": "ward"}, r"'ward', which is blank in row \d+"),
    ],
)
def test_a_bad_rule_is_refused_by_name(options, message):
    with pytest.raises(qstat.InputError, match=message):
        qstat.impute(holed(cohort()), **options)


def test_names_of_any_kind_can_be_used():
    table = holed(cohort()[["a", "b", "total"]])
    odd = table.set_axis(["dose (mg)", "class", "µg.total"], axis=1)
    filled = qstat.impute(odd, derived={"µg.total": "`dose (mg)` + `class`"}, find_rules=False).to_numpy()
    np.testing.assert_array_equal(
        filled, qstat.impute(table.to_numpy(), derived={2: "x0 + x1"}, find_rules=False)
    )
    np.testing.assert_allclose(filled[:, 0] + filled[:, 1], filled[:, 2])


@pytest.mark.parametrize("options", [{}, {"method": "dpp-mice"}, {"preset": "paper"}])
def test_a_column_learns_from_its_predictors_alone(options):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(600, 3)), columns=["allowed", "barred", "y"])
    table["y"] = (table.allowed + table.barred + table.y / 5).mask(table.index < 300)
    filled = qstat.impute(table, predictors={"y": ["allowed"]}, random_state=0, **options)[:300]
    assert abs(filled.y.corr(filled.barred)) < 0.15 < 0.4 < filled.y.corr(filled.allowed)


@pytest.fixture
def arms():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"arm": rng.integers(1, 4, 450), "x": rng.normal(size=450)})
    return table.assign(y=(table.x * (table.arm - 2) + rng.normal(0, 0.1, 450)).mask(rng.random(450) < 0.3))


def test_each_group_is_filled_from_its_own_rows(arms):
    changed = arms.assign(y=arms.y.where(arms.arm != 3, arms.y / 2))
    first, second = (qstat.impute(table, by="arm", bounds={"y": (-9, 9)}) for table in (arms, changed))
    pd.testing.assert_frame_equal(first[arms.arm < 3], second[arms.arm < 3])
    imputations = qstat.multiple_impute(arms, 3, by="arm", random_state=0)
    for filled in (first, *imputations):
        assert (filled.y - filled.x * (filled.arm - 2)).std() < 0.16
    assert imputations.trace.fill_sd.between(0.6, 1.1).all()


@pytest.mark.parametrize("estimator", [qstat.DPPMissForest, qstat.DPPMICE])
def test_groups_serve_new_rows_and_saved_models(arms, estimator, tmp_path):
    imputer = estimator(by="arm", predictors={"y": ["x"]}, random_state=0).fit(arms)
    imputer.save(tmp_path / "model")
    loaded = qstat.load(tmp_path / "model")
    assert (loaded.by, loaded.predictors) == (["arm"], {"y": ["x"]})
    pd.testing.assert_frame_equal(loaded.transform(arms[:50]), imputer.transform(arms)[:50])
    low, high = loaded.predict_interval(arms, level=0.9)
    assert 0.2 < (high.y - low.y)[arms.y.isna()].median() < 0.9
    assert loaded.sample(arms, m=2, random_state=0)[1].notna().all(axis=None)
    with pytest.raises(qstat.InputError, match="level that the fit did not meet in row 2"), pytest.warns():
        loaded.transform(pd.DataFrame({"arm": [1, 7], "x": 0.5, "y": np.nan}))


def test_a_group_must_observe_each_column_that_applies_to_it(arms):
    table = arms.assign(y=arms.y.mask(arms.arm == 2))
    with pytest.raises(qstat.InputError, match="'y' is never observed where arm is 2"):
        qstat.impute(table, by="arm")
    imputer = qstat.DPPMissForest(by="arm", only_if={"y": "arm != 2"})
    for filled in (imputer.fit_transform(table), imputer.transform(table)):
        assert filled.y.isna().equals(arms.arm == 2)


def test_groups_on_dask_and_blanks_in_polars(arms):
    dd = pytest.importorskip("dask.dataframe", reason="needs the dask extra")
    pl = pytest.importorskip("polars", reason="needs Polars")
    imputer = qstat.DPPMissForest(by="arm")
    parted = imputer.fit_transform(dd.from_pandas(arms, npartitions=4)).compute()
    pd.testing.assert_frame_equal(parted, imputer.fit_transform(arms))
    filled = qstat.impute(pl.from_pandas(arms.assign(y=arms.y.mask(arms.x < 0))), only_if={"y": "x >= 0"})
    assert np.array_equal(filled["y"].is_null(), arms.x < 0)
