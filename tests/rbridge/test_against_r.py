"""Each adapter beside the call that an R user would type, run by Rscript on a CSV file."""

import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import rbridge
from rbridge import session
from tests.rbridge.support import awkward_table, need_r

READ = """
d <- read.csv("table.csv", na.strings = "")
d$c <- factor(d$c); d$d <- factor(d$d); d$e <- factor(d$e); d$a <- as.numeric(d$a)
x <- d[1:90, 1:5]; y <- d$y[1:90]; train <- d[1:90, ]; new <- d[91:120, 1:5]
X <- model.matrix(~., x)[, -1]; N <- model.matrix(~., new)[, -1]
save <- function(name, package, result) {
  if (!suppressMessages(require(package, character.only = TRUE))) return()
  set.seed(7)
  write.csv(data.matrix(as.data.frame(result)), paste0(name, ".csv"), row.names = FALSE)
}
"""
DGLARS = """{{o <- dglars.fit(X, y, {}); g <- o$g[which.min(BIC(o)$val)]
    as.numeric(as.matrix(predict(o, xnew = N, g = g, type = "mu")))}}"""
MBOOST = """{{o <- glmboost(y ~ ., train, family = {}(), control = boost_control(mstop = 60))
    risk <- cvrisk(o, folds = cv(model.weights(o), "kfold", B = 3), papply = lapply)
    predict(o[mstop(risk)], new, type = "response")}}"""
REGRESSORS = {
    "poisson": (rbridge.PoissonGLM(), "stats", 'predict(glm(y ~ ., poisson, train), new, type = "response")'),
    "tweedie": (
        rbridge.TweedieGLM(1.3),
        "statmod",
        'predict(glm(y ~ ., tweedie(1.3, 0), train), new, type = "response")',
    ),
    "mboost": (rbridge.MBoost(mstop=60, folds=3, n_jobs=2), "mboost", MBOOST.format("Gaussian")),
    "mboost-poisson": (rbridge.MBoost("poisson", mstop=60, folds=3), "mboost", MBOOST.format("Poisson")),
    "ranger": (
        rbridge.Ranger(num_trees=30, mtry=3),
        "ranger",
        'predict(ranger(y ~ ., train, 30, 3, respect.unordered.factors = "order"), new)$predictions',
    ),
    "bart": (
        rbridge.BART(ntree=20, ndpost=50),
        "BART",
        "wbart(x, y, new, ntree = 20, ndpost = 50)$yhat.test.mean",
    ),
    "lasso2": (
        rbridge.Lasso2(),
        "lasso2",
        '{o <- l1ce(y ~ ., train, bound = 1:20 / 20); cbind(1, N) %*% coef(o)[which.min(gcv(o)[, "gcv"]), ]}',
    ),
    "lars": (
        rbridge.Lasso2(engine="lars", bounds=[0.6]),
        "lars",
        'predict(lars(X, y), N, s = 0.6, mode = "fraction")$fit',
    ),
    "dglars": (rbridge.DGLARS(), "dglars", DGLARS.format("gaussian")),
    "dglars-poisson": (rbridge.DGLARS("poisson"), "dglars", DGLARS.format("poisson")),
}
MICE = 'complete(mice(x, 1, "{}", maxit = 2, printFlag = FALSE))'
MICERANGER = "miceRanger(x, m = 1, maxiter = 2, num.trees = 10, verbose = FALSE, returnModels = TRUE)"
IMPUTERS = {
    "missforest": (rbridge.MissForest(ntree=10), "missForest", "missForest(x, ntree = 10)$ximp"),
    **{name: (rbridge.Mice(name, maxit=2), "mice", MICE.format(name)) for name in ("pmm", "rf", "cart")},
    "miceRanger": (
        rbridge.MiceRanger(maxiter=2, num_trees=10),
        "miceRanger",
        f"completeData({MICERANGER})[[1]]",
    ),
}
OTHERS = {
    "all": (None, "mice", 'complete(mice(x, 3, "pmm", maxit = 2, printFlag = FALSE), "long")[names(x)]'),
    "new-mice": (
        rbridge.Mice(maxit=2),
        "mice",
        'complete(mice(d[1:5], 1, "pmm", maxit = 2, ignore = 1:120 > 90, printFlag = FALSE))[91:120, ]',
    ),
    "new-miceRanger": (
        IMPUTERS["miceRanger"][0],
        "miceRanger",
        f"{{o <- {MICERANGER}; set.seed(7); impute(new, o, verbose = FALSE)$imputedData[[1]]}}",
    ),
}


def as_numbers(table):
    """Factors as R numbers their levels."""
    levels = {"y": ["NA", 'a"); quit() #', "é ü"], "if": [False, True], 7: ["low", "high"]}
    codes = {
        name: table[name].astype(object).map(dict(zip(labels, (1, 2, 3), strict=False)))
        for name, labels in levels.items()
    }
    return pd.DataFrame({name: codes.get(name, table[name]) for name in table}).astype(float)


def run_in_r(folder, blanks, cases):
    need_r()
    table, count = awkward_table(blanks=blanks)
    as_numbers(table).set_axis(list("abcde"), axis=1).assign(y=count).to_csv(
        folder / "table.csv", index=False
    )
    calls = [f'save("{name}", "{package}", {code})' for name, (_, package, code) in cases.items()]
    (folder / "direct.R").write_text("\n".join([READ, *calls]))
    session.call("source", {"file": str(Path(__file__).with_name("faults.R"))})
    (rscript,) = session.call("rscript").value
    subprocess.run([rscript, "direct.R"], cwd=folder, check=True, capture_output=True)
    return lambda name: pd.read_csv(folder / f"{name}.csv").to_numpy()


@pytest.fixture(scope="module")
def predicted(tmp_path_factory):
    return run_in_r(tmp_path_factory.mktemp("regressors"), 0, REGRESSORS)


@pytest.fixture(scope="module")
def imputed(tmp_path_factory):
    return run_in_r(tmp_path_factory.mktemp("imputers"), 0.15, IMPUTERS | OTHERS)


@pytest.mark.parametrize("name", REGRESSORS)
def test_regressor_equals_r(name, predicted):
    model, package, _ = REGRESSORS[name]
    need_r(package)
    table, count = awkward_table()
    model.set_params(random_state=7).fit(table[:90], count[:90])
    np.testing.assert_allclose(model.predict(table[90:]), predicted(name).ravel(), rtol=1e-8)


@pytest.mark.parametrize("name", IMPUTERS)
def test_imputer_equals_r(name, imputed):
    model, package, _ = IMPUTERS[name]
    need_r(package)
    table = awkward_table(blanks=0.15)[0][:90]
    filled = model.set_params(random_state=7).fit_transform(table)
    np.testing.assert_allclose(as_numbers(filled), imputed(name), rtol=1e-12)
    assert filled.dtypes.iloc[1:].equals(table.dtypes.iloc[1:])


def test_all_of_mices_tables_equal_rs(imputed):
    need_r("mice")
    tables = rbridge.Mice(m=3, maxit=2, random_state=7).multiple_impute(awkward_table(blanks=0.15)[0][:90])
    np.testing.assert_allclose(as_numbers(pd.concat(tables, ignore_index=True)), imputed("all"))


@pytest.mark.parametrize("name", ["new-mice", "new-miceRanger"])
def test_new_rows_equal_rs(name, imputed):
    model, package, _ = OTHERS[name]
    need_r(package)
    table, _ = awkward_table(blanks=0.15)
    filled = model.set_params(random_state=7).fit(table[:90]).transform(table[90:])
    np.testing.assert_allclose(as_numbers(filled), imputed(name))
