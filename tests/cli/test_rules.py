import shlex

import numpy as np
import pandas as pd
import pytest

from qstat.cli import main

FLAGS = [
    *("--derived", "total=a + b", "--only-if", "cost=ward != 'none':0", "note=ward == 'icu'"),
    *("--bounds", "a=0:b", "--censored", "crp", "--predictors", "b=a,cost", "--no-find-rules"),
]
TOML = """
censored = ["crp"]
find_rules = false
[derived]
total = "a + b"
[only_if]
cost = ["ward != 'none'", 0]
note = "ward == 'icu'"
[bounds]
a = [0, "b"]
[predictors]
b = ["a", "cost"]
"""


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng, n = np.random.default_rng(0), 300
    ward, b, crp = (
        rng.choice(["icu", "medical", "none"], n),
        rng.uniform(1, 9, n).round(1),
        rng.lognormal(0, 1, n),
    )
    table = pd.DataFrame({"ward": ward, "a": (b * rng.random(n)).round(1), "b": b})
    table["total"], table["cost"] = (table.a + b).round(1), (ward != "none") * rng.lognormal(7, 1, n).round()
    table["note"] = np.where(ward == "icu", rng.normal(size=n).round(2), np.nan)
    table["crp"] = np.where(crp < 0.5, "<0.5", np.char.mod("%.1f", crp))
    table = table.mask(rng.random(table.shape) < 0.15)
    table.to_csv("in.csv", index=False)
    (tmp_path / "rules.toml").write_text(TOML, "utf-8")
    return table


def run(*arguments, output="out.csv"):
    assert main(["impute", "in.csv", "-o", output, *arguments]) == 0
    return pd.read_parquet(output) if output.endswith("parquet") else pd.read_csv(output)


def test_flags_and_a_file_give_the_same_lawful_table(table):
    filled = run(*FLAGS)
    pd.testing.assert_frame_equal(run("--rules", "rules.toml"), filled)
    np.testing.assert_allclose(filled.a + filled.b, filled.total)
    assert filled.note.notna().equals(filled.ward == "icu") and filled.a.between(0, filled.b).all()
    assert (filled.cost[filled.ward == "none"] == 0).all()
    assert filled.crp[table.crp == "<0.5"].between(0, 0.5, inclusive="neither").all()
    measured = table.crp.notna() & (table.crp != "<0.5")
    assert (pd.read_csv("out.csv", dtype=str).crp == table.crp)[measured].all()
    np.testing.assert_allclose(run(*FLAGS, output="out.parquet").crp, filled.crp, atol=0.05)


def test_imputations_and_a_saved_model_obey_them():
    long = run("--rules", "rules.toml", "--m", "2", "--seed", "1").loc[lambda t: t[".imp"] > 0]
    run("--rules", "rules.toml", "--save", "model.qstat")
    for filled in (long, run("--model", "model.qstat")):
        np.testing.assert_allclose(filled.a + filled.b, filled.total, atol=1e-5)
        assert filled.note.notna().equals(filled.ward == "icu")


def test_a_found_rule_is_printed_as_a_flag_that_works(capsys):
    run()
    lines = [line for line in capsys.readouterr().out.splitlines() if line.startswith("Rule found")]
    flags = [
        part for line in lines for part in shlex.split(line.split(": ", 1)[1].split(". Other")[0].rstrip("."))
    ]
    assert {"--derived", "--only-if", "--bounds"} <= set(flags)
    filled = run(*flags, "--no-find-rules")
    np.testing.assert_allclose(filled.a + filled.b, filled.total)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[derive]\na = 'b'", "Did you mean 'derived'?"),
        ("derived = 'a'", "must be a section [derived]"),
        ("[derived]\na = b + 1", "is not a TOML file"),
        ("[derived]\nSepal.Length = 'b'", '"Sepal.Length"'),
    ],
)
def test_a_bad_file_of_rules_is_refused(tmp_path, capsys, text, message):
    (tmp_path / "rules.toml").write_text(text, "utf-8")
    assert main(["impute", "in.csv", "-o", "out.csv", "--rules", "rules.toml"]) == 1
    assert message in capsys.readouterr().err and not (tmp_path / "out.csv").exists()
