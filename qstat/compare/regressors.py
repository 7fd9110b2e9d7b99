"""Regression models side by side, over repeated splits of the user's own table."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from functools import partial
from time import perf_counter
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.metrics import mean_tweedie_deviance
from sklearn.utils.validation import has_fit_parameter

from qstat.arrays import Floats, Seed
from qstat.compare.comparison import Comparison
from qstat.compare.data import Names, OutputError, check_share, is_category, prepare, rows_lacking
from qstat.compare.encoding import Encoding, takes_tables, typical_values
from qstat.compare.methods import (
    POWERS,
    Methods,
    configured,
    is_from_r,
    regressor_catalogue,
    resolve,
    warm_up,
)
from qstat.compare.running import Result, Trial, run_trials, seeds, versions
from qstat.errors import InputError, check_count, unknown
from qstat.kernels import thread_count

MEAN_MODEL = "mean"
_FEWEST_ROWS, _REHEARSAL_ROWS = 10, 200
# A deviance needs predictions above zero, which a linear model need not give.
_FLOOR = 0.01


class MeanModel(BaseEstimator):
    def fit(
        self, X: Any, y: Floats, exposure: Floats | None = None, sample_weight: Floats | None = None
    ) -> Self:
        units = 1 if exposure is None else np.average(exposure, weights=sample_weight)
        self.rate_ = np.average(y, weights=sample_weight) / units
        return self

    def predict(self, X: Any, exposure: Floats | None = None) -> Floats:
        return self.rate_ * (np.ones(len(X)) if exposure is None else exposure)


@dataclass(frozen=True)
class _Rows:
    predictors: pd.DataFrame
    outcome: Floats
    exposure: pd.Series | None
    weights: Floats | None

    def __getitem__(self, rows: Any) -> "_Rows":
        exposure = None if self.exposure is None else self.exposure.iloc[rows]
        weights = None if self.weights is None else self.weights[rows]
        return _Rows(self.predictors.iloc[rows], self.outcome[rows], exposure, weights)

    def precisions(self, power: float) -> Floats:
        """The weights that make a model of the outcome one of its rate, weighted by exposure."""
        weights = np.ones(len(self.outcome)) if self.weights is None else self.weights
        return weights if self.exposure is None else weights * self.exposure.to_numpy() ** (power - 1)


def _predict(model: Any, training: _Rows, held_out: _Rows) -> tuple[Floats, float]:
    """The predictions for the held-out rows, and the seconds that fitting and predicting took."""
    typical = {name: value for name, value in typical_values(training.predictors).items() if pd.notna(value)}
    tables: list[Any] = [rows.predictors[list(typical)].fillna(typical) for rows in (training, held_out)]
    for name, column in tables[0].items():
        if is_category(column):  # A level that no training row has is as unknown as a blank.
            new = tables[1][name]
            tables[1][name] = new.where(new.isin(column.unique()), typical[name])
    extras: list[dict[str, Any]] = [{}, {}]
    for table, extra, rows in zip(tables, extras, (training, held_out), strict=True):
        if rows.exposure is not None and has_fit_parameter(model, "exposure"):
            extra["exposure"] = rows.exposure.to_numpy()
        elif rows.exposure is not None:
            table[rows.exposure.name] = np.log(rows.exposure)
    if training.weights is not None and has_fit_parameter(model, "sample_weight"):
        extras[0]["sample_weight"] = training.weights
    if is_from_r(model) and hasattr(model, "power"):  # R's glm has only an offset for the exposure.
        extras[0]["sample_weight"] = training.precisions(model.power)
    if not takes_tables(model):
        tables = list(map(Encoding(tables[0]).encode, tables))
    started = perf_counter()
    model.fit(tables[0], training.outcome.copy(), **extras[0])
    predicted = model.predict(tables[1], **extras[1])
    return np.asarray(predicted, dtype=float).ravel(), perf_counter() - started


def _run(method: Any, training: _Rows, held_out: _Rows, power: float, seed: int, n_jobs: int) -> Result:
    few = training[:_REHEARSAL_ROWS]
    warm_up(method, lambda: _predict(configured(method, seed, n_jobs), few, few))
    model = configured(method, seed, n_jobs)
    predicted, seconds = _predict(model, training, held_out)
    if len(predicted) != len(held_out.outcome):
        raise OutputError(f"It gave {len(predicted):,} predictions for {len(held_out.outcome):,} rows.")
    if not np.isfinite(predicted).all():
        raise OutputError("Some of its predictions are not finite.")
    errors = held_out.outcome - predicted
    mse, mae = (float(np.average(loss, weights=held_out.weights)) for loss in (errors**2, np.abs(errors)))
    result = Result({"mse": mse, "mae": mae, "time": seconds})
    if power:
        floor = _FLOOR * (training.outcome.mean() or held_out.outcome.mean())
        positive = np.where(predicted > 0, predicted, floor)
        precisions = held_out.precisions(power)
        deviance = mean_tweedie_deviance(held_out.outcome, positive, sample_weight=precisions, power=power)
        result.scores["deviance"] = deviance * precisions.sum() / held_out.precisions(1).sum()
    if training.weights is not None and not has_fit_parameter(model, "sample_weight"):
        result.notes.append("It takes no weights, so it is fitted without them and scored with them.")
    if hasattr(model, "engine_"):
        result.notes.append(f"Engine: {model.engine_}.")
    return result


def _numbers(column: pd.Series, name: Hashable) -> pd.Series:
    try:
        return column.astype(object).astype(float).rename(name)
    except (TypeError, ValueError):
        raise InputError(f"Column {name!r} must hold numbers.") from None


def _family(outcome: pd.Series, family: str) -> str:
    if family == "auto":
        if outcome.min() < 0:
            return "gaussian"
        return "poisson" if (outcome % 1 == 0).all() else "gamma" if outcome.min() > 0 else "tweedie"
    if family not in POWERS:
        raise unknown("family", family, ["auto", *POWERS])
    if family != "gaussian":
        _refuse_low(outcome, allow_zero=family != "gamma", user=f"the {family} family")
    return family


def _refuse_low(column: pd.Series, *, allow_zero: bool, user: str) -> None:
    fits = column >= 0 if allow_zero else column > 0
    if not fits.all():
        needed = "of 0 or more" if allow_zero else "above 0"
        raise InputError(
            f"Row {fits.idxmin() + 1} of {column.name!r} is not a number {needed}, as {user} needs."
        )


def compare_regressors(
    table: Any,
    target: Hashable,
    *,
    methods: Methods = None,
    family: str = "auto",
    exposure: Hashable | None = None,
    sample_weight: Hashable | None = None,
    n_repeats: int = 10,
    test_share: float = 0.3,
    exclude: Names = None,
    categorical: Names = None,
    random_state: Seed = 0,
    n_jobs: int | None = 1,
    progress: bool = True,
) -> Comparison:
    """Fit each model on part of the rows and score it on the rest, over repeated random splits.

    Parameters
    ----------
    table : DataFrame or array
    target : column name
        The outcome. Rows where it is blank are left out.
    methods : list or dict, optional
        Names or scikit-learn regressors, in a list or a dict by label. By default QGLM and R's models.
        The first is the reference for differences. The mean model is always added.
    family : {"auto", "poisson", "tweedie", "gamma", "gaussian"}, default "auto"
        For the named models and the deviance. "auto" chooses from the target's values.
    exposure : column name, optional
        Time at risk. A model whose `fit` has no `exposure` gets its logarithm as a predictor.
    sample_weight : column name, optional
        Weights for every score, and for each model whose `fit` takes them.
    n_repeats : int, default 10
        Random splits.
    test_share : float, default 0.3
        The share of the rows that each split holds out.
    exclude, categorical : list of column names, optional
        Columns to leave out, and columns of numbers that are categories.
    random_state : int, default 0
    n_jobs : int, default 1
        The threads that each method gets.
    progress : bool, default True
        Show a progress bar.

    Returns
    -------
    Comparison
        For counts and costs it leads with the deviance, and otherwise with the squared error.

    Examples
    --------
    >>> import qstat
    >>> policies = qstat.datasets.policies(1000)[["age", "area", "years", "claims"]]
    >>> options = {"methods": ["QGLM"], "exposure": "years", "n_repeats": 2, "progress": False}
    >>> qstat.compare_regressors(policies, "claims", **options).metrics
    ['deviance', 'mse', 'mae', 'time']
    """
    n_repeats, threads = check_count("n_repeats", n_repeats), thread_count(n_jobs)
    check_share("test_share", test_share)
    if target is None or target in (exposure, sample_weight):
        raise InputError(
            "Name a target: the column to predict, which cannot be the exposure or the weight too."
        )
    data = prepare(table, list(dict.fromkeys([target, exposure, sample_weight])), exclude, categorical)
    outcome = _numbers(data.aside[target], target).dropna()
    if len(outcome) < _FEWEST_ROWS or outcome.nunique() < 2:
        raise InputError(f"The target {target!r} needs {_FEWEST_ROWS} rows and two different values.")
    family = _family(outcome, family)

    def positive(name: Hashable, role: str) -> pd.Series:
        values = _numbers(data.aside[name], name)[outcome.index]
        _refuse_low(values, allow_zero=False, user=role)
        return values

    exposures = None if exposure is None else positive(exposure, "an exposure")
    weights = None if sample_weight is None else positive(sample_weight, "a weight").to_numpy()
    rows = _Rows(data.predictors.loc[outcome.index], outcome.to_numpy(), exposures, weights)
    catalogue = regressor_catalogue(family, exposure=exposure is not None)
    chosen = resolve(methods, catalogue, list(catalogue))
    chosen.setdefault(MEAN_MODEL, MeanModel())
    n_test = min(max(1, round(test_share * len(outcome))), len(outcome) - 2)

    def trials() -> Iterator[Trial]:
        for number, seed in enumerate(seeds(random_state, n_repeats), start=1):
            order = np.random.default_rng(seed).permutation(len(outcome))
            split = rows[order[n_test:]], rows[order[:n_test]]
            for label, method in chosen.items():
                yield Trial(label, number, partial(_run, method, *split, POWERS[family], seed, threads))

    results, notes = run_trials(trials(), n_repeats * len(chosen), threads, progress, private=data.columns)
    settings = data.describe() | {
        "Target": f"{target}, {family} family{rows_lacking(data.aside[target])}",
        "Exposure": "none" if exposure is None else str(exposure),
        "Weights": "none" if sample_weight is None else str(sample_weight),
        "Blank predictors and unseen levels": "filled with the training rows' mean or most common level",
        "Repeats": f"{n_repeats} random splits, each holding out {n_test:,} rows",
        "Seed": str(random_state),
        "Threads": str(threads),
    }
    return Comparison(
        "regressors", results, notes, settings, versions(chosen), n_test / (len(outcome) - n_test)
    )
