import openpyxl
import pandas as pd
import pyreadstat
import pytest
from pandas.testing import assert_frame_equal

from qstat.errors import InputError, QstatWarning
from qstat.tables import Schema
from qstat.tables.files import read_table

CLEAN = "id,x,answer\n00123,1.50,None\n00124,,=1+1\n00125,2.25,NA\n"
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "in.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_table(tmp_path / "in.csv", **options)

    return read


def filled(source):
    return source.frame.fillna({"x": 1.98765, "answer": "None"})


@pytest.mark.filterwarnings("ignore:The header")
@pytest.mark.parametrize(
    "text",
    [
        EUROPEAN,
        CLEAN.replace(",", "\t"),
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "\n" + CLEAN.replace("\n", "\n\n,,\n"),
        CLEAN.replace(",", " , "),
        "Clinic export\n\n" + CLEAN,
        "Clinic export;;\n" + EUROPEAN,
        *[CLEAN.replace(",,", f",{code},") for code in ("NA", "NaN", "N/A", "NULL", ".", "-999.0")],
    ],
)
def test_spellings_give_the_clean_table(read, text):
    assert_frame_equal(read(text, na=[-999]).frame, read(CLEAN).frame)


@pytest.mark.parametrize(("text", "gap", "fill"), [(CLEAN, ",,", ",1.99,"), (EUROPEAN, ";;", ";1,99;")])
def test_cells_are_written_as_typed(read, tmp_path, text, gap, fill):
    source = read(text)
    source.write(tmp_path / "out.csv", filled(source))
    assert (tmp_path / "out.csv").read_text() == text.replace(gap, fill).replace("NA", "None")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a;b\n1,234;2\n2,500;3\n", "decimal or thousands"),
        ("a;b\n1,5;2.5\n", "mixes decimal marks"),
        (CLEAN + "00126,1\n", "Line 5.*fewer cells"),
        (CLEAN + "00126,1,5,None\n", "Line 5.*column 4"),
        (CLEAN + "Total,3.75,\n", "Line 5.*summary"),
        ("1.5,2\n3,4\n", "needs a header"),
        ("a,a\n1,2\n", "both named 'a'"),
        ("a,b\né,2\n".encode("cp1252"), "--encoding"),
        ("", "empty"),
    ],
)
def test_doubtful_files_name_the_cause(read, text, message):
    with pytest.raises(InputError, match=message):
        Schema.infer(read(text).frame)


def test_near_twins_are_reported(read):
    with pytest.warns(QstatWarning, match="'Yes' and 'yes'"):
        read("a,b\nYes,1\nyes,2\n")


@pytest.mark.parametrize("suffix", [".xlsx", ".parquet", ".tsv"])
def test_round_trips(read, tmp_path, suffix):
    source = read(CLEAN)
    source.write(tmp_path / f"a{suffix}", source.frame)
    again = read_table(tmp_path / f"a{suffix}")
    again.write(tmp_path / f"b{suffix}", filled(again), match_decimals=False)
    assert_frame_equal(read_table(tmp_path / f"b{suffix}").frame, filled(source))
    if suffix == ".xlsx":
        cell = openpyxl.load_workbook(tmp_path / "b.xlsx").active["C3"]
        assert (cell.value, cell.data_type) == ("=1+1", "s")


@pytest.mark.parametrize(("suffix", "writer"), [("sav", "sav"), ("dta", "dta"), ("xpt", "xport")])
def test_statistical_formats(read, tmp_path, suffix, writer):
    frame, path = read(CLEAN).frame, tmp_path / f"t.{suffix}"
    getattr(pyreadstat, f"write_{writer}")(frame.fillna({"answer": ""}), str(path))
    assert_frame_equal(read_table(path).frame, frame, check_dtype=False)


def test_the_input_survives_and_nothing_is_half_written(read, tmp_path, monkeypatch):
    source = read(CLEAN)
    with pytest.raises(InputError, match="is the input"):
        source.write(source.path, filled(source))

    def interrupted(self, path, **options):
        path.write_text("half")
        raise KeyboardInterrupt

    monkeypatch.setattr(pd.DataFrame, "to_csv", interrupted)
    with pytest.raises(KeyboardInterrupt):
        source.write(tmp_path / "out.csv", filled(source))
    assert [path.read_text() for path in tmp_path.iterdir()] == [CLEAN]


@pytest.fixture
def read_sheet(tmp_path):
    def read_sheet(rows, merge=None, **options):
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        if merge:
            book.active.merge_cells(merge)
        book.save(tmp_path / "in.xlsx")
        return read_table(tmp_path / "in.xlsx", **options)

    return read_sheet


def test_decimal_commas_in_a_sheets_text_stand_beside_its_real_numbers(read_sheet, tmp_path):
    source = read_sheet([["x", "y"], ["24,1", 1.234], ["1.234,5", 2], [3.125, None]])
    assert_frame_equal(source.frame, pd.DataFrame({"x": [24.1, 1234.5, 3.125], "y": [1.234, 2, None]}))
    source.write(tmp_path / "out.csv", source.frame.fillna(1.5))
    assert (tmp_path / "out.csv").read_text() == "x;y\n24,1;1,234\n1.234,5;2\n3,125;1,500\n"


def test_a_sheets_doubtful_mark_is_asked_for(read_sheet):
    rows = [["x", "y"], ["1,234", 0.5], ["2,500", 1.5]]
    with pytest.raises(InputError, match="decimal or thousands"):
        read_sheet(rows)
    assert read_sheet(rows, decimal=",").frame.to_numpy().tolist() == [[1.234, 0.5], [2.5, 1.5]]
    assert read_sheet(rows, decimal=".").frame.to_numpy().tolist() == [[1234, 0.5], [2500, 1.5]]


def test_a_cell_merged_down_holds_for_each_of_its_rows(read_sheet):
    rows = [["site", "x"], ["north", 1], [None, 2], [None, 3], ["south", 4]]
    assert read_sheet(rows, "A2:A3").frame["site"].fillna("").tolist() == ["north", "north", "", "south"]


def test_a_sheet_of_notes_points_to_the_option(read_sheet):
    with pytest.raises(InputError, match="--sheet"):
        read_sheet([["About this export"], ["Made from the clinic's records"]])


@pytest.mark.parametrize("cell", ["{}.5 kg", "{}%", "${}", "{}mmol/L"])
def test_units_in_cells_are_reported(read, cell):
    with pytest.warns(QstatWarning, match="'x' has units"):
        read("id,x\n" + "".join(f"{i}A,{cell.format(i)}\n" for i in range(12)))


@pytest.mark.filterwarnings("error")
def test_doses_and_codes_are_no_units(read):
    source = read("bed,dose\n" + "".join(f"{i}A,{i % 3}0 mg\n" for i in range(12)))
    assert source.frame["dose"].nunique() == 3


def test_a_formula_that_never_ran_is_not_taken_for_a_blank(tmp_path):
    book = pytest.importorskip("openpyxl", reason="workbooks need the files extra").Workbook()
    for row in (["kg", "lb"], [70, 154], [80, "=A3*2.2"]):
        book.active.append(row)
    book.save(tmp_path / "weights.xlsx")
    with pytest.raises(InputError, match=r"cell B3 .* no stored value"):
        read_table(tmp_path / "weights.xlsx")
