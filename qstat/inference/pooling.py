"""Rubin's rules, with the small-sample degrees of freedom of Barnard and Rubin (1999) and Reiter (2007)."""

import re
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from qstat.arrays import Floats
from qstat.errors import InputError, unknown

_LEVEL = r"\[.*?\](?=:|$)"


def pool(
    fits: Iterable[Any],
    variances: Any = None,
    *,
    df_complete: float | None = None,
    confidence: float = 0.95,
    allow_identical: bool = False,
) -> pd.DataFrame:
    """Pool one analysis over the imputations: a row a term, as `mice::pool` gives.

    Parameters
    ----------
    fits : fitted statsmodels results, one an imputation; or estimates of shape (m,) or (m, terms)
    variances : the squared standard errors of plain estimates, in the same shape
    df_complete : the degrees of freedom had there been no blank
        By default a model's residual ones, events less terms for Cox, clusters less one for cluster-robust
        errors, and infinite for plain estimates.
    allow_identical : accept models that are all the same, as when none of their variables had a blank
    """
    if not 0 < confidence < 1:
        raise InputError(f"confidence must lie between 0 and 1, not {confidence!r}.")
    if variances is None:
        terms, estimates, covariances, df_model = _from_models(fits, allow_identical)
        variances = np.diagonal(covariances, axis1=1, axis2=2)
    else:
        (terms, estimates, variances), df_model = _from_numbers(fits, variances), np.inf
    _check_finite(terms, estimates, variances)
    m, complete = len(estimates), _complete_df(df_complete, df_model)
    estimate, within = estimates.mean(axis=0), variances.mean(axis=0)
    added = (1 + 1 / m) * estimates.var(axis=0, ddof=1)
    total = within + added
    share = added / total
    observed = np.inf if np.isinf(complete) else (1 - share) * complete * (complete + 1) / (complete + 3)
    with np.errstate(divide="ignore"):
        df = 1 / (share**2 / (m - 1) + 1 / observed)
    error = np.sqrt(total)
    reach = special.stdtrit(df, (1 + confidence) / 2) * error
    columns = {
        "estimate": estimate,
        "std_error": error,
        "df": df,
        "ci_low": estimate - reach,
        "ci_high": estimate + reach,
        "p_value": 2 * special.stdtr(df, -np.abs(estimate) / error),
        "fmi": share + (1 - share) * 2 / (df + 3),
    }
    return pd.DataFrame(columns, pd.Index(terms, name="term", tupleize_cols=False))


def pool_wald(
    fits: Iterable[Any],
    terms: Iterable[Hashable],
    *,
    df_complete: float | None = None,
    allow_identical: bool = False,
) -> pd.Series:
    """The pooled test that all `terms` are zero, as `mice::D1`: statistic (F), df1, df2, p_value and riv.

    A factor's name, such as "stage", stands for all of its terms "stage[T.II]", "stage[T.III]", ….
    """
    names, estimates, covariances, df_model = _from_models(fits, allow_identical)
    _check_finite(names, estimates, np.diagonal(covariances, axis1=1, axis2=2))
    chosen = sorted(
        {j for term in ([terms] if isinstance(terms, str) else terms) for j in _find(term, names)}
    )
    if not chosen:
        raise InputError("Name at least one term to test.")
    m, k = len(estimates), len(chosen)
    estimates, within = estimates[:, chosen], covariances.mean(axis=0)[np.ix_(chosen, chosen)]
    between, mean = np.atleast_2d(np.cov(estimates, rowvar=False)), estimates.mean(axis=0)
    errors = np.sqrt(np.diag(within))
    if np.linalg.matrix_rank(within / np.outer(errors, errors), tol=1e-10, hermitian=True) < k:
        raise InputError(
            "These terms cannot be tested together: they are collinear, or outnumber the clusters."
        )
    riv = (1 + 1 / m) * np.trace(np.linalg.solve(within, between)) / k
    statistic = mean @ np.linalg.solve(within, mean) / (k * (1 + riv))
    df2 = _wald_df(k, m, riv, _complete_df(df_complete, df_model))
    p_value = special.chdtrc(k, k * statistic) if np.isinf(df2) else special.fdtrc(k, df2, statistic)
    return pd.Series({"statistic": statistic, "df1": k, "df2": df2, "p_value": p_value, "riv": riv})


def _find(term: Hashable, names: list[Any]) -> list[int]:
    if term in names:
        return [names.index(term)]
    found = [j for j, name in enumerate(names) if _variables(name) == _variables(term)]
    if found and not re.search(_LEVEL, str(term)):  # A misspelt level must not stand for the whole factor.
        return found
    raise unknown("term", term, names)


def _variables(name: Hashable) -> set[str]:
    """{"stage", "age"} for "C(stage, Treatment('I'))[T.II]:age"."""
    parts = re.sub(_LEVEL, "", str(name)).split(":")
    return {re.sub(r"^C\(([^,()]*)(,.*)?\)$", r"\1", part) for part in parts}


def _wald_df(k: int, m: int, riv: float, complete: float) -> float:
    t = k * (m - 1)
    if t <= 4:
        raise InputError(f"A test of {k} term(s) needs at least {4 // k + 2} imputations, not {m}.")
    a = riv * t / (t - 2)
    if np.isinf(complete):
        return 4 + (t - 4) * (1 + 1 / a) ** 2 if a else np.inf
    adjusted = complete * (complete + 1) / (complete + 3)
    c1, c2 = adjusted - 2 * (1 + a), adjusted - 4 * (1 + a)
    if c2 <= 0:
        raise InputError(f"{complete:g} complete-data degrees of freedom are too few for the pooled test.")
    series = c1 / (1 + a) ** 2 + (8 * c1 / c2 + 4) / (1 + a) + 4 / c1 + 16 * c1 / c2**2 + 8 / c2
    return 4 + c2 / (1 + a**2 * series / (t - 4))


def _complete_df(given: float | None, default: float) -> float:
    if given is not None and not given > 0:
        raise InputError(f"df_complete must be positive, not {given!r}.")
    return float(max(default, 1) if given is None else given)


def _check_several(m: int) -> None:
    if m < 2:
        raise InputError(f"Pooling needs results from at least 2 imputations, not {m}.")


def _check_finite(terms: list[Any], estimates: Floats, variances: Floats) -> None:
    for imputation, term in np.argwhere(~(np.isfinite(estimates) & np.isfinite(variances) & (variances > 0))):
        raise InputError(
            f"Term {terms[term]!r} in imputation {imputation + 1} has "
            f"estimate {estimates[imputation, term]:g} "
            f"and variance {variances[imputation, term]:g}. Both must be finite, and the variance positive."
        )


def _from_numbers(estimates: Any, variances: Any) -> tuple[list[Any], Floats, Floats]:
    try:
        first, second = pd.DataFrame(estimates, dtype=float), pd.DataFrame(variances, dtype=float)
    except (TypeError, ValueError):
        raise InputError(
            "Estimates and variances must be numbers of shape (imputations,) or (imputations, terms). "
            "Of a covariance matrix, give the diagonal."
        ) from None
    if first.shape != second.shape:
        raise InputError(f"The estimates have shape {first.shape}, but the variances {second.shape}.")
    _check_several(len(first))
    if set(first.columns) == set(second.columns):
        second = second[first.columns]
    elif set(first.columns) & set(second.columns):
        raise InputError(f"The estimates have terms {list(first)}, but the variances {list(second)}.")
    return first.columns.tolist(), first.to_numpy(float), second.to_numpy(float)


def _terms(fit: Any) -> list[Any]:
    if not (hasattr(fit, "params") and hasattr(fit, "cov_params")) or np.ndim(fit.params) != 1:
        raise InputError(
            f"Cannot pool a {type(fit).__name__}. Give fitted statsmodels results with one row of "
            "coefficients, or estimates and their variances."
        )
    if isinstance(fit.params, pd.Series):
        return fit.params.index.tolist()
    names = getattr(getattr(fit, "model", None), "exog_names", None) or []
    return list(names if len(names) == len(fit.params) else range(len(fit.params)))


def _from_models(fits: Iterable[Any], allow_identical: bool) -> tuple[list[Any], Floats, Floats, float]:
    models: list[Any] = [fits] if hasattr(fits, "params") else list(fits)
    _check_several(len(models))
    terms = _terms(models[0])
    for number, model in enumerate(models, 1):
        if _terms(model) != terms:
            raise InputError(f"Model {number} has terms {_terms(model)}, but model 1 has {terms}.")
    estimates = np.array([model.params for model in models], dtype=float)
    if not allow_identical and (estimates == estimates[0]).all():
        raise InputError(
            f"All {len(models)} models are identical. Copies of one fill hide the uncertainty of the "
            "fills, so pooled intervals would be too narrow: use the tables of `multiple_impute`. "
            "If no variable of this model had a blank, any one fit is already right, "
            "and allow_identical=True pools them."
        )
    covariances = np.array([model.cov_params() for model in models], dtype=float)
    return terms, estimates, covariances, _model_df(models[0], len(terms))


def _model_df(fit: Any, n_terms: int) -> float:
    # Cluster-robust errors rest on the clusters, however many rows those have.
    if n_clusters := getattr(getattr(fit, "result_", None), "n_clusters", 0):
        return n_clusters - 1
    if (df := getattr(fit, "df_resid_inference", None)) is not None:
        return df
    events = getattr(getattr(fit, "model", None), "status", None)
    return getattr(fit, "df_resid", np.inf) if events is None else np.sum(events) - n_terms
