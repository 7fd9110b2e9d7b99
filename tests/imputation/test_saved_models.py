import io
import json
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import qstat

FIXTURES = Path(__file__).parent / "fixtures"


@pytest.fixture(scope="module")
def table():
    return qstat.datasets.clinic(400)


@pytest.fixture
def saved(table, tmp_path):
    qstat.DPPMissForest().fit(table).save(tmp_path / "model.qstat")
    return tmp_path / "model.qstat"


def rewrite(path, change):
    with zipfile.ZipFile(path) as archive:
        entries = {name: archive.read(name) for name in archive.namelist()}
    document = json.loads(entries["model.json"])
    change(document, entries)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in {**entries, "model.json": json.dumps(document)}.items():
            archive.writestr(name, content)


@pytest.mark.parametrize("name", ["missforest", "mice", "paper"])
def test_files_of_format_1_open_and_fill_as_they_did(name):
    """These files stand for users' saved models. Never regenerate them."""
    rows, expected = (pd.read_csv(FIXTURES / f"{stem}.csv") for stem in ("new-rows", f"{name}-v1"))
    pd.testing.assert_frame_equal(
        qstat.load(FIXTURES / f"{name}-v1.qstat").transform(rows), expected, rtol=1e-5
    )


def test_a_new_process_fills_new_rows_exactly_as_the_original(table, tmp_path):
    models = [qstat.DPPMissForest(), qstat.DPPMICE(), qstat.DPPMICE.paper(max_iter=2)]
    for number, model in enumerate(models):
        model.fit(table[:300]).save(tmp_path / f"{number}.qstat")
    script = (
        "import pandas, qstat; rows = qstat.datasets.clinic(400)[300:]; "
        "pandas.to_pickle([qstat.load(f'{n}.qstat').transform(rows) for n in range(3)], 'out.pkl')"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    for model, filled in zip(models, pd.read_pickle(tmp_path / "out.pkl"), strict=True):
        pd.testing.assert_frame_equal(model.transform(table[300:]), filled, check_exact=True)


def test_a_loaded_model_has_its_diagnostics_and_options(table, tmp_path):
    model = qstat.DPPMissForest(exclude=["age"], bounds={"bmi": (10, 70)}, add_indicator=True, n_estimators=6)
    filled = model.fit_transform(table.dropna(subset="age"))
    model.save(tmp_path / "model.qstat")
    loaded = qstat.load(tmp_path / "model.qstat")
    assert (loaded.decisions_, loaded.stop_reason_) == (model.decisions_, model.stop_reason_)
    assert loaded.oob_errors_.equals(model.oob_errors_)
    assert clone(loaded).fit_transform(table.dropna(subset="age")).equals(filled)


@pytest.mark.parametrize("kind", [qstat.DPPMissForest, qstat.DPPMICE])
def test_the_file_holds_no_id_and_no_row(kind, tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(211, 4)), columns=list("abcd"))
    kind().fit(table.assign(id=[f"patient-{i}" for i in range(211)])).save(tmp_path / "model.qstat")
    with zipfile.ZipFile(tmp_path / "model.qstat") as archive:
        assert b"patient-" not in archive.read("model.json")
        arrays = [
            np.load(io.BytesIO(archive.read(name))) for name in archive.namelist() if name.endswith(".npy")
        ]
    # Donors are one column's values. No two columns' values are listed in the same order of rows.
    orders = {
        name: {
            tuple(pd.Index(table[name]).get_indexer(a))
            for a in arrays
            if a.shape == (211,) and np.isin(a, table[name]).all()
        }
        for name in table
    }
    assert sum(map(len, orders.values())) == len(set().union(*orders.values()))
    assert bool(orders["a"]) == (kind is qstat.DPPMICE)
    assert not any(a.ndim == 2 and 211 in a.shape and a.size > 211 for a in arrays)


def test_equal_models_are_equal_files(table, saved, tmp_path):
    qstat.DPPMissForest().fit(table.sample(frac=1, random_state=0)).save(tmp_path / "again.qstat")
    assert (tmp_path / "again.qstat").read_bytes() == saved.read_bytes()


def test_a_newer_file_asks_for_an_upgrade(saved):
    rewrite(saved, lambda document, entries: document.update(version=3))
    with pytest.raises(qstat.InputError, match=r"format version 3.*Upgrade"):
        qstat.load(saved)


@pytest.mark.parametrize("damage", ["cut", "flipped", "text", "empty"])
def test_a_damaged_file_is_refused(saved, damage):
    good = saved.read_bytes()
    middle = len(good) // 2
    flipped = good[:middle] + bytes(255 - byte for byte in good[middle : middle + 200]) + good[middle + 200 :]
    saved.write_bytes({"cut": good[:middle], "flipped": flipped, "text": b"a,b\n1,2\n", "empty": b""}[damage])
    with pytest.raises(qstat.InputError, match="damaged"):
        qstat.load(saved)


@pytest.mark.parametrize(
    ("field", "change"),
    [("feature", lambda a: a + 1000), ("jump", lambda a: a * 9999), ("value", lambda a: a.astype(object))],
)
def test_stray_indices_and_pickles_are_refused(saved, field, change):
    def tamper(document, entries):
        name, out = document["state"]["chain"]["steps"][1]["models"][field]["$array"], io.BytesIO()
        np.save(out, change(np.load(io.BytesIO(entries[name]))))
        entries[name] = out.getvalue()

    rewrite(saved, tamper)
    with pytest.raises(qstat.InputError, match="damaged"):
        qstat.load(saved)
