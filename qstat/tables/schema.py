"""The roles of a table's columns, and the way from the table to a numeric matrix and back."""

import warnings
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd

from qstat.arrays import Bools, Floats
from qstat.errors import InputError, QstatWarning, unknown
from qstat.tables.column import Cells, Column, Fill, Labels, Opaque, blanks, listing, spell
from qstat.tables.frames import Frame, as_frame
from qstat.tables.labels import from_json, to_json
from qstat.tables.roles import as_numbers, infer_column, refuse_infinity, with_bounds
from qstat.tables.where import allowed_rows

MAX_COLUMNS = 1000
UNSEEN = -1


class Schema:
    """`columns` describes every column, and `modelled` those of the matrix, in its order.

    Later tables are matched by column name if both they and the first one have names, else by position.
    """

    def __init__(self, columns: Iterable[Column], *, named: bool = True) -> None:
        self.columns = tuple(columns)
        self.named = named
        self.modelled = tuple(column for column in self.columns if column.is_modelled)

    @classmethod
    def infer(
        cls,
        table: Any,
        *,
        exclude: Iterable[Hashable] | None = None,
        categorical: Iterable[Hashable] | None = None,
        bounds: Mapping[Any, Any] | None = None,
    ) -> Self:
        frame = _open(table)
        for count, what in ((len(frame.names), "feature"), (frame.n_rows, "sample")):
            if count == 0:
                raise InputError(
                    f"The table is empty: it has 0 {what}(s) (shape=({frame.n_rows}, {len(frame.names)})) "
                    "while a minimum of 1 is required."
                )
        if bounds is not None and not isinstance(bounds, Mapping):
            raise InputError(f"`bounds` must map column names to (low, high), not {bounds!r}.")
        excluded, forced, bounded = (_chosen(names, frame) for names in (exclude, categorical, bounds))
        if both := forced & bounded:
            raise InputError(f"A column cannot be categorical and have bounds: {listing(both)}.")
        columns = [Column(name, "excluded", reason="it is listed under `exclude`") for name in frame.names]
        n_modelled = 0
        for j, cells in frame.read([j for j, name in enumerate(frame.names) if name not in excluded]):
            name = frame.names[j]
            column = infer_column(name, cells, categorical=name in forced, number=name in bounded)
            if bounds and name in bounded and column.is_modelled:
                column = with_bounds(column, bounds[name])
            columns[j] = replace(column, dtype=frame.dtype_name(j))
            n_modelled += column.is_modelled
            if n_modelled > MAX_COLUMNS:
                raise InputError(
                    f"The table has {len(columns):,} columns, and the limit is {MAX_COLUMNS:,} modelled "
                    "ones. Drop some, or list them under `exclude`."
                )
        return cls(columns, named=frame.named)

    @property
    def roles(self) -> pd.DataFrame:
        """A row a column: its role, the reason for it, and what it may be filled with."""
        rows = [(column.role, column.reason, _describe_fills(column)) for column in self.columns]
        names = pd.Index([column.name for column in self.columns], name="column", tupleize_cols=False)
        return pd.DataFrame(rows, names, ["role", "reason", "fills"])

    def encode(self, table: Any) -> Floats:
        """A new column-major matrix: NaN for a blank, level numbers from 0, and -1 for an unseen level."""
        frame = _open(table)
        places = self._places(frame)
        matrix = np.empty((frame.n_rows, len(places)), order="F")
        unseen: dict[Hashable, list[Any]] = {}
        for j, cells in frame.read(list(places)):
            matrix[:, places[j]] = _encoded(self.modelled[places[j]], cells, unseen)
        for k in np.flatnonzero(np.isinf(matrix).any(axis=0)):
            refuse_infinity(self.modelled[k].name, matrix[:, k])
        if unseen:
            found = "; ".join(f"{listing(labels, 3)} in {name!r}" for name, labels in unseen.items())
            warnings.warn(f"Levels not seen in training are kept as given: {found}.", QstatWarning, 2)
        return matrix

    def mask(self, table: Any, where: Any = None) -> Bools:
        """The blanks of the matrix that may be filled: all of them, or those where `where` is true."""
        frame = _open(table)
        places = self._places(frame)
        mask = np.empty((frame.n_rows, len(places)), dtype=bool, order="F")
        for j, cells in frame.read(list(places)):
            mask[:, places[j]] = blanks(cells)
        for j, rows in allowed_rows(where, table, frame).items():
            if j in places:
                mask[:, places[j]] &= rows
        return mask

    def restore(self, table: Any, fills: Sequence[Floats], cells: Bools, *, warn: bool = True) -> Any:
        """A new table of the same kind with `fills` in its `cells`. Warns of blanks in the carried columns."""
        frame = _open(table)
        places = self._places(frame)
        touched = (cells.any(axis=0) | (frame.n_rows == 0)).tolist()
        if warn and (carried := [j for j in range(len(frame.names)) if j not in places]):
            names = frame.names if self.named and frame.named else [column.name for column in self.columns]
            self.warn_of_blanks({names[j]: int(blanks(cells).sum()) for j, cells in frame.read(carried)})
        return frame.write(
            {j: Fill(self.modelled[k], cells[:, k], fills[k]) for j, k in places.items() if touched[k]}
        )

    def state(self) -> dict[str, Any]:
        """JSON values only. A carried column leaves its name and role, and none of its cells."""
        columns = [
            {field: to_json(value) for field, value in vars(column).items()} for column in self.columns
        ]
        return {"named": self.named, "columns": columns}

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self:
        fields = ({field: from_json(value) for field, value in item.items()} for item in state["columns"])
        return cls((Column(**item) for item in fields), named=state["named"])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Schema) and (self.columns, self.named) == (other.columns, other.named)

    def __repr__(self) -> str:
        return self.roles.to_string()

    def _places(self, frame: Frame) -> dict[int, int]:
        """From a modelled column's position in the table to its position in the matrix."""
        if not (self.named and frame.named):
            if len(frame.names) != len(self.columns):
                raise InputError(
                    f"X has {len(frame.names)} features, but the model is expecting {len(self.columns)} "
                    "features as input. Without names, columns are matched by position."
                )
            positions = [j for j, column in enumerate(self.columns) if column.is_modelled]
            return {j: k for k, j in enumerate(positions)}
        position = {name: j for j, name in enumerate(frame.names)}
        if absent := [column.name for column in self.modelled if column.name not in position]:
            raise InputError(
                f"The table lacks columns that the model was fitted on: {listing(absent)}. "
                "Add them; they may be blank."
            )
        return {position[column.name]: k for k, column in enumerate(self.modelled)}

    def warn_of_blanks(self, counts: Mapping[Hashable, int]) -> None:
        """`counts` has the blanks of a table's columns, modelled or not."""
        reasons, modelled = {c.name: c.reason for c in self.columns}, {c.name for c in self.modelled}
        left = [
            f"{count:,} in {name!r} ({reasons.get(name, 'the model was fitted without it')})"
            for name, count in counts.items()
            if count and name not in modelled
        ]
        if left:
            warnings.warn(
                f"Blanks are left in columns that are not modelled: {'; '.join(left)}.", QstatWarning, 3
            )


def _open(table: Any) -> Frame:
    frame = as_frame(table)
    if len(set(frame.names)) < len(frame.names):
        first: dict[Hashable, int] = {}
        for j, name in enumerate(frame.names):
            if first.setdefault(name, j) != j:
                raise InputError(
                    f"Columns {first[name] + 1} and {j + 1} are both named {name!r}. Rename one."
                )
    return frame


def _chosen(names: Iterable[Hashable] | None, frame: Frame) -> set[Hashable]:
    if names is None:
        return set()
    chosen = [names] if isinstance(names, str | int) else list(names)
    known = set(frame.names)
    for name in chosen:
        if name not in known:
            raise unknown("column", name, frame.names)
    return set(chosen)


def _describe_fills(column: Column) -> str:
    if column.role == "category":
        return listing(column.levels, 6)
    if column.role == "number":
        return f"{'whole numbers' if column.whole else 'numbers'} from {column.low:g} to {column.high:g}"
    return "none"


def _encoded(column: Column, cells: Cells, unseen: dict[Hashable, list[Any]]) -> Floats:
    if isinstance(cells, Opaque):
        raise InputError(f"Column {column.name!r} holds values that are neither numbers nor labels.")
    if column.role == "number":
        return as_numbers(column.name, cells)
    if not isinstance(cells, Labels):
        codes, distinct = pd.factorize(cells)
        cells = Labels(codes, distinct.tolist())
        if np.inf in cells.labels or -np.inf in cells.labels:
            refuse_infinity(column.name, np.append(distinct, np.nan)[codes])
    number = {level: code for code, level in enumerate(column.levels)}
    codes = [number.get(label, UNSEEN) for label in cells.labels]
    if UNSEEN in codes:
        # The same label can arrive as 1 in one table and as "1" in the next.
        spelled = {spell(level): code for level, code in number.items()}
        codes = [number.get(label, spelled.get(spell(label), UNSEEN)) for label in cells.labels]
    encoded = np.array([*codes, np.nan])[cells.codes]
    if UNSEEN in codes and len(new := np.unique(cells.codes[encoded == UNSEEN])):
        unseen[column.name] = [cells.labels[code] for code in new]
    return encoded
