"""Which columns and rows each column may not learn from."""

from collections.abc import Callable, Iterable

import numpy as np

from qstat.arrays import Bools, Floats, Ints
from qstat.errors import InputError
from qstat.imputation.numerics.chance import uniforms
from qstat.imputation.options import Options
from qstat.imputation.rules.declared import by_column, position_of
from qstat.imputation.rules.laws import columns_in, value_of
from qstat.imputation.rules.rulebook import Rulebook
from qstat.tables import Schema

_LEAST_KEPT = 0.05
_LEAST_BLANKS = 20  # Fewer say little of how such blanks arise.


def chosen_predictors(schema: Schema, options: Options) -> dict[int, list[int]]:
    """The option `predictors`, by position."""
    chosen = {}
    for column, names in by_column(schema, options, "predictors", ("ldl", ["age", "hdl"])):
        listed = list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]
        chosen[column] = [position_of(schema, name, "predictors") for name in listed]
        if column in chosen[column]:
            raise InputError(f"Column {schema.modelled[column].name!r} cannot be among its own `predictors`.")
    return chosen


def barred_columns(n_columns: int, chosen: dict[int, list[int]], rules: Rulebook | None) -> dict[int, Ints]:
    """Those left out of `predictors`, and those that would only echo the column's own last draw."""
    barred = {column: set(range(n_columns)).difference(own) for column, own in chosen.items()}
    if rules is not None:
        for column, laws in rules.own.items():
            derived = [
                law.rule.column for law in laws if law.rule.kind == "derived" and column in rules.tail_of
            ]
            if echoes := rules.dependents(column) + derived:
                barred.setdefault(column, set()).update(echoes)
    return {column: np.array(sorted(others), np.int64) for column, others in barred.items()}


def unlike_rows(
    rules: Rulebook | None, given: Floats, deduced: Floats, keys: Callable[[], Ints]
) -> dict[int, Bools]:
    """For each deciding column, the rows that its model must not learn from, as the rows to fill are unlike them.

    An observed follow-up settles a blank for one answer only, so such cells would tilt the model. And if most
    blanks are settled so, those left are mostly rows that the follow-up did not apply to. So only a like share
    of the rows that it applies to is learned from.
    """
    unlike = {}
    for column in rules.own if rules and rules.applies else ():
        assert rules
        blank = np.isnan(given[column])
        settled = blank & ~np.isnan(deduced[column])
        conditions = [tree for tree in rules.applies.values() if columns_in(tree) == (column,)]
        if settled.any() and conditions:
            unlike[column], applies = settled, np.zeros_like(blank)
            applies[~blank] = np.any([value_of(tree, given[:, ~blank]) for tree in conditions], axis=0)
            if (
                applies.any()
                and (~blank & ~applies).any()
                and np.count_nonzero(blank & ~settled) >= _LEAST_BLANKS
            ):
                kept = max(_LEAST_KEPT, 1 - settled[blank].mean() / applies[~blank].mean())
                unlike[column] = settled | (applies & (uniforms(keys(), column) > kept))
    return unlike
