"""What a column with a detection limit is like beyond it: normal, on the scale that suits it best."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from qstat.arrays import Floats
from qstat.imputation.numerics.tobit import fit_tobit, normal_between

_SCALES = {0.0: "its logarithm", 0.5: "its square root", 1.0: "it"}
_LOG_ADVANTAGE = 3.0  # of log-likelihood, since most assays are near log-normal
_LEAST_ROWS = 5
_MIDPOINTS = (np.arange(15)[:, np.newaxis] + 0.5) / 15
_DIGITS = 3


@dataclass(frozen=True)
class Tail:
    column: int
    power: float  # one of _SCALES
    centre: float  # of the column on that scale
    spread: float
    ranges: (
        Floats  # (up to 2, 3): the side and ends of the commonest limit on each side, if five rows share it
    )
    draws: bool  # whether fills are draws, and not expected values

    @classmethod
    def fit(cls, column: int, values: Floats, limits: Floats | None, *, draws: bool) -> Self:
        """`values` has its marks, and `limits` is as in `limits_by_row`."""
        known, ranges = ~np.isnan(values), []
        limits = np.full((3, len(values)), np.nan) if limits is None else limits
        for side in (-1, 1):
            ends, counts = np.unique(limits[:, limits[0] == side], axis=1, return_counts=True)
            if counts.max(initial=0) >= _LEAST_ROWS:
                ranges.append(ends[:, counts.argmax()])
        values, sides, fits = values[known], np.nan_to_num(limits[0, known]), []
        for power in _SCALES if values.min() > 1e-300 else (1.0,):
            tail = cls(column, power, 0.0, 1.0, np.reshape(ranges, (-1, 3)), draws)
            scores = tail.scores(values)
            centre, spread = float(scores.mean()), float(scores.std()) or 1.0
            fit = fit_tobit(np.empty((len(values), 0)), (scores - centre) / spread, sides)
            exact = values[sides == 0]
            slopes = np.log((power or 1) * exact ** (power - 1) / spread).sum()
            tail = replace(tail, centre=centre + spread * float(fit.slopes[0]), spread=spread * fit.sd)
            fits.append((fit.log_likelihood + slopes + _LOG_ADVANTAGE * (power == 0), tail))
        return max(fits, key=lambda each: each[0])[1]

    def scores(self, values: Floats) -> Floats:
        with np.errstate(divide="ignore"):
            if self.power == 0:
                return (np.log(np.maximum(values, 0)) - self.centre) / self.spread
        return ((values if self.power == 1 else np.sqrt(np.maximum(values, 0))) - self.centre) / self.spread

    def within(self, low: Floats, high: Floats, means: Floats, sd: float, chances: Floats | None) -> Floats:
        """Draws, or without `chances` expected values, of cells whose scores are normal around `means`."""
        with np.errstate(all="ignore"):
            first, last = ((self.scores(end) - means) / sd for end in (low, high))
            scaled = self.centre + self.spread * (
                means
                + sd * normal_between(first, last, _MIDPOINTS if chances is None else chances[np.newaxis])
            )
            values = (np.exp(scaled) if self.power == 0 else scaled ** (1 / self.power)).mean(axis=0)
            values = np.clip(
                np.where(np.isfinite(values), values, np.where(np.isfinite(high), high, low)), low, high
            )
            # More digits would only claim a precision that the assay lacks.
            digits = _DIGITS - 1 - np.floor(np.log10(np.minimum(np.abs(values), high - low)))
            rounded = np.where(digits > 0, np.rint(values * 10**digits) / 10**digits, np.rint(values))
        return np.where((low < rounded) & (rounded < high), rounded, values)

    def sentence(self, name: Hashable, replaced: bool) -> str:
        use = "are replaced with such values" if replaced else "inform the other fills, and stay as typed"
        return (
            f"Beyond its limits, {name!r} is modelled as if {_SCALES[self.power]} were normal given the other "
            f"columns. Its cells beyond a limit {use}."
        )


def is_valid(tail: Tail) -> bool:
    return tail.power in _SCALES and tail.spread > 0 and tail.ranges.shape[1:] == (3,)
