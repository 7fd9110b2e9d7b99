"""The paper's circuit: displacements, an interferometer, squeezers, an interferometer, a non-Gaussian gate.

Only mode 0 is read, so only its two rows of the symplectic matrix are needed. They are carried
backwards through the gates as one complex (2, modes) array: the x part minus i times the p part.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from qstat.arrays import Floats
from qstat.glm.readout import GATES


class Gate(NamedTuple):
    """Strawberry Fields' name for a Gaussian gate, its modes, and the places of its parameters."""

    name: str
    modes: list[int]
    places: list[int]


def gaussian_gates(n_modes: int) -> Iterator[Gate]:
    """Each interferometer is a rectangular mesh of beam splitters, then a phase on every mode."""
    pairs = [[mode, mode + 1] for layer in range(n_modes) for mode in range(layer % 2, n_modes - 1, 2)]
    singles = [[mode] for mode in range(n_modes)]
    interferometer = [("BSgate", pairs), ("Rgate", singles)]
    place = 0
    for name, targets in (*interferometer, ("Sgate", singles), *interferometer):
        for modes in targets:
            yield Gate(name, modes, list(range(place, place + len(modes))))
            place += len(modes)


def n_parameters(n_modes: int) -> int:
    return 2 * n_modes**2 + n_modes + 1


def _unitary(name: str, angles: Floats) -> tuple[np.ndarray, np.ndarray]:
    """A passive gate's matrix, and its derivative by each angle."""
    phase = np.exp(1j * angles[-1])
    if name == "Rgate":
        return np.array([[phase]]), np.array([[[1j * phase]]])
    cos, sin = np.cos(angles[0]), np.sin(angles[0])
    by_theta = [[-sin, -cos / phase], [cos * phase, -sin]]
    by_phi = [[0, 1j * sin / phase], [1j * sin * phase, 0]]
    return np.array([[cos, -sin / phase], [sin * phase, cos]]), np.array([by_theta, by_phi])


def _squeezed(rows: np.ndarray, amount: float) -> np.ndarray:
    return rows.real * np.exp(-amount) + 1j * rows.imag * np.exp(amount)


@dataclass(frozen=True)
class Circuit:
    """`parameters` follow `gaussian_gates`, and end with the strength of the "kerr" or "cubic" gate."""

    n_modes: int
    gate: str
    parameters: Floats

    @property
    def strength(self) -> float:
        return float(self.parameters[-1])

    def _rows(self) -> tuple[np.ndarray, list[tuple[Gate, np.ndarray]]]:
        """Mode 0's rows, and each gate, from last to first, with the entries that it was given."""
        rows = np.zeros((2, self.n_modes), complex)
        rows[:, 0] = 1, -1j
        tape = []
        for gate in reversed(list(gaussian_gates(self.n_modes))):
            before, values = rows[:, gate.modes], self.parameters[gate.places]
            tape.append((gate, before))
            if gate.name == "Sgate":
                rows[:, gate.modes] = _squeezed(before, values[0])
            else:
                rows[:, gate.modes] = before @ _unitary(gate.name, values)[0]
        return rows, tape

    def moments(self, features: Floats) -> tuple[Floats, Floats]:
        """Mode 0's means (rows, 2) and covariance before the last gate, feature j displacing mode j."""
        return _moments(self._rows()[0], features)

    def expectation(self, features: Floats) -> Floats:
        return GATES[self.gate].expectation(*self.moments(features), self.strength)

    def variance(self, features: Floats) -> Floats:
        """Of one shot."""
        return GATES[self.gate].variance(*self.moments(features), self.strength)

    def gradient(self, features: Floats, weights: Floats) -> Floats:
        """Of Σ weight · expectation, by the parameters."""
        rows, tape = self._rows()
        pulled = GATES[self.gate].pullback(*_moments(rows, features), self.strength, weights)
        adjoint = (pulled.covariance + pulled.covariance.T) @ rows + 2 * pulled.means.T @ features
        gradient = np.empty(len(self.parameters))
        gradient[-1] = pulled.strength
        for gate, before in reversed(tape):
            values, after = self.parameters[gate.places], adjoint[:, gate.modes]
            if gate.name == "Sgate":
                changes = -_squeezed(before, values[0]).conj()[None]
                adjoint[:, gate.modes] = _squeezed(after, values[0])
            else:
                unitary, derivatives = _unitary(gate.name, values)
                changes = before @ derivatives
                adjoint[:, gate.modes] = after @ unitary.conj().T
            gradient[gate.places] = np.sum(after.conj() * changes, axis=(1, 2)).real
        return gradient


def _moments(rows: np.ndarray, features: Floats) -> tuple[Floats, Floats]:
    return features @ (2 * rows.real.T), (rows @ rows.conj().T).real
