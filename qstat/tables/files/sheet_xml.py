"""Putting values into a sheet's XML. Libraries that load and save a whole workbook lose its charts,
pictures and the stored values of its formulas, so only the filled cells are touched here."""

import datetime
import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache
from html import escape, unescape
from itertools import chain
from typing import Any

from qstat.errors import InputError, require

Cell = tuple[int, int, Any]  # The row and column, both from 1, and the value.

_STYLE = re.compile(rb"""[^>]*?(\ss=["']\d+["'])""")
_REFERENCE = re.compile(rb"""\sr=["']([A-Z]*)(\d+)["']""")
_FORMULA = re.compile(rb"<((?:\w+:)?f)(\s[^>]*?)?(?:/>|>([^<]*)</\1>)")
_UNRUN = re.compile(
    rb'<(?:\w+:)?c\s(?![^>]*t="(?:str|inlineStr)")([^>]*)>\s*<(?:\w+:)?f\b[^>]*?(?:/>|>[^<]*</[\w:]+>)\s*'
    rb"(?:<(?:\w+:)?v\s*/>|<(?:\w+:)?v></[\w:]+>)?\s*</(?:\w+:)?c>"
)
_UNWRITABLE = re.compile(r"[\x00-\x08\x0b-\x1f]|_(?=x[0-9A-Fa-f]{4}_)")


@cache
def letters(column: int) -> str:
    return letters((column - 1) // 26) + chr(ord("A") + (column - 1) % 26) if column else ""


@cache
def column_number(name: bytes) -> int:
    return column_number(name[:-1]) * 26 + name[-1] - ord("A") + 1 if name else 0


def unrun_formulas(blocks: Iterable[bytes]) -> Iterator[tuple[int, int]]:
    """The row and column of each formula that has no stored value."""
    for block in blocks:
        for cell in _UNRUN.finditer(block) if b"<f" in block or b":f" in block else ():
            if place := _REFERENCE.search(b" " + cell[1]):
                yield int(place[2]), column_number(place[1])


class SheetPatch:
    """`cells` come in order. `top` is the first row of patients, and `merges` are ranges to split."""

    def __init__(self, cells: Iterator[Cell], top: int, merges: Iterable[str], widens: bool) -> None:
        self.cells, self.top, self.merges, self.widens = cells, top, set(merges), widens
        self.row, self.next = 0, next(cells, None)
        self.styles: dict[int, bytes] = {}
        self.shared: dict[bytes, Any] = {}

    def apply(self, blocks: Iterator[bytes]) -> Iterator[bytes]:
        head = next(blocks)
        found = re.search(rb"<(\w+:|)sheetData\b", head)
        self.prefix = found[1] if found else b""
        self.opening = b'<%bc r="' % self.prefix
        self.row_tag = re.compile(rb"<%brow\b[^>]*>" % self.prefix)
        self.cell_tag = re.compile(rb"<%bc(\s[^>]*|/|)>" % self.prefix)
        if self.widens:
            head = re.sub(rb"<(?:\w+:)?dimension\b[^>]*/>", b"", head)
        self._learn_styles(head)
        closing = b"</%brow>" % self.prefix
        for block in chain([head], blocks):
            *rows, rest = block.split(closing)
            yield closing.join([*map(self._patched_row, rows), self._unmerged(rest)])
        if self.next:
            raise InputError(
                f"Row {self.next[0]} of the sheet cannot be found to fill it. Write CSV instead."
            )

    def _learn_styles(self, head: bytes) -> None:
        """A blank often has no cell, so no format. It takes its column's commonest one."""
        counts: Counter[tuple[int, bytes]] = Counter()
        for tag in self.cell_tag.finditer(head):
            place = _REFERENCE.search(tag[1])
            if place and int(place[2]) >= self.top and not tag[1].endswith(b"/"):
                counts[column_number(place[1]), style[1] if (style := _STYLE.match(tag[1])) else b""] += 1
        self.styles = dict(key for key, _ in reversed(counts.most_common()))

    def _patched_row(self, xml: bytes) -> bytes:
        """`xml` ends just before a row's closing tag, and may begin with rows that have no cells."""
        start = 0
        for tag in self.row_tag.finditer(xml):
            self.row = int(place[2]) if (place := _REFERENCE.search(tag[0])) else self.row + 1
            start = tag.end()
            if not tag[0].endswith(b"/>"):
                break
        values = {}
        while self.next and self.next[0] == self.row:
            values[self.next[1]], self.next = self.next[2], next(self.cells, None)
        if not values and not self.shared:
            return xml
        front, *cells = self._with_references(xml[start:]).split(self.opening)
        for column, value in values.items():
            at = bisect_left(cells, column, key=_column_of)
            old = cells.pop(at) if at < len(cells) and _column_of(cells[at]) == column else b""
            self._release_formula(old)
            style = found[1] if (found := _STYLE.match(old)) else self.styles.get(column, b"")
            cells.insert(at, b'%b%d"%b%b' % (letters(column).encode(), self.row, style, self._content(value)))
        if self.shared:
            cells = list(map(self._with_own_formula, cells))
        opening = re.sub(rb' spans="[^"]*"', b"", xml[:start]) if self.widens else xml[:start]
        return opening + self.opening.join([front, *cells])

    def _with_references(self, cells: bytes) -> bytes:
        """Every cell with its address as its first attribute, which the format leaves optional."""
        if cells.count(self.opening) == cells.count(b"<%bc" % self.prefix):
            return cells
        column = 0

        def addressed(tag: re.Match[bytes]) -> bytes:
            nonlocal column
            column = column_number(place[1]) if (place := _REFERENCE.search(tag[1])) else column + 1
            return b'%b%b%d"%b>' % (
                self.opening,
                letters(column).encode(),
                self.row,
                _REFERENCE.sub(b"", tag[1]),
            )

        return self.cell_tag.sub(addressed, cells)

    def _content(self, value: Any) -> bytes:
        p = self.prefix.decode()
        if isinstance(value, datetime.timedelta):
            value = value / datetime.timedelta(days=1)
        if value is None:
            return b"/>"
        if isinstance(value, bool):
            return f' t="b"><{p}v>{value:d}</{p}v></{p}c>'.encode()
        if isinstance(value, int | float) and abs(value) < float("inf"):
            return f"><{p}v>{str(value).removesuffix('.0')}</{p}v></{p}c>".encode()
        text = _UNWRITABLE.sub(lambda match: f"_x{ord(match[0]):04X}_", escape(str(value), quote=False))
        return f' t="inlineStr"><{p}is><{p}t xml:space="preserve">{text}</{p}t></{p}is></{p}c>'.encode()

    def _release_formula(self, cell: bytes) -> None:
        """A formula copied down is stored once. If its cell is filled, the others need their own."""
        formula = _FORMULA.search(cell)
        if not formula or not formula[3]:
            return
        attributes, address = formula[2] or b"", cell.partition(b'"')[0].decode()
        if b'"array"' in attributes and b":" in attributes:
            raise InputError(
                f"Cell {address} is part of an array formula, so it cannot be filled. Write CSV instead."
            )
        if index := re.search(rb'si="(\d+)"', attributes):
            translate = require("openpyxl.formula.translate", "files")
            self.shared[index[1]] = translate.Translator("=" + unescape(formula[3].decode()), address)

    def _with_own_formula(self, cell: bytes) -> bytes:
        formula = _FORMULA.search(cell)
        index = formula and re.search(rb'si="(\d+)"', formula[2] or b"")
        if not (formula and index and index[1] in self.shared):
            return cell
        own = self.shared[index[1]].translate_formula(cell.partition(b'"')[0].decode())[1:]
        return cell.replace(
            formula[0], b"<%b>%b</%b>" % (formula[1], escape(own, quote=False).encode(), formula[1])
        )

    def _unmerged(self, xml: bytes) -> bytes:
        if not self.merges:
            return xml
        merge = rb'<(?:\w+:)?mergeCell ref="([^"]*)"\s*/>'
        xml = re.sub(merge, lambda tag: b"" if tag[1].decode() in self.merges else tag[0], xml)
        xml = re.sub(rb"<((?:\w+:)?mergeCells)\b[^>]*>\s*</\1>", b"", xml)
        return re.sub(rb'(mergeCells) count="\d+"', rb"\1", xml)


def _column_of(cell: bytes) -> int:
    return column_number(cell[: cell.index(b'"')].rstrip(b"0123456789"))
