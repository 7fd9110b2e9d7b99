"""Moving the fills of chosen columns, by one amount or by an amount for each row."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from qstat.arrays import Bools, Floats
from qstat.errors import InputError, unknown
from qstat.imputation.fills import Fills
from qstat.imputation.rules.declared import constant_ends
from qstat.imputation.rules.shifts import AfterShift
from qstat.tables import Schema
from qstat.tables.frames import open_frame
from qstat.tables.where import row_flags


def calculated(expression: str, table: Any) -> Floats:
    """Each row's value of an expression such as "(arm == 'drug') * week / 4". It is read as in a formula."""
    from qstat.glm.columns import Columns
    from qstat.glm.formula import parse_formula

    columns = Columns(table)
    factor = parse_formula(f"I({expression}) ~ 1", columns, ())[0].outcome
    assert factor is not None
    return factor.numbers(columns)


def chosen_rows(rows: Any, table: Any) -> Bools:
    n_rows = open_frame(table).n_rows
    flags = True if rows is None else calculated(rows, table) if isinstance(rows, str) else rows
    return np.broadcast_to(row_flags("`rows`", flags, table, n_rows), n_rows)


def row_shifts(schema: Schema, filled: Bools, shift: Any, table: Any) -> dict[int, Floats]:
    """Each row's amount, by modelled column. `filled` marks the cells that may move."""
    if not isinstance(shift, Mapping):
        raise InputError(f"A shift maps columns to amounts, as in {{'score': 2}}, not {shift!r}.")
    places, found = {column.name: j for j, column in enumerate(schema.modelled)}, {}
    for name, given in shift.items():
        if name not in places:
            raise unknown("imputed column", name, places)
        levels, cells = schema.modelled[places[name]].levels, filled[:, places[name]]
        if len(levels) > 2:
            raise InputError(f"Column {name!r} has more than two levels, so a shift has no meaning for it.")
        if not cells.any():
            raise InputError(f"Column {name!r} has no filled cell to shift in the chosen rows.")
        amounts = np.where(cells, _amounts(name, given, table, len(cells)), 0)
        if not np.isfinite(amounts).all():
            raise InputError(f"The shift of {name!r} must be a finite number in each row that is filled.")
        if levels and np.abs(amounts).max() > 1:
            raise InputError(
                f"Column {name!r} has two levels, so its shift is the share of fills that change level: "
                f"from -1 to 1, not {max(amounts, key=abs):g}."
            )
        found[places[name]] = amounts
    return found


def _amounts(name: Hashable, given: Any, table: Any, n_rows: int) -> Floats:
    if isinstance(given, str):
        return calculated(given, table)
    if (
        isinstance(given, pd.Series)
        and isinstance(table, pd.DataFrame)
        and not given.index.equals(table.index)
    ):
        raise InputError(f"The shift of {name!r} must have the table's index, in the same order.")
    amounts = np.asarray(given)
    if amounts.dtype.kind not in "fiub" or amounts.shape not in ((), (n_rows,)):
        raise InputError(
            f"The shift of {name!r} must be a finite number, an expression, or one number for each of "
            f"the {n_rows:,} rows."
        )
    return amounts.astype(float)


def shifted_fills(fills: Fills, shift: Mapping[Hashable, Any], rows: Any, table: Any) -> Fills:
    """`rows` marks those of `table` whose fills move; None is all of them."""
    movable = fills.cells & chosen_rows(rows, table)[:, np.newaxis]
    # The same chances for every size of shift, so that results move smoothly with it.
    rng, values = np.random.default_rng(0), list(fills.values)
    shifts = row_shifts(fills.schema, movable, shift, table)
    for place, amounts in shifts.items():
        column, amounts = fills.schema.modelled[place], amounts[fills.cells[:, place]]
        moved = values[place] + amounts
        if column.whole or column.levels:  # Rounding by chance keeps the mean shift.
            np.floor(moved + rng.random(moved.shape), out=moved)
        # Where rules have a column's bounds, they know which ends were given.
        if column.levels or (column.bounded and not (fills.rules and place in fills.rules.own)):
            np.clip(moved, column.low, column.high, out=moved)
        values[place] = np.where(amounts != 0, moved, values[place])
    shifted = replace(fills, values=values)
    return (
        _with_rules_held(shifted, shifts, table)
        if fills.rules and fills.rules.own.keys() & shifts
        else shifted
    )


def _with_rules_held(fills: Fills, shifts: dict[int, Floats], table: Any) -> Fills:
    assert fills.rules
    after, moved = AfterShift(fills.rules, shifts), np.any(list(shifts.values()), axis=0)
    after.refuse_deciders()
    matrix, values = (
        fills.schema.read(table, warn=False).matrix.T[:, moved],
        [own.copy() for own in fills.values],
    )
    filled, places = fills.cells.T[:, moved], [moved[cells] for cells in fills.cells.T]
    for imputation in range(fills.m):
        for column, draws in enumerate(values):
            matrix[column, filled[column]] = draws[imputation, places[column]]
        after.mend(matrix, filled)
        for column, draws in enumerate(values):
            draws[imputation, places[column]] = matrix[column, filled[column]]
    return replace(fills, values=values)


def fills_between(
    original: pd.DataFrame,
    tables: Sequence[pd.DataFrame],
    names: Sequence[Hashable],
    bounds: Mapping[Any, Any],
) -> Fills:
    """What finished imputations, such as those of a long file, hold at the blanks of the columns `names`."""
    for name in names:
        if name not in original:
            raise unknown("column", name, original.columns)
    parts = [table[list(names)] for table in tables]
    stacked = pd.concat(parts, ignore_index=True)
    numbers = [name for name in names if stacked[name].dtype.kind in "fiu" and stacked[name].nunique() > 2]
    ends = constant_ends(bounds) or {}
    schema = Schema.infer(
        stacked,
        categorical=[name for name in names if name not in numbers],
        bounds={name: ends.get(name, (-np.inf, np.inf)) for name in numbers},
        warn=False,
    )
    matrices = np.stack([schema.encode(part) for part in parts])
    cells = np.isnan(schema.encode(original[list(names)])) & ~np.isnan(matrices).all(axis=0)
    return Fills(schema, cells, [matrices[:, rows, j] for j, rows in enumerate(cells.T)])
