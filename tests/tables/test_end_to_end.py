"""Columns as clinics export them, through the imputer and the comparison."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import qstat
from qstat.compare.data import prepare

pytestmark = pytest.mark.filterwarnings("ignore::qstat.errors.QstatWarning")


def export(n_rows=120):
    rng = np.random.default_rng(0)
    age = rng.normal(60, 10, n_rows).round()
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 900, n_rows), "D")
    table = pd.DataFrame(
        {
            "zip": rng.choice([12139, 60614, 30301, 94110], n_rows),
            "icd9": rng.choice([401.9, 584.9, 428.0, 414.01], n_rows),
            "visit_date": days.strftime("%Y%m%d").astype(int),
            "Medical Record Number": rng.integers(10**6, 10**7, n_rows),
            "weight": (age + rng.normal(15, 5, n_rows)).round(1),
            "diabetes": rng.integers(0, 2, n_rows),
            "smoker": rng.choice(["yes", "no"], n_rows),
            "ef": [f"{share}%" for share in rng.integers(35, 70, n_rows)],
            "crp": rng.lognormal(1, 0.5, n_rows).round(1).astype(str),
            "followed": pd.to_timedelta(age * 3, "D"),
        }
    )
    return table.mask(rng.random(table.shape) < 0.15).assign(age=age)


def with_codes(table):
    codes = {"weight": 999, "diabetes": 99, "smoker": "?"}
    return table.assign(**{name: table[name].fillna(code, limit=8) for name, code in codes.items()}), codes


@pytest.mark.parametrize("method", ["detdpp-missforest", "dpp-mice"])
def test_fills_are_values_that_a_patient_could_have(method):
    table = export()
    table.loc[3, "crp"] = "<0.1"
    filled = qstat.impute(table, method, random_state=0)
    assert_frame_equal(filled.mask(table.isna()), table)
    for name in ("zip", "icd9", "diabetes"):
        assert set(filled[name]) == set(table[name].dropna())
    assert filled.columns[filled.isna().any()].tolist() == ["visit_date", "Medical Record Number"]
    assert (
        filled["ef"].str.fullmatch(r"\d\d%").all() and filled["crp"].drop(3).str.fullmatch(r"\d+\.\d").all()
    )
    assert (filled["followed"].dt.days - 3 * filled["age"]).abs().median() <= 3


def test_missing_codes_change_no_other_fill_and_are_saved(tmp_path):
    table = export()
    coded, codes = with_codes(table)
    expected, is_code = qstat.impute(table), table.isna() & coded.notna()
    assert_frame_equal(qstat.impute(coded), expected.mask(is_code, coded))
    qstat.DPPMissForest(na={name: [code] for name, code in codes.items()}).fit(coded).save(tmp_path / "model")
    model = qstat.load(tmp_path / "model")
    assert_frame_equal(model.transform(coded), model.transform(table))


def test_a_dict_gets_the_fills_of_its_row():
    table = export()
    model = qstat.DPPMissForest().fit(table)
    rows = table.drop(columns=["visit_date", "Medical Record Number"])[:6]
    records = [row.dropna().to_dict() for _, row in rows.iterrows()]
    expected = model.transform(rows).astype({"crp": float})
    filled = model.transform(records)
    assert_frame_equal(pd.DataFrame(filled)[rows.columns].astype(expected.dtypes), expected, atol=0.05)
    assert model.transform(records[2]) == filled[2]


def test_comparisons_see_no_missing_code():
    table = export()
    clean, coded = (prepare(one, [], None, None).predictors for one in (table, with_codes(table)[0]))
    assert_frame_equal(coded, clean)
    assert clean["zip"].dtype == "category" and clean["ef"].dtype == float
