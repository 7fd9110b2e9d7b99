"""What is known of one column, and the forms in which its cells travel."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from qstat.arrays import Bools, Floats, Ints

MODELLED_ROLES = ("number", "category")


@dataclass(frozen=True)
class Column:
    """`role` is "number" or "category", or a carried one: "id", "text", "date", "blank", "excluded", "other".

    `low` and `high` limit the fills; for a category they are the first and last level number.
    `dtype`, `categories` and `ordered` give its type back to a column that arrives wholly blank.
    """

    name: Hashable
    role: str
    levels: tuple[Any, ...] = ()
    whole: bool = False
    low: float = -np.inf
    high: float = np.inf
    reason: str = ""
    dtype: str = ""
    categories: tuple[Any, ...] = ()
    ordered: bool = False

    @property
    def is_modelled(self) -> bool:
        return self.role in MODELLED_ROLES


class Labels(NamedTuple):
    """Cells as positions in `labels`, -1 for a blank. `declared` means that the type lists its levels."""

    codes: Ints
    labels: list[Any]
    declared: bool = False
    ordered: bool = False


class Opaque(NamedTuple):
    """Cells that cannot be compared or counted, such as lists."""

    blank: Bools


Cells: TypeAlias = Floats | Labels | Opaque


def blanks(cells: Cells) -> Bools:
    if isinstance(cells, Labels):
        return cells.codes < 0
    return cells.blank if isinstance(cells, Opaque) else np.isnan(cells)


class Fill(NamedTuple):
    """The rows of one column to write, and a value of the matrix for each of them."""

    column: Column
    rows: Bools
    encoded: Floats

    def values(self) -> np.ndarray:
        """The numbers or labels for `rows`."""
        if self.column.role == "number":
            return self.encoded
        return np.fromiter(self.column.levels, object)[self.encoded.astype(np.intp)]


def picked(matrix: Floats, cells: Bools) -> list[Floats]:
    """Each column's values at its `cells`."""
    return [values[rows] for values, rows in zip(matrix.T, cells.T, strict=True)]


def spell(label: Any) -> str:
    """A label or number as a person would type it."""
    return f"{label:.15g}" if isinstance(label, float) else str(label)


def listing(names: Iterable[Any], most: int = 10) -> str:
    shown = [repr(name) for name in names]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most} more" if len(shown) > most else "")
