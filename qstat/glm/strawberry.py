"""Circuits as Strawberry Fields programs, and their run on its Fock backend."""

from typing import Any

import numpy as np

from qstat.arrays import Floats
from qstat.errors import InputError, check_count, require
from qstat.glm.circuit import Circuit, gaussian_gates
from qstat.wording import row_name

MAX_AMPLITUDES = 2_000_000
_MAX_CUTOFF = 500
_LOSS_ALLOWED = 1e-6
_LAST_GATES = {"kerr": "Kgate", "cubic": "Vgate"}


def _program(n_modes: int, steps: list[tuple[str, Any, list[int]]]) -> Any:
    """`steps` are each an operation's name, its arguments and its modes."""
    library = require("strawberryfields", "photonic")
    program = library.Program(n_modes)
    with program.context as register:
        for name, arguments, modes in steps:
            getattr(library.ops, name)(*arguments) | tuple(register[mode] for mode in modes)
    return program


def _displacement(amplitude: float, mode: int) -> tuple[str, Any, list[int]]:
    return "Dgate", (abs(amplitude), np.pi * (amplitude < 0)), [mode]


def kerr_programs(means: Floats, kappa: float) -> list[Any]:
    """The default model's one mode, with mean x at each of `means`."""
    return [_program(1, [_displacement(mean / 2, 0), ("Kgate", [kappa], [0])]) for mean in means]


def circuit_programs(circuit: Circuit, features: Floats) -> list[Any]:
    """The whole circuit, gate by gate, for each row."""
    steps = [
        (gate.name, circuit.parameters[gate.places], gate.modes) for gate in gaussian_gates(circuit.n_modes)
    ]
    steps.append((_LAST_GATES[circuit.gate], circuit.parameters[-1:], [0]))
    return [
        _program(circuit.n_modes, [*map(_displacement, row, range(len(row))), *steps]) for row in features
    ]


def readout_programs(circuit: Circuit, features: Floats) -> list[Any]:
    """Mode 0 alone, prepared in the Gaussian state that the other gates leave it in."""
    means, covariance = circuit.moments(features)
    (narrow, wide), axes = np.linalg.eigh(covariance)
    photons = max(np.sqrt(narrow * wide) - 1, 0) / 2
    shaped = [
        ("Thermal", [photons], [0]),
        ("Sgate", [np.log(wide / narrow) / 4, 2 * np.arctan2(axes[1, 0], axes[0, 0])], [0]),
    ]
    last = (_LAST_GATES[circuit.gate], [circuit.strength], [0])
    return [
        _program(1, [*shaped, ("Dgate", [np.hypot(x, p) / 2, np.arctan2(p, x)], [0]), last]) for x, p in means
    ]


def run(programs: list[Any], cutoff: int) -> Floats:
    """⟨x⟩ and ⟨p⟩ of mode 0 for each program: (programs, 2)."""
    library = require("strawberryfields", "photonic")
    if check_count("cutoff", cutoff, least=3) > _MAX_CUTOFF:
        raise InputError(f"cutoff is {cutoff}, and the limit is {_MAX_CUTOFF}.")
    readout = np.empty((len(programs), 2))
    for row, program in enumerate(programs):
        state = library.Engine("fock", backend_options={"cutoff_dim": cutoff}).run(program).state
        if state.is_pure:
            amplitudes = state.ket().reshape(cutoff, -1)
            density = amplitudes @ amplitudes.conj().T
        else:
            density = state.reduced_dm(0)
        # The cubic gate is unitary even when truncated, so its loss shows only in the top levels.
        lost = 1 - np.trace(density[:-2, :-2]).real
        if not abs(lost) <= _LOSS_ALLOWED:
            raise InputError(
                f"A cutoff of {cutoff} loses {lost:.2g} of the state in {row_name(row)}, and "
                f"{_LOSS_ALLOWED:g} is allowed. Raise cutoff, or use predict, which is exact."
            )
        field = 2 * np.diagonal(density, -1) @ np.sqrt(np.arange(1, cutoff))
        readout[row] = field.real, field.imag
    return readout
