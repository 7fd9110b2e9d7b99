"""What is known of one column, and the forms in which its cells travel."""

import datetime
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from qstat.arrays import Bools, Floats, Ints
from qstat.errors import InputError
from qstat.wording import row_name

DAY = datetime.timedelta(days=1)  # Durations are numbers of days.
FEW_ROWS = 8  # So few are read faster cell by cell than column by column.
MAX_LEVELS = 1000
MODELLED_ROLES = ("number", "category")


@dataclass(frozen=True)
class Column:
    """One column of a table, as a model reads and fills it.

    Attributes
    ----------
    name : hashable
        The column's name, or its position in an array.
    role : str
        "number" or "category", or a carried one: "id", "text", "date", "blank", "excluded", "other".
    levels : tuple
        A category's observed levels. The matrix holds positions among them.
    whole : bool
        Whether fills are whole numbers.
    low, high : float
        The limits of the fills. For a category they are the first and last level number.
    reason : str
        Why it has this role. It quotes no patient's value.
    dtype, categories, ordered
        The type to give back to a column that arrives wholly blank.
    bounded : bool
        Whether the user gave `low` and `high`.
    na : tuple
        Codes that count as blanks, and are filled.
    missing_codes : tuple
        Codes such as 999 or "refused", which are unknown to the models and stay as typed.
    guesses_codes : bool
        Whether a customary code in new rows, such as 999 far outside the range, counts among `missing_codes`.
    censored : bool
        Whether cells such as "<0.1" are replaced with a number beyond their limit.
    notation : str
        How numbers held as text are written, with zeros for the digits: "0.0 kg", "0%". Empty if they are not.
    doubtful : str or None
        What the data leave open, and the option that settles it. It quotes no patient's value.

    Examples
    --------
    >>> Column("age", "number", whole=True, low=18, high=90).is_modelled
    True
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
    bounded: bool = False
    na: tuple[Any, ...] = ()
    missing_codes: tuple[Any, ...] = ()
    guesses_codes: bool = False
    censored: bool = False
    notation: str = ""
    doubtful: str | None = None

    @property
    def is_modelled(self) -> bool:
        return self.role in MODELLED_ROLES

    @property
    def is_duration(self) -> bool:
        return self.dtype.startswith(("timedelta", "duration"))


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


def without_labels(cells: Labels, unwanted: list[bool]) -> Labels:
    """The same cells, blank where their label is unwanted."""
    if not any(unwanted):
        return cells
    places = np.where(unwanted, -1, np.cumsum(np.logical_not(unwanted)) - 1)
    labels = [label for label, dropped in zip(cells.labels, unwanted, strict=True) if not dropped]
    return cells._replace(codes=np.append(places, -1)[cells.codes], labels=labels)


def without_empty_text(cells: Labels) -> Labels:
    return without_labels(cells, [isinstance(label, str) and not label.strip() for label in cells.labels])


def as_labels(name: Hashable, values: Floats) -> Labels:
    refuse_infinity(name, values)
    codes, distinct = pd.factorize(values)
    return Labels(codes, [plain(value) for value in distinct.tolist()])


def refuse_infinity(name: Hashable, values: Floats, rows: Any = None) -> None:
    """`rows` has each value's row, if that is not its position."""
    if len(places := np.flatnonzero(np.isinf(values))):
        row = places[0] if rows is None else rows[places].min()
        raise InputError(
            f"Column {name!r} has infinity in {row_name(row)}. Replace it with a number or a blank."
        )


def as_durations(days: Floats) -> np.ndarray:
    """To the second, from a minute up."""
    seconds = days.astype(float) * DAY.total_seconds()
    rounded = np.where(np.abs(seconds) < 60, seconds, np.rint(seconds))
    return np.rint(rounded * 1e6).astype(np.int64).astype("timedelta64[us]")


def plain(value: float) -> float:
    """2.0 as 2."""
    return int(value) if value.is_integer() else value


class Fill(NamedTuple):
    """The rows of one column to write, and a value of the matrix for each of them.

    `replacement` is the whole column with its fills, if its text is to come back as numbers.
    """

    column: Column
    rows: Bools
    encoded: Floats
    replacement: np.ndarray | None = None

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
