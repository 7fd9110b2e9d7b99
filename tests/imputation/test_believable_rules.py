"""Patterns that look like rules and are none, and rules with little evidence that are real."""

import warnings

import numpy as np
import pandas as pd
import pytest

import qstat
from tests.imputation.test_found_rules import found


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def trial(rng):
    level = rng.normal(20, 6, 200)
    table = pd.DataFrame({name: level + rng.normal(0, 4, 200) for name in ("bdi.pre", "bdi.2m", "bdi.8m")})
    table.loc[rng.random(200) < 0.4, "bdi.8m"] = np.nan
    return table


@pytest.mark.parametrize("seed", range(4))
def test_labels_too_rare_to_keep_break_no_search(seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"age": rng.normal(50, 9, 200), "sex": rng.choice(["f", "m"], 200)})
    rare = np.isin(np.arange(200), rng.choice(200, 4, replace=False))
    table = table.assign(brush=np.where(rare, "done", "not"), biopsy=np.where(rare, "a", "b"), n=1.0 * rare)
    with warnings.catch_warnings(action="ignore", category=qstat.QstatWarning):
        filled = qstat.DPPMissForest().fit(table).transform(table.mask(rng.random(table.shape) < 0.2))
    assert filled.notna().all(axis=None)


@pytest.mark.parametrize("name", ["discontinued", "ltfu", "COMPLFL", "status", "abgebrochen", "bdi_8m_na"])
def test_a_dropout_flag_leaves_no_outcome_blank(trial, name):
    assert not found(trial.assign(**{name: trial["bdi.8m"].isna()}))


@pytest.mark.parametrize("name", ["discontinued", "ltfu", "COMPLFL", "status", "has_pain"])
def test_nor_does_it_where_the_outcome_is_measured_once(trial, name):
    table = trial.rename(columns={"bdi.8m": "pain"})
    assert not found(table.assign(**{name: table["pain"].isna()}))


def test_nor_in_a_long_table(rng):
    patient, visit = np.divmod(np.arange(600), 4)
    gone = (patient % 2 == 0) & (visit > 1)
    y = np.where(gone, np.nan, rng.normal(size=150)[patient] + rng.normal(size=600))
    table = pd.DataFrame({"id": patient, "visit": visit, "weg": gone, "y": y})
    assert qstat.impute(table, clusters="id")["y"].notna().all()


def test_completers_have_no_reason_for_leaving(trial, rng):
    left = trial["bdi.8m"].isna()
    reason = pd.Series(rng.choice(["moved", "side effects"], 200)).where(left)
    assert found(trial.assign(discontinued=left, reason=reason)) == [
        "only_if={'reason': 'discontinued == 1'}"
    ]


def test_the_dead_have_no_later_outcome(trial):
    status = np.where(trial["bdi.8m"].isna(), "dead", "alive")
    assert found(trial.assign(status=status)) == ["""only_if={'bdi.8m': "status == 'alive'"}"""]


def test_a_few_stray_answers_do_not_hide_a_skip(rng):
    death = np.arange(1600) < 300
    month = np.where(np.arange(1600) < 304, rng.integers(1, 13, 1600), np.nan)
    assert found(pd.DataFrame({"death": 1 * death, "modth": month})) == ["only_if={'modth': 'death == 1'}"]


def test_a_question_for_a_few_patients_is_not_answered_for_the_rest(rng):
    attempts = np.repeat([1, 2, 3], [89, 7, 3])
    times = {f"attempt{k}_time": np.where(attempts >= k, rng.gamma(9, 4, 99), np.nan) for k in (1, 2, 3)}
    table = pd.DataFrame({"attempts": attempts, "failures": attempts - 1, **times})
    with warnings.catch_warnings(action="ignore", category=qstat.QstatWarning):
        assert qstat.impute(table).isna().equals(table.isna())
    drinks = np.where(np.arange(800) < 13, rng.gamma(2, 2, 800), np.nan)
    table = pd.DataFrame({"alc": np.where(np.arange(800) < 16, "yes", "no"), "drinks": drinks})
    assert found(table) == ["""only_if={'drinks': "alc == 'yes'"}"""]


def test_a_column_that_is_seldom_observed_applies_to_everyone(rng):
    table = pd.DataFrame({f"g{j}": rng.random(500) < 0.05 * (j + 1) for j in range(10)})
    for j in range(30):
        table[f"lab{j}"] = np.where(rng.random(500) < 0.015, rng.normal(size=500), np.nan)
    assert not found(table)


def test_a_heap_at_one_value_is_no_order(rng):
    first = rng.choice([5, 6, 7, 8, 9], 800, p=[0.02, 0.04, 0.09, 0.25, 0.6])
    later = np.minimum(np.maximum(first, rng.choice([8, 9, 10], 800, p=[0.08, 0.87, 0.05])), 10)
    assert not found(pd.DataFrame({"apgar1": first, "apgar5": later}, dtype=float))


def test_a_time_cut_short_by_follow_up_stays_within_it(rng):
    end = rng.exponential(800, 120).round() + 1
    recovery = np.minimum(end, np.where(rng.random(120) < 0.12, np.inf, rng.integers(10, 40, 120)))
    assert found(pd.DataFrame({"tp": recovery, "t1": end})) == ["bounds={'tp': (None, 't1')}"]


def test_what_one_clinic_never_saw_is_no_rule(rng):
    clinic = np.resize(["KY", "MN", "MS", "NY"], 800)
    assert not found(pd.DataFrame({"clinic": clinic, "bv": (rng.random(800) < 0.25) & (clinic != "NY")}))


def test_a_code_for_not_asked_makes_no_rare_answer_a_rule(rng):
    drugs = np.repeat([0, 1, 2], [780, 120, 790])
    pica = np.where(drugs == 2, 2, np.arange(1690) < 7)
    assert not any("!= 1" in rule for rule in found(pd.DataFrame({"drugs": drugs, "pica": pica})))


def test_the_order_of_the_rows_is_no_rule():
    assert not found(pd.DataFrame({"obs": np.arange(1, 801), "gender": np.repeat([1, 2], [500, 300])}))


def test_two_rare_long_labels_do_not_make_a_category_free_text(rng):
    labels = ["White", "Black", "American Indian or Alaska Native", "Native Hawaiian or Other", None]
    table = pd.DataFrame({"race": np.repeat(np.array(labels), [53, 23, 1, 1, 22]), "x": rng.normal(size=100)})
    assert qstat.impute(table)["race"].notna().all()
