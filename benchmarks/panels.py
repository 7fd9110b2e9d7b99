"""Real blanks, which come in panels: the error that is reported, the spread of draws, and what a saved file holds."""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import qstat
from benchmarks.common import parser_for, run_parts
from benchmarks.tables import SOURCES, read
from qstat.compare import hide

_KINDS = {"MissForest": qstat.DPPMissForest, "MICE": qstat.DPPMICE}


def reported_error(options: argparse.Namespace) -> pd.DataFrame:
    """Reported less measured error, for numbers with 100 or more blanks, on cells hidden in the table's own patterns"""
    rows = {}
    for name in ("physionet", "nhanes", "pbc", "credit"):
        table = read(SOURCES[name], options.data)
        masks = [
            hide(table, "pattern", 0.15, random_state=seed) for seed in range(4 if len(table) > 1000 else 20)
        ]
        numbers = masks[0].truth.select_dtypes("float")
        columns = numbers.columns[numbers.isna().sum() >= 100]
        for label, kind in _KINDS.items():
            model, squares, spreads, reported = (
                kind(random_state=0, n_jobs=options.threads, progress=False),
                0,
                0,
                [],
            )
            for holed, truth, cells in masks:
                true = truth.where(cells)[columns]
                squares += ((model.fit_transform(holed)[columns] - true) ** 2).sum()
                spreads += ((holed[columns].mean() - true) ** 2).sum()
                reported.append(model.oob_errors_["oob_error"][columns])
            gaps = pd.concat(reported, axis=1).mean(axis=1) - np.sqrt(squares / spreads)
            rows[name, label] = {
                "within 0.1": f"{(gaps.abs() <= 0.1).sum()} of {len(gaps)}",
                "mean": gaps.mean(),
                "furthest": f"{gaps[gaps.abs().idxmax()]:.2f}, {gaps.abs().idxmax()}",
            }
    return pd.DataFrame(rows).T.rename_axis(["table", "method"])


def physionet(options: argparse.Namespace) -> pd.DataFrame:
    """PhysioNet's first 2,000 rows, where the first and last cholesterol are always blank together"""
    table = read(SOURCES["physionet"], options.data)[:2000]
    observed, bilirubin = table["Cholesterol_first"].dropna(), table["Bilirubin_first"]
    draws = pd.concat(
        [t[observed.name] for t in qstat.multiple_impute(table, 20, random_state=0, progress=False)], axis=1
    )
    pooled = qstat.pool(draws.mean().to_numpy()[:, None], draws.var().to_numpy()[:, None] / len(table))
    fills, errors = (
        qstat.impute(table, progress=False),
        qstat.DPPMissForest(progress=False).fit(table).oob_errors_,
    )
    at_minimum = fills[bilirubin.name] == bilirubin.min()
    figures = {
        "SD of cholesterol": (draws.drop(observed.index).std().mean(), observed.std()),
        "Standard error of its mean": (pooled["std_error"].item(), observed.sem()),
        "Its reported error": (errors.loc[observed.name, "oob_error"], np.nan),
        "Bilirubin at its minimum, %": tuple(100 * at_minimum.groupby(bilirubin.notna()).mean()),
    }
    return pd.DataFrame(figures, ["filled", "observed"]).T.rename_axis("figure")


def saved(options: argparse.Namespace) -> pd.DataFrame:
    """A saved model's size, and how many points more often it hits a training patient's value than a stranger's"""
    rows = {}
    for name in ("pbc", "nhanes", "physionet"):
        table = read(SOURCES[name], options.data).sample(frac=1, random_state=0, ignore_index=True)
        half = len(table) // 2
        for label, kind in _KINDS.items():
            model = kind(random_state=0, n_jobs=options.threads, progress=False)
            with TemporaryDirectory() as folder:
                model.fit(table).save(path := Path(folder, "model"))
                row = {"MB": path.stat().st_size / 1e6}
            model.fit(table[:half])
            tried, gaps = table.iloc[max(0, half - 1000) : half + 1000], {"numbers": [], "categories": []}
            for column, truth in list(tried.items())[:: 1 + table.shape[1] // 30]:
                fills = model.transform(tried.assign(**{column: truth.where(truth.isna())}))[column]
                if is_number := truth.dtype.kind == "f":
                    fills = fills.round(next((d for d in range(6) if truth.round(d).equals(truth)), 6))
                hits = (fills == truth)[truth.notna()]
                gap = hits[hits.index < half].mean() - hits[hits.index >= half].mean()
                gaps["numbers" if is_number else "categories"].append(100 * gap)
            rows[name, label] = row | {role: np.mean(own) for role, own in gaps.items()}
    return pd.DataFrame(rows).T.rename_axis(["table", "method"])


if __name__ == "__main__":
    run_parts(parser_for(__doc__), [reported_error, physionet, saved])
