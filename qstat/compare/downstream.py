"""How well XGBoost, at its defaults, predicts the outcome from a filled table."""

from typing import TypeAlias

import numpy as np
import pandas as pd
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.model_selection import KFold, StratifiedKFold

from qstat.arrays import Ints
from qstat.compare.data import is_category
from qstat.compare.encoding import Encoding
from qstat.errors import InputError, require

Fold: TypeAlias = tuple[Ints, Ints]  # Training rows, then held-out rows.


def make_folds(
    outcome: pd.Series, n_folds: int, seed: int | None, patients: Ints | None = None
) -> list[Fold]:
    """Shuffled and stratified folds, or with no seed the paper's consecutive ones. A patient's rows stay together."""
    require("xgboost", "compare")
    if outcome.nunique() < 2 or len(outcome) < 2 * n_folds:
        raise InputError(f"The target {outcome.name!r} needs two different values and {2 * n_folds} rows.")
    if patients is not None:
        return _patient_folds(outcome, n_folds, seed, patients)
    if not is_category(outcome):
        return list(KFold(n_folds, shuffle=seed is not None, random_state=seed).split(outcome))
    codes = outcome.cat.codes.to_numpy()
    if (rarest := np.bincount(codes).min()) < n_folds:
        raise InputError(
            f"The rarest class of {outcome.name!r} has {rarest} rows: too few for {n_folds} folds."
        )
    splitter = KFold(n_folds) if seed is None else StratifiedKFold(n_folds, shuffle=True, random_state=seed)
    folds = list(splitter.split(codes, codes))
    if any(len(np.unique(codes[held_out])) <= codes.max() for _, held_out in folds):
        raise InputError(f"A consecutive fold lacks a class of {outcome.name!r}. Shuffle the rows first.")
    return folds


def _patient_folds(outcome: pd.Series, n_folds: int, seed: int | None, patients: Ints) -> list[Fold]:
    """Patients are dealt to the folds in turn, in the order of the rarest class that each has."""
    if (n_patients := patients.max() + 1) < n_folds:
        raise InputError(f"The table has {n_patients} patients: too few for {n_folds} folds.")
    strata = np.zeros(n_patients, np.int64)
    if is_category(outcome):
        codes = outcome.cat.codes.to_numpy()
        np.maximum.at(strata, patients, np.argsort(np.argsort(-np.bincount(codes)))[codes])
    order = np.lexsort((np.random.default_rng(seed or 0).permutation(n_patients), strata))
    own = (np.argsort(order) % n_folds)[patients]
    if is_category(outcome) and not pd.crosstab(own, codes).to_numpy().all():
        raise InputError(f"The rarest class of {outcome.name!r} has too few patients for {n_folds} folds.")
    return [(np.flatnonzero(own != fold), np.flatnonzero(own == fold)) for fold in range(n_folds)]


def holdout_score(
    training: pd.DataFrame, held_out: pd.DataFrame, outcome: pd.Series, fold: Fold, n_jobs: int
) -> float:
    """AUC (each class against the rest, averaged), or R² for an outcome that is a number."""
    xgboost = require("xgboost", "compare")
    encoding = Encoding(training)
    # XGBoost works in single precision, and indicators make these far larger than the table.
    known, new = encoding.encode(training, np.float32), encoding.encode(held_out, np.float32)
    if not is_category(outcome):
        model = xgboost.XGBRegressor(n_jobs=n_jobs).fit(known, outcome.iloc[fold[0]])
        return float(r2_score(outcome.iloc[fold[1]], model.predict(new)))
    codes = outcome.cat.codes.to_numpy()
    chances = xgboost.XGBClassifier(n_jobs=n_jobs).fit(known, codes[fold[0]]).predict_proba(new)
    chances = chances[:, 1] if chances.shape[1] == 2 else chances
    return float(roc_auc_score(codes[fold[1]], chances, multi_class="ovr"))


def fold_scores(table: pd.DataFrame, outcome: pd.Series, folds: list[Fold], n_jobs: int) -> list[float]:
    return [holdout_score(table.iloc[fold[0]], table.iloc[fold[1]], outcome, fold, n_jobs) for fold in folds]
