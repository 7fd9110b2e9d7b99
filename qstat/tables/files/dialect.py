"""How delimited text is stored: its encoding, packing, separator and line ends."""

import codecs
import gzip
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from qstat.errors import InputError

_SEPARATORS = "\t;|,"  # A tie goes to the earlier one, as commas may be decimal marks.
_SAMPLE_LINES = 200
_SAMPLE_BYTES = 1 << 20
_STAND_IN = "\x1f"  # for a separator of several bytes


@dataclass(frozen=True)
class Dialect:
    sep: str = ","
    encoding: str = "utf-8"
    bom: bool = False
    newline: str = "\n"
    terminated: bool = True

    @property
    def mark(self) -> str:
        """The separator as it stands in the loaded bytes."""
        return self.sep if self.sep.isascii() else _STAND_IN

    def quoted(self, cell: str, always: bool = False) -> str:
        needed = always or self.sep in cell or '"' in cell or "\n" in cell or "\r" in cell
        return '"' + cell.replace('"', '""') + '"' if cell and needed else cell

    def save(self, path: Path, pieces: Iterable[Any]) -> None:
        """The reverse of `load`."""
        if self.encoding != "utf-8" or self.mark != self.sep or not self.terminated:
            text = b"".join(pieces).decode()
            text = text if self.terminated else text.removesuffix(self.newline)
            try:
                pieces = [("\ufeff" * self.bom + text.replace(self.mark, self.sep)).encode(self.encoding)]
            except UnicodeEncodeError as error:
                raise InputError(
                    f"The file's encoding, {self.encoding}, has no {error.object[error.start]!r}. "
                    "Save the input as UTF-8."
                ) from None
        elif self.bom:
            pieces = [codecs.BOM_UTF8, *pieces]
        with gzip.open(path, "wb", 6) if path.suffix.lower() == ".gz" else path.open("wb") as file:
            for piece in pieces:
                file.write(memoryview(piece))


def load(path: Path, sep: str | None, encoding: str | None) -> tuple[bytes, Dialect]:
    """The text as UTF-8 with no byte-order mark and with a last line end, and what it takes to undo that."""
    codec = codecs.lookup(encoding or "utf-8").name.removesuffix("-sig")
    data = gzip.decompress(path.read_bytes()) if path.suffix.lower() == ".gz" else path.read_bytes()
    if codec != "utf-8" or not data.isascii():
        data = data.decode(codec).encode()
    if b"\0" in data:
        if data.count(b"\0") > len(data) / 10:
            raise UnicodeError("too many NUL characters")
        line = len(data[: data.index(b"\0") + 1].splitlines())
        raise InputError(f"Line {line} of {path} has a NUL character. Remove it, or check the --encoding.")
    bom, data = data.startswith(codecs.BOM_UTF8), data.removeprefix(codecs.BOM_UTF8)
    newline = found[0] if (found := re.search(rb"\r\n|\r|\n", data)) else b"\n"
    terminated = data.endswith((b"\n", b"\r"))
    dialect = Dialect(sep or _separator(data[:_SAMPLE_BYTES]), codec, bom, newline.decode(), terminated)
    if dialect.mark != dialect.sep:
        data = data.replace(dialect.sep.encode(), dialect.mark.encode())
    return data if terminated else data + newline, dialect


def _separator(head: bytes) -> str:
    lines = [line for line in re.sub(rb'"[^"]*"', b"x", head).splitlines() if line.strip()][:_SAMPLE_LINES]

    def agreement(sep: str) -> int:
        widths = Counter(line.count(sep.encode()) for line in lines)
        return max((count for width, count in widths.items() if width), default=0)

    best = max(_SEPARATORS, key=agreement)
    return best if agreement(best) > len(lines) / 4 else ","
