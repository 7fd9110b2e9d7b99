"""The search for the link's shape, on binned scores, at a cost that does not depend on the rows."""

from dataclasses import dataclass

import numpy as np

from qstat.arrays import Floats
from qstat.glm.curve import N_SHAPE, SLOPE, curve_table
from qstat.glm.matrix import blocks
from qstat.kernels import kernel, summing_kernel

_BINS = 160
_SHARES = np.linspace(0, 1, _BINS)
_START_KAPPA, _START_WIDTH, _START_MIDDLES = 0.4, 0.7, (-1.5, 0.0, 1.5)
_PRECISIONS = np.array([0, 0, 0.1, 0.1, 10, 4, 0.5])
# A softer wall leaves a fall whose removal tilts the whole curve, and so biases the coefficients.
_WALL_STEEPNESS = 30
_MAX_STEPS = 300
_SETTLED = 1e-5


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


@summing_kernel
def _squares(
    shape: Floats, anchor: Floats, ridge: Floats, wall: float, knots: Floats, weights: Floats, targets: Floats
) -> Floats:
    """Products of the residuals and their gradients, over the targets, ridge and wall. The last is the cost."""
    table, sums = curve_table(knots, shape, True), np.zeros((N_SHAPE + 1, N_SHAPE + 1))
    walls = np.zeros(len(knots))
    for i in range(len(knots)):
        table[0, i] -= targets[i]
        walls[i] = wall * wall * (table[1, i] < 0)
    for a in range(N_SHAPE + 1):
        value, slope = (2 + a, 2 + N_SHAPE + a) if a < N_SHAPE else (0, 1)
        for b in range(a + 1):
            other_value, other_slope = (2 + b, 2 + N_SHAPE + b) if b < N_SHAPE else (0, 1)
            total = 0.0
            for i in range(len(knots)):
                total += weights[i] * table[value, i] * table[other_value, i]
                total += walls[i] * table[slope, i] * table[other_slope, i]
            sums[a, b] = sums[b, a] = total
    for j in range(N_SHAPE):
        away = shape[j] - anchor[j]
        sums[j, j] += ridge[j]
        sums[j, N_SHAPE] += ridge[j] * away
        sums[N_SHAPE, j] += ridge[j] * away
        sums[N_SHAPE, N_SHAPE] += ridge[j] * away * away
    return sums


@kernel
def _damped_step(sums: Floats, damping: Floats, shape: Floats, trial: Floats) -> float:
    """Write the next shape to `trial`, by Gauss–Jordan elimination. Returns the expected fall in cost."""
    system = sums.copy()
    for j in range(N_SHAPE):
        system[j, j] += damping[j]
    for pivot in range(N_SHAPE):
        for row in range(N_SHAPE):
            if row != pivot:
                multiple = system[row, pivot] / system[pivot, pivot]
                for column in range(pivot, N_SHAPE + 1):
                    system[row, column] -= multiple * system[pivot, column]
    fall = 0.0
    for j in range(N_SHAPE):
        step = system[j, N_SHAPE] / system[j, j]
        trial[j] = shape[j] - step
        fall += step * (sums[j, N_SHAPE] + damping[j] * step)
    return fall


@kernel
def _least_squares(
    shape: Floats, anchor: Floats, ridge: Floats, wall: float, knots: Floats, weights: Floats, targets: Floats
) -> float:
    """Move `shape` to the least cost by Levenberg and Marquardt's method, and return that cost."""
    sums = _squares(shape, anchor, ridge, wall, knots, weights, targets)
    trial, damping, scales = shape.copy(), np.empty(N_SHAPE), np.zeros(N_SHAPE)
    share, growth = 1e-5, 4.0
    for _ in range(_MAX_STEPS):
        for j in range(N_SHAPE):
            scales[j] = max(scales[j], sums[j, j])
            damping[j] = share * scales[j]
        expected, cost = _damped_step(sums, damping, shape, trial), sums[N_SHAPE, N_SHAPE]
        if expected < _SETTLED * cost * 1e-2:
            break
        moved = _squares(trial, anchor, ridge, wall, knots, weights, targets)
        fall = cost - moved[N_SHAPE, N_SHAPE]
        if fall > 0:
            for j in range(N_SHAPE):
                shape[j] = trial[j]
            sums, share, growth = moved, share * max(0.1, 1 - (2 * fall / expected - 1) ** 3), 4.0
            if max(fall, expected) < _SETTLED * cost and share < 1e-4:
                break
        else:
            share, growth = share * growth, growth * 2
    return sums[N_SHAPE, N_SHAPE]


@dataclass(frozen=True)
class Penalty:
    """A ridge that draws the shape to a straight line, and a steep wall against falling slopes."""

    anchor: Floats
    ridge: Floats
    wall: float

    def _alone(self, shape: Floats, knots: Floats) -> Floats:
        nothing = np.zeros(len(knots))
        return _squares(shape, self.anchor, self.ridge, self.wall, knots, nothing, nothing)

    def hessian(self, shape: Floats, knots: Floats) -> Floats:
        return self._alone(shape, knots)[:N_SHAPE, :N_SHAPE]

    def cost(self, shape: Floats, knots: Floats) -> float:
        return float(self._alone(shape, knots)[N_SHAPE, N_SHAPE])


def starting_penalties(line: Floats, dispersion: float, unit: float, information: float) -> list[Penalty]:
    """One for each start. `line` is the plain GLM's level and slope, and `unit` the link scale's unit."""
    ridge = dispersion * _PRECISIONS / np.array([1, 1, unit, unit, 1, 1, 1]) ** 2
    anchors = [[*line, 0, 0, _START_KAPPA, np.log(_START_WIDTH), middle] for middle in _START_MIDDLES]
    return [
        Penalty(np.array(anchor), ridge, _WALL_STEEPNESS * np.sqrt(information / _BINS)) for anchor in anchors
    ]


def knots_over(z: Floats) -> Floats:
    return (low := z.min()) + (z.max() - low) * _SHARES


@dataclass(frozen=True)
class BinnedScores:
    """The deviance near one curve, as a weighted sum of squares at the knots."""

    knots: Floats
    weights: Floats
    targets: Floats
    current: float

    @classmethod
    def around(cls, shape: Floats, z: Floats, score: Floats, information: Floats) -> "BinnedScores":
        knots = knots_over(z)
        scores, weights = sums = np.zeros((2, _BINS))
        for rows in blocks(len(z)):
            sums += _share_between_knots(z[rows], score[rows], information[rows], knots)
        moves = np.divide(scores, weights, out=np.zeros(_BINS), where=weights > 0)
        return cls(knots, weights, curve_table(knots, shape, False)[0] + moves, float(scores @ moves))

    def best_shape(self, start: Floats, penalty: Penalty) -> tuple[Floats, float]:
        """The shape, and the expected fall from the present deviance to its penalised deviance."""
        shape = start.copy()
        cost = _least_squares(
            shape, penalty.anchor, penalty.ridge, penalty.wall, self.knots, self.weights, self.targets
        )
        return shape, self.current - cost


def made_monotone(shape: Floats, low: float, high: float) -> Floats:
    """Tilt away the slight fall that a wall of finite steepness lets through."""
    slopes = curve_table(np.linspace(low, high, 10 * _BINS), shape, False)[1]
    between_points = np.abs(np.diff(slopes, 2)).max()
    tilted = shape.copy()
    tilted[SLOPE] += max(0.0, between_points - slopes.min())
    return tilted
