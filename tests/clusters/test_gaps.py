import numpy as np
import pandas as pd
import pytest

import qstat
from qstat.imputation.clusters.layout import nested_keys
from tests.clusters.long_tables import cohort

TRAINING, NEW = cohort(100, 12), cohort(60, 12, seed=1)
DROPPED = NEW.assign(weight=NEW["weight"].mask(NEW["week"] > 2))


@pytest.fixture(scope="module", params=[qstat.DPPMissForest, qstat.DPPMICE])
def imputer(request):
    return request.param(random_state=0).fit(TRAINING)


@pytest.mark.parametrize("weeks", [range(24), [0, 2, 22]], ids=["blank visits", "absent visits"])
def test_intervals_grow_after_dropout_and_cover(imputer, weeks):
    low, high = (ends["weight"] for ends in imputer.predict_interval(DROPPED[DROPPED["week"].isin(weeks)]))
    last = NEW[NEW["week"] == 22]
    assert 0.78 < last["weight"].between(low[last.index], high[last.index]).mean() < 1
    near = imputer.predict_interval(DROPPED[DROPPED["week"] <= 4])
    assert (high - low)[last.index].mean() > 3 * (near[1]["weight"] - near[0]["weight"]).max()


def test_draws_after_dropout_spread_out_and_make_courses(imputer):
    draws = np.array([one["weight"] for one in imputer.sample(DROPPED, m=20, random_state=0)])
    errors = (draws - draws.mean(axis=0)).reshape(-1, 12)
    misses = (NEW["weight"] - draws.mean(axis=0))[NEW["week"] == 22]
    assert 0.7 < errors[:, -1].std() / misses.std() < 1.4
    assert np.corrcoef(errors[:, 5:].T).diagonal(1).min() > 0.7


def test_a_saved_model_widens_alike(imputer, tmp_path):
    imputer.save(tmp_path / "model.qstat")
    opened = qstat.load(tmp_path / "model.qstat")
    pd.testing.assert_frame_equal(opened.predict_interval(DROPPED)[1], imputer.predict_interval(DROPPED)[1])


def test_a_measured_twin_keeps_intervals_narrow():
    noise = np.random.default_rng(0).normal(0, 0.2, len(TRAINING))
    fitted = qstat.DPPMissForest(random_state=0).fit(TRAINING.assign(home=TRAINING["weight"] + noise))
    low, high = fitted.predict_interval(DROPPED.assign(home=NEW["weight"]))
    assert (high["weight"] - low["weight"])[NEW["week"] == 22].mean() < 4


@pytest.mark.parametrize(
    ("sites", "ids", "patients"),
    [
        ([7, 8, -1, -1], [1, 1, 1, 1], [0, 1, 2, 3]),
        ([7, 8, 7, -1, -1, -1], [1, 1, 2, 2, 3, 3], [0, 1, 2, 3, 4, 5]),
        ([7, -1, 8, -1, -1, -1], [1, 1, 2, 2, 3, 3], [0, 0, 1, 1, 2, 2]),
    ],
)
def test_a_row_whose_site_is_ambiguous_is_its_own_patient(sites, ids, patients):
    keys = nested_keys([np.array(sites), np.array(ids)], np.zeros(len(ids), np.int64))
    assert pd.factorize(keys[-1])[0].tolist() == patients


def test_blank_sites_leave_constants_constant():
    table = cohort().assign(site=lambda t: t.index // 180 + 1.0, patient=lambda t: t.index % 180 // 6)
    holed = table.copy()
    holed.loc[1::7, "height"], holed.loc[[0, 180], "site"] = np.nan, np.nan
    with pytest.warns(qstat.QstatWarning, match="have no row"):
        filled = qstat.multiple_impute(holed, m=2, clusters=["site", "patient"], random_state=0)[0]
    assert filled["height"].equals(table["height"])
