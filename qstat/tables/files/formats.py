"""The formats, known by the end of a file's name, and the outputs that are refused."""

import os
from pathlib import Path

from qstat.atomic import check_writable
from qstat.errors import InputError, require
from qstat.tables.files import package

DELIMITED = tuple(name + packed for packed in ("", ".gz") for name in (".csv", ".tsv", ".txt", ".tab"))
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
STATISTICAL = (".sav", ".zsav", ".dta", ".por", ".sas7bdat", ".xpt")
READABLE = (*DELIMITED, ".parquet", *WORKBOOKS, *STATISTICAL)
_WRITERS = {
    ".parquet": "pyarrow",
    **dict.fromkeys(package.SUFFIXES, "openpyxl"),
    **dict.fromkeys((".sav", ".zsav", ".dta"), "pyreadstat"),
}
WRITABLE = (*DELIMITED, *_WRITERS)


def suffix_of(path: str | os.PathLike[str]) -> str:
    name = Path(Path(path).name.lower())
    return Path(name.stem).suffix + ".gz" if name.suffix == ".gz" else name.suffix


def endings(suffixes: tuple[str, ...]) -> str:
    return ", ".join(suffix for suffix in suffixes if suffix == ".csv.gz" or not suffix.endswith(".gz"))


def check_output(path: str | os.PathLike[str], source: str | os.PathLike[str] | None = None) -> str:
    """Refuse an output that cannot be written, or that would destroy other work.

    Parameters
    ----------
    path : path
        The file to write.
    source : path, optional
        The file that the table was read from.

    Returns
    -------
    str
        The ending of `path` that names its format.

    Examples
    --------
    >>> check_output("filled.CSV.gz")
    '.csv.gz'
    """
    target, suffix = Path(path), suffix_of(path)
    if source is not None and target.exists() and Path(source).exists() and target.samefile(source):
        raise InputError(f"The output {path} is the input file. Choose another name.")
    if suffix not in WRITABLE:
        raise InputError(f"Cannot write {path}: its name must end in one of {endings(WRITABLE)}.")
    if suffix == ".xlsm" and suffix_of(source or "") != suffix:
        raise InputError(f"Cannot write {path}: only a filled .xlsm file has macros. End its name in .xlsx.")
    if writer := _WRITERS.get(suffix):
        require(writer, "files")
    check_writable(path)
    if suffix in package.SUFFIXES and target.exists() and package.holds_other_work(target, source):
        raise InputError(
            f"{path} is a workbook with several sheets, which would be lost. Choose another name."
        )
    return suffix
