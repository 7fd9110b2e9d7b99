from pathlib import Path

import pandas as pd
import pytest

import qstat
from qstat.cli import main


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    qstat.datasets.clinic(150).to_csv("in.csv", index=False)
    return pd.read_csv("in.csv")


def impute(words):
    return main(["impute", "in.csv", *words.split()])


def test_added_columns_are_those_of_python(table):
    assert impute("-o first.csv --save model --intervals") == 0
    assert "age_low" not in pd.read_csv("first.csv") or table["age"].isna().any()
    assert impute("-o out.csv --model model --intervals 0.8 --probabilities sex") == 0
    out, imputer, blank = pd.read_csv("out.csv"), qstat.load("model"), table["bmi"].isna()
    low = imputer.predict_interval(table, 0.8)[0]["bmi"]
    assert out["bmi_low"][blank].tolist() == pytest.approx(low[blank].tolist(), rel=1e-5)
    assert out["bmi_high"].notna().equals(blank)
    assert "age_low" in out
    for level, chances in imputer.predict_proba(table, "sex").items():
        assert out[f"sex_{level}"].tolist() == pytest.approx(chances.tolist(), abs=1e-4)


def test_draws_of_a_saved_model_are_stacked_and_follow_the_seed(table):
    assert impute("-o out.csv --save model") == 0
    assert (
        impute("-o a.csv --model model --draws 3 --seed 1")
        == impute("-o b.csv --model model --draws 3 --seed 1")
        == 0
    )
    assert Path("a.csv").read_text() == Path("b.csv").read_text()
    drawn = pd.read_csv("a.csv").query("`.imp` > 0")
    assert len(drawn) == 3 * len(table)
    assert drawn.groupby(".id")["bmi"].nunique().gt(1).tolist() == table["bmi"].isna().tolist()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--intervals 90", "between 0 and 1"),
        ("--intervals --m 3", "cannot be used with --m"),
        ("--intervals --draws 3", "cannot be used with --intervals"),
        ("--intervals --paper", "cannot be calibrated"),
        ("--probabilities bmi", "is a number"),
    ],
)
def test_refusals_write_nothing(words, cause, capsys):
    assert impute(f"-o out.csv {words}") != 0
    assert cause in capsys.readouterr().err
    assert not Path("out.csv").exists()


def test_an_added_column_never_replaces_one(table, capsys):
    table.assign(bmi_low=1.0).to_csv("in.csv", index=False)
    assert impute("-o out.csv --intervals") != 0
    assert "two columns named 'bmi_low'" in capsys.readouterr().err
