"""Each kind of model, fitted and pooled in Python and again in R on the same imputations."""

import shutil
import subprocess
from functools import cache

import lifelines
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import special, stats
from statsmodels.discrete.conditional_models import ConditionalLogit
from statsmodels.miscmodels.ordinal_model import OrderedModel

import qstat

pytestmark = pytest.mark.filterwarnings("ignore:datetime.datetime.utcnow", "ignore:Starting with pandas")

SCRIPT = """
for (p in c("mice", "mitml", "geepack", "nnet")) if (!requireNamespace(p, quietly = TRUE)) quit(status = 77)
library(survival)
tables <- split(read.csv("long.csv", stringsAsFactors = TRUE), ~imp)
keep <- function(name, table) write.csv(table, paste0(name, ".csv"), row.names = FALSE)
by_mice <- function(name, fit, dfcom = NULL, ...) {
  fits <- mice::as.mira(lapply(tables, fit))
  pooled <- mice::pool(fits, dfcom = dfcom)
  s <- summary(pooled, conf.int = TRUE, ...)
  keep(name, cbind(s[c("estimate", "std.error", "df", "2.5 %", "97.5 %", "p.value")], pooled$pooled$fmi))
  invisible(fits)
}
by_mice("gee", function(d) geepack::geeglm(y ~ arm + x, id = site, data = d), 11)
by_mice("odds", function(d) glm(died ~ arm + x, binomial, d, epsilon = 1e-12), exponentiate = TRUE)
by_mice("rates", function(d) glm(count ~ arm + x + offset(log(years)), poisson, d, epsilon = 1e-12))
by_mice("multinomial", function(d) nnet::multinom(grade ~ arm + x, d, trace = FALSE, reltol = 1e-14), 234)
by_mice("ordered", function(d) MASS::polr(grade ~ arm + x, d, Hess = TRUE, control = list(reltol = 1e-14)))
by_mice("cox", function(d) coxph(Surv(years, died) ~ arm + x, d), exponentiate = TRUE)
by_mice("matched", function(d) clogit(died ~ x + strata(site), d))
by_mice("clustered", function(d) coxph(Surv(years, died) ~ arm + x, d, cluster = site), 11)
by_mice("weibull", function(d) survreg(Surv(years, died) ~ arm + x, d))
linear <- by_mice("linear", function(d) lm(y ~ arm + x, d))
new <- mice::predict_mi(linear, data.frame(arm = 0:1, x = c(-1, 2)), se.fit = TRUE, interval = "confidence")
keep("predictions", cbind(new$fit[, 1], new$se.fit, new$df, new$fit[, 2:3]))
mixed <- lapply(tables, function(d) nlme::lme(y ~ arm + x, d, ~ 1 | site))
pooled <- mitml::testEstimates(mixed, extra.pars = TRUE, df.com = mixed[[1]]$fixDF$X)
keep("mixed", pooled$estimates[, 1:4])
keep("variances", pooled$extra.pars[1:2, ])
"""
NEW = pd.DataFrame({"arm": [0, 1], "x": [-1.0, 2.0]}, index=["a", "b"])
TIMES = ["years", "died", "arm", "x"]


@cache
def tables():
    """Twelve sites, randomised whole. A third of x differs between the imputations."""
    rng = np.random.default_rng(0)
    site, x = np.arange(240) // 20, rng.normal(size=240)
    table = pd.DataFrame({"site": site, "arm": site % 2, "x": x, "visit": np.arange(240) % 4})
    table["y"] = 3 * x + 10 * rng.normal(size=12)[site] + 5 * rng.normal(size=240)
    table["years"], table["died"] = rng.exponential(np.exp(-x / 2)), rng.binomial(1, special.expit(x))
    table["count"] = rng.negative_binomial(3, 1 / (1 + table["years"] * np.exp(x / 2)))
    table["grade"] = pd.cut(x + rng.logistic(size=240), [-99, -1, 1, 99], labels=["a", "b", "c"])
    return [table.assign(x=x + (np.arange(240) % 3 == 0) * rng.normal(size=240)) for _ in range(5)]


def fitted(fit):
    return [fit(table) for table in tables()]


def qglm(formula, family, **options):
    return lambda t: qstat.QGLM.from_formula(formula, t, family, learn_link=False, **options)


def logit(t):
    return smf.logit("died ~ arm + x", t).fit(disp=0)


def multinomial(t):
    return smf.mnlogit("code ~ arm + x", t.assign(code=t["grade"].cat.codes)).fit(disp=0)


def mixed(t):
    return smf.mixedlm("y ~ arm + x", t, groups="site").fit()


def gee(t):
    return smf.gee("y ~ arm + x", "site", t).fit()


def cox(t, **options):
    return lifelines.CoxPHFitter().fit(t, "years", "died", formula="arm + x", **options)


@pytest.fixture(scope="module")
def from_r(tmp_path_factory):
    if not shutil.which("Rscript"):
        pytest.skip("needs Rscript on PATH")
    folder = tmp_path_factory.mktemp("mice")
    pd.concat(t.assign(imp=i) for i, t in enumerate(tables())).to_csv(folder / "long.csv", index=False)
    (folder / "pool.R").write_text(SCRIPT)
    run = subprocess.run(["Rscript", "pool.R"], cwd=folder, capture_output=True, text=True)
    if run.returncode == 77:
        pytest.skip("needs the R packages mice, mitml, geepack and nnet")
    assert run.returncode == 0, run.stderr
    return lambda name: pd.read_csv(folder / f"{name}.csv").to_numpy()


MODELS = {
    "linear-qglm": (qglm("y ~ arm + x", "gaussian"), {}),
    "gee": (gee, {}),
    "odds": (logit, {"exponentiate": True}),
    "odds-qglm": (qglm("died ~ arm + x", "binomial"), {"exponentiate": True}),
    "rates": (lambda t: smf.poisson("count ~ arm + x", t, exposure=t["years"]).fit(disp=0), {}),
    "rates-qglm": (qglm("count ~ arm + x", "poisson", exposure="years"), {}),
    "multinomial": (multinomial, {}),
    "ordered": (
        lambda t: OrderedModel(t["grade"], t[["arm", "x"]], distr="logit").fit(method="newton", disp=0),
        {},
    ),
    "matched": (lambda t: ConditionalLogit(t["died"], t[["x"]], groups=t["site"]).fit(method="newton"), {}),
    "cox": (cox, {"exponentiate": True}),
    "cox-varying": (
        lambda t: lifelines.CoxTimeVaryingFitter().fit(t[TIMES].assign(start=0), "died", stop_col="years"),
        {"exponentiate": True},
    ),
    "clustered": (lambda t: smf.phreg("years ~ arm + x", t, status=t["died"]).fit(groups=t["site"]), {}),
    "clustered-lifelines": (lambda t: cox(t, cluster_col="site"), {"df_complete": 11}),
}


@pytest.mark.parametrize("name", MODELS)
def test_matches_mice(name, from_r):
    fit, options = MODELS[name]
    np.testing.assert_allclose(qstat.pool(fitted(fit), **options), from_r(name.split("-")[0]), 1e-3, 1e-5)


def test_a_weibull_model_matches_mice(from_r):
    pooled = qstat.pool(fitted(lambda t: lifelines.WeibullAFTFitter().fit(t[TIMES], "years", "died")))
    terms = ["lambda_: Intercept", "lambda_: arm", "lambda_: x"]
    np.testing.assert_allclose(pooled.loc[terms], from_r("weibull")[:3], 2e-3, 2e-4)


def test_a_mixed_model_matches_mitml(from_r):
    fits, expected = fitted(mixed), from_r("mixed")
    pooled = qstat.pool(fits)
    np.testing.assert_allclose(pooled.iloc[:3, :2], expected[:, :2], 1e-3)
    np.testing.assert_allclose(pooled.loc[["arm", "x"], "df"], expected[1:, 3], 1e-3)
    np.testing.assert_allclose(
        pooled["estimate"][["site Var", "Residual Var"]], from_r("variances")[:, 0], 1e-3
    )
    assert pooled.iloc[3:, 1:].isna().all(axis=None)
    pd.testing.assert_frame_equal(qstat.pool(fits, exponentiate=True)[3:], pooled[3:])


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("options", "df"),
    [
        ({"re_formula": "~visit"}, [10, 10, 10, 10, 227]),
        ({"re_formula": "1", "vc_formula": {"v": "0 + C(visit)"}}, [10, 10, 44, 44, 191]),
    ],
)
def test_terms_rest_on_the_random_effect_that_could_absorb_them(options, df):
    fit = smf.mixedlm("y ~ arm * visit + x", tables()[0], groups="site", **options).fit(
        method="nm", maxiter=60
    )
    pooled, df = qstat.pool([fit, fit], allow_identical=True), np.array(df)
    np.testing.assert_allclose(pooled["df"][:5], df * (df + 1) / (df + 3))
    variances = [*np.asarray(fit.cov_re)[np.tril_indices(fit.k_re)], *fit.vcomp, fit.scale]
    np.testing.assert_allclose(pooled["estimate"][5:], variances)


@pytest.mark.parametrize(("fit", "df"), [(logit, 237), (multinomial, 234)])
def test_marginal_effects_are_pooled_as_printed(fit, df):
    margins = [model.get_margeff() for model in fitted(fit)]
    printed = np.array([each.summary_frame() for each in margins])
    expected = qstat.pool(printed[..., 0], printed[..., 1] ** 2, df_complete=df)
    np.testing.assert_allclose(qstat.pool(margins), expected)
    with pytest.raises(qstat.InputError, match="no logarithms"):
        qstat.pool(margins, exponentiate=True)


def test_a_name_stands_for_its_term_in_every_equation():
    fits = fitted(multinomial)
    assert qstat.pool(fits).index[-1] == "2: x"
    pd.testing.assert_series_equal(qstat.pool_wald(fits, "x"), qstat.pool_wald(fits, ["1: x", "2: x"]))


def test_a_dispersion_is_no_ratio():
    fits = fitted(lambda t: smf.negativebinomial("count ~ x", t).fit(disp=0))
    estimates, mean = (
        qstat.pool(fits, exponentiate=True)["estimate"],
        np.mean([f.params for f in fits], axis=0),
    )
    np.testing.assert_allclose(estimates, [*np.exp(mean[:2]), mean[2]])


@pytest.mark.parametrize(
    ("fit", "message"),
    [
        (lambda t: sm.tsa.AutoReg(t["x"], 1).fit(), "Cannot pool .* AutoReg"),
        (lambda t: smf.ols("y ~ x", t), "Cannot pool"),
        (lambda t: smf.ols("y ~ x", t).fit_regularized(alpha=0.1), "no standard errors"),
        (lambda t: logit(t).get_margeff(at="all"), "no standard errors"),
        (lambda t: lifelines.KaplanMeierFitter().fit(t["years"]), "Cannot pool"),
        (lambda t: lifelines.CoxPHFitter(), "Cannot pool"),
        (lambda t: qstat.QGLM(), "Cannot pool"),
        (lambda t: cox(t, cluster_col="site"), "df_complete"),
    ],
)
def test_what_is_not_known_is_refused(fit, message):
    with pytest.raises(qstat.InputError, match=message):
        qstat.pool([fit(table) for table in tables()[:2]])


def test_model_based_covariances_never_stand_in_for_robust_ones():
    with pytest.raises(qstat.InputError, match="robust covariances"):
        qstat.pool_wald([cox(t, robust=True) for t in tables()[:2]], ["arm", "x"])


def test_fits_on_different_scales_are_refused():
    with pytest.raises(qstat.InputError, match="probit scale"):
        qstat.pool([logit(tables()[0]), smf.probit("died ~ arm + x", tables()[1]).fit(disp=0)])


@pytest.mark.parametrize("fit", [lambda t: smf.ols("y ~ arm + x", t).fit(), qglm("y ~ arm + x", "gaussian")])
def test_predictions_match_mice(fit, from_r):
    pooled = qstat.pool_predictions(fitted(fit), NEW, df_complete=np.inf)
    np.testing.assert_allclose(pooled.iloc[:, :5], from_r("predictions"), 1e-7)
    assert pooled.index.equals(NEW.index)


@pytest.mark.parametrize(
    ("fit", "inverse"),
    [
        (mixed, np.positive),
        (gee, np.positive),
        (logit, special.expit),
        (qglm("died ~ arm + x", "binomial"), special.expit),
        (lambda t: smf.probit("died ~ arm + x", t).fit(disp=0), stats.norm.cdf),
        (lambda t: smf.negativebinomial("count ~ arm + x", t).fit(disp=0), np.exp),
        (
            lambda t: smf.glm("count ~ arm + x", t, exposure=t["years"], family=sm.families.Poisson()).fit(),
            np.exp,
        ),
    ],
)
def test_the_prediction_at_zero_is_the_intercept(fit, inverse):
    fits, columns = fitted(fit), ["estimate", "ci_low", "ci_high"]
    predicted = qstat.pool_predictions(fits, 0 * NEW).iloc[0]
    np.testing.assert_allclose(predicted[columns], inverse(qstat.pool(fits).iloc[0][columns]))


def test_predictions_take_exposures_imputed_rows_and_columns_in_any_order():
    fits = fitted(lambda t: sm.Poisson(t["count"], t[["arm", "x"]], offset=np.log(t["years"])).fit(disp=0))
    rows = [NEW.assign(x=NEW["x"] + i / 10) for i in range(5)]
    each = [fit.predict(new, exposure=np.array([2, 3])) for fit, new in zip(fits, rows, strict=True)]
    pooled = qstat.pool_predictions(fits, [new[["x", "arm"]] for new in rows], exposure=[2, 3], offset=0)
    np.testing.assert_allclose(pooled["estimate"], stats.gmean(each))
    with pytest.raises(qstat.InputError, match="offset"):
        qstat.pool_predictions(fits, NEW)


@pytest.mark.parametrize(
    ("fit", "rows", "message"),
    [
        (logit, NEW.assign(x=[1, np.nan]), "new row 2"),
        (logit, NEW[["arm"]], "do not fit.*'x'"),
        (logit, [NEW, NEW], "one for each fit"),
        (multinomial, NEW, "MNLogit"),
        (cox, NEW, "CoxPHFitter"),
    ],
)
def test_bad_predictions_are_refused(fit, rows, message):
    with pytest.raises(qstat.InputError, match=message):
        qstat.pool_predictions(fitted(fit), rows)


@pytest.mark.parametrize("between", [0.1, 0.5, 3])
def test_the_monte_carlo_error_and_its_m_hold_over_seeds(between):
    rng = np.random.default_rng(0)

    def seeds(m):
        return qstat.pool(rng.normal(0, between**0.5, (m, 2000)), np.ones((m, 2000)), monte_carlo=True)

    pilots = seeds(20)
    assert pilots["mc_error"].mean() == pytest.approx(pilots["estimate"].std(), rel=0.06)
    again = seeds(int(pilots["m_needed"].median()))
    error = again["std_error"].mean()
    assert 0.5 < max(again["estimate"].std() / error / 0.1, again["std_error"].std() / error / 0.05) < 1
