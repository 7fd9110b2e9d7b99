"""SPSS, Stata and SAS files, through pyreadstat, with their labels and declared missing codes."""

import re
from collections.abc import Hashable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from qstat.errors import InputError, require
from qstat.tables.column import listing, plain
from qstat.tables.files import stata
from qstat.tables.files.origin import Changes, Origin, warn

_READERS = {
    ".sav": "sav",
    ".zsav": "sav",
    ".dta": "dta",
    ".por": "por",
    ".sas7bdat": "sas7bdat",
    ".xpt": "xport",
}
_CARD = 80  # A SAS transport file is made of records of this length.


class StatisticalFile(Origin):
    """In `frame`, SPSS's missing codes are their numbers, and those of Stata and SAS are text such as ".a"."""

    def __init__(self, path: Path, encoding: str | None) -> None:
        self.path, self.encoding, self.kind = path, encoding, _READERS[path.suffix.lower()]
        frame, self.meta = self._read()
        if self.kind == "xport":
            _refuse_cut_transport(path, sum(self.meta.variable_storage_width.values()))
        self.dates = [name for name in frame if self._is_date(name, frame[name])]
        # Dates go back as the numbers that the file holds, under their own format.
        self.stored = (
            self._read(usecols=self.dates, disable_datetime_conversion=True)[0] if self.dates else {}
        )
        self.data = path.read_bytes() if self.kind == "dta" else b""
        missing, labels, columns = {}, {}, {}
        for name, column in frame.items():
            column, codes = self._with_codes(name, column)
            given = {
                self._code(name, code): label
                for code, label in self.meta.variable_value_labels.get(name, {}).items()
            }
            if (
                given
                and column.dtype.kind in "fi"
                and column[~column.isin(codes)].dropna().isin(list(given)).all()
            ):
                column = column.convert_dtypes().astype("category") if column.notna().any() else column
            columns[name], missing[name], labels[name] = column, codes, given
        super().__init__(pd.DataFrame(columns, copy=False))
        for key, found in (("missing_codes", missing), ("value_labels", labels)):
            self.frame.attrs[key] = {name: items for name, items in found.items() if items}

    def _read(self, **options: Any) -> tuple[pd.DataFrame, Any]:
        pyreadstat = require("pyreadstat", "files")
        if self.kind in ("sav", "dta", "sas7bdat"):
            options["user_missing"] = True
        if self.encoding:
            options["encoding"] = self.encoding
        try:
            return getattr(pyreadstat, f"read_{self.kind}")(str(self.path), **options)
        except OverflowError:
            raise ValueError("it holds a date outside the years 1 to 9999. Correct it or blank it.") from None
        except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
            if "encoding" in str(error) or "byte sequence" in str(error):
                raise UnicodeError(error) from error
            raise ValueError(f"{error}. Is it damaged, cut short, or of another format?") from error

    def _is_text(self, name: Hashable) -> bool:
        return bool(self.meta.readstat_variable_types[name] == "string")

    def _is_date(self, name: Hashable, column: pd.Series) -> bool:
        dated = column.dtype == object and any(hasattr(cell, "isoformat") for cell in column)
        return column.dtype.kind == "M" or (dated and not self._is_text(name))

    def _code(self, name: Hashable, code: Any) -> Any:
        if isinstance(code, str):
            return code if self._is_text(name) else f".{code}"
        return plain(code) if isinstance(code, float) else code

    def _with_codes(self, name: Hashable, column: pd.Series) -> tuple[pd.Series, list[Any]]:
        if self._is_text(name):
            column = column.mask(column == "")  # These formats have no other blank for text.
        tags = self.meta.missing_user_values.get(name, [])
        tagged = column[column.isin(tags)]
        if not self._is_text(name) and name not in self.dates:
            column = pd.to_numeric(column.mask(column.isin(tags)) if tags else column)
            if (
                self.meta.readstat_variable_types[name] == "float"
            ):  # As Stata shows them: 32.8, not 32.7999992.
                column = column.astype(np.float32).astype(str).astype(float)
        if tags:
            column = column.astype(object)
            column[tagged.index] = "." + tagged
        codes = [f".{tag}" for tag in tags]
        for span in self.meta.missing_ranges.get(name, []) if name not in self.dates else []:
            low, high = span["lo"], span["hi"]
            within = [low] if low == high else sorted(column[column.between(low, high)].unique().tolist())
            codes += [self._code(name, code) for code in within]
        return column, codes

    def can_patch(self, suffix: str, changes: Changes) -> bool:
        return suffix == ".dta" == f".{self.kind}" and stata.has_room(self.data, self.meta, changes.cells)

    def patch(self, draft: Path, changes: Changes) -> None:
        draft.write_bytes(stata.filled(self.data, self.meta, changes.cells))

    def export(self, suffix: str, changes: Changes) -> pd.DataFrame:
        table, own = changes.table.copy(deep=False), _READERS.get(suffix) == self.kind
        for name in self.frame:
            column = self.stored[name] if own and name in self.dates else table[name]
            if isinstance(column.dtype, pd.CategoricalDtype):
                column = pd.Series(column.tolist()).convert_dtypes()
            if (tags := self.meta.missing_user_values.get(name)) and not (own and name in self.dates):
                is_tag = column.isin([f".{tag}" for tag in tags])
                values = column.mask(is_tag).infer_objects()
                if own:
                    values = values.astype(object).mask(is_tag, column[is_tag].astype(str).str[1:])
                column = column if suffix not in (".parquet", *_READERS) else values
            if own and self.kind == "sav" and self._is_text(name) and len(column):
                # pyreadstat takes a variable's width from its longest value. SPSS pads text with spaces anyway.
                column, first = column.astype(object), "" if pd.isna(column.iloc[0]) else column.iloc[0]
                width = int(re.sub(r"\D", "", self.meta.original_variable_types[name] or "") or 0)
                column.iloc[0] = first.encode().ljust(width).decode()
            table[name] = column
        return table

    def settings(self, suffix: str) -> dict[str, Any]:
        meta, kind = self.meta, _READERS.get(suffix)
        declared = list(self.frame.attrs["missing_codes"])
        if kind != self.kind and declared:
            typed = meta.missing_user_values and suffix in (".parquet", *_READERS)
            fate = "become blanks" if typed else "are written as ordinary values"
            warn(
                f"The missing codes of {listing(declared)} cannot be declared in a {suffix} file, and {fate}."
            )
        if kind is None:
            if labelled := list(self.frame.attrs["value_labels"]):
                warn(
                    f"A {suffix} file has no value labels, so only the codes of {listing(labelled)} are written."
                )
            return {}
        labels = {
            name: {
                code: label for code, label in given.items() if kind == self.kind or not isinstance(code, str)
            }
            for name, given in meta.variable_value_labels.items()
        }
        settings = {
            "file_label": meta.file_label or "",
            "column_labels": meta.column_names_to_labels,
            "variable_value_labels": labels,
        }
        if kind != self.kind:
            return settings
        settings["variable_format"] = {
            name: shown for name, shown in meta.original_variable_types.items() if shown
        }
        if kind == "dta":
            return settings | {"missing_user_values": meta.missing_user_values}
        if meta.mr_sets:
            warn(f"The multiple-response sets of {self.path} cannot be written. Their variables are.")
        return settings | {
            "note": meta.notes,
            "missing_ranges": meta.missing_ranges,
            "variable_display_width": meta.variable_display_width,
            "variable_measure": meta.variable_measure,
        }


def _refuse_cut_transport(path: Path, row_length: int) -> None:
    """The format does not count its rows, but only spaces may follow the last whole one."""
    data = path.read_bytes()
    start = data.find(b"HEADER RECORD*******OBS") + _CARD
    rest = (len(data) - start) % max(1, row_length)
    if len(data) % _CARD or data[len(data) - rest :].strip(b" \0"):
        raise InputError(f"{path} ends in the middle of a row, so it was cut short. Copy or export it again.")
