from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from qstat.cli import main

CLAIMS = "id,claims,years,area\n001,2,1.0,city\n002,4,2.0,city\n003,3,0.50,rural\n004,12,2.0,rural\n"
FIT = ["--formula", "claims ~ area", "--exposure", "years"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in.csv").write_text(CLAIMS)


def test_fit_save_and_predict(capsys):
    outputs = ["--save", "m.qstat", "--plot", "p.png", "--coefficients", "c.csv"]
    assert main(["qglm", "in.csv", *FIT, *outputs]) == 0
    assert "area[T.rural]" in capsys.readouterr().out
    np.testing.assert_allclose(np.exp(pd.read_csv("c.csv")["estimate"]), [2, 3])
    assert Path("p.png").read_bytes().startswith(b"\x89PNG")

    Path("new.csv").write_text("area,id,years\nrural,007,1.50\n")
    assert main(["qglm", "new.csv", "--model", "m.qstat", "-o", "out.csv"]) == 0
    assert Path("out.csv").read_text().splitlines()[1].startswith("rural,007,1.50,")
    np.testing.assert_allclose(
        pd.read_csv("out.csv")[["predicted", "predicted_se"]], [[9, 9 / 15**0.5]], rtol=1e-5
    )


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("out.csv", lambda path: pd.read_csv(path, sep=";", decimal=",")),
        ("out.xlsx", pd.read_excel),
        ("out.parquet", pd.read_parquet),
    ],
)
def test_a_european_file_gives_the_same_predictions(name, read):
    Path("in.csv").write_text("Claims in 2020\n\n" + CLAIMS.replace(",", ";").replace(".", ","))
    assert main(["qglm", "in.csv", *FIT, "-o", name]) == 0
    np.testing.assert_allclose(read(name)["predicted"], [2, 4, 3, 12], rtol=1e-5)


def test_a_workbook_gets_its_predictions():
    pd.read_csv("in.csv").to_excel("in.xlsx", index=False)
    assert main(["qglm", "in.xlsx", *FIT, "-o", "out.xlsx"]) == 0
    np.testing.assert_allclose(pd.read_excel("out.xlsx")["predicted"], [2, 4, 3, 12], rtol=1e-5)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([*FIT, "--save", "in.csv"], "already an input"),
        ([*FIT, "-o", "x.csv", "--coefficients", "x.csv"], "already an input or output"),
        ([*FIT, "--plot", "x.doc"], "must end in .png"),
        ([*FIT, "--na", "12"], "'claims' is blank (NaN) in row 4"),
        (["--formula", "claim ~ area"], "Did you mean 'claims'"),
        (["--model", "m.qstat"], "-o OUT"),
        (["--model", "m.qstat", "-o", "x.csv", "--family", "gamma"], "cannot be used with --family"),
    ],
)
def test_mistakes_get_one_line_and_write_nothing(arguments, message, capsys):
    assert main(["qglm", "in.csv", *arguments]) == 1
    assert message in capsys.readouterr().err
    assert [path.name for path in Path().iterdir()] == ["in.csv"]
    assert Path("in.csv").read_text() == CLAIMS
