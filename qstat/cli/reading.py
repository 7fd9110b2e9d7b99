"""The options that say how to read a command's input file."""

import argparse
from collections.abc import Collection
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from qstat.tables.files import TableFile


def add_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("reading the file")
    group.add_argument(
        "--na",
        nargs="+",
        action="extend",
        metavar="COLUMN=CODE",
        help="codes that mean a blank, such as weight=999; a code alone applies to every column",
    )
    group.add_argument("--sep", metavar="CHAR", help="the separator, or 'tab' (default: found from the file)")
    group.add_argument("--decimal", metavar="MARK", help=". or , (default: found from the file)")
    group.add_argument("--encoding", metavar="NAME", help="the text encoding (default: utf-8)")
    group.add_argument("--sheet", metavar="NAME", help="the sheet of a workbook (default: the first)")


def read(path: str, options: argparse.Namespace, *, as_text: Collection[Any] = ()) -> "TableFile":
    from qstat.tables.files import read_table

    chosen = {name: getattr(options, name) for name in ("na", "sep", "decimal", "encoding", "sheet")}
    return read_table(path, as_text=as_text, **chosen)


def known(source: "TableFile") -> Any:
    """The table without the codes that its file declares as missing, for a command that fills nothing."""
    from qstat.tables.files.codes import blanked

    return blanked(source.frame, source.frame.attrs.get("missing_codes", {}))


def folder_codes(options: argparse.Namespace, columns: Any) -> Any:
    import pandas as pd

    from qstat.tables.files.codes import by_column

    return by_column(pd.DataFrame(columns=columns), options.na)


def names(given: list[str] | None, table: Any) -> list[str]:
    """Names given one by one or with commas between. A column's own name may hold a comma."""
    return [name for item in given or () for name in ([item] if item in table else item.split(","))]
