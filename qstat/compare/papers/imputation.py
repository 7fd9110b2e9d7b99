"""Table 1 of the imputation paper."""

import os
from itertools import product
from typing import Any

import pandas as pd

import qstat
from qstat.compare.encoding import MeanFill
from qstat.compare.methods import MASK_ALONE, MEAN_FILL, NO_IMPUTATION
from qstat.compare.papers.printed import HOLDOUTS, TABLE_1
from qstat.compare.papers.protocol import HIDING, NO_STAND_IN, Case, cases, physionet, spread, wins
from qstat.compare.papers.reproduction import QUICK, Reproduction
from qstat.datasets import synthetic

_FAMILIES = ("MICE", "MissForest")
_SAMPLERS = {"": "bootstrap", "DPP-": "dpp", "detDPP-": "deterministic", "uniform-": "uniform"}
_VITALS = ("HR", "Temp", "GCS", "Glucose", "NIDiasABP", "NISysABP", "NIMAP")
_FEATURES = [f"{vital}_{end}" for vital, end in product(_VITALS, ("lowest", "highest"))]
_QUICK_ROWS = 450


def _imputers(quick: bool) -> dict[str, tuple[Any, int]]:
    imputers = {}
    for family, kind in zip(_FAMILIES, (qstat.DPPMICE, qstat.DPPMissForest), strict=True):
        for prefix, sampler in _SAMPLERS.items():
            # Two seeds are enough to show that a deterministic method ignores its seed.
            n_runs = 2 if quick or sampler == "deterministic" else 10
            imputers[prefix + family] = kind.paper(sampler=sampler, max_iter=2 if quick else 10), n_runs
    return imputers


def _controls(case: Case) -> dict[str, str]:
    tables = {
        MEAN_FILL: MeanFill().fit_transform(case.holed),
        NO_IMPUTATION: case.holed,
        MASK_ALONE: case.holed.isna().astype(float),
    }
    scores = {name: f"{pd.Series(case.score(table)).mean():.4f}" for name, table in tables.items()}
    return case.describe("ours") | scores


def reproduce_imputation(
    data: str | os.PathLike[str] | None = None, *, quick: bool = False, progress: bool = True
) -> Reproduction:
    """`data` is the PhysioNet 2012 file that stands in for MIMIC-III."""
    tables = {"SYNTH": synthetic()} | ({} if data is None else {"MIMIC": physionet(data, _FEATURES)})
    if quick:
        tables = {name: table.head(_QUICK_ROWS) for name, table in tables.items()}
    rows, controls, means, distinct = [], [], {}, []
    for case in cases(tables):
        results = case.run(_imputers(quick), progress)
        controls.append(_controls(case))
        for holdout in HOLDOUTS:
            key = (case.data, case.missingness, holdout)
            runs = results[results["metric"] == holdout].groupby("method")["value"]
            means[key] = runs.mean()
            distinct += [runs.nunique()[f"detDPP-{family}"] for family in _FAMILIES]
            for source, figures in (("paper", TABLE_1[key]), ("ours", runs.agg(spread).to_dict())):
                rows.append(case.describe(source) | {"Set": holdout, "Source": source} | figures)
    ours, both = pd.DataFrame(means).T, pd.DataFrame(rows)
    findings = [
        wins(ours, TABLE_1, first + family, second + family)
        for family, second, first in product(_FAMILIES, ("", "uniform-"), ("DPP-", "detDPP-"))
    ]
    findings.append(
        f"The detDPP methods give one AUC for both seeds in {distinct.count(1)} of {len(distinct)} cases."
    )
    shown = {
        f"Table 1, {family}: AUC": both[
            ["Data", "Missing", "Set", "Source", *(p + family for p in _SAMPLERS)]
        ]
        for family in _FAMILIES
    }
    shown["Controls that the paper lacks: mean AUC of the three sets"] = pd.DataFrame(controls)
    notes = [
        HIDING,
        "MICE and MissForest are the same loop and ten trees on bootstrap rows. The uniform- columns take "
        "as many rows as the DPP does, at random.",
        NO_STAND_IN if data is None else f"PhysioNet 2012 stands in for MIMIC-III: {', '.join(_FEATURES)}.",
    ]
    return Reproduction("Imputation paper, Table 1", [QUICK] * quick + findings, shown, notes)
