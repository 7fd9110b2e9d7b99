"""Which columns say whose a row is and when, and how they are read from any table."""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from qstat.arrays import Floats, Ints
from qstat.errors import InputError
from qstat.hashing import row_keys, with_copies_parted
from qstat.imputation.clusters.labelled_times import label_times
from qstat.imputation.clusters.visits import Visits, mixed
from qstat.tables import Column, Schema, column_keys, column_times
from qstat.tables.column import listing
from qstat.tables.frames import open_frame

_NONE = np.empty(0)
_RECURRING = 0.1  # of the patients. If more share an id with another site's, the sites number their own.


class Layout(NamedTuple):
    """Columns are held by their position in the schema."""

    clusters: Ints  # outermost first
    time: int | None = None
    level_times: Floats = _NONE  # of a time that is a category

    @classmethod
    def of(cls, schema: Schema, clusters: Sequence[Hashable], time: Hashable | None) -> Self:
        names = [column.name for column in schema.columns]
        positions = np.array([names.index(name) for name in clusters], np.int64)
        if time is None:
            return cls(positions)
        column = schema.columns[names.index(time)]
        times = level_times(column)
        if len(times) and np.isnan(times).mean() >= 0.5:
            raise InputError(
                f"The order of the visits in {time!r} is not clear from {listing(column.levels, 4)}. Give "
                "numbers or dates, labels such as 'Week 2', or an ordered category."
            )
        return cls(positions, names.index(time), times)

    def names(self, schema: Schema) -> tuple[list[Hashable], Hashable | None]:
        time = None if self.time is None else schema.columns[self.time].name
        return [schema.columns[position].name for position in self.clusters], time

    def describe(self, schema: Schema) -> str:
        clusters, time = self.names(schema)
        within = " within ".join(map(repr, reversed(clusters)))
        return f"Rows are grouped by {within}" + ("." if time is None else f", and ordered by {time!r}.")

    def visits(self, schema: Schema, table: Any, values: Floats) -> Visits:
        """`values` are the table's (modelled columns, rows). New rows may lack the id or the date altogether."""
        contents, frame = row_keys(values), open_frame(table)

        def name_of(position: int) -> Hashable | None:
            name = schema.columns[position].name if schema.named and frame.named else frame.names[position]
            return name if name in frame.names else None

        ids = [
            np.full(frame.n_rows, -1) if name is None else column_keys(table, name)
            for name in map(name_of, self.clusters)
        ]
        keys, time = nested_keys(ids, contents), None
        if self.time is not None:
            column = schema.columns[self.time]
            if column.is_modelled:
                time = as_times(values[schema.modelled.index(column)], self.level_times)
            elif (name := name_of(self.time)) is None:
                time = np.full(frame.n_rows, np.nan)
            else:
                time = column_times(table, name)
                time = time - pd.Series(time).groupby(keys[-1]).transform("min").to_numpy()
        return Visits.of(keys, time, contents)


def level_times(column: Column) -> Floats:
    """The time of each level of a category."""
    if all(isinstance(level, int | float) for level in column.levels):
        return np.array(column.levels, float)
    times = label_times(column.levels)
    if column.ordered and not (np.diff(times) > 0).all():
        return np.arange(len(times), dtype=float)
    return times


def as_times(values: Floats, level_times: Floats) -> Floats:
    """A modelled column's times. A number has no `level_times`."""
    if not len(level_times):
        return values
    return np.append(level_times, np.nan)[np.where(values >= 0, values, -1).astype(np.int64)]


def nested_keys(ids: list[Ints], contents: Ints) -> Ints:
    """(levels, rows) hashes, from each level's ids with -1 for a blank. An id may recur in another site."""
    keys = np.array(ids)
    if (unknown := keys[-1] < 0).any():
        keys[-1, unknown] = with_copies_parted(contents[unknown])
    for level in reversed(range(len(keys) - 1)):
        if (unknown := keys[level] < 0).any():  # A site may be on the patient's first row alone.
            known = pd.DataFrame({"inner": keys[level + 1], "outer": keys[level]})[~unknown].drop_duplicates()
            sites = known.drop_duplicates("inner", keep=False)
            places = pd.Index(sites["inner"]).get_indexer(keys[level + 1, unknown])
            found = np.append(sites["outer"].to_numpy(), -1)[places]
            found = np.where(found < 0, keys[level + 1, unknown], found)
            # A row whose id could be any site's stands alone: joined to others, it would mix two patients.
            restarts = len(sites) < (1 - _RECURRING) * len(known)
            alone = restarts | (np.isin(keys[level + 1, unknown], known["inner"]) & (places < 0))
            found[alone] = with_copies_parted(contents[unknown][alone])
            keys[level, unknown] = found
    for level in range(1, len(keys)):
        keys[level] = mixed(keys[level - 1], keys[level])
    return keys
