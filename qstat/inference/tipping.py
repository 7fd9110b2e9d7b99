"""The results of a tipping-point analysis."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd


def _changed(table: pd.DataFrame, origin: Any) -> pd.Series:
    """Where the finding, an effect with its sign or else none, is not that at `origin`."""
    finding = np.sign(table["estimate"]) * table["significant"]
    return finding != finding.loc[origin]


def written_p_value(p_value: float) -> str:
    return "<0.001" if p_value < 0.001 else f"{p_value:.3f}"


def _nearest(changed: pd.Series) -> float:
    return float(min(changed.index[changed], key=abs, default=np.nan))


@dataclass(frozen=True)
class TippingPoint:
    """A pooled result at each of a range of shifts, from `tipping_point`.

    Attributes
    ----------
    table : DataFrame
        A row a shift: the columns of `pool`, and whether the interval excludes 0, as `significant`.
    column, term : hashable
        What was shifted, and the term whose result is shown.

    Examples
    --------
    >>> table = pd.DataFrame({"estimate": [-3, -2, -1], "significant": [True, True, False]}, [0.0, 2.0, 4.0])
    >>> TippingPoint(table, "change", "arm").shift
    4.0
    """

    table: pd.DataFrame
    column: Hashable
    term: Hashable

    @property
    def shift(self) -> float | None:
        """The smallest shift tried at which the finding differs from the unshifted one; None if there is none."""
        shift = _nearest(_changed(self.table, 0.0))
        return None if np.isnan(shift) else shift

    def plot(self) -> Any:
        """Draw the estimate and its interval against the shift.

        Returns
        -------
        matplotlib.figure.Figure
        """
        from qstat.inference.plots import plot_tipping_point

        return plot_tipping_point(self.table, str(self.column), str(self.term), self.shift)

    def __repr__(self) -> str:
        verdict = (
            "holds at every shift tried" if self.shift is None else f"changes at a shift of {self.shift:g}"
        )
        return f"The finding on {self.term} {verdict}.\n{self.table.to_string(float_format='{:.3g}'.format)}"


@dataclass(frozen=True)
class TippingGrid:
    """A pooled result at each pair of shifts in two arms, from `tipping_point`.

    Attributes
    ----------
    table : DataFrame
        As `TippingPoint.table`, with a level of the index for each arm's shift.
    column, term : hashable
        What was shifted, and the term whose result is shown.

    Examples
    --------
    >>> pairs = pd.MultiIndex.from_product([[0.0, 2.0], [-2.0, 0.0]], names=["drug", "placebo"])
    >>> table = pd.DataFrame({"estimate": [-2, -3, -1, -2], "significant": [True, True, False, True]}, pairs)
    >>> TippingGrid(table, "change", "arm").boundary.tolist()
    [2.0, nan]
    """

    table: pd.DataFrame
    column: Hashable
    term: Hashable

    @property
    def boundary(self) -> pd.Series:
        """For each shift of the second arm, the smallest of the first at which the finding changes; NaN for none."""
        changed = _changed(self.table, (0.0, 0.0)).unstack()
        return changed.apply(_nearest).rename(self.table.index.names[0])

    def plot(self) -> Any:
        """Draw the grid of p-values, shaded where the finding differs from the unshifted one.

        Returns
        -------
        matplotlib.figure.Figure
        """
        from qstat.inference.plots import plot_tipping_grid

        changed = _changed(self.table, (0.0, 0.0))
        return plot_tipping_grid(
            self.table["p_value"].map(written_p_value), changed, str(self.column), str(self.term)
        )

    def __repr__(self) -> str:
        changed = _changed(self.table, (0.0, 0.0))
        cells = self.table["p_value"].map(written_p_value) + np.where(changed, "*", " ")
        verdict = f"changes at {changed.sum()} of {len(changed)} pairs of shifts, marked *"
        return (
            f"The finding on {self.term} {verdict if changed.any() else 'holds at every pair of shifts tried'}. "
            f"P-values by shift:\n{cells.unstack().to_string()}"
        )
