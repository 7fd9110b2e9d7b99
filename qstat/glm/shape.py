"""The search for the link's shape, on binned scores, at a cost that does not depend on the rows."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.optimize import leastsq

from qstat.arrays import Floats
from qstat.glm.curve import N_SHAPE, SLOPE, curve_table
from qstat.kernels import kernel

_BINS = 160
_START_KAPPA, _START_WIDTH, _START_MIDDLES = 0.4, 0.7, (-1.5, 0.0, 1.5)
_PRECISIONS = np.array([0, 0, 0.1, 0.1, 10, 4, 0.5])
# A softer wall leaves a fall whose removal tilts the whole curve, and so biases the coefficients.
_WALL_STEEPNESS = 30


@kernel
def _share_between_knots(z: Floats, score: Floats, information: Floats, knots: Floats) -> Floats:
    sums = np.zeros((2, len(knots)))
    density = 1 / (knots[1] - knots[0])
    for i in range(len(z)):
        place = (z[i] - knots[0]) * density
        left = min(max(int(place), 0), len(knots) - 2)
        right_share = min(place - left, 1.0)
        sums[0, left] += (1 - right_share) * score[i]
        sums[0, left + 1] += right_share * score[i]
        sums[1, left] += (1 - right_share) * information[i]
        sums[1, left + 1] += right_share * information[i]
    return sums


class Penalty(NamedTuple):
    """A ridge that draws the shape to a straight line, and a steep wall against falling slopes."""

    anchor: Floats
    roots: Floats
    wall: float

    def jacobian(self, shape: Floats, knots: Floats) -> Floats:
        """(shape, residuals)."""
        return _residuals(shape, self, knots, knots[:0], knots[:0], True)[1:]

    def cost(self, shape: Floats, knots: Floats) -> float:
        return float(np.sum(_residuals(shape, self, knots, knots[:0], knots[:0], False) ** 2))


@kernel
def _residuals(
    shape: Floats, penalty: Penalty, knots: Floats, roots: Floats, targets: Floats, gradients: bool
) -> Floats:
    """The residuals at any `targets`, of the ridge and of the wall; with `gradients`, a row for each under them."""
    table, n_rows = curve_table(knots, shape, gradients), 1 + N_SHAPE * gradients
    ridge, wall = len(targets), len(targets) + N_SHAPE
    residuals = np.zeros((n_rows, wall + len(knots)))
    for row in range(n_rows):
        value, slope = (1 + row, 1 + N_SHAPE + row) if row else (0, 1)
        for i in range(ridge):
            residuals[row, i] = roots[i] * (table[value, i] - (0.0 if row else targets[i]))
        for j in range(N_SHAPE):
            residuals[row, ridge + j] = penalty.roots[j] * (
                j == row - 1 if row else shape[j] - penalty.anchor[j]
            )
        for i in range(len(knots)):
            residuals[row, wall + i] = penalty.wall * (table[1, i] < 0) * table[slope, i]
    return residuals


def starting_penalties(line: Floats, dispersion: float, unit: float, information: float) -> list[Penalty]:
    """One for each start. `line` is the plain GLM's level and slope, and `unit` the link scale's unit."""
    roots = np.sqrt(dispersion * _PRECISIONS) / np.array([1, 1, unit, unit, 1, 1, 1])
    anchors = [[*line, 0, 0, _START_KAPPA, np.log(_START_WIDTH), middle] for middle in _START_MIDDLES]
    return [
        Penalty(np.array(anchor), roots, _WALL_STEEPNESS * np.sqrt(information / _BINS)) for anchor in anchors
    ]


def knots_over(z: Floats) -> Floats:
    return np.linspace(z.min(), z.max(), _BINS)


@dataclass(frozen=True)
class BinnedScores:
    """The deviance near one curve, as a weighted sum of squares at the knots."""

    knots: Floats
    roots: Floats
    targets: Floats
    current: float

    @classmethod
    def around(cls, shape: Floats, z: Floats, score: Floats, information: Floats) -> "BinnedScores":
        knots = knots_over(z)
        scores, weights = _share_between_knots(z, score, information, knots)
        moves = np.divide(scores, weights, out=np.zeros(_BINS), where=weights > 0)
        return cls(knots, np.sqrt(weights), curve_table(knots, shape, False)[0] + moves, scores @ moves)

    def best_shape(self, start: Floats, penalty: Penalty) -> tuple[Floats, float]:
        """The shape, and the expected fall from the present deviance to its penalised deviance."""

        def residuals(shape: Floats) -> Floats:
            return _residuals(shape, penalty, self.knots, self.roots, self.targets, False)[0]

        def jacobian(shape: Floats) -> Floats:
            return _residuals(shape, penalty, self.knots, self.roots, self.targets, True)[1:]

        shape, _, found, *_ = leastsq(
            residuals, start, Dfun=jacobian, col_deriv=True, full_output=True, ftol=1e-6, maxfev=40 * N_SHAPE
        )
        return shape, self.current - float(found["fvec"] @ found["fvec"])


def made_monotone(shape: Floats, low: float, high: float) -> Floats:
    """Tilt away the slight fall that a wall of finite steepness lets through."""
    slopes = curve_table(np.linspace(low, high, 40 * _BINS), shape, False)[1]
    between_points = np.abs(np.diff(slopes, 2)).max()
    tilted = shape.copy()
    tilted[SLOPE] += max(0.0, between_points - slopes.min())
    return tilted
