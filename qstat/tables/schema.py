"""The roles of a table's columns, and the way from the table to a numeric matrix and back."""

import warnings
from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, Self

import pandas as pd

from qstat.arrays import Bools, Floats
from qstat.errors import InputError, QstatWarning
from qstat.tables.census import Census, WholeTable
from qstat.tables.choices import choices_for
from qstat.tables.column import Column, Fill, Labels, blanks, listing
from qstat.tables.encoding import Encoded, Encoder, Limits
from qstat.tables.frames import Frame, open_frame
from qstat.tables.inference import infer_columns, refuse_empty, warn_of_doubts
from qstat.tables.numerals import as_measured
from qstat.tables.records import RecordsFrame
from qstat.tables.saving import column_from_state, column_state
from qstat.tables.where import allowed_rows


class Schema:
    """The role of each column of a table. It turns that table, or a later one, into a matrix and back.

    Later tables are matched by column name if both they and the first one have names, else by position.

    Parameters
    ----------
    columns : iterable of Column
        Usually found by `Schema.infer`.
    named : bool
        Whether the first table had column names.

    Attributes
    ----------
    columns : tuple of Column
        Every column.
    modelled : tuple of Column
        Those of the matrix, in its order.

    Examples
    --------
    >>> table = pd.DataFrame({"id": ["a", "b", "c"], "age": [61, None, 47]})
    >>> Schema.infer(table).roles["role"].tolist()
    ['id', 'number']
    """

    def __init__(self, columns: Iterable[Column], *, named: bool = True) -> None:
        self.columns = tuple(columns)
        self.named = named
        self.modelled = tuple(column for column in self.columns if column.is_modelled)
        self._names = [column.name for column in self.columns]
        positions = [j for j, column in enumerate(self.columns) if column.is_modelled]
        self._same_places = {j: k for k, j in enumerate(positions)}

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
        warn: bool = True,
    ) -> Self:
        """Give each column a role, from its type, its name and its values.

        Parameters
        ----------
        table : DataFrame, array or list of dicts
        exclude : list of names, optional
            Columns to carry through.
        categorical : list of names, optional
            Columns whose values are codes.
        bounds : dict, optional
            From a column of numbers to the (low, high) of its fills. None keeps an observed end.
        na : dict, optional
            From a column to the codes that count as its blanks. An empty list says that it has none, so
            that 999 or "unknown" is a value there.
        censored : list of names, optional
            Columns whose cells such as "<0.1" are to be replaced with numbers.
        warn : bool
            Whether to warn of each doubtful column.

        Returns
        -------
        Schema

        Examples
        --------
        >>> table = pd.DataFrame({"weight": [71.5, 999, 64.0, 80.2]})
        >>> Schema.infer(table, na={"weight": [999]}).roles.loc["weight", "fills"]
        'numbers from 64 to 80.2'
        """
        census = table if isinstance(table, Census) else WholeTable(table)
        if isinstance(census, WholeTable):
            refuse_empty(census.frame.n_rows, len(census.names))
        choices = choices_for(
            census.names,
            census.attrs,
            exclude=exclude,
            categorical=categorical,
            bounds=bounds,
            na=na,
            censored=censored,
        )
        columns = infer_columns(census, choices)
        if warn:
            warn_of_doubts(columns)
        return cls(columns, named=census.named)

    @property
    def roles(self) -> pd.DataFrame:
        """A row a column: its role, the reason for it, what it may be filled with, and any doubt."""
        rows = [(c.role, c.reason, _describe_fills(c), c.doubtful or "") for c in self.columns]
        names = pd.Index(self._names, name="column", tupleize_cols=False)
        return pd.DataFrame(rows, names, ["role", "reason", "fills", "doubt"])

    def read(self, table: Any, where: Any = None, *, warn: bool = True) -> Encoded:
        """What `encode`, `mask` and `limits` give, from one pass over the table.

        Parameters
        ----------
        table : DataFrame, array, dict or list of dicts
        where : array, DataFrame or dict, optional
            The cells that may be filled.
        warn : bool
            Whether to warn of levels and missing codes that training did not see.

        Returns
        -------
        Encoded
        """
        frame, places = self._open(table)
        encoded = self._encoder.encode(frame, places, warn=warn)
        for j, rows in allowed_rows(where, table, frame).items():
            if j in places:
                encoded.mask[:, places[j]] &= rows
        return encoded

    def encode(self, table: Any) -> Floats:
        """The table as the matrix that models read.

        Parameters
        ----------
        table : DataFrame, array, dict or list of dicts

        Returns
        -------
        ndarray of float
            Column-major: NaN for an unknown value, level numbers from 0, and -1 for an unseen level.
        """
        return self.read(table).matrix

    def mask(self, table: Any, where: Any = None) -> Bools:
        """The cells of the matrix to fill. A missing code or "<0.1" is NaN there, yet is filled only if asked.

        Parameters
        ----------
        table : DataFrame, array, dict or list of dicts
        where : array, DataFrame or dict, optional
            The cells that may be filled.

        Returns
        -------
        ndarray of bool
        """
        return self.read(table, where, warn=False).mask

    def limits(self, table: Any) -> Limits:
        """The cells such as "<0.1", with the range in which each one's value lies.

        Parameters
        ----------
        table : DataFrame, array, dict or list of dicts

        Returns
        -------
        Limits
        """
        return self.read(table, warn=False).limits

    def restore(self, table: Any, fills: Sequence[Floats], cells: Bools, *, warn: bool = True) -> Any:
        """Write fills into a copy of the table.

        Parameters
        ----------
        table : DataFrame, array, dict or list of dicts
        fills : list of ndarray
            For each modelled column, the values of its `cells`, as the matrix would hold them.
        cells : ndarray of bool
            As `mask` gives them.
        warn : bool
            Whether to warn of blanks in the carried columns.

        Returns
        -------
        DataFrame, array, dict or list of dicts
            Of the same kind as `table`.
        """
        frame, places = self._open(table)
        touched = (cells.any(axis=0) | (frame.n_rows == 0)).tolist()
        if warn and len(places) < len(frame.names):
            self._warn_of_carried_blanks(frame, places)
        written = {}
        for j, k in places.items():
            column = self.modelled[k]
            if touched[k] or column.censored:
                written[j] = Fill(column, cells[:, k], fills[k])
            if column.censored and isinstance(typed := next(frame.read([j]))[1], Labels):
                written[j] = written[j]._replace(replacement=as_measured(typed, written[j]))
        return frame.write(written)

    def copy_of(self, table: Any) -> Any:
        """A new table with nothing filled. Warns as `restore` does."""
        self.warn_of_carried_blanks(table)
        return self._open(table)[0].write({})

    def state(self) -> dict[str, Any]:
        """What a saved model keeps. A carried column leaves its name and role, and none of its cells.

        Returns
        -------
        dict
            JSON values only.
        """
        return {"named": self.named, "columns": [column_state(column) for column in self.columns]}

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self:
        """The inverse of `state`, also for models saved by earlier versions.

        Parameters
        ----------
        state : dict

        Returns
        -------
        Schema
        """
        return cls(map(column_from_state, state["columns"]), named=state["named"])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Schema) and (self.columns, self.named) == (other.columns, other.named)

    def __repr__(self) -> str:
        return self.roles.to_string()

    def warn_of_carried_blanks(self, table: Any) -> None:
        self._warn_of_carried_blanks(*self._open(table))

    def warn_of_blanks(self, counts: Mapping[Hashable, int]) -> None:
        """Warn of the blanks that stay in carried columns.

        Parameters
        ----------
        counts : dict
            The number of blanks in each of a table's columns, modelled or not.
        """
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

    @cached_property
    def _encoder(self) -> Encoder:
        return Encoder(self.modelled)

    def _open(self, table: Any) -> tuple[Frame, dict[int, int]]:
        """The table's cells, and the way from a modelled column's position there to that in the matrix."""
        frame = open_frame(table, self._names)
        if not (self.named and frame.named):
            if len(frame.names) != len(self.columns):
                raise InputError(
                    f"X has {len(frame.names)} features, but the model is expecting {len(self.columns)} "
                    "features as input. Without names, columns are matched by position."
                )
            return frame, self._same_places
        if frame.names == self._names:
            return frame, self._same_places
        position = {name: j for j, name in enumerate(frame.names)}
        if absent := [column.name for column in self.modelled if column.name not in position]:
            raise InputError(
                f"The table lacks columns that the model was fitted on: {listing(absent)}. "
                "Add them; they may be blank."
            )
        return frame, {position[column.name]: k for k, column in enumerate(self.modelled)}

    def _warn_of_carried_blanks(self, frame: Frame, places: Mapping[int, int]) -> None:
        names = frame.names if self.named and frame.named else self._names
        carried = [j for j in range(len(names)) if j not in places]
        if isinstance(frame, RecordsFrame):  # A patient may be given without an id, as a table may.
            carried = [j for j in carried if names[j] in frame.keys]
        counts = {names[j]: int(blanks(cells).sum()) for j, cells in frame.read(carried)}
        if any(counts.values()):
            self.warn_of_blanks(counts)


def _describe_fills(column: Column) -> str:
    if column.role == "category":
        return listing(column.levels, 6)
    if column.role == "number":
        kind = "days" if column.is_duration else "numbers"
        return f"{'whole ' * column.whole}{kind} from {column.low:g} to {column.high:g}"
    return "none"
