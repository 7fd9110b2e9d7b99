"""Units, limits, durations and empty text, in each kind of table."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from qstat.errors import InputError
from qstat.tables import Schema
from tests.tables.support import fill_with_highest, through_json

pytestmark = pytest.mark.filterwarnings("ignore::qstat.errors.QstatWarning")
KINDS = {
    "pandas": (lambda cells: pd.DataFrame({"x": cells}), lambda table: table["x"].tolist()),
    "objects": (lambda cells: pd.DataFrame({"x": cells}, dtype=object), lambda table: table["x"].tolist()),
    "arrow": (
        lambda cells: pl.DataFrame({"x": cells}).to_pandas(use_pyarrow_extension_array=True),
        lambda table: table["x"].tolist(),
    ),
    "polars": (lambda cells: pl.DataFrame({"x": cells}), lambda table: table["x"].to_list()),
    "records": (lambda cells: [{"x": cell} for cell in cells], lambda table: [row["x"] for row in table]),
}
each_kind = pytest.mark.parametrize(("make", "cells_of"), KINDS.values(), ids=KINDS)


@each_kind
@pytest.mark.parametrize("form", ["{}%", "{}.5 kg", "${}.25", "{},5 mmol/L", "-{} °C"])
def test_fills_have_the_columns_unit(make, cells_of, form):
    cells = [form.format(size) for size in range(40, 70)]
    table = make([*cells, None])
    schema = through_json(Schema.infer(table))
    assert abs(schema.encode(table)[0, 0]) // 1 == 40
    assert cells_of(fill_with_highest(table, schema)) == [*cells, cells[0 if form[0] == "-" else -1]]


@each_kind
def test_empty_text_is_blank(make, cells_of):
    assert cells_of(fill_with_highest(make(["a", "", " ", "b", "a", None]))) == list("abbbab")


@each_kind
def test_durations_are_days(make, cells_of):
    spans = [datetime.timedelta(hours=hours) for hours in (36, 12, 60, 48)]
    table = make([*spans, None])
    schema = through_json(Schema.infer(table))
    np.testing.assert_array_equal(schema.encode(table).ravel(), [1.5, 0.5, 2.5, 2, np.nan])
    assert cells_of(fill_with_highest(table, schema)) == [*spans, spans[2]]
    assert cells_of(fill_with_highest(make([None]), schema)) == [spans[2]]


@each_kind
def test_limits_stay_as_typed_unless_the_column_is_censored(make, cells_of):
    cells = ["4.1", "<0.1", "2.5", ">1,000", "≤0.2", "< 0,3", ">= 50", None]
    table = make(cells)
    schema = through_json(Schema.infer(table))
    assert np.isnan(schema.encode(table)).sum() == 6
    rows, columns, low, high = (part.tolist() for part in schema.limits(table))
    assert (rows, columns) == ([1, 3, 4, 5, 6], [0] * 5)
    assert (low, high) == ([0, 1000, 0, 0, 50], [0.1, np.inf, 0.2, 0.3, np.inf])
    assert list(map(str, cells_of(fill_with_highest(table, schema)))) == [*cells[:-1], "1000.0"]
    schema = through_json(Schema.infer(table, censored=["x"], bounds={"x": (0.01, 2000)}))
    assert schema.limits(table).low.tolist()[:2] == [0.01, 1000]
    filled = schema.restore(table, [np.arange(6.0)], schema.mask(table))
    assert cells_of(filled) == [4.1, 0, 2.5, 1, 2, 3, 4, 5]


def test_a_censored_column_keeps_the_cells_that_are_not_filled():
    table = pd.DataFrame({"x": ["4.1", "<0.1", "2.5", "<0.1", "?"]})
    filled = fill_with_highest(table, Schema.infer(table, censored="x"), {"x": [1, 1, 1, 0, 1]})
    assert filled["x"].tolist() == [4.1, 4.1, 2.5, "<0.1", "?"]


PATIENTS = pd.DataFrame(
    {
        "id": list("abcd"),
        "age": [61, 47, 80, 55],
        "bmi": [22.5, 31, 27, 24],
        "sex": list("fmff"),
        "ill": [True, False] * 2,
    }
)


def test_a_dict_comes_back_as_a_dict_of_plain_values():
    patient = {"bmi": 25.5, "sex": None}
    filled = fill_with_highest(patient, Schema.infer(PATIENTS))
    assert filled == {"bmi": 25.5, "sex": "m", "age": 80, "ill": True}
    assert list(map(type, filled.values())) == [float, str, int, bool]
    assert patient == {"bmi": 25.5, "sex": None}
    assert fill_with_highest([], Schema.infer(PATIENTS)) == []


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ({"agee": 50}, "Did you mean 'age'"),
        ({"age": [50, 60]}, "A dict is one row"),
        ([{"age": 50}, 7], "Row 2 is int"),
        ([{}, {"age": "old"}], "'age'.*row 2 has 'old'"),
        ({"age": np.inf}, "infinity"),
    ],
)
def test_bad_records_are_named(rows, message):
    with pytest.raises(InputError, match=message):
        Schema.infer(PATIENTS).encode(rows)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    st.lists(
        st.fixed_dictionaries(
            {},
            optional={
                "age": st.sampled_from([None, 50, 47, 999, "52", np.nan, np.int64(3), "<18", ""]),
                "bmi": st.sampled_from([None, 20.5, 120.0, "?"]),
                "sex": st.sampled_from([None, "f", "m", "x", " "]),
                "ill": st.sampled_from([None, True, False, 1]),
            },
        ),
        min_size=1,
        max_size=3,
    )
)
def test_records_are_read_as_a_frame_is(records):
    schema = Schema.infer(PATIENTS, na={"age": [47]})
    expected = schema.read(pd.DataFrame(records, columns=PATIENTS.columns, dtype=object))
    np.testing.assert_equal(tuple(schema.read(records)), tuple(expected))
