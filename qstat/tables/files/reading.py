"""Reading a table from a file of any format."""

import csv
import os
import zlib
from collections.abc import Collection, Iterable, Mapping
from gzip import BadGzipFile
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

from qstat.errors import InputError, QstatError
from qstat.tables.files import codes
from qstat.tables.files.delimited import DelimitedFile
from qstat.tables.files.formats import DELIMITED, READABLE, STATISTICAL, WORKBOOKS, endings, suffix_of
from qstat.tables.files.origin import Origin
from qstat.tables.files.parquet import ParquetFile
from qstat.tables.files.table_file import TableFile
from qstat.tables.files.typed import TypedOrigin

_OPTION_FORMATS = {
    "sep": DELIMITED,
    "decimal": (*DELIMITED, *WORKBOOKS),
    "encoding": (*DELIMITED, *(suffix for suffix in STATISTICAL if suffix != ".por")),
    "sheet": WORKBOOKS,
}
_DAMAGE = (ValueError, LookupError, EOFError, SyntaxError, BadZipFile, BadGzipFile, csv.Error, zlib.error)


def read_table(
    path: str | os.PathLike[str],
    *,
    na: Mapping[Any, Any] | Iterable[Any] | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    as_text: Collection[Any] = (),
) -> TableFile:
    """Read a table from delimited text, a workbook, or a Parquet, SPSS, Stata or SAS file.

    Parameters
    ----------
    path : path
        The file. The end of its name gives its format.
    na : dict or list, optional
        Codes to read as blanks, by column, as in ``{"weight": [999]}``. A list applies to every column, and
        is refused if one of its numbers could be a real value somewhere.
    sep : str, optional
        The separator of delimited text, or "tab". By default it is found from the file.
    decimal : {".", ","}, optional
        The decimal mark. By default it is found from the file.
    encoding : str, optional
        The encoding of text that is not UTF-8, such as "cp1252" or "utf-16".
    sheet : str, optional
        The sheet of a workbook. By default the first one that is not hidden.
    as_text : collection of str
        Columns of text or of a sheet to keep as labels, even if they look like numbers.

    Returns
    -------
    TableFile
        The table as `frame`, and the means to write it back.

    Examples
    --------
    >>> import tempfile
    >>> path = Path(tempfile.mkdtemp(), "weights.csv")
    >>> _ = path.write_text("id,weight\\n007,71.5\\n008,999\\n")
    >>> read_table(path, na={"weight": [999]}).frame.to_dict("list")
    {'id': ['007', '008'], 'weight': [71.5, nan]}
    """
    source, suffix, sep = Path(path), suffix_of(path), "\t" if sep in ("tab", r"\t") else sep
    if not source.is_file():
        raise InputError(f"There is no file at {path}.")
    if suffix not in READABLE:
        raise InputError(f"Cannot read {path}: its name must end in one of {endings(READABLE)}.")
    for name, value in {"sep": sep, "decimal": decimal, "encoding": encoding, "sheet": sheet}.items():
        if value is not None and suffix not in _OPTION_FORMATS[name]:
            raise InputError(f"--{name} does not apply to a {suffix} file.")
    if decimal not in (None, ".", ",") or (sep is not None and (len(sep) != 1 or sep in '"\r\n')):
        raise InputError("The separator must be one character or 'tab', and the decimal mark . or ,")
    origin: Origin
    try:
        if suffix in DELIMITED:
            origin = DelimitedFile(source, sep, decimal, encoding, as_text)
        elif suffix in WORKBOOKS:
            from qstat.tables.files.workbook import Workbook

            origin = Workbook(source, sheet, decimal, as_text)
        elif suffix in STATISTICAL:
            from qstat.tables.files.statistical import StatisticalFile

            origin = StatisticalFile(source, encoding)
        else:
            origin = ParquetFile(source)
    except QstatError:
        raise
    except UnicodeError as error:
        unicode_text = "--encoding utf-16 for Excel's Unicode Text, " if suffix in DELIMITED else ""
        raise InputError(
            f"{path} is not {encoding or 'UTF-8'} text. Name its encoding: {unicode_text}"
            "--encoding cp1252 for Windows in Western Europe and the Americas, cp1250 in Central Europe."
        ) from error
    except _DAMAGE as error:
        raise InputError(f"Cannot read {path}: {error}") from error
    blanks = codes.by_column(origin.frame, na)
    if blanks:
        parsed = set(blanks).difference(as_text) if isinstance(origin, TypedOrigin) else ()
        origin.frame = codes.blanked(origin.frame, blanks, parsed)
    return TableFile(source, origin.frame.copy(deep=False), blanks, origin)
