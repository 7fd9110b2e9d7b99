"""The estimates of statsmodels' results, on the scale that their summaries print."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from qstat.arrays import Floats
from qstat.errors import InputError
from qstat.inference.pooling.estimates import Estimates, classes, not_known

# The scale of each kind's coefficients. A GLM's is its link.
_SCALES = {
    "RegressionModel": "identity",
    "RLM": "identity",
    "MixedLM": "identity",
    "Logit": "logit",
    "Probit": "probit",
    "MNLogit": "logit",
    "ConditionalLogit": "logit",
    "CountModel": "log",
    "PHReg": "log",
}


def read(fit: Any) -> Estimates:
    if classes(fit, "statsmodels") & {"DiscreteMargins", "GEEMargins"}:
        return _margins(fit)
    model: Any = getattr(fit, "model", None)
    kinds = classes(model, "statsmodels")
    if not kinds & {*_SCALES, "GLM", "OrderedModel"}:
        raise not_known(fit)
    try:
        covariance = np.asarray(fit.cov_params(), dtype=float)
    except (AttributeError, ValueError):
        raise InputError("These fits have no standard errors to pool, as after fit_regularized.") from None
    values = np.ravel(np.asarray(fit.params, dtype=float), order="F")
    names = list(getattr(fit.params, "index", model.exog_names))
    plain = Estimates(names, values, covariance, _df(fit, kinds), _scale(model, kinds))
    if "MixedLM" in kinds:
        return _mixed(fit, plain)
    if "MNLogit" in kinds:
        levels, terms = zip(*model.data.cov_names, strict=True)
        return replace(plain, terms=list(terms), equations=[str(level) for level in levels])
    if "OrderedModel" in kinds:
        return _ordered(plain, model.k_levels - 1)
    return replace(
        plain, n_ancillary=int("CountModel" in kinds and model.k_extra > 0 and names[-1] == "alpha")
    )


def _scale(model: Any, kinds: set[str]) -> str:
    if "GLM" in kinds:
        return type(model.family.link).__name__.lower()
    if "OrderedModel" in kinds:
        return "logit" if model.distr.name == "logistic" else "probit"
    return next(scale for kind, scale in _SCALES.items() if kind in kinds)


def _df(fit: Any, kinds: set[str]) -> float:
    # Cluster-robust errors rest on the clusters, however many rows those have.
    if "GEE" in kinds:
        return fit.model.num_group - 1
    if "PHReg" in kinds:
        n_events = int(np.count_nonzero(fit.model.status))
        return n_events - len(fit.params) if fit.groups is None else len(np.unique(fit.groups)) - 1
    if "ConditionalLogit" in kinds:  # A Cox model with a stratum for each matched set.
        return int(np.count_nonzero(fit.model.endog)) - len(fit.params)
    return getattr(fit, "df_resid_inference", fit.df_resid)


def _margins(margins: Any) -> Estimates:
    if margins.margeff_options["at"] == "all":
        raise InputError("Marginal effects at='all' have no standard errors to pool. Use at='overall'.")
    table, fit = margins.summary_frame(), margins.results
    return Estimates(
        table.index.get_level_values(-1).tolist(),
        table.iloc[:, 0].to_numpy(),
        np.asarray(margins.margeff_cov),
        _df(fit, classes(fit.model, "statsmodels")),
        "log" if margins.margeff_options["method"].startswith("ey") else "outcome's own",
        table.index.get_level_values(0).tolist() if table.index.nlevels > 1 else None,
    )


def _ordered(plain: Estimates, n_thresholds: int) -> Estimates:
    """Under the thresholds' names, `params` holds the first one and then the logarithms of the steps."""
    first = len(plain.values) - n_thresholds
    steps, jacobian = np.exp(plain.values[first + 1 :]), np.eye(len(plain.values))
    jacobian[first:, first:] = np.tri(n_thresholds) * np.append(1, steps)
    values = np.append(plain.values[:first], np.append(plain.values[first], steps).cumsum())
    return replace(
        plain, values=values, covariance=jacobian @ plain.covariance @ jacobian.T, n_ancillary=n_thresholds
    )


def _mixed(fit: Any, plain: Estimates) -> Estimates:
    """Under the variances' names, `params` holds their ratios to the residual variance."""
    k = fit.model.k_fe
    names = [*fit.model.data.param_names[k:], "Residual Var"]
    components = dict(zip(names, np.append(plain.values[k:], 1) * fit.scale, strict=True))
    return Estimates(
        plain.terms[:k],
        plain.values[:k],
        plain.covariance[:k, :k],
        _mixed_df(fit.model),
        components=components,
    )


def _mixed_df(model: Any) -> Floats:
    """A term that a random effect could absorb rests on that effect's levels, and any other on the rows."""
    fixed = model.group_list(model.exog)
    df, most_levels = np.full(model.k_fe, np.inf), 0
    for effect in _random_effects(model):
        left, n_levels = np.zeros(model.k_fe), 0
        for columns, design in zip(fixed, effect, strict=True):
            coefficients, _, rank, _ = np.linalg.lstsq(design, columns, rcond=None)
            left += np.sum((columns - design @ coefficients) ** 2, axis=0)
            n_levels += int(rank)
        absorbed = left <= 1e-20 * np.sum(model.exog**2, axis=0)
        df[absorbed] = np.minimum(df[absorbed], n_levels - absorbed.sum())
        most_levels = max(most_levels, n_levels)
    return np.where(np.isinf(df), len(model.exog) - most_levels - np.isinf(df).sum(), df)


def _random_effects(model: Any) -> Iterator[list[Floats]]:
    """Each one's design in each group."""
    for column in range(model.k_re):
        yield model.group_list(model.exog_re[:, [column]])
    for designs in model.exog_vc.mats:
        yield [design.toarray() if sparse.issparse(design) else np.asarray(design) for design in designs]
