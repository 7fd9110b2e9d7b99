"""Columns that are blank together."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import qstat
from qstat.imputation.numerics.blocks import blocks_of, visits

BLANK = slice(0, 79)
MICE = ["dpp-mice", "detdpp-mice"]


def smokers(n_rows=400, seed=0):
    rng = np.random.default_rng(seed)
    smokes = rng.random(n_rows) < 0.3
    cigarettes = smokes * np.ceil(rng.gamma(3, 4, n_rows))
    return pd.DataFrame(
        {"age": rng.normal(50, 10, n_rows), "smoker": np.where(smokes, "yes", "no"), "cigarettes": cigarettes}
    )


def twins(n_rows=2000, n_observed=160, seed=0):
    """A lab's first and last value, which few patients have."""
    rng = np.random.default_rng(seed)
    first, others = rng.normal(155, 46, n_rows), rng.normal(size=(n_rows, 5))
    table = pd.DataFrame(others).add_prefix("x").assign(first=first, last=first + rng.normal(0, 5, n_rows))
    table.loc[n_observed:, ["first", "last"]] = np.nan
    return table


def without(table, names):
    holed = table.copy()
    holed.loc[BLANK, names] = np.nan
    return holed


def draws_of(table, m=10, seed=0):
    return pd.concat(filled.loc[BLANK] for filled in qstat.multiple_impute(table, m, random_state=seed))


@pytest.mark.parametrize("order", [1, -1])
def test_a_flag_and_its_amount_are_drawn_at_their_true_share(order):
    draws = draws_of(without(smokers(), ["smoker", "cigarettes"]).iloc[:, ::order])
    assert (draws["smoker"] == "yes").mean() == pytest.approx(0.3, abs=0.07)
    assert ((draws["smoker"] == "yes") == (draws["cigarettes"] > 0)).all()


@pytest.mark.parametrize("method", ["detdpp-missforest", "dpp-missforest"])
def test_the_single_fill_of_a_flag_and_its_amount_is_no(method):
    filled = qstat.impute(without(smokers(), ["smoker", "cigarettes"]), method, random_state=0).loc[BLANK]
    assert (filled["smoker"] == "no").mean() > 0.95


@pytest.mark.parametrize(("kind", "share"), [(qstat.DPPMissForest, 0), (qstat.DPPMICE, 0.3)])
def test_new_rows_may_lack_a_pair_that_training_rows_never_did(kind, share):
    rows = smokers(500, seed=1).assign(smoker=None, cigarettes=np.nan)
    filled = kind(random_state=0).fit(smokers(2000)).transform(rows)
    assert (filled["smoker"] == "yes").mean() == pytest.approx(share, abs=0.08)


@pytest.mark.parametrize("method", MICE)
def test_a_flag_cut_from_a_number_keeps_its_share(method):
    rng = np.random.default_rng(0)
    hba1c = np.round(4.5 + rng.gamma(2, 0.67, 2000), 1)
    table = pd.DataFrame({"age": rng.normal(size=2000), "hba1c": hba1c, "diabetes": 1.0 * (hba1c >= 6.5)})
    table.loc[:599, ["hba1c", "diabetes"]] = np.nan
    drawn = qstat.impute(table, method, random_state=0)[:600]
    assert drawn["diabetes"].mean() == pytest.approx(0.2, abs=0.06)
    assert (drawn["diabetes"] == (drawn["hba1c"] >= 6.5)).mean() > 0.98


def test_indicators_of_one_category_keep_their_shares():
    shares = [0.5, 0.3, 0.15, 0.05]
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.multinomial(1, shares, 600), columns=list("abcd"), dtype=float)
    draws = draws_of(without(table.assign(age=rng.normal(size=600)), list("abcd")))[list("abcd")]
    np.testing.assert_allclose(draws.mean(), table[80:].mean(), atol=0.06)
    assert (draws.sum(axis=1) == 1).mean() > 0.98


def test_parts_and_their_total_keep_their_spread():
    parts = np.random.default_rng(0).gamma(4, size=(600, 4))
    table = pd.DataFrame(parts, columns=["a", "b", "c", "other"]).assign(total=parts[:, :3].sum(axis=1))
    draws = draws_of(without(table, ["a", "b", "c", "total"]))
    np.testing.assert_allclose(draws.std(), table.std(), rtol=0.15)
    assert (draws["a"] + draws["b"] + draws["c"] - draws["total"]).abs().median() < 0.1


def test_twins_that_few_rows_have_keep_their_spread_and_their_doubt():
    imputations = qstat.multiple_impute(twins(), 30, random_state=0)
    assert np.mean([table["first"][160:].std() for table in imputations]) == pytest.approx(46, rel=0.12)
    means, variances = np.array([(t["first"].mean(), t["first"].var() / 2000) for t in imputations]).T[
        ..., None
    ]
    assert qstat.pool(means, variances)["std_error"].item() == pytest.approx(46 / 160**0.5, rel=0.35)
    assert imputations.rhat["mixed"].all()


@pytest.mark.parametrize(("kind", "error"), [(qstat.DPPMissForest, 1), (qstat.DPPMICE, 2**0.5)])
def test_the_reported_error_is_that_of_the_real_blanks(kind, error):
    errors = kind(random_state=0).fit(twins()).oob_errors_["oob_error"]
    np.testing.assert_allclose(errors[["first", "last"]], error, rtol=0.1)


def test_a_skewed_column_gets_no_heap_at_its_minimum():
    rng = np.random.default_rng(0)
    others = rng.normal(size=(3000, 8))
    table = pd.DataFrame(others).assign(
        bilirubin=np.exp(others @ np.full(8, 0.3) + 0.7 * rng.normal(size=3000))
    )
    table.loc[:1499, "bilirubin"] = np.nan
    fills = qstat.impute(table)["bilirubin"][:1500]
    assert (fills == table["bilirubin"].min()).mean() < 0.01


@settings(derandomize=True, deadline=None, max_examples=6)
@given(st.permutations(range(5)))
def test_the_order_of_the_columns_leaves_the_distribution_of_draws_unchanged(order):
    table = smokers().assign(
        cotinine=lambda t: np.sqrt(t["cigarettes"]) + t["age"] / 30, twin=lambda t: t["age"] + 1
    )
    table = without(table, ["smoker", "cigarettes", "cotinine"])
    table.loc[40:119, ["age", "twin"]] = np.nan
    plain, permuted = draws_of(table, 25), draws_of(table.iloc[:, order], 25, seed=1)
    assert (plain["smoker"] == "yes").mean() == pytest.approx((permuted["smoker"] == "yes").mean(), abs=0.06)
    for name in ("age", "cigarettes", "cotinine"):
        grid = table[name].quantile(np.linspace(0.05, 0.95, 10)).to_numpy()[:, np.newaxis]
        gaps = (plain[name].to_numpy() <= grid).mean(axis=1) - (permuted[name].to_numpy() <= grid).mean(
            axis=1
        )
        assert np.abs(gaps).max() < 0.07


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.integers(0, 10**6), st.booleans())
def test_no_draw_looks_at_a_cell_that_an_earlier_draw_skipped(seed, any_pattern):
    rng = np.random.default_rng(seed)
    blank = (rng.random((3, 300)) < 0.3)[rng.integers(3, size=9)] | (rng.random((9, 300)) < 0.1)
    blocks = blocks_of(
        blank,
        rng.random((9, 9)),
        list(range(9)),
        lambda sets: rng.random((len(sets),) * 2),
        any_pattern=any_pattern,
    )
    found = visits(blank, blocks, any_pattern=any_pattern)
    assert sorted(visit.column for visit in found) == list(range(9))
    for lacking in blank.T:
        stale = set()
        for column, skips, _ in filter(lambda visit: lacking[visit.column], found):
            skipped = set(next(run for run in skips if lacking[run].all()))
            assert stale - {column} <= skipped
            stale = skipped
        assert not stale
