"""Exact simulation of matchgate circuits, in time polynomial in their width.

The whole state is the n × n matrix of correlations ⟨AₐB_b⟩ between the operators of `majorana`. Its diagonal
holds each mode's ⟨Z⟩, and measuring a mode is a rank-one update.
"""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import repeat

import numpy as np
from qiskit.circuit import QuantumCircuit

from qstat.arrays import Bools, Floats, Ints, Seed
from qstat.errors import check_count
from qstat.kernels import Threads, kernel, summing_kernel
from qstat.quantum.layout import Layout
from qstat.quantum.majorana import MOST_QUBITS, Program, read_circuit
from qstat.quantum.runner import Request, Runner, Shots, Usage
from qstat.seeds import generator

# A chance this small is rounding error around an impossible outcome.
_WORK_A_CALL = 5_000_000_000  # in shots × modes³
_IMPOSSIBLE = 1e-12


def simulate(circuit: QuantumCircuit, shots: int = 1000, random_state: Seed = None) -> Bools:
    """Run an unmeasured matchgate circuit exactly, at any width, and measure every qubit.

    Parameters
    ----------
    circuit : QuantumCircuit
        From `dpp_circuit` or `clifford_loader`, or your own of X, Z, CX, CZ, RY and RBS gates.
    shots : int, default 1000
        The number of measurements.
    random_state : int or Generator, optional
        Give one for repeatable shots.

    Returns
    -------
    ndarray of bool, shape (shots, qubits)
        Column i is qubit i.

    Examples
    --------
    >>> from qstat.quantum import dpp_circuit, simulate
    >>> simulate(dpp_circuit([[0.0], [1.0], [0.0]]), shots=1)
    array([[False,  True, False]])
    """
    check_count("shots", shots)
    rng = generator(random_state)
    bits, counts, _ = measure(*read_circuit(circuit), shots, rng)
    return rng.permutation(bits.repeat(counts, axis=0))


def correlations(program: Program, angles: Floats) -> Floats:
    operators = _rotate(program.modes, program.planes, angles)
    return operators[: program.modes] @ operators[program.modes :].T


def measure(program: Program, angles: Floats, shots: int, rng: np.random.Generator) -> Shots:
    state = correlations(program, angles)
    # Ctrl-C is heard only between kernels. Few modes have few outcomes, however many the shots.
    step = shots if len(state) <= 16 else max(1, _WORK_A_CALL // len(state) ** 3)
    parts = Threads().map(lambda done: _measure(state, min(step, shots - done), rng), range(0, shots, step))
    bits, counts = map(np.concatenate, zip(*parts, strict=True))
    if program.readout is not None:
        bits = ((bits @ program.readout).astype(np.int16) & 1).astype(bool)
    return Shots(bits ^ program.flips, counts)


class MatchgateRunner(Runner):
    name = "matchgate"
    width = MOST_QUBITS
    free = True

    def run(self, requests: Iterable[Request], rng: np.random.Generator, usage: Usage) -> Iterator[Shots]:
        for shape, angles, shots in requests:
            yield measure(_program(self.layout, *shape), angles, shots, rng)


@lru_cache(maxsize=128)
def _program(layout: Layout, n: int, k: int) -> Program:
    return read_circuit(layout.circuit(n, k, repeat(0.0)))[0]


@kernel
def _rotate(modes: int, planes: Ints, angles: Floats) -> Floats:
    """Each A, then each B, after the circuit, as a combination of those before it."""
    operators = np.vstack((np.eye(modes), np.eye(modes)))
    cosines, sines = np.cos(angles), np.sin(angles)
    for step in range(len(planes)):
        first, second = operators[planes[step, 0]], operators[planes[step, 1]]
        cos, sin = cosines[planes[step, 3]], planes[step, 2] * sines[planes[step, 3]]
        for i in range(modes):
            first[i], second[i] = cos * first[i] + sin * second[i], cos * second[i] - sin * first[i]
    return operators


@summing_kernel
def _measure(state: Floats, shots: int, rng: np.random.Generator) -> tuple[Bools, Ints]:
    """Distinct outcomes and their counts. Shots share all work for as long as their bits agree.

    The rank-one updates are kept as factors, so going back to an earlier mode has nothing to undo.
    """
    n = len(state)
    most = min(shots, 1 << min(n, 40))
    outcomes, counts = np.empty((most, n), np.bool_), np.empty(most, np.int64)
    columns, rows = np.empty((n, n)), np.empty((n, n))
    mean, scale, column_weights, row_weights = np.empty(n), np.empty(n), np.empty(n), np.empty(n)
    bits = np.zeros(n, np.bool_)
    waiting = np.zeros(n, np.int64)  # shots that read 1 on a mode, while those that read 0 go on
    found, mode, count = 0, 0, shots
    while True:
        while mode < n:
            expected = state[mode, mode]
            for j in range(mode):
                column_weights[j], row_weights[j] = scale[j] * rows[mode, j], scale[j] * columns[mode, j]
                expected -= columns[mode, j] * column_weights[j]
            for i in range(mode + 1, n):
                column, row = state[i, mode], state[mode, i]
                for j in range(mode):
                    column -= columns[i, j] * column_weights[j]
                    row -= rows[i, j] * row_weights[j]
                columns[i, mode], rows[i, mode] = column, row
            ones = _successes(count, (1.0 - expected) / 2.0, rng)
            mean[mode], bits[mode] = expected, ones == count
            scale[mode] = 1.0 / (expected + (-1.0 if bits[mode] else 1.0))
            if ones < count:
                waiting[mode], count = ones, count - ones
            mode += 1
        for i in range(n):
            outcomes[found, i] = bits[i]
        counts[found] = count
        found += 1
        mode -= 1
        while mode >= 0 and waiting[mode] == 0:
            mode -= 1
        if mode < 0:
            return outcomes[:found].copy(), counts[:found].copy()
        count, waiting[mode] = waiting[mode], 0
        bits[mode], scale[mode] = True, 1.0 / (mean[mode] - 1.0)
        mode += 1


@kernel
def _successes(trials: int, chance: float, rng: np.random.Generator) -> int:
    if chance < _IMPOSSIBLE:
        return 0
    if chance > 1.0 - _IMPOSSIBLE:
        return trials
    if trials > 16:
        return rng.binomial(trials, chance)
    successes = 0
    for _ in range(trials):
        successes += rng.random() < chance
    return successes
