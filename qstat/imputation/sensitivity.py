"""What if the blanks differ from what the observed data suggest? Shifted fills, and the tipping point."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from qstat.errors import InputError, unknown
from qstat.imputation.multiple import Imputations
from qstat.imputation.pooling import pool


def shift_tables(imputations: Imputations, shift: Mapping[Hashable, float], rows: Any) -> list[Any]:
    schema = imputations.schema
    places = {column.name: j for j, column in enumerate(schema.modelled)}
    chosen = np.ones(len(imputations.cells), dtype=bool) if rows is None else np.asarray(rows)
    if chosen.dtype != bool or chosen.shape != (len(imputations.cells),):
        raise InputError(f"`rows` must be {len(imputations.cells)} true or false values, one for each row.")
    cells = np.zeros_like(imputations.cells)
    for name, amount in shift.items():
        if name not in places:
            raise unknown("imputed column", name, places)
        if len(schema.modelled[places[name]].levels) > 2:
            raise InputError(f"Column {name!r} has more than two levels, so a shift has no meaning for it.")
        if not np.isfinite(amount):
            raise InputError(f"The shift of {name!r} must be a finite number, not {amount!r}.")
        cells[:, places[name]] = imputations.cells[:, places[name]] & chosen
        if not cells[:, places[name]].any():
            raise InputError(
                f"Column {name!r} has no filled cell to shift{'' if rows is None else ' in `rows`'}."
            )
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
        tables.append(schema.restore(table, matrix, cells, warn=False))
    return tables


@dataclass(frozen=True)
class TippingPoint:
    """`table` has the pooled result of `term` at each shift of `column`, and whether its interval excludes 0."""

    table: pd.DataFrame
    column: Hashable
    term: Hashable

    @property
    def shift(self) -> float | None:
        """The smallest shift tried at which the finding differs from the unshifted one; None if there is none."""
        finding = np.sign(self.table["estimate"]) * self.table["significant"]
        changed = finding.index[finding != finding.loc[0.0]]
        return float(min(changed, key=abs)) if len(changed) else None

    def plot(self) -> Any:
        """A matplotlib figure of the estimate and its interval against the shift."""
        from qstat.report.chains import plot_tipping_point

        return plot_tipping_point(self.table, str(self.column), str(self.term), self.shift)

    def __repr__(self) -> str:
        verdict = (
            "holds at every shift tried" if self.shift is None else f"changes at a shift of {self.shift:g}"
        )
        return f"The finding on {self.term} {verdict}.\n{self.table.to_string()}"


def tipping_point(
    imputations: Imputations,
    analyse: Callable[[Any], Any],
    *,
    column: Hashable,
    term: Hashable,
    shifts: Iterable[float],
    rows: Any = None,
) -> TippingPoint:
    """Repeat a pooled analysis with the fills of `column` shifted, in `rows` if given, by each of `shifts`.

    `analyse` takes one filled table and returns a fitted statsmodels result that has `term`.
    """
    results = {}
    for amount in sorted({0.0, *map(float, shifts)}):
        pooled = pool([analyse(table) for table in imputations.shifted({column: amount}, rows=rows)])
        if term not in pooled.index:
            raise unknown("term", term, pooled.index)
        results[amount] = pooled.loc[term]
    table = pd.DataFrame(results).T.rename_axis("shift")
    return TippingPoint(
        table.assign(significant=(table["ci_low"] > 0) | (table["ci_high"] < 0)), column, term
    )
