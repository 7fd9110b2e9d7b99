"""The roles of a table's columns, and the way from the table to a numeric matrix and back."""

import warnings
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import pandas as pd

from qstat.arrays import Bools, Floats
from qstat.errors import InputError, QstatWarning, unknown
from qstat.tables.column import Column, Fill, blanks, listing
from qstat.tables.encoding import Encoded, Limits, encode_frame
from qstat.tables.frames import Frame, open_frame
from qstat.tables.missing_codes import as_codes, without_codes
from qstat.tables.roles import infer_column, with_bounds
from qstat.tables.saving import column_from_state, column_state
from qstat.tables.where import allowed_rows

MAX_COLUMNS = 1000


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
        na: Mapping[Any, Any] | None = None,
        censored: Iterable[Hashable] | None = None,
    ) -> Self:
        frame = open_frame(table)
        for count, what in ((len(frame.names), "feature"), (frame.n_rows, "sample")):
            if count == 0:
                raise InputError(
                    f"The table is empty: it has 0 {what}(s) (shape=({frame.n_rows}, {len(frame.names)})) "
                    "while a minimum of 1 is required."
                )
        if bounds is not None and not isinstance(bounds, Mapping):
            raise InputError(f"`bounds` must map column names to (low, high), not {bounds!r}.")
        if na is not None and not isinstance(na, Mapping):
            raise InputError(f"`na` must map column names to codes, as in {{'weight': [999]}}, not {na!r}.")
        excluded, forced, bounded, _, limited = (
            _chosen(names, frame) for names in (exclude, categorical, bounds, na, censored)
        )
        if both := forced & bounded:
            raise InputError(f"A column cannot be categorical and have bounds: {listing(both)}.")
        columns = [Column(name, "excluded", reason="it is listed under `exclude`") for name in frame.names]
        n_modelled = 0
        for j, cells in frame.read([j for j, name in enumerate(frame.names) if name not in excluded]):
            name = frame.names[j]
            codes = as_codes((na or {}).get(name, ()))
            declared = as_codes(frame.attrs.get("missing_codes", {}).get(name, ()))
            declared = tuple(code for code in declared if code not in codes)
            cells = without_codes(cells, codes + declared)
            column = infer_column(name, cells, categorical=name in forced, number=name in bounded)
            if bounds and name in bounded and column.is_modelled:
                column = with_bounds(column, bounds[name])
            columns[j] = replace(
                column, dtype=frame.dtype_name(j), na=codes, missing_codes=declared, censored=name in limited
            )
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

    def read(self, table: Any, where: Any = None, *, warn: bool = True) -> Encoded:
        """What `encode`, `mask` and `limits` give, from one pass over the table."""
        frame = open_frame(table)
        places = self._places(frame)
        encoded = encode_frame(frame, places, self.modelled, warn=warn)
        for j, rows in allowed_rows(where, table, frame).items():
            if j in places:
                encoded.mask[:, places[j]] &= rows
        return encoded

    def encode(self, table: Any) -> Floats:
        """A new column-major matrix: NaN for an unknown value, level numbers from 0, -1 for an unseen level."""
        return self.read(table).matrix

    def mask(self, table: Any, where: Any = None) -> Bools:
        """The cells of the matrix to fill. A missing code or "<0.1" is NaN there, yet is filled only if asked."""
        return self.read(table, where, warn=False).mask

    def limits(self, table: Any) -> Limits:
        """The cells such as "<0.1", with the range in which each one's value lies."""
        return self.read(table, warn=False).limits

    def restore(self, table: Any, fills: Sequence[Floats], cells: Bools, *, warn: bool = True) -> Any:
        """A new table of the same kind with `fills` in its `cells`. Warns of blanks in the carried columns."""
        frame = open_frame(table)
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
        return {"named": self.named, "columns": [column_state(column) for column in self.columns]}

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self:
        return cls(map(column_from_state, state["columns"]), named=state["named"])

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
