"""Imputers side by side, on cells hidden from the user's own table."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from functools import partial
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import qstat
from qstat.arrays import Ints, Seed
from qstat.compare import scores
from qstat.compare.comparison import Comparison
from qstat.compare.data import Names, is_category, like, prepare, rows_lacking
from qstat.compare.downstream import Fold, fold_scores, holdout_score, make_folds
from qstat.compare.encoding import EncodedImputer, MeanFill, takes_tables, typical_values
from qstat.compare.masking import Hidden, default_mechanism, describe_hiding, hide_cells, mechanism_named
from qstat.compare.methods import (
    DEFAULT_IMPUTERS,
    MASK_ALONE,
    MEAN_FILL,
    NO_IMPUTATION,
    UNIFORM,
    Methods,
    configured,
    imputer_catalogue,
    resolve,
    warm_up,
)
from qstat.compare.running import Result, Trial, run_trials, seeds, versions
from qstat.compare.visits import Long, as_independent
from qstat.errors import InputError, check_count, unknown
from qstat.kernels import thread_count

PROTOCOLS = {
    "folds": "each imputer is fitted inside the folds, and its fills are scored on their training rows",
    "whole": "each imputer fills the whole table",
    "paper": "each imputer fills the whole table, which is then cut into consecutive folds",
}
_REHEARSAL_ROWS, _REHEARSAL_COLUMNS = 200, 4
_SINGLE_PRECISION = 1e-5
_LEVEL, _INTERVAL_RUNS, _RUN_ROWS = 0.9, 12, 50


class Filled(NamedTuple):
    table: pd.DataFrame
    seconds: float
    imputer: Any  # As fitted.


def _fill(method: Any, table: pd.DataFrame, seed: int, n_jobs: int, *, reseed: bool = False) -> Filled:
    imputer = configured(method, seed, n_jobs, reseed=reseed)
    if hasattr(imputer, "fit_transform") and not takes_tables(imputer):
        imputer = EncodedImputer(imputer)
    run, given = getattr(imputer, "fit_transform", imputer), table.copy()
    started = perf_counter()
    filled = run(given)
    seconds = perf_counter() - started
    return Filled(like(filled, table), seconds, imputer)


def _warm_up(method: Any, table: pd.DataFrame, n_jobs: int) -> None:
    kinds = (table.head(_REHEARSAL_ROWS).select_dtypes(kind) for kind in ("float", "category"))
    corner = pd.concat(
        [kind.dropna(axis=1, how="all").iloc[:, :_REHEARSAL_COLUMNS] for kind in kinds], axis=1
    )
    warm_up(method, lambda: _fill(method, corner, 0, n_jobs))


def timed_fill(method: Any, table: pd.DataFrame, *, random_state: int = 0, n_jobs: int | None = 1) -> Filled:
    """One run of one imputer on the `table` of `hide`, set up and timed as in `compare_imputers`."""
    _warm_up(method, table, thread_count(n_jobs))
    return _fill(method, table, random_state, thread_count(n_jobs))


@dataclass(frozen=True)
class _Repeat:
    hidden: Hidden
    outcome: pd.Series | None
    folds: list[Fold]
    inside_folds: bool
    rerun: bool
    seed: int
    n_jobs: int

    def run(self, label: str, method: Any) -> Result:
        holed = self.hidden.table
        if method is None:
            return Result(self._downstream(holed if label == NO_IMPUTATION else holed.isna().astype(float)))
        _warm_up(method, holed, self.n_jobs)
        if self.inside_folds:
            return self._in_folds(method)
        filled, result = self._fit(method, self.hidden, self.rerun)
        result.scores |= self._downstream(filled.table)
        return result

    def _downstream(self, table: pd.DataFrame) -> dict[str, float]:
        if self.outcome is None:
            return {}
        return {self._metric: float(np.mean(fold_scores(table, self.outcome, self.folds, self.n_jobs)))}

    @property
    def _metric(self) -> str:
        return "auc" if is_category(self.outcome) else "r2"

    def _in_folds(self, method: Any) -> Result:
        holed, notes, by_fold = self.hidden.table, [], []
        whole = None
        if not (hasattr(method, "transform") and getattr(method, "keep_models", True)):
            whole = _fill(method, holed, self.seed, self.n_jobs).table
            notes.append("Cannot fill new rows, so its held-out rows come from filling the whole table.")
        for number, fold in enumerate(self.folds):
            filled, result = self._fit(method, self._rows(fold[0]), self.rerun and number == 0)
            held_out = (holed if whole is None else whole).iloc[fold[1]][filled.table.columns]
            if whole is None:
                held_out = like(filled.imputer.transform(held_out.copy()), held_out)
            result.scores[self._metric] = holdout_score(
                filled.table, held_out, self.outcome, fold, self.n_jobs
            )
            by_fold.append(result.scores)
            notes += result.notes
        return Result(pd.DataFrame(by_fold).mean().to_dict(), notes)

    def _rows(self, rows: Ints) -> Hidden:
        """Those rows, without any column that is wholly blank in them."""
        kept = self.hidden.table.iloc[rows].notna().any().to_numpy()
        table, truth = (frame.iloc[rows, kept] for frame in self.hidden[:2])
        return Hidden(table, truth, self.hidden.cells[rows][:, kept])

    def _fit(self, method: Any, hidden: Hidden, rerun: bool) -> tuple[Filled, Result]:
        filled, result = _fill(method, hidden.table, self.seed, self.n_jobs), Result()
        if left := int((filled.table.isna().to_numpy() & hidden.cells).sum()):
            result.notes.append(f"Left blank, and scored as mean fill: {left:,} hidden cells.")
        if _changes_observed(filled.table, hidden.table):
            result.notes.append("Changed observed cells: check that it keeps the rows, columns and units.")
        fills = _fills_only(filled.table, hidden)
        result.scores = {
            "rmse": scores.rmse(hidden.truth, fills, hidden.cells),
            "wrong_categories": scores.wrong_categories(hidden.truth, fills, hidden.cells),
            "energy_distance": scores.energy_distance(hidden.truth, fills, hidden.cells),
            "time": filled.seconds,
        }
        result.scores |= _interval_scores(filled.imputer, hidden)
        if rerun:
            again = _fill(method, hidden.table, self.seed + 1, self.n_jobs, reseed=True).table
            result.scores["variation"] = _variation(hidden, fills, _fills_only(again, hidden))
        return filled, result


def _interval_scores(imputer: Any, hidden: Hidden) -> dict[str, float]:
    """Of a method that has `predict_interval`. Mean fill, and any cell left blank, has its column's quantiles."""
    # Runs of rows, which keep patients together, from all over the table.
    runs = np.arange(len(hidden.cells)) // _RUN_ROWS
    rows = np.flatnonzero(runs % (runs[-1] // _INTERVAL_RUNS + 1) == 0)
    given = hidden.table.iloc[rows]
    if isinstance(imputer, MeanFill):
        own = [given, given]
    elif hasattr(imputer, "predict_interval") and hasattr(imputer, "predict_proba"):
        own = [like(end, given) for end in imputer.predict_interval(given.copy(), _LEVEL)]
    else:
        return {}
    low, high = scores.or_own_quantiles(own, hidden.table, _LEVEL)
    cells = scores.interval_scores(hidden.truth.iloc[rows], low, high, hidden.cells[rows], _LEVEL)
    return {"interval_score": cells["score"].mean(), "coverage_gap": abs(cells["covers"].mean() - _LEVEL)}


def _changes_observed(filled: pd.DataFrame, given: pd.DataFrame) -> bool:
    def moved(new: pd.Series, old: pd.Series) -> pd.Series:
        if is_category(old):
            return (new != old) & old.notna()
        return (new - old).abs() > _SINGLE_PRECISION * old.abs().max()

    return any(moved(filled[name], column).any() for name, column in given.items())


def _fills_only(filled: pd.DataFrame, hidden: Hidden) -> pd.DataFrame:
    """The truth with the method's values in the hidden cells."""
    return hidden.truth.mask(hidden.cells, filled.fillna(typical_values(hidden.table)))


def _variation(hidden: Hidden, first: pd.DataFrame, second: pd.DataFrame) -> float:
    """The SD of a fill over seeds, in column SDs; with no numbers, the share of categories that changed."""
    numbers = hidden.truth.select_dtypes("float").columns
    moved = hidden.truth[numbers] + (first[numbers] - second[numbers])
    spread = scores.rmse(hidden.truth[numbers], moved, hidden.cells[:, hidden.truth.columns.isin(numbers)])
    return scores.wrong_categories(first, second, hidden.cells) if np.isnan(spread) else spread / 2**0.5


def compare_imputers(
    table: Any,
    target: Hashable | None = None,
    *,
    methods: Methods = None,
    mechanism: str | None = None,
    share: float = 0.2,
    protocol: str = "folds",
    n_repeats: int = 5,
    n_folds: int = 3,
    exclude: Names = None,
    categorical: Names = None,
    clusters: Any = "auto",
    time: Hashable | None = None,
    random_state: Seed = 0,
    n_jobs: int | None = 1,
    progress: bool = True,
) -> Comparison:
    """Hide observed cells, let each method fill them, and score the fills.

    Parameters
    ----------
    table : DataFrame or array
    target : column name, optional
        The outcome for a downstream XGBoost model. No imputer sees it. Rows without it are dropped.
    methods : list, or dict by label, optional
        Names, scikit-learn imputers or functions from table to table. The first is the reference for
        differences. The controls are always added.
    mechanism : str, optional
        How cells are hidden; see `qstat.compare.hide`. By default "pattern" if the table has enough blanks to
        copy, and otherwise "MCAR". Each repeat hides new cells.
    share : float
        How much to hide.
    protocol : {"folds", "whole", "paper"}
        Whether imputers are fitted inside the folds. Without a target there are no folds, and it is "whole".
    n_repeats, n_folds : int
    exclude, categorical : list of column names, optional
        As in `impute`.
    clusters, time : column names, optional
        As in `impute`. In a long table the folds go by patient, and carrying forward and interpolating join the
        controls. Inside folds, our imputers use only a patient's earlier visits.
    random_state : int or generator
    n_jobs : int
        The threads that each method gets.
    progress : bool

    Returns
    -------
    Comparison
        A table of scores, with its summary, plot and page.

    Examples
    --------
    >>> comparison = qstat.compare_imputers(qstat.datasets.clinic(), methods=["detdpp-missforest"], n_repeats=2)
    >>> "rmse" in set(comparison.table["metric"])
    True
    """
    if protocol not in PROTOCOLS:
        raise unknown("protocol", protocol, PROTOCOLS)
    protocol = "whole" if target is None else protocol
    n_repeats, n_folds = check_count("n_repeats", n_repeats), check_count("n_folds", n_folds, 2)
    threads = thread_count(n_jobs)
    chosen = resolve(methods, imputer_catalogue(new_rows=protocol == "folds"), DEFAULT_IMPUTERS)
    for label, method in chosen.items():
        if not (hasattr(method, "fit_transform") or callable(method)):
            raise InputError(f"Method {label!r} is neither a function nor has it `fit_transform`.")
    if UNIFORM not in chosen:
        chosen[UNIFORM] = qstat.DPPMissForest(sampler="uniform")
    chosen.setdefault(MEAN_FILL, MeanFill())
    exclude = [exclude] if isinstance(exclude, str | int) else [] if exclude is None else list(exclude)
    long = Long.find(table, clusters, time, exclude, categorical)
    data = prepare(table, [target], [*exclude, long.patient] if long else exclude, categorical)
    settings, truth, outcome = data.describe(), data.predictors, data.aside.get(target)
    if outcome is not None:
        chosen = {**chosen, NO_IMPUTATION: None, MASK_ALONE: None}
        settings["Target"] = f"{target}, kept from the imputers; {n_folds} folds{rows_lacking(outcome)}"
        known = outcome.notna()
        truth, outcome = truth[known].dropna(axis=1, how="all"), outcome[known].rename(target)
    if long:
        long, settings["Rows"] = long.take(truth.index.to_numpy()), long.description
        chosen = long.with_controls(chosen, lookahead=protocol != "folds")
    elif clusters is False:
        chosen = as_independent(chosen)
    patients = long.visits.patients if long else None
    hiding = default_mechanism(truth) if mechanism is None else mechanism_named(mechanism)

    def trials() -> Iterator[Trial]:
        for number, seed in enumerate(seeds(random_state, n_repeats), start=1):
            hidden = hide_cells(truth.reset_index(drop=True), hiding, share, outcome, seed, long)
            folds = (
                []
                if outcome is None
                else make_folds(outcome, n_folds, None if protocol == "paper" else seed, patients)
            )
            repeat = _Repeat(
                hidden, outcome, folds, protocol == "folds", number == 1 < n_repeats, seed, threads
            )
            for label, method in chosen.items():
                yield Trial(label, number, partial(repeat.run, label, method))

    results, notes = run_trials(trials(), n_repeats * len(chosen), threads, progress, private=data.columns)
    settings |= {
        "Hidden cells": describe_hiding(hiding, share),
        "Protocol": f"{protocol} ({PROTOCOLS[protocol]})",
        "Repeats": str(n_repeats),
        "Seed": str(random_state),
        "Threads": str(threads),
    }
    libraries = () if target is None else ("xgboost", "xgboost-cpu")
    return Comparison("imputers", results, notes, settings, versions(chosen, *libraries))
