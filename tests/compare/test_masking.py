import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import qstat
from qstat.compare import hide
from qstat.errors import InputError
from tests.compare.tables import patients

MECHANISMS = ["MCAR", "MAR", "MNAR", "label"]


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.sampled_from(MECHANISMS), st.floats(0.01, 0.999), st.integers(20, 60), st.integers(0, 99))
def test_only_observed_cells_are_hidden_in_every_column_and_none_is_emptied(mechanism, share, n_rows, seed):
    table = patients(n_rows)
    holed, truth, cells = hide(table, mechanism, share, target="died", random_state=seed)
    assert list(holed) == ["age", "platelets", "albumin", "stage", "smoker", "visits"]
    assert truth.astype(object).equals(table[list(truth)].astype(object))
    assert not (cells & truth.isna()).any(axis=None)
    np.testing.assert_array_equal(holed.isna(), cells | truth.isna())
    assert cells.any(axis=0).all() and holed.count().all()
    assert (abs(cells.sum(axis=0) - share * truth.count()) <= 1).all()


@pytest.mark.parametrize(
    ("mechanism", "drivers"), [("MCAR", set()), ("MAR", {"other"}), ("MNAR", {"own"}), ("label", {"outcome"})]
)
def test_each_mechanism_depends_on_its_driver_alone(mechanism, drivers):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(5000, 3)), columns=["a", "b", "y"])
    holed, truth, cells = hide(table, mechanism, 0.3, target="y", random_state=1)
    found = set()
    for own, other in ((0, 1), (1, 0)):
        candidates = {
            "own": truth.iloc[:, own],
            "other": holed.iloc[:, other],
            "hidden other": truth.iloc[:, other][cells[:, other]],
            "outcome": table["y"],
        }
        found |= {name for name, values in candidates.items() if values.corr(pd.Series(cells[:, own])) > 0.1}
    assert found == drivers


def test_a_seed_repeats_the_mask():
    first, again, other = (hide(patients(), "mar", random_state=seed).cells for seed in (1, 1, 2))
    assert (first == again).all() and (first != other).any()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"share": 20}, "0.2 for 20%"),
        ({"mechanism": "label"}, "needs a target"),
        ({"mechanism": "NMAR"}, "Unknown mechanism"),
        ({"target": "dead"}, "Did you mean 'died'"),
        ({"target": "name"}, "'name' cannot be used"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(InputError, match=message):
        hide(patients(), **options)


def test_panels_are_related_columns_hidden_together():
    rng = np.random.default_rng(0)
    factors = rng.normal(size=(500, 2))
    table = pd.DataFrame(factors[:, [0, 1] * 3] + 0.3 * rng.normal(size=(500, 6)))
    cells = hide(table, "panels", random_state=0).cells
    assert (cells == cells[:, [0, 1] * 3]).all() and (cells[:, 0] != cells[:, 1]).any()
    assert cells.mean() == pytest.approx(0.2)


def test_patterns_are_the_tables_own_and_the_default_where_it_has_them():
    rng = np.random.default_rng(0)
    whole = pd.DataFrame(rng.normal(size=(500, 4)))
    table = whole.copy()
    table.loc[:99, [0, 1]] = table.loc[100:129, 2] = np.nan
    cells = hide(table, "pattern", random_state=0).cells
    assert {tuple(np.flatnonzero(row)) for row in cells} == {(), (0, 1), (2,)}
    for tried, name in ((table, "pattern"), (whole, "MCAR")):
        comparison = qstat.compare_imputers(tried, methods=["KNNImputer"], n_repeats=1)
        assert comparison.settings["Hidden cells"].endswith(f"({name})")
