"""The pooled test of several terms, with the small-sample degrees of freedom of Reiter (2007)."""

import re
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from qstat.errors import InputError, unknown
from qstat.inference.pooling.estimates import Estimates
from qstat.inference.pooling.fits import read_fits
from qstat.inference.pooling.rules import check_finite, complete_df

_LEVEL = r"\[.*?\](?=:|$)"


def pool_wald(
    fits: Iterable[Any],
    terms: Iterable[Hashable],
    *,
    df_complete: float | None = None,
    allow_identical: bool = False,
) -> pd.Series:
    """Test that several terms are all zero, as `mice::D1` does.

    Parameters
    ----------
    fits : iterable of fitted models
        As for `pool`.
    terms : str or iterable of str
        A factor's name, such as "stage", stands for all of its terms "stage[T.II]", "stage[T.III]", ….
        In a model of several equations, a bare name stands for that term in each.
    df_complete : float, optional
        As for `pool`. By default the least of the tested terms'.
    allow_identical : bool, default False
        As for `pool`.

    Returns
    -------
    Series
        statistic (F), df1, df2, p_value, and riv, the relative increase in variance that the blanks cause.

    Examples
    --------
    >>> import qstat
    >>> table = qstat.datasets.clinic(150)[["age", "bmi", "stage"]]
    >>> filled = qstat.multiple_impute(table, m=5, random_state=0)
    >>> fits = [qstat.QGLM.from_formula("bmi ~ age + stage", t, "gaussian", learn_link=False) for t in filled]
    >>> qstat.pool_wald(fits, "stage").index.tolist()
    ['statistic', 'df1', 'df2', 'p_value', 'riv']
    """
    each = read_fits(fits, allow_identical)
    first = each[0]
    chosen = sorted(
        {j for term in ([terms] if isinstance(terms, str) else terms) for j in _find(term, first)}
    )
    if not chosen:
        raise InputError("Name at least one term to test.")
    m, k = len(each), len(chosen)
    estimates = np.array([fit.values[chosen] for fit in each])
    covariances = np.array([fit.covariance[np.ix_(chosen, chosen)] for fit in each])
    check_finite([first.names[j] for j in chosen], estimates, np.diagonal(covariances, axis1=1, axis2=2))
    within = covariances.mean(axis=0)
    if np.isnan(within).any():
        raise InputError(
            "These fits report robust standard errors but no robust covariances, which a test of several "
            "terms needs. statsmodels' PHReg gives them, with fit(groups=...)."
        )
    between, mean = np.atleast_2d(np.cov(estimates, rowvar=False)), estimates.mean(axis=0)
    errors = np.sqrt(np.diag(within))
    if np.linalg.matrix_rank(within / np.outer(errors, errors), tol=1e-10, hermitian=True) < k:
        raise InputError(
            "These terms cannot be tested together: they are collinear, or outnumber the clusters."
        )
    riv = (1 + 1 / m) * np.trace(np.linalg.solve(within, between)) / k
    statistic = mean @ np.linalg.solve(within, mean) / (k * (1 + riv))
    df2 = _wald_df(
        k, m, riv, float(complete_df(df_complete, np.broadcast_to(first.df, len(first.terms))[chosen]).min())
    )
    p_value = special.chdtrc(k, k * statistic) if np.isinf(df2) else special.fdtrc(k, df2, statistic)
    return pd.Series({"statistic": statistic, "df1": k, "df2": df2, "p_value": p_value, "riv": riv})


def _find(term: Hashable, fit: Estimates) -> list[int]:
    names = fit.names
    if term in names:
        return [names.index(term)]
    if term in fit.terms:
        return [j for j, name in enumerate(fit.terms) if name == term]
    found = [j for j, name in enumerate(fit.terms) if _variables(name) == _variables(term)]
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
