import inspect
import re
from pathlib import Path

import numpy as np
import pytest

import qstat
from qstat.cli import main
from qstat.imputation.options import DECLARATIONS, Options

OWN = {"table", "where", "unknown", "m", "shift", "analysis", "survival", "outcome", "reference", "strategy"}


@pytest.mark.parametrize(
    ("function", "lacks"),
    [
        (qstat.impute, set()),
        (qstat.multiple_impute, {"add_indicator", "effort", "max_rows"}),
        (qstat.DPPMICE, {"method"}),
        (qstat.DPPMissForest, {"method", "n_donors"}),
    ],
)
def test_signatures_spell_out_the_declared_options(function, lacks):
    parameters = {
        name: each for name, each in inspect.signature(function).parameters.items() if name not in OWN
    }
    assert set(parameters) == set(DECLARATIONS) - lacks
    for name in parameters.keys() - {"method", "sampler"}:
        assert parameters[name].default == getattr(Options(), name)


def test_every_option_is_documented_for_each_interface(capsys):
    with pytest.raises(SystemExit):
        main(["impute", "--help"])
    flags, r_help = capsys.readouterr().out, (Path(__file__).parents[2] / "R/impute.R").read_text("utf-8")
    for name, declaration in DECLARATIONS.items():
        assert re.search(rf"^{name} : ", inspect.getdoc(qstat.impute), re.MULTILINE), name
        assert declaration.flag is None or (declaration.flag or "--" + name.replace("_", "-")) in flags
        assert declaration.python_only or name == "method" or f"`{declaration.r_name or name}`" in r_help


def test_impute_adds_indicators():
    table = qstat.datasets.clinic(100)
    assert qstat.impute(table, add_indicator=True)["missingindicator_bmi"].equals(table["bmi"].isna())


def test_missforest_refuses_donors():
    with pytest.raises(qstat.InputError, match="has no donors"):
        qstat.impute(qstat.datasets.clinic(100), n_donors=3)


def test_more_donors_draw_from_further_away():
    x = np.linspace(0, 1, 400)
    table = np.column_stack([x, np.where(np.arange(400) % 4 == 1, np.nan, x)])
    near, far = (
        qstat.impute(table, "dpp-mice", n_donors=n, find_rules=False, random_state=0)[:, 1] - x
        for n in (1, 60)
    )
    assert 5 * near.std() < far.std()


def test_leaves_as_large_as_the_table_cannot_follow_a_curve():
    x = np.linspace(-1, 1, 400)
    table = np.column_stack([x, np.where(np.arange(400) % 4 == 1, np.nan, np.cos(6 * x))])
    fine, coarse = (qstat.impute(table, min_samples_leaf=n)[:, 1] - np.cos(6 * x) for n in (1, 400))
    assert 5 * fine.std() < coarse.std()
