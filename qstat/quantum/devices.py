"""Find a Qiskit backend, and fit circuits to it."""

from collections.abc import Callable
from typing import Any

from qiskit import transpile
from qiskit.circuit import QuantumCircuit
from qiskit.providers import BackendV2
from qiskit.transpiler import Target, TranspilerError

from qstat.errors import InputError, require, unknown
from qstat.quantum.noise import noisy_target, warn_of_spared_gates
from qstat.quantum.runner import QuantumRunError


def check_backend(backend: object) -> None:
    """Only a name that starts with ibm_ is ever looked up online, so a typing slip contacts no one."""
    if isinstance(backend, BackendV2):
        return
    if not isinstance(backend, str):
        raise InputError(f"backend must be a name or a Qiskit backend, not a {type(backend).__name__}.")
    if backend not in ("matchgate", "aer") and not backend.startswith(("fake_", "ibm_")):
        raise unknown("backend", backend, ("matchgate", "aer", "fake_hanoi", "ibm_<device>"))


def runtime() -> Any:
    return require("qiskit_ibm_runtime", "quantum")


def is_ibm_device(backend: object) -> bool:
    return isinstance(backend, BackendV2) and isinstance(backend, runtime().IBMBackend)


def backend_of(primitive: Any) -> Any:
    """Where a Qiskit Sampler runs, if it says. Runtime's has a method for this, and Qiskit's a property."""
    found = getattr(primitive, "backend", None)
    return found() if callable(found) else found


def portable(backend: str | BackendV2) -> str | BackendV2:
    """The backend in a form that holds no credentials."""
    return getattr(backend, "name", backend) if is_ibm_device(backend) else backend


def find_backend(backend: str | BackendV2, noise_model: Any = None) -> BackendV2:
    check_backend(backend)
    if not isinstance(backend, str):
        return backend
    if backend == "matchgate":
        raise InputError("The matchgate simulator runs circuits as they are. Leave the backend out.")
    if backend == "aer":
        return require("qiskit_aer", "quantum").AerSimulator(noise_model=noise_model)
    if backend.startswith("fake_"):
        fakes = vars(require("qiskit_ibm_runtime.fake_provider", "quantum")).values()
        by_name = {fake.backend_name: fake for fake in fakes if getattr(fake, "backend_name", None)}
        if backend not in by_name:
            raise unknown("backend", backend, sorted(by_name))
        return by_name[backend]()
    service = runtime().QiskitRuntimeService
    try:
        return service().backend(backend)
    except Exception as error:
        # IBM's messages can quote the account's settings, so only the kind of error is passed on.
        raise QuantumRunError(
            f"Cannot open {backend} with your saved IBM Quantum account ({type(error).__name__}). Save one "
            "with QiskitRuntimeService.save_account; QiskitRuntimeService().backends() lists its devices."
        ) from None


def noise_model_of(backend: BackendV2) -> Any:
    """An Aer simulator's, or None."""
    return getattr(backend.options, "noise_model", None)


def transpiled(circuit: QuantumCircuit, backend: BackendV2, level: int = 3) -> QuantumCircuit:
    """The circuit, measured, in the backend's own gates and on its best working qubits."""
    measured = circuit.measure_all(inplace=False)
    measured.metadata = {}
    target, model = _working(backend.target), noise_model_of(backend)
    if model is not None:
        target = noisy_target(target, model)
    try:
        fitted = transpile(measured, target=target, optimization_level=level, seed_transpiler=0)
    except TranspilerError as error:
        raise InputError(
            f"A circuit of {circuit.num_qubits} qubits does not fit the working qubits of {backend.name} "
            f"({error.message}) Use a smaller batch_size."
        ) from error
    check_against(fitted, target, backend.name)
    if model is not None:
        warn_of_spared_gates(fitted, model)
    return fitted


def check_against(circuit: QuantumCircuit, target: Target, name: str) -> None:
    """Runtime does not check this, and its simulator would run a gate that a device lacks without noise."""
    for gate in circuit.data:
        qubits = tuple(circuit.find_bit(qubit).index for qubit in gate.qubits)
        if gate.name != "barrier" and not target.instruction_supported(gate.name, qubits):
            raise QuantumRunError(f"{name} has no working {gate.name} gate on qubits {list(qubits)}.")


def restricted(target: Target, keep: Callable[[tuple[int, ...], Any], bool]) -> Target:
    """The target with only the gates for whose qubits and properties `keep` is true."""
    smaller = Target(num_qubits=target.num_qubits, dt=target.dt, qubit_properties=target.qubit_properties)
    for name in target:
        kept = {on: found for on, found in target[name].items() if on is not None and keep(on, found)}
        if kept:
            smaller.add_instruction(target.operation_from_name(name), kept, name=name)
    return smaller


def _working(target: Target) -> Target:
    if any(_is_broken(found) for name in target for found in target[name].values()):
        return restricted(target, lambda _, found: not _is_broken(found))
    return target


def _is_broken(properties: Any) -> bool:
    """A calibration marks a broken gate with an error of 1."""
    return properties is not None and (properties.error or 0) >= 1
