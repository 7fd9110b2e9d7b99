"""Skips for tests that need R, and a mixed table with awkward names."""

import numpy as np
import pandas as pd
import pytest

import rbridge


def need_r(*packages):
    try:
        found = rbridge.versions(*packages)
    except rbridge.RMissingError:
        pytest.skip("needs R and rpy2: run `make test` with micromamba, mamba or conda on PATH")
    for name, version in found.items():
        if version is None:
            pytest.skip(f"needs the R package {name}")


def awkward_table(n_rows=120, blanks=0.0):
    """Predictors and a count. Eighths cross a CSV file exactly."""
    rng = np.random.default_rng(0)
    age, dose = rng.integers(20, 90, n_rows), rng.integers(0, 80, n_rows) / 8
    ward = rng.choice(["NA", 'a"); quit() #', "é ü"], n_rows)
    table = pd.DataFrame(
        {
            "age (years)": pd.array(age, dtype="Int64"),
            "`); stop('injected'); (`": dose,
            "y": ward,
            "if": pd.array(rng.random(n_rows) < 0.5, dtype="boolean"),
            7: pd.Categorical(rng.choice(["low", "high"], n_rows), ["low", "high"], ordered=True),
        }
    )
    count = rng.poisson(np.exp(age / 60 + dose / 10 + (ward == "NA") / 2))
    return table.mask(rng.random(table.shape) < blanks), count
