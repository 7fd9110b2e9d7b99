"""How well predictions rank and balance held-out rows: lift, Gini, and actual against expected."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from qstat.arrays import Floats, Ints
from qstat.errors import InputError, check_count
from qstat.glm.plots import draw_lift, draw_lorenz, draw_ratios, panels
from qstat.glm.problem import Problem
from qstat.tables.column import Labels, spell

_LORENZ_POINTS = 201
_PLOTS = ("lift", "gini", "actual-expected")


@dataclass(frozen=True, repr=False, eq=False)
class Lift:
    """Predictions beside outcomes, as `QGLM.lift` returns them.

    Attributes
    ----------
    table : DataFrame
        A row a group: `exposure`, the `actual` and `expected` totals, those two as `actual_rate` and
        `expected_rate`, their `ratio`, and its `std_error`, which takes the rows as independent.
    gini : float
        Twice the area between the Lorenz curve and the diagonal. 0 means no ranking at all.
    balance : float
        The actual total over the expected one.
    lorenz : DataFrame
        The cumulative shares of `exposure` and of the `actual` outcome, from the lowest predicted rate up.

    Examples
    --------
    >>> import qstat
    >>> policies = qstat.datasets.policies()
    >>> model = qstat.QGLM.from_formula("claims ~ age + area", policies[:3000], exposure="years")
    >>> lift = model.lift(policies[3000:])
    >>> lift.table.shape, lift.gini > 0.1
    ((10, 7), True)
    """

    table: pd.DataFrame
    gini: float
    balance: float
    lorenz: pd.DataFrame

    def plot(self, kind: str | None = None) -> Any:
        """Draw the lift chart, the Lorenz curve, and actual against expected.

        Parameters
        ----------
        kind : {"lift", "gini", "actual-expected"}, optional
            One panel only.

        Returns
        -------
        matplotlib.figure.Figure

        Examples
        --------
        >>> import qstat
        >>> policies = qstat.datasets.policies()
        >>> model = qstat.QGLM.from_formula("claims ~ age", policies[:3000], exposure="years")
        >>> len(model.lift(policies[3000:], by="area").plot().axes)
        3
        """
        figure, row = panels(kind, _PLOTS)
        for name, axes in row.items():
            if name == "gini":
                draw_lorenz(axes, self.lorenz, self.gini)
            else:
                (draw_lift if name == "lift" else draw_ratios)(axes, self.table)
        return figure

    def __repr__(self) -> str:
        table = self.table.to_string(float_format="{:.6g}".format, max_rows=60)
        return f"Gini {self.gini:.4f}; actual over expected {self.balance:.4f}\n\n{table}"


def measure_lift(rows: Problem, mean: Floats, n_groups: int, by: tuple[str, Floats | Labels] | None) -> Lift:
    """Under the log link, a row's exposure is its weight times the exponential of all its offsets."""
    check_count("n_groups", n_groups)
    weights, units = rows.given_weights, rows.units
    exposure, actual, expected = weights * units, weights * rows.y, weights * mean
    if not actual.sum() > 0:
        raise InputError("Lift needs outcomes whose total is above 0.")
    # Rounding joins the rates that differ only through the division by exposure.
    ranks = np.unique((mean / units).astype(np.float32), return_inverse=True)[1]
    across, up = (np.append(0, np.bincount(ranks, part).cumsum()) / part.sum() for part in (exposure, actual))
    shares = np.linspace(0, 1, _LORENZ_POINTS)
    lorenz = pd.DataFrame({"exposure": shares, "actual": np.interp(shares, across, up)})

    if by is None:
        groups = _equal_parts(ranks, exposure, n_groups)
        labels = pd.RangeIndex(1, groups.max() + 2, name="group, by predicted rate")
    else:
        groups, labels = _groups_of(*by, exposure, n_groups)
    sums = {"exposure": exposure, "actual": actual, "expected": expected}
    table = pd.DataFrame(
        {name: np.bincount(groups, part, len(labels)) for name, part in sums.items()}, labels
    )
    for name in ("actual", "expected"):
        table[f"{name}_rate"] = table[name] / table["exposure"]
    table["ratio"] = table["actual"] / table["expected"]
    # From the model's variances, scaled to these rows: a group without claims is not thereby certain.
    variances = np.divide(
        weights**2 * rows.family.variance(mean), rows.weights, np.zeros(len(mean)), where=weights > 0
    )
    variances *= np.sum((actual - expected) ** 2) / variances.sum()
    table["std_error"] = np.sqrt(np.bincount(groups, variances, len(labels))) / table["expected"].abs()
    gini = 1 - float(np.diff(across) @ (up[1:] + up[:-1]))
    return Lift(table[table["exposure"] > 0], gini, float(actual.sum() / expected.sum()), lorenz)


def _equal_parts(ranks: Ints, exposure: Floats, n_groups: int) -> Ints:
    """Groups of about equal exposure. Rows of one rank stay together."""
    totals = np.bincount(ranks, exposure)
    middles = (totals.cumsum() - totals / 2) / totals.sum()
    return np.unique(np.minimum(middles * n_groups, n_groups - 1).astype(int), return_inverse=True)[1][ranks]


def _groups_of(name: str, cells: Floats | Labels, exposure: Floats, n_groups: int) -> tuple[Ints, pd.Index]:
    if isinstance(cells, Labels):
        labels = np.array([spell(label) for label in cells.labels])
        order = np.arange(len(labels)) if cells.declared else labels.argsort()
        return order.argsort()[cells.codes], pd.Index(labels[order], name=name)
    values, ranks = np.unique(cells, return_inverse=True)
    groups = ranks if len(values) <= n_groups else _equal_parts(ranks, exposure, n_groups)
    ends = pd.Series(cells).groupby(groups).agg(["min", "max"]).to_numpy()
    return groups, pd.Index(
        [f"{low:.6g}" + f" to {high:.6g}" * int(low < high) for low, high in ends], name=name
    )
