"""Tables in files. A filled table is written back with its observed cells as they were typed."""

import codecs
import csv
import os
from collections.abc import Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import pandas as pd

from qstat.atomic import atomic_path
from qstat.errors import InputError, QstatError, require
from qstat.tables.files import text, workbook
from qstat.tables.files.layout import read_delimited

_DELIMITED = (".csv", ".tsv", ".txt", ".tab")
_READSTAT = {".sas7bdat": "read_sas7bdat", ".xpt": "read_xport", ".sav": "read_sav", ".dta": "read_dta"}
READABLE = (*_DELIMITED, ".parquet", ".xlsx", *_READSTAT)
WRITABLE = (*_DELIMITED, ".parquet", ".xlsx")
_WRITERS = {".parquet": "pyarrow", ".xlsx": "openpyxl"}
_OPTION_FORMATS = {
    "sep": _DELIMITED,
    "decimal": (*_DELIMITED, ".xlsx"),
    "encoding": (*_DELIMITED, *_READSTAT),
    "sheet": (".xlsx",),
}


@dataclass(frozen=True, eq=False)
class TableFile:
    """`frame` is the typed table. The other fields remember how the file spelled it."""

    path: Path
    frame: pd.DataFrame
    typed: pd.DataFrame | None = None  # the cells as text, if they were parsed from text
    sep: str = ","
    decimal: str = "."
    encoding: str = "utf-8"
    sheet_values: pd.DataFrame | None = None
    sheet_formats: dict[str, str] = field(default_factory=dict)

    def write(
        self, path: str | os.PathLike[str], filled: pd.DataFrame, *, match_decimals: bool = True
    ) -> None:
        """Write `frame` with the fills of `filled`. As text, a fill has as many decimals as its column."""
        suffix = check_output(path, self.path)
        self._save(path, suffix, self._merged(filled, suffix, match_decimals, None))

    def write_long(self, path: str | os.PathLike[str], tables: Sequence[pd.DataFrame]) -> None:
        """Stack `frame` (.imp 0) and its imputations for `mice::as.mids`. In text, blanks are NA."""
        suffix = check_output(path, self.path)
        if {".imp", ".id"} & set(self.frame.columns):
            raise InputError("The long format adds the columns .imp and .id, and the table already has one.")
        parts = [self._merged(table, suffix, True, "NA") for table in (self.frame, *tables)]
        places = [range(len(parts)), range(1, len(self.frame) + 1)]
        index = pd.MultiIndex.from_product(places, names=[".imp", ".id"]).to_frame(index=False)
        self._save(path, suffix, pd.concat([index, pd.concat(parts, ignore_index=True)], axis=1), "NA")

    @cached_property
    def _decimals(self) -> dict[Hashable, int | None]:
        assert self.typed is not None
        observed = self.frame.notna()
        return text.decimals_typed(self.typed.loc[:, ~observed.all()], observed, self.decimal)

    def _merged(
        self, filled: pd.DataFrame, suffix: str, match_decimals: bool, blank: str | None
    ) -> pd.DataFrame:
        if suffix == ".xlsx" and self.sheet_values is not None:
            return self.sheet_values.where(self.frame.notna(), filled.astype(object))
        if self.typed is None or suffix not in _DELIMITED:
            return filled
        columns = {}
        for name, typed in self.typed.items():
            observed, left = self.frame[name].notna().to_numpy(), filled[name].isna().to_numpy()
            cells, fills = typed.to_numpy(object, copy=True), filled[name][~observed & ~left]
            if len(fills) and fills.dtype.kind in "fiu":
                decimals = self._decimals.get(name) if match_decimals else None
                cells[~observed & ~left] = text.spell_numbers(fills.to_numpy(float), decimals, self.decimal)
            elif len(fills):
                spelling = typed[observed].str.strip().groupby(self.frame[name][observed]).min()
                labels = fills.astype(str)
                cells[~observed & ~left] = labels.map(spelling).astype(object).fillna(labels).to_numpy()
            if blank is not None:
                cells[left] = blank
            columns[name] = cells
        return pd.DataFrame(columns, dtype=object)

    def _save(self, path: str | os.PathLike[str], suffix: str, table: pd.DataFrame, blank: str = "") -> None:
        with atomic_path(path) as draft:
            if suffix == ".parquet":
                table.to_parquet(draft)
            elif suffix == ".xlsx":
                workbook.write_sheet(draft, table, self.sheet_formats)
            else:
                same = suffix in (self.path.suffix.lower(), ".txt")
                sep = self.sep if same else "\t" if suffix != ".csv" else "," if self.decimal == "." else ";"
                table.to_csv(draft, sep=sep, index=False, na_rep=blank, encoding=self.encoding)


def check_output(path: str | os.PathLike[str], source: str | os.PathLike[str]) -> str:
    """The output's suffix, if it can be written without harm to `source`."""
    target = Path(path)
    if target.exists() and target.samefile(source):
        raise InputError(f"The output {path} is the input file. Choose another name.")
    if target.suffix.lower() not in WRITABLE:
        raise InputError(f"Cannot write {path}: its name must end in one of {', '.join(WRITABLE)}.")
    if writer := _WRITERS.get(target.suffix.lower()):
        require(writer, "files")
    return target.suffix.lower()


def read_table(
    path: str | os.PathLike[str],
    *,
    na: Iterable[Any] | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    as_text: Collection[Any] = (),
) -> TableFile:
    """Read a table by its suffix. `na` adds codes for a blank; `as_text` names columns of labels."""
    source, sep = Path(path), "\t" if sep in ("tab", r"\t") else sep
    suffix = source.suffix.lower()
    codes = [str(code).strip() for code in ([na] if isinstance(na, str | int | float) else na or ())]
    if not source.is_file():
        raise InputError(f"There is no file at {path}.")
    if suffix not in READABLE:
        raise InputError(f"Cannot read {path}: its name must end in one of {', '.join(READABLE)}.")
    for name, value in {"sep": sep, "decimal": decimal, "encoding": encoding, "sheet": sheet}.items():
        if value is not None and suffix not in _OPTION_FORMATS[name]:
            raise InputError(f"--{name} does not apply to a {suffix} file.")
    if decimal not in (None, ".", ",") or (sep is not None and len(sep) != 1):
        raise InputError("The separator must be one character or 'tab', and the decimal mark . or ,")
    try:
        if suffix in _DELIMITED:
            codec = codecs.lookup(encoding or "utf-8").name
            typed, sep = read_delimited(source, sep, "utf-8-sig" if codec == "utf-8" else codec)
            typed, decimal = typed.reset_index(drop=True), decimal or text.decimal_mark(typed, sep)
            return TableFile(source, text.parse(typed, decimal, codes, as_text), typed, sep, decimal, codec)
        if suffix == ".xlsx":
            typed, values, formats = workbook.read_sheet(source, sheet)
            typed, decimal = workbook.with_one_decimal_mark(typed, values, decimal)
            typed, values = typed.reset_index(drop=True), values.reset_index(drop=True)
            frame = text.parse(typed, decimal, codes, as_text)
            sep = "," if decimal == "." else ";"
            return TableFile(source, frame, typed, sep, decimal, sheet_values=values, sheet_formats=formats)
        frame = _read_parquet(source) if suffix == ".parquet" else _read_statistical(source, encoding)
    except QstatError:
        raise
    except UnicodeError as error:
        raise InputError(
            f"{path} is not {encoding or 'UTF-8'} text. Name its encoding, as in --encoding cp1252."
        ) from error
    except (ValueError, LookupError, BadZipFile, csv.Error) as error:
        raise InputError(f"Cannot read {path}: {error}") from error
    if codes:
        numbers = text.numeric_codes(codes)
        frame = frame.mask(frame.isin([*codes, *numbers[~np.isnan(numbers)]]))
    return TableFile(source, frame)


def _read_parquet(path: Path) -> pd.DataFrame:
    arrow = require("pyarrow", "files")
    table = require("pyarrow.parquet", "files").read_table(path)
    # Left to itself, pandas turns whole numbers with blanks into floats.
    nullable = {
        column.type for column in table.columns if column.null_count and arrow.types.is_integer(column.type)
    }
    frame = table.to_pandas(types_mapper=lambda kind: pd.ArrowDtype(kind) if kind in nullable else None)
    return frame.reset_index() if any(frame.index.names) else frame


def _read_statistical(path: Path, encoding: str | None) -> pd.DataFrame:
    pyreadstat = require("pyreadstat", "files")
    try:
        frame, meta = getattr(pyreadstat, _READSTAT[path.suffix.lower()])(str(path), encoding=encoding)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
        raise InputError(f"Cannot read {path}: {error}") from error
    frame = frame.mask(frame.isin([""]))  # These formats have no other blank for text.
    for name, labels in meta.variable_value_labels.items():
        if frame[name].dropna().isin(list(labels)).all():
            frame[name] = frame[name].convert_dtypes().astype("category")
    return frame
