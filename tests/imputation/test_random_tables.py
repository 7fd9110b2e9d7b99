import warnings

import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st

import qstat
from qstat.imputation.options import METHODS

KINDS = {
    "normal": lambda rng, base: pd.Series(rng.normal(size=len(base)), dtype="float32"),
    "collinear": lambda rng, base: pd.Series(3 * base),
    "constant": lambda rng, base: pd.Series(0 * base + 2.5),
    "count": lambda rng, base: pd.Series(rng.poisson(3, len(base)), dtype="Int16"),
    "flag": lambda rng, base: pd.Series(base > 0, dtype="boolean"),
    "text": lambda rng, base: pd.Series(rng.choice(list("abc"), len(base))),
    "ordered": lambda rng, base: pd.Series(pd.cut(base, [-9, -1, 0, 1, 9])),
    "date": lambda rng, base: pd.Series(pd.date_range("2020", periods=len(base))),
}


@settings(derandomize=True, deadline=None, max_examples=120)
@given(
    n_rows=st.sampled_from([1, 2, 3, 7, 40]),
    kinds=st.lists(st.sampled_from(list(KINDS)), max_size=25),
    missing=st.sampled_from([0, 0.2, 0.6, 0.95]),
    method=st.sampled_from(METHODS),
    seed=st.integers(0, 1000),
)
def test_any_table_comes_back_whole(n_rows, kinds, missing, method, seed):
    rng = np.random.default_rng(seed)
    base = rng.normal(size=n_rows)
    columns = {f"{k}{j}": KINDS[k](rng, base).mask(rng.random(n_rows) < missing) for j, k in enumerate(kinds)}
    table = pd.DataFrame({"base": base, **columns})
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        filled = qstat.impute(table, method, random_state=seed, n_jobs=1)
    assert filled.dtypes.to_dict() == table.dtypes.to_dict()
    assert filled.shape == table.shape
    for name, column in table.items():
        seen, result = column.dropna(), filled[name]
        pd.testing.assert_series_equal(result[seen.index], seen)
        if result.isna().any():
            assert any(repr(name) in str(warning.message) for warning in caught)
        elif column.dtype.kind in "fi":
            # A formula may take a fill out of the observed range.
            assert "collinear" in kinds or result.between(seen.min(), seen.max()).all()
        else:
            assert set(result) == set(seen)
