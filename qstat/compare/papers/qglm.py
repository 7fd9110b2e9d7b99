"""Tables 2 and 3 of the QGLM paper."""

import os
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

import qstat
from qstat.compare.comparison import Comparison
from qstat.compare.papers.printed import TABLE_2, TABLE_3
from qstat.compare.papers.reproduction import QUICK, Reproduction
from qstat.compare.regressors import MEAN_MODEL, compare_regressors
from qstat.datasets.glm import forest_fires, overdispersed
from qstat.glm.paper import tsne_components

_QUICK_ROWS = 200


def _models(quick: bool) -> dict[str, Any]:
    import rbridge

    return {
        "QGLM": qstat.QGLM.paper(),
        "Random Forest": rbridge.Ranger(num_trees=50) if quick else rbridge.Ranger(),
        "BART": rbridge.BART(ntree=20, ndpost=100) if quick else rbridge.BART(),
        "Boosted Regression": rbridge.MBoost(mstop=50, folds=3) if quick else rbridge.MBoost(),
        "DGLARS": rbridge.DGLARS(),
        "HLASSO": rbridge.Lasso2(),
        "GLM": rbridge.PoissonGLM(),
        "QGLM without an intercept": qstat.QGLM.paper(intercept=False),
        "Default QGLM": qstat.QGLM("quasipoisson"),
    }


def _compare(table: pd.DataFrame, n_splits: int, quick: bool, progress: bool) -> Comparison:
    """The mean squared error as it is with the outcome scaled to [−3, 3]."""
    result = compare_regressors(table, "y", methods=_models(quick), n_repeats=n_splits, progress=progress)
    scores = result.table[result.table["metric"].isin(["mse", "failed"])].replace(
        {"method": {MEAN_MODEL: "Mean"}}
    )
    return replace(result, table=scores.assign(value=scores["value"] * (6 / np.ptp(table["y"])) ** 2))


def _beside(result: Comparison, printed: dict[str, str]) -> pd.DataFrame:
    rows = []
    for row in result.summary().itertuples():
        cells = {"Model": row.method, "Paper": printed.get(row.method)}
        if row.metric == "mse":
            cells["Ours"] = f"{row.mean:.3f}±{row.sd:.3f}"
        if pd.notna(row.ci_low):
            cells["Minus QGLM (95% interval)"] = (
                f"{row.difference:+.4f} ({row.ci_low:+.4f} to {row.ci_high:+.4f})"
            )
        rows.append(cells | {"Verdict": row.verdict})
    return pd.DataFrame(rows, columns=["Model", "Paper", "Ours", "Minus QGLM (95% interval)", "Verdict"])


def reproduce_qglm(
    data: str | os.PathLike[str] | None = None, *, quick: bool = False, progress: bool = True
) -> Reproduction:
    """`data` is UCI's Forest Fires file."""
    n_splits = 2 if quick else 10
    studies = {"Table 2, simulation": (overdispersed(_QUICK_ROWS if quick else 1000), TABLE_2)}
    notes = [
        f"The paper uses one 70/30 split. Ours are the mean±SD of {n_splits}.",
        "The paper gives no coefficients for its simulation, and the scaled error depends on them and on the "
        "largest outcome. Compare the order of the models, not the size of the figures.",
        "QGLM is the paper's circuit and training with a Kerr gate, plus an intercept that the paper lacks.",
    ]
    if data is None:
        notes.append("Only the simulation was run. For Table 3, pass UCI's Forest Fires file with --data.")
    else:
        fires = forest_fires(data).iloc[:: 3 if quick else 1]
        embedded = pd.DataFrame(tsne_components(fires.drop(columns="area"), random_state=0)).add_prefix("x")
        studies["Table 3, Forest Fires"] = (embedded.assign(y=fires["area"].to_numpy()), TABLE_3)
    findings, tables = [QUICK] * quick, {}
    for name, (table, printed) in studies.items():
        result = _compare(table, n_splits, quick, progress)
        findings.append(f"{name}. {result.finding}")
        tables[f"{name}: scaled mean squared error"] = _beside(result, printed)
        notes += [f"{method}: {note}" for method, note in result.notes.items()]
    return Reproduction("QGLM paper, Tables 2 and 3", findings, tables, list(dict.fromkeys(notes)))
