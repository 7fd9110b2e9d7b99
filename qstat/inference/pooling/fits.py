"""The fits of all imputations, read and checked against each other."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from qstat.errors import InputError
from qstat.inference.pooling import from_statsmodels
from qstat.inference.pooling.estimates import Estimates, classes, not_known
from qstat.inference.pooling.rules import check_several


def listed(fits: Any) -> list[Any]:
    return list(fits) if isinstance(fits, Iterable) else [fits]


def read_fits(fits: Iterable[Any], allow_identical: bool) -> list[Estimates]:
    models = listed(fits)
    check_several(len(models))
    each = [_read(model) for model in models]
    first = each[0]
    for number, other in enumerate(each, 1):
        if (terms := [*other.names, *other.components]) != (expected := [*first.names, *first.components]):
            raise InputError(f"Model {number} has terms {terms}, but model 1 has {expected}.")
        if other.scale != first.scale:
            raise InputError(
                f"Model {number} is on the {other.scale} scale, but model 1 on the {first.scale}."
            )
    if not allow_identical and all(np.array_equal(e.values, first.values, equal_nan=True) for e in each):
        raise InputError(
            f"All {len(models)} models are identical. Copies of one fill hide the uncertainty of the "
            "fills, so pooled intervals would be too narrow: use the tables of `multiple_impute`. "
            "If no variable of this model had a blank, any one fit is already right, "
            "and allow_identical=True pools them."
        )
    return each


def _read(fit: Any) -> Estimates:
    if "QGLM" in classes(fit, "qstat") and hasattr(fit, "result_"):
        result = fit.result_
        df = result.n_clusters - 1 if result.n_clusters else result.df_residual
        parts = list(result.names), result.coefficients, result.covariance, df, result.link
        return Estimates(*parts, learned_link=result.link_kept)
    if classes(fit, "lifelines"):
        return _from_lifelines(fit)
    return from_statsmodels.read(fit)


def _from_lifelines(fit: Any) -> Estimates:
    kinds = classes(fit, "lifelines")
    is_cox = bool(kinds & {"CoxPHFitter", "CoxTimeVaryingFitter"})
    if not ((is_cox or "ParametricRegressionFitter" in kinds) and hasattr(fit, "params_")):
        raise not_known(fit)
    index, is_clustered = fit.params_.index, bool(getattr(fit, "cluster_col", None))
    covariance = np.asarray(fit.variance_matrix_, dtype=float)
    if fit.robust or is_clustered:  # That matrix stays model-based: only the standard errors are robust.
        covariance = np.where(np.eye(len(index)), fit.standard_errors_.to_numpy() ** 2, np.nan)
    size = int(np.count_nonzero(fit.event_observed)) if is_cox else len(fit.event_observed)
    return Estimates(
        index.get_level_values(-1).tolist(),
        fit.params_.to_numpy(),
        covariance,
        np.nan if is_clustered else size - len(index),
        "log",
        index.get_level_values(0).tolist() if index.nlevels > 1 else None,
    )
