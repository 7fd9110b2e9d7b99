import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit
from sklearn.utils.estimator_checks import parametrize_with_checks

from benchmarks.qglm_tables import simulate, slopes
from qstat.errors import QstatWarning
from qstat.glm import QGLM


def test_a_saturating_link_is_found():
    case = simulate("floor and ceiling", "poisson", 14000, 4, seed=0)
    train, test = slice(10000), slice(10000, None)
    model, plain = (QGLM(learn_link=learn).fit(case.X[train], case.y[train]) for learn in (True, False))
    assert model.link_kept_
    assert model.mean_deviance(case.X[test], case.y[test]) < 0.85 * plain.mean_deviance(
        case.X[test], case.y[test]
    )
    assert np.abs(model.predict(case.X[test]) / case.mean[test] - 1).mean() < 0.02
    assert model.predict(case.X[train]).sum() == pytest.approx(case.y[train].sum(), rel=1e-7)
    assert model.mean_deviance(case.X[train], case.y[train]) * 10000 == pytest.approx(model.result_.deviance)


def test_a_log_link_falls_back_to_the_plain_glm_even_when_overdispersed():
    kept = 0
    for seed in range(30):
        case = simulate("log", "negative_binomial", 1000, 3, seed)
        model = QGLM().fit(case.X, case.y)
        kept += model.link_kept_
    assert kept <= 3
    assert not model.link_kept_
    np.testing.assert_array_equal(model.params, QGLM(learn_link=False).fit(case.X, case.y).params)
    assert "try quasipoisson" in model.summary()


@pytest.mark.filterwarnings("ignore::qstat.errors.QstatWarning")
@settings(derandomize=True, deadline=None, max_examples=30)
@given(
    st.integers(0, 10**6),
    st.sampled_from(["poisson", "gamma", "gaussian", "binomial", "tweedie", "negative_binomial"]),
    st.sampled_from([50, 800]),
    st.integers(1, 4),
)
def test_predictions_are_monotone_finite_and_in_range(seed, family, n_rows, n_features):
    case = simulate(
        "floored logit" if family == "binomial" else "saturating", family, n_rows, n_features, seed
    )
    model = QGLM(family).fit(case.X, case.y)
    along = np.concatenate([[-1e12, -1e3], np.linspace(-12, 12, 5000), [1e3, 1e12]])
    means = model.predict(np.outer(along, model.coef_ / np.linalg.norm(model.coef_)))
    assert np.isfinite(means).all()
    assert (np.diff(means) >= -1e-12).all()
    assert family == "gaussian" or means.min() > 0
    assert family != "binomial" or means.max() < 1


def test_far_rows_stay_near_the_ceiling_and_are_reported():
    case = simulate("saturating", "poisson", 5000, 3, seed=0)
    model = QGLM().fit(case.X, case.y)
    with pytest.warns(QstatWarning, match=r"1 of 2 predictions \(first in row 2\) lie so far"):
        means = model.predict(np.outer([6, 1000], slopes(3)))
    assert (means < 2 * 6).all()


def test_the_fit_does_not_depend_on_units():
    case = simulate("saturating", "gaussian", 1500, 3, seed=1)
    units = np.array([1e-6, 1, 1e7])
    model, scaled = (
        QGLM("gaussian").fit(case.X, case.y),
        QGLM("gaussian").fit((case.X + 50) * units, 1e6 * case.y),
    )
    np.testing.assert_allclose(scaled.predict((case.X + 50) * units) / 1e6, model.predict(case.X), atol=0.02)
    np.testing.assert_allclose(scaled.bse[1:] * units / 1e6, model.bse[1:], rtol=0.02)


def test_standard_errors_match_the_spread_of_estimates():
    rng = np.random.default_rng(0)
    X = rng.exponential(size=(1000, 2)) - 1
    mean = 2 + 8 * expit(X @ [2, -1])
    fits = [QGLM(robust=bool(repeat % 2)).fit(X, rng.poisson(mean)) for repeat in range(120)]
    spread = np.std([fit.params for fit in fits], axis=0)
    for some in (fits[::2], fits[1::2]):
        np.testing.assert_allclose(np.mean([fit.bse for fit in some], axis=0), spread, rtol=0.25)


def test_clusters_allow_for_repeated_rows():
    case = simulate("floor and ceiling", "poisson", 1000, 3, seed=0)
    once = QGLM(robust=True).fit(case.X, case.y)
    copies = QGLM().fit(np.tile(case.X, (4, 1)), np.tile(case.y, 4), clusters=np.tile(np.arange(1000), 4))
    assert copies.link_kept_
    np.testing.assert_allclose(copies.bse, once.bse, rtol=0.15)


def test_exposure_scales_a_learned_link():
    rng = np.random.default_rng(0)
    case, exposure = simulate("floor and ceiling", "poisson", 4000, 2, seed=0), rng.uniform(0.1, 3, 4000)
    model = QGLM().fit(case.X, rng.poisson(case.mean * exposure), exposure)
    assert np.abs(model.predict(case.X, 1) / case.mean - 1).mean() < 0.03
    np.testing.assert_allclose(model.predict(case.X, exposure), exposure * model.predict(case.X, 1))


@pytest.mark.filterwarnings("ignore::qstat.errors.QstatWarning")
@parametrize_with_checks([QGLM(), QGLM("gaussian"), QGLM.paper(random_state=0, n_steps=30)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_no_link_is_learned_from_heavy_tailed_noise():
    kept = 0
    for seed in range(100):
        rng = np.random.default_rng(seed)
        X, y = rng.binomial(1, 0.2, (3000, 15)), rng.lognormal(0, 1.3, 3000)
        kept += QGLM("gamma").fit(X, y, sample_weight=1 + rng.poisson(0.1, 3000)).link_kept_
    assert kept <= 1


def test_a_long_table_with_rare_columns_gets_the_same_fit_in_any_order():
    """Such a table starts from a sample of its rows."""
    case = simulate("floor and ceiling", "poisson", 40_000, 5, seed=0)
    order = np.argsort(case.y, kind="stable")
    for X in (case.X, np.column_stack([case.X, np.arange(40_000) % 9001 == 1])):
        for learn, tolerance in ((False, 1e-5), (True, 0.3)):
            one, other = (QGLM(learn_link=learn).fit(X[rows], case.y[rows]) for rows in (slice(None), order))
            assert (np.abs(one.params - other.params) < tolerance * one.bse).all()
