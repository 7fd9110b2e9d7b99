"""What a column is, from the file to the output: codes, sentinels, units, and what the command says of them."""

import io
import re
import shlex
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from qstat.cli import main

N = 120


@pytest.fixture
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    age = rng.integers(40, 80, N)
    return pd.DataFrame(
        {
            "id": [f"P{i:04}" for i in range(N)],
            "age": age,
            "creatinine": np.arange(N) % 60 + 60,
            "weight": (50 + age / 3 + rng.normal(0, 2, N)).round(1),
        }
    )


def impute(table, *words):
    """The output's cells as typed."""
    table.to_csv("in.csv", index=False)
    assert main(["impute", "in.csv", "-o", "out.csv", *words]) == 0
    return pd.read_csv("out.csv", dtype=str, keep_default_na=False)


def with_cells(table, name, rows, value):
    column = table[name].astype(object)
    column[rows] = value
    return table.assign(**{name: column})


@pytest.mark.parametrize(
    ("name", "cells", "fill"),
    [
        ("zip", ["12139", "60614", "94110", "10001"], None),
        ("icd9", ["401.9", "584.9", "428.0", "250.01"], None),
        ("ef", [f"{x}%" for x in range(40, 70)], r"[4-6]\d%"),
        ("mass", [f"{x} kg" for x in range(60, 90)], r"[6-8]\d kg"),
        ("crp", ["<0.1", *[f"{x / 10}" for x in range(2, 40)]], r"\d\.\d+"),
        ("smoker", ["yes", "?", "?", "no"], "yes|no"),
        ("visit_date", [f"2020{month:02}15" for month in range(1, 13)], ""),
        ("visit_date", [f"2020-{month:02}" for month in range(1, 13)], ""),
        ("Medical Record Number", [str(3179240 + 7919 * i) for i in range(N)], ""),
    ],
)
def test_a_fill_is_of_its_columns_kind(table, name, cells, fill):
    typed = pd.Series((cells * N)[:N]).mask(np.arange(N) % 11 == 0)
    out = impute(table.assign(**{name: typed}))[name]
    assert out[typed.notna()].tolist() == typed.dropna().tolist()
    assert out[typed.isna()].str.fullmatch("|".join(map(re.escape, cells)) if fill is None else fill).all()


@pytest.mark.parametrize("code", [999, "unknown"])
def test_a_sentinel_stays_and_the_option_that_is_offered_fills_it(table, capsys, code):
    blank = with_cells(table, "weight", slice(0, 10), None)
    coded = with_cells(blank, "weight", slice(10, 20), code)
    clean = impute(with_cells(blank, "weight", slice(10, 20), None))
    assert impute(coded)["weight"][:20].tolist() == [*clean["weight"][:10], *[str(code)] * 10]
    offered = re.search(r"give (--na \S+)\.", capsys.readouterr().err)[1]
    pd.testing.assert_frame_equal(impute(coded, *shlex.split(offered)), clean)


def test_a_code_goes_by_column_and_is_saved_with_the_model(table):
    coded = with_cells(table, "age", slice(0, 3), 99)
    for words in (["--na", "age=99", "--save", "model"], ["--model", "model"]):
        out = impute(coded, *words)
        assert out["age"].astype(int).between(40, 80).all()
        assert out["creatinine"].astype(int).equals(table["creatinine"])


def test_a_bare_code_that_could_be_real_is_refused(table, capsys):
    with_cells(table, "age", slice(0, 3), 99).to_csv("in.csv", index=False)
    assert main(["impute", "in.csv", "-o", "out.csv", "--na", "99"]) == 1
    assert re.search("real value of 'creatinine'.*--na age=99", capsys.readouterr().err)
    assert main(["impute", "in.csv", "-o", "out.csv", "--na", "agee=99"]) == 1
    assert "Did you mean 'age'" in capsys.readouterr().err


@pytest.mark.parametrize("code", ["-999", "not done", "<=0"])
def test_a_bare_code_that_cannot_be_real_is_a_blank_everywhere(table, code):
    def everywhere(value):
        return with_cells(with_cells(table, "age", [1], value), "weight", [2], value)

    clean = impute(everywhere(None))
    pd.testing.assert_frame_equal(impute(everywhere(code), "--na", code, "--save", "model"), clean)
    assert impute(everywhere(code), "--model", "model")["age"][1] == clean["age"][1]


def test_an_empty_code_says_that_there_is_none(table, capsys):
    coded = with_cells(with_cells(table, "weight", slice(0, 10), 999), "weight", [11], None)
    impute(coded, "--na", "weight=")
    assert "999" not in capsys.readouterr().err


def test_the_summary_has_every_role_with_the_doubtful_first(table, capsys):
    impute(with_cells(with_cells(table, "weight", slice(0, 10), 999), "weight", [11, 12], None))
    rows = [line.split()[:4] for line in capsys.readouterr().out.splitlines()[2:6]]
    assert rows[0] == ["?", "weight", "number", "2"]
    assert [row[:2] for row in rows[1:]] == [["id", "id"], ["age", "number"], ["creatinine", "number"]]


def test_a_wide_tables_summary_groups_its_columns(table, capsys):
    impute(table.assign(**{f"x{j}": table["weight"] + j for j in range(45)}))
    lines = capsys.readouterr().out.splitlines()
    assert lines[1] == "  id (1): id"
    assert lines[2].startswith("  number (48): age, creatinine, weight, x0")


def test_the_summary_survives_a_code_page(table, monkeypatch):
    monkeypatch.setattr(
        sys, "stdout", console := io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True)
    )
    impute(table.rename(columns={"creatinine": "creatinine μmol/L"}))
    assert rb"creatinine \u03bcmol/L" in console.buffer.getvalue()


def test_a_read_only_output_is_refused(table, capsys):
    impute(table)
    Path("out.csv").write_text("final")
    Path("out.csv").chmod(0o444)
    assert main(["impute", "in.csv", "-o", "out.csv"]) == 1
    assert "read-only" in capsys.readouterr().err
    assert Path("out.csv").read_text() == "final"


def test_one_padded_number_changes_no_regression(table, capsys):
    words = ["qglm", "in.csv", "--formula", "weight ~ age", "--family", "gaussian", "--plain"]
    said = []
    for typed in (table, with_cells(table, "age", [3], f"0{table['age'][3]}")):
        typed.to_csv("in.csv", index=False)
        assert main(words) == 0
        said.append(capsys.readouterr().out)
    assert said[0] == said[1]
