"""The learned link: a straight line plus the two quadratures of one Kerr mode.

h(z) = level + slope·z + x_weight·⟨x⟩ + p_weight·⟨p⟩, for the coherent state with mean
(exp(log_width)·(z − middle), 0) after a Kerr gate of strength kappa.
"""

from dataclasses import dataclass

import numpy as np

from qstat.arrays import Floats
from qstat.glm.matrix import blocks
from qstat.kernels import kernel

N_SHAPE = 7
LEVEL, SLOPE, X_WEIGHT, P_WEIGHT, KAPPA, LOG_WIDTH, MIDDLE = range(N_SHAPE)
# The rows of `curve_table`: h, dh/dz, and the derivatives of each by the shape.
VALUE_GRADIENT = slice(2, 2 + N_SHAPE)
SLOPE_GRADIENT = slice(2 + N_SHAPE, 2 + 2 * N_SHAPE)
_EXACT_POINTS = 2048


@kernel
def curve_table(z: Floats, shape: Floats, gradients: bool) -> Floats:
    table = np.empty((2 + 2 * N_SHAPE if gradients else 2, len(z)))
    kappa, width = shape[KAPPA], np.exp(shape[LOG_WIDTH])
    mix = complex(shape[X_WEIGHT], -shape[P_WEIGHT])
    rate = (np.exp(2j * kappa) - 1) / 4
    rate_by_kappa = 0.5j * np.exp(2j * kappa)
    for i in range(len(z)):
        m = width * (z[i] - shape[MIDDLE])
        square = m * m
        phase, size = kappa + rate.imag * square, np.exp(rate.real * square)
        envelope = complex(size * np.cos(phase), size * np.sin(phase))
        field, first = m * envelope, envelope * (1 + 2 * rate * square)
        bend = (mix * first).real
        table[0, i] = shape[LEVEL] + shape[SLOPE] * z[i] + (mix * field).real
        table[1, i] = shape[SLOPE] + width * bend
        if gradients:
            second = (mix * field * rate * (6 + 4 * rate * square)).real
            turn = 1j + rate_by_kappa * square
            by_value = (1.0, z[i], field.real, field.imag, (mix * field * turn).real, m * bend, -width * bend)
            by_kappa = (mix * (first * turn + 2 * rate_by_kappa * square * envelope)).real
            by_slope = (first.real, first.imag, by_kappa, bend + m * second, -width * second)
            for j in range(N_SHAPE):
                table[2 + j, i] = by_value[j]
            table[2 + N_SHAPE + LEVEL, i], table[2 + N_SHAPE + SLOPE, i] = 0.0, 1.0
            for j in range(N_SHAPE - X_WEIGHT):
                table[2 + N_SHAPE + X_WEIGHT + j, i] = width * by_slope[j]
    return table


@kernel
def _between_cubics(
    z: Floats, low: float, step: float, exact: Floats, values: Floats, slopes: Floats
) -> None:
    density = 1 / step
    for i in range(len(z)):
        place = (z[i] - low) * density
        left = min(max(int(place), 0), _EXACT_POINTS - 2)
        t, start, end = place - left, exact[1, left], exact[1, left + 1]
        chord = (exact[0, left + 1] - exact[0, left]) * density
        square, cube = 3 * chord - 2 * start - end, start + end - 2 * chord
        values[i] = exact[0, left] + step * t * (start + t * (square + t * cube))
        slopes[i] = start + t * (2 * square + 3 * t * cube)


@kernel
def _between_lines(z: Floats, low: float, step: float, exact: Floats, first: int, table: Floats) -> None:
    density = 1 / step
    for i in range(len(z)):
        place = (z[i] - low) * density
        left = min(max(int(place), 0), _EXACT_POINTS - 2)
        for j in range(N_SHAPE):
            table[j, first + i] = exact[left, j] + (place - left) * (exact[left + 1, j] - exact[left, j])


def exact_curve(z: Floats, shape: Floats, gradients: bool = False) -> Floats:
    """`curve_table`, for any number of rows."""
    return np.hstack([curve_table(z[rows], shape, gradients) for rows in blocks(len(z) or 1)])


def interpolated_curve(z: Floats, shape: Floats) -> Floats:
    """h and dh/dz from cubics between exact points, which spares a long table the trigonometry."""
    if len(z) < 2 * _EXACT_POINTS:
        return curve_table(z, shape, False)
    grid, step = np.linspace(z.min(), z.max(), _EXACT_POINTS, retstep=True)
    exact, table = curve_table(grid, shape, False), np.empty((2, len(z)))
    for rows in blocks(len(z)):
        _between_cubics(z[rows], grid[0], float(step), exact, table[0, rows], table[1, rows])
    return table


def interpolated_gradients(z: Floats, shape: Floats) -> Floats:
    """(shape, rows): the derivatives of h, from lines between exact points."""
    if len(z) < 2 * _EXACT_POINTS:
        return curve_table(z, shape, True)[VALUE_GRADIENT]
    grid, step = np.linspace(z.min(), z.max(), _EXACT_POINTS, retstep=True)
    exact, table = curve_table(grid, shape, True)[VALUE_GRADIENT].T.copy(), np.empty((N_SHAPE, len(z)))
    for rows in blocks(len(z)):
        _between_lines(z[rows], grid[0], float(step), exact, rows.start, table)
    return table


@dataclass(frozen=True)
class Curve:
    """The map from a row's index z to the link scale. The training rows have z from `low` to `high`."""

    low: float
    high: float
    mean_level: float
    mean_slope: float
    """With `mean_level`, the straight line that the reported coefficients describe."""
    shape: Floats | None = None
    """None for the plain GLM, which is that line."""
    logarithmic_tails: bool = False
    """Under a log link, these make the mean itself go on in a straight line above `high`."""

    def line(self, z: Floats) -> Floats:
        return self.mean_level + self.mean_slope * z

    def displacements(self, z: Floats) -> tuple[Floats, float]:
        """Each row's mean x before the Kerr gate, and kappa. The plain GLM's gate is off."""
        inside = np.clip(z, self.low, self.high)
        if self.shape is None:
            return inside / self._plain_unit, 0.0
        return np.exp(self.shape[LOG_WIDTH]) * (inside - self.shape[MIDDLE]), float(self.shape[KAPPA])

    @property
    def _plain_unit(self) -> float:
        return max(abs(self.low), abs(self.high)) / 3 or 1.0

    def values(self, z: Floats, readout: Floats | None = None) -> Floats:
        """`readout`, each row's ⟨x⟩ and ⟨p⟩ from a backend, stands in for the closed form."""
        inside = np.clip(z, self.low, self.high)
        if self.shape is None:
            return self.line(z if readout is None else self._plain_unit * readout[:, 0] + z - inside)
        shape = self.shape
        values = exact_curve(inside, shape)[0]
        if readout is not None:
            values = shape[LEVEL] + shape[SLOPE] * inside + readout @ shape[[X_WEIGHT, P_WEIGHT]]
        # The ends of the curve rest on few rows, so each tail takes the gentlest slope of its half.
        halves = (curve_table(np.linspace(0, end, 64), shape, False)[1] for end in (self.low, self.high))
        below, above = (np.clip(slopes.min(), 0, self.mean_slope) for slopes in halves)
        rise = np.where(z < 0, below, above) * (z - inside)
        return values + (np.sign(rise) * np.log1p(np.abs(rise)) if self.logarithmic_tails else rise)

    def gradients(self, z: Floats) -> tuple[Floats, Floats]:
        """dh/dz, and dh by the shape (or by the level alone), along the tangent past either end."""
        if self.shape is None:
            return np.full(len(z), self.mean_slope), np.ones((1, len(z)))
        inside = np.clip(z, self.low, self.high)
        table = exact_curve(inside, self.shape, True)
        return table[1], table[VALUE_GRADIENT] + (z - inside) * table[SLOPE_GRADIENT]
