"""These run in the environment of the `photonic` extra, whose pins are too old for the other extras."""

import numpy as np
import pytest
from scipy.special import expit

from qstat.errors import InputError
from qstat.glm import QGLM, strawberry
from qstat.glm.circuit import Circuit, n_parameters
from qstat.glm.readout import GATES

sf = pytest.importorskip("strawberryfields", reason='Strawberry Fields needs pip install ".[photonic]"')


@pytest.mark.parametrize("gate", sorted(GATES))
@pytest.mark.parametrize(
    ("n_modes", "cutoff", "spread"), [(1, 80, 0.2), (2, 36, 0.1), (3, 28, 0.05), (4, 24, 0.05)]
)
def test_closed_form_matches_the_converged_fock_backend(gate, n_modes, cutoff, spread):
    rng = np.random.default_rng(n_modes)
    parameters = rng.normal(0, 1, n_parameters(n_modes))
    parameters[n_modes**2 : n_modes**2 + n_modes] *= spread
    parameters[-1] = 0.4 if gate == "kerr" else spread
    circuit, X = Circuit(n_modes, gate, parameters), rng.normal(0, 0.3, (2, n_modes))
    for programs, size in ((strawberry.circuit_programs, cutoff), (strawberry.readout_programs, 80)):
        readout = strawberry.run(programs(circuit, X), size)[:, GATES[gate].quadrature]
        np.testing.assert_allclose(readout, circuit.expectation(X), atol=1e-10, rtol=0)


def test_an_exported_program_runs_as_it_is():
    circuit, X = Circuit(2, "kerr", np.linspace(-0.2, 0.3, n_parameters(2))), np.array([[0.4, -0.3]])
    (program,) = strawberry.circuit_programs(circuit, X)
    mean, variance = (
        sf.Engine("fock", backend_options={"cutoff_dim": 24}).run(program).state.quad_expectation(0)
    )
    assert mean == pytest.approx(circuit.expectation(X)[0], abs=1e-10)
    assert variance == pytest.approx(circuit.variance(X)[0], abs=1e-10)


@pytest.fixture(scope="module")
def counts():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 6))
    return X, rng.poisson(2 + 10 * expit(2 * X[:, 0] - X[:, 1]))


@pytest.mark.parametrize("learn_link", [True, False])
def test_the_default_model_predicts_on_the_backend(counts, learn_link):
    X, y = counts
    model = QGLM(learn_link=learn_link).fit(X, y)
    assert model.link_kept_ == learn_link
    rows = np.vstack([X[:20], [[5, -2, 0, 0, 0, 0]]])
    np.testing.assert_allclose(
        model.predict_fock(rows, exposure=2), model.predict(rows, exposure=2), rtol=1e-8
    )
    assert isinstance(model.to_strawberryfields(rows)[0], sf.Program)
    with pytest.raises(InputError, match=r"A cutoff of 4 loses .* of the state in row 1"):
        model.predict_fock(rows, cutoff=4)


@pytest.mark.parametrize("gate", sorted(GATES))
@pytest.mark.parametrize("n_components", [2, 4, None])
def test_the_papers_model_predicts_on_the_backend(counts, gate, n_components):
    X, y = counts
    model = QGLM.paper(gate=gate, n_components=n_components, random_state=0).fit(X, y)
    np.testing.assert_allclose(model.predict_fock(X[:2]), model.predict(X[:2]), rtol=1e-4)
    assert model.to_strawberryfields(X[:1])[0].num_subsystems == (n_components or 6)
    with pytest.raises(InputError, match="Raise cutoff"):
        model.predict_fock(200 * X[:1])
