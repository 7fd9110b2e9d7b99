"""Slow, plain answers to test the circuits against."""

from itertools import combinations

import numpy as np
from qiskit.quantum_info import Statevector


def random_basis(n, k, seed=0):
    return np.linalg.qr(np.random.default_rng(seed).normal(size=(n, k)))[0]


def exact(basis):
    n, k = basis.shape
    return {rows: np.linalg.det(basis[list(rows)]) ** 2 for rows in combinations(range(n), k)}


def mode(basis):
    chances = exact(basis)
    return list(max(chances, key=chances.get))


def distance(draws, chances):
    """Total variation distance from rows of draws to a distribution over subsets."""
    subsets, counts = np.unique(np.sort(draws, axis=1), axis=0, return_counts=True)
    seen = dict(zip(map(tuple, subsets.tolist()), counts / len(draws), strict=True))
    return sum(abs(seen.get(rows, 0) - chances.get(rows, 0)) for rows in seen.keys() | chances.keys()) / 2


def circuit_chances(circuit, layout, n, k):
    """The probability of every set of rows, from the state vector."""
    chances = {}
    for index, chance in enumerate(Statevector(circuit).probabilities()):
        bits = [index >> qubit & 1 for qubit in range(circuit.num_qubits)]
        if layout == "parity":
            bits = np.diff([0, *bits, k % 2])
        chances[tuple(row for row in range(n) if bits[row])] = chance
    return chances
