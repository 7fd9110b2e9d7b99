import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from qiskit import QuantumCircuit, transpile
from qiskit.quantum_info import Statevector
from qiskit_aer import AerSimulator
from scipy.stats import chisquare

from qstat.errors import InputError
from qstat.quantum import LAYOUTS, RBSGate, dpp_circuit, simulate
from qstat.quantum.majorana import read_circuit
from qstat.quantum.matchgate import correlations
from tests.quantum.oracles import random_basis


def assert_follows(bits, chances):
    counts = np.bincount(bits @ (1 << np.arange(bits.shape[1])), minlength=len(chances))
    assert not counts[chances < 1e-14].any()
    common = chances * len(bits) > 5
    if common.sum() > 1:
        expected = chances[common] / chances[common].sum() * counts[common].sum()
        assert chisquare(counts[common], expected).pvalue > 1e-5
    assert counts[common].sum() / len(bits) == pytest.approx(chances[common].sum(), abs=0.01)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(("n", "k"), [(2, 1), (5, 2), (7, 3), (8, 5), (6, 5)])
def test_agrees_with_aer(layout, n, k):
    circuit = dpp_circuit(random_basis(n, k), layout)
    saved = transpile(circuit, basis_gates=["cx", "u"], optimization_level=0)
    saved.save_probabilities()
    chances = AerSimulator().run(saved).result().data()["probabilities"]
    assert_follows(simulate(circuit, 50_000, random_state=0), chances)


GATES = st.tuples(
    st.sampled_from(["rbs", "rbs", "rbs", "x", "z", "cz", "cx", "ry"]),
    st.permutations(range(4)),
    st.integers(1, 30),
)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.lists(GATES, min_size=4, max_size=20))
def test_whatever_it_accepts_it_simulates_exactly(gates):
    circuit = QuantumCircuit(4)
    circuit.x([0, 2])
    for name, (a, b, *_), tenths in gates:
        longer = circuit.copy()
        if name == "rbs":
            longer.append(RBSGate(tenths / 10), [a, b])
        else:
            getattr(longer, name)(*{"ry": (tenths / 10, a), "x": (a,), "z": (a,)}.get(name, (a, b)))
        try:
            read_circuit(longer)
            circuit = longer
        except InputError:
            continue
    assert_follows(simulate(circuit, 5000, random_state=0), Statevector(circuit).probabilities())


@pytest.mark.parametrize("layout", LAYOUTS)
def test_wide_state_has_the_dpp_kernel(layout):
    basis = random_basis(150, 14)
    state = correlations(*read_circuit(dpp_circuit(basis, layout)))
    # The frame holds bit flips, which change the signs of rows and columns.
    assert abs(abs(state) - abs(np.eye(150) - 2 * basis @ basis.T)).max() < 1e-12


def test_shots_come_in_random_order_and_repeat_with_a_seed():
    circuit = dpp_circuit(random_basis(6, 2))
    bits = simulate(circuit, 20_000, random_state=1)
    assert (bits == simulate(circuit, 20_000, random_state=1)).all()
    assert abs(bits[:2000].mean(axis=0) - bits.mean(axis=0)).max() < 0.05


def test_a_changed_gate_changes_the_shots():
    circuit = dpp_circuit(np.eye(3)[:, :1])
    assert simulate(circuit, 5).tolist() == [[True, False, False]] * 5
    circuit.append(RBSGate(np.pi / 2), [0, 1])
    assert simulate(circuit, 5).tolist() == [[False, True, False]] * 5


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda circuit: circuit.t(1), r"gate 7, t on qubits \[1\]"),
        (lambda circuit: circuit.h(0), "h on qubits"),
        (lambda circuit: circuit.append(RBSGate(0.4), [0, 2]), "does not act as a matchgate"),
        (lambda circuit: circuit.ry(0.4, 2), "does not act as a matchgate"),
        (lambda circuit: circuit.measure_all(), "unmeasured"),
    ],
)
def test_rejects_what_it_cannot_simulate(spoil, message):
    circuit = dpp_circuit(random_basis(4, 2))
    spoil(circuit)
    with pytest.raises(InputError, match=message):
        simulate(circuit)


def test_shots_taken_in_several_calls_have_each_rows_chance(monkeypatch):
    monkeypatch.setattr("qstat.quantum.matchgate._WORK_A_CALL", 700 * 20**3)
    basis = random_basis(20, 3)
    bits = simulate(dpp_circuit(basis), 10_000, random_state=0)
    assert bits.shape == (10_000, 20)
    assert bits.mean(axis=0) == pytest.approx((basis**2).sum(axis=1), abs=0.02)
