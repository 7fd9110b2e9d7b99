import re
import tomllib
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import qstat
from qstat.from_r import call
from qstat.from_r.values import fills_of, frame_of, options_of
from qstat.imputation.fills import Fills
from qstat.tables import Schema
from qstat.tables.column import picked

ROOT = Path(__file__).parents[2]


def coded(matrix, kinds, labels):
    matrix = np.asfortranarray(matrix, dtype=float)
    matrix.flags.writeable = False  # As reticulate hands it over.
    return {"matrix": matrix, "names": list("abcd")[: len(kinds)], "kinds": kinds, "labels": labels}


def test_r_asks_for_the_libraries_and_has_the_version_of_the_manifest():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    source = (ROOT / "R/needs.R").read_text()
    asked = {
        name: re.findall(r'"(.*?)"', needs) for name, needs in re.findall(r"(\w+) = c\((.*?)\)", source, re.S)
    }
    listed = project["optional-dependencies"] | {"core": project["dependencies"]}
    assert asked == {
        name: [need for need in listed[name] if not need.startswith("qstatkit")]
        for name in ("core", "quantum", "report", "compare", "r")
    }
    assert f'python = "{project["requires-python"]}"' in source
    assert f"\nVersion: {project['version']}\n" in (ROOT / "DESCRIPTION").read_text()


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.integers(0, 10**6), st.floats(0, 0.6))
def test_fills_are_exactly_the_cells_that_were_blank(seed, share):
    rng = np.random.default_rng(seed)
    truth = rng.integers(0, 2, (12, 4))
    kinds, labels = ["number", "boolean", "ordered", "text"], [None, None, ["z", "y"], ["q", "p"]]
    holed = coded(np.where(rng.random(truth.shape) < share, np.nan, truth), kinds, labels)
    rebuilt, whole = holed["matrix"].copy(), frame_of(coded(truth, kinds, labels))
    schema, cells = Schema.infer(whole), np.isnan(rebuilt)
    true_fills = Fills.of(schema, cells, [picked(schema.encode(whole), cells)])
    for fill in fills_of(true_fills, frame_of(holed)):
        column, rows, values = fill["column"] - 1, fill["rows"] - 1, fill["values"]
        assert fill["kind"] == kinds[column] and np.isnan(rebuilt[rows, column]).all()
        if labels[column]:
            values = [labels[column].index(fill["labels"][code - 1]) for code in values]
        rebuilt[rows, column] = values
    np.testing.assert_array_equal(rebuilt, truth)


def test_r_numbers_become_counts_and_open_ends():
    options = options_of({"max_iter": 5.0, "n_jobs": None, "bounds": {"a": [0.5, np.nan]}})
    assert options == {"max_iter": 5, "bounds": {"a": [0.5, None]}}
    assert type(options["max_iter"]) is int


def test_errors_and_warnings_come_back_as_text_every_time():
    table = coded([[1, 0], [2, np.nan], [np.nan, 0], [5, 0]], ["number", "other"], [None, None])
    for _ in range(2):
        reply = call("imputing.impute", {"table": table, "options": {}})
        assert [fill["rows"].tolist() for fill in reply["value"]] == [[3]]
        assert "1 in 'b' (its values are neither numbers nor labels)" in reply["warnings"][0]
    reply = call("imputing.impute", {"table": table, "options": {"method": "x"}})
    assert reply["error"].startswith("Unknown method 'x'") and "value" not in reply


@pytest.mark.parametrize("options", [None, {"n_steps": 2, "n_components": None}])
def test_a_saved_glm_of_either_kind_predicts_as_in_python(tmp_path, options):
    rng = np.random.default_rng(0)
    table = coded(rng.normal(size=(60, 2)), ["number"] * 2, [None] * 2)
    model = qstat.QGLM() if options is None else qstat.QGLM.paper(random_state=0, **options)
    model.fit(frame_of(table), rng.poisson(3, 60)).save(tmp_path / "model")
    loaded = call("loading.load", {"path": str(tmp_path / "model")})["value"]
    arguments = {"saved": loaded["fields"]["saved"], "table": table}
    if loaded["class"] == "qglm":
        means = call("regression.predict", arguments | {"options": {}})["value"]["mean"]
    else:
        means = call("regression.predict_circuit", arguments)["value"]
    np.testing.assert_array_equal(means, model.predict(frame_of(table)))
