"""The step that fills cells beyond a detection limit."""

from dataclasses import dataclass

import numpy as np

from qstat.arrays import Floats, Ints
from qstat.imputation.engine.filling import Filling
from qstat.imputation.numerics.chance import uniforms
from qstat.kernels import Threads


@dataclass(frozen=True)
class Beyond:
    """From a censored regression. It also refills any blank that was given a value beyond the usual limit."""

    columns: Ints  # one
    dims: Ints
    slopes: Floats  # on `dims`, and then the intercept
    sd: float
    seed: int | None  # With one, fills are draws and not expected values.

    def apply(self, filling: Filling, threads: Threads) -> None:
        assert filling.rules
        column = int(self.columns[0])
        values = filling.values[column]
        ends = np.full((2, len(values)), np.nan)
        for side, low, high in filling.rules.tail_of[column].ranges:
            ends[:, filling.blank[column] & (values < high if side < 0 else values > low)] = [[low], [high]]
        if (limits := filling.table.limits.get(column)) is not None:
            ends = np.where(np.isnan(limits[0]), ends, limits[1:])
        if len(rows := np.flatnonzero(~np.isnan(ends[0]))):
            chances = None if self.seed is None else uniforms(filling.keys[rows], self.seed)
            filling.write(column, rows, self.quantiles(filling, rows, ends[:, rows], chances))

    def quantiles(self, filling: Filling, rows: Ints, ends: Floats, chances: Floats | None) -> Floats:
        """Of each row's value between its two `ends`; without `chances`, its mean."""
        column = int(self.columns[0])
        lawful = filling.limits(column, rows)
        assert filling.rules and lawful
        low, high = np.clip(ends, *lawful)
        # A sum along each row, so that a row's fill does not depend on how many rows there are.
        means = (filling.coded[np.ix_(rows, self.dims)] * self.slopes[:-1]).sum(axis=1) + self.slopes[-1]
        return filling.rules.tail_of[column].within(low, high, means, self.sd, chances)
