import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import GammaRegressor, PoissonRegressor
from sklearn.neighbors import KNeighborsRegressor

import rbridge
from qstat import InputError, compare_regressors
from tests.compare.tables import patients
from tests.rbridge.support import need_r

TABLE = patients()


def verdicts(result, metric):
    return result.summary().query("metric == @metric").set_index("method")["verdict"].to_dict()


def test_scikit_learns_models_on_a_mixed_table_with_blanks():
    result = compare_regressors(TABLE, "visits", methods=[DummyRegressor(), PoissonRegressor(), "qglm"])
    assert verdicts(result, "deviance") == {
        "DummyRegressor": "reference",
        "PoissonRegressor": "better",
        "QGLM": "better",
        "mean": "tie",
    }
    assert "poisson family" in result.settings["Target"] and result.overlap == pytest.approx(72 / 168)


def test_rs_models_and_the_lassos_engine():
    need_r("lars", "ranger")
    methods = {"glm": "glm", "lasso": rbridge.Lasso2(engine="lars"), "ranger": rbridge.Ranger(num_trees=30)}
    result = compare_regressors(TABLE, "visits", methods=methods, n_repeats=2)
    errors = result.summary().query("metric == 'mse'").set_index("method")["mean"]
    assert (errors[list(methods)] < errors["mean"]).all()
    assert result.notes["lasso"] == "Engine: lars." and {"R", "lars"} <= set(result.versions)


def test_without_r_its_models_are_rows_with_the_install_command(monkeypatch):
    rbridge.stop()
    monkeypatch.setattr("rbridge.session.find_spec", lambda name: None)
    result = compare_regressors(TABLE, "visits", n_repeats=2)
    assert list(verdicts(result, "failed")) == ["glm", "mboost", "ranger", "dglars", "BART", "lasso"]
    assert 'pip install ".[r]"' in result.notes["BART"] and list(verdicts(result, "mse")) == ["QGLM", "mean"]


def test_exposure_reaches_every_model():
    years = np.random.default_rng(0).uniform(1, 30, len(TABLE))
    table = TABLE.assign(years=years, visits=3 * years)
    methods = [PoissonRegressor(alpha=0)]
    result = compare_regressors(table, "visits", exposure="years", methods=methods, n_repeats=1)
    assert (result.table.query("metric == 'mae'")["value"] < 0.05).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "stage"}, "'stage' must hold numbers"),
        ({"target": "visits", "family": "gamma"}, r"Row \d+ of 'visits' is not a number above 0"),
        ({"target": "visits", "exposure": "albumin"}, "Row 1 of 'albumin'"),
        ({"target": "visits", "test_share": 30}, "between 0 and 1"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(InputError, match=message):
        compare_regressors(TABLE, **options)


def test_a_level_that_only_held_out_rows_have():
    table = TABLE.assign(region=[*"vwxyz", *["north"] * 235])
    result = compare_regressors(table, "visits", methods="QGLM", n_repeats=3)
    assert not verdicts(result, "failed")


def test_exposure_with_a_target_that_can_be_negative():
    years = np.random.default_rng(0).uniform(1, 3, len(TABLE))
    table = TABLE.assign(years=years, visits=TABLE["visits"] * years - 0.5)
    result = compare_regressors(table, "visits", exposure="years", methods="QGLM", n_repeats=5)
    assert "gaussian" in result.settings["Target"] and verdicts(result, "mse")["mean"] == "worse"


def test_predictions_that_cannot_be_scored():
    class Single(DummyRegressor):
        def predict(self, X):
            return super().predict(X[:1])

    methods = {"single": Single(), "huge": DummyRegressor(strategy="constant", constant=1e200)}
    notes = compare_regressors(TABLE, "visits", methods=methods, n_repeats=1).notes
    assert "1 predictions for 72 rows" in notes["single"] and "too large" in notes["huge"]


def test_weights_reach_the_fits_and_the_scores_and_deviance_leads():
    rng = np.random.default_rng(0)
    x, counts = rng.normal(size=300), np.tile([1, 1000], 150)
    table = pd.DataFrame({"x": x, "n": counts, "cost": rng.gamma(2 * counts, np.exp(x) / (2 * counts))})
    methods = {"QGLM": "QGLM", "peer": GammaRegressor(alpha=0, tol=1e-9), "near": KNeighborsRegressor()}
    result = compare_regressors(
        table, "cost", methods=methods, sample_weight="n", n_repeats=2, progress=False
    )
    deviances = result.summary().query("metric == 'deviance'").set_index("method")["mean"]
    # A row's deviance is about 1 / (2n), so the weighted mean is 0.5 over the mean weight.
    assert deviances["QGLM"] == pytest.approx(0.001, rel=0.3)
    assert deviances["QGLM"] == pytest.approx(deviances["peer"], rel=1e-3)
    assert result.finding.startswith("On mean deviance") and "takes no weights" in result.notes["near"]
