import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import qstat
from qstat.imputation.numerics.tobit import fit_tobit, normal_between

pytestmark = pytest.mark.filterwarnings("ignore:The chains have not mixed")


def assay(n=1500, seed=0):
    rng = np.random.default_rng(seed)
    crp = rng.lognormal(0, 0.45, n)
    truth = pd.DataFrame({"age": rng.normal(size=n), "crp": crp, "y": np.log(crp) + rng.normal(0, 0.4, n)})
    typed = np.select([crp < 0.79, crp > 2.5], ["<0.79", ">2.5"], crp.round(2).astype(str))
    return truth, truth.assign(crp=typed)


def test_the_regression_matches_a_general_optimiser():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(3000, 2))
    y = x @ [0.7, -0.2] + 0.3 + rng.normal(0, 0.6, 3000)
    sides, y = np.sign(y - (seen := np.clip(y, -0.2, 1.5))), seen

    def loss(p):
        z = (y - x @ p[:2] - p[2]) / p[3]
        return -np.where(sides == 0, stats.norm.logpdf(z) - np.log(p[3]), stats.norm.logcdf(-sides * z)).sum()

    best = optimize.minimize(loss, [0, 0, 0, 1], bounds=[(None, None)] * 3 + [(0.1, 9)]).x
    fit = fit_tobit(x, y, sides)
    np.testing.assert_allclose([*fit.slopes, fit.sd], best, atol=2e-3)


def test_cut_normals_match_scipy_far_in_the_tails():
    low, high = np.array([-np.inf, -1, 30, -40.0]), np.array([-25, 2, np.inf, -39.0])
    np.testing.assert_allclose(
        normal_between(low, high, np.full(4, 0.3)), stats.truncnorm.ppf(0.3, low, high)
    )


def test_draws_beyond_a_limit_look_like_the_true_values():
    truth, table = assay()
    low, high = table.crp == "<0.79", table.crp == ">2.5"
    imputations = qstat.multiple_impute(table, 5, censored=["crp"], random_state=0)
    drawn = np.array([filled.crp[low] for filled in imputations])
    assert drawn.min() > 0 and drawn.max() < 0.79 and (imputations[0].crp[high] > 2.5).all()
    assert drawn.mean() == pytest.approx(truth.crp[low].mean(), abs=0.025)
    assert drawn.std() == pytest.approx(truth.crp[low].std(), abs=0.02)
    assert np.mean([np.polyfit(np.log(t.crp), t.y, 1)[0] for t in imputations]) == pytest.approx(1, abs=0.06)


def test_blanks_may_be_drawn_beyond_the_limit_too():
    _truth, table = assay()
    table.loc[:499, "crp"] = np.nan
    drawn = pd.concat(t.crp[:500] for t in qstat.multiple_impute(table, 5, censored=["crp"], random_state=0))
    assert (drawn < 0.79).mean() == pytest.approx(0.3, abs=0.06)
    assert np.log(drawn).std() == pytest.approx(0.45, abs=0.05)


@pytest.mark.parametrize("method", ["detdpp-missforest", "dpp-mice"])
def test_by_default_they_inform_other_fills_and_stay_as_typed(method):
    truth, table = assay()
    hidden = (table.crp == "<0.79") & (table.index % 2 == 0)
    table["y"] = table.y.mask(hidden)
    imputer = {"dpp-mice": qstat.DPPMICE}.get(method, qstat.DPPMissForest)(random_state=0)
    for filled in (qstat.impute(table, method, random_state=0), imputer.fit(table).transform(table)):
        assert filled.crp.equals(table.crp)
        assert filled.y[hidden].mean() == pytest.approx(truth.y[table.crp == "<0.79"].mean(), abs=0.12)


def test_a_derived_column_follows_the_value_beyond_the_limit():
    truth, table = assay(300)
    table["ratio"] = (truth.crp.round(2) / np.exp(truth.age)).mask(table.crp.str.contains("[<>]"))
    options = {"censored": ["crp"], "derived": {"ratio": "crp / exp(age)"}, "random_state": 0}
    for filled in (qstat.impute(table, **options), *qstat.multiple_impute(table, 2, **options)):
        np.testing.assert_allclose(filled.ratio, filled.crp / np.exp(filled.age))
        assert (filled.crp[table.crp == "<0.79"] < 0.79).all()


def test_whole_numbers_under_their_limit_stay_positive():
    truth, table = assay(300)
    table["crp"] = np.where(truth.crp < 1, "<1", truth.crp.round().astype(int).astype(str))
    filled = qstat.multiple_impute(table, 2, censored=["crp"], random_state=0)[0]
    assert filled.crp[table.crp == "<1"].between(0, 1, inclusive="neither").all()


@pytest.mark.parametrize("estimator", [qstat.DPPMissForest, qstat.DPPMICE])
def test_new_rows_saved_models_and_dask(estimator, tmp_path):
    dd = pytest.importorskip("dask.dataframe", reason="needs the dask extra")
    table = assay(300)[1]
    imputer = estimator(censored=["crp"], random_state=0).fit(table)
    imputer.save(tmp_path / "model")
    new = pd.DataFrame({"age": 0.0, "crp": ["<0.3", ">9", "1.2"], "y": 0.0})
    filled = qstat.load(tmp_path / "model").transform(new)
    pd.testing.assert_frame_equal(filled, imputer.transform(new))
    assert 0 < filled.crp[0] < 0.3 and filled.crp[1] > 9 and filled.crp[2] == 1.2
    parted = estimator(censored=["crp"], random_state=0).fit_transform(dd.from_pandas(table, npartitions=3))
    pd.testing.assert_frame_equal(parted.compute(), imputer.transform(table))


def test_a_long_table_with_groups():
    _truth, table = assay(400)
    table = table.assign(patient_id=np.arange(400) // 4, visit=np.arange(400) % 4, arm=np.arange(400) // 200)
    table.loc[::7, ["y", "crp"]] = np.nan
    options = {"censored": ["crp"], "by": "arm", "clusters": "patient_id", "random_state": 0}
    for filled in (qstat.impute(table, **options), qstat.multiple_impute(table, 2, **options)[0]):
        assert filled.notna().all(axis=None) and (filled.crp[table.crp == "<0.79"] < 0.79).all()


@pytest.mark.parametrize("estimator", [qstat.DPPMissForest, qstat.DPPMICE])
def test_intervals_and_samples_beyond_a_limit(estimator):
    truth, table = assay(600)
    imputer, below = estimator(censored=["crp"], random_state=0).fit(table), table.crp == "<0.79"
    low, high = imputer.predict_interval(table, level=0.9)
    assert truth.crp.between(low.crp, high.crp)[below].mean() == pytest.approx(0.9, abs=0.06)
    first, second = (drawn.crp[below] for drawn in imputer.sample(table, m=2, random_state=0))
    assert first.max() < 0.79 and (first != second).mean() > 0.9
