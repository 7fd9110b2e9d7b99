import numpy as np
import pandas as pd
import pytest

import qstat
from qstat.imputation.clusters.labelled_times import label_times
from qstat.imputation.engine.prepare import prepare
from qstat.imputation.options import Options
from tests.clusters.long_tables import cohort, with_blanks

HOLED = with_blanks(cohort())
NUMBER = HOLED.index // 6 + 1


def found(table, **options):
    prepared = prepare(table, Options(**options), lambda n_rows, n_columns: n_rows, for_pooling=True)
    return prepared.clustering and prepared.clustering.layout.names(prepared.schema)


@pytest.mark.parametrize("name", ["USUBJID", "nr", "Pig", "childid", "q7"])
@pytest.mark.parametrize("ids", [HOLED["patient"], NUMBER], ids=["text", "numbers"])
def test_an_id_is_found_under_any_name(name, ids):
    table = HOLED.drop(columns="patient").assign(**{name: ids}).sample(frac=1, random_state=0)
    assert found(table) == ([name], "week")


def test_sites_are_found_with_patients_and_without():
    assert found(HOLED.assign(site=NUMBER % 6)) == (["site", "patient"], "week")
    restarting = HOLED.assign(center=NUMBER % 2, patient=(NUMBER - 1) // 2)
    assert found(restarting) == (["center", "patient"], "week")
    assert found(HOLED.drop(columns=["patient", "week"]).assign(sch=NUMBER)) == (["sch"], None)


def test_an_id_with_more_labels_than_a_category_may_have_is_found():
    table = with_blanks(cohort(1100, 3)).rename(columns={"patient": "childid"})
    assert found(table) == (["childid"], "week")


def test_flat_tables_stay_flat(capsys):
    rng = np.random.default_rng(0)
    table = qstat.datasets.clinic(600).assign(
        hospital=rng.integers(12, size=600),
        year=rng.integers(2010, 2020, 600),
        score=rng.integers(40, size=600),
    )
    table["band"] = table["score"] // 10
    assert found(table) is None
    assert found(pd.concat([table, table.head(5)])) is None
    assert qstat.impute(table).equals(qstat.impute(table, clusters=False))
    assert "grouped" not in capsys.readouterr().err


def test_crossed_candidates_are_named_and_neither_is_used():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"school": rng.integers(40, size=900), "village": rng.integers(40, size=900)})
    table["score"] = (
        rng.normal(size=40)[table["school"]] + rng.normal(size=40)[table["village"]] + rng.random(900)
    )
    with pytest.warns(qstat.QstatWarning, match="grouped by 'school' or by 'village'"):
        assert found(table, categorical=["school", "village"]) is None


def test_the_paper_finds_nothing_and_a_given_id_gets_its_time():
    assert found(HOLED, preset="paper") is None
    assert found(HOLED, clusters="patient") == (["patient"], "week")
    assert found(HOLED, time=False) == (["patient"], None)


@pytest.mark.parametrize(
    "labels",
    [
        ["Screening", "Baseline", "Day 1", "Week 2", "Week 10", "Month 6", "1 year", "End of study"],
        ["baseline_arm_1", "m6_arm_1", "m12_arm_1"],
        ["bl", "V1", "V2", "V10"],
        ["pre", "post", "follow-up"],
        ["Day -7", "Day 0", "3-month"],
    ],
)
def test_visits_are_ordered_by_their_names(labels):
    assert (np.diff(label_times(labels)) > 0).all()
