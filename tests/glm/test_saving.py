import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import qstat
from qstat.errors import InputError
from qstat.glm import QGLM

FORMULA = "y ~ log(`dose [mg]`) + g + poly(age, 2) + bs(bmi, df=4)"
NEW = pd.DataFrame(
    {"dose [mg]": [0.5, 2.0], "g": ["b", "a"], "age": [40, 60], "bmi": [22, 31], "years": [1, 2]}
)


def cohort(n_rows):
    rng = np.random.default_rng(0)
    columns = {
        "dose [mg]": rng.lognormal(size=n_rows),
        "g": rng.choice(["a", "b"], n_rows),
        "age": rng.uniform(20, 80, n_rows),
        "bmi": rng.uniform(18, 35, n_rows),
        "years": rng.uniform(0.5, 2, n_rows),
    }
    rate = 2 + 10 * expit(2.5 * np.log(columns["dose [mg]"]) + (columns["g"] == "b"))
    return pd.DataFrame(columns).assign(y=rng.poisson(rate * columns["years"]))


@pytest.fixture(scope="module")
def model():
    return QGLM.from_formula(FORMULA, cohort(2000), exposure="years")


def test_a_loaded_model_gives_the_same_answers(model, tmp_path):
    model.save(tmp_path / "model")
    loaded = qstat.load(tmp_path / "model")
    assert loaded.link_kept_
    assert loaded.summary() == model.summary()
    pd.testing.assert_frame_equal(loaded.predict_interval(NEW), model.predict_interval(NEW))
    with pytest.raises(InputError, match="no data rows"):
        loaded.residuals()


def test_a_file_does_not_grow_with_the_rows(tmp_path):
    sizes = []
    for n_rows in (1000, 9000):
        QGLM.from_formula(FORMULA, cohort(n_rows), exposure="years").save(tmp_path / "model")
        with zipfile.ZipFile(tmp_path / "model") as archive:
            sizes.append(sum(entry.file_size for entry in archive.infolist()))
    assert abs(sizes[1] - sizes[0]) < 500


def test_a_loaded_model_never_reads_its_formula(model, tmp_path, monkeypatch):
    monkeypatch.setattr(model, "formula", "y ~ {1 / 0} + not a formula")
    model.save(tmp_path / "model")
    np.testing.assert_array_equal(qstat.load(tmp_path / "model").predict(NEW), model.predict(NEW))


def test_the_papers_model_is_saved_too(tmp_path):
    model = QGLM.paper(n_steps=5, shots=50, random_state=0).fit(cohort(100), "y")
    model.save(tmp_path / "model")
    np.testing.assert_array_equal(qstat.load(tmp_path / "model").predict(NEW), model.predict(NEW))


@pytest.mark.parametrize(
    ("name", "expected"), [("learned", [5.479682486, 21.220711161]), ("paper", [7.538271189, 14.04814728])]
)
def test_files_of_the_first_release_open(name, expected):
    loaded = qstat.load(Path(__file__).with_name(f"{name}-0.1.0.qstat"))
    np.testing.assert_allclose(loaded.predict(NEW), expected, rtol=1e-8)


def test_plots_show_the_fit(model):
    link, residuals, calibration = model.plot().axes
    np.testing.assert_array_equal(link.lines[1].get_ydata(), model.link_curve()["learned"])
    np.testing.assert_array_equal(residuals.lines[0].get_ydata(), model.residuals("pearson"))
    np.testing.assert_allclose(*calibration.lines[1].get_data(), rtol=0.1)
    assert len(model.plot("link").axes) == 1


def test_a_file_of_the_first_release_keeps_its_covariances():
    path = Path(__file__).with_name("learned-0.1.0.qstat")
    with zipfile.ZipFile(path) as archive:
        covariance = np.load(archive.open("arrays/7.npy"))
    loaded = qstat.load(path)
    np.testing.assert_allclose(loaded.cov_params(), covariance, rtol=1e-9, atol=1e-15)
    np.testing.assert_allclose(
        loaded.predict_interval(NEW)["std_error"], [0.1918374477, 0.3235183682], rtol=1e-8
    )


@pytest.mark.parametrize("penalty", [None, 0.001])
@pytest.mark.parametrize("n_levels", [3, 20])
@pytest.mark.parametrize("label", ["a first", "z last"])
def test_a_level_of_one_policy_does_not_give_its_row_away(label, n_levels, penalty, tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(400, 4)), columns=["u", "v", "w", "y"])
    table["g"] = [label, *(f"level {number}" for number in rng.integers(0, n_levels, 399))]
    table.loc[0, ["u", "v", "w"]] = secret = [2.5, -1.5, 1.0]
    model = QGLM.from_formula("y ~ u + v + w + g", table, "gaussian", penalty=penalty)
    model.save(tmp_path / "model")
    loaded = qstat.load(tmp_path / "model")

    def best_known_row(model):
        """A level's prediction is surest at the mean of its rows."""

        def variance(row):
            new = pd.DataFrame([row], columns=["u", "v", "w"]).assign(g=label)
            return model.predict_interval(new)["std_error"].iloc[0] ** 2

        points = np.vstack([np.zeros(3), np.eye(3), -np.eye(3)])
        middle, above, below = np.split(np.array([variance(point) for point in points]), [1, 4])
        return (below - above) / (2 * (above + below - 2 * middle))

    assert np.abs(best_known_row(model) - secret).max() < 1
    assert np.abs(best_known_row(loaded)).max() < 0.3
    pd.testing.assert_series_equal(loaded.params, model.params)
    np.testing.assert_allclose(loaded.bse, model.bse, rtol=0.02)
    np.testing.assert_allclose(loaded.predict(table), model.predict(table), atol=1e-12)
    errors = [each.predict_interval(table)["std_error"] for each in (loaded, model)]
    np.testing.assert_allclose(errors[0][1:], errors[1][1:], rtol=0.02 if penalty else 1e-9)
    assert errors[0][0] == pytest.approx(errors[1][0], rel=0.05)
