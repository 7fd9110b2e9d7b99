import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import qstat
from qstat.cli import main
from qstat.datasets.clinic import clinic


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    clinic(80).to_csv("in.csv", index=False)
    return pd.read_csv("in.csv")


def impute(words):
    return main(["impute", *words.split()])


def test_fills_without_scikit_learn(table):
    code = "import sys; from qstat.cli import main; main(sys.argv[1:]); assert 'sklearn' not in sys.modules"
    subprocess.run([sys.executable, "-c", code, "impute", "in.csv", "-o", "out.csv"], check=True)
    filled = pd.read_csv("out.csv")
    assert filled.notna().all(axis=None)
    pd.testing.assert_frame_equal(filled.mask(table.isna()), table)


def test_a_saved_model_fills_one_row_as_it_fills_many(table):
    assert impute("in.csv -o out.csv --save model") == impute("in.csv -o all.csv --model model") == 0
    row = table.isna().sum(axis=1).idxmax()
    table.loc[[row]].to_csv("one.csv", index=False)
    assert impute("one.csv -o out.csv --model model --report page.html") == 0
    assert Path("out.csv").read_text().splitlines()[1] == Path("all.csv").read_text().splitlines()[row + 1]


def test_the_long_format(table):
    assert impute("in.csv -o out.csv --m 3 --seed 1 --report page.html") == 0
    long = pd.read_csv("out.csv").set_index([".imp", ".id"])
    pd.testing.assert_frame_equal(long.loc[0].reset_index(drop=True), table)
    assert long.loc[1:].dropna().shape == (240, 12)


def test_roles_and_bounds(table):
    assert impute("in.csv -o out.csv --exclude stage,smoker --bounds bmi=26:27") == 0
    filled = pd.read_csv("out.csv")
    assert filled["stage"].equals(table["stage"])
    assert filled["bmi"][table["bmi"].isna()].between(26, 27).all()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("-o in.csv", "already an input"),
        ("-o out.csv --report ./in.csv", "already an input"),
        ("-o out.xpt", "must end in"),
        ("-o out.csv --m 5 --method detdpp-mice", "deterministic"),
        ("-o out.csv --model m --seed 0", "--seed"),
        ("-o out.csv --bounds bmi", "COLUMN=LOW:HIGH"),
    ],
)
def test_refusals_write_nothing(words, message, capsys):
    before = Path("in.csv").read_bytes()
    assert impute(f"in.csv {words}") == 1
    assert message in capsys.readouterr().err
    assert [path.read_bytes() for path in Path().iterdir()] == [before]


def test_the_papers_model_is_saved_only_on_request(tmp_path, capsys):
    qstat.datasets.clinic(80).to_csv(tmp_path / "in.csv", index=False)
    words = [
        "impute",
        f"{tmp_path}/in.csv",
        "-o",
        f"{tmp_path}/out.csv",
        "--paper",
        "--save",
        f"{tmp_path}/model",
    ]
    assert main(words) != 0
    assert "--patient-values" in capsys.readouterr().err and len(list(tmp_path.iterdir())) == 1
    assert main([*words, "--patient-values"]) == 0
    assert qstat.load(tmp_path / "model").preset == "paper"
