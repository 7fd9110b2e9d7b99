import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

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
