"""No row is lost or invented, in text and on a sheet."""

import csv

import numpy as np
import openpyxl
import pandas as pd
import pytest

from qstat.errors import InputError, QstatWarning
from qstat.tables.files import read_table

HEADER = ["id", "age", "sex", "bmi", "sbp", "note"]
_RNG = np.random.default_rng(0)
ROWS = [
    [f"P{i:03}", int(_RNG.integers(40, 80)), "FM"[i % 2], round(_RNG.normal(28, 3), 1), 110 + i, "ok"]
    for i in range(40)
]
SUMS = [sum(row[j] for row in ROWS) if j in (1, 3, 4) else None for j in range(6)]
MEANS = [total and round(total / 40, 2) for total in SUMS]

pytestmark = pytest.mark.filterwarnings("error::qstat.errors.QstatWarning")


@pytest.fixture(params=[".csv", ".xlsx"])
def read(request, tmp_path):
    def read(rows):
        path = tmp_path / f"in{request.param}"
        if request.param == ".csv":
            with path.open("w", newline="") as file:
                csv.writer(file).writerows(rows)
        else:
            book = openpyxl.Workbook()
            for row in rows:
                book.active.append(row)
            book.save(path)
        return read_table(path)

    return read


def read_lines(tmp_path, rows, sep=","):
    (tmp_path / "in.txt").write_text("".join(sep.join(map(str, row)) + "\n" for row in [HEADER, *rows]))
    return read_table(tmp_path / "in.txt")


@pytest.mark.parametrize(
    "footer",
    [
        [["TOTAL (n=40)", *SUMS[1:]]],
        [SUMS],
        [MEANS],
        [["Exported 2024-03-01"]],
        [["(40 rows affected)"]],
        [["Prepared by", "J. Smith"]],
        [["Mean", *MEANS[1:]], ["SD", 11.2, None, 3.1, 11.7], [], ["* bmi was measured twice"]],
        [SUMS, ["Source: the clinic"]],
    ],
)
def test_a_footer_is_left_out_and_named(read, footer, tmp_path):
    with pytest.warns(QstatWarning, match="Line 42 .* not a patient"):
        source = read([HEADER, *ROWS, *footer])
    pd.testing.assert_frame_equal(source.frame, read([HEADER, *ROWS]).frame)
    source.write(tmp_path / "out.csv", source.frame)
    assert len(pd.read_csv(tmp_path / "out.csv")) == 40


@pytest.mark.parametrize(
    "last",
    [
        ["P040", *[None] * 5],
        ["P040b", *[None] * 5],
        [None, 61, "F", 27.0, 125, "ok"],
        ["P040", 999, "F", 999, 999, "ok"],
        ["P040", None, None, None, None, "total hip replacement"],
    ],
)
def test_an_odd_last_patient_is_kept(read, last):
    assert len(read([HEADER, *ROWS, last]).frame) == 41


@pytest.mark.parametrize("name", ["Max", "Mary Ann", "Total hip replacement"])
def test_a_name_is_no_summary(read, name):
    rows = [[["Ann", "Jo Smith"][i % 2], *row[1:]] for i, row in enumerate(ROWS)]
    assert len(read([HEADER, *rows, [name, *ROWS[0][1:]]]).frame) == 41


@pytest.mark.parametrize("row", [["Ward B", *[None] * 5], ["Subtotal", *SUMS[1:]]])
def test_a_heading_between_patients_is_refused(read, row):
    with pytest.raises(InputError, match=r"Line 22 .* not a patient"):
        read([HEADER, *ROWS[:20], row, *ROWS[20:]])


@pytest.mark.parametrize(
    ("top", "names"),
    [
        ([["id", "age", "sex", "Labs", None, None], [None, None, None, "bmi", "sbp", "note"]], HEADER),
        (
            [[None, None, None, "Baseline", "Month 6", None], ["id", "age", "sex", "x", "x", "note"]],
            ["id", "age", "sex", "Baseline x", "Month 6 x", "note"],
        ),
        ([["id", "age", "sex", "x", "x", "x (2)"]], ["id", "age", "sex", "x", "x (3)", "x (2)"]),
    ],
)
def test_headers_of_two_rows_or_with_repeats(read, top, names):
    frame = read([*top, *ROWS]).frame
    assert (list(frame), len(frame)) == (names, 40)


@pytest.mark.parametrize(
    "cells",
    [
        {(5, 5): '"', (20, 5): '"'},
        {(5, 2): '"', (6, 5): '"'},
        {(5, 5): '"'},
        {(5, 5): '"tall', (9, 5): '70"'},
    ],
)
def test_stray_quotes_swallow_no_rows(tmp_path, cells):
    rows = [[cells.get((i, j), cell) for j, cell in enumerate(row)] for i, row in enumerate(ROWS)]
    with pytest.raises(InputError, match=r'Line 7 .* lone "'):
        read_lines(tmp_path, rows, "\t")


def test_trimmed_blanks_are_read(tmp_path):
    source = read_lines(tmp_path, [row[: 4 + i % 3] for i, row in enumerate(ROWS)])
    assert source.frame.isna().sum().tolist() == [0, 0, 0, 0, 14, 27]
    source.write(tmp_path / "out.txt", source.frame.fillna({"sbp": 120}))
    assert (tmp_path / "out.txt").read_text().splitlines()[1].endswith(",120,")


@pytest.mark.parametrize("short", [["P005", 61, 28.1, 120], ["P005", 61, "F", 120], ["rest of a note"]])
def test_a_line_that_lacks_an_inner_cell_is_refused(tmp_path, short):
    with pytest.raises(InputError, match=r"Line 7 .* fewer cells"):
        read_lines(tmp_path, [*ROWS[:5], short, *ROWS[6:]])


@pytest.mark.parametrize(
    "units", [[None, "years", None, "kg/m2", "mmHg", None], ["ID", "Age", "Sex", "BMI", "SBP", "Note"]]
)
def test_a_row_of_units_or_labels_belongs_to_the_header(read, units):
    with pytest.warns(QstatWarning, match="Line 2 .* part of the header"):
        source = read([HEADER, units, *ROWS])
    pd.testing.assert_frame_equal(source.frame, read([HEADER, *ROWS]).frame)


@pytest.mark.parametrize("first", [["P999", *["refused"] * 5], ["Ann", "?", "F", "?", "?", "ok"]])
def test_a_first_patient_with_no_number_is_kept(read, first):
    assert len(read([HEADER, first, *ROWS]).frame) == 41
