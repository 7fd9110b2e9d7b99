import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf

import qstat
from qstat.datasets.clinic import clinic

SCRIPT = """
if (!requireNamespace("mice", quietly = TRUE) || !requireNamespace("mitml", quietly = TRUE)) quit(status = 77)
tables <- split(read.csv("long.csv"), ~imp)
logit <- function(f, d) {
  first <- glm(f, binomial, d, epsilon = 1e-14)
  glm(f, binomial, d, start = coef(first)) # Its errors come from the weights of the last step.
}
cox <- function(f, d) survival::coxph(f, d, ties = "breslow", eps = 1e-11)
models <- list(ols = list(lm, hba1c ~ .), logit = list(logit, died ~ .),
               cox = list(cox, survival::Surv(years, died) ~ .))
for (name in names(models)) {
  fits <- function(terms) {
    formula <- reformulate(terms, models[[name]][[2]][[2]])
    mice::as.mira(lapply(tables, function(d) models[[name]][[1]](formula, d)))
  }
  full <- fits(c("age", "bmi", "glucose"))
  pooled <- mice::pool(full)
  s <- summary(pooled, conf.int = TRUE)
  write.csv(cbind(s[c("estimate", "std.error", "df", "2.5 %", "97.5 %", "p.value")], pooled$pooled$fmi),
            paste0(name, ".csv"), row.names = FALSE)
  write.csv(mice::D1(full, fits("age"))$result, paste0(name, "-d1.csv"), row.names = FALSE)
}
"""
TERMS = " ~ age + bmi + glucose"


@pytest.fixture(scope="module")
def tables():
    table = clinic(150)[["age", "bmi", "glucose", "hba1c", "died", "years"]]
    return list(qstat.multiple_impute(table, m=6, random_state=0))


@pytest.fixture(scope="module")
def from_mice(tables, tmp_path_factory):
    if not shutil.which("Rscript"):
        pytest.skip("needs Rscript on PATH")
    folder = tmp_path_factory.mktemp("mice")
    pd.concat(t.assign(imp=i) for i, t in enumerate(tables)).to_csv(folder / "long.csv", index=False)
    (folder / "pool.R").write_text(SCRIPT)
    run = subprocess.run(["Rscript", "pool.R"], cwd=folder, capture_output=True, text=True)
    if run.returncode == 77:
        pytest.skip("needs the R packages mice and mitml")
    assert run.returncode == 0, run.stderr
    return folder


@pytest.mark.parametrize(
    ("name", "fit"),
    [
        ("ols", lambda t: smf.ols("hba1c" + TERMS, t).fit()),
        ("logit", lambda t: smf.logit("died" + TERMS, t).fit(disp=0)),
        ("logit", lambda t: smf.glm("died" + TERMS, t, family=sm.families.Binomial()).fit(tol=1e-13)),
        ("cox", lambda t: smf.phreg("years" + TERMS, t, status=t["died"].to_numpy()).fit()),
    ],
)
def test_matches_mice(name, fit, tables, from_mice):
    fits = [fit(table) for table in tables]
    np.testing.assert_allclose(qstat.pool(fits), pd.read_csv(from_mice / f"{name}.csv"), 1e-8, 1e-10)
    expected = pd.read_csv(from_mice / f"{name}-d1.csv").iloc[0]
    np.testing.assert_allclose(qstat.pool_wald(fits, ["bmi", "glucose"]), expected, 1e-8, 1e-10)


@pytest.mark.parametrize(
    ("estimates", "variance", "df_complete", "total", "df"),
    [([1, 2, 3], 1, None, 7 / 3, 6.125), ([0.5] * 5, 0.04, 98, 0.04, 96.059)],
)
def test_worked_values(estimates, variance, df_complete, total, df):
    row = qstat.pool(estimates, [variance] * len(estimates), df_complete=df_complete).iloc[0]
    assert row["std_error"] ** 2 == pytest.approx(total)
    assert row["df"] == pytest.approx(df, abs=5e-4)


def test_copies_of_one_fill_are_refused(tables):
    fits = [smf.ols("hba1c" + TERMS, tables[0]).fit()] * 5
    with pytest.raises(qstat.InputError, match="Copies of one fill"):
        qstat.pool(fits)
    np.testing.assert_allclose(qstat.pool(fits, allow_identical=True)["std_error"], fits[0].bse)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([1], [1]), "at least 2"),
        (([1, 2], [1]), "shape"),
        (([1, 2], [1, -1]), "imputation 2"),
        (([1, 2],), "int"),
        (([1, 2], 1), "shape"),
        ((np.eye(2), np.ones((2, 2, 2))), "diagonal"),
        (({"a": [1, 2], "b": [1, 2]}, {"b": [1, 1], "c": [1, 1]}), "terms"),
    ],
)
def test_bad_input(arguments, message):
    with pytest.raises(qstat.InputError, match=message):
        qstat.pool(*arguments)


@pytest.mark.parametrize(
    "fit",
    [
        lambda t, sites: smf.ols("bmi ~ age", t).fit(
            cov_type="cluster", cov_kwds={"groups": sites}, use_t=True
        ),
        lambda t, sites: qstat.QGLM.from_formula("bmi ~ age", t, "gaussian", clusters=sites),
    ],
)
def test_pooled_intervals_are_no_narrower_than_a_few_clusters_allow(fit, tables):
    fits = [fit(table, np.arange(len(table)) % 6) for table in tables]
    pd.testing.assert_frame_equal(qstat.pool(fits), qstat.pool(fits, df_complete=5))


def test_a_factor_stands_for_its_terms_in_any_spelling(tables):
    formula = "hba1c ~ C(band, Treatment('b')) * bmi"
    fits = [smf.ols(formula, t.assign(band=["a", "b", "c:d"] * 50)).fit() for t in tables]
    names = fits[0].params.index
    for term, terms in (("band", names[1:3]), ("band:bmi", names[4:]), ("bmi:band", names[4:])):
        pd.testing.assert_series_equal(qstat.pool_wald(fits, term), qstat.pool_wald(fits, terms))
    with pytest.raises(qstat.InputError, match="Unknown term"):
        qstat.pool_wald(fits, "band[T.z]")


@pytest.mark.filterwarnings("ignore:The design matrix is rank-deficient")
def test_collinear_terms_are_not_tested_together(tables):
    fits = [smf.ols("hba1c ~ bmi + twice", t.assign(twice=2 * t["bmi"])).fit() for t in tables]
    with pytest.raises(qstat.InputError, match="collinear"):
        qstat.pool_wald(fits, ["bmi", "twice"])
