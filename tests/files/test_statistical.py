import datetime
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from pandas.testing import assert_frame_equal

from qstat.cli import main
from qstat.errors import InputError
from qstat.tables.files import read_table

N = 60


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def impute(words):
    return main(["impute", *words.split()])


def survey(refused, skipped):
    return pd.DataFrame(
        {
            "smoke": pd.Series([1, 2, 3, None, refused, skipped] * 10, dtype=object),
            "weight": np.where(np.arange(N) % 7, np.linspace(60, 90, N).round(1), np.nan),
            "sex": ["F", "M", "F", ""] * 15,
            "day": [datetime.date(2020, 1, 5), None] * 30,
        }
    )


@pytest.fixture(params=["sav", "dta"])
def declared(request):
    """The format, its reader, and the codes for refused and not applicable."""
    kind, codes = request.param, (9, 8) if request.param == "sav" else ("a", "b")
    labels = {1: "never", 2: "ex", 3: "now", codes[0]: "refused", codes[1]: "not applicable"}
    options = {
        "column_labels": {"smoke": "Smoking"},
        "variable_value_labels": {"smoke": labels},
        "file_label": "A",
    }
    if kind == "sav":
        options |= {"missing_ranges": {"smoke": [{"lo": 7, "hi": 9}]}, "variable_format": {"day": "EDATE10"}}
        pyreadstat.write_sav(survey(*codes).astype({"smoke": float}), "in.sav", **options)
    else:
        pyreadstat.write_dta(survey(*codes), "in.dta", missing_user_values={"smoke": list(codes)}, **options)
    return kind, lambda name: getattr(pyreadstat, f"read_{kind}")(f"{name}.{kind}", user_missing=True), codes


@pytest.mark.parametrize("long", ["", "--m 2"])
def test_labels_formats_and_declared_codes_come_back(declared, capsys, long):
    kind, read, _ = declared
    assert impute(f"in.{kind} -o out.{kind} {long}") == 0
    assert "--na smoke=" in capsys.readouterr().err
    (before, old), (after, new) = read("in"), read("out")
    after = after[before.columns].tail(N).reset_index(drop=True)
    assert after["smoke"][3::6].isin([1, 2, 3]).all()
    assert_frame_equal(
        after.mask(before.isna()).drop(columns="sex"), before.drop(columns="sex"), check_dtype=False
    )
    for field in ("variable_value_labels", "missing_ranges", "missing_user_values", "file_label"):
        assert getattr(new, field) == getattr(old, field)
    for field in ("column_names_to_labels", "original_variable_types", "readstat_variable_types"):
        assert getattr(new, field).items() >= getattr(old, field).items()


def test_only_the_chosen_code_is_filled(declared):
    kind, read, (_, skipped) = declared
    assert impute(f"in.{kind} -o out.{kind} --na smoke={9 if kind == 'sav' else '.a'}") == 0
    smoke = read("out")[0]["smoke"]
    assert smoke[4::6].isin([1, 2, 3]).all()
    assert (smoke[5::6] == skipped).all()


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet", "other"])
def test_declarations_that_an_output_cannot_hold_are_named(declared, capsys, suffix):
    suffix = {"sav": "dta", "dta": "sav"}[declared[0]] if suffix == "other" else suffix
    assert impute(f"in.{declared[0]} -o out.{suffix}") == 0
    assert "missing codes of 'smoke'" in capsys.readouterr().err
    assert list(map(int, read_table(f"out.{suffix}").frame["smoke"][:3])) == [1, 2, 3]


def test_declared_codes_are_blanks_to_a_regression(capsys):
    words = ["--formula", "pain ~ 1", "--family", "gaussian", "--plain"]
    table = pd.DataFrame({"pain": [1.0, 2.0, 3.5, 9.0]})
    pyreadstat.write_sav(table, "y.sav", missing_ranges={"pain": [9]})
    main(["qglm", "y.sav", *words])
    with_code = capsys.readouterr()
    pyreadstat.write_sav(table.replace(9.0, np.nan), "y.sav")
    main(["qglm", "y.sav", *words])
    assert with_code == capsys.readouterr()


@pytest.mark.parametrize("version", [114, 117, 118, 119])
@pytest.mark.parametrize("byteorder", ["<", ">"])
def test_statas_small_types_stay(version, byteorder):
    table = pd.DataFrame(
        {"_merge": np.int8([1, 3, 3]), "site": ["ab", "", "c"], "bmi": np.float32([32.8, np.nan, 20.1])}
    ).assign(n=pd.array([5, None, 7], "Int16"))
    table.to_stata("in.dta", version=version, byteorder=byteorder, write_index=False)
    source = read_table("in.dta")
    filled = source.frame.fillna({"site": "ab", "bmi": 25.5, "n": 6})
    source.write("out.dta", filled)
    expected = table.assign(site=["ab", "ab", "c"], bmi=np.float32([32.8, 25.5, 20.1]), n=np.int16([5, 6, 7]))
    assert_frame_equal(pd.read_stata("out.dta"), expected)
    source.write("out.csv", filled)
    assert Path("out.csv").read_text().splitlines()[1].startswith("1,ab,32.8,5")


def test_a_fill_too_large_for_statas_type_widens_it():
    pd.DataFrame({"n": pd.array([5, None], "Int8")}).to_stata("in.dta", write_index=False)
    source = read_table("in.dta")
    source.write("out.dta", source.frame.fillna(101))
    assert pd.read_stata("out.dta")["n"].tolist() == [5, 101]


@pytest.mark.parametrize("suffix", ["sav", "dta"])
def test_names_that_the_program_refuses_are_named_before_the_fit(suffix, capsys):
    Path("in.csv").write_text("age,Na+ [mmol/L]\n1,2\n")
    assert impute(f"in.csv -o out.{suffix}") == 1
    assert "names 'Na+ [mmol/L]'" in capsys.readouterr().err


@pytest.mark.parametrize(("suffix", "writer"), [("xpt", "xport"), ("sav", "sav"), ("dta", "dta")])
@pytest.mark.parametrize("cut", [333, 400])
def test_a_file_cut_short_is_refused(suffix, writer, cut):
    path = Path(f"in.{suffix}")
    getattr(pyreadstat, f"write_{writer}")(survey(1, 2).astype({"smoke": float}), str(path))
    assert len(read_table(path).frame) == N
    path.write_bytes(path.read_bytes()[:-cut])
    with pytest.raises(InputError, match="cut short"):
        read_table(path)


def test_a_sas_data_set_is_filled():
    code = 'suppressWarnings(haven::write_sas(data.frame(x = c(1.5, NA, 1.5), g = c("a", "a", "")), "in.sas7bdat"))'
    if not shutil.which("Rscript") or subprocess.run(["Rscript", "-e", code], capture_output=True).returncode:
        pytest.skip("only R's haven package writes a .sas7bdat file")
    assert impute("in.sas7bdat -o out.csv") == 0
    assert Path("out.csv").read_text() == "x,g\n1.5,a\n1.5,a\n1.5,a\n"
