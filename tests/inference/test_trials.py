import numpy as np
import pandas as pd
import polars as pl
import pytest

import qstat
from qstat.cli import main
from qstat.inference.reference_based import STRATEGIES, draw_outcomes

WEEKS = [2, 4, 6, 8]
JUMP = {"by": "arm", "outcome": "change", "reference": "control", "strategy": "jump-to-reference"}
VISITS = [f"week{week}" for week in WEEKS]


@pytest.fixture(scope="module")
def raw():
    return qstat.datasets.trial().drop(columns="ended")


@pytest.fixture(scope="module")
def long(raw):
    return qstat.expand_visits(raw, clusters="patient", time="week")


@pytest.fixture(scope="module")
def wide(raw):
    table = raw.pivot(index=["patient", "arm", "sex", "baseline"], columns="week", values="change")
    return table.add_prefix("week").rename_axis(columns=None).reset_index()


def impute(table, m=3, **options):
    return qstat.multiple_impute(table, m, **{"random_state": 0, "progress": False} | JUMP | options)


def mean_fills(imputations, column="change"):
    return np.mean([table[column] for table in imputations], axis=0)


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_long_and_wide_tables_get_the_arrays_draws(long, wide, strategy):
    outcomes = wide[VISITS].to_numpy(copy=True)
    covariates = np.column_stack([wide["baseline"], wide["sex"] == "M"])
    draws = draw_outcomes(outcomes, covariates, wide["arm"], "control", strategy, 4000, 0)
    outcomes[np.isnan(outcomes)] = draws.mean(axis=0)
    gone = wide["week8"].isna()
    from_long = mean_fills(impute(long, 200, strategy=strategy))[long["week"] == 8]
    from_wide = mean_fills(impute(wide, 200, strategy=strategy, outcome=VISITS), "week8")
    for found in (from_long, from_wide):
        errors = (found - outcomes[:, -1])[gone]
        assert errors.std() < 0.5
        assert abs(errors[wide["arm"][gone] == "drug"].mean()) < 0.25


def test_each_patient_may_have_a_strategy(long):
    jumps = long["patient"] < "P120"
    # It is noted on one row, and a blank means at random.
    table = long.assign(plan=np.where(jumps & (long["week"] == 2), "jump-to-reference", None))
    mixed = impute(table, 200, strategy="plan")
    expected = np.where(jumps, mean_fills(impute(long, 200)), mean_fills(impute(long, 200, strategy="mar")))
    np.testing.assert_allclose(mean_fills(mixed), expected)


def test_the_order_and_kind_of_table_change_nothing(long):
    expected = impute(long)[1]
    assert impute(long.sample(frac=1, random_state=0))[1].sort_index().equals(expected)
    np.testing.assert_array_equal(impute(pl.from_pandas(long))[1]["change"], expected["change"])
    assert expected["change"].mask(long["change"].isna()).equals(long["change"])


def test_blanks_that_came_from_r_are_blanks(long):
    signalling = np.array([0x7FF00000000007A2]).view(float)
    table = long.assign(change=np.where(long["change"].isna(), signalling, long["change"]))
    assert impute(table)[0].equals(impute(long)[0])


def test_blank_baselines_are_filled_once_a_patient_and_inform_the_outcome(long):
    unknown = long["patient"] < "P060"
    table = long.assign(
        baseline=long["baseline"].mask(unknown | (long["week"] > 2)), sex=long["sex"].mask(unknown)
    )
    imputations = impute(table.assign(arm=table["arm"].mask(table["week"] == 8)))
    for filled in imputations:
        assert not filled.isna().any(axis=None)
        assert filled.groupby("patient")[["baseline", "sex", "arm"]].nunique().max(axis=None) == 1
        assert (filled["baseline"] == long["baseline"])[~unknown].all()
    assert not imputations[0]["baseline"].equals(imputations[1]["baseline"])
    assert set(imputations.rhat.index) == {"baseline", "sex"}


def test_covariates_are_named_by_predictors_or_by_the_analysis(long):
    expected = impute(long, predictors={"change": ["baseline"]})[0]
    assert not expected.equals(impute(long)[0])
    for analysis in ("change ~ arm + baseline", "change ~ C(week) * (arm + baseline)"):
        assert impute(long, analysis=analysis)[0].equals(expected)
    curved = long.assign(change=long["change"] + (long["baseline"] - 30) ** 2)
    filled = impute(curved, analysis="change ~ arm + poly(baseline, 2)")[0]
    assert (filled["change"] - (long["baseline"] - 30) ** 2).std() < 1.2 * long["change"].std()


def test_what_is_known_only_after_baseline_is_no_covariate(long):
    ended = long["patient"].map(qstat.datasets.trial().groupby("patient")["ended"].first())
    with pytest.raises(qstat.InputError, match=r"'ended' follows.*\['sex', 'baseline'\]"):
        impute(long.assign(ended=ended))
    last = long.assign(last=(long["change"] + np.sin(np.arange(len(long)))).where(long["week"] == 8))
    with pytest.warns(qstat.QstatWarning, match="'last' keep their blanks"):
        assert impute(last)[0]["last"].equals(last["last"])


def test_bounds_where_and_shift_hold(long):
    early = long["week"] < 8
    filled = impute(long, bounds={"change": (-3, 0)}, where={"change": early}, shift={"change": 1})[0]
    assert filled["change"].isna().equals(long["change"].isna() & ~early)
    assert filled["change"][long["change"].isna() & early].between(-3, 0).all()


def test_absent_rows_are_refused_with_the_remedy(raw):
    with pytest.raises(qstat.InputError, match=r"lacks the rows of \d+ visit.*qstat.expand_visits"):
        impute(raw)
    with pytest.warns(qstat.QstatWarning, match=f"{960 - len(raw)} visit.*qstat.expand_visits"):
        qstat.multiple_impute(raw, 2)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (None, {"by": None}, "as `by`"),
        (None, {"outcome": None}, "needs its repeated `outcome`"),
        (None, {"reference": None}, "as `reference`"),
        (None, {"strategy": None}, "with a `strategy`"),
        (None, {"reference": "contrl"}, "Did you mean 'control'"),
        (None, {"strategy": "jump-reference"}, "Did you mean 'jump-to-reference'"),
        (None, {"strategy": "sex"}, "Unknown strategy"),
        (None, {"analysis": "change ~ arm * sex"}, "each subgroup by itself"),
        (None, {"survival": ("week", "sex")}, "not both"),
        (None, {"outcome": ["change"]}, "as one name"),
        (None, {"derived": {"baseline": "change + 1"}}, "no rule"),
        (lambda t: t.drop(columns=["patient", "week"]), {}, "name the patient's id"),
        (lambda t: pd.concat([t, t[:1]], ignore_index=True), {}, "row 1 and row 961"),
        (lambda t: t.assign(week=t["week"] + np.arange(len(t)) % 7 / 10), {}, "scheduled visit"),
        (lambda t: t.assign(arm=t["arm"].where(t.index > 0, "other")), {}, "varies for the one in row 1"),
        (lambda t: pd.concat([t, t[:1].assign(week=3)], ignore_index=True), {}, "row 961. Drop the 1 unsch"),
        (lambda t: t.assign(arm=t["arm"].mask(t.index < 4)), {}, "row 1 has no arm"),
        (lambda t: t.assign(change=np.sign(t["change"] + 0.5)), {}, "at most two values"),
    ],
)
def test_refusals_say_what_to_do(long, change, options, message):
    with pytest.raises(qstat.InputError, match=message):
        impute(change(long) if change else long, **options)


def test_the_command_gives_pythons_fills(wide, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    wide.to_csv("wide.csv", index=False)
    flags = ["--by", "arm", "--outcome", *VISITS, "--reference", "control", "--strategy", "jump-to-reference"]
    assert (
        main(
            ["impute", "wide.csv", "-o", "long.csv", "--m", "3", "--seed", "0", *flags, "--report", "r.html"]
        )
        == 0
    )
    np.testing.assert_array_equal(
        pd.read_csv("long.csv")[VISITS], impute(wide, outcome=VISITS).to_long()[VISITS]
    )


def test_a_tipping_point_shifts_each_visit_of_a_wide_table(wide):
    def analyse(table):
        return qstat.QGLM.from_formula("week8 ~ arm", table, "gaussian", learn_link=False)

    found = qstat.tipping_point(
        impute(wide, outcome=VISITS),
        analyse,
        column=VISITS,
        term="arm[T.drug]",
        by="arm",
        shifts={"drug": [10]},
    )
    share = wide.loc[wide["arm"] == "drug", "week8"].isna().mean()
    assert np.diff(found.table["estimate"]) == pytest.approx(10 * share)
