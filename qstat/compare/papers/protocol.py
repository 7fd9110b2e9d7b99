"""The imputation paper's protocol: one mask, many seeds, and XGBoost on three consecutive folds."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import pandas as pd

from qstat.compare.data import like, prepare
from qstat.compare.downstream import fold_scores, make_folds
from qstat.compare.masking import hide_cells
from qstat.compare.methods import configured
from qstat.compare.papers.printed import HOLDOUTS
from qstat.compare.running import FAILED, Result, Trial, run_trials
from qstat.errors import InputError, QstatError

SHARE = 0.25
HIDING = (
    f"The paper gives no share of missing cells and no formula for them. We hide {SHARE:.0%} of each column. "
    "Its MNAR depends on the outcome, and is our mechanism 'label'."
)
NO_STAND_IN = "Only the synthetic table was run. For the clinical one, pass PhysioNet 2012 with --data."
_DEATH = "In-hospital_death"


def physionet(path: str | os.PathLike[str], features: Sequence[str]) -> pd.DataFrame:
    """Those columns and `outcome`, from a PhysioNet 2012 table with a row for each patient."""
    from qstat.tables.files import read_table

    table = read_table(path).frame.rename(columns=lambda name: str(name).lower())
    if absent := [name for name in (*features, _DEATH) if name.lower() not in table]:
        raise InputError(f"{path} is not the PhysioNet 2012 table: it has no column {', '.join(absent)}.")
    table = table.rename(columns={_DEATH.lower(): "outcome"}).dropna(subset="outcome")
    return table[[*(name.lower() for name in features), "outcome"]]


@dataclass(frozen=True)
class Case:
    """A table with its hidden cells. `data` and `missingness` are the paper's names."""

    data: str
    missingness: str
    holed: pd.DataFrame
    outcome: pd.Series

    def score(self, table: pd.DataFrame) -> dict[str, float]:
        folds = make_folds(self.outcome, len(HOLDOUTS), None)
        return dict(zip(HOLDOUTS, fold_scores(table, self.outcome, folds, 1), strict=True))

    def _run_once(self, imputer: Any, seed: int) -> Result:
        filled = configured(imputer, seed, 1, reseed=True).fit_transform(self.holed)
        return Result(self.score(like(filled, self.holed)))

    def run(self, imputers: Mapping[str, tuple[Any, int]], progress: bool) -> pd.DataFrame:
        """The tidy table of AUCs, from each imputer and its number of runs."""
        trials = [
            Trial(label, seed, partial(self._run_once, imputer, seed))
            for label, (imputer, n_runs) in imputers.items()
            for seed in range(n_runs)
        ]
        table, notes = run_trials(trials, len(trials), 1, progress, f"{self.data} {self.missingness}")
        if len(failed := table.loc[table["metric"] == FAILED, "method"]):
            raise QstatError(f"{failed.iloc[0]}: {notes[failed.iloc[0]]}")
        return table

    def describe(self, source: str) -> dict[str, str]:
        stand_in = self.data == "MIMIC" and source == "ours"
        return {"Data": "PhysioNet" if stand_in else self.data, "Missing": self.missingness}


def cases(tables: Mapping[str, pd.DataFrame]) -> Iterator[Case]:
    for name, table in tables.items():
        data = prepare(table, ["outcome"], None, None)
        outcome = data.aside["outcome"].rename("outcome")
        for missingness, mechanism in (("MCAR", "MCAR"), ("MNAR", "label")):
            yield Case(
                name, missingness, hide_cells(data.predictors, mechanism, SHARE, outcome, 0).table, outcome
            )


def spread(values: pd.Series) -> str:
    """As the paper writes it: with no SD if all runs agree."""
    return f"{values.mean():.4f}" + ("" if values.nunique() == 1 else f"±{values.std():.4f}")


def wins(ours: pd.DataFrame, printed: Mapping[Any, Mapping[str, str]], first: str, second: str) -> str:
    """How often `first` has the higher mean. `ours` has a row for each case, under the paper's keys."""
    difference = ours[first] - ours[second]
    sentence = (
        f"{first} is above {second} in {(difference > 0).sum()} of {len(ours)} cases, "
        f"by {difference.mean():+.4f} on average"
    )
    rows = [printed[case] for case in ours.index]
    if second not in rows[0]:
        return f"{sentence}."
    means = [[float(row[name].partition("±")[0]) for name in (first, second)] for row in rows]
    theirs = pd.Series([one - other for one, other in means])
    return f"{sentence} (paper: {(theirs > 0).sum()} of {len(rows)}, {theirs.mean():+.4f})."
