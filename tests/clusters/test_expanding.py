import numpy as np
import pandas as pd
import polars as pl
import pytest

import qstat
from qstat.cli import main
from tests.clusters.long_tables import cohort

WHOLE = cohort(20).assign(visit=lambda table: "V" + (table["week"] // 2).astype(str), born="1960-01-02")
MISSED = (np.random.default_rng(0).random(120) < 0.3) & (WHOLE["week"] > 0).to_numpy()
EXPECTED = WHOLE.mask(np.outer(MISSED, WHOLE.columns.isin(["weight", "smoker", "pulse"])))


def test_missed_visits_get_the_patients_constants_and_the_visits_name():
    table = WHOLE[~MISSED].sort_values("week", kind="stable")
    pd.testing.assert_frame_equal(qstat.expand_visits(table), EXPECTED)
    assert qstat.expand_visits(pl.from_pandas(table)).equals(pl.from_pandas(EXPECTED))


def test_an_unscheduled_visit_is_kept_and_given_to_no_one_else():
    table = pd.concat([WHOLE[~MISSED], WHOLE.head(1).assign(week=3, visit="extra")])
    assert len(qstat.expand_visits(table, "patient", "week")) == 121
    assert len(qstat.expand_visits(table, "patient", "week", times=[3])) == len(table) + 19


def test_a_baseline_field_is_still_a_constant_once_a_few_new_rows_have_it():
    table = WHOLE.assign(rare=np.where(WHOLE["week"] == 0, WHOLE.index % 60 == 0, np.nan)).drop(index=[8, 15])
    filled = qstat.impute(qstat.expand_visits(table))
    assert filled["rare"].tolist() == (WHOLE.index % 60 < 6).tolist()


def test_from_the_command_line(tmp_path):
    WHOLE[~MISSED].to_csv(tmp_path / "in.csv", index=False)
    assert not main(["expand", str(tmp_path / "in.csv"), "-o", str(tmp_path / "out.csv")])
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "out.csv"), EXPECTED)


def test_times_with_no_schedule_are_refused():
    with pytest.raises(qstat.InputError, match="no common schedule"):
        qstat.expand_visits(WHOLE.assign(week=WHOLE["week"] + WHOLE["pulse"] / 100), "patient", "week")
    with pytest.raises(qstat.InputError, match="No row has 5 in column 'week'"):
        qstat.expand_visits(WHOLE, times=[4, 5])
    with pytest.raises(qstat.InputError, match="No id"):
        qstat.expand_visits(qstat.datasets.clinic(50))
