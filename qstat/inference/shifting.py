"""Moving the fills of chosen columns by a constant."""

from collections.abc import Hashable, Mapping
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from qstat.arrays import Bools
from qstat.errors import InputError, unknown
from qstat.tables import Schema
from qstat.tables.column import picked
from qstat.tables.where import row_flags

if TYPE_CHECKING:
    from qstat.inference.multiple import Imputations


def cells_to_shift(schema: Schema, filled: Bools, shift: Mapping[Hashable, float]) -> Bools:
    """Those of the `filled` cells that are in the columns of `shift`, which is checked."""
    places, cells = _places(schema), np.zeros_like(filled)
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
        cells[:, places[name]] = filled[:, places[name]]
        if not cells[:, places[name]].any():
            raise InputError(f"Column {name!r} has no filled cell to shift in the chosen rows.")
    return cells


def _places(schema: Schema) -> dict[Hashable, int]:
    return {column.name: j for j, column in enumerate(schema.modelled)}


def shift_tables(imputations: "Imputations", shift: Mapping[Hashable, float], rows: Any) -> list[Any]:
    schema, places = imputations.schema, _places(imputations.schema)
    chosen = row_flags("`rows`", True if rows is None else rows, imputations.original, len(imputations.cells))
    cells = cells_to_shift(schema, imputations.cells & chosen.reshape(-1, 1), shift)
    # The same chances for every size of shift, so that results move smoothly with it.
    rng, tables = np.random.default_rng(0), []
    for table in imputations:
        matrix = schema.encode(table)
        for name, amount in shift.items():
            column, values = schema.modelled[places[name]], matrix[:, places[name]]
            values += amount
            if column.whole or column.levels:  # Rounding by chance keeps the mean shift.
                np.floor(values + rng.random(len(values)), out=values)
            if column.levels:
                np.clip(values, 0, len(column.levels) - 1, out=values)
            elif name in imputations.bounded:
                np.clip(values, column.low, column.high, out=values)
        tables.append(schema.restore(table, picked(matrix, cells), cells, warn=False))
    return tables
