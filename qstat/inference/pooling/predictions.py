"""Pooled predictions of the mean outcome. They are pooled on the link's scale, where they are nearest to normal."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from qstat.arrays import Floats
from qstat.errors import InputError
from qstat.inference.pooling.estimates import Estimates, classes
from qstat.inference.pooling.fits import listed, read_fits
from qstat.inference.pooling.rules import complete_df, rubin

_LINEAR = {"RegressionModel", "RLM", "MixedLM"}
_COUNTS = {"Poisson", "NegativeBinomial", "NegativeBinomialP", "GeneralizedPoisson"}
_SEVERAL_OUTCOMES = {"NominalGEE", "OrdinalGEE"}


@dataclass(frozen=True)
class _Predictions:
    """On the link's scale, with the way back to the mean."""

    values: Floats
    variances: Floats
    inverse: Callable[[Floats], Floats]
    slope: Callable[[Floats], Floats]
    positive: bool  # whether the link's scale ends at 0


def pool_predictions(
    fits: Iterable[Any],
    new_rows: Any,
    *,
    exposure: Any = None,
    offset: Any = None,
    df_complete: float | None = None,
    confidence: float = 0.95,
    allow_identical: bool = False,
) -> pd.DataFrame:
    """Predict the mean outcome of new rows from the fits of all imputations.

    Parameters
    ----------
    fits : iterable of fitted models
        QGLMs, or statsmodels' linear, mixed, generalised linear, GEE, binary or count models. A mixed model
        predicts from its fixed effects.
    new_rows : table, or sequence of m DataFrames
        Rows without blanks, or one filled copy of them for each fit.
    exposure, offset : number or one number a row, optional
        With no exposure, a rate is per unit.
    df_complete : float, optional
        As for `pool`. By default the least of the model's terms'.
    confidence : float, default 0.95
        The level of the intervals, which are for the mean and not for one patient's outcome.
    allow_identical : bool, default False
        As for `pool`.

    Returns
    -------
    DataFrame
        A row for each new row, on the outcome's scale: estimate, std_error, df, ci_low, ci_high, fmi.

    Examples
    --------
    >>> import qstat
    >>> table = qstat.datasets.clinic(150)[["age", "bmi", "died"]]
    >>> filled = qstat.multiple_impute(table, m=5, random_state=0)
    >>> fits = [qstat.QGLM.from_formula("died ~ age + bmi", t, "binomial", learn_link=False) for t in filled]
    >>> risks = qstat.pool_predictions(fits, pd.DataFrame({"age": [50, 80], "bmi": 27}))
    >>> bool(risks["ci_low"].min() > 0 and risks["ci_high"].max() < 1)
    True
    """
    models = listed(fits)
    is_imputed = isinstance(new_rows, Sequence) and len(new_rows) > 0 and hasattr(new_rows[0], "columns")
    tables = list(new_rows) if is_imputed else [new_rows] * len(models)
    if len(tables) != len(models) or len({np.shape(table) for table in tables}) > 1:
        raise InputError(f"new_rows must be one table, or {len(models)} of one shape: one for each fit.")
    read = read_fits(models, allow_identical)
    each = [
        _from_qglm(fit, rows, exposure, offset)
        if classes(fit, "qstat")
        else _from_statsmodels(fit, estimates, rows, exposure, offset)
        for fit, estimates, rows in zip(models, read, tables, strict=True)
    ]
    values, variances = np.array([p.values for p in each]), np.array([p.variances for p in each])
    for number, row in np.argwhere(~np.isfinite(values + variances)):
        raise InputError(
            f"Model {number + 1} has no prediction for new row {row + 1}. If that row has a blank, impute the "
            "new rows too, and give one filled table for each fit."
        )
    table = rubin(values, variances, complete_df(df_complete, float(np.min(read[0].df))), confidence)
    link, centre, ends = each[0], table["estimate"].to_numpy(), table[["ci_low", "ci_high"]].to_numpy()
    with np.errstate(divide="ignore"):
        low, high = np.sort(link.inverse(np.maximum(ends, 0) if link.positive else ends), axis=1).T
    error = np.abs(link.slope(centre)) * table["std_error"]
    table = table.assign(estimate=link.inverse(centre), std_error=error, ci_low=low, ci_high=high)
    table = table.drop(columns="p_value")
    return table.set_axis(tables[0].index) if isinstance(tables[0], pd.DataFrame) else table


def _from_qglm(fit: Any, rows: Any, exposure: Any, offset: Any) -> _Predictions:
    from qstat.glm.links import LINKS  # Loads scikit-learn, which the other models do without.

    table, link = fit.predict_interval(rows, exposure, offset=offset), LINKS[fit.result_.link]
    return _Predictions(
        table["link"].to_numpy(),
        table["link_std_error"].to_numpy() ** 2,
        link.inverse,
        lambda eta: link.derivative(eta, link.inverse(eta)),
        link.positive,
    )


def _from_statsmodels(fit: Any, estimates: Estimates, rows: Any, exposure: Any, offset: Any) -> _Predictions:
    model: Any = getattr(fit, "model", None)
    kinds = classes(model, "statsmodels")
    if not kinds & {*_LINEAR, *_COUNTS, "GLM", "Logit", "Probit"} or kinds & _SEVERAL_OUTCOMES:
        raise InputError(
            f"Cannot pool the predictions of a {type(model if kinds else fit).__name__}: it gives no single "
            "mean with a standard error. Pool its coefficients, or give `pool` your own predictions and variances."
        )
    from statsmodels.genmod.families import links

    if kinds & _LINEAR:
        link = links.Identity()
    else:
        link = links.Log() if kinds & _COUNTS else model.family.link if "GLM" in kinds else model.link
    design = _design(model, rows, {} if kinds & _LINEAR else {"which": "linear"})
    if offset is None and np.any(getattr(model, "offset", None)):
        raise InputError("These models were fitted with an offset. Give the new rows' as `offset`.")
    if exposure is not None and estimates.scale != "log":
        raise InputError(f"An exposure needs the log link, not the {estimates.scale} link.")
    n_rows, k = design.shape
    size = _each_row("exposure", exposure, 1, n_rows)
    if not (size > 0).all():
        raise InputError(f"The exposure of new row {np.argmin(size > 0) + 1} is not positive.")
    return _Predictions(
        design @ estimates.values[:k] + _each_row("offset", offset, 0, n_rows) + np.log(size),
        np.sum(design @ estimates.covariance[:k, :k] * design, axis=1),
        link.inverse,
        link.inverse_deriv,
        getattr(link, "power", 1) != 1,
    )


def _design(model: Any, rows: Any, options: dict[str, str]) -> Floats:
    """The new rows as the model codes them: its linear predictions when each coefficient in turn is 1."""
    from statsmodels.base.model import Results

    k = model.exog.shape[1]
    try:
        if isinstance(rows, pd.DataFrame) and isinstance(model.data.orig_exog, pd.DataFrame):
            # Without a formula, statsmodels would take the columns by position.
            rows = rows if getattr(model, "formula", None) else rows[model.data.orig_exog.columns]
        return np.asarray(Results(model, np.eye(k)).predict(rows, **options), dtype=float).reshape(-1, k)
    except Exception as error:  # Each formula engine raises errors of its own.
        raise InputError(f"The new rows do not fit the model: {error.__cause__ or error}") from error


def _each_row(name: str, given: Any, default: float, n_rows: int) -> Floats:
    try:
        return np.broadcast_to(np.asarray(default if given is None else given, dtype=float), n_rows)
    except ValueError:
        raise InputError(f"{name} must be one number, or one for each of the {n_rows} new rows.") from None
