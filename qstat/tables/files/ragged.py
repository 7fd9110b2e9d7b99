"""Lines of delimited text that have more or fewer cells than the header."""

import numpy as np

from qstat.arrays import Ints
from qstat.errors import InputError
from qstat.tables.files.layout import Header, place, unnamed_value
from qstat.tables.files.patients import traits
from qstat.tables.files.records import Records, spliced
from qstat.tables.files.text import is_number

_ENOUGH_ROWS = 20


def check_widths(records: Records, header: Header, body: range, terminated: bool) -> None:
    """Some programs trim a line's last blanks. A line that is short or long for another reason is refused."""
    rows, widths = np.arange(body.start, body.stop), records.widths[body.start : body.stop]
    unnamed = set(range(header.width + 1)).difference(header.columns.values())
    for column in sorted(unnamed):
        wide = rows[widths > column]
        begins, ends = records.spans(wide, column)
        ends = records.stops[wide] if column == header.width else ends
        for row in wide[records.skip(begins, ends, f'{records.sep} \t"') < ends]:
            raise unnamed_value(records, header, row)
    short, full = rows[widths < header.width], rows[widths >= header.width]
    if len(short) == 1 and short[0] == len(records) - 1 and not terminated:
        raise InputError(
            f"{place(records, short[0])} has fewer cells than the header. Was the file cut short?"
        )
    for name, column in header.columns.items() if len(short) and len(full) else ():
        reaching = short[records.widths[short] > column]
        if (row := _misfit(records, column, reaching, full, column + 1 < header.width)) is not None:
            raise InputError(
                f"{place(records, row)} has fewer cells than the header (line {records.line(header.rows[0])}), "
                f"and its value for {name!r} does not fit that column. Add the cell that it lacks."
            )


def _misfit(records: Records, column: int, short: Ints, full: Ints, has_next: bool) -> int | None:
    """A short row whose cell is of another kind than the column's, or is a number of the next column."""
    if not len(short):
        return None
    cells = dict(zip(records.column(short, column), short.tolist(), strict=True))
    usual = set(records.column(full, column))
    seen = traits(usual)
    own = _range(usual)
    following = _range(set(records.column(full, column + 1))) if own and has_next else None
    for cell in cells.keys() - usual if seen else ():
        unseen = traits([cell]) - seen
        if any(trait == "number" for trait, _ in unseen) or (unseen and records.widths[cells[cell]] == 1):
            return cells[cell]
        if own and following and len(full) >= _ENOUGH_ROWS and (value := _range({cell})):
            margin = own[1] - own[0]
            if (
                following[0] <= value[0] <= following[1]
                and not own[0] - margin <= value[0] <= own[1] + margin
            ):
                return cells[cell]
    return None


def _range(cells: set[str]) -> tuple[float, float] | None:
    plain = (cell.strip().replace(",", ".") for cell in cells)
    numbers = [
        float(cell) for cell in plain if cell.lstrip("-").replace(".", "", 1).isdigit() and is_number(cell)
    ]
    return (min(numbers), max(numbers)) if numbers else None


def only_table(records: Records, header: Header, body: range) -> Records:
    """The header and the patients alone, with the trimmed blanks put back."""
    rows = slice(header.rows.start, body.stop)
    gaps = np.append(0, records.nexts[rows]), np.append(records.starts[rows], len(records.data))
    dropped = gaps[0] < gaps[1]
    short = rows.start + np.flatnonzero(records.widths[rows] < header.width)
    if not dropped.any() and not len(short):
        return records
    begins, ends = (np.append(places[dropped], records.stops[short]) for places in gaps)
    lacking = np.append(np.zeros(dropped.sum(), int), header.width - records.widths[short])
    # Several spaces are one separator, so between them a blank must be spelled.
    blank = b' ""' if records.sep == " " else records.sep.encode()
    pieces = spliced(records.bytes, begins, ends, lacking, [blank * n for n in range(lacking.max() + 1)])
    return Records(records.path, b"".join(pieces), records.sep)
