import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import qstat
from qstat.cli import main
from qstat.datasets.clinic import clinic


@pytest.fixture(scope="module")
def long(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pool")
    clinic(150)[["age", "bmi", "stage", "died"]].to_csv(folder / "in.csv", index=False)
    assert (
        main(["impute", str(folder / "in.csv"), "-o", str(folder / "long.csv"), "--m", "5", "--seed", "1"])
        == 0
    )
    return folder / "long.csv"


@pytest.mark.parametrize(
    ("formula", "flags", "fit"),
    [
        ("bmi ~ age + stage", [], lambda f, t: smf.ols(f, t).fit()),
        ("bmi ~ age", ["--subset", "died=1"], lambda f, t: smf.ols(f, t[t["died"] == 1]).fit()),
        ("bmi ~ age", ["--subset", "stage=II"], lambda f, t: smf.ols(f, t[t["stage"] == "II"]).fit()),
        ("died ~ bmi", ["--family", "binomial", "--exponentiate"], lambda f, t: smf.logit(f, t).fit(disp=0)),
    ],
)
def test_the_table_is_that_of_statsmodels_fits(formula, flags, fit, long, tmp_path):
    assert main(["pool", str(long), "--formula", formula, "-o", str(tmp_path / "out.csv"), *flags]) == 0
    fits = [fit(formula, table) for number, table in pd.read_csv(long).groupby(".imp") if number]
    expected = qstat.pool(fits, monte_carlo=True, exponentiate="--exponentiate" in flags)
    written = pd.read_csv(tmp_path / "out.csv", index_col="term")
    np.testing.assert_allclose(written.loc[expected.index], expected, 1e-4)


def test_a_dot_leaves_out_the_numbering_and_a_factor_is_tested(long, capsys):
    assert main(["pool", str(long), "--formula", "bmi ~ .", "--test", "stage"]) == 0
    printed = capsys.readouterr().out
    assert "Pooled 5 imputations of 150 rows" in printed
    assert "Test of stage: F" in printed
    assert ".i" not in printed


def test_a_model_without_blanks_needs_no_option(long, capsys):
    assert main(["pool", str(long), "--formula", "died ~ 1"]) == 0
    assert "impute again" not in capsys.readouterr().out


def test_a_formula_runs_no_code(long, tmp_path, capsys):
    mark = tmp_path / "ran"
    assert main(["pool", str(long), "--formula", f"bmi ~ I(open('{mark}', 'w').write('x'))"]) == 1
    assert "formula" in capsys.readouterr().err
    assert not mark.exists()


@pytest.mark.parametrize(
    ("edit", "flags", "message"),
    [
        (lambda t: t.drop(columns=".imp"), [], "needs a column .imp"),
        (lambda t: t[:-7], [], "has 143 rows"),
        (lambda t: t[:300], [], "at least 2"),
        (lambda t: t.assign(bmi=t["bmi"].mask(t.index == 302)), [], "In imputation 2"),
        (lambda t: pd.concat(t[150:300].assign(**{".imp": i}) for i in (1, 2)), [], "copies of one fill"),
        (lambda t: t, ["--subset", "stage=V"], "Unknown value"),
        (lambda t: t, ["--subset", "stage"], "COLUMN=VALUE"),
        (lambda t: t, ["-o", "long.csv"], "already an input"),
    ],
)
def test_bad_input(edit, flags, message, long, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    edit(pd.read_csv(long)).to_csv("long.csv", index=False)
    assert main(["pool", "long.csv", "--formula", "bmi ~ age", *flags]) == 1
    assert message in capsys.readouterr().err
