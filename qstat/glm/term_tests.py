"""Tests of whole terms: between nested fits, and of each term that a fit could do without."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy import special

from qstat.errors import InputError
from qstat.glm.basis import prepare
from qstat.glm.covariance import solve
from qstat.glm.fitted import Fitted
from qstat.glm.fitting import Training
from qstat.glm.plain import fit_plain
from qstat.glm.result import Result
from qstat.wording import setting

_COLUMNS = ["df", "deviance", "statistic", "p_value", "test"]


def _test(chi_squared: float, df: float, df_error: float, kind: str = "") -> dict[str, float | str]:
    """An F test where the error's degrees of freedom are finite."""
    if not df:
        return {"df": df, "statistic": np.nan, "p_value": np.nan, "test": ""}
    statistic = max(chi_squared, 0.0)
    if df_error == np.inf:
        return {
            "df": df,
            "statistic": statistic,
            "p_value": special.chdtrc(df, statistic),
            "test": f"{kind}chi-squared",
        }
    p_value = special.fdtrc(df, df_error, statistic / df)
    return {"df": df, "statistic": statistic / df, "p_value": p_value, "test": f"{kind}F"}


def _refuse_penalty(result: Result) -> None:
    if result.penalties:
        raise InputError(
            "A penalised fit has no test of its terms, since shrunk levels do not count as whole coefficients. "
            "Compare held-out deviance or lift, or fit without the penalty."
        )


def needs_wald(result: Result) -> bool:
    """A fall in deviance is chi-squared only under a fixed link and the family's own variance."""
    return result.link_kept or result.covariance_type != "model"


def drop_each(fitted: Fitted, training: Training | None, max_iter: int) -> pd.DataFrame:
    design, result, first = fitted.encoding.design, fitted.result, int(fitted.has_intercept)
    _refuse_penalty(result)
    if training is None and not needs_wald(result):
        raise InputError("drop1 fits the rows again, and a saved or pickled model holds no predictors.")
    columns: dict[str, list[int]] = {}
    for term, span in zip(design.terms, design.spans, strict=True):
        if not any(set(term) < set(other) for other in design.terms):
            columns.setdefault(design.term_name(term), []).extend(span)
    rows = {}
    for name, places in columns.items():
        if training is None or needs_wald(result):
            rows[name] = _wald(result, first + np.array(places, dtype=int))
            continue
        basis = prepare(training.matrix.without(places), training.problem.weights, fitted.has_intercept)
        deviance = fit_plain(training.problem, basis, max_iter).point.deviance
        df = round(result.n_rows - result.df_residual) - basis.size
        rows[name] = {"deviance": deviance} | _test(
            (deviance - result.deviance) / result.dispersion, df, result.df_tests
        )
    return pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="term"), _COLUMNS)


def _wald(result: Result, places: np.ndarray) -> dict[str, float | str]:
    places = places[~np.isnan(result.coefficients[places])]
    coefficients, chi_squared = result.coefficients[places], np.nan
    if not 0 < result.n_clusters <= len(places):  # So few clusters leave the covariance singular.
        chi_squared = float(coefficients @ solve(result.uncertainty[places].toarray(), coefficients))
    return _test(chi_squared, len(places), result.df_tests, "Wald ")


def compare_nested(results: Sequence[Result], trainings: Sequence[Training | None]) -> pd.DataFrame:
    """Both run from the smallest model to the largest."""
    for result in results:
        _refuse_penalty(result)
        if result.link_kept:
            raise InputError(
                "Models that each learn a link are not nested, so their deviances give no test. "
                f"Use drop1(), or fit with {setting('learn_link', False)}."
            )
        if needs_wald(result):
            raise InputError("A test of deviances would ignore the robust or clustered errors. Use drop1().")
    largest = results[-1]
    rows: list[dict[str, float | str]] = [{}]
    for (small, small_rows), (large, large_rows) in pairwise(zip(results, trainings, strict=True)):
        _check_nested(small, large, small_rows, large_rows)
        df = small.df_residual - large.df_residual
        if largest.family_estimated:  # Deviances under different powers or alphas have different scales.
            rows.append(_test(2 * (large.log_likelihood - small.log_likelihood), df, np.inf))
        else:
            rows.append(_test((small.deviance - large.deviance) / largest.dispersion, df, largest.df_tests))
    table = pd.DataFrame(rows, pd.RangeIndex(1, len(rows) + 1, name="model"), _COLUMNS).fillna({"test": ""})
    table.insert(0, "df_residual", [result.df_residual for result in results])
    return table.assign(deviance=[result.deviance for result in results])


def _check_nested(
    small: Result, large: Result, small_rows: Training | None, large_rows: Training | None
) -> None:
    def family(result: Result) -> tuple[object, ...]:
        return result.family, result.link, result.family_estimated or (result.power, result.alpha)

    if family(small) != family(large):
        raise InputError("The models must have the same family and link.")
    same_rows = small.n_rows == large.n_rows
    if same_rows and small_rows and large_rows:
        one, other = small_rows.problem, large_rows.problem
        same_rows = np.array_equal(one.y, other.y) and np.allclose(one.volumes, other.volumes)
    elif small.df_null == large.df_null and not small.family_estimated:
        same_rows &= bool(np.isclose(small.null_deviance, large.null_deviance, equal_nan=True))
    if not same_rows:
        raise InputError(
            "The models must be fitted to the same rows, with the same outcome, weights and exposure."
        )
    if small_rows and large_rows:
        problem = large_rows.problem
        basis = prepare(large_rows.matrix, problem.weights, large.df_null < large.n_rows)
        linear = small_rows.point.eta - problem.offset
        nearest = basis.linear(basis.moments.solve(basis.project(problem.shares * linear)))
        if np.abs(linear - nearest).max() > 1e-6 * np.abs(linear).max():
            raise InputError("The models are not nested: the smaller has a term that the larger lacks.")
