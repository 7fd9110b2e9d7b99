"""The pooled table of a model's terms."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from qstat.arrays import Floats
from qstat.errors import InputError
from qstat.inference.pooling.estimates import Estimates
from qstat.inference.pooling.fits import read_fits
from qstat.inference.pooling.rules import check_finite, check_several, complete_df, monte_carlo_columns, rubin


def pool(
    fits: Iterable[Any],
    variances: Any = None,
    *,
    df_complete: float | None = None,
    confidence: float = 0.95,
    exponentiate: bool = False,
    monte_carlo: bool = False,
    allow_identical: bool = False,
) -> pd.DataFrame:
    """Pool one analysis over the imputations by Rubin's rules.

    Parameters
    ----------
    fits : iterable of fitted models, or array of shape (m,) or (m, terms)
        One for each imputation: regressions or marginal effects from statsmodels, regressions from lifelines,
        or QGLMs. With `variances`, plain estimates.
    variances : array, optional
        The squared standard errors of plain estimates, in the same shape.
    df_complete : float, optional
        The degrees of freedom had there been no blank. By default a model's residual ones, events less terms
        for Cox, clusters less one for GEE and cluster-robust errors, each term's own in a mixed model, and
        infinite for plain estimates.
    confidence : float, default 0.95
        The level of the intervals.
    exponentiate : bool, default False
        Give estimates and intervals as odds, rate or hazard ratios. Errors stay on the log scale.
    monte_carlo : bool, default False
        Add `mc_error`, how much the estimate varies from seed to seed, and `m_needed`, the number of
        imputations at which the estimate and its standard error would repeat.
    allow_identical : bool, default False
        Accept models that are all the same, as when none of their variables had a blank.

    Returns
    -------
    DataFrame
        A row a term: estimate, std_error, df, ci_low, ci_high, p_value, and fmi, the fraction of missing
        information. A mixed model's variances come last, with an estimate only.

    Examples
    --------
    >>> import qstat
    >>> pooled = qstat.pool([0.65, 0.70, 0.75], [0.04, 0.04, 0.04], exponentiate=True)
    >>> pooled[["estimate", "ci_low", "ci_high"]].round(2).to_numpy()
    array([[2.01, 1.34, 3.03]])
    """
    if variances is None:
        each = read_fits(fits, allow_identical)
        if exponentiate and any(fit.learned_link for fit in each):
            raise InputError("With a learned link, ratios differ from row to row. Fit with learn_link=False.")
        estimates = np.array([fit.values for fit in each])
        variances, first = np.array([np.diag(fit.covariance) for fit in each]), each[0]
        components = pd.DataFrame([fit.components for fit in each]).mean()
    else:
        terms, estimates, variances = _from_numbers(fits, variances)
        first, components = Estimates(terms, estimates[0], variances[0], np.inf), pd.Series()
    check_finite(first.names, estimates, variances)
    table = rubin(estimates, variances, complete_df(df_complete, first.df), confidence)
    if monte_carlo:
        table = table.assign(**monte_carlo_columns(estimates, table["std_error"].to_numpy()))
    if exponentiate:
        if not first.has_ratios:
            raise InputError(
                f"Effects on the {first.scale} scale are no logarithms of ratios to exponentiate."
            )
        effects = table.index[: len(table) - first.n_ancillary], ["estimate", "ci_low", "ci_high"]
        with np.errstate(over="ignore"):
            table.loc[effects] = np.exp(table.loc[effects])
    if len(components):
        table = pd.concat([table, components.to_frame("estimate")])
    return table.set_axis(pd.Index([*first.names, *components.index], name="term", tupleize_cols=False))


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
    check_several(len(first))
    if set(first.columns) == set(second.columns):
        second = second[first.columns]
    elif set(first.columns) & set(second.columns):
        raise InputError(f"The estimates have terms {list(first)}, but the variances {list(second)}.")
    return first.columns.tolist(), first.to_numpy(float), second.to_numpy(float)
