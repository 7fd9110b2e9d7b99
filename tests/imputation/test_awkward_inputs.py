import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import qstat


@pytest.fixture
def normals():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 3)), columns=list("abc"))
    table.loc[:5, "a"] = table.loc[6:11, "b"] = np.nan
    return table


@pytest.fixture(scope="module")
def line():
    table = pd.DataFrame({"a": np.arange(40.0), "b": 2 * np.arange(40), "s": pd.Categorical(["F", "M"] * 20)})
    table.loc[[3, 9], "a"] = np.nan
    return table


@pytest.fixture(scope="module")
def model(line):
    return qstat.DPPMissForest().fit(line)


NEW = pd.DataFrame({"a": [35.0], "b": [None], "s": ["M"]})


def test_a_column_complete_in_training_has_a_model(model):
    assert model.transform(NEW).loc[0, "b"] == pytest.approx(70, abs=4)


def test_a_row_ignores_its_neighbours_and_leaves_the_model_alone(model, tmp_path):
    model.save(tmp_path / "before")
    crowd = pd.DataFrame({"a": [1, 35, 35, 2], "b": [900, None, None, 900], "s": ["F", "M", "M", "F"]})
    assert model.transform(crowd)["b"][1:3].tolist() == [model.transform(NEW).loc[0, "b"]] * 2
    model.save(tmp_path / "after")
    assert (tmp_path / "before").read_bytes() == (tmp_path / "after").read_bytes()


@pytest.mark.parametrize("n_rows", [0, 1])
def test_one_row_and_none_keep_the_training_types(model, line, n_rows):
    result = model.transform(pd.DataFrame({"a": [35.0], "b": [None], "s": [None]})[:n_rows])
    assert len(result.dropna()) == n_rows
    assert result.dtypes.tolist() == line.dtypes.tolist()


def test_columns_and_levels_match_by_name(model):
    turned = NEW.assign(s=pd.Categorical(["M"], ["M", "F"]))[["s", "b", "a"]]
    assert model.transform(turned).iloc[0].tolist() == model.transform(NEW).iloc[0].tolist()


def test_an_unseen_level_is_kept_and_reported_once(model):
    with pytest.warns(qstat.QstatWarning, match="'X' in 's'") as caught:
        result = model.transform(pd.concat([NEW, NEW]).assign(s="X"))
    assert (len(caught), result["s"].tolist(), result["b"].isna().sum()) == (1, ["X", "X"], 0)


def test_an_absent_column_is_named(model):
    with pytest.raises(qstat.InputError, match="'s'"):
        model.transform(NEW.drop(columns="s"))


def test_index_and_names_come_back(normals):
    table = normals.sample(50, random_state=0).set_axis(["Na+ [mmol/L]", "2h glucose", 'bp: "sys"'], axis=1)
    before = table.copy()
    assert_frame_equal(qstat.impute(table).mask(table.isna()), before)
    assert_frame_equal(table, before)


def test_a_column_in_other_units_is_filled_nearly_exactly(normals):
    exact = 2.2046 * normals["c"]
    filled = qstat.impute(normals.assign(lb=exact.mask(exact.index.isin(range(19, 25)))))
    np.testing.assert_allclose(filled["lb"], exact, atol=0.1 * exact.std())


def test_a_blank_column_stays_and_a_blank_row_is_filled(normals):
    normals.loc[30] = np.nan
    with pytest.warns(qstat.QstatWarning, match="'empty'"):
        assert qstat.impute(normals.assign(empty=np.nan)).isna().sum().tolist() == [0, 0, 0, 60]


@pytest.mark.parametrize("method", ["detdpp-missforest", "dpp-mice"])
def test_flags_and_counts_stay_plausible(normals, method):
    table = normals.assign(flag=[0, 1] * 30, count=np.arange(60) % 7).mask(normals["a"].isna(), axis=0)
    filled = qstat.impute(table, method, random_state=0)
    assert set(filled["flag"]) == {0, 1}
    assert set(filled["count"]) == set(range(7))


def test_ids_notes_and_dates_are_carried(normals):
    carried = pd.DataFrame({"key": [f"K{i}" for i in range(60)], "day": pd.date_range("2020", periods=60)})
    carried["note"] = [f"seen at home on day {i}" for i in range(60)]
    carried.loc[2, ["day", "note"]] = None
    with pytest.warns(qstat.QstatWarning, match="'day'.*'note'"):
        assert_frame_equal(qstat.impute(normals.join(carried))[carried.columns], carried)


def test_where_leaves_a_blank(normals):
    assert qstat.impute(normals, where={"a": normals.index > 1}).isna().sum().tolist() == [2, 0, 0]


def test_infinity_and_duplicate_names_are_named(normals):
    with pytest.raises(qstat.InputError, match="Columns 1 and 3 are both named 'a'"):
        qstat.impute(normals.set_axis(list("aba"), axis=1))
    normals.loc[4, "c"] = np.inf
    with pytest.raises(qstat.InputError, match="'c' has infinity in row 5"):
        qstat.impute(normals)


def test_a_seeded_run_repeats_without_the_global_generator(normals):
    before = np.random.get_state()  # noqa: NPY002
    assert_frame_equal(*(qstat.impute(normals, "dpp-mice", random_state=1) for _ in range(2)))
    np.testing.assert_equal(np.random.get_state(), before)  # noqa: NPY002


@pytest.mark.parametrize("column", ["bmi", "smoker"])
def test_a_new_row_whose_blank_column_has_arrows_null_type(column):
    table = qstat.datasets.clinic()
    model = qstat.DPPMissForest().fit(table)
    row = table[:1].assign(**{column: pd.Series([None], dtype="null[pyarrow]")})
    assert model.transform(row).equals(model.transform(row.assign(**{column: None})))
