"""Moving the fills of chosen columns by a constant."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from qstat.arrays import Bools
from qstat.errors import InputError, unknown
from qstat.imputation.fills import Fills
from qstat.tables import Schema
from qstat.tables.where import row_flags


def check_shift(schema: Schema, filled: Bools, shift: Mapping[Hashable, float]) -> None:
    places = _places(schema)
    for name, amount in shift.items():
        if name not in places:
            raise unknown("imputed column", name, places)
        levels = schema.modelled[places[name]].levels
        if len(levels) > 2:
            raise InputError(f"Column {name!r} has more than two levels, so a shift has no meaning for it.")
        if not (isinstance(amount, Real) and np.isfinite(amount)):
            raise InputError(f"The shift of {name!r} must be a finite number, not {amount!r}.")
        if levels and abs(amount) > 1:
            raise InputError(
                f"Column {name!r} has two levels, so its shift is the share of fills that change level: "
                f"from -1 to 1, not {amount!r}."
            )
        if not filled[:, places[name]].any():
            raise InputError(f"Column {name!r} has no filled cell to shift in the chosen rows.")


def _places(schema: Schema) -> dict[Hashable, int]:
    return {column.name: j for j, column in enumerate(schema.modelled)}


def shifted_fills(fills: Fills, shift: Mapping[Hashable, float], rows: Any, table: Any) -> Fills:
    """`rows` marks those of `table` whose fills move; None is all of them."""
    chosen = np.broadcast_to(
        row_flags("`rows`", True if rows is None else rows, table, len(fills.cells)), len(fills.cells)
    )
    check_shift(fills.schema, fills.cells & chosen[:, np.newaxis], shift)
    # The same chances for every size of shift, so that results move smoothly with it.
    rng, values, places = np.random.default_rng(0), list(fills.values), _places(fills.schema)
    for name, amount in shift.items():
        place = places[name]
        column, moved = fills.schema.modelled[place], values[place] + amount
        if column.whole or column.levels:  # Rounding by chance keeps the mean shift.
            np.floor(moved + rng.random(moved.shape), out=moved)
        if column.levels or column.bounded:
            np.clip(moved, column.low, column.high, out=moved)
        values[place] = np.where(chosen[fills.cells[:, place]], moved, values[place])
    return replace(fills, values=values)
