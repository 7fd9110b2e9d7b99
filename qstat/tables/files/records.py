"""Where the lines and cells of delimited text lie among its bytes, so that a cell can be replaced in place."""

import csv
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from qstat.arrays import Ints
from qstat.errors import InputError

_BLOCK = 1 << 18  # Small enough to stay in the processor's cache.
_EDITS_A_BLOCK = 1 << 13
_LONGEST_LINE = 1 << 12
_LF, _CR, _SPACE = b"\n\r "


class Records:
    """The records of UTF-8 `data` that hold anything. `data` ends with a line end, and `sep` is one byte."""

    def __init__(self, path: Path, data: bytes, sep: str) -> None:
        self.path, self.data, self.sep = path, data, sep
        self.bytes = np.frombuffer(data, np.uint8)
        self.seps, stops, counts, self.zeros = _find_marks(
            np.frombuffer(self._without_quoted(), np.uint8), ord(sep)
        )
        starts = np.append(0, stops[:-1] + 1).astype(stops.dtype)
        kept = self.skip(starts, stops, f'{sep} \t"') < stops
        self.starts, self.stops = starts[kept], stops[kept]
        self.first, self.widths = counts[:-1][kept], np.diff(counts)[kept] + 1
        following = self.bytes.take(self.stops + 1, mode="clip")
        self.nexts = self.stops + 1 + ((self.bytes[self.stops] == _CR) & (following == _LF))

    def __len__(self) -> int:
        return len(self.starts)

    def cells(self, rows: Iterable[int]) -> list[list[str]]:
        lines = (self.data[self.starts[row] : self.stops[row]].decode() for row in rows)
        return list(csv.reader(lines, delimiter=self.sep, skipinitialspace=True))

    def line(self, row: int) -> int:
        return self._line_at(int(self.starts[row]))

    def spans(self, rows: Ints, column: int) -> tuple[Ints, Ints]:
        """Where a cell of each row begins, after any spaces, and ends. The rows must be wide enough."""
        after = self.first[rows] + column
        begins = self.seps[after - 1] + 1 if column else self.starts[rows]
        # After a row's last cell, the next separator is on a later line.
        ends = np.minimum(self.stops[rows], self.seps[after])
        return self.skip(begins, ends, " "), ends

    def column(self, rows: Ints, column: int) -> list[str]:
        begins, ends = self.spans(rows, column)
        cells = [
            self.data[begin:end].decode() for begin, end in zip(begins.tolist(), ends.tolist(), strict=True)
        ]
        return [
            next(csv.reader([cell], delimiter=self.sep))[0] if cell[:1] == '"' else cell for cell in cells
        ]

    def skip(self, begins: Ints, ends: Ints, characters: str) -> Ints:
        """The first place in each span that holds none of `characters`, or its end."""
        skipped = np.zeros(256, bool)
        skipped[list(characters.encode())] = True
        places = begins.copy()
        moving = np.flatnonzero(skipped[self.bytes[places]] & (places < ends))
        while len(moving):
            places[moving] += 1
            moving = moving[skipped[self.bytes[places[moving]]] & (places[moving] < ends[moving])]
        return places

    def padded_columns(self) -> set[int]:
        """The columns in which some cell may be a number with a leading zero."""
        rows = np.searchsorted(self.starts, self.zeros, "right") - 1
        return set(np.unique(np.searchsorted(self.seps, self.zeros) - self.first[rows]).tolist())

    def _line_at(self, position: int) -> int:
        return (
            1
            + sum(self.data.count(end, 0, position) for end in (b"\n", b"\r"))
            - self.data.count(b"\r\n", 0, position)
        )

    def _without_quoted(self) -> bytes | bytearray:
        """The data, with the separators and line ends inside quotes hidden."""
        data, sep = self.data, self.sep.encode()
        if b'"' not in data:
            return data
        ends = re.escape(sep) + rb"\r\n"
        harmless = re.compile(rb'(?:[^"]++|"[^"%b]*+"(?!"))*+' % ends)
        quoted = re.compile(rb'"(?:[^"]++|"")*+"(?=[^%b]*+[%b])' % (b'"' + ends, ends))
        hidden, position = bytearray(data), 0
        while (skipped := harmless.match(data, position)) and (position := skipped.end()) < len(data):
            before = position
            while before and sep != b" " and data[before - 1] == _SPACE:
                before -= 1
            if before and data[before - 1] not in sep + b"\r\n":
                position += 1  # An inch mark, or the like.
                continue
            cell = quoted.match(data, position)
            if not cell or self._swallows_rows(position, cell.end()):
                raise InputError(
                    f'Line {self._line_at(position)} of {self.path} has a lone " at the start of a cell, which '
                    "would join the lines after it to that cell. If it is a ditto mark, put the value in its place."
                )
            hidden[position : cell.end()] = b"x" * (cell.end() - position)
            position = cell.end()
        return hidden

    def _swallows_rows(self, begin: int, end: int) -> bool:
        """Two stray quotes make a lawful cell. It is not a note if its lines are rows like the one before."""
        data, sep = self.data, self.sep.encode()
        inner = data[begin + 1 : end - 1]
        if sep not in inner or len(inner.splitlines()) + inner.endswith((b"\n", b"\r")) < 2:
            return False
        if inner[0] in sep + b"\r\n" and inner[-1] in sep + b"\r\n":
            return True
        before = data[max(0, begin - _LONGEST_LINE) : begin + 1].splitlines()[-2:]
        after = data[end - 1 : end + _LONGEST_LINE].splitlines()[0]
        counts = [line.count(sep) for line in (b"\n".join(before) + inner + after).splitlines() if line]
        return len(set(counts)) == 1 and counts[0] * (len(counts) - 2) > 2


def _find_marks(data: np.ndarray, sep: int) -> tuple[Ints, Ints, Ints, Ints]:
    """The places of separators and line ends, the separators before each line, and zeros that lead a number."""
    kind = np.int32 if len(data) < 2**31 - 2 else np.int64
    found: tuple[list[Ints], ...] = ([], [], [])
    counts, n_seps = [np.zeros(1, int)], 0
    for start in range(0, len(data), _BLOCK):
        block = data[start : start + _BLOCK]
        before = data[start - 1 : start - 1 + len(block)] if start else np.append(np.uint8(_LF), block[:-1])
        is_sep = block == sep
        if sep == _SPACE:  # Several spaces are one separator.
            is_sep &= before > _SPACE
        leads = (block == ord("0")) & ((before == sep) | (before <= ord('"')))
        for places, marks in zip(found, (is_sep, (block == _LF) | (block == _CR), leads), strict=True):
            places.append(np.add(marks.nonzero()[0], start, dtype=kind, casting="unsafe"))
        counts.append(found[0][-1].searchsorted(found[1][-1]) + n_seps)
        n_seps += len(found[0][-1])
    found[0].append(np.array([len(data)], kind))
    seps, stops, zeros = map(np.concatenate, found)
    return seps, stops, np.concatenate(counts), zeros[data[zeros + 1] - np.uint8(ord("0")) < 10]


def spliced(
    data: np.ndarray, begins: Ints, ends: Ints, codes: Ints, texts: list[bytes]
) -> Iterator[np.ndarray]:
    """`data` in pieces, with each span replaced by `texts[code]`. Spans at one place keep their order."""
    order = np.argsort(begins, kind="stable")
    table, lengths = np.array(texts, bytes), np.array(list(map(len, texts)))
    pattern, position = np.tile([True, False], _EDITS_A_BLOCK), 0
    for start in range(0, len(order), _EDITS_A_BLOCK):
        edits = order[start : start + _EDITS_A_BLOCK]
        begin, end, code = begins[edits], ends[edits], codes[edits]
        runs = np.column_stack([begin - np.append(position, end[:-1]), end - begin])
        kept = data[position : end[-1]]
        if runs[:, 1].any():
            kept = kept[pattern[: runs.size].repeat(runs.ravel())]
        runs[:, 1] = lengths[code]
        is_kept, added = pattern[: runs.size].repeat(runs.ravel()), table[code].view(np.uint8)
        piece = np.empty(len(is_kept), np.uint8)
        piece[is_kept], piece[~is_kept] = kept, added[added != 0]
        yield piece
        position = end[-1]
    yield data[position:]
