"""With the learned term off, a QGLM is statsmodels' GLM."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats

from qstat.glm import QGLM
from qstat.glm.families import Family
from qstat.glm.likelihood import log_likelihood

pytestmark = pytest.mark.filterwarnings("ignore:The .* link function does not respect")
families, links = sm.families, sm.families.links
CASES = {
    "gaussian": ({}, lambda: families.Gaussian()),
    "gaussian log": ({"link": "log"}, lambda: families.Gaussian(links.Log())),
    "poisson": ({}, lambda: families.Poisson()),
    "poisson sqrt": ({"link": "sqrt"}, lambda: families.Poisson(links.Sqrt())),
    "poisson identity": ({"link": "identity"}, lambda: families.Poisson(links.Identity())),
    "quasipoisson": ({}, lambda: families.Poisson()),
    "negative_binomial": ({"nb_alpha": 0.4}, lambda: families.NegativeBinomial(alpha=0.4)),
    "gamma": ({}, lambda: families.Gamma(links.Log())),
    "gamma inverse": ({"link": "inverse"}, lambda: families.Gamma()),
    "inverse_gaussian": ({}, lambda: families.InverseGaussian(links.Log())),
    "inverse_gaussian canonical": ({"link": "1/mu^2"}, lambda: families.InverseGaussian()),
    "binomial": ({}, lambda: families.Binomial()),
    "binomial probit": ({"link": "probit"}, lambda: families.Binomial(links.Probit())),
    "binomial cloglog": ({"link": "cloglog"}, lambda: families.Binomial(links.CLogLog())),
    "binomial cauchit": ({"link": "cauchit"}, lambda: families.Binomial(links.Cauchy())),
    "tweedie": ({"power": 1.5}, lambda: families.Tweedie(var_power=1.5)),
}


def sample(family, n_rows=300):
    rng = np.random.default_rng(1)
    X = rng.uniform(-1, 1, (n_rows, 3)) + np.array([0, 0.3, 0])
    mean = np.exp(1 + X @ [0.3, -0.2, 0])
    if family == "binomial":
        return X, rng.binomial(1, mean / (mean + 3))
    if family == "tweedie":
        return X, rng.gamma(rng.poisson(np.sqrt(mean)), np.sqrt(mean))
    if family in ("gaussian", "gamma", "inverse_gaussian"):
        return X, rng.gamma(6, mean / 6)
    return X, rng.poisson(mean * rng.gamma(3, 1 / 3, n_rows))


def both(case, ours=None, theirs=None, fit=None, **options):
    family, (settings, oracle) = case.split()[0], CASES[case]
    X, y = sample(family)
    model = QGLM(family, learn_link=False, **settings, **options).fit(X, y, **ours or {})
    design = sm.add_constant(X) if model.fit_intercept else X
    scale = {"scale": "X2"} if model.result_.dispersion_estimated else {}
    return X, model, sm.GLM(y, design, oracle(), **theirs or {}).fit(tol=1e-13, **scale, **fit or {})


def close(ours, theirs):
    np.testing.assert_allclose(ours, theirs, rtol=2e-6, atol=2e-7)


@pytest.mark.parametrize("case", CASES)
def test_statistics_match_statsmodels(case):
    X, model, peer = both(case)
    result = model.result_
    close(model.params, peer.params)
    close(model.bse, peer.bse)
    close(
        [result.deviance, result.null_deviance, result.dispersion],
        [peer.deviance, peer.null_deviance, peer.scale],
    )
    assert model.df_resid == peer.df_resid
    if case not in ("quasipoisson", "gaussian log"):
        close(result.log_likelihood, peer.llf)
    for kind in ("deviance", "pearson", "working", "response"):
        np.testing.assert_allclose(
            model.residuals(kind), getattr(peer, f"resid_{kind}"), rtol=1e-5, atol=1e-5
        )
    band, expected = model.predict_interval(X), peer.get_prediction(sm.add_constant(X))
    close(band["mean"], expected.predicted_mean)
    close(band["std_error"], expected.se_mean)
    if not result.dispersion_estimated:
        close(model.conf_int(), peer.conf_int())
        close(band[["ci_low", "ci_high"]], expected.conf_int())


@pytest.mark.filterwarnings("ignore:cov_type not fully supported")
@pytest.mark.parametrize("case", ["gaussian", "poisson", "gamma", "binomial probit", "tweedie"])
def test_weights_offsets_and_sandwiches_match_statsmodels(case):
    rng = np.random.default_rng(2)
    weights, offset, groups = rng.uniform(0.5, 2, 300), rng.normal(0, 0.2, 300), rng.integers(0, 25, 300)
    ours, theirs = {"sample_weight": weights, "offset": offset}, {"var_weights": weights, "offset": offset}
    for _, model, peer in (
        both(case, ours, theirs),
        both(case, {"offset": offset + 1}, {"offset": offset + 1}, fit_intercept=False),
        both(case, ours, theirs, {"cov_type": "HC0"}, robust=True),
        both(
            case,
            {**ours, "clusters": groups},
            theirs,
            {"cov_type": "cluster", "cov_kwds": {"groups": groups}},
        ),
    ):
        np.testing.assert_allclose(model.params, peer.params, atol=2e-6)
        close(model.cov_params(), peer.cov_params())


def test_zero_weights_leave_rows_out_of_the_fit_but_not_of_the_residuals():
    X, y = sample("gamma")
    model = QGLM("gamma").fit(X, y, sample_weight=np.arange(300) >= 100)
    close(model.bse, QGLM("gamma").fit(X[100:], y[100:]).bse)
    assert len(model.residuals()) == 300


def test_estimated_alpha_is_the_maximum_likelihood_one():
    X, y = sample("negative_binomial")
    peer = sm.NegativeBinomial(y, sm.add_constant(X)).fit(method="newton", disp=False)
    model = QGLM("negative binomial", learn_link=False).fit(X, y)
    np.testing.assert_allclose([*model.params, model.result_.alpha], peer.params, atol=1e-5)
    assert model.result_.aic == pytest.approx(peer.aic)


def test_estimated_power_is_near_the_true_one():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(5000, 1))
    mean, power = 1000 * np.exp(0.5 * x[:, 0]), 1.3
    counts = rng.poisson(mean ** (2 - power) / (100 * (2 - power)))
    y = rng.gamma(counts * (2 - power) / (power - 1), 100 * (power - 1) * mean ** (power - 1))
    result = QGLM("tweedie", learn_link=False).fit(x, y).result_
    assert result.power == pytest.approx(power, abs=0.02)
    assert result.log_likelihood > QGLM("tweedie", power=power).fit(x, y).result_.log_likelihood


@pytest.mark.parametrize(("power", "dispersion"), [(1.1, 2.0), (1.5, 0.002), (1.9, 5.0), (1.9, 0.05)])
def test_tweedie_likelihood_is_a_poisson_mixture_of_gammas(power, dispersion):
    y, mean, counts = np.linspace(2, 4, 1200), 3.0, np.arange(1, 2600)[:, None]
    rate, scale = (
        mean ** (2 - power) / (dispersion * (2 - power)),
        dispersion * (power - 1) * mean ** (power - 1),
    )
    for rows in (y, y[::100]):
        terms = stats.poisson.pmf(counts, rate) * stats.gamma.pdf(
            rows, counts * (2 - power) / (power - 1), scale=scale
        )
        ones = np.ones(len(rows) + 1)
        found = log_likelihood(
            Family("tweedie", "log", power), np.append(rows, 0), mean * ones, ones, dispersion
        )
        assert found == pytest.approx(np.log(terms.sum(axis=0)).sum() - rate, rel=1e-8)


def test_tweedie_with_zeros():
    model = QGLM("tweedie", power=1.5, learn_link=False).fit(
        np.arange(8.0)[:, None], [0, 0, 1.5, 0, 3.2, 2.1, 0, 7.4]
    )
    np.testing.assert_allclose(model.params, [-1.653472, 0.482989], atol=2e-6)
    assert np.isfinite(model.result_.log_likelihood)


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"family": "poisson"}, 0.0765, "1 (fixed)"),
        ({"family": "tweedie", "power": 1}, 0.0167, "(estimated)"),
    ],
)
def test_poisson_and_tweedie_of_power_one_differ_in_dispersion(options, error, words):
    model = QGLM(**options, learn_link=False).fit(np.arange(8.0)[:, None], [1, 2, 2, 4, 5, 8, 11, 15])
    assert model.coef_[0] == pytest.approx(0.36542, abs=5e-6)
    assert model.bse["x0"] == pytest.approx(error, abs=5e-5)
    assert words in model.summary()


def test_exposure_applies_in_fit_and_predict():
    group, exposure = [[0], [0], [1], [1]], [1, 2, 0.5, 2]
    model = QGLM().fit(group, [2, 4, 3, 12], exposure)
    close(np.exp(model.params), [2, 3])
    close(model.predict(group, exposure), [2, 4, 3, 12])
    close(model.predict(group, 1), [2, 2, 6, 6])
    close(
        model.result_.null_deviance,
        sm.GLM([2, 4, 3, 12], np.ones(4), families.Poisson(), exposure=exposure).fit().deviance,
    )
    with pytest.raises(ValueError, match="Exposure must be above 0, but it is 0 in row 3"):
        QGLM().fit(group, [2, 4, 3, 12], [1, 2, 0, 2])
    with pytest.raises(ValueError, match="it is -1 in row 1"):
        model.predict(group, -1)
