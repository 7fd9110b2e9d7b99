import numpy as np
import pandas as pd
import polars as pl
import pytest

from qstat.errors import InputError
from qstat.tables import column_keys, column_times


def test_a_key_depends_on_the_value_alone():
    expected = column_keys(pd.DataFrame({"p": ["7", "12", None, "7"]}), "p")
    assert expected[0] == expected[3] != expected[1] and expected[2] == -1
    for table, name in [
        (pd.DataFrame({"p": [7, 12, np.nan, 7]}), "p"),
        (pd.DataFrame({"p": pd.Categorical([7, 12, None, 7], [12, 3, 7])}), "p"),
        (pl.DataFrame({"p": [7, 12, None, 7]}), "p"),
        (pl.DataFrame({"p": [7.0, 12.0, np.nan, 7.0]}), "p"),
        (np.array([[7, 12, np.nan, 7]]).T, 0),
    ]:
        assert column_keys(table, name).tolist() == expected.tolist()


def test_ids_too_long_for_a_double_stay_apart():
    ids = {"p": [10**17 + i for i in range(60)]}
    assert len({*column_keys(pd.DataFrame(ids), "p"), *column_keys(pl.DataFrame(ids), "p")}) == 60


def test_dates_are_days():
    text = pd.DataFrame({"t": ["1970-01-11", None, "1971-01-01"]})
    typed = text.astype("datetime64[ms]")
    for table in (text, typed, pl.from_pandas(typed).cast(pl.Date)):
        np.testing.assert_array_equal(column_times(table, "t"), [10, np.nan, 365])


@pytest.mark.parametrize(
    ("cells", "days"),
    [
        ([19700111, 19710101], [10, 365]),
        (["11/01/1970", "31/12/1970"], [10, 364]),
        (["01/11/1970", "12/31/1970"], [10, 364]),
        (["1970-02", "?"], [31, np.nan]),
        (["Week 2", "Week 12"], [2, 12]),
        (pd.to_timedelta([12, 48], "h"), [0.5, 2]),
    ],
)
def test_times_in_other_forms(cells, days):
    np.testing.assert_array_equal(column_times(pd.DataFrame({"t": cells}), "t"), days)


@pytest.mark.parametrize(
    ("cells", "message"),
    [(["03/04/2020", "05/06/2020"], "day or the month"), (["3", "late"], "'late' in row 2")],
)
def test_unclear_times_are_refused(cells, message):
    with pytest.raises(InputError, match=message):
        column_times(pd.DataFrame({"t": cells}), "t")
