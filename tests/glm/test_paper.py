import numpy as np
import pytest

from qstat.datasets.glm import overdispersed
from qstat.errors import InputError
from qstat.glm import QGLM, tsne_components


@pytest.fixture(scope="module")
def split():
    table = overdispersed(3000)
    X, y = table.drop(columns="y"), table["y"]
    return X[:1000], y[:1000], X[1000:], y[1000:]


@pytest.mark.parametrize("gate", ["kerr", "cubic"])
def test_the_recipe_comes_close_to_the_true_model(split, gate):
    X, y, new_X, new_y = split
    model = QGLM.paper(gate=gate, random_state=0).fit(X, y)
    assert len(model.loss_curve_) == 80
    error, best = (np.mean((fit.predict(new_X) - new_y) ** 2) for fit in (model, QGLM().fit(X, y)))
    assert error < min(1.03 * best, new_y.var())


def test_without_an_intercept_the_kerr_model_loses_to_the_mean(split):
    X, y, new_X, new_y = split
    assert QGLM.paper(intercept=False, random_state=0).fit(X, y).score(new_X, new_y) < -1


def test_shot_noise_falls_with_the_root_of_the_shots(split):
    X, y, new_X, _ = split
    model = QGLM.paper(random_state=0).fit(X, y)
    exact = model.predict(new_X)
    few, many = (np.std(model.set_params(shots=shots).predict(new_X) - exact) for shots in (100, 10000))
    assert few == pytest.approx(10 * many)
    assert few == pytest.approx(np.ptp(y) / 6 / 10, rel=0.5)


def test_wide_tables_are_reduced_and_new_rows_placed():
    rng = np.random.default_rng(0)
    factor = rng.normal(size=(300, 1))
    X, y = factor + 0.3 * rng.normal(size=(300, 9)), factor[:, 0]
    model = QGLM.paper(random_state=0).fit(X[:200], y[:200])
    assert model.circuit_.n_modes == 4
    assert model.score(X[200:], y[200:]) > 0.9
    assert tsne_components(X[:40], random_state=0).shape == (40, 4)


def test_divergence_is_reported(split):
    with pytest.raises(InputError, match="Lower learning_rate"):
        QGLM.paper(learning_rate=5, random_state=0).fit(*split[:2])


def test_far_rows_do_not_make_the_cubic_gate_diverge():
    rng = np.random.default_rng(0)
    X, y = rng.lognormal(0, 1.5, (300, 6)), rng.lognormal(0, 2, 300)
    for seed in range(3):
        assert QGLM.paper(gate="cubic", random_state=seed).fit(X, y).score(X, y) > -0.05


def test_the_simulation_has_the_papers_dispersion():
    model = QGLM.from_formula("y ~ .", overdispersed(20000), "quasipoisson", learn_link=False)
    assert model.result_.dispersion == pytest.approx(8, rel=0.05)
    np.testing.assert_allclose(model.params, [2, 0.15, 0.15, 0.15, 0], atol=0.025)
