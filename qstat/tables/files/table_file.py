"""A table that was read from a file, and its way back into one."""

import os
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from qstat.arrays import Bools, Ints
from qstat.atomic import atomic_path
from qstat.errors import InputError
from qstat.tables.column import listing
from qstat.tables.files import delimited, new_statistical, new_workbook, parquet
from qstat.tables.files.codes import Codes
from qstat.tables.files.formats import DELIMITED, check_output
from qstat.tables.files.origin import Changes, Origin


@dataclass(frozen=True, eq=False)
class TableFile:
    """A table as `read_table` found it, which can be written back with its blanks filled.

    Attributes
    ----------
    path : pathlib.Path
        The file that was read.
    frame : pandas.DataFrame
        The table. From SPSS, Stata and SAS files, its `attrs` hold "missing_codes" and "value_labels".
    na : dict
        For each column, the codes that were read as blanks.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from qstat.tables.files import read_table
    >>> folder = pathlib.Path(tempfile.mkdtemp())
    >>> _ = (folder / "in.csv").write_text("id;dose\\n007;1,50\\n008;\\n")
    >>> source = read_table(folder / "in.csv")
    >>> source.write(folder / "out.csv", source.frame.fillna({"dose": 2.0}))
    >>> (folder / "out.csv").read_text().split()
    ['id;dose', '007;1,50', '008;2,00']
    """

    path: Path
    frame: pd.DataFrame
    na: Codes
    _origin: Origin = field(repr=False)

    def write(
        self, path: str | os.PathLike[str], filled: pd.DataFrame, *, match_decimals: bool = True
    ) -> None:
        """Write the table with its fills. In its own format, the rest of the file stays as it was.

        Parameters
        ----------
        path : path
            The output. The end of its name chooses the format.
        filled : pandas.DataFrame
            `frame` with new values in some cells. Any further columns are added at the right.
        match_decimals : bool, default True
            In text and in sheets, round a fill to as many decimals as its column has.
            Otherwise it has six significant digits.
        """
        suffix, changes = check_output(path, self.path), self._changes(filled, match_decimals)
        with atomic_path(path) as draft:
            if self._origin.can_patch(suffix, changes):
                self._origin.patch(draft, changes)
            else:
                _write_new(
                    draft, suffix, self._origin.export(suffix, changes), "", self._origin.settings(suffix)
                )

    def write_gathered(self, path: str | os.PathLike[str], sources: Sequence[Ints]) -> None:
        """Write a table of this one's cells, in other rows.

        Parameters
        ----------
        path : path
            The output. The end of its name chooses the format.
        sources : sequence of arrays
            For each column of `frame`, the row that each new cell comes from, or -1 for a blank.
        """
        suffix = check_output(path, self.path)
        cells = self._origin.export(suffix, Changes(self.frame, {}))
        columns = (
            own.reset_index(drop=True).reindex(rows)
            for (_, own), rows in zip(cells.items(), sources, strict=True)
        )
        table = pd.concat([own.reset_index(drop=True) for own in columns], axis=1)
        with atomic_path(path) as draft:
            _write_new(draft, suffix, table, "", self._origin.settings(suffix))

    def write_long(self, path: str | os.PathLike[str], tables: Sequence[pd.DataFrame]) -> None:
        """Stack the table with its blanks (.imp 0) and its imputations, for `mice::as.mids`.

        Parameters
        ----------
        path : path
            The output. In text, blanks are NA. SPSS and Stata get `Imputation_` and `Row_` for `.imp` and `.id`.
        tables : sequence of pandas.DataFrame
            The imputations of `frame`.
        """
        suffix = self.check_output(path, len(tables))
        parts, emptied = [], self.frame.copy(deep=False)
        for table in tables:
            changes = self._changes(table, True)
            parts.append(self._origin.export(suffix, changes))
            for name, fills in changes.cells.items():
                if name in emptied:  # mice takes the blanks of the first table for the filled cells.
                    emptied[name] = emptied[name].mask(emptied.index.isin(fills.index))
        parts.insert(0, self._origin.export(suffix, Changes(emptied, {})))
        places = [range(len(parts)), range(1, len(self.frame) + 1)]
        index = pd.MultiIndex.from_product(places, names=_index_names(suffix)).to_frame(index=False)
        stacked = pd.concat([index, pd.concat(parts, ignore_index=True)], axis=1)
        with atomic_path(path) as draft:
            _write_new(draft, suffix, stacked, "NA", self._origin.settings(suffix))

    def check_output(self, path: str | os.PathLike[str], m: int | None = None) -> str:
        """Refuse, before any long work, an output that could not hold this table.

        Parameters
        ----------
        path : path
            The output.
        m : int, optional
            The number of imputations, if they are to be stacked by `write_long`.

        Returns
        -------
        str
            The ending of `path` that names its format.
        """
        suffix = check_output(path, self.path)
        if m is not None and (taken := self.frame.columns.intersection(_index_names(suffix))).size:
            raise InputError(f"The long format adds the column {taken[0]}, and the table already has one.")
        if m is not None and suffix == ".xlsm":
            raise InputError(f"The long format is a new workbook with no macros, so end {path} in .xlsx.")
        if m is not None or not self._origin.can_patch(suffix, Changes(self.frame, {})):
            if suffix == ".xlsx":
                new_workbook.check_size(len(self.frame) * (1 + (m or 0)), len(self.frame.columns))
            elif suffix in new_statistical.PROGRAMS:
                new_statistical.check_names(suffix, self.frame.columns)
        return suffix

    def _changes(self, filled: pd.DataFrame, match_decimals: bool) -> Changes:
        if len(filled) != len(self.frame):
            raise InputError(
                f"{self.path} has {len(self.frame):,} rows, and the filled table {len(filled):,}."
            )
        if lacking := [name for name in self.frame if name not in filled]:
            raise InputError(f"The filled table lacks columns of {self.path}: {listing(lacking)}.")
        filled = filled.sort_index() if filled.index.sort_values().equals(self.frame.index) else filled
        filled = filled.reset_index(drop=True)
        filled.attrs = {}  # pandas copies them at every step.
        cells: dict[Hashable, pd.Series] = {}
        for name, column in filled.items():
            if name not in self.frame:
                cells[name] = column
            elif len(rows := np.flatnonzero(changed(self._origin.frame[name], column))):
                cells[name] = column.take(rows)
        return Changes(filled, cells, match_decimals)


def changed(before: pd.Series, after: pd.Series) -> Bools:
    """The cells that were filled: blanks, and codes or limits that now have a value."""
    if before.dtype == after.dtype == np.float64:
        return (before.to_numpy() != after.to_numpy()) & ~np.isnan(after.to_numpy())
    blank, given = before.isna().to_numpy(), after.notna().to_numpy()
    if before.dtype == after.dtype and isinstance(before.dtype, pd.StringDtype):
        return given & (before != after).to_numpy(bool, na_value=True)
    if before.array.equals(after.array):
        return np.zeros(len(before), bool)
    both, differs = np.flatnonzero(~blank & given), blank & given
    old, new = before.array.take(both), after.array.take(both)
    if isinstance(before.dtype, pd.StringDtype) and after.dtype.kind == "f":  # a censored column, now numbers
        differs[both] = pd.to_numeric(np.asarray(old, object), errors="coerce") != np.asarray(new, float)
    elif not old.equals(new):
        differs[both] = np.asarray(old, object) != np.asarray(new, object)
    return differs


def write_table(path: str | os.PathLike[str], table: pd.DataFrame) -> None:
    """Write any table as a new file, without its index.

    Parameters
    ----------
    path : path
        The output. The end of its name chooses the format.
    table : pandas.DataFrame
        What the format cannot hold exactly is written as text, with a warning.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> path = pathlib.Path(tempfile.mkdtemp(), "doses.csv")
    >>> write_table(path, pd.DataFrame({"drug": ["a", "b"], "dose": [1.5, None]}))
    >>> path.read_text().split()
    ['drug,dose', 'a,1.5', 'b,']
    """
    suffix = check_output(path)
    with atomic_path(path) as draft:
        _write_new(draft, suffix, table, "", {})


def _index_names(suffix: str) -> list[str]:
    """Neither SPSS nor Stata lets a name start with a dot."""
    return ["Imputation_", "Row_"] if suffix in new_statistical.PROGRAMS else [".imp", ".id"]


def _write_new(draft: Path, suffix: str, table: pd.DataFrame, blank: str, settings: dict[str, Any]) -> None:
    if suffix in DELIMITED:
        delimited.write(draft, table, blank, **settings)
    elif suffix == ".parquet":
        parquet.write(draft, table)
    elif suffix == ".xlsx":
        new_workbook.write(draft, table, **settings)
    else:
        new_statistical.write(draft, table, **settings)
