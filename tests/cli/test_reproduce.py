import numpy as np
import pandas as pd
import pytest

from qstat.cli import main
from qstat.compare.papers import imputation, printed, protocol


def run(capsys, *arguments):
    assert main(["reproduce", *map(str, arguments), "--quick", "--quiet"]) == 0
    return capsys.readouterr().out


def rows(markdown, *starts):
    cells = ([cell.strip() for cell in line.split("|")[1:-1]] for line in markdown.splitlines())
    return [row[len(starts) :] for row in cells if tuple(row[: len(starts)]) == starts]


@pytest.fixture
def stand_in(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(200, 14)), columns=imputation._FEATURES)
    table["In-hospital_death"] = (table["GCS_highest"] + rng.normal(size=200) / 2 > 0).astype(int)
    table.to_csv(tmp_path / "set-a.csv", index=False)
    return tmp_path / "set-a.csv"


def test_the_printed_table_gives_the_counts_in_the_papers_text():
    means = pd.DataFrame(printed.TABLE_1).T.map(lambda cell: float(cell.partition("±")[0]))
    for first, second, count in [
        ("DPP-MICE", "MICE", 10),
        ("detDPP-MICE", "MICE", 12),
        ("detDPP-MICE", "DPP-MICE", 11),
        ("DPP-MissForest", "MissForest", 12),
        ("detDPP-MissForest", "DPP-MissForest", 11),
    ]:
        sentence = protocol.wins(means, printed.TABLE_1, first, second)
        assert f"in {count} of 12" in sentence and f"paper: {count} of 12" in sentence


def test_imputation(capsys, monkeypatch, stand_in):
    monkeypatch.setattr(imputation, "_QUICK_ROWS", 90)
    said = run(capsys, "imputation", "--data", stand_in)
    assert rows(said, "SYNTH", "MCAR", "H1", "paper")[1][:3] == ["0.8525±0.0044", "0.8552±0.0049", "0.8582"]
    assert float(rows(said, "PhysioNet", "MCAR", "H1", "ours")[1][2]) > 0.6
    assert "one AUC for both seeds in 24 of 24" in said and "mask alone" in said


def test_quantum(capsys):
    said = run(capsys, "quantum")
    assert rows(said, "SYNTH", "MCAR", "7", "2", "paper")[0][1] == "0.9026"
    assert all(float(cell[:6]) > 0.6 for cell in rows(said, "SYNTH", "MCAR", "7", "2", "ours")[0])
    assert "fake_hanoi" in said and "--data" in said


def test_noisy_runs_differ():
    from qstat.compare.papers.quantum import reproduce_quantum

    pytest.importorskip("qiskit_aer", reason="needs the quantum extra")
    (table,) = reproduce_quantum(quick=True, noisy_runs=3, progress=False).tables.values()
    assert table.query("Source == 'ours'")["noisy detDPP"].str.contains("±").any()


def test_qglm(capsys):
    said = run(capsys, "qglm")
    ((paper, ours, *_),), ((_, mean, *_),) = rows(said, "QGLM"), rows(said, "Mean")
    assert paper == "0.82" and float(ours[:5]) < float(mean[:5])


@pytest.mark.parametrize("study", ["imputation", "quantum", "qglm"])
def test_the_wrong_file_is_named(study, tmp_path, capsys):
    (tmp_path / "other.csv").write_text("a,b\n1,2\n3,4\n")
    assert main(["reproduce", study, "--data", str(tmp_path / "other.csv")]) == 1
    assert "it has no column" in capsys.readouterr().err
