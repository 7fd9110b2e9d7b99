import re
import statistics

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import qstat
from benchmarks.designs import DESIGNS, analyse
from qstat.inference.mixing import rhat_table


@pytest.fixture(scope="module")
def trial():
    rng = np.random.default_rng(0)
    arm, baseline = np.arange(400) % 2, rng.normal(size=400)
    table = pd.DataFrame(
        {"arm": arm, "baseline": baseline, "score": 0.6 * arm + baseline + rng.normal(size=400)}
    )
    table["visits"], table["cured"] = rng.poisson(20, 400), np.where(rng.random(400) < 0.5, "yes", "no")
    table["site"] = rng.choice(list("abc"), 400)
    gone = ["score", "visits", "cured", "site"]
    table[gone] = table[gone].mask(rng.random((400, 4)) < 0.3)
    return table


@pytest.fixture(scope="module")
def imputations(trial):
    return qstat.multiple_impute(trial, m=10, random_state=0)


def test_tables_differ_in_their_fills_alone(trial, imputations):
    assert len(imputations) == 10
    assert len({table["score"].sum() for table in imputations}) == 10
    for table in imputations:
        assert not table.isna().any(axis=None)
        assert table.where(trial.notna()).equals(trial)
    assert imputations.rhat["mixed"].all()


def test_a_seed_repeats_on_any_number_of_threads():
    table = qstat.datasets.clinic(2500)  # Enough rows for chains to run side by side.
    one, several = (qstat.multiple_impute(table, m=4, random_state=0, n_jobs=n_jobs) for n_jobs in (1, 3))
    assert all(a.equals(b) for a, b in zip(one, several, strict=True))


@pytest.mark.parametrize("name", ["linear", "categorical", "interaction"])
def test_pooled_intervals_cover(name):
    design, covered, estimates = DESIGNS[name], [], []
    truth = np.array(list(design.truth.values()))
    for run in range(80):
        tables = qstat.multiple_impute(
            design.simulate(np.random.default_rng(run)), 5, random_state=run, n_jobs=1
        )
        pooled = qstat.pool(*np.transpose([analyse(design, table) for table in tables], (1, 0, 2)))
        covered.append((pooled["ci_low"] < truth) & (truth < pooled["ci_high"]))
        estimates.append(pooled["estimate"])
    assert np.mean(covered) > 0.9
    np.testing.assert_allclose(np.mean(estimates, axis=0), truth, rtol=0.07)


def test_copies_of_a_row_get_their_own_draws():
    answers = np.random.default_rng(0).choice(["yes", "no"], 600, p=[0.7, 0.3])
    table = pd.DataFrame({"group": ["a", "b"] * 300, "answer": pd.Series(answers).mask(np.arange(600) < 300)})
    for filled in qstat.multiple_impute(table, 3, random_state=0):
        assert (filled["answer"][:300] == "yes").mean() == pytest.approx(0.7, abs=0.12)


def test_a_heap_at_zero_is_kept():
    rng = np.random.default_rng(0)
    x = rng.normal(size=1000)
    dose = np.maximum(x + rng.normal(size=1000), 0)
    tables = qstat.multiple_impute(
        np.column_stack([x, np.where(np.arange(1000) < 400, np.nan, dose)]), 5, random_state=0
    )
    assert np.mean([table[:400, 1] == 0 for table in tables]) == pytest.approx(np.mean(dose == 0), abs=0.06)


def seldom_together():
    """Close columns that few rows have both of, so that each one's fills teach the other's model."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=1000)
    table = pd.DataFrame({"kg": x, "lb": x + 0.3 * rng.normal(size=1000), "other": rng.normal(size=1000)})
    table.loc[:479, "kg"] = table.loc[520:, "lb"] = table.loc[::5, "other"] = np.nan
    return table


def test_columns_that_have_not_mixed_are_named_and_the_advice_works():
    with pytest.warns(qstat.QstatWarning, match=r"not mixed for [^:]*'kg'.*max_iter=(\d+)") as caught:
        figure = qstat.multiple_impute(seldom_together(), random_state=0).plot_trace(["kg"])
    assert len(figure.axes[0].lines) == 20
    advised = int(re.search(r"max_iter=(\d+)", str(caught[0].message))[1])
    assert qstat.multiple_impute(seldom_together(), max_iter=advised, random_state=0).rhat["mixed"].all()


def test_rhat_is_the_split_statistic_of_gelman_et_al():
    means = np.random.default_rng(0).normal(size=(4, 9)).cumsum(axis=1)
    places = pd.MultiIndex.from_product([range(1, 5), range(1, 10)], names=["chain", "round"])
    trace = pd.DataFrame({"column": "x", "fill_mean": means.ravel()}, places).reset_index()
    halves = [list(chain[start : start + 4]) for chain in means for start in (1, 5)]
    within = statistics.mean(map(statistics.variance, halves))
    between = 4 * statistics.variance(map(statistics.mean, halves))
    assert rhat_table(trace).loc["x", "rhat"] == pytest.approx(
        ((3 / 4 * within + between / 4) / within) ** 0.5
    )


def test_the_long_format(trial, imputations):
    long = imputations.to_long()
    assert long[".id"].tolist() == list(range(1, 401)) * 11
    assert long[long[".imp"] == 0].drop(columns=[".imp", ".id"]).equals(trial)
    assert long.loc[long[".imp"] == 3, "score"].tolist() == imputations[2]["score"].tolist()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "detdpp-mice"}, "deterministic"),
        ({"sampler": "deterministic"}, "deterministic"),
        ({"method": "dpp-missforest"}, "vary far less"),
        ({"m": 1}, "m must be"),
        ({"max_rows": 100}, "every row"),
        ({"shift": {"site": 1}}, "more than two levels"),
        ({"shift": {"baseline": 1}}, "no filled cell"),
        ({"shift": {"cured": 2}}, "share of fills"),
        ({"shift": {"score": np.inf}}, "finite number"),
        ({"shift": {"scor": 1}}, "Did you mean 'score'"),
    ],
)
def test_refusals_give_the_reason(trial, options, message):
    with pytest.raises(qstat.InputError, match=message):
        qstat.multiple_impute(trial, **{"m": 2, **options})


def test_a_shift_moves_the_chosen_fills_alone(trial, imputations):
    treated = trial["arm"] == 1
    shifted = imputations.shifted({"score": -10, "visits": 0.5, "cured": 0.4}, rows=treated)
    before, after, blank = pd.concat(imputations), pd.concat(shifted), pd.concat([trial.isna()] * 10)
    moved = blank.to_numpy() & np.tile(treated, 10)[:, None]
    assert before.mask(moved).equals(after.mask(moved))
    np.testing.assert_allclose((after["score"] - before["score"])[moved[:, 2]], -10)
    steps = (after["visits"] - before["visits"])[moved[:, 3]]
    assert set(steps) == {0, 1}
    assert steps.mean() == pytest.approx(0.5, abs=0.07)
    assert (after["cured"][moved[:, 4] & (before["cured"] == "no")] == "yes").mean() == pytest.approx(
        0.4, abs=0.1
    )


def test_rows_to_shift_must_be_in_the_tables_order(trial, imputations):
    with pytest.raises(qstat.InputError, match="same order"):
        imputations.shifted({"score": 1}, rows=(trial["arm"] == 1).sort_values())


def test_the_long_format_keeps_an_index_of_ids(trial):
    ids = pd.Index([f"p{number}" for number in range(400)], name="patient")
    assert qstat.multiple_impute(trial.set_index(ids), 2).to_long().index.equals(ids.append([ids, ids]))


def test_a_shift_keeps_to_given_bounds(trial):
    tables = qstat.multiple_impute(trial, 2, bounds={"score": (-9, 9)}, shift={"score": 100}, random_state=0)
    assert tables[0]["score"].max() == 9


def test_the_tipping_point_is_where_the_interval_reaches_zero(trial, imputations):
    def fit(table):
        return smf.ols("score ~ arm + baseline", table).fit()

    shifts = np.arange(-2, 0, 0.25)
    found = qstat.tipping_point(
        imputations, fit, column="score", term="arm", shifts=shifts, rows=trial["arm"] == 1
    )
    table = found.table
    assert table.loc[0.0, "estimate"] == qstat.pool([fit(t) for t in imputations]).loc["arm", "estimate"]
    share = trial.loc[trial["arm"] == 1, "score"].isna().mean()
    np.testing.assert_allclose(np.diff(table["estimate"]), 0.25 * share, rtol=0.05)
    assert table.loc[found.shift, "ci_low"] <= 0 < table.loc[found.shift + 0.25, "ci_low"]
    assert "score" in found.plot().axes[0].get_xlabel()
