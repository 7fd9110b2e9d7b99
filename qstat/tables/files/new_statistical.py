"""A table as a new SPSS or Stata file, through pyreadstat."""

import datetime
import math
from collections.abc import Hashable, Iterable
from decimal import Decimal
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from qstat.errors import InputError, require
from qstat.tables.column import listing
from qstat.tables.files.origin import held_or_text, warn

PROGRAMS = {".sav": "SPSS", ".zsav": "SPSS", ".dta": "Stata"}
_LARGEST_LONG = 2_147_483_620


def _save(path: Path, table: pd.DataFrame, **settings: Any) -> None:
    pyreadstat, suffix = require("pyreadstat", "files"), path.suffix.lower()
    try:
        if suffix == ".dta":
            # pyreadstat's own default is for more than 32,767 variables, and few programs read it.
            pyreadstat.write_dta(table, str(path), version=14, **settings)
        else:
            pyreadstat.write_sav(table, str(path), compress=suffix == ".zsav", **settings)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
        raise InputError(
            f"{PROGRAMS[suffix]} cannot hold this table: {error}. Write CSV or Parquet."
        ) from None


def check_names(suffix: str, names: Iterable[Hashable]) -> None:
    """The library knows each program's rules, so it is asked."""
    refused, seen = [], set()
    with TemporaryDirectory() as folder:
        for name in names:
            key = name if suffix == ".dta" else str(name).casefold()
            try:
                _save(Path(folder, f"name{suffix}"), pd.DataFrame({name: [0.0]}))
            except InputError:
                seen.add(key)
            refused += [name] if key in seen else []
            seen.add(key)
    if refused:
        raise InputError(
            f"{PROGRAMS[suffix]} cannot have the names {listing(refused)}. Rename them with a letter and then "
            "letters, digits or _, or write CSV, Excel or Parquet."
        )


def _holds(value: Any) -> bool:
    match value:
        case float():
            return math.isfinite(value)
        case int():
            return abs(value) <= 2**53
        case Decimal():
            return Decimal(str(float(value))) == value
        case datetime.datetime() | datetime.time():
            return not (value.tzinfo or value.microsecond % 1000 or getattr(value, "nanosecond", 0))
    return isinstance(value, str | datetime.date)


def _column(values: list[Any], labels: dict[Any, str], is_stata: bool) -> pd.Series:
    """pyreadstat writes a column as text unless all its values are of one Python type."""
    numbers: list[Any] = [value for value in values if isinstance(value, int | float | Decimal)]
    # Stata labels only whole numbers, and pyreadstat then needs them as such.
    is_whole = all(isinstance(x, int) for x in numbers) or (labels and all(x % 1 == 0 for x in numbers))
    kind = int if is_stata and is_whole and all(abs(x) <= _LARGEST_LONG for x in numbers) else float
    cells = [
        kind(x)
        if isinstance(x, int | float | Decimal)
        else x.to_pydatetime()
        if isinstance(x, pd.Timestamp)
        else x
        for x in values
    ]
    return pd.Series(cells, dtype=object if any(cell is not None for cell in cells) else float)


def write(draft: Path, table: pd.DataFrame, **settings: Any) -> None:
    suffix = draft.suffix.lower()
    check_names(suffix, table.columns)
    labels = settings.pop("variable_value_labels", {})
    columns = {
        name: _column(values, labels.get(name, {}), suffix == ".dta")
        for name, values in held_or_text(table, _holds, PROGRAMS[suffix]).items()
    }
    if suffix == ".dta":
        if lost := [
            name for name in labels if any(not isinstance(code, str) and code % 1 for code in labels[name])
        ]:
            warn(f"Stata labels only whole numbers, so the labels of {listing(lost)} are left out.")
        labels = {
            name: {code if isinstance(code, str) else int(code): label for code, label in given.items()}
            for name, given in labels.items()
            if name not in lost
        }
    _save(draft, pd.DataFrame(columns), variable_value_labels=labels, **settings)
