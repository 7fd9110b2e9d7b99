import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from qiskit.circuit.library import XXPlusYYGate
from qiskit.quantum_info import Operator, SparsePauliOp, Statevector

from qstat.errors import InputError
from qstat.quantum import LAYOUTS, RBSGate, clifford_loader, dpp_circuit, resources
from tests.quantum.oracles import circuit_chances, exact, random_basis

LOADERS = ["diagonal", "semi-diagonal", "parallel"]


def assert_exact(basis, layout):
    found = circuit_chances(dpp_circuit(basis, layout), layout, *basis.shape)
    wanted = exact(basis)
    assert max(abs(chance - wanted.get(rows, 0)) for rows, chance in found.items()) < 1e-12


def test_rbs_matrix_definition_and_inverse_agree():
    gate = RBSGate(0.3)
    assert Operator(gate) == Operator(XXPlusYYGate(0.6, np.pi / 2))
    assert Operator(gate.definition) == Operator(gate)
    assert Operator(gate.inverse()) == Operator(gate).adjoint()


@pytest.mark.parametrize("layout", LOADERS)
@pytest.mark.parametrize("n", range(1, 9))
def test_loader_is_its_pauli_sum(layout, n):
    dense = np.random.default_rng(n).normal(size=n)
    for x in (dense, np.where(np.arange(n) % 3 == 1, 0, -abs(dense)), -np.eye(n)[0], -np.eye(n)[-1]):
        x = x / np.linalg.norm(x)
        pauli_sum = SparsePauliOp(["I" * (n - 1 - i) + "X" + "Z" * i for i in range(n)], x)
        assert abs(Operator(clifford_loader(x, layout)).data - pauli_sum.to_matrix()).max() < 1e-12


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    ("n", "k"), [(2, 1), (2, 2), (3, 2), (5, 1), (6, 3), (7, 2), (7, 6), (9, 4), (11, 2)]
)
def test_probabilities_are_squared_determinants(layout, n, k):
    assert_exact(random_basis(n, k), layout)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(arrays(np.int8, st.tuples(st.integers(3, 7), st.integers(1, 3)), elements=st.integers(-1, 1)))
def test_zeros_signs_and_repeated_rows(matrix):
    for layout in LAYOUTS:
        assert_exact(np.linalg.qr(matrix.astype(float))[0], layout)


@pytest.mark.parametrize("layout", LOADERS)
def test_loader_amplitudes_are_signed_determinants(layout):
    basis = random_basis(5, 2)
    amplitude = Statevector(dpp_circuit(basis, layout)).data[0b01010]
    assert amplitude == pytest.approx(-np.linalg.det(basis[[1, 3]]))


def test_resources_follow_the_formulas():
    n, k = 16, 3
    table = resources(n, k)
    assert table["qubits"].tolist() == [n, n, n, n, n - 1]
    assert table["rbs_gates"].tolist() == [2 * (n - 1) * k] * 3 + [k * (n - k), 0]
    assert table.loc["parity", "two_qubit_gates"] == 2 * k * (n - k) - n
    depth = table["two_qubit_depth"]
    assert depth["givens"] == n - 1
    assert depth["semi-diagonal"] <= n * k
    assert depth["diagonal"] <= 2 * n * k
    assert resources(256, 1).loc["parallel", "two_qubit_depth"] <= 8 * np.log2(256)


def test_gate_counts_on_the_papers_device():
    gates = resources(10, 2, "fake_hanoi")["two_qubit_gates"]
    assert gates["givens"] <= 32
    assert gates["parity"] <= 22
    assert gates[LOADERS].min() >= 64


@pytest.mark.parametrize(
    ("basis", "message"),
    [
        (np.ones((4, 2)), "orthogonal columns"),
        (np.ones((2, 4)), "shape is"),
        ([1.0, 0.0], "shape is"),
        ([[np.nan], [1.0]], "blank"),
        ([["a"], ["b"]], "numbers only"),
        ([[1j], [0]], "real"),
    ],
)
def test_bad_bases_are_refused(basis, message):
    with pytest.raises(InputError, match=message):
        dpp_circuit(basis)


def test_unknown_names_get_a_hint():
    with pytest.raises(InputError, match="Did you mean 'semi-diagonal'"):
        dpp_circuit(np.eye(2), "semidiagonal")
    with pytest.raises(InputError, match="Unknown loader"):
        clifford_loader([1.0, 0.0], "givens")
