"""What every layout provides. Its gates depend only on a basis's shape, and its angles on the values."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any

from qiskit.circuit import ParameterVector, QuantumCircuit

from qstat.arrays import Bools, Floats
from qstat.quantum.gates import ROTATIONS, Step, assemble


class Layout(ABC):
    """A family of circuits that, measured, give the rows S of an n × k basis A with probability det(A_S)²."""

    name: str

    @abstractmethod
    def steps(self, n: int, k: int) -> list[Step]: ...

    @abstractmethod
    def angles(self, basis: Floats) -> Floats:
        """One for each rotation among the steps, in order."""

    def width(self, n: int) -> int:
        return n

    def decode(self, bits: Bools, k: int) -> Bools:
        """From measured (shots, width) bits to (shots, n) flags of the rows picked."""
        return bits

    def circuit(self, n: int, k: int, angles: Iterable[Any]) -> QuantumCircuit:
        return assemble(self.width(n), self.steps(n, k), angles)

    def template(self, n: int, k: int) -> QuantumCircuit:
        """The circuit with a parameter for each angle."""
        count = sum(name in ROTATIONS for name, _ in self.steps(n, k))
        return self.circuit(n, k, ParameterVector("θ", count))
