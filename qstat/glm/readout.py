"""The quadrature that is read after a non-Gaussian gate on one Gaussian mode, in closed form (ħ = 2).

`means` (rows, 2) and `covariance` (2, 2) describe x and p before the gate. No Fock cutoff is involved.
"""

from typing import NamedTuple

import numpy as np

from qstat.arrays import Floats

_AXIS = np.array([1, 1j])


class Pullback(NamedTuple):
    """The gradient of Σ weight · read-out."""

    means: Floats
    covariance: Floats
    strength: float


def _tilt(means: Floats, covariance: Floats, kappa: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """M⁻¹ and M⁻¹m for M = cos κ − i sin κ · V, and ⟨exp(2iκn)⟩."""
    matrix = np.cos(kappa) * np.eye(2) - 1j * np.sin(kappa) * covariance
    inverse = np.linalg.inv(matrix)
    tilted = means @ inverse
    exponent = 0.5j * np.sin(kappa) * np.einsum("ij,ij->i", means, tilted)
    return inverse, tilted, np.exp(exponent) / np.sqrt(np.exp(2j * kappa) * np.linalg.det(matrix))


class Kerr:
    """exp(iκn²), after which x is read."""

    quadrature = 0

    def field(self, means: Floats, covariance: Floats, strength: float) -> np.ndarray:
        """⟨x⟩ + i⟨p⟩."""
        _, tilted, weight = _tilt(means, covariance, strength)
        return weight * (tilted @ _AXIS)

    def expectation(self, means: Floats, covariance: Floats, strength: float) -> Floats:
        return self.field(means, covariance, strength).real

    def variance(self, means: Floats, covariance: Floats, strength: float) -> Floats:
        """From x² = a² + a†² + 2n + 1, where the gate turns a² by twice its angle and leaves n alone."""
        inverse, tilted, weight = _tilt(means, covariance, 2 * strength)
        square = weight * ((tilted @ _AXIS) ** 2 + _AXIS @ covariance @ _AXIS * np.linalg.det(inverse))
        energy = np.trace(covariance) + np.sum(means**2, axis=1)
        return (square.real + energy) / 2 - self.expectation(means, covariance, strength) ** 2

    def pullback(self, means: Floats, covariance: Floats, strength: float, weights: Floats) -> Pullback:
        cos, sin = np.cos(strength), np.sin(strength)
        inverse, tilted, weight = _tilt(means, covariance, strength)
        axis, weight = inverse @ _AXIS, weights * weight
        field = weight * (tilted @ _AXIS)
        by_means = np.outer(weight, axis) + 1j * sin * field[:, None] * tilted
        by_matrix = -(field.sum() * inverse + 1j * sin * (field * tilted.T) @ tilted) / 2
        by_matrix -= np.outer(axis, weight @ tilted)
        by_strength = np.sum(by_matrix * (-sin * np.eye(2) - 1j * cos * covariance))
        by_strength += field @ (0.5j * cos * np.einsum("ij,ij->i", means, tilted) - 1j)
        return Pullback(by_means.real, (-1j * sin * by_matrix).real, by_strength.real)


class Cubic:
    """exp(iγx³/6), after which p is read: the gate adds γx² to it."""

    quadrature = 1

    def expectation(self, means: Floats, covariance: Floats, strength: float) -> Floats:
        return means[:, 1] + strength * (means[:, 0] ** 2 + covariance[0, 0])

    def variance(self, means: Floats, covariance: Floats, strength: float) -> Floats:
        (xx, xp), (_, pp) = covariance
        x = means[:, 0]
        return pp + 4 * strength * x * xp + strength**2 * (4 * x**2 * xx + 2 * xx**2)

    def pullback(self, means: Floats, covariance: Floats, strength: float, weights: Floats) -> Pullback:
        x = means[:, 0]
        by_means = np.column_stack([2 * strength * x * weights, weights])
        return Pullback(by_means, np.diag([strength * weights.sum(), 0]), weights @ (x**2 + covariance[0, 0]))


GATES: dict[str, Kerr | Cubic] = {"kerr": Kerr(), "cubic": Cubic()}
