import datetime
import re
from zipfile import ZipFile

import openpyxl
import pandas as pd
import pytest
import xlsxwriter
import xlwt
from pandas.testing import assert_frame_equal

from qstat.errors import InputError, QstatWarning
from qstat.tables.files import read_table, write_table

pytestmark = pytest.mark.filterwarnings("ignore:Of the sheets")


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


def test_a_formula_that_never_ran_is_not_taken_for_a_blank(tmp_path):
    book = pytest.importorskip("openpyxl", reason="workbooks need the files extra").Workbook()
    for row in (["kg", "lb"], [70, 154], [80, "=A3*2.2"]):
        book.active.append(row)
    book.save(tmp_path / "weights.xlsx")
    with pytest.raises(InputError, match=r"cell B3 .* no stored value"):
        read_table(tmp_path / "weights.xlsx")


def parts(path):
    with ZipFile(path) as book:
        return {name: book.read(name) for name in book.namelist()}


def edit_sheet(path, change):
    content = parts(path)
    content["xl/worksheets/sheet1.xml"] = change(content["xl/worksheets/sheet1.xml"].decode()).encode()
    with ZipFile(path, "w") as book:
        for name, data in content.items():
            book.writestr(name, data)


def fill(path, values, name="out.xlsx"):
    source = read_table(path)
    source.write(path.with_name(name), source.frame.fillna(values))
    return path.with_name(name)


@pytest.fixture
def rich(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "in.xlsx") as book:
        page, percent = book.add_worksheet("Data"), book.add_format({"num_format": "0%"})
        page.write_row(0, 0, ["id", "ef", "alive", "note", "twice"])
        for i in range(1, 5):
            page.write(i, 0, f"P{i}")
            page.write_formula(i, 4, f"=2*{i}", None, 2 * i)
        for i, ef in ((1, 0.55), (3, 0.41)):
            page.write(i, 1, ef, percent)
            page.write(i, 2, i == 1)
            page.write_string(i, 3, "=1+1")
        page.write_blank(4, 1, None, book.add_format({"num_format": "0.000"}))
        page.write_comment("A2", "moved away")
        chart = book.add_chart({"type": "line"})
        chart.add_series({"values": "=Data!$B$2:$B$5"})
        page.insert_chart("H2", chart)
        book.add_worksheet("Codebook").write("A1", "ef: ejection fraction")
    return tmp_path / "in.xlsx"


@pytest.mark.parametrize("suffix", [".xlsx", ".xlsm"])
def test_a_workbook_comes_back_as_the_same_workbook(rich, suffix):
    rich = rich.rename(rich.with_suffix(suffix))
    out = fill(rich, {"ef": 0.4812, "alive": False, "note": "=1+1"}, f"out{suffix}")
    before, after = parts(rich), parts(out)
    assert {name for name in before if before[name] != after[name]} <= {
        "xl/worksheets/sheet1.xml",
        "xl/workbook.xml",
    }
    page = openpyxl.load_workbook(out)["Data"]
    assert [(cell.value, cell.data_type) for cell in page[3]][1:] == [
        (0.48, "n"), (False, "b"), ("=1+1", "s"), ("=2*2", "f")
    ]  # fmt: skip
    assert [cell.number_format for cell in page["B"][1:]] == ["0%", "0%", "0%", "0.000"]
    assert read_table(out).frame["twice"].tolist() == [2, 4, 6, 8]


@pytest.mark.parametrize(
    "change",
    [
        lambda xml: re.sub(r"<(/?)(?=[a-z])", r"<\1x:", xml).replace("xmlns=", "xmlns:x="),
        lambda xml: re.sub(r' r="([A-D][12]|\d)"', "", xml),
        lambda xml: re.sub(r'<c (r="\w+") ([^>/]+)', r"<c \2 \1", xml),
    ],
    ids=["prefixed", "no addresses", "address last"],
)
def test_sheets_as_other_programs_spell_them(rich, change):
    expected = read_table(fill(rich, {"ef": 0.5}, "plain.xlsx")).frame
    edit_sheet(rich, change)
    assert_frame_equal(read_table(fill(rich, {"ef": 0.5})).frame, expected)


def test_error_cells_are_blank_and_the_formulas_below_survive_their_fill(read_sheet):
    path = read_sheet([["w", "x", "site"], [0, 71, "#REF!"], [2, 72, "north"], [4, 73, "north"]]).path
    cells = {
        71: ' t="e"><f t="shared" ref="B2:B4" si="0">1/A2</f><v>#DIV/0!</v>',
        72: '><f t="shared" si="0"/><v>0.5</v>',
        73: '><f t="shared" si="0"/><v>0.25</v>',
    }
    edit_sheet(path, lambda xml: re.sub(r' t="n"><v>(7\d)</v>', lambda found: cells[int(found[1])], xml))
    assert read_table(path).frame.isna().sum().tolist() == [0, 1, 1]
    page = openpyxl.load_workbook(fill(path, {"x": 0.75, "site": "north"})).active
    assert [cell.value for cell in (*page["B"], page["C2"])] == ["x", 0.75, "=1/A3", "=1/A4", "north"]


def test_a_far_cell_costs_nothing_if_empty_and_is_refused_if_not(rich):
    def with_far(cell):
        row = f'<row r="1048576">{cell}</row></sheetData>'
        return lambda xml: (
            re.sub(r'<row r="1048576">.*</row>', "", xml)
            .replace("</sheetData>", row)
            .replace("A1:E5", "A1:XFD1048576")
        )

    edit_sheet(rich, with_far('<c r="XFD1048576" s="1"/>'))
    assert read_table(fill(rich, {"ef": 0.5})).frame.shape == (4, 5)
    edit_sheet(rich, with_far('<c r="XFD1048576"><v>1</v></c>'))
    with pytest.raises(InputError, match="column XFD"):
        read_table(rich)


def test_a_table_away_from_the_corner_is_filled_in_place(read_sheet):
    rows = [[], [None, None, "id", "x"], [None, None, "A", 1.5], [], [None, None, "B"]]
    assert openpyxl.load_workbook(fill(read_sheet(rows).path, 2.5)).active["D5"].value == 2.5


def test_a_header_of_two_rows_goes_back_as_typed(read_sheet):
    rows = [["id", "Labs", None], [None, "x", "y"], ["A", 1, 3], ["B", None, 4]]
    page = openpyxl.load_workbook(fill(read_sheet(rows, "B1:C1").path, 2)).active
    assert [list(row) for row in page.values] == [*rows[:3], ["B", 2, 4]]
    assert str(page.merged_cells) == "B1:C1"


def test_a_merge_that_would_hide_a_fill_is_split(read_sheet):
    path = read_sheet([["id", "x", "y"], ["A", 1, 3], ["B", 2]], "B3:C3").path
    with pytest.warns(QstatWarning, match="B3:C3"):
        assert openpyxl.load_workbook(fill(path, 4)).active["C3"].value == 4


def test_a_durations_fill_is_a_duration(read_sheet):
    path = read_sheet([["id", "stay"], ["A", datetime.timedelta(hours=30)], ["B"]]).path
    fills = {"stay": pd.Timedelta(hours=36)}
    assert openpyxl.load_workbook(fill(path, fills)).active["B3"].value == datetime.timedelta(hours=36)
    assert fill(path, fills, "out.csv").read_text() == "id,stay\nA,30:00:00\nB,36:00:00\n"


@pytest.mark.parametrize("suffix", [".xls", ".ods"])
def test_older_and_open_workbooks(tmp_path, suffix):
    table, path = (
        pd.DataFrame({"id": ["007", "008"], "x": [1.5, None], "n": [3, 4]}),
        tmp_path / f"in{suffix}",
    )
    if suffix == ".ods":
        table.to_excel(path, index=False)
    else:
        book = xlwt.Workbook()
        page = book.add_sheet("Data")
        for i, row in enumerate([table.columns, *table.itertuples(index=False)]):
            for j, cell in enumerate(row):
                page.write(i, j, cell if cell == cell else None)
        book.save(path)
    assert_frame_equal(read_table(path).frame, table)
    with pytest.warns(QstatWarning, match="the table alone"):
        assert_frame_equal(read_table(fill(path, 2.5)).frame, table.fillna(2.5))


def test_text_stays_text_in_a_csv_file(read_sheet):
    texts = ["=1+1", "@SUM(A1)", "-2+3", "+cmd|x", "++", "-", "-1.5", "-5 kg"]
    source = read_sheet([["x", "y"], [1, 1]])
    write_table(source.path, pd.DataFrame({"=x": texts, "y": -1.5}))
    with pytest.warns(QstatWarning, match="formula"):
        written = pd.read_csv(fill(source.path, {}, "out.csv"))
    assert written.to_dict("list") == {"'=x": ["'" + text for text in texts[:4]] + texts[4:], "y": [-1.5] * 8}


def test_another_workbook_is_not_replaced_but_an_earlier_output_is(rich):
    other = rich.with_name("other.xlsx")
    other.write_bytes(rich.read_bytes())
    with pytest.raises(InputError, match="several sheets"):
        fill(rich, {"ef": 0.5}, other.name)
    assert other.read_bytes() == rich.read_bytes()
    fill(rich, {"ef": 0.5})
    assert read_table(fill(rich, {"ef": 0.6})).frame["ef"][1] == 0.6


def test_a_file_that_is_no_workbook_is_named_as_such(tmp_path):
    (tmp_path / "in.xls").write_text("<table><tr><td>an export of a web page</td></tr></table>")
    with pytest.raises(InputError, match="as a workbook"):
        read_table(tmp_path / "in.xls")
