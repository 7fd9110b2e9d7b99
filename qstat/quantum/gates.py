"""The RBS gate, and Qiskit circuits from lists of gates."""

from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np
from qiskit.circuit import Gate, QuantumCircuit
from qiskit.circuit.library import CXGate, CZGate, RYGate, XGate, ZGate

from qstat.arrays import Floats

Step: TypeAlias = tuple[str, tuple[int, ...]]  # a gate's name and its qubits


class RBSGate(Gate):
    """The reconfigurable beam splitter: on (a, b), an excitation on a becomes cos θ·a + sin θ·b.

    Parameters
    ----------
    theta : float or Parameter
        The angle θ, in radians.
    label : str, optional
        Shown in drawings.

    Examples
    --------
    >>> from qstat.quantum import RBSGate
    >>> RBSGate(0.3).inverse().params
    [-0.3]
    """

    def __init__(self, theta: Any, label: str | None = None) -> None:
        super().__init__("rbs", 2, [theta], label=label)

    def _define(self) -> None:
        circuit = QuantumCircuit(2)
        circuit.h(1)
        circuit.cx(1, 0)
        circuit.ry(-self.params[0], [0, 1])
        circuit.cx(1, 0)
        circuit.h(1)
        self.definition = circuit

    def inverse(self, annotated: bool = False) -> "RBSGate":
        """The gate that undoes this one.

        Parameters
        ----------
        annotated : bool, default False
            Qiskit passes this. It has no effect.

        Returns
        -------
        RBSGate
            With the opposite angle.
        """
        return RBSGate(-self.params[0])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        cos, sin = np.cos(float(self.params[0])), np.sin(float(self.params[0]))
        return np.array([[1, 0, 0, 0], [0, cos, -sin, 0], [0, sin, cos, 0], [0, 0, 0, 1]], dtype=dtype)


ROTATIONS = {"rbs": RBSGate, "ry": RYGate}
_FIXED = {"x": XGate(), "z": ZGate(), "cx": CXGate(), "cz": CZGate()}


def assemble(width: int, steps: Iterable[Step], angles: Iterable[Any]) -> QuantumCircuit:
    """The circuit of `steps`, whose rotations take `angles` (numbers or parameters) in order."""
    circuit = QuantumCircuit(width)
    remaining = iter(angles)
    for name, qubits in steps:
        gate = ROTATIONS[name](next(remaining)) if name in ROTATIONS else _FIXED[name]
        circuit.append(gate, qubits, copy=False)
    return circuit
