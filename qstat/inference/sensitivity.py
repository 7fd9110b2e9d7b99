"""What if the blanks differ from what the observed data suggest? The tipping point of a finding."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from qstat.errors import unknown
from qstat.inference.imputations import Imputations
from qstat.inference.pooling import pool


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
        from qstat.inference.plots import plot_tipping_point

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
