"""CSV and its kin. pandas reads the values, and fills are put between the file's own bytes."""

import warnings
from collections.abc import Collection, Hashable
from dataclasses import replace
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from qstat.arrays import Ints
from qstat.tables.column import listing
from qstat.tables.files import text
from qstat.tables.files.dialect import Dialect, load
from qstat.tables.files.formats import DELIMITED, suffix_of
from qstat.tables.files.layout import Header, columns_of, find_header, sample
from qstat.tables.files.origin import Changes, python_values, warn
from qstat.tables.files.patients import read_patients
from qstat.tables.files.ragged import check_widths, only_table
from qstat.tables.files.records import Records, spliced
from qstat.tables.files.spelling import looks_like_formula, spell_value
from qstat.tables.files.typed import TypedOrigin


class DelimitedFile(TypedOrigin):
    def __init__(
        self, path: Path, sep: str | None, decimal: str | None, encoding: str | None, as_text: Collection[Any]
    ) -> None:
        data, self.dialect = load(path, sep, encoding)
        whole = Records(path, data, self.dialect.mark)
        header = find_header(whole, "If spaces separate its cells, give --sep ' '.")

        def read(rows: range) -> pd.DataFrame:
            check_widths(whole, header, rows, self.dialect.terminated)
            self.records = only_table(whole, header, rows)
            self.decimal = decimal or text.decimal_mark(
                columns_of(whole, header, sample(rows)), self.dialect.sep
            )
            return _values(self.records, header, self.decimal, as_text)

        _, frame = read_patients(whole, header, read)
        super().__init__(frame, header, self.decimal)

    def typed(self, name: Hashable, rows: Ints) -> list[str]:
        return self.records.column(rows + len(self.header.rows), self.header.columns[name])

    def can_patch(self, suffix: str, changes: Changes) -> bool:
        return suffix in DELIMITED and self._sep_for(suffix) == self.dialect.sep

    def patch(self, draft: Path, changes: Changes) -> None:
        records, top = self.records, len(self.header.rows)
        edits, texts = [(np.array([], int),) * 3], [""]
        for name, fills in changes.cells.items():
            codes, spelled = self.spelled(name, changes)
            if name in self.header.columns:
                begins, ends = records.spans(fills.index.to_numpy() + top, self.header.columns[name])
                always = self._is_quoted(name)
                spelled = [self.dialect.quoted(cell, always) for cell in spelled]
            else:
                begins, ends = self._place_to_add()
                codes = np.r_[[len(spelled)] + [len(spelled) - 1] * (top - 1), codes]
                spelled = [records.sep + self.dialect.quoted(cell) for cell in (*spelled, str(name))]
            edits.append((begins, ends, codes + len(texts)))
            texts += spelled
        begins, ends, codes = map(np.concatenate, zip(*edits, strict=True))
        self.dialect.save(
            draft, spliced(records.bytes, begins, ends, codes, [cell.encode() for cell in texts])
        )

    def settings(self, suffix: str) -> dict[str, Any]:
        if suffix not in DELIMITED:
            return {}
        return {"dialect": replace(self.dialect, sep=self._sep_for(suffix)), "as_typed": True}

    def _sep_for(self, suffix: str) -> str:
        own = suffix.removesuffix(".gz") in (suffix_of(self.records.path).removesuffix(".gz"), ".txt")
        return self.dialect.sep if own else usual_separator(suffix, self.decimal)

    def _is_quoted(self, name: Hashable) -> bool:
        """Whether the column's values stand in quotes, going by the first two that differ."""
        rows = self.frame[name].head(1000).dropna().drop_duplicates().index.to_numpy()[:2]
        begins, _ = self.records.spans(rows + len(self.header.rows), self.header.columns[name])
        return len(rows) > 0 and bool((self.records.bytes[begins] == ord('"')).all())

    def _place_to_add(self) -> tuple[Ints, Ints]:
        _, ends = self.records.spans(np.arange(len(self.records)), self.header.width - 1)
        return ends, ends


def _values(records: Records, header: Header, decimal: str, as_text: Collection[Any]) -> pd.DataFrame:
    top = len(header.rows)
    if len(records) == top:
        return pd.DataFrame(columns=list(header.columns), dtype=float)

    def read(places: list[int], **options: Any) -> pd.DataFrame:
        body = BytesIO(records.data)
        body.seek(records.starts[top])
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            return pd.read_csv(
                body,
                sep=records.sep,
                header=None,
                usecols=places,
                skipinitialspace=True,
                keep_default_na=False,
                na_values=text.BLANKS,
                **options,
            )

    places = header.columns
    doubtful = records.padded_columns() | {places[name] for name in as_text if name in places}
    grid = read(list(places.values()), decimal=decimal, dtype=dict.fromkeys(doubtful, str))
    columns = dict(grid.items())
    plain = {j for j, column in columns.items() if _is_plain(column)}
    if again := [j for j, column in columns.items() if j not in plain and not _is_text(column)]:
        columns |= read(again, dtype=str).items()
    if len(grid) != len(records) - top:
        raise ValueError("its quotes leave it unclear where the rows end")
    values = {
        name: columns[j] if j in plain else text.parse(name, columns[j], decimal, as_text=name in as_text)
        for name, j in places.items()
    }
    return pd.DataFrame(values, copy=False)


def _is_plain(column: pd.Series) -> bool:
    """Numbers, none so long that it may be a code."""
    values = column.to_numpy() if column.dtype.kind in "fi" else None
    return values is not None and not (np.fmax.reduce(values) >= 1e15 or np.fmin.reduce(values) <= -1e15)


def _is_text(column: pd.Series) -> bool:
    return pd.api.types.infer_dtype(column) == "string"


def usual_separator(suffix: str, decimal: str) -> str:
    return "\t" if suffix.startswith((".tsv", ".tab")) else "," if decimal == "." else ";"


def write(
    draft: Path, table: pd.DataFrame, blank: str, dialect: Dialect | None = None, as_typed: bool = False
) -> None:
    """A new file. Unless cells are `as_typed` in such a file, text must not turn into a formula there."""
    dialect = dialect or Dialect(usual_separator(suffix_of(draft), "."))
    columns, guarded = {}, []
    for name, column in table.items():
        if column.dtype.kind not in "fiub":
            cells = [None if value is None else spell_value(value) for value in python_values(column)]
            if risky := set() if as_typed else set(filter(looks_like_formula, filter(None, set(cells)))):
                cells = [f"'{cell}" if cell in risky else cell for cell in cells]
                guarded.append(name)
            column = pd.Series(cells, table.index, dtype=object)
        if not as_typed and looks_like_formula(str(name)):
            guarded.append(name)
            name = f"'{name}"
        columns[name] = column
    if guarded:
        warn(
            f"Text in {listing(dict.fromkeys(guarded))} would run as a spreadsheet formula, so it gets a leading '."
        )
    lines = pd.DataFrame(columns, copy=False).to_csv(
        sep=dialect.mark, index=False, na_rep=blank, lineterminator=dialect.newline
    )
    dialect.save(draft, [lines.encode()])
