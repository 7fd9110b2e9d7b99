import sys
from pathlib import Path

import pandas as pd
import pytest

from qstat.cli import main


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def impute(*words):
    return main(["impute", *words])


@pytest.mark.parametrize(
    ("option", "value", "content", "gap", "fill"),
    [
        ("--sep", " ", b"dose age\n2.5 30\nNA 41\n2.5 52\n", b"NA", b"2.5"),
        ("--sep", ":", b"dose:age\n2.5:30\nNA:41\n2.5:52\n", b"NA", b"2.5"),
        ("--sep", "tab", b"dose, mg\tage\n2,5\t30\nNA\t41\n2,5\t52\n", b"NA", b"2,5"),
        ("--decimal", ",", b"dose;age\n1,250;30\nNA;41\n1,250;52\n", b"NA", b"1,250"),
        ("--decimal", ".", b"dose;age\n1,250;30\nNA;41\n1,250;52\n", b"NA", b"1250"),
        ("--encoding", "cp1252", b"site,age\nZ\xfcrich,30\nNA,41\nZ\xfcrich,52\n", b"NA", b"Z\xfcrich"),
    ],
)
def test_an_override_governs_reading_and_writing(option, value, content, gap, fill):
    Path("in.csv").write_bytes(content)
    assert impute("in.csv", "-o", "out.csv", option, value) == 0
    assert Path("out.csv").read_bytes().splitlines() == content.replace(gap, fill).splitlines()


def test_excels_unicode_text_is_read_once_its_encoding_is_named(capsys):
    Path("in.txt").write_text("site\tage\nŁódź\t30\n\t41\nŁódź\t52\n", "utf-16")
    assert impute("in.txt", "-o", "out.txt") == 1
    assert "--encoding" in capsys.readouterr().err
    assert impute("in.txt", "-o", "out.txt", "--encoding", "utf-16") == 0
    assert Path("out.txt").read_text("utf-16").count("Łódź") == 3


def test_the_named_sheet_is_read(capsys):
    with pd.ExcelWriter("in.xlsx") as book:
        for name, dose in (("2023", 1.5), ("2024", 2.5)):
            table = pd.DataFrame({"dose": [dose, None, dose], "age": [30, 41, 52]})
            table.to_excel(book, sheet_name=name, index=False)
    assert impute("in.xlsx", "-o", "out.csv") == 0
    assert "only the first" in capsys.readouterr().err
    assert pd.read_csv("out.csv")["dose"].tolist() == [1.5] * 3
    assert impute("in.xlsx", "-o", "out.csv", "--sheet", "2024") == 0
    assert pd.read_csv("out.csv")["dose"].tolist() == [2.5] * 3
    assert impute("in.xlsx", "-o", "out.csv", "--sheet", "2024 ") == 1
    assert "Did you mean '2024'" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "option", "value", "message"),
    [
        ("in.csv", "--sep", "::", "one character"),
        ("in.csv", "--decimal", "comma", "decimal mark"),
        ("in.csv", "--encoding", "klingon", "unknown encoding"),
        ("in.csv", "--sheet", "2024", "does not apply"),
        ("in.xlsx", "--sep", ";", "does not apply"),
        ("in.parquet", "--decimal", ",", "does not apply"),
    ],
)
def test_an_override_that_cannot_hold_is_refused(name, option, value, message, capsys):
    Path(name).write_text("dose,age\n1,30\n,41\n")
    assert impute(name, "-o", "out.csv", option, value) == 1
    assert message in capsys.readouterr().err


def test_a_missing_writer_is_named_before_the_input_is_read(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "openpyxl", None)
    Path("in.csv").touch()
    assert impute("in.csv", "-o", "out.xlsx") == 1
    assert "needs openpyxl" in capsys.readouterr().err
