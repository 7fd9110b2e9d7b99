"""Writing circuits in the gates of an Aer noise model. Aer adds an error only to the very gate that it names."""

import warnings
from typing import Any

from qiskit import transpile
from qiskit.circuit import Gate, Parameter, QuantumCircuit
from qiskit.transpiler import Target, TranspilerError

from qstat.errors import InputError, QstatWarning

_NOT_IN_CIRCUITS = {"id", "delay", "reset"}


def noisy_target(target: Target, model: Any) -> Target:
    """`target` without the noiseless gates that the transpiler could use in place of the noisy ones."""
    named = set(model.noise_instructions) - {"measure"}
    if not named:
        return target
    operations = {name: target.operation_from_name(name) for name in target}
    widths = {name: gate.num_qubits for name, gate in operations.items() if isinstance(gate, Gate)}
    single, double = ({name for name in widths if widths[name] == width} for width in (1, 2))
    usable = (named & (single | double)) - _NOT_IN_CIRCUITS
    pairs = usable & double or double
    # Devices turn about Z in software, so a model seldom gives rz an error.
    for singles in (usable & single | {"rz"}, single) if usable else ():
        if _is_universal(smaller := _with_only(target, singles | pairs | {"measure"})):
            return smaller
    raise InputError(
        f"The noise model would have no effect: the circuits cannot be written in {', '.join(sorted(named))}. "
        "Put its errors on gates such as sx, x, cx, cz or ecr, or on the readout."
    )


def _with_only(target: Target, names: set[str]) -> Target:
    smaller = Target(num_qubits=target.num_qubits, dt=target.dt, qubit_properties=target.qubit_properties)
    for name in sorted(names & set(target)):
        smaller.add_instruction(target.operation_from_name(name), dict(target[name]), name=name)
    return smaller


def _is_universal(target: Target) -> bool:
    probe = QuantumCircuit(2)
    probe.ry(Parameter("θ"), 0)
    probe.x(0)
    probe.h(0)
    probe.z(0)
    probe.cx(0, 1)
    probe.cz(0, 1)
    try:
        transpile(probe, target=target, optimization_level=0)
    except TranspilerError:
        return False
    return True


def warn_of_spared_gates(circuit: QuantumCircuit, model: Any) -> None:
    """An error that is listed for some qubits misses the others, and even the same pair reversed."""
    listed: dict[str, set[tuple[int, ...]]] = {}  # No qubits stands for all of them.
    for error in model.to_dict()["errors"]:
        for name in set(error["operations"]) - {"measure"}:
            listed.setdefault(name, set()).update(map(tuple, error.get("gate_qubits", [()])))
    gates = [(gate.name, tuple(circuit.find_bit(q).index for q in gate.qubits)) for gate in circuit.data]
    noisy = {(name, on) for name, on in gates if listed.get(name, set()) & {(), on}}
    pairs = [(name, on) for name, on in gates if len(on) == 2 and name in listed]
    if spared := sum(gate not in noisy for gate in pairs):
        problem = (
            f"{spared} of a circuit's {len(pairs)} two-qubit gates get no noise: the model lists no error for "
            "their qubits, in that order. For a device's noise, pass its fake backend in place of its model."
        )
    elif listed and not noisy:
        problem = f"A circuit gets no gate noise: it has no {' or '.join(sorted(listed))} where the model puts errors."
    else:
        return
    warnings.warn(problem, QstatWarning, stacklevel=2)
