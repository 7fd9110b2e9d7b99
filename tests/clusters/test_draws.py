import numpy as np
import pandas as pd
import pytest

import qstat
from benchmarks.long_studies import STUDIES
from tests.clusters.long_tables import cohort, with_blanks


@pytest.mark.parametrize("name", STUDIES)
@pytest.mark.filterwarnings("ignore:The chains have not mixed")
def test_estimates_and_the_intraclass_correlation_survive(name):
    study, rows = STUDIES[name], []
    for run in range(30):
        whole, holed = study.simulate(np.random.default_rng(run))
        estimates = np.array(
            [study.analyse(table) for table in qstat.multiple_impute(holed, 4, random_state=run)]
        )
        complete, (value, _, _, icc) = study.analyse(whole), estimates.mean(axis=0)
        rows.append([value - complete.value, icc - complete.icc, estimates[:, 0].var(ddof=1) * 1.25])
    shifts, iccs, between = np.transpose(rows)
    assert abs(shifts.mean()) < 0.12 * abs(study.truth)
    assert abs(iccs.mean()) < 0.025
    # The spread between imputations is what the blanks really cost.
    assert 0.5 < np.mean(shifts**2) / between.mean() < 2


def test_draws_keep_constants_and_sticky_categories_and_ignore_row_order():
    table = cohort()
    holed = with_blanks(table)
    imputations = qstat.multiple_impute(holed, 3, random_state=0)
    for filled in imputations:
        assert (filled.groupby("patient")[["sex", "height"]].nunique() == 1).all(axis=None)
        assert (filled["smoker"] == table["smoker"])[holed["smoker"].isna()].mean() > 0.65
    assert len({filled["height"][0] for filled in imputations}) == 3
    shuffled = qstat.multiple_impute(holed.sample(frac=1, random_state=0), 3, random_state=0, n_jobs=1)
    pd.testing.assert_frame_equal(shuffled[2].sort_index(), imputations[2], check_exact=True)


def test_a_score_stays_on_its_scale_and_bounds_hold():
    holed = with_blanks(cohort())
    holed["pain"] = np.clip((holed["weight"] - 70).round(), 0, 20)
    filled = qstat.multiple_impute(holed, 2, bounds={"pulse": (65, 75)}, random_state=0, find_rules=False)[0]
    assert filled["pain"].isin(range(21)).all()
    assert filled["pulse"][holed["pulse"].isna()].between(65, 75).all()


def test_pooling_needs_every_visit():
    with pytest.raises(qstat.InputError, match="all of a patient's visits"):
        qstat.multiple_impute(with_blanks(cohort()), lookahead=False)
