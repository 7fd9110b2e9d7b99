"""Aer, set up to run a step's circuits cheaply."""

import json
from typing import Any

from qiskit.circuit import QuantumCircuit
from qiskit.providers import BackendV2

from qstat.errors import require
from qstat.quantum.devices import noise_model_of, restricted

aer = require("qiskit_aer", "quantum")
noise = require("qiskit_aer.noise", "quantum")
_FakeBackend = require("qiskit_ibm_runtime.fake_provider.fake_backend", "quantum").FakeBackendV2


def is_simulated(backend: BackendV2) -> bool:
    return isinstance(backend, aer.AerSimulator | _FakeBackend)


def widest() -> int:
    """The qubits whose state vector fits this machine's memory."""
    return aer.AerSimulator().num_qubits


def noise_fingerprint(backend: BackendV2) -> str:
    """All Aer simulators have one name, so their stored jobs are told apart by their noise."""
    model = noise_model_of(backend)
    errors = model.to_dict(serializable=True)["errors"] if model else []
    return json.dumps([error | {"id": None} for error in errors], default=str)


class Simulators:
    """Left to itself, Runtime rebuilds and copies a whole fake device's noise model for every job."""

    def __init__(self, backend: BackendV2) -> None:
        self._backend = backend
        self._models: dict[frozenset[int], Any] = {}

    def for_job(self, circuits: list[QuantumCircuit], shots: int) -> BackendV2:
        if isinstance(self._backend, aer.AerSimulator):
            return self._backend
        used = [active_qubits(circuit) for circuit in circuits]
        qubits = frozenset().union(*used)
        if qubits not in self._models:
            self._models[qubits] = noise_on(self._backend, qubits)
        # One density matrix serves every shot. It beats a state vector a shot well past Aer's own threshold.
        width = max(map(len, used))
        if width > min(13, widest() // 2) or 2**width > 4 * shots:
            return aer.AerSimulator(noise_model=self._models[qubits])
        return aer.AerSimulator(
            noise_model=self._models[qubits], method="density_matrix", fusion_threshold=1, fusion_max_qubit=2
        )


def active_qubits(circuit: QuantumCircuit) -> frozenset[int]:
    return frozenset(circuit.find_bit(qubit).index for gate in circuit.data for qubit in gate.qubits)


def noise_on(backend: BackendV2, qubits: frozenset[int]) -> Any:
    """The gate, relaxation and readout errors of `NoiseModel.from_backend`, on these qubits alone."""
    model = noise.NoiseModel(basis_gates=backend.operation_names)
    for on, error in noise.device.basic_device_readout_errors(target=backend.target):
        if qubits.issuperset(on):
            model.add_readout_error(error, on)
    target = restricted(backend.target, lambda on, _: qubits.issuperset(on))
    for name, on, error in noise.device.basic_device_gate_errors(target=target):
        model.add_quantum_error(error, name, on)
    return model
