import numpy as np
import pandas as pd
import pytest

import qstat
from qstat.compare import hide
from qstat.compare.downstream import make_folds
from qstat.compare.visits import CARRIED, INTERPOLATED, Long, OwnValues
from tests.clusters.long_tables import cohort, with_blanks

TABLE = cohort()


@pytest.mark.parametrize("target", [None, "pulse"])
def test_a_long_table_gets_its_controls_and_our_imputers_the_patients(target):
    flat = qstat.DPPMissForest(clusters=False)
    methods = {"ours": "detdpp-missforest", "flat": flat}
    comparison = qstat.compare_imputers(TABLE, target, methods=methods, n_repeats=1)
    errors = comparison.table.query("metric == 'rmse'").set_index("method")["value"]
    assert not any(comparison.notes.values())
    assert max(errors[["ours", CARRIED, INTERPOLATED]]) < 0.7 * errors["flat"]


def test_dropout_hides_the_last_visits_and_no_constant():
    holed, _, cells = hide(TABLE, "dropout", 0.25, random_state=0)
    assert holed[["week", "sex", "height"]].notna().all(axis=None)
    gone = holed["weight"].isna().to_numpy().reshape(60, 6)
    assert not gone[:, 0].any() and (np.diff(gone.astype(int)) >= 0).all()
    assert cells.any(axis=1).mean() == pytest.approx(0.25, abs=0.02)
    with pytest.raises(qstat.InputError, match="needs patients and times"):
        hide(qstat.datasets.clinic(50), "dropout")


@pytest.mark.parametrize("outcome", [TABLE["pulse"], TABLE["smoker"].astype("category")])
def test_folds_keep_a_patients_rows_together(outcome):
    patients = np.arange(360) // 6
    folds = make_folds(outcome, 3, 0, patients)
    assert sorted(np.concatenate([held_out for _, held_out in folds])) == list(range(360))
    assert not any(set(patients[training]) & set(patients[held_out]) for training, held_out in folds)


def test_the_controls_are_those_of_pandas():
    holed = with_blanks(TABLE)
    long, weights = Long.find(holed, "auto", None, None, None), holed.groupby("patient")["weight"]
    for rule, fill in (
        (CARRIED, lambda own: own.ffill().bfill()),
        (INTERPOLATED, lambda own: own.interpolate(limit_direction="both")),
    ):
        filled = OwnValues(long, rule).fit_transform(holed[["weight"]])
        pd.testing.assert_series_equal(filled["weight"], weights.transform(fill))
