from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import qstat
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
        ([*FIT, "--penalty", "some"], "'auto' or a number"),
        ([*FIT, "--lift", "x.png"], "--holdout FILE"),
        (
            ["--formula", "claims ~ area", "--link", "sqrt", "-o", "x.csv", "--relativities", "r.csv"],
            "log link",
        ),
        (["--model", "m.qstat"], "-o OUT"),
        (["--model", "m.qstat", "-o", "x.csv", "--family", "gamma"], "cannot be used with --family"),
    ],
)
def test_mistakes_get_one_line_and_write_nothing(arguments, message, capsys):
    assert main(["qglm", "in.csv", *arguments]) == 1
    assert message in capsys.readouterr().err
    assert [path.name for path in Path().iterdir()] == ["in.csv"]
    assert Path("in.csv").read_text() == CLAIMS


def test_a_book_is_priced_and_checked(capsys):
    book = qstat.datasets.policies(2000, 20)
    book[:1500].to_csv("fit.csv", index=False)
    book[1500:].to_csv("new.csv", index=False)
    fit = ["qglm", "fit.csv", "--formula", "claims ~ age + district", "--exposure", "years"]
    assert (
        main([*fit, "--penalty", "auto", "--relativities", "r.csv", "--holdout", "new.csv", "--save", "m"])
        == 0
    )
    model = qstat.QGLM.from_formula(fit[3], book[:1500], exposure="years", penalty="auto")
    np.testing.assert_allclose(
        pd.read_csv("r.csv")["relativity"], model.relativities()["relativity"], rtol=1e-5
    )
    assert repr(model.lift(book[1500:])) in capsys.readouterr().out

    assert main(["qglm", "new.csv", "--model", "m", "--lift", "l.csv", "--by", "area"]) == 0
    assert pd.read_csv("l.csv")["actual"].tolist() == book[1500:].groupby("area")["claims"].sum().tolist()
    assert main(["qglm", "new.csv", "--model", "m", "--lift", "l.png"]) == 0
    assert Path("l.png").read_bytes().startswith(b"\x89PNG")

    assert main([*fit[:3], "claims ~ age + area", "--plain", "--drop1", "--against", "claims ~ age"]) == 0
    lines = [line.split() for line in capsys.readouterr().out.splitlines()]
    *_, dropped = (line for line in lines if line[:1] == ["area"])
    assert dropped[-3:] == lines[-1][-3:]
