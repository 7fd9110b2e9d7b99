"""What if the blanks differ from what the observed data suggest? The tipping point of a finding."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import product
from math import prod
from typing import Any, Self

import numpy as np
import pandas as pd

from qstat.arrays import Bools
from qstat.errors import InputError, unknown
from qstat.imputation.fills import Fills
from qstat.inference.arms import read_arms
from qstat.inference.imputations import Imputations
from qstat.inference.pooling import pool
from qstat.inference.shifting import chosen_rows, row_shifts, shifted_fills
from qstat.inference.tipping import TippingGrid, TippingPoint

MOST_POINTS = 2500


def tipping_point(
    imputations: Imputations,
    analyse: Callable[[Any], Any],
    *,
    column: Hashable | list[Hashable],
    term: Hashable,
    shifts: Iterable[float] | Mapping[Hashable, Iterable[float]],
    by: Hashable | None = None,
    rows: Any = None,
    confidence: float = 0.95,
    df_complete: float | None = None,
) -> TippingPoint | TippingGrid:
    """Repeat a pooled analysis with the fills moved further and further, to see where its finding changes.

    Parameters
    ----------
    imputations : Imputations
        From `multiple_impute`.
    analyse : callable
        Takes one filled table, and returns a fitted model that `pool` takes.
    column : name, or list of names
        Whose fills to shift, as in `Imputations.shifted`.
    term : name
        The row of `pool`'s table to follow.
    shifts : numbers, or dict
        The shifts to try; 0 is always among them. With `by`, a dict of them for one arm or for two, and then
        every pair is tried.
    by : name, optional
        The column of the arms.
    rows : true or false for each row, or str, optional
        Shift only these rows. Text is a condition such as "week == 8".
    confidence, df_complete
        As in `pool`. A finding is whether the interval excludes 0, and on which side.

    Returns
    -------
    TippingPoint, or for two arms TippingGrid
        With the pooled results as `table`, and `plot()`.

    Examples
    --------
    >>> import qstat
    >>> imputations = qstat.multiple_impute(qstat.datasets.clinic(), m=5, random_state=1)
    >>> def analyse(table):
    ...     return qstat.QGLM.from_formula("systolic_bp ~ sex", table, "gaussian", learn_link=False)
    >>> shifts = {"M": [10, 20], "F": [-10]}
    >>> grid = qstat.tipping_point(
    ...     imputations, analyse, column="systolic_bp", term="sex[T.M]", by="sex", shifts=shifts
    ... )
    >>> grid.table["estimate"].unstack().shape
    (3, 2)
    """
    if not isinstance(imputations, Imputations):
        raise InputError(f"Give the result of multiple_impute, not a {type(imputations).__name__}.")
    plan = ShiftPlan.of(imputations.original, column, shifts, by, rows)
    pooled = (
        pool(map(analyse, replace(imputations, fills=fills)), confidence=confidence, df_complete=df_complete)
        for fills in plan.shifted(imputations.fills)
    )
    return plan.result(pooled, term)


@dataclass(frozen=True)
class ShiftPlan:
    """The shifts to try. Python, R and the command line each fit their own models to them."""

    table: Any
    columns: list[Hashable]
    arms: dict[Hashable, Bools]  # the rows that each axis moves
    points: list[tuple[float, ...]]

    @classmethod
    def of(cls, table: Any, column: Any, shifts: Any, by: Hashable | None, rows: Any) -> Self:
        chosen = chosen_rows(rows, table)
        arms: dict[Hashable, Bools]
        if by is None and not isinstance(shifts, Mapping):
            shifts, arms = {"shift": shifts}, {"shift": chosen}
        elif by is None or not isinstance(shifts, Mapping) or len(shifts) not in (1, 2):
            raise InputError(
                "To shift by arm, name the arms' column as `by`, and give `shifts` by name for one arm or for two."
            )
        else:
            known = read_arms(table, by)
            arms = {arm: chosen & (known.codes == known.code_of(arm)) for arm in shifts}
        axes = [_axis(amounts) for amounts in shifts.values()]
        if (size := prod(map(len, axes))) > MOST_POINTS:
            raise InputError(
                f"That is {size:,} shifts to try, and the limit is {MOST_POINTS:,}. Take wider steps."
            )
        return cls(table, column if isinstance(column, list) else [column], arms, list(product(*axes)))

    def shifted(self, fills: Fills) -> Iterator[Fills]:
        """At each of `points`."""
        # Of several columns, such as a wide table's visits, some may have no blank in an arm.
        places = {column.name: j for j, column in enumerate(fills.schema.modelled)}
        for axis, rows in enumerate(self.arms.values()):
            movable, largest = fills.cells & rows[:, None], max(abs(point[axis]) for point in self.points)
            row_shifts(
                fills.schema, movable, dict.fromkeys(self._moved(places, movable), largest), self.table
            )
        for point in self.points:
            amounts = np.array(point) @ np.array(list(self.arms.values()))
            yield shifted_fills(
                fills, dict.fromkeys(self._moved(places, fills.cells), amounts), None, self.table
            )

    def _moved(self, places: dict[Hashable, int], cells: Bools) -> list[Hashable]:
        return [
            name for name in self.columns if name not in places or cells[:, places[name]].any()
        ] or self.columns

    def result(self, pooled: Iterable[pd.DataFrame], term: Hashable) -> TippingPoint | TippingGrid:
        """From `pool`'s table at each of `points`."""
        found = []
        for each in pooled:
            if term not in each.index:
                raise unknown("term", term, each.index)
            found.append(each.loc[term])
        table = pd.DataFrame(found).set_axis(pd.MultiIndex.from_tuples(self.points, names=list(self.arms)))
        table["significant"] = (table["ci_low"] > 0) | (table["ci_high"] < 0)
        column = self.columns[0] if len(self.columns) == 1 else ", ".join(map(str, self.columns))
        if len(self.arms) == 2:
            return TippingGrid(table, column, term)
        return TippingPoint(table.set_axis(table.index.get_level_values(0).rename("shift")), column, term)


def _axis(shifts: Any) -> list[float]:
    try:
        amounts = {0.0, *map(float, shifts if isinstance(shifts, Iterable) else [shifts])}
    except (TypeError, ValueError):
        amounts = {np.nan}
    if isinstance(shifts, str) or not np.isfinite(list(amounts)).all():
        raise InputError(f"`shifts` must be finite numbers, not {shifts!r}.")
    return sorted(amounts)
