from pathlib import Path

import pandas as pd
import pytest

from qstat import compare_imputers
from qstat.cli import main
from tests.compare.tables import patients


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    patients().round(3).to_csv("patients.csv", index=False, sep=";", decimal=",")


def test_imputers_give_the_scores_of_the_python_call(capsys):
    before = Path("patients.csv").read_bytes()
    options = (
        "--methods knnimputer,dpp-mice --exclude visits --mechanism mnar --share 0.3 --repeats 1 --seed 4"
    )
    assert main(["compare", "imputers", "patients.csv", "-o", "patients.html", *options.split()]) == 0
    expected = compare_imputers(
        patients().round(3),
        methods=["KNNImputer", "dpp-mice"],
        exclude=["visits"],
        mechanism="MNAR",
        share=0.3,
        n_repeats=1,
        random_state=4,
    )
    scores = pd.read_csv("patients-scores.csv").drop(columns="note")
    pd.testing.assert_frame_equal(scores.query("metric != 'time'"), expected.table.query("metric != 'time'"))
    assert expected.finding in capsys.readouterr().out and expected.finding in Path(
        "patients.html"
    ).read_text("utf-8")
    assert Path("patients.csv").read_bytes() == before


def test_regressors():
    options = "-o page.html --csv scores.csv --target visits --methods QGLM --repeats 5 --exposure age"
    assert main(["compare", "regressors", "patients.csv", *options.split()]) == 0
    assert set(pd.read_csv("scores.csv")["method"]) == {"QGLM", "mean"}
    assert "Exposure: age" in Path("page.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("-o page.html --csv patients.csv", "already an input or output"),
        ("-o page.html --csv page.html", "already an input or output"),
        ("-o other.csv", "must end in .html"),
        ("-o nowhere/page.html", "does not exist"),
        ("-o page.html --target Died", "Did you mean 'died'"),
        ("-o page.html --seed -1", "seed"),
    ],
)
def test_mistakes_are_named_and_nothing_is_written(options, message, capsys):
    assert main(["compare", "imputers", "patients.csv", *options.split()]) == 1
    assert message in capsys.readouterr().err
    assert [path.name for path in Path().iterdir()] == ["patients.csv"]
