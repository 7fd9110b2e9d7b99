import datetime
import os
import signal
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from joblib import Parallel, delayed
from pandas.testing import assert_frame_equal

import qstat
from qstat.cli import cluster, main
from qstat.errors import InputError
from tests.imputation.test_partitioned import patients as mixed_patients

distributed = pytest.importorskip("distributed", reason="needs the dask extra")
pa = pytest.importorskip("pyarrow", reason="needs the dask extra")
pq = pytest.importorskip("pyarrow.parquet", reason="needs the dask extra")
folders = pytest.importorskip("qstat.partitioned.folders", reason="needs the dask extra")


def patients(n_rows=400):
    table = mixed_patients(n_rows)[["age", "pressure", "visits", "sex"]]
    return table.astype({"sex": "str"}).assign(patient_id=np.arange(n_rows))


def as_folder(table, folder, rows_a_file=100):
    folder.mkdir()
    for start in range(0, len(table), rows_a_file):
        table.iloc[start : start + rows_a_file].to_parquet(folder / f"{start:05}.parquet")
    return folder


@pytest.fixture(scope="module")
def running():
    """Two workers, as a user would have started them."""
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with distributed.LocalCluster(n_workers=2, **options) as started:
        yield started


def command(*words):
    return main([str(word) for word in words])


def test_a_folder_is_filled_as_the_table_in_memory(tmp_path, capsys):
    table = patients().assign(note=[None, *(f"seen on day {day}" for day in range(399))])
    source = as_folder(table, tmp_path / "in")
    before = {file: file.read_bytes() for file in source.iterdir()}
    assert command("impute", source, "-o", tmp_path / "out", "--threads", 1) == 0
    assert_frame_equal(
        pd.read_parquet(tmp_path / "out"), qstat.impute(table.drop(columns="note")).join(table["note"])
    )
    assert {file: file.read_bytes() for file in source.iterdir()} == before
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in", "out"]
    said = capsys.readouterr()
    assert f"Filled {table.isna().sum().sum() - 1} blank(s) in 4 of 6" in said.out
    assert said.err.count("Blanks are left") == 1


def test_a_saved_model_fills_a_folder_on_a_scheduler(tmp_path, running, capsys):
    table, on_cluster = patients(), ("--scheduler", running.scheduler_address)
    source, model = as_folder(table, tmp_path / "in"), tmp_path / "model"
    assert command("impute", source, "-o", tmp_path / "out", "--save", model, *on_cluster) == 0
    new = table.assign(
        age=table["age"].round().astype("Int64"), sex=table["sex"].replace("f", "x"), visits=None
    )
    source = as_folder(new, tmp_path / "new")
    assert command("impute", source, "-o", tmp_path / "new-out", "--model", model, *on_cluster) == 0
    assert capsys.readouterr().err.count("Levels not seen") == 1
    with pytest.warns(UserWarning, match="Levels not seen"):
        expected = qstat.load(model).transform(new)
    assert_frame_equal(pd.read_parquet(tmp_path / "new-out"), expected, check_dtype=False)


def test_types_cells_and_folder_columns_are_kept(tmp_path):
    rows = range(40)
    whole = pa.table(
        {
            "count": pa.array([None if row == 30 else row % 9 for row in rows], pa.int16()),
            "patient_id": pa.array([None if row == 3 else 2**60 + 999 * row for row in rows]),
            "smoker": [None if row == 31 else row % 3 == 0 for row in rows],
            "born": [datetime.date(1950, 1, 1 + row % 28) for row in rows],
            "cost": [None if row == 5 else Decimal(row) / 4 for row in rows],
            "stage": pa.array([None if row == 7 else "abc"[row // 15] for row in rows]).dictionary_encode(),
            "codes": [[row] for row in rows],
            "late": pa.array([row / 3 if row >= 20 else None for row in rows], pa.float32()),
        }
    )
    for site, part in (("a", whole.slice(0, 20).drop_columns("late")), ("b", whole.slice(20))):
        (tmp_path / "in" / f"site={site}").mkdir(parents=True)
        pq.write_table(part, tmp_path / "in" / f"site={site}" / "rows.parquet")
    (tmp_path / "in" / "_SUCCESS").touch()
    folder = folders.Folder.read(tmp_path / "in")
    with pytest.warns(UserWarning, match="1 in 'patient_id'"):
        left = folder.write(qstat.impute(folder.table), tmp_path / "out")
    filled = pq.read_table(tmp_path / "out")
    assert left[left > 0].to_dict() == {"patient_id": 1}
    assert filled["site"].to_pylist() == ["a"] * 20 + ["b"] * 20
    for name in whole.column_names:
        assert filled[name].type == whole[name].type
        pairs = zip(whole[name].to_pylist(), filled[name].to_pylist(), strict=True)
        assert all(given is None or given == kept for given, kept in pairs)


@pytest.mark.parametrize("name", [None, "record"])
def test_a_stored_index_is_kept_and_not_modelled(tmp_path, name):
    table = patients().set_axis(pd.Index([f"r{row}" for row in range(400)], name=name))
    folder = folders.Folder.read(as_folder(table, tmp_path / "in"))
    folder.write(qstat.impute(folder.table), tmp_path / "out")
    assert_frame_equal(pd.read_parquet(tmp_path / "out"), qstat.impute(table))


def test_a_failure_leaves_no_output(tmp_path):
    table = patients()
    imputer = qstat.DPPMissForest().fit(table)
    table.loc[350, "age"] = np.inf
    folder = folders.Folder.read(as_folder(table, tmp_path / "in"))
    with pytest.raises(InputError, match=r"partition 4: Column 'age' has infinity in row 51"):
        folder.write(imputer.transform(folder.table), tmp_path / "out")
    assert [path.name for path in tmp_path.iterdir()] == ["in"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("in -o in", "already an input"),
        ("in -o in/filled", "in the input folder"),
        ("in -o out --save in/model", "in the input folder"),
        ("in -o empty", "it exists"),
        ("in -o out.csv", "new Parquet folder"),
        ("in -o out --m 3", "--m"),
        ("in -o out --na -999", "--na"),
        ("in -o out --report page.html", "--report"),
        ("empty -o out", "no Parquet file"),
        ("mixed -o out", "notes.txt"),
        ("in/00000.parquet -o out.csv --scheduler unused", "Parquet folder or --m"),
    ],
)
def test_refusals_come_before_any_work(tmp_path, monkeypatch, capsys, words, message):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(cluster, "connected", None)
    as_folder(patients(), tmp_path / "in")
    (as_folder(patients(), tmp_path / "mixed") / "notes.txt").write_text("Exported on Monday.")
    (tmp_path / "empty").mkdir()
    before = sorted(tmp_path.rglob("*"))
    assert command("impute", *words.split()) == 1
    assert message in capsys.readouterr().err
    assert sorted(tmp_path.rglob("*")) == before


def test_the_local_cluster_is_private():
    import psutil

    with cluster.local_cluster(1) as client:
        (worker,) = client.run(lambda dask_worker: (os.getpid(), dask_worker.local_directory)).values()
        sockets = [s for pid in (os.getpid(), worker[0]) for s in psutil.Process(pid).net_connections()]
        assert {s.laddr.ip for s in sockets if s.status == "LISTEN"} == {"127.0.0.1"}
        assert client.scheduler.address.startswith("tls://127.0.0.1:")
        (private,) = (folder for folder in Path(worker[1]).parents if folder.name.startswith("qstat-"))
        assert private.stat().st_mode & 0o077 == 0
    assert not private.exists()


def tasks_done(running):
    return running.scheduler.n_tasks


def test_chains_give_the_same_imputations_on_a_cluster(tmp_path, running):
    patients().to_csv(tmp_path / "in.csv", index=False)
    words, before = ("impute", tmp_path / "in.csv", "--m", 3, "--seed", 1, "-o"), tasks_done(running)
    assert command(*words, tmp_path / "here.csv") == 0
    assert command(*words, tmp_path / "there.csv", "--scheduler", running.scheduler_address) == 0
    assert tasks_done(running) > before
    assert (tmp_path / "there.csv").read_text() == (tmp_path / "here.csv").read_text()


def test_repeats_give_the_same_scores_on_a_cluster(tmp_path, running):
    patients(120).to_csv(tmp_path / "in.csv", index=False)
    words = ("compare", "imputers", tmp_path / "in.csv", "--methods", "dpp-mice", "--repeats", 2, "-o")
    before = tasks_done(running)
    assert command(*words, tmp_path / "here.html") == 0
    assert command(*words, tmp_path / "there.html", "--scheduler", running.scheduler_address) == 0
    assert tasks_done(running) > before
    here, there = (pd.read_csv(tmp_path / f"{name}-scores.csv") for name in ("here", "there"))
    assert "failed" not in set(there["metric"])
    assert_frame_equal(*(scores[scores["metric"] != "time"] for scores in (there, here)))


def test_spread_work_runs_in_the_workers(running):
    with cluster.spread(running.scheduler_address):
        assert os.getpid() not in Parallel(1, prefer="threads")(delayed(os.getpid)() for _ in range(4))


def test_stopping_a_worker_loses_no_row(tmp_path, running):
    table, stopped = patients(1200), tmp_path / "stopped"
    folder = folders.Folder.read(as_folder(table, tmp_path / "in"))

    def stop_own_worker_once(part):
        if 600 in part["patient_id"].to_numpy() and not stopped.exists():
            stopped.write_text(distributed.get_worker().address)  # This raises anywhere but in a worker.
            os.kill(os.getpid(), signal.SIGKILL)
        return part

    with cluster.connected(running.scheduler_address) as client:
        filled = qstat.impute(folder.table)
        folder.write(filled.map_partitions(stop_own_worker_once, meta=filled), tmp_path / "out")
        assert stopped.read_text() not in client.nthreads()
    assert_frame_equal(pd.read_parquet(tmp_path / "out"), qstat.impute(table))


def test_a_far_date_in_old_style_times_is_carried(tmp_path):
    table = patients().assign(ends=np.array(["9999-12-31", "2020-01-02"] * 200, "M8[us]"))
    (tmp_path / "in").mkdir()
    table.to_parquet(tmp_path / "in" / "a.parquet", use_deprecated_int96_timestamps=True)
    assert command("impute", tmp_path / "in", "-o", tmp_path / "out") == 0
    assert pd.read_parquet(tmp_path / "out")["ends"].dt.year.tolist() == [9999, 2020] * 200
