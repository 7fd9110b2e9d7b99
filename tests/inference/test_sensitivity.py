import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import qstat
from qstat.cli import main

GRID = {"drug": [-6, -1], "placebo": [1]}


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    arm, week = np.tile(["drug", "placebo"], 100), np.repeat([4, 8], 100)
    score = pd.Series(1.5 * (arm == "drug") + rng.normal(size=200)).round(3)
    return pd.DataFrame({"arm": arm, "week": week, "score": score.mask(rng.random(200) < 0.25)})


@pytest.fixture(scope="module")
def imputations(table):
    return qstat.multiple_impute(table, 3, random_state=0)


def analyse(table):
    return smf.ols("score ~ arm", table).fit()


def tipping(imputations, **options):
    return qstat.tipping_point(
        imputations, analyse, **{"column": "score", "term": "arm[T.placebo]"} | options
    )


def test_a_shift_by_arm_and_visit(table, imputations):
    amounts = (table["arm"] == "drug") * table["week"] / 4
    for shifted in (
        imputations.shifted({"score": amounts}),
        imputations.shifted({"score": "week / 4"}, rows="arm == 'drug'"),
        qstat.multiple_impute(table, 3, random_state=0, shift={"score": "(arm == 'drug') * week / 4"}),
    ):
        np.testing.assert_allclose(
            shifted[1]["score"] - imputations[1]["score"], amounts * table["score"].isna()
        )


def test_the_grid_has_the_pooled_result_of_each_pair(table, imputations):
    grid = tipping(imputations, by="arm", shifts=GRID)
    assert grid.table.index.names == ["drug", "placebo"]
    by_hand = [
        t.assign(score=t["score"] + table["score"].isna() * t["arm"].map({"drug": -1, "placebo": 1}))
        for t in imputations
    ]
    expected = qstat.pool(map(analyse, by_hand)).loc["arm[T.placebo]"]
    np.testing.assert_allclose(grid.table.loc[(-1, 1), expected.index].astype(float), expected)
    assert grid.boundary[0] == tipping(imputations, by="arm", shifts={"drug": GRID["drug"]}).shift == -6
    assert "marked *" in repr(grid)
    assert {text.get_text() for text in grid.plot().axes[0].texts} >= {f"{grid.table['p_value'].max():.3f}"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"shifts": GRID}, "as `by`"),
        ({"shifts": {"drugs": [1]}, "by": "arm"}, "Did you mean 'drug'"),
        ({"shifts": [np.nan]}, "finite"),
        ({"shifts": dict.fromkeys(GRID, range(99)), "by": "arm"}, "limit"),
        ({"shifts": [1], "column": "week"}, "no filled cell"),
        ({"shifts": [1], "rows": "week"}, "true or false"),
    ],
)
def test_bad_shifts_are_refused(imputations, options, message):
    with pytest.raises(qstat.InputError, match=message):
        tipping(imputations, **options)


def test_the_command_gives_pythons_grid(imputations, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    imputations.to_long().to_csv("long.csv", index=False)
    command = [
        "tipping",
        "long.csv",
        "--formula",
        "score ~ arm",
        "--term",
        "arm[T.placebo]",
        "--column",
        "score",
    ]
    shifts = ["--by", "arm", "--shifts", "drug=-1:-6:5", "placebo=1"]
    assert main([*command, *shifts, "-o", "grid.csv", "--plot", "grid.png"]) == 0
    expected = tipping(imputations, by="arm", shifts=GRID).table.reset_index()
    pd.testing.assert_frame_equal(pd.read_csv("grid.csv"), expected, check_dtype=False)
    assert (tmp_path / "grid.png").read_bytes().startswith(b"\x89PNG")
    assert main([*command, "--shifts", "0:1:0"]) == 1
    assert "FROM:TO:STEP" in capsys.readouterr().err


def test_the_command_takes_an_analysis_and_a_shift(table, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    table.to_csv("in.csv", index=False)
    command = ["impute", "in.csv", "-o", "long.csv", "--analysis", "score ~ arm * week"]
    assert main([*command, "--m", "2", "--seed", "1", "--shift", "score=(arm == 'drug') * 2"]) == 0
    expected = qstat.multiple_impute(table, 2, random_state=1, analysis="score ~ arm * week")
    expected = expected.shifted({"score": 2}, rows=table["arm"] == "drug").to_long()
    np.testing.assert_allclose(pd.read_csv("long.csv")["score"], expected["score"], atol=1e-3)
    assert main(command) == 1
    assert "needs --m" in capsys.readouterr().err
