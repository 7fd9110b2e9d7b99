from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import qstat
from qstat.imputation.calibration.quantiles import LOG_ODDS, levels_at, quantiles_at, smoothed_quantiles

FIXTURES = Path(__file__).parent / "fixtures"
BOTH = pytest.mark.parametrize("imputer", [qstat.DPPMissForest, qstat.DPPMICE], indirect=True)


def cohort(n, seed):
    rng = np.random.default_rng(seed)
    x, shared, smokes = rng.normal(size=n), rng.normal(size=n), rng.random(n) < 0.4
    return pd.DataFrame(
        {
            "x": x,
            "near": x + 0.3 * rng.normal(size=n),
            "lab": np.exp(0.6 * x + 0.4 * rng.normal(size=n)),
            "first": shared + 0.2 * rng.normal(size=n),
            "last": shared + 0.2 * rng.normal(size=n),
            "height": np.round(170 + 6 * x + 6 * rng.normal(size=n), 1),
            "ill": np.where(rng.random(n) < stats.logistic.cdf(1.5 * x), "yes", "no"),
            "smoker": np.where(smokes, "yes", "no"),
            "cigarettes": smokes * rng.integers(1, 30, n).astype(float),
        }
    )


def holed(table, share=0.2):
    return table.mask(np.random.default_rng(5).random(table.shape) < share)


@pytest.fixture(scope="module")
def imputer(request):
    return getattr(request, "param", qstat.DPPMissForest)(random_state=0).fit(holed(cohort(1500, 0), 0.1))


@BOTH
@pytest.mark.parametrize("level", [0.5, 0.9])
def test_intervals_cover_new_rows_and_hold_the_fill(imputer, level):
    truth = cohort(800, 1)
    table, numbers = holed(truth), ["x", "near", "lab", "first", "last", "height"]
    low, high = (end[numbers] for end in imputer.predict_interval(table, level))
    filled, hidden = imputer.transform(table)[numbers], table[numbers].isna().to_numpy()
    covered = ((low <= truth[numbers]) & (truth[numbers] <= high)).to_numpy()
    assert covered[hidden].mean() == pytest.approx(level, abs=0.04 if level == 0.9 else 0.12)
    assert ((low <= filled) & (filled <= high)).all(axis=None)
    assert (low == high).to_numpy()[~hidden].all()


def test_a_fit_on_complete_rows_widens_where_the_row_says_little():
    table = cohort(1500, 0)[["x", "near", "first"]]
    low, high = qstat.DPPMissForest().fit(table).predict_interval([{"x": 0.0, "first": 0.0}, {"first": 0.0}])
    widths = [b["near"] - a["near"] for a, b in zip(low, high, strict=True)]
    assert widths == pytest.approx(2 * stats.norm.ppf(0.95) * np.array([0.3, 1.09**0.5]), rel=0.15)


def test_intervals_follow_skew_and_level(imputer):
    rows = cohort(2, 3).assign(x=[-1.0, 1.0], near=[-1.0, 1.0], lab=np.nan)
    low, high = imputer.predict_interval(rows)
    for end, share in ((low, 0.05), (high, 0.95)):
        assert end["lab"].tolist() == pytest.approx(
            np.exp(0.6 * rows["x"] + 0.4 * stats.norm.ppf(share)), rel=0.25
        )


@BOTH
def test_probabilities_are_near_the_true_ones(imputer):
    table = cohort(300, 2)
    chances = imputer.predict_proba(table.assign(ill=table["ill"].mask(table.index > 0)), "ill")
    assert chances.sum(axis=1).to_numpy() == pytest.approx(1)
    assert chances.loc[0, table.loc[0, "ill"]] == 1
    assert np.abs(chances["yes"] - stats.logistic.cdf(1.5 * table["x"]))[1:].mean() < 0.09


@BOTH
def test_draws_agree_with_each_other(imputer):
    drawn = pd.DataFrame(imputer.sample({"x": 1.0}, m=600, random_state=0))
    assert drawn["first"].corr(drawn["last"]) == pytest.approx(1 / 1.04, abs=0.05)
    assert drawn["first"].std() == pytest.approx(1, abs=0.15)
    assert drawn["near"].mean() == pytest.approx(1, abs=0.1)
    assert (drawn["smoker"] == "yes").mean() == pytest.approx(0.4, abs=0.1)
    assert (drawn.loc[drawn["smoker"] == "no", "cigarettes"] == 0).all()
    assert drawn.loc[drawn["smoker"] == "yes", "cigarettes"].mean() == pytest.approx(15, abs=3)


@BOTH
def test_answers_follow_the_seed_and_not_the_other_rows(imputer):
    table = holed(cohort(40, 4))
    whole, part = (imputer.sample(rows, m=m, random_state=1)[1] for rows, m in ((table, 3), (table[::-2], 2)))
    pd.testing.assert_frame_equal(whole[::-2], part)
    assert not imputer.sample(table, m=1)[0].equals(imputer.sample(table, m=1)[0])
    pd.testing.assert_frame_equal(
        imputer.predict_interval(table)[0][5:], imputer.predict_interval(table[5:])[0]
    )


@BOTH
def test_a_saved_model_gives_the_same_answers(imputer, tmp_path):
    imputer.save(tmp_path / "model")
    loaded, table = qstat.load(tmp_path / "model"), holed(cohort(30, 4))
    for ask in (
        lambda model: model.predict_interval(table)[1],
        lambda model: model.predict_proba(table, "ill"),
        lambda model: model.sample(table, 2, 0)[1],
    ):
        pd.testing.assert_frame_equal(ask(loaded), ask(imputer))


@pytest.mark.parametrize("kind", [qstat.DPPMissForest, qstat.DPPMICE])
def test_intervals_and_draws_obey_rules(kind):
    table = cohort(400, 0).assign(total=lambda t: t["x"] + t["first"], top=lambda t: t["height"] + t["lab"])
    table["cigarettes"] = table["cigarettes"].where(table["smoker"] == "yes")
    rules = {"derived": {"total": "x + first"}, "only_if": {"cigarettes": "smoker == 'yes'"}}
    imputer = kind(bounds={"top": ("height", None), "near": (-1, 1)}, random_state=0, **rules).fit(table)
    low, high = imputer.predict_interval({"x": 2.0, "first": 1.0, "height": 180.0, "smoker": "no"})
    assert low["total"] == high["total"] == pytest.approx(3)
    assert 180 <= low["top"] < high["top"]
    assert high["near"] <= 1
    assert "cigarettes" not in low
    drawn = pd.DataFrame(imputer.sample({"lab": 1.0}, m=100, random_state=0))
    assert drawn["total"].to_numpy() == pytest.approx(drawn["x"] + drawn["first"], abs=1e-4)
    assert (drawn["top"] >= drawn["height"]).all()
    assert drawn["cigarettes"].notna().equals(drawn["smoker"] == "yes")
    assert 20 < drawn["cigarettes"].count() < 60


def visits(n, seed):
    rng = np.random.default_rng(seed)
    own = np.repeat(rng.normal(size=(n, 2)), 4, axis=0)
    return pd.DataFrame(
        {
            "patient": np.repeat([f"p{seed}-{i}" for i in range(n)], 4),
            "day": np.tile([0.0, 30, 60, 90], n),
            "height": 170 + 8 * own[:, 0],
            "weight": 80 + 10 * own[:, 1] + 2 * rng.normal(size=4 * n),
            "ward": rng.choice(["a", "b"], 4 * n),
        }
    )


@pytest.fixture(scope="module")
def followed():
    table = visits(300, 0)
    table["weight"] = holed(table["weight"])
    return qstat.DPPMissForest(clusters="patient", time="day").fit(table)


def test_intervals_and_draws_follow_the_patient(followed):
    table = visits(2, 1)
    table.loc[3:, ["weight", "height"]] = np.nan
    low, high = followed.predict_interval(table)
    assert high["weight"][3] - low["weight"][3] < 11
    assert high["weight"][4] - low["weight"][4] > 25
    assert low["height"][3] == high["height"][3] == table["height"][0]
    drawn = followed.sample(table, m=200, random_state=0)
    assert all(one["height"][4:].nunique() == 1 for one in drawn)
    assert np.corrcoef([one["weight"][[4, 7]] for one in drawn], rowvar=False)[0, 1] > 0.85


@pytest.mark.parametrize("is_long", [False, True])
def test_dask_gives_what_pandas_does(imputer, followed, is_long):
    dd = pytest.importorskip("dask.dataframe", reason="Dask is not installed")
    model, column, table = imputer, "ill", holed(cohort(40, 4))
    if is_long:
        model, column, table = followed, "ward", visits(10, 1)
        table[["weight", "ward"]] = holed(table[["weight", "ward"]], 0.3)
    for ask in (
        lambda rows: model.predict_interval(rows)[1],
        lambda rows: model.predict_proba(rows, column),
        lambda rows: model.sample(rows, 2, 0)[1],
    ):
        lazy = ask(dd.from_pandas(table, npartitions=3)).compute(scheduler="sync")
        pd.testing.assert_frame_equal(lazy, ask(table), check_dtype=False)


def test_an_ordered_category_has_an_interval_and_a_plain_one_has_none():
    table = cohort(500, 0)[["x", "ill"]]
    table["stage"] = pd.cut(table["x"], [-9, -1, 0, 1, 9], labels=["one", "two", "three", "four"])
    imputer = qstat.DPPMissForest(find_rules=False).fit(table)
    low, high = imputer.predict_interval([{"x": 2.0, "ill": "yes"}, {"ill": None}])
    assert [row["stage"] for row in (low[0], high[0], low[1], high[1])] == ["four", "four", "one", "four"]
    assert low[1]["ill"] is None


@pytest.mark.parametrize("seed", range(12))
def test_small_and_odd_tables_get_finite_answers(seed):
    rng = np.random.default_rng(seed)
    n = int(rng.choice([4, 12, 30, 120]))
    table = pd.DataFrame(
        {
            "a": rng.standard_cauchy(n),
            "same": 1.5,
            "count": rng.poisson(0.4, n) * 2.5,
            "b": rng.choice([*"xyz"], n),
        }
    )
    table.iloc[2:] = holed(table, rng.uniform(0, 0.7))[2:]
    imputer = (qstat.DPPMissForest, qstat.DPPMICE)[seed % 3 == 0](categorical=["b"]).fit(table)
    for rows in (table, table[:0], table.dropna()):
        low, high = (end.drop(columns="b").astype(float) for end in imputer.predict_interval(rows, 0.99))
        assert (low <= high).all(axis=None)
        assert imputer.sample(rows, 2)[1].notna().all(axis=None)
        assert imputer.predict_proba(rows, "b").sum(axis=1).to_numpy() == pytest.approx(1)


def test_arrays_and_polars_tables(imputer):
    array = holed(cohort(100, 0)[["x", "near"]]).to_numpy()
    low, high = qstat.DPPMissForest().fit(array).predict_interval(array)
    assert np.array_equal(low < high, np.isnan(array))
    polars = pytest.importorskip("polars", reason="Polars is not installed")
    table = polars.from_pandas(holed(cohort(20, 1)))
    assert imputer.predict_proba(table, "ill").columns == ["no", "yes"]
    assert imputer.sample(table, 1)[0].null_count().sum_horizontal().item() == 0


def test_refusals_name_their_cause(imputer):
    with pytest.raises(qstat.InputError, match="between 0 and 1"):
        imputer.predict_interval({"x": 1}, 90)
    with pytest.raises(qstat.InputError, match="'lab' is a number"):
        imputer.predict_proba({"x": 1}, "lab")
    with pytest.raises(qstat.InputError, match="Did you mean 'smoker'"):
        imputer.predict_proba({"x": 1}, "smokr")
    with pytest.raises(qstat.InputError, match="m must be"):
        imputer.sample({"x": 1}, m=0)
    with pytest.raises(qstat.InputError, match="cannot be calibrated"):
        qstat.DPPMissForest.paper(max_iter=1).fit(cohort(40, 0)).sample({"x": 1})


@pytest.mark.parametrize("name", ["missforest", "mice", "paper"])
def test_a_format_1_model_asks_to_be_refitted_even_once_saved_again(name, tmp_path):
    qstat.load(FIXTURES / f"{name}-v1.qstat").save(tmp_path / "again", patient_values=True)
    with pytest.raises(qstat.InputError, match="needs refitting"):
        qstat.load(tmp_path / "again").sample(pd.read_csv(FIXTURES / "new-rows.csv"))


def test_dicts_give_what_frames_do(imputer):
    table = holed(cohort(5, 6), 0.4)
    records = [row.dropna().to_dict() for _, row in table.iterrows()]
    expected = imputer.transform(table).to_dict("records")
    assert imputer.transform(records) == expected
    assert imputer.transform(records[2]) == expected[2]
    with pytest.raises(qstat.InputError, match="Did you mean 'height'"):
        imputer.transform({"hieght": 170})


def test_a_dict_gets_its_indicators():
    imputer = qstat.DPPMissForest(add_indicator=True).fit(holed(cohort(60, 0)[["x", "near"]]))
    marked = imputer.transform({"x": 1.0})
    assert (marked["missingindicator_x"], marked["missingindicator_near"]) == (False, True)


@pytest.mark.parametrize("height", [-1, 1.75, 1750])
def test_a_far_value_is_named_kept_and_ignored(imputer, height):
    with pytest.warns(qstat.QstatWarning, match=rf"far outside.*{height} in 'height' \(row 1\)"):
        filled = imputer.transform({"height": height, "first": 0.0})
    assert filled == imputer.transform({"first": 0.0}) | {"height": height}


@pytest.mark.filterwarnings("error")
def test_a_value_a_little_outside_the_range_still_counts(imputer):
    assert imputer.transform({"lab": 14.0, "height": 205.0})["x"] > 1.5


def test_smoothed_quantiles_are_unbiased_for_logistic_errors():
    samples = np.sort(np.random.default_rng(0).logistic(size=(4000, 60)))
    curves = smoothed_quantiles(samples, 5)
    assert curves.mean(axis=0) == pytest.approx(LOG_ODDS, abs=0.1)
    levels = np.linspace(0.0001, 0.9999, len(curves))
    assert levels_at(curves, quantiles_at(curves, levels)) == pytest.approx(levels)


@pytest.mark.parametrize("size", [10, 14, 15, 50, 77, 333])
def test_smoothed_quantiles_cannot_give_back_fewer_than_five_rows(size):
    weights = smoothed_quantiles(np.eye(size), 5)
    assert np.unique(weights.round(12), axis=0, return_counts=True)[1].min() >= 5


def test_intervals_allow_for_rounding_in_a_formula_and_for_ties_with_a_limit():
    rng = np.random.default_rng(0)
    height, weight, years = rng.normal(1.7, 0.1, 1500), rng.normal(80, 12, 1500), rng.uniform(1, 10, 1500)
    truth = pd.DataFrame({"height": height.round(3), "weight": weight.round(1), "years": years})
    truth["bmi"] = (weight / height**2).round(1)
    truth["relapse"] = years * np.minimum(rng.uniform(0, 2, 1500), 1)
    imputer = qstat.DPPMissForest(derived={"bmi": "weight / height**2"}, bounds={"relapse": (None, "years")})
    new, names = truth[1000:], ["weight", "relapse"]
    low, high = imputer.fit(truth[:1000]).predict_interval(new.assign(weight=np.nan, relapse=np.nan))
    assert ((low <= new + 1e-6) & (new - 1e-6 <= high))[names].mean().min() > 0.87
    assert (high - low)["weight"].max() < 0.5


@pytest.mark.parametrize("kind", [qstat.DPPMissForest, qstat.DPPMICE])
def test_a_heap_at_zero_is_drawn_where_it_is_likely_and_only_there(kind):
    rng = np.random.default_rng(0)
    x = rng.normal(size=90)
    table = pd.DataFrame({"x": x, "dose": np.maximum(10 * x + rng.normal(size=90), 0)})
    imputer = kind(random_state=0, find_rules=False).fit(table)
    none, much = (pd.DataFrame(imputer.sample({"x": at}, 200, 0))["dose"] for at in (-1.2, 1.5))
    assert (none == 0).mean() > 0.5
    assert much.min() > 0
