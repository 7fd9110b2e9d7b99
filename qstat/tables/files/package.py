"""The zip file that an .xlsx workbook is. One sheet is rewritten, and every other part is copied."""

import hashlib
import os
import posixpath
import re
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from xml.etree import ElementTree
from zipfile import ZIP_DEFLATED, ZipFile, is_zipfile

SUFFIXES = (".xlsx", ".xlsm")
_BLOCK = 1 << 18
_ROW_END = re.compile(rb"</(?:\w+:)?row>")
_CALC_CHAIN = re.compile(rb"<[^<>]*calcChain[^<>]*/>")
_CALC_SETTINGS = re.compile(rb'<((?:\w+:)?calcPr)\b([^>]*?)(?: fullCalcOnLoad="\w+"([^>]*))?>')


def _targets(book: ZipFile, part: str) -> dict[tuple[str, str], str]:
    """The parts that a part refers to, by id and kind."""
    folder, name = posixpath.split(part)
    links = ElementTree.fromstring(book.read(posixpath.join(folder, "_rels", f"{name}.rels")))
    return {
        (link.attrib["Id"], posixpath.basename(link.attrib["Type"])): posixpath.normpath(
            posixpath.join(folder, link.attrib["Target"])
        ).lstrip("/")
        for link in links
    }


def _main_part(book: ZipFile) -> str:
    return {kind: part for (_, kind), part in _targets(book, "").items()}["officeDocument"]


def sheet_parts(book: ZipFile) -> dict[str, str]:
    """From each sheet's name to the part that holds its cells."""
    main = _main_part(book)
    parts = {key: part for (key, _), part in _targets(book, main).items()}
    return {
        sheet.attrib["name"]: parts.get(key, "")
        for sheet in ElementTree.fromstring(book.read(main)).iterfind("{*}sheets/{*}sheet")
        for attribute, key in sheet.attrib.items()
        if attribute.endswith("}id")
    }


def blocks(book: ZipFile, part: str) -> Iterator[bytes]:
    """A sheet's XML in pieces that end with a row."""
    rest = b""
    with book.open(part) as file:
        while block := file.read(_BLOCK):
            rest += block
            if ends := [found.end() for found in _ROW_END.finditer(rest, max(0, len(rest) - _BLOCK // 4))]:
                yield rest[: ends[-1]]
                rest = rest[ends[-1] :]
    yield rest


def copy_with(book: ZipFile, draft: Path, part: str, content: Iterable[bytes]) -> None:
    main = _main_part(book)
    with ZipFile(draft, "w", ZIP_DEFLATED, compresslevel=3) as copy:
        copy.comment = _fingerprint(book)
        for item in book.infolist():
            name = item.filename
            # Excel's list of formula cells must not name one that now holds a fill. It makes the list anew.
            if name.endswith("calcChain.xml") or item.is_dir():
                continue
            with copy.open(name, "w", force_zip64=item.file_size > 2**30) as file:
                if name == part:
                    file.writelines(content)
                elif name == main:  # Formulas that read a filled cell have stale values.
                    file.write(_CALC_SETTINGS.sub(rb'<\1 fullCalcOnLoad="1"\2\3>', book.read(name)))
                elif name == "[Content_Types].xml" or name.endswith(f"{posixpath.basename(main)}.rels"):
                    file.write(_CALC_CHAIN.sub(b"", book.read(name)))
                else:
                    with book.open(item) as original:
                        shutil.copyfileobj(original, file)


def _fingerprint(book: ZipFile) -> bytes:
    """Marks a filled copy of this workbook. A spreadsheet program drops the mark when it saves."""
    sums = repr([(item.filename, item.CRC) for item in book.infolist()])
    return b"qstatkit " + hashlib.sha256(sums.encode()).hexdigest().encode()


def holds_other_work(path: Path, source: str | os.PathLike[str] | None) -> bool:
    """True for a workbook of several sheets, unless it is an earlier filled copy of `source`."""
    if not is_zipfile(path):
        return False
    with ZipFile(path) as book:
        if source is not None and is_zipfile(source):
            with ZipFile(source) as original:
                if book.comment == _fingerprint(original):
                    return False
        return sum(bool(re.search(r"sheets/[^/]+\.xml$", name)) for name in book.namelist()) > 1
