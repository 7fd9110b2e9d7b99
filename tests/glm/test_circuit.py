import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.linalg import expm

from qstat.glm.circuit import Circuit, gaussian_gates, n_parameters
from qstat.glm.curve import SLOPE_GRADIENT, VALUE_GRADIENT, curve_table, interpolated_curve
from qstat.glm.readout import GATES, Kerr

quick = settings(derandomize=True, deadline=None, max_examples=20)
seeds = st.integers(0, 10**6)


def random_circuit(rng, n_modes, gate, spread=0.4):
    return Circuit(n_modes, gate, rng.normal(0, spread, n_parameters(n_modes)))


def differences(function, point, step=1e-6):
    return np.array(
        [(function(point + d) - function(point - d)) / (2 * step) for d in step * np.eye(len(point))]
    )


@quick
@given(seeds, st.integers(1, 5), st.sampled_from(sorted(GATES)))
def test_gradient_matches_finite_differences(seed, n_modes, gate):
    rng = np.random.default_rng(seed)
    circuit, X, weights = (
        random_circuit(rng, n_modes, gate),
        rng.normal(size=(7, n_modes)),
        rng.normal(size=7),
    )
    expected = differences(lambda p: weights @ Circuit(n_modes, gate, p).expectation(X), circuit.parameters)
    np.testing.assert_allclose(circuit.gradient(X, weights), expected, atol=1e-6, rtol=1e-6)


@pytest.mark.parametrize("gate", sorted(GATES))
def test_mean_and_variance_match_operators_in_a_fock_space(gate):
    first, squeeze, second, strength, amplitude = 0.7, 0.25, -0.4, 0.15, 0.6
    a = np.diag(np.sqrt(np.arange(1.0, 150)), 1)
    n, x, p = a.T @ a, a + a.T, 1j * (a.T - a)
    last = strength * (n @ n if gate == "kerr" else x @ x @ x / 6)
    state = np.eye(150)[0]
    for generator in (
        amplitude * (a.T - a),
        1j * first * n,
        squeeze * (a @ a - a.T @ a.T) / 2,
        1j * second * n,
        1j * last,
    ):
        state = expm(generator) @ state
    read = x if gate == "kerr" else p
    mean, square = (np.vdot(state, operator @ state).real for operator in (read, read @ read))
    circuit = Circuit(1, gate, np.array([first, squeeze, second, strength]))
    assert circuit.expectation(np.array([[amplitude]])) == pytest.approx(mean, abs=1e-10)
    assert circuit.variance(np.array([[amplitude]])) == pytest.approx(square - mean**2, abs=1e-10)


@pytest.mark.parametrize("n_modes", range(1, 7))
def test_every_parameter_belongs_to_one_gate(n_modes):
    places = [place for gate in gaussian_gates(n_modes) for place in gate.places]
    assert places == list(range(n_parameters(n_modes) - 1))


@quick
@given(seeds)
def test_the_learned_curve_is_the_kerr_readout(seed):
    shape, z = np.random.default_rng(seed).normal(0, 0.5, 7), np.linspace(-4, 4, 9000)
    means = np.column_stack([np.exp(shape[5]) * (z - shape[6]), 0 * z])
    field = Kerr().field(means, np.eye(2), shape[4])
    table = curve_table(z, shape, True)
    np.testing.assert_allclose(table[0], shape[:4] @ [z**0, z, field.real, field.imag], atol=1e-12)
    np.testing.assert_allclose(interpolated_curve(z, shape), table[:2], atol=1e-4)
    by_shape = differences(lambda point: curve_table(z, point, False), shape)
    np.testing.assert_allclose(table[VALUE_GRADIENT], by_shape[:, 0], atol=1e-5, rtol=1e-5)
    np.testing.assert_allclose(table[SLOPE_GRADIENT], by_shape[:, 1], atol=1e-5, rtol=1e-5)
    np.testing.assert_allclose(table[1], -by_shape[6, 0] + shape[1], atol=1e-6)
