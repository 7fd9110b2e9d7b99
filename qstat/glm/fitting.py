"""One whole fit: the plain GLM, the decision on a learned link, and the statistics."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from qstat.arrays import Floats
from qstat.errors import InputError, QstatWarning
from qstat.glm.basis import Basis, orthonormalise
from qstat.glm.inference import Errors, Estimate, learned_estimate, plain_estimate
from qstat.glm.learned import LearnedFit, learn_link, refine
from qstat.glm.likelihood import POWER_LIMITS, estimate_family, likeliest_dispersion, log_likelihood
from qstat.glm.plain import PlainFit, Point, Problem, fit_plain
from qstat.glm.predictor import Predictor
from qstat.glm.result import Result
from qstat.tables.column import listing
from qstat.wording import setting

GAIN_NEEDED = 10.0
_SPARE_ROWS_NEEDED = 30
_LEVELS_NEEDED = 8

Fit = TypeVar("Fit", PlainFit, LearnedFit)


@dataclass(frozen=True)
class Options:
    intercept: bool
    learn_link: bool
    estimate_family: bool
    errors: Errors
    max_iter: int


def fit_model(
    problem: Problem, matrix: Floats, names: Sequence[str], options: Options
) -> tuple[Predictor, Result]:
    _check_varies(problem)
    # One memory order gives one order of sums, so a frame and its array get the very same fit.
    basis = orthonormalise(np.ascontiguousarray(matrix), problem.weights, options.intercept)
    _report_collinear(basis, names)
    plain = fit_plain(problem, basis.columns, options.max_iter)
    n_iter = plain.n_iter
    if options.estimate_family:
        problem, plain = _with_estimated_family(
            problem, plain, lambda new, _: fit_plain(new, basis.columns, options.max_iter)
        )
    _report_separation(problem, basis, plain, names)

    learned, gain, note = None, np.nan, _reason_not_to_learn(problem, basis, plain, options)
    if not note:
        problem, learned, gain = _try_link(problem, basis, plain, options)
        note = f"its gain in scaled deviance is {gain:.1f}, and {GAIN_NEEDED:g} is needed"
    if learned is None:
        point, estimate = plain.point, plain_estimate(problem, basis, plain, options.errors)
    else:
        point, estimate = learned.point, learned_estimate(problem, basis, learned, options.errors)
    family = problem.family
    if options.estimate_family and family.name == "tweedie" and family.power in POWER_LIMITS:
        other = "quasipoisson" if family.power < 1.5 else "gamma"
        _warn(
            f"The estimated Tweedie power stopped at its limit of {family.power}. Consider {setting('family', other)}."
        )

    guarded = options.learn_link and family.link_name == "log"
    predictor = Predictor(
        family, basis.center, estimate.direction, estimate.curve, estimate.covariance, guarded
    )
    return predictor, _result(problem, point, basis, estimate, names, options, gain, note, n_iter)


def _warn(message: str) -> None:
    warnings.warn(message, QstatWarning, stacklevel=5)


def _check_varies(problem: Problem) -> None:
    y = problem.y
    if y[0] in problem.family.mean_range and (y == y[0]).all():
        raise InputError(f"The outcome is {y[0]:g} in every row, so no {problem.family.name} model fits it.")


def _report_collinear(basis: Basis, names: Sequence[str]) -> None:
    causes = [
        f"{names[column]!r} " + (f"follows from {listing([names[i] for i in by])}" if by else "is constant")
        for column, by in basis.collinear.items()
    ]
    if causes:
        more = f"; and {len(causes) - 10} more" if len(causes) > 10 else ""
        _warn(f"Collinear columns get no coefficient: {'; '.join(causes[:10])}{more}.")


def _report_separation(problem: Problem, basis: Basis, plain: PlainFit, names: Sequence[str]) -> None:
    if plain.runaway is None:
        return
    columns = listing([names[i] for i in np.flatnonzero(basis.columns_along(plain.runaway)).tolist()])
    if problem.family.proportions and np.abs(problem.y - plain.point.mean).max() < 1e-4:
        raise InputError(
            f"Complete separation: the outcome is predicted perfectly from {columns}, so the coefficients "
            "have no finite estimate. Remove or merge predictors."
        )
    n_rows = int(np.sum(np.abs(plain.runaway @ basis.columns) > 0.01))
    _warn(
        f"Separation: the outcome of {n_rows} rows is predicted perfectly from {columns}. Those coefficients "
        "have no finite estimate, so do not read their values or tests. Merge rare levels, or remove a term."
    )


def _with_estimated_family(
    problem: Problem, fit: Fit, refit: Callable[[Problem, Fit], Fit]
) -> tuple[Problem, Fit]:
    """Alpha and power are orthogonal to the mean, so taking turns settles in a few rounds."""
    for _ in range(20):
        old = problem.family
        new = estimate_family(old, problem.y, fit.point.mean, problem.weights)
        problem = replace(problem, family=new)
        fit = refit(problem, fit)
        if np.allclose([new.power, new.alpha], [old.power, old.alpha], rtol=1e-4, atol=1e-6):
            break
    return problem, fit


def _reason_not_to_learn(problem: Problem, basis: Basis, plain: PlainFit, options: Options) -> str:
    if not options.learn_link:
        return "it was turned off"
    if not basis.intercept:
        return "it needs an intercept"
    if plain.runaway is not None:
        return "separation leaves the linear predictor without a finite range"
    if len(problem.y) - len(basis.columns) < _SPARE_ROWS_NEEDED:
        return f"it needs {_SPARE_ROWS_NEEDED} more rows than coefficients"
    if np.allclose(problem.y, plain.point.mean, rtol=1e-8, atol=1e-10 * np.abs(problem.y).max()):
        return "the plain GLM fits exactly"
    index = plain.coefficients[1:] @ basis.columns[1:]
    levels = len(np.unique(np.round(index / (index.std() or 1), 8)))
    if levels < max(_LEVELS_NEEDED, len(basis.columns) + 1):
        return "the linear predictor takes too few values to show a curve"
    return ""


def _try_link(
    problem: Problem, basis: Basis, plain: PlainFit, options: Options
) -> tuple[Problem, LearnedFit | None, float]:
    # Pearson's dispersion even for Poisson counts: overdispersion is no evidence for a curve.
    dispersion = problem.pearson(plain.point) / (len(problem.y) - len(basis.columns))
    if not problem.family.estimates_dispersion:
        dispersion = max(dispersion, min(1.0, float(problem.weights.mean())))
    columns = basis.columns[1:]
    learned, gain = learn_link(problem, columns, plain, dispersion)
    if learned is None or gain <= GAIN_NEEDED:
        return problem, None, gain
    if options.estimate_family:
        problem, learned = _with_estimated_family(
            problem, learned, lambda new, fit: refine(new, columns, fit, dispersion)
        )
    return problem, learned, gain


def _null_deviance(problem: Problem, intercept: bool) -> float:
    if intercept and not problem.offset.any():
        mean = np.full(len(problem.y), np.average(problem.y, weights=problem.weights))
        return float(problem.weights @ problem.family.unit_deviance(problem.y, mean))
    try:
        return fit_plain(problem, np.ones((int(intercept), len(problem.y))), 100).point.deviance
    except InputError:
        return np.nan  # Under this link and offset, the null model has no means in range.


def _result(
    problem: Problem,
    point: Point,
    basis: Basis,
    estimate: Estimate,
    names: Sequence[str],
    options: Options,
    gain: float,
    note: str,
    n_iter: int,
) -> Result:
    family, n_rows, clusters = problem.family, len(problem.y), options.errors.clusters
    coefficients, covariance = estimate.coefficients.copy(), estimate.coefficient_covariance.copy()
    left_out = [column + 1 for column in basis.collinear]
    coefficients[left_out] = covariance[left_out] = covariance[:, left_out] = np.nan
    shown = slice(0 if options.intercept else 1, None)
    dispersion = point.deviance / n_rows if family.power == 0 else estimate.dispersion
    if options.estimate_family and family.name == "tweedie":
        dispersion = likeliest_dispersion(family, problem.y, point.mean, problem.weights)
    likelihood = log_likelihood(family, problem.y, point.mean, problem.weights, dispersion)
    n_estimated = estimate.n_parameters + family.estimates_dispersion + options.estimate_family
    return Result(
        names=["Intercept", *names][shown],
        coefficients=coefficients[shown],
        covariance=covariance[shown, shown],
        covariance_type="cluster" if clusters is not None else "robust" if options.errors.robust else "model",
        n_clusters=0 if clusters is None else int(clusters.max()) + 1,
        family=family.name,
        link=family.link_name,
        power=family.power if family.name == "tweedie" else None,
        alpha=family.alpha or None,
        family_estimated=options.estimate_family,
        dispersion=estimate.dispersion,
        dispersion_estimated=family.estimates_dispersion,
        n_rows=n_rows,
        df_residual=n_rows - estimate.n_parameters,
        df_null=n_rows - options.intercept,
        deviance=point.deviance,
        null_deviance=_null_deviance(problem, options.intercept),
        pearson_chi2=problem.pearson(point),
        log_likelihood=likelihood,
        aic=2 * (n_estimated - likelihood),
        link_kept=estimate.curve.shape is not None,
        link_gain=gain,
        link_note=note,
        n_iter=n_iter,
    )
