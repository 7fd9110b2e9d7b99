import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from qstat.compare import energy_distance, hide, rmse, wrong_categories
from qstat.compare.encoding import Encoding
from qstat.compare.scores import interval_scores
from qstat.errors import InputError
from tests.compare.tables import patients

TRUTH = pd.DataFrame({"a": [0, 0, 4, 4], "b": [10.0, 30, 10, 30], "c": list("xyxy"), "same": 0.1})
FILLED = pd.DataFrame({"a": [2, 0, 4, 99], "b": [10.0, 0, 10, 30], "c": list("yyxx"), "same": 0.1})
HIDDEN = np.array([[1, 0, 1, 1], [0, 1, 1, 0], [0, 0, 1, 0], [0, 0, 0, 0]], dtype=bool)


def test_scores_by_hand():
    assert rmse(TRUTH, FILLED, HIDDEN) == pytest.approx(np.sqrt((1**2 + 3**2) / 2))
    assert wrong_categories(TRUTH, FILLED, HIDDEN) == pytest.approx(1 / 3)
    assert np.isnan(wrong_categories(TRUTH[["a"]], FILLED[["a"]], HIDDEN[:, :1]))


def test_a_blank_fill_is_not_passed_over():
    with pytest.raises(InputError, match="'b' are blank"):
        rmse(TRUTH, FILLED.assign(b=np.nan), HIDDEN)


def test_energy_distance_matches_scipy_in_one_dimension():
    truth, filled = np.random.default_rng(0).normal([[[0]], [[1]]], 2, size=(2, 200, 1))
    expected = stats.energy_distance(truth.ravel(), filled.ravel()) ** 2 / truth.std()
    assert energy_distance(truth, filled, np.ones((200, 1))) == pytest.approx(expected)


def test_energy_distance_sees_a_broken_correlation():
    values = np.random.default_rng(0).normal(size=400)
    truth, hidden = np.column_stack([values, values]), np.tile([False, True], (400, 1))
    assert energy_distance(truth, truth[::-1], hidden) == pytest.approx(0, abs=1e-6)
    assert energy_distance(truth, np.column_stack([values, values[::-1]]), hidden) > 0.05


def test_the_encoding_goes_there_and_back():
    holed = hide(patients(), random_state=0).table
    encoding = Encoding(holed)
    pd.testing.assert_frame_equal(encoding.decode(encoding.encode(holed)), holed)


def test_many_levels_are_encoded_without_a_second_copy():
    table = pd.DataFrame({"code": pd.Categorical(np.arange(5000) % 400), "age": np.arange(5000.0)})
    table.loc[0, "code"] = np.nan
    tracemalloc.start()
    matrix = Encoding(table).encode(table, np.float32)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.3 * 4 * matrix.size
    np.testing.assert_array_equal(matrix[1:, :400], pd.get_dummies(table["code"])[1:])
    assert np.isnan(matrix[0, :400]).all()


def test_the_interval_score_by_hand():
    truth = pd.DataFrame({"x": [-2.0, 2.0, -2.0, 2.0], "label": list("abab")})
    low, high = truth.assign(x=[-3.0, -1.0, 0.0, 0.0]), truth.assign(x=[1.0, 1.0, 0.0, 0.0])
    cells = interval_scores(truth, low, high, [[True, True], [True, False], *[[False, False]] * 2], 0.9)
    assert cells["covers"].tolist() == [True, False]
    assert cells["score"].tolist() == pytest.approx([4 / 2, (2 + 20 * 1) / 2])
