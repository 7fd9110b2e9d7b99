"""Forests and imputers whose rows come from circuits."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.model_selection import KFold, cross_val_score
from xgboost import XGBClassifier

import qstat
from qstat.cli import main
from qstat.datasets import synthetic
from qstat.errors import InputError
from qstat.quantum import QuantumSampler


def with_blanks(n_rows, n_features):
    table = synthetic(n_rows, n_features)
    outcome = table.pop("outcome")
    return table.mask(np.random.default_rng(0).random(table.shape) < 0.2), outcome


def assert_filled(filled, holed):
    assert np.isfinite(np.asarray(filled)).all()
    assert (np.asarray(filled) == holed.to_numpy())[holed.notna()].all()


@pytest.mark.parametrize("method", ["detdpp-missforest", "dpp-missforest", "detdpp-mice", "dpp-mice"])
def test_every_method_runs_on_circuits(method):
    holed, _ = with_blanks(120, 4)
    sampler = QuantumSampler(deterministic=method.startswith("det"))
    assert_filled(qstat.impute(holed, method, sampler=sampler, random_state=0), holed)
    assert sampler.runs[0].circuits > 0


@pytest.mark.parametrize("name", ["DPPForestRegressor", "DPPForestClassifier"])
def test_cloned_forests_learn_from_rows_that_circuits_picked(name):
    X = np.random.default_rng(0).normal(size=(300, 3))
    y = (X[:, 0] > 0).astype(int)
    sampler = QuantumSampler()
    forest = clone(getattr(qstat, name)(sampler=sampler, random_state=0)).fit(X[:200], y[:200])
    assert forest.score(X[200:], y[200:]) > 0.7
    assert sampler.runs[0].circuits > 0


def test_the_papers_reduced_experiment_gives_one_result_with_and_without_noise():
    holed, outcome = with_blanks(100, 3)
    fills = []
    for backend in ("matchgate", "aer", "fake_hanoi"):
        sampler = QuantumSampler(backend, deterministic=True)
        imputer = qstat.DPPMissForest.paper(sampler=sampler, batch_size=7, n_estimators=2, max_iter=2)
        fills.append(np.asarray(imputer.fit_transform(holed)))
        assert sampler.runs[0].jobs <= 2 * 3 * 2
    assert sampler.runs[0].jobs > 0
    assert sampler.runs[0].kept_share < 0.95
    assert (fills[0] == fills[1]).all()
    assert (fills[0] == fills[2]).all()
    scores = cross_val_score(XGBClassifier(n_jobs=1), fills[2], outcome, cv=KFold(3), scoring="roc_auc")
    assert scores.mean() > 0.7


def test_an_imputation_on_150_qubits():
    table = synthetic(310, 15).drop(columns="outcome")
    table.iloc[:10, 0] = np.nan  # That leaves two batches of 150.
    sampler = QuantumSampler()
    assert_filled(qstat.DPPMissForest.paper(sampler=sampler, random_state=0).fit_transform(table), table)
    assert sampler.runs[0].circuits >= 2
    with pytest.raises(InputError, match="needs 150 qubits"):
        qstat.DPPMissForest.paper(sampler=QuantumSampler("fake_hanoi")).fit(table)
    with pytest.raises(InputError, match="cannot support a deterministic pick"):
        qstat.DPPMissForest.paper(sampler=QuantumSampler(deterministic=True)).fit(table)


def test_the_command_resumes_without_a_new_job(tmp_path, capsys):
    holed, _ = with_blanks(40, 3)
    holed.to_csv(tmp_path / "in.csv", index=False)
    told = []
    for name in ("first.csv", "second.csv"):
        files = [str(tmp_path / "in.csv"), "-o", str(tmp_path / name)]
        assert main(["impute", *files, "--backend", "aer", "--resume", str(tmp_path / "jobs")]) == 0
        told.append(capsys.readouterr().err)
    assert " sent" in told[0]
    assert " sent" not in told[1]
    assert " reused" in told[1]
    assert (tmp_path / "first.csv").read_bytes() == (tmp_path / "second.csv").read_bytes()
    assert pd.read_csv(tmp_path / "second.csv").notna().all(axis=None)
