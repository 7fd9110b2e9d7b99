import csv
import gzip
import io

import openpyxl
import pyreadstat
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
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
        (CLEAN + "00126,None\n", "Line 5.*fewer cells.*'x'"),
        (CLEAN + "00126,1", "Line 5.*cut short"),
        (CLEAN + "00126,1,5,None\n", "Line 5.*column 4"),
        (CLEAN + "id,x,answer\n00126,1,None\n", "Line 5.*repeats the header"),
        ("1.5,2\n3,4\n", "needs a header"),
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

    def interrupted(*_):
        yield b"half"
        raise KeyboardInterrupt

    monkeypatch.setattr("qstat.tables.files.delimited.spliced", interrupted)
    with pytest.raises(KeyboardInterrupt):
        source.write(tmp_path / "out.csv", filled(source))
    assert [path.read_text() for path in tmp_path.iterdir()] == [CLEAN]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffville,x\r\nÅrhus,1.5\r\nZürich,§\r\n",
        "ville, x\r Århus, 1.5\r Zürich, §",
        '"","note","x"\n"1","a, b\r\nc",1.5\n"2","5\'10"" tall",§\n',
        "note\tx\t\n5'10\" tall\t1.5\t\nok\t§\t\n",
        "id,Complete?,Complete?,x\nA,no,yes,1.5\nB,no,no,§\n",
        "id,Labs,\n,x,y\nA,1.5,3\nB,§,4\n",
    ],
)
def test_only_the_filled_cell_changes(read, tmp_path, text):
    source = read(text.replace("§", ""))
    source.write(tmp_path / "out.csv", source.frame.fillna({"x": 2.04}))
    assert (tmp_path / "out.csv").read_bytes() == text.replace("§", "2.0").encode()


@pytest.mark.filterwarnings("ignore:Column")
@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.text('ab ,;"\n\r', max_size=6), min_size=4, max_size=4), st.sampled_from(",;\t"))
def test_quoted_cells_end_where_the_csv_module_ends_them(tmp_path_factory, notes, sep):
    folder, text = tmp_path_factory.mktemp("quotes"), io.StringIO()
    rows = [[i, f"<{note}>", "" if i % 2 else i, i, i] for i, note in enumerate(notes)]
    csv.writer(text, delimiter=sep).writerows([["id", "note", "x", "y", "z"], *rows])
    (folder / "in.csv").write_bytes(text.getvalue().encode())
    source = read_table(folder / "in.csv")
    source.write(folder / "out.csv", source.frame.fillna({"x": 7}))
    with (folder / "out.csv").open(newline="") as file:
        written = list(csv.reader(file, delimiter=sep))[1:]
    assert written == [[str(7 if cell == "" else cell) for cell in row] for row in rows]
    assert source.frame["note"].tolist() == [row[1] for row in rows]


def test_packed_text(tmp_path):
    (tmp_path / "in.csv.gz").write_bytes(gzip.compress(EUROPEAN.encode()))
    source = read_table(tmp_path / "in.csv.gz")
    source.write(tmp_path / "out.csv.gz", source.frame.fillna({"x": 2.0}))
    assert gzip.decompress((tmp_path / "out.csv.gz").read_bytes()).decode() == EUROPEAN.replace(
        ";;", ";2,00;"
    )
    (tmp_path / "in.csv.gz").write_bytes(gzip.compress(EUROPEAN.encode())[:-12])
    with pytest.raises(InputError, match="ended before"):
        read_table(tmp_path / "in.csv.gz")


@pytest.mark.parametrize("wrong", [None, "cp1252", "latin-1"])
def test_the_advice_on_encodings_works(read, wrong):
    with pytest.raises(InputError, match="--encoding utf-16"):
        read(CLEAN.encode("utf-16"), encoding=wrong)
    assert_frame_equal(read(CLEAN.encode("utf-16"), encoding="utf-16").frame, read(CLEAN).frame)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ("83 072 58 110", [83, 72, 58, 110]),
        ("02139 10001 94110", ["02139", "10001", "94110"]),
        ("008.45 401.9", ["008.45", "401.9"]),
        ("123456789012345678 123456789012345679", ["123456789012345678", "123456789012345679"]),
        ("TRUE FALSE", ["TRUE", "FALSE"]),
    ],
)
def test_codes_stay_text_but_one_padded_number_is_a_number(read, cells, expected):
    assert read("k,x\n" + "".join(f"a,{cell}\n" for cell in cells.split())).frame["x"].tolist() == expected


def test_a_fill_with_a_unit_takes_the_files_decimal_mark(read, tmp_path):
    source = read("id;w\nA;61,5 kg\nB;\nC;1,234 kg\n")
    assert source.frame["w"].dropna().tolist() == ["61.5 kg", "1.234 kg"]
    source.write(tmp_path / "out.csv", source.frame.fillna("70.5 kg"))
    assert (tmp_path / "out.csv").read_text() == "id;w\nA;61,5 kg\nB;70,5 kg\nC;1,234 kg\n"


def test_a_saved_models_code_is_not_rounded(read, tmp_path):
    source = read("id,x\nA,\n")
    source.write(tmp_path / "out.csv", source.frame.fillna(12345.67), match_decimals=False)
    assert (tmp_path / "out.csv").read_text() == "id,x\nA,12345.67\n"


def test_a_filled_table_is_matched_by_its_rows(read, tmp_path):
    source = read(CLEAN)
    source.write(tmp_path / "out.csv", filled(source)[::-1])
    assert "00124,1.99," in (tmp_path / "out.csv").read_text()
    with pytest.raises(InputError, match="3 rows, and the filled table 2"):
        source.write(tmp_path / "out.csv", filled(source)[:2])
