"""The roles of all the columns of a table."""

import warnings
from collections.abc import Hashable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from qstat.arrays import Floats
from qstat.errors import InputError, QstatWarning
from qstat.tables.census import Census
from qstat.tables.choices import Choice
from qstat.tables.column import Column, plain
from qstat.tables.encoding import Encoder
from qstat.tables.frames import open_frame
from qstat.tables.numeric_roles import IF_MEASURED
from qstat.tables.order import Trial, may_be_codes
from qstat.tables.roles import column_of, without

MAX_COLUMNS = 1000
_MOST_DOUBTS_TOLD = 10


def infer_columns(census: Census, choices: Mapping[int, Choice]) -> list[Column]:
    names = census.names
    found: dict[int, Column] = {}
    suspects: dict[Hashable, Floats] = {}
    n_modelled = 0
    for j, tally in census.tallies(choices):
        refuse_empty(tally.n_rows, len(names))
        found[j] = column = column_of(names[j], tally, choices[j], census.dtype_name(j))
        known = without(tally, list(column.missing_codes))
        if may_be_codes(column, known):
            suspects[column.name] = known.values
        n_modelled += column.is_modelled
        if n_modelled > MAX_COLUMNS:
            raise InputError(
                f"The table has {len(names):,} columns, and the limit is {MAX_COLUMNS:,} modelled "
                "ones. Drop some, or list them under `exclude`."
            )
    reason = "it is listed under `exclude`"
    columns = [found.get(j) or Column(name, "excluded", reason=reason) for j, name in enumerate(names)]
    return _with_unordered_codes(census, columns, suspects) if suspects and n_modelled > 1 else columns


def refuse_empty(n_rows: int, n_columns: int) -> None:
    if n_rows == 0 or n_columns == 0:
        raise InputError(
            f"The table is empty: it has 0 {'sample' if n_columns else 'feature'}(s) "
            f"(shape=({n_rows}, {n_columns})) while a minimum of 1 is required."
        )


def warn_of_doubts(columns: list[Column]) -> None:
    doubtful = [column for column in columns if column.doubtful]
    for column in doubtful[:_MOST_DOUBTS_TOLD]:
        warnings.warn(f"Column {column.name!r}: {column.doubtful}", QstatWarning, 3)
    if others := doubtful[_MOST_DOUBTS_TOLD:]:
        names = ", ".join(repr(column.name) for column in others)
        warnings.warn(f"The table of roles has doubts about more columns: {names}.", QstatWarning, 3)


def _with_unordered_codes(
    census: Census, columns: list[Column], suspects: dict[Hashable, Floats]
) -> list[Column]:
    modelled = [column for column in columns if column.is_modelled]
    trial = Trial.of(modelled, {k: suspects[c.name] for k, c in enumerate(modelled) if c.name in suspects})
    position = {name: j for j, name in enumerate(census.names)}
    places = {position[column.name]: k for k, column in enumerate(trial.columns)}
    for column in trial.found(census.total(partial(_sums, trial, places))):
        levels = tuple(map(plain, suspects[column.name].tolist()))
        doubt = f"It is read as codes, because the other columns do not follow its order. {IF_MEASURED}"
        columns[position[column.name]] = replace(
            column,
            role="category",
            levels=levels,
            low=0,
            high=len(levels) - 1,
            reason="it has a few whole numbers whose order means nothing",
            doubtful=" ".join(filter(None, [doubt, column.doubtful])),
        )
    return columns


def _sums(trial: Trial, places: dict[int, int], rows: Any) -> Floats:
    return trial.sums(Encoder(trial.columns).encode(open_frame(rows), places, warn=False).matrix)
