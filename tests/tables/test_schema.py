import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from polars.testing import assert_frame_equal as assert_polars_equal

from qstat.errors import InputError, QstatWarning
from qstat.tables import Schema, frame_from_codes
from tests.tables.support import fill_with_highest, through_json

NUMBERS, WORDS, FLAGS = [1, 5, 3, 1], ["a", "c", "b", "a"], [False, True, False, False]
PANDAS_TYPES = [
    *[(NUMBERS, t) for t in ("float64", "float32", "Int8", "UInt64", "Float32", "int16[pyarrow]", object)],
    *[(WORDS, t) for t in (object, "string", "category", pd.ArrowDtype(pa.string()))],
    *[(FLAGS, t) for t in ("boolean", "bool[pyarrow]", object)],
    (WORDS, pd.CategoricalDtype(["z", "b", "a", "c"], ordered=True)),
    (WORDS, pd.ArrowDtype(pa.dictionary(pa.int8(), pa.string()))),
    (NUMBERS, "category"),
    ([0, 1, 0, 0], "Int64"),
    (["1.5", "2.25", "1.75", "1.5"], object),
    (
        [Decimal("1.10"), Decimal("2.25"), Decimal("1.50"), Decimal("1.10")],
        pd.ArrowDtype(pa.decimal128(5, 2)),
    ),
    ([pd.Interval(0, 1), pd.Interval(1, 2), pd.Interval(0, 1), pd.Interval(0, 1)], "category"),
]


@pytest.mark.parametrize(("values", "dtype"), PANDAS_TYPES)
def test_pandas_types_come_back(values, dtype):
    index = pd.Index([9, 3, 3, 1, 0], name="row")
    table = pd.DataFrame({"x": pd.Series([*values, None], index, dtype), "y": np.arange(5.0)})
    before = table.copy()
    result = fill_with_highest(table, through_json(Schema.infer(table)))
    pd.testing.assert_frame_equal(result, before.assign(x=pd.Series([*values, values[1]], index, dtype)))
    result.iloc[0, 1] = 99
    pd.testing.assert_frame_equal(table, before)


@pytest.mark.parametrize(
    ("values", "dtype"),
    [
        *[(NUMBERS, t) for t in (pl.Float64, pl.Float32, pl.Int8, pl.UInt32, pl.Decimal(5, 2))],
        *[(WORDS, t) for t in (pl.String, pl.Categorical, pl.Enum(["z", "b", "a", "c"]))],
        (FLAGS, pl.Boolean),
        ([0, 1, 0, 0], pl.Int64),
    ],
)
def test_polars_types_come_back(values, dtype):
    table = pl.DataFrame({"x": pl.Series([*values, None], dtype=dtype), "y": np.arange(5.0)})
    expected = table.with_columns(x=pl.Series([*values, values[1]], dtype=dtype))
    assert_polars_equal(fill_with_highest(table), expected)
    assert table["x"].null_count() == 1
    if dtype != pl.Decimal:
        new = pl.DataFrame({"x": [None], "y": [4.0]})
        assert_polars_equal(fill_with_highest(new, Schema.infer(table)), expected[4:])


@pytest.mark.parametrize("dtype", [np.float64, np.float32, object])
def test_arrays_come_back(dtype):
    table = np.array([[1, 2.5], [np.nan, 3.5], [4, np.nan], [2, 1]], dtype=dtype)
    result = fill_with_highest(table)
    assert result.dtype == dtype
    assert result.tolist() == [[1, 2.5], [4, 3.5], [4, 3.5], [2, 1]]
    assert np.isnan(table[1, 0])


def test_a_list_may_mix_text_and_numbers():
    rows = [["a", 1.5], ["b", np.nan], [None, 2.5], ["a", 2.0]]
    assert fill_with_highest(rows).tolist() == [["a", 1.5], ["b", 2.5], ["b", 2.5], ["a", 2.0]]


@pytest.mark.parametrize(
    ("name", "values", "role"),
    [
        ("a", range(40), "number"),
        ("lipid", range(40), "number"),
        ("RecordID", range(40), "id"),
        ("sample_id", range(40), "id"),
        ("patient_id", [i // 4 for i in range(40)], "id"),
        ("site_id", ["a", "b", "c", "d"] * 10, "category"),
        ("sex", [1, 2] * 20, "category"),
        ("code", [f"P{i}" for i in range(40)], "id"),
        ("code", [f"{i:05}" for i in range(40)], "id"),
        ("stage", ["1", "2", "3", "3a"] * 10, "category"),
        ("band", ["<5", "5-10", ">10", ">10"] * 10, "category"),
        ("note", ["none"] * 36 + [f"fell at home on day {i}" for i in range(4)], "text"),
        ("seen", ["2020-01-05", "2020-02-01"] * 20, "date"),
        ("seen", ["5 Jan 2020", "01FEB2020"] * 20, "date"),
        ("seen", pd.date_range("2020", periods=40), "date"),
        ("seen", [datetime.date(2020, 1, 1)] * 40, "date"),
        ("nothing", [None] * 40, "blank"),
        ("lists", [[1], [2]] * 20, "other"),
        ("constant", [7.5] * 40, "number"),
    ],
)
def test_roles(name, values, role):
    table = pd.DataFrame({name: values})
    schema = Schema.infer(table)
    assert schema.roles.loc[name, "role"] == role
    assert Schema.infer(table.sample(frac=1, random_state=0)) == schema
    assert schema.columns[0].is_modelled or not schema.columns[0].levels


@pytest.mark.parametrize("values", [["1.5", "2", "low", "3"], [1, 2.5, "low", 4]])
def test_a_stray_among_numbers_is_named(values):
    with pytest.raises(InputError, match=r"'crp'.*row 3.*'low'.*na="):
        Schema.infer(pd.DataFrame({"crp": values}))


def test_options_override_roles():
    table = pd.DataFrame({"a": [1, 2, 3, 3], "b": [1, 2, 3, 4], "c": [0.5, 1, 2, 3], "d": 1})
    a, b, c, d = Schema.infer(
        table, categorical="a", bounds={"b": (-0.5, 9.5), "c": (0, None)}, exclude=["d"]
    ).columns
    assert (a.levels, b.low, b.high, c.low, c.high, d.role) == ((1, 2, 3), 0, 9, 0, 3, "excluded")
    with pytest.raises(InputError, match="Unknown column 'e'"):
        Schema.infer(table, exclude=["e"])
    with pytest.raises(InputError, match="no whole number"):
        Schema.infer(table, bounds={"a": (0.2, 0.8)})


@pytest.mark.parametrize("form", [dict, pd.DataFrame, lambda flags: np.column_stack(list(flags.values()))])
def test_where_takes_names_or_the_tables_shape(form):
    table = pd.DataFrame({"a": [1.5, None, None, 2], "b": [None, 1.5, 2, 3]})
    result = fill_with_highest(table, where=form({"a": [True, False, True, True], "b": [True] * 4}))
    assert np.argwhere(result.isna()).tolist() == [[1, 0]]


def test_blank_columns_of_a_new_row_get_the_training_types():
    table = pd.DataFrame({"n": NUMBERS, "f": FLAGS, "s": WORDS, "x": np.float32([1, 2.5, 3, 1])})
    table["c"] = pd.Categorical(WORDS, ["z", "c", "b", "a"], ordered=True)
    schema = through_json(Schema.infer(table))
    for new in (pd.DataFrame([dict.fromkeys(table)]), pd.DataFrame(columns=table.columns)):
        pd.testing.assert_series_equal(fill_with_highest(new, schema).dtypes, table.dtypes)
    assert fill_with_highest(table[:1].map(lambda _: np.nan), schema).iloc[0].tolist() == [
        5,
        True,
        "c",
        3,
        "a",
    ]


def test_a_new_table_with_narrower_types_is_widened():
    schema = Schema.infer(pd.DataFrame({"x": [1.5, 2.5, 2], "s": WORDS[:2] + WORDS[:1]}))
    new = pd.DataFrame({"x": pd.array([1, None]), "s": pd.Categorical(["a", None])})
    assert fill_with_highest(new, schema).to_numpy().tolist() == [[1, "a"], [2.5, "c"]]
    new = pl.DataFrame({"x": [1, None], "s": pl.Series(["a", None], dtype=pl.Enum(["a"]))})
    assert fill_with_highest(new, schema).rows() == [(1, "a"), (2.5, "c")]


def test_unseen_levels_give_one_warning():
    schema = Schema.infer(pd.DataFrame({"s": WORDS, "t": [0, 1, 0, 1]}))
    with pytest.warns(QstatWarning, match="'X' in 's'") as caught:
        matrix = schema.encode(pd.DataFrame({"t": ["1", "2"], "s": ["X", "b"]}))
    assert len(caught) == 1
    assert matrix.tolist() == [[-1, 1], [1, -1]]


def test_unusual_names_survive_the_state():
    names = [
        1,
        2.5,
        ("a", 1),
        pd.Timestamp("2020-01-02"),
        pd.Period("2020Q1"),
        b"x",
        datetime.date(2020, 1, 1),
    ]
    schema = Schema.infer(pd.DataFrame(np.eye(7), columns=pd.Index(names, tupleize_cols=False)))
    assert [column.name for column in through_json(schema).columns] == names


def test_limits():
    with pytest.raises(InputError, match="limit is 1,000 modelled"):
        Schema.infer(np.zeros((2, 1001)))
    with pytest.raises(InputError, match="'zip' has 1,001 levels"):
        Schema.infer(pd.DataFrame({"zip": [f"z{i}" for i in range(1001)] * 3}))


def test_a_coded_matrix_gets_the_roles_of_the_same_frame():
    nan = np.nan
    matrix = np.array([[1.5, 0, 1, 0, 9], [nan, 1, 0, 1, nan], [2.5, nan, nan, nan, 9], [2, 1, 0, 0, 9]])
    labels = [None, ["lo", "hi"], ["y", "x"], None, None]
    frame = frame_from_codes(matrix, list("abcde"), ["number", "ordered", "text", "boolean", "date"], labels)
    assert [c.levels for c in Schema.infer(frame).columns] == [
        (),
        ("lo", "hi"),
        ("x", "y"),
        (False, True),
        (),
    ]
    with pytest.warns(QstatWarning, match="1 in 'e'"):
        filled = fill_with_highest(frame)
    assert filled.iloc[1:3, :4].to_numpy().tolist() == [[2.5, "hi", "y", True]] * 2


@pytest.mark.parametrize("name", ["Patient Code", "nhs_number", "email", "MRN_hash", "policyholder", "phone"])
@pytest.mark.parametrize("spell", [int, "P{}".format])
def test_a_persons_key_is_an_id_even_if_it_repeats_over_visits(name, spell):
    table = pd.DataFrame({name: [spell(100 + visit // 5) for visit in range(300)]})
    assert Schema.infer(table).columns[0].role == "id"


def test_long_numbers_are_ids_only_if_they_have_one_length_and_never_repeat():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"contact": rng.integers(10**9, 10**10, 300), "assets": rng.integers(10**8, 10**11, 300)}
    )
    table["phone"] = rng.choice(["mobile", "landline", "none"], 300)
    assert [column.role for column in Schema.infer(table).columns] == ["id", "number", "category"]


def test_codes_are_filled_only_if_na_names_them():
    table = pd.DataFrame({"x": [1.5, 2, 3, 8, 9, None], "y": [1, 9, 8, 2, 3, 4]})
    table.attrs["missing_codes"] = {"x": [8, 9]}
    schema = through_json(Schema.infer(table, na={"x": ["9"]}))
    table.attrs.clear()
    assert np.isnan(schema.encode(table)).sum(axis=0).tolist() == [3, 0]
    assert fill_with_highest(table, schema).to_dict("list") == {
        "x": [1.5, 2, 3, 8, 3, 3],
        "y": [1, 9, 8, 2, 3, 4],
    }
