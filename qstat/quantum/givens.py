"""Two layouts on a line of qubits that prepare the loaders' distribution with k(n − k) rotations."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from qiskit.circuit import QuantumCircuit

from qstat.arrays import Bools, Floats
from qstat.kernels import kernel
from qstat.quantum.gates import Step
from qstat.quantum.layout import Layout


def _positions(n: int, k: int) -> list[int]:
    """The i of each rotation on rows (i, i + 1), in circuit order."""
    return [i for column in reversed(range(k)) for i in range(column, n - k + column)]


class Givens(Layout):
    """Start with the first k rows picked, and spread them with RBS gates."""

    name = "givens"

    def steps(self, n: int, k: int) -> list[Step]:
        start: list[Step] = [("x", (qubit,)) for qubit in range(k)]
        return start + [("rbs", (i, i + 1)) for i in _positions(n, k)]

    def angles(self, basis: Floats) -> Floats:
        return _eliminate(basis.copy())


class Parity(Layout):
    """The same rotations on n − 1 qubits, where qubit i holds the parity of the picks among rows 0 … i."""

    name = "parity"

    def width(self, n: int) -> int:
        return n - 1

    def steps(self, n: int, k: int) -> list[Step]:
        # The bits that are still certain. Those just outside the line always are.
        certain = {i: min(i + 1, k) % 2 for i in range(-1, n)}
        steps: list[Step] = [("x", (i,)) for i in range(n - 1) if certain[i]]
        for i in _positions(n, k):
            certain.pop(i, None)
            steps.append(("ry", (i,)))
            for neighbour in (i - 1, i + 1):
                if neighbour not in certain:
                    steps.append(("cz", (i, neighbour)))
                elif certain[neighbour]:
                    steps.append(("z", (i,)))
            steps.append(("ry", (i,)))
        return steps

    def angles(self, basis: Floats) -> Floats:
        return np.outer(_eliminate(basis.copy()), (-1.0, 1.0)).ravel()

    def decode(self, bits: Bools, k: int) -> Bools:
        return np.diff(bits, axis=1, prepend=False, append=k % 2 == 1)

    def circuit(self, n: int, k: int, angles: Iterable[Any]) -> QuantumCircuit:
        circuit = super().circuit(n, k, angles)
        # These gates leave |0…0⟩ as it is, and tell the matchgate simulator how rows map to qubits.
        parities = [("cx", (i, i + 1)) for i in range(n - 1)]
        circuit.metadata = {"encoding": parities + [("cz", (i, i + 1)) for i in range(k - 1)]}
        return circuit


@kernel
def _eliminate(basis: Floats) -> Floats:
    """Reduce `basis`, in place, to its first k rows. The angles come in the order that undoes this."""
    n, k = basis.shape
    # Mixing columns changes no probability, and clears a triangle at no cost in gates.
    for row in range(n - 1, n - k, -1):
        for column in range(row - (n - k)):
            _clear(basis[: row + 1, column + 1][::-1], basis[: row + 1, column][::-1])
    angles = np.empty(k * (n - k))
    left = len(angles)
    for column in range(k):
        for i in range(n - k + column - 1, column - 1, -1):
            left -= 1
            angles[left] = _clear(basis[i, column:], basis[i + 1, column:])
    return angles


@kernel
def _clear(kept: Floats, cleared: Floats) -> float:
    """Rotate two vectors so that the second starts with 0, and return the angle."""
    angle = np.arctan2(cleared[0], kept[0])
    cos, sin = np.cos(angle), np.sin(angle)
    for i in range(len(kept)):
        kept[i], cleared[i] = cos * kept[i] + sin * cleared[i], cos * cleared[i] - sin * kept[i]
    return angle
