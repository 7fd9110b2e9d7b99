"""Table 6 of the imputation paper: the same imputer on quantum circuits."""

import os
from typing import Any

import pandas as pd

import qstat
from qstat.compare.papers.printed import TABLE_6, TABLE_6_METHODS, TREES_BY_BATCH_SIZE
from qstat.compare.papers.protocol import HIDING, NO_STAND_IN, cases, physionet, spread, wins
from qstat.compare.papers.reproduction import QUICK, Reproduction
from qstat.datasets import synthetic
from qstat.errors import check_count, require

# Like the paper's three, these are seldom blank and predict the outcome.
_FEATURES = ("GCS_last", "BUN_last", "Age")
_CLASSICAL, _SIMULATOR, _NOISY = TABLE_6_METHODS


def reproduce_quantum(
    data: str | os.PathLike[str] | None = None,
    *,
    quick: bool = False,
    backend: Any = "fake_hanoi",
    noisy_runs: int | None = None,
    progress: bool = True,
) -> Reproduction:
    """`backend` takes the hardware's place; the default is a noise model of the paper's device.

    `noisy_runs` is how often each case runs on it: by default ten as in the paper, or once if `quick`.
    """
    require("qiskit", "quantum")
    from qstat.quantum import QuantumSampler

    noisy_runs = check_count("noisy_runs", (1 if quick else 10) if noisy_runs is None else noisy_runs, 0)
    tables = {"SYNTH": synthetic(100, 3)}
    if data is not None:
        tables["MIMIC"] = physionet(data, _FEATURES).dropna().head(200)
    samplers: dict[str, tuple[Any, int]] = {
        _CLASSICAL: ("bootstrap", 2 if quick else 10),
        _SIMULATOR: (QuantumSampler(deterministic=True, verbose=False), 1),
        # Only a real device has a cost to announce.
        _NOISY: (
            QuantumSampler(
                backend, deterministic=True, rule="frequent", verbose=str(backend).startswith("ibm_")
            ),
            noisy_runs,
        ),
    }
    rows, means = [], {}
    for case in cases(tables):
        for batch_size, n_trees in list(TREES_BY_BATCH_SIZE.items())[: 1 if quick else None]:
            settings = {"batch_size": batch_size, "n_estimators": n_trees, "max_iter": 1 if quick else 10}
            imputers = {
                label: (qstat.DPPMissForest.paper(sampler=sampler, **settings), n_runs)
                for label, (sampler, n_runs) in samplers.items()
            }
            runs = (
                case.run(imputers, progress).groupby(["method", "repeat"])["value"].mean().groupby("method")
            )
            key = (case.data, case.missingness, batch_size)
            means[key] = runs.mean()
            for source, figures in (("paper", TABLE_6[key]), ("ours", runs.agg(spread).to_dict())):
                rows.append(
                    case.describe(source)
                    | {"Batch": batch_size, "Trees": n_trees, "Source": source}
                    | figures
                )
    ours = pd.DataFrame(means).T
    pairs = [(_SIMULATOR, _CLASSICAL), *([(_NOISY, _CLASSICAL), (_SIMULATOR, _NOISY)] if noisy_runs else [])]
    notes = [
        HIDING,
        f"The paper's noisy column is from the device ibm_hanoi. Ours is {noisy_runs} run(s) on "
        f"{getattr(backend, 'name', backend)}, taking the most frequent of 1,000 shots as the paper does. "
        "The simulator column takes the most probable subset.",
        "Our circuits are Givens rotations, which need fewer gates than the paper's Clifford loaders.",
        "Each AUC is the mean of three consecutive folds.",
        NO_STAND_IN
        if data is None
        else f"200 rows of PhysioNet 2012 stand in for MIMIC-III: {', '.join(_FEATURES)}.",
    ]
    findings = [QUICK] * quick + [wins(ours, TABLE_6, *pair) for pair in pairs]
    return Reproduction("Imputation paper, Table 6", findings, {"Table 6: AUC": pd.DataFrame(rows)}, notes)
