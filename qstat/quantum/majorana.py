"""Read a circuit, gate by gate, into plane rotations of Majorana operators.

With Aⱼ = Z₀ … Zⱼ₋₁ Xⱼ and Bⱼ = Aⱼ Zⱼ, a rotation whose generator is AₐA_b or BₐB_b only mixes those two
operators. X, Z, CX and CZ gates go into a Clifford frame, through which later generators are pulled back.
"""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from qiskit.circuit import QuantumCircuit

from qstat.arrays import Bools, Floats, Ints
from qstat.errors import InputError
from qstat.quantum.gates import ROTATIONS

MOST_QUBITS = 2048

Pauli: TypeAlias = tuple[int, int, int]  # sign · Xˣ Zᶻ, with x and z as bit masks
Plane: TypeAlias = tuple[int, int, int]  # two operators (A before B in the numbering) and a direction


@dataclass(frozen=True)
class Program:
    """A circuit apart from its angles, so that one reading serves every basis of a shape."""

    modes: int
    planes: Ints  # (rotations, 4): two operators, a direction, and the number of the angle
    readout: Floats | None  # (modes, qubits): the modes whose parity each qubit holds; None if its own
    flips: Bools  # (qubits,)


def _times(left: Pauli, right: Pauli) -> Pauli:
    sign = -1 if (left[2] & right[1]).bit_count() % 2 else 1
    return sign * left[0] * right[0], left[1] ^ right[1], left[2] ^ right[2]


def _negative(pauli: Pauli) -> Pauli:
    return -pauli[0], pauli[1], pauli[2]


class _Frame:
    """Each qubit's X and Z, pulled back through the Clifford gates so far."""

    def __init__(self, modes: int, encoding: list[tuple[str, list[int]]]) -> None:
        self.modes = modes
        self.x: list[Pauli] = [(1, 1 << qubit, 0) for qubit in range(modes)]
        self.z: list[Pauli] = [(1, 0, 1 << qubit) for qubit in range(modes)]
        for name, qubits in encoding:
            if name not in ("cx", "cz"):
                raise InputError(f"A circuit's encoding may hold only cx and cz gates, not {name}.")
            self.absorb(name, qubits)
        # Products of Z that are still +1 on the state: those of the qubits that nothing has rotated.
        self._certain = [mask for _, _, mask in reversed(self.z)]
        self._pairs: set[int] = set()

    def absorb(self, name: str, qubits: list[int]) -> None:
        x, z, a, b = self.x, self.z, qubits[0], qubits[-1]
        if name == "x":
            z[a] = _negative(z[a])
        elif name == "z":
            x[a] = _negative(x[a])
        elif name == "cz":
            x[a], x[b] = _times(x[a], z[b]), _times(x[b], z[a])
        else:
            x[a], z[b] = _times(x[a], x[b]), _times(z[a], z[b])

    def generators(self, name: str, qubits: list[int]) -> list[Pauli]:
        """The commuting P of a rotation Π exp(θP / 2)."""
        a, b = qubits[0], qubits[-1]
        if name == "ry":
            return [_times(self.x[a], self.z[a])]
        both = _times(self.x[a], self.x[b])
        return [_times(both, self.z[b]), _negative(_times(both, self.z[a]))]

    def plane(self, generator: Pauli) -> Plane | None:
        """The generator as a product of two Majorana operators, if it acts as one."""
        sign, pair, z = generator
        if pair.bit_count() != 2:
            return None
        if pair not in self._pairs:
            self._pairs.add(pair)
            self._certain = [mask for mask in self._certain if (mask & pair).bit_count() % 2 == 0]
        low = pair & -pair
        high = pair ^ low
        a, b = low.bit_length() - 1, high.bit_length() - 1
        between = high - 2 * low
        options = (between | low, (a, b, sign)), (between | high, (self.modes + a, self.modes + b, -sign))
        for mask, plane in options:
            if mask == z:
                return plane
        return next((plane for mask, plane in options if self._is_certain(mask ^ z)), None)

    def _is_certain(self, mask: int) -> bool:
        for certain in self._certain:
            mask = min(mask, mask ^ certain)
        return mask == 0


def read_circuit(circuit: QuantumCircuit) -> tuple[Program, Floats]:
    """The circuit's program and its angles."""
    width = circuit.num_qubits
    if width > MOST_QUBITS:
        raise InputError(f"The circuit has {width:,} qubits; the matchgate simulator takes {MOST_QUBITS:,}.")
    if circuit.num_parameters:
        raise InputError("The circuit has parameters with no value. Call assign_parameters first.")
    encoding = circuit.metadata.get("encoding", [])
    frame = _Frame(max([width, *(max(qubits) + 1 for _, qubits in encoding)]), encoding)
    number = {qubit: index for index, qubit in enumerate(circuit.qubits)}
    planes: list[tuple[int, ...]] = []
    angles: list[float] = []
    for position, gate in enumerate(circuit.data, start=1):
        name, qubits = gate.name, [number[qubit] for qubit in gate.qubits]
        if name in ("x", "z", "cx", "cz"):
            frame.absorb(name, qubits)
        elif name in ROTATIONS:
            for generator in frame.generators(name, qubits):
                if (plane := frame.plane(generator)) is None:
                    raise _refusal(position, name, qubits, "it does not act as a matchgate there")
                planes.append((*plane, len(angles)))
            angles.append(float(gate.params[0]))
        elif name != "barrier":
            raise _refusal(position, name, qubits, "it takes unmeasured circuits of rbs, ry, x, z, cx and cz")
    measured = frame.z[:width]
    readout = None
    if [mask for _, _, mask in measured] != [1 << mode for mode in range(frame.modes)]:
        parities = [[mask >> mode & 1 for _, _, mask in measured] for mode in range(frame.modes)]
        readout = np.array(parities, dtype=np.float32)
    flips = np.array([sign < 0 for sign, _, _ in measured], dtype=bool)
    return Program(frame.modes, np.array(planes, np.int32).reshape(-1, 4), readout, flips), np.array(angles)


def _refusal(position: int, name: str, qubits: list[int], reason: str) -> InputError:
    return InputError(
        f"The matchgate simulator cannot run gate {position}, {name} on qubits {qubits}: {reason}. "
        "Aer runs any small circuit."
    )
