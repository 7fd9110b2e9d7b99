import datetime
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

import qstat
from qstat.api.dispatch import fit
from qstat.errors import InputError, QstatWarning
from qstat.imputation.options import Options
from qstat.imputation.saving import save_model
from qstat.tables import Schema

dask = pytest.importorskip("dask", reason="needs the dask extra")
dd = pytest.importorskip("dask.dataframe", reason="needs the dask extra")
cloudpickle = pytest.importorskip("cloudpickle", reason="needs the dask extra")

pytestmark = pytest.mark.filterwarnings("ignore::qstat.errors.QstatWarning")
QUICK = {"n_estimators": 2, "max_iter": 2, "random_state": 0}


@pytest.fixture(autouse=True)
def one_thread():
    with dask.config.set({"scheduler": "sync", "dataframe.convert-string": False}):
        yield


def cut(table, *stops):
    """Partitions that end at `stops`. A repeated stop makes an empty one."""
    spans = list(zip((0, *stops), (*stops, len(table)), strict=True))
    return dd.from_map(lambda span: table.iloc[span[0] : span[1]], spans, meta=table.iloc[:0])


def patients(n_rows=600):
    rng = np.random.default_rng(0)
    age = rng.normal(60, 10, n_rows)
    table = pd.DataFrame(
        {
            "age": age,
            "pressure": 90 + age + rng.normal(0, 5, n_rows),
            "visits": pd.array(rng.poisson(age / 10), "Int64"),
            "sex": pd.array(rng.choice(["f", "m"], n_rows), "string[pyarrow]"),
            "stage": pd.cut(age, [0, 55, 65, 200], labels=["low", "mid", "high"]),
            "smoker": pd.array(rng.random(n_rows) < 0.3, "boolean"),
        }
    )
    return table.mask(rng.random(table.shape) < 0.15)


def schema_of(table, **options):
    from qstat.partitioned.survey import PartitionedTable

    census = PartitionedTable(table, table.to_delayed())
    schema = Schema.infer(census, **options)
    assert (
        census.survey.n_unknown(schema).tolist() == np.isnan(schema.encode(table.compute())).sum(0).tolist()
    )
    return schema


def test_the_schema_reflects_every_partition():
    n_rows, rng = 6000, np.random.default_rng(1)
    rows = np.arange(n_rows)
    table = patients(n_rows).assign(
        patient_id=rows // 3,
        site_id=rows % 7,
        visit_id=rows,
        code=[f"A{row}" for row in rows],
        note=[f"seen on day {row} again" for row in rows],
        day=pd.date_range("2020-01-01", periods=n_rows, freq="h"),
        born=[datetime.date(1950, 1, 1 + row % 20) for row in rows],
        one_fraction=np.where(rows == 4000, 2000.5, rows),
        third_value=np.where(rows == 5999, 1, 2 * (rows % 2)),
        flag=rows > 3000,
        typed=[f"{value:.4f}" for value in rng.normal(size=n_rows)],
        rare=np.where(rows == 5990, "rare", "common"),
        late=np.where(rows > 5000, rng.normal(size=n_rows), np.nan),
        nothing=np.nan,
        lists=[[row] for row in rows],
        ward=rows % 900,
        weight=np.where(rows % 500 == 7, 999, rng.normal(80, 9, n_rows)),
        creatinine=np.where(rows == 77, 99, rng.normal(99, 9, n_rows)),
        crp=np.where(rows == 5000, "<0.1", [f"{value:.4f} mg/L" for value in rng.lognormal(1, 1, n_rows)]),
        answer=np.where(rows == 5500, "?", np.where(rows % 2, "yes", "no")),
        seen=20200101 + rows % 28,
        unordered=rows % 4 + 1,
        follows=np.array([0, 2, -1, 1])[rows % 4] + rng.normal(size=n_rows),
    )
    options = {"categorical": ["ward"], "exclude": ["smoker"], "bounds": {"age": (0, None)}}
    options["na"] = {"creatinine": [99]}
    expected = Schema.infer(table, **options)
    assert expected.roles.loc[["unordered", "crp", "seen"], "role"].tolist() == ["category", "number", "date"]
    assert schema_of(cut(table, 0, 10, 10, 3000, 5000), **options).columns == expected.columns
    assert schema_of(cut(table, *range(300, n_rows, 300)), **options).columns == expected.columns


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    st.sampled_from(
        [[0.0, 1.0, 2.5, -3.0], list("abcdefghijklmnop"), ["1", "2", "3a"], [True, False]]
    ).flatmap(lambda values: st.lists(st.sampled_from([*values, None]), min_size=1, max_size=40)),
    st.sampled_from(["x", "id", "site_id"]),
    st.lists(st.integers(0, 40), max_size=3),
)
def test_any_small_column_gets_its_role_in_memory(values, name, stops):
    table = pd.DataFrame({name: values, "other": np.arange(len(values)) + 0.5})
    assert schema_of(cut(table, *sorted(stops))).columns == Schema.infer(table).columns


@pytest.mark.parametrize("method", ["detdpp-missforest", "dpp-mice"])
def test_fills_equal_one_machines_however_the_table_is_cut(method):
    table = patients(1500)
    table.loc[30:, "pressure"] = np.nan  # Seldom observed, so it brings rows of its own to the sample.
    table = table.dropna(subset=["age"])
    options = Options.of(method=method, max_rows=300, **QUICK)
    expected_model, expected = fit(table, options)
    assert expected_model.n_training_rows > 300
    for stops in [(), (0, 1, 700, 700), range(100, 1200, 100)]:
        model, filled = fit(cut(table, *stops), options)
        assert_frame_equal(filled.compute(), expected, check_exact=True)
        assert filled.dtypes.equals(expected.dtypes)
        assert (model.n_rows, model.decisions) == (len(table), expected_model.decisions)
        assert model.n_blank.tolist() == table.isna().sum().tolist()


def test_copies_of_a_row_are_counted_across_partitions(monkeypatch):
    monkeypatch.setattr("qstat.partitioned.fitting._CELLS_A_BUCKET", 500)
    table = patients(2000)[["sex", "stage", "smoker"]]
    first, second = (qstat.DPPMICE(max_rows=200, **QUICK).fit(cut(table, *s)) for s in [(), (5, 900, 1500)])
    assert first.model_.n_training_rows == second.model_.n_training_rows == 200
    assert_frame_equal(first.transform(table), second.transform(table))


def test_a_column_whose_only_blank_is_outside_the_sample_is_modelled():
    table = patients(2000).dropna()
    table.iloc[7, 0] = np.nan
    filled = qstat.impute(cut(table, 300), max_rows=100, **QUICK).compute()
    assert_frame_equal(filled, qstat.impute(table, max_rows=100, **QUICK))


def test_unknown_categories_and_blank_partitions():
    table = patients().astype({"stage": "str"}).sort_values("stage", ascending=False, ignore_index=True)
    lazy = cut(table, 100, 550).astype({"stage": "category"})
    assert not lazy["stage"].cat.known
    expected = qstat.impute(table.astype({"stage": "category"}), **QUICK)
    assert_frame_equal(qstat.impute(lazy, **QUICK).compute(), expected)


def test_types_that_a_fill_outgrows_widen_in_every_partition():
    table = patients()
    imputer = qstat.DPPMissForest(**QUICK).fit(table)
    new = table.assign(
        age=table["age"].round().astype("Int64"), stage=table["stage"].cat.remove_categories("mid")
    )
    filled = imputer.transform(cut(new, 1, 300))
    for part in filled.partitions:
        assert part.compute().dtypes.equals(filled.dtypes)
    assert_frame_equal(filled.compute(), imputer.transform(new))


def test_where_limits_the_fills():
    table = patients()
    imputer, lazy = qstat.DPPMissForest(**QUICK).fit(table), cut(table, 200)
    expected = imputer.transform(table, where={"age": table["sex"].notna(), "visits": False})
    filled = imputer.transform(lazy, where={"age": lazy["sex"].notnull(), "visits": False})
    assert_frame_equal(filled.compute(), expected)
    assert_frame_equal(imputer.transform(lazy, where=lazy.notnull()).compute(), table)
    with pytest.raises(InputError, match="same partitions"):
        imputer.transform(lazy, where=table.isna())


def test_indicators_are_lazy_too():
    table = patients()
    imputer, lazy = qstat.DPPMissForest(add_indicator=True, **QUICK).fit(table), cut(table, 200)
    marked = imputer.transform(lazy)
    assert isinstance(marked, dd.DataFrame)
    assert_frame_equal(marked.compute(), imputer.transform(table))


@pytest.mark.parametrize("bad", [np.inf, "low"])
@pytest.mark.parametrize("n_rows", [600, 9000])
def test_an_error_names_the_column_and_row(bad, n_rows):
    table = patients(n_rows).astype({"age": type(bad)})
    table.loc[404, "age"] = bad
    with pytest.raises(InputError, match=r"'age'.* row 405\b"):
        qstat.impute(cut(table, 200, 400))


def test_bad_tables_are_refused():
    table = patients(3000)
    with pytest.raises(InputError, match=r"'age' has at least 2,0\d\d levels"):
        qstat.impute(cut(table, 200), categorical=["age"])
    with pytest.raises(InputError, match="Did you mean 'age'"):
        qstat.impute(cut(table, 200), exclude=["agee"])
    with pytest.raises(InputError, match="empty"):
        qstat.impute(cut(table.iloc[:0], 0))
    with pytest.raises(InputError, match="Dask DataFrame"):
        qstat.impute(cut(table)["age"])
    with pytest.raises(InputError, match="lacks columns"):
        qstat.DPPMissForest(**QUICK).fit(table).transform(cut(table.drop(columns="age")))


def test_blanks_left_are_told_once_with_their_total():
    table = patients()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", QstatWarning)
        qstat.impute(cut(table, 200, 400), exclude=["age"], **QUICK).compute()
    (warning,) = caught
    assert f"{table['age'].isna().sum()} in 'age'" in str(warning.message)


def test_the_graph_holds_the_model_once(tmp_path):
    table = patients()
    model = fit(cut(table, 200), Options.of(**QUICK), fill=False)[0]
    save_model(model, tmp_path / "model")
    filled = qstat.load(tmp_path / "model").transform(dd.from_pandas(table, npartitions=20))
    tasks = dict(filled.optimize().__dask_graph__()).values()
    sizes = [len(cloudpickle.dumps(task)) for task in tasks]
    assert sum(size > len(cloudpickle.dumps(model)) / 2 for size in sizes) == 1
    assert_frame_equal(filled.compute(), model.transform(table))


def test_names_given_as_an_iterator():
    table = patients(100)
    filled = qstat.impute(cut(table, 50), exclude=iter(["age"]), **QUICK).compute()
    assert filled["age"].equals(table["age"]) and filled["pressure"].notna().all()


def filled_folder(tmp_path):
    from qstat.partitioned.folders import Folder

    folder = Folder.read(tmp_path / "in")
    folder.write(qstat.impute(folder.table, **QUICK), tmp_path / "out")
    return pd.read_parquet(tmp_path / "out")


def test_a_folder_of_over_ten_files_keeps_its_order(tmp_path):
    table = patients(120)[["age", "pressure"]].assign(id=range(120))
    dd.from_pandas(table, npartitions=12).to_parquet(tmp_path / "in", write_index=False)
    assert filled_folder(tmp_path)["id"].tolist() == list(range(120))


def test_codes_in_folder_names_keep_their_zeros(tmp_path):
    table = patients(60)[["age", "pressure"]].assign(id=range(60), site=["007", "07", "12"] * 20, year=2020)
    table.to_parquet(tmp_path / "in", partition_cols=["site", "year"])
    filled = filled_folder(tmp_path).sort_values("id")
    assert filled["site"].tolist() == table["site"].tolist() and (filled["year"] == 2020).all()
