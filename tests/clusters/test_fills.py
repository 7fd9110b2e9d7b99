import zipfile

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest

import qstat
from qstat.cli import main
from qstat.imputation.options import METHODS
from tests.clusters.long_tables import cohort, error, with_blanks

TABLE = cohort()
HOLED = with_blanks(TABLE)


def assert_consistent(filled, by="patient", names=("sex", "height")):
    assert filled[list(names)].notna().all(axis=None)
    assert (filled.groupby(by)[list(names)].nunique() == 1).all(axis=None)


@pytest.mark.parametrize("method", METHODS)
def test_histories_beat_independent_rows_and_constants_hold(method):
    filled, flat = (qstat.impute(HOLED, method, clusters=c, random_state=0) for c in ("auto", False))
    assert error(filled, TABLE, HOLED, "weight") < 0.2 * error(flat, TABLE, HOLED, "weight")
    assert (filled["smoker"] != TABLE["smoker"]).sum() < 0.5 * (flat["smoker"] != TABLE["smoker"]).sum()
    assert_consistent(filled)
    pd.testing.assert_frame_equal(filled.iloc[12:][["sex", "height"]], TABLE.iloc[12:][["sex", "height"]])


@pytest.mark.parametrize("method", ["detdpp-missforest", "dpp-mice"])
def test_fills_ignore_the_order_of_rows_and_the_threads(method):
    shuffled = qstat.impute(HOLED.sample(frac=1, random_state=0), method, random_state=0, n_jobs=3)
    expected = qstat.impute(HOLED, method, random_state=0, n_jobs=1)
    pd.testing.assert_frame_equal(shuffled.sort_index(), expected, check_exact=True)


def test_new_ids_for_the_same_people_change_nothing():
    renamed = HOLED.assign(patient=HOLED["patient"].str[::-1])
    assert qstat.impute(renamed)["weight"].equals(qstat.impute(HOLED)["weight"])


@pytest.mark.parametrize("max_rows", [None, 250])
@pytest.mark.parametrize("n_parts", [1, 7])
def test_dask_brings_a_patients_rows_together(n_parts, max_rows):
    mixed = HOLED.sample(frac=1, random_state=0).reset_index(drop=True)
    table = dd.from_pandas(mixed, n_parts)
    filled = qstat.impute(table, max_rows=max_rows)
    assert filled.divisions == table.divisions
    expected = qstat.impute(mixed, max_rows=max_rows)
    pd.testing.assert_frame_equal(filled.compute(), expected, check_dtype=False)


def test_dask_fills_only_where_asked():
    table = dd.from_pandas(HOLED, 5)
    filled = qstat.impute(table, where={"weight": table["week"] > 4}).compute()
    assert filled["weight"].isna().equals(HOLED["weight"].isna() & (HOLED["week"] <= 4))


@pytest.mark.parametrize("estimator", [qstat.DPPMissForest, qstat.DPPMICE])
def test_a_model_sees_neither_the_future_nor_other_patients(estimator):
    model = estimator(random_state=0).fit(with_blanks(cohort(seed=3)))
    # A constant that is known only later was true before, so those are given.
    new = HOLED.assign(sex=TABLE["sex"], height=TABLE["height"].where(HOLED.index >= 12))
    filled = model.transform(new)
    for rows in (new["week"] <= 4, new["patient"] == "P0007"):
        pd.testing.assert_frame_equal(model.transform(new[rows]), filled[rows], check_exact=True)
    assert_consistent(filled)


def test_lookahead_lets_a_model_use_later_visits():
    causal, both = (
        qstat.DPPMissForest(lookahead=ahead).fit(HOLED).transform(HOLED) for ahead in (None, True)
    )
    assert error(both, TABLE, HOLED, "weight") < 0.5 * error(causal, TABLE, HOLED, "weight")


def test_a_saved_model_fills_alike_and_holds_no_id(tmp_path):
    model = qstat.DPPMissForest().fit(
        HOLED.astype({"patient": "category"}).rename(columns={"patient": "Pig"})
    )
    model.save(path := tmp_path / "model.qstat")
    loaded, new = qstat.load(path), with_blanks(cohort(seed=5)).rename(columns={"patient": "Pig"})
    pd.testing.assert_frame_equal(loaded.transform(new), model.transform(new))
    assert (loaded.clusters, loaded.time) == (["Pig"], "week")
    with zipfile.ZipFile(path) as archive:
        assert not any(b"P0007" in archive.read(name) for name in archive.namelist())


def test_one_new_row_needs_no_id_and_a_constant_is_copied_beyond_the_trained_range():
    model = qstat.DPPMissForest().fit(HOLED)
    assert 50 < model.transform({"week": 2, "sex": "F"})["weight"] < 100
    rows = [{"patient": "new", "week": 0, "height": 231.0}, {"patient": "new", "week": 2}]
    assert model.transform(rows)[1]["height"] == 231


def test_labels_of_few_patients_stay_out_of_a_model_and_are_still_copied():
    disease = np.where(TABLE.index // 6 == 3, "rarest", np.where(TABLE.index // 6 % 2, "asthma", "gout"))
    table = HOLED.assign(disease=pd.Series(disease).mask(TABLE["week"] == 4), alias=TABLE["patient"] + "x")
    model = qstat.DPPMissForest()
    assert (model.fit_transform(table)["disease"] == disease).all()
    with pytest.warns(qstat.QstatWarning, match="not seen in training"):
        assert (model.transform(table)["disease"] == disease).all()
    assert "rarest" not in (state := str(model.model_.schema.state())) and "P0007" not in state


@pytest.mark.parametrize(
    "as_time",
    [
        lambda t: pd.Timestamp("2020-01-01") + pd.to_timedelta(7 * t["week"] + 40 * (t.index // 6), "D"),
        lambda t: ("Week " + t["week"].astype(str)).replace("Week 0", "Baseline"),
        lambda t: pd.Categorical.from_codes(t["week"] // 2, list("fedcba"), ordered=True),
    ],
    ids=["dates", "labels", "ordered"],
)
def test_any_form_of_time_serves(as_time):
    filled = qstat.impute(HOLED.assign(visit=as_time).drop(columns="week").sample(frac=1, random_state=0))
    expected = error(qstat.impute(HOLED), TABLE, HOLED, "weight")
    assert error(filled.sort_index(), TABLE, HOLED, "weight") == pytest.approx(expected, rel=0.1)


def test_polars_and_arrays_give_the_same_fills():
    numbers = HOLED[["week", "weight", "pulse"]].assign(patient=HOLED.index // 6)
    expected = qstat.impute(numbers).to_numpy()
    np.testing.assert_allclose(qstat.impute(pl.from_pandas(numbers)).to_numpy(), expected)
    np.testing.assert_allclose(qstat.impute(numbers.to_numpy(), clusters=3, time=0), expected)


def test_patients_within_sites_share_the_sites_constants():
    site = TABLE.index // 36
    volume = pd.Series(100.0 + 17 * site % 60).where((site > 0) & (TABLE.index % 36 == 7))
    volume[TABLE.index % 36 == 20] = volume.dropna().reindex(TABLE.index, method="ffill").where(site > 0)
    nested = HOLED.assign(site=site, volume=volume, patient=TABLE.index % 36 // 6)
    options = {"clusters": ["site", "patient"], "random_state": 0}
    for filled in (qstat.impute(nested, **options), qstat.multiple_impute(nested, 2, **options)[0]):
        assert_consistent(filled, ["site", "patient"])
        assert_consistent(filled, "site", ["volume"])
    assert_consistent(qstat.impute(dd.from_pandas(nested, 7), **options).compute(), "site", ["volume"])


def test_redcap_baseline_fields_from_the_command_line(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    events = np.tile(["baseline_arm_1", *(f"m{k}_arm_1" for k in (3, 6, 9, 12, 15))], 60)
    export = HOLED.assign(redcap_event_name=events, sex=TABLE["sex"].where(TABLE["week"] == 0))
    export.drop(columns="week").rename(columns={"patient": "record_id"}).to_csv("in.csv", index=False)
    assert not main(["impute", "in.csv", "-o", "out.csv", "--report", "page.html"])
    assert "grouped by 'record_id', and ordered by 'redcap_event_name'" in capsys.readouterr().err
    assert pd.read_csv("out.csv")["sex"].equals(TABLE["sex"])
    page = (tmp_path / "page.html").read_text("utf-8")
    assert "Over time" in page and "P0007" not in page
    assert not main(["impute", "in.csv", "-o", "flat.csv", "--no-clusters"])
    assert "grouped" not in capsys.readouterr().err


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.filterwarnings("ignore::qstat.QstatWarning")
def test_ragged_tables_with_blank_ids_and_times_are_filled(seed):
    rng = np.random.default_rng(seed)
    table = with_blanks(cohort(int(rng.choice([4, 9, 40])), int(rng.choice([2, 3, 12])), seed), 0.3, seed)
    table = table.sample(frac=1.1, replace=seed >= 0, random_state=seed).reset_index(drop=True)
    table[["patient", "week"]] = table[["patient", "week"]].mask(rng.random((len(table), 2)) < 0.1)
    names = [name for name in table.columns[1:] if table[name].notna().any()]
    options = {
        "clusters": "patient",
        "time": "week" if seed % 3 else False,
        "random_state": 0,
        "find_rules": False,
    }
    for filled in (
        qstat.impute(table, **options),
        qstat.DPPMICE(**options).fit(table).transform(table),
        qstat.multiple_impute(table, 2, **options)[1],
    ):
        assert filled[names].notna().all(axis=None)
        assert filled.where(table.notna()).equals(table)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"clusters": "patent"}, "Did you mean 'patient'"),
        ({"clusters": "patient", "time": "patient"}, "both the id and the time"),
        ({"clusters": "patient", "time": "smoker"}, "order of the visits in 'smoker' is not clear"),
        ({"clusters": False, "time": "week"}, "no patient's id"),
        ({"clusters": "patient", "preset": "paper"}, "treats rows as independent"),
        ({"time": ["week", "pulse"]}, "one column"),
    ],
)
def test_unusable_options_are_refused(options, message):
    with pytest.raises(qstat.InputError, match=message):
        qstat.impute(HOLED, **options)
