"""Rubin's rules, with the small-sample degrees of freedom of Barnard and Rubin (1999)."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from qstat.arrays import Floats
from qstat.errors import InputError


def rubin(estimates: Floats, variances: Floats, complete: Floats, confidence: float) -> pd.DataFrame:
    """From arrays of shape (imputations, terms), and each term's complete-data degrees of freedom."""
    if not 0 < confidence < 1:
        raise InputError(f"confidence must lie between 0 and 1, not {confidence!r}.")
    m, estimate = len(estimates), estimates.mean(axis=0)
    added = (1 + 1 / m) * estimates.var(axis=0, ddof=1)
    total = variances.mean(axis=0) + added
    error, share = np.sqrt(total), added / np.where(total == 0, 1, total)
    with np.errstate(divide="ignore", invalid="ignore"):
        observed = (1 - share) * complete * (1 - 2 / (complete + 3))
        df = 1 / (share**2 / (m - 1) + 1 / observed)
        p_value = 2 * special.stdtr(df, -np.abs(estimate) / error)
    reach = special.stdtrit(df, (1 + confidence) / 2) * error
    columns = {
        "estimate": estimate,
        "std_error": error,
        "df": df,
        "ci_low": estimate - reach,
        "ci_high": estimate + reach,
        "p_value": p_value,
        "fmi": share + (1 - share) * 2 / (df + 3),
    }
    return pd.DataFrame(columns)


def monte_carlo_columns(estimates: Floats, errors: Floats) -> dict[str, Any]:
    """Each pooled estimate's standard deviation over seeds, and the m that makes the result repeat.

    That m holds this deviation to 10% of the standard error (White, Royston and Wood, 2011), and the standard
    error's own to 5% (von Hippel, 2020).
    """
    m, between = len(estimates), estimates.var(axis=0, ddof=1)
    share = np.minimum((1 + 1 / m) * between / errors**2, 1)
    # A few imputations say little about the blanks' share of the variance, so plan for its upper 95% limit.
    high = special.expit(special.logit(share) + special.ndtri(0.975) * np.sqrt(2 / m))
    needed = np.ceil(np.maximum(100 * high, 1 + (high / 0.05) ** 2 / 2))
    return {"mc_error": np.sqrt(between / m), "m_needed": np.maximum(needed, 2)}


def check_several(m: int) -> None:
    if m < 2:
        raise InputError(f"Pooling needs results from at least 2 imputations, not {m}.")


def check_finite(names: Sequence[Any], estimates: Floats, variances: Floats) -> None:
    for imputation, term in np.argwhere(~(np.isfinite(estimates) & np.isfinite(variances) & (variances > 0))):
        raise InputError(
            f"Term {names[term]!r} in imputation {imputation + 1} has "
            f"estimate {estimates[imputation, term]:g} "
            f"and variance {variances[imputation, term]:g}. Both must be finite, and the variance positive."
        )


def complete_df(given: float | None, own: float | Floats) -> Floats:
    """`own` is NaN for a model that hides its number of clusters."""
    if given is not None:
        if not given > 0:
            raise InputError(f"df_complete must be positive, not {given!r}.")
        return np.full(np.shape(own), float(given))
    if np.isnan(own).any():
        raise InputError(
            "These fits have cluster-robust errors, but do not report how many clusters. Give the number of "
            "clusters less one as df_complete, such as df_complete=table['site'].nunique() - 1."
        )
    return np.maximum(own, 1.0)
