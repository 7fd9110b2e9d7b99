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
        model.fit(table[:300]).save(tmp_path / f"{number}.qstat", patient_values=number == 2)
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


@pytest.mark.parametrize("name", ["missforest", "mice", "paper"])
def test_a_file_of_format_1_is_saved_again_only_on_request_and_then_fills_alike(name, tmp_path):
    model, rows = qstat.load(FIXTURES / f"{name}-v1.qstat"), pd.read_csv(FIXTURES / "new-rows.csv")
    with pytest.raises(qstat.InputError, match=r"format 1.*patient_values=True"):
        model.save(tmp_path / "again.qstat")
    model.save(tmp_path / "again.qstat", patient_values=True)
    assert qstat.load(tmp_path / "again.qstat").transform(rows).equals(model.transform(rows))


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
    [
        ("features", lambda a: a.astype(int) + 1000),
        ("is_split", lambda a: a | 255),
        ("roots", lambda a: a + 1),
        ("leaves", lambda a: a.astype(object)),
    ],
)
def test_stray_indices_and_pickles_are_refused(saved, field, change):
    def tamper(document, entries):
        name, out = document["state"]["chain"]["steps"][1]["models"][field]["$array"], io.BytesIO()
        np.save(out, change(np.load(io.BytesIO(entries[name]))))
        entries[name] = out.getvalue()

    rewrite(saved, tamper)
    with pytest.raises(qstat.InputError, match="damaged"):
        qstat.load(saved)


def test_a_huge_array_is_refused(saved):
    def claim_a_petabyte(document, entries):
        header = {"descr": "<f8", "fortran_order": False, "shape": (2**47,)}
        np.lib.format.write_array_header_1_0(out := io.BytesIO(), header)
        entries["arrays/0.npy"] = out.getvalue()

    rewrite(saved, claim_a_petabyte)
    with pytest.raises(qstat.InputError, match="damaged"):
        qstat.load(saved)


def test_deeply_nested_json_is_refused(saved):
    with zipfile.ZipFile(saved, "w") as archive:
        archive.writestr("model.json", "[" * 200_000 + "]" * 200_000)
    with pytest.raises(qstat.InputError, match="damaged"):
        qstat.load(saved)
