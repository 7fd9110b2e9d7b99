"""Values in new rows that lie far outside the training range, such as a height of -1."""

import warnings
from collections.abc import Hashable, Sequence
from typing import NamedTuple, Self

import numpy as np

from qstat.arrays import Floats, Ints
from qstat.errors import QstatWarning
from qstat.imputation.numerics.codes import N_KNOTS, Coding
from qstat.tables import Column
from qstat.tables.column import spell
from qstat.wording import row_name

_LEAST_VALUES = 20  # The range of fewer says little.
_MOST_FACTOR, _NEAR_ZERO, _SMALL_COUNT, _MOST_NAMED = 5.0, 0.05, 3, 5


class CredibleRanges(NamedTuple):
    names: list[Hashable]
    low: Floats
    high: Floats

    @classmethod
    def of(cls, columns: Sequence[Column], coding: Coding, n_observed: Ints) -> Self:
        ends = np.tile([-np.inf, np.inf], (len(columns), 1))
        for j, column in enumerate(columns):
            if column.role == "number" and n_observed[j] >= _LEAST_VALUES:
                quantiles = coding.quantiles[j, [0, N_KNOTS // 2, -1]].tolist()
                least, median, most = (
                    each * float(coding.spread[j]) + float(coding.centre[j]) for each in quantiles
                )
                if least < most:
                    # The coding's ends are not exact, and the column's own may be a user's bounds.
                    least = least if least < column.low - 1e-6 * (most - least) else column.low
                    ends[j] = _range(least, median, max(most, column.high), whole=column.whole)
        return cls([column.name for column in columns], *ends.T.copy())

    def check(self, matrix: Floats, *, forget: bool) -> None:
        """Warn of far values in the (rows, columns) matrix. With `forget`, they become unknown there."""
        far = (matrix < self.low) | (matrix > self.high)
        if not far.any():
            return
        found, columns = [], np.flatnonzero(far.any(axis=0))
        for j in columns[:_MOST_NAMED]:
            rows = np.flatnonzero(far[:, j])
            more = f" and {len(rows) - 1:,} more" * (len(rows) > 1)
            found.append(
                f"{spell(float(matrix[rows[0], j]))} in {self.names[j]!r} ({row_name(rows[0])}{more})"
            )
        if len(columns) > _MOST_NAMED:
            found.append(f"others in {len(columns) - _MOST_NAMED} more columns")
        effect = "the other fills ignore them" if forget else "the other fills of their rows may be off"
        warnings.warn(
            f"Values far outside the training range are kept as given, and {effect}: {'; '.join(found)}.",
            QstatWarning,
            stacklevel=6,
        )
        if forget:
            matrix[far] = np.nan


def _range(least: float, median: float, most: float, *, whole: bool) -> tuple[float, float]:
    """One whole range beyond each end. A positive column is read by factors too, as a laboratory value is."""
    span = most - least
    low, high = least - span, most + span
    if least >= 0:
        factor = min(most / median, _MOST_FACTOR) if median > 0 else _MOST_FACTOR
        high = max(high, most * factor)
        if least > _NEAR_ZERO * span and not (whole and least <= _SMALL_COUNT):
            low = max(low, least / 10)
        elif span < np.inf:
            low = -min(_NEAR_ZERO * span, 0.5)  # Rounding may pass zero, and a code of -1 does.
    return low, high
