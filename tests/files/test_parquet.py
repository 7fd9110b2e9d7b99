import datetime
from decimal import Decimal

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from qstat.cli import main
from qstat.errors import QstatWarning
from qstat.tables.files import read_table

N = 60


def repeated(values, kind):
    return pa.array((values * N)[:N], kind)


@pytest.fixture
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = pa.table(
        {
            "id": pa.array(range(10**17, 10**17 + N)),
            "cost": repeated([Decimal("1.25"), None, Decimal("7.50"), Decimal("3.10")], pa.decimal128(7, 2)),
            "small": repeated([1, 20, None, 35, 7], pa.int8()),
            "single": repeated([32.8, None, 20.1], pa.float32()),
            "alive": repeated([True, None, False], pa.bool_()),
            "stage": pa.DictionaryArray.from_arrays(
                repeated([2, None, 0], pa.int8()), ["c", "b", "a"], ordered=True
            ),
            "tags": repeated([[("a", 1)], None], pa.map_(pa.string(), pa.int64())),
            "visits": repeated([[2**60 + 1, None], None, []], pa.list_(pa.int64())),
            "until": repeated([datetime.datetime(9999, 12, 31), None], pa.timestamp("us")),
        }
    ).replace_schema_metadata({"study": "A"})
    pq.write_table(table, "in.parquet", compression="zstd")
    return pq.read_table("in.parquet")


def test_the_schema_and_the_carried_columns_come_back(table):
    assert main(["impute", "in.parquet", "-o", "out.parquet"]) == 0
    out = pq.read_table("out.parquet")
    assert out.schema.equals(table.schema, check_metadata=True)
    assert pq.read_metadata("out.parquet").row_group(0).column(0).compression == "ZSTD"
    for name in table.column_names:
        if name in ("id", "tags", "visits", "until"):
            assert out[name].equals(table[name])
        else:
            assert out[name].null_count == 0
            assert out[name].filter(table[name].is_valid()).to_pylist() == table[name].drop_null().to_pylist()


@pytest.mark.parametrize("suffix", [".parquet", ".csv", ".xlsx", ".sav", ".dta"])
def test_the_long_format_holds_any_type(table, suffix):
    assert main(["impute", "in.parquet", "-o", f"out{suffix}", "--m", "2", "--seed", "0"]) == 0
    frame = read_table(f"out{suffix}").frame
    assert list(map(int, frame["id"])) == table["id"].to_pylist() * 3
    assert frame["cost"].isna().sum() == table["cost"].null_count


@pytest.mark.parametrize("store_schema", [False, True])
def test_sparks_timestamps_keep_far_years_and_nanoseconds(table, store_schema):
    fine = repeated([1_600_000_000_123_456_789], pa.timestamp("ns"))
    table = table.select(["small", "until"]).append_column("fine", fine)
    pq.write_table(table, "in.parquet", use_deprecated_int96_timestamps=True, store_schema=store_schema)
    source = read_table("in.parquet")
    source.write("out.parquet", source.frame.fillna({"small": 1}))
    assert pq.read_metadata("out.parquet").schema.column(1).physical_type == "INT96"
    assert pq.read_table("out.parquet", coerce_int96_timestamp_unit="us")["until"].equals(table["until"])
    assert pq.read_table("out.parquet")["fine"].equals(table["fine"])


def test_long_ids_reach_a_workbook_as_text(table):
    source = read_table("in.parquet")
    with pytest.warns(QstatWarning, match="'id'.*as text"):
        source.write("out.xlsx", source.frame)
    page = openpyxl.load_workbook("out.xlsx").active
    assert [cell.value for cell in page["A"][1:]] == list(map(str, table["id"].to_pylist()))
    assert page["D2"].value == 32.8


def test_a_type_that_cannot_hold_its_fills_is_widened_aloud(table):
    source = read_table("in.parquet")
    with pytest.warns(QstatWarning, match="'small' is written as double"):
        source.write(
            "out.parquet", source.frame.assign(small=source.frame["small"].astype("Float64").fillna(2.5))
        )
    assert pd.read_parquet("out.parquet", columns=["small"])["small"][:3].tolist() == [1, 20, 2.5]
