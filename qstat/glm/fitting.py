"""One whole fit: the plain GLM, the decision on a learned link, and the statistics."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from qstat.errors import InputError
from qstat.glm.basis import Basis, constant, prepare
from qstat.glm.design import Design
from qstat.glm.evidence import gain_needed, obstacle, scaled_gain
from qstat.glm.families import Family
from qstat.glm.inference import Errors, Estimate, check_errors, learned_estimate, plain_estimate
from qstat.glm.learned import LearnedFit, learn_link, refine
from qstat.glm.likelihood import estimate_family, likeliest_dispersion, log_likelihood
from qstat.glm.matrix import ModelMatrix
from qstat.glm.notices import check_varies, report_collinear, report_estimated, report_separation
from qstat.glm.plain import PlainFit, fit_plain
from qstat.glm.predictor import Predictor
from qstat.glm.problem import Point, Problem
from qstat.glm.result import Result
from qstat.glm.shrinkage import Shrinkage, fit_shrunk

Fit = TypeVar("Fit", PlainFit, LearnedFit)


@dataclass(frozen=True)
class Options:
    intercept: bool
    learn_link: bool
    estimate_family: bool
    errors: Errors
    max_iter: int
    penalty: float | str | None


@dataclass(frozen=True)
class Training:
    """The rows of positive weight and their fit, from which models with fewer terms can be fitted."""

    problem: Problem
    matrix: ModelMatrix
    point: Point


@dataclass(frozen=True)
class _Decision:
    learned: LearnedFit | None
    gain: float
    note: str


def fit_model(
    problem: Problem, matrix: ModelMatrix, design: Design, options: Options
) -> tuple[Predictor, Result, Training]:
    names = design.names
    check_varies(problem)
    check_errors(options.errors, matrix.width)
    basis = prepare(matrix, problem.weights, options.intercept, design.shrunk)
    report_collinear(basis, names)
    shrinkage: Shrinkage | None = None

    def fit_fixed_link(problem: Problem) -> PlainFit:
        nonlocal shrinkage
        if options.penalty is None:
            return fit_plain(problem, basis, options.max_iter)
        fit, shrinkage = fit_shrunk(problem, basis, options.penalty, options.max_iter)
        return fit

    plain = fit_fixed_link(problem)
    if options.estimate_family:
        problem, plain = _with_estimated_family(problem, plain, lambda new, _: fit_fixed_link(new))
    report_separation(problem, basis, plain, names)

    null_deviance, family = _null_deviance(problem, options.intercept), problem.family
    problem, decision = _decide(problem, basis, plain, null_deviance, options)
    if problem.family != family:
        null_deviance = _null_deviance(problem, options.intercept)
    if options.estimate_family:
        report_estimated(problem.family)
    if decision.learned is None:
        ridge = np.zeros(basis.size) if shrinkage is None else shrinkage.ridge
        point, estimate = plain.point, plain_estimate(problem, basis, plain, options.errors, ridge)
    else:
        point = decision.learned.point
        estimate = learned_estimate(problem, basis, decision.learned, options.errors)

    guarded = options.learn_link and problem.family.link_name == "log"
    predictor = Predictor(
        problem.family, estimate.center, estimate.direction, estimate.curve, estimate.covariance, guarded
    )
    result = _result(problem, point, basis, estimate, names, options, decision, null_deviance, plain.n_iter)
    if shrinkage is not None:
        noise = (
            problem.noise(point, estimate.n_parameters) if options.errors.sandwich else estimate.dispersion
        )
        variances = noise / shrinkage.strengths
        by_column = basis.slopes(np.concatenate([np.zeros(shrinkage.n_free), variances[shrinkage.members]]))
        predictor = replace(predictor, level_variances=by_column, unseen_variance=float(variances.sum()))
        terms = (design.term_name(design.terms[block]) for block in shrinkage.terms)
        penalties = (shrinkage.strengths / problem.volumes.sum()).tolist()
        result = replace(result, penalties=dict(zip(terms, penalties, strict=True)))
    return predictor, result, Training(problem, basis.centred, point)


def _with_estimated_family(
    problem: Problem, fit: Fit, refit: Callable[[Problem, Fit], Fit]
) -> tuple[Problem, Fit]:
    """Alpha and power are orthogonal to the mean, so taking turns settles in a few rounds."""
    for _ in range(20):
        old = problem.family
        new = _likeliest_family(problem, fit.point)
        problem = problem.under(new)
        fit = refit(problem, fit)
        if np.allclose([new.power, new.alpha], [old.power, old.alpha], rtol=1e-4, atol=1e-6):
            break
    return problem, fit


def _likeliest_family(problem: Problem, point: Point) -> Family:
    if problem.family.name == "tweedie" and problem.exposure is not None:
        # As rates, the rows have weights that do not depend on the power.
        rates = problem.y / problem.exposure, point.mean / problem.exposure
        return estimate_family(problem.family, *rates, problem.volumes)
    return estimate_family(problem.family, problem.y, point.mean, problem.weights)


def _decide(
    problem: Problem, basis: Basis, plain: PlainFit, null_deviance: float, options: Options
) -> tuple[Problem, _Decision]:
    if not options.learn_link:
        return problem, _Decision(None, np.nan, "it was turned off")
    if options.penalty is not None:
        return problem, _Decision(None, np.nan, "beside a penalty, a curve would undo the shrinkage")
    dispersion = problem.noise(plain.point, basis.size)
    if note := obstacle(problem, basis, plain, null_deviance, dispersion):
        return problem, _Decision(None, np.nan, note)
    learned, gain = learn_link(problem, basis, plain, dispersion)
    if learned is not None:
        gain = scaled_gain(problem, plain, learned, dispersion, options.errors.clusters)
    note = f"its gain in scaled deviance is {gain:.1f}, and {gain_needed(basis):g} is needed"
    if learned is None or not gain > gain_needed(basis):
        return problem, _Decision(None, gain, note)
    if options.estimate_family:
        problem, learned = _with_estimated_family(
            problem, learned, lambda new, fit: refine(new, basis, fit, dispersion)
        )
    return problem, _Decision(learned, gain, note)


def _null_deviance(problem: Problem, intercept: bool) -> float:
    family, y, weights = problem.family, problem.y, problem.weights
    if intercept and not problem.offset.any():
        return float(weights @ family.unit_deviance(y, np.atleast_1d(problem.shares @ y)))
    if intercept and family.log_power:
        scales = family.link.inverse(problem.offset - problem.offset.max())
        tilted = weights * scales ** (1 - family.power)
        return float(weights @ family.unit_deviance(y, scales * (tilted @ y) / (tilted @ scales)))
    try:
        return fit_plain(problem, constant(weights, intercept), 100).point.deviance
    except InputError:
        return np.nan  # Under this link and offset, the null model has no means in range.


def _result(
    problem: Problem,
    point: Point,
    basis: Basis,
    estimate: Estimate,
    names: list[str],
    options: Options,
    decision: _Decision,
    null_deviance: float,
    n_iter: int,
) -> Result:
    family, n_rows, clusters = problem.family, len(problem.y), options.errors.clusters
    coefficients, shown = estimate.coefficients.copy(), slice(0 if options.intercept else 1, None)
    coefficients[[column + 1 for column in basis.collinear]] = np.nan
    dispersion = point.deviance / n_rows if family.power == 0 else estimate.dispersion
    if options.estimate_family and family.name == "tweedie":
        dispersion = likeliest_dispersion(family, problem.y, point.mean, problem.weights)
    likelihood = log_likelihood(family, problem.y, point.mean, problem.weights, dispersion)
    n_estimated = estimate.n_parameters + family.estimates_dispersion + options.estimate_family
    return Result(
        names=["Intercept", *names][shown],
        coefficients=coefficients[shown],
        uncertainty=estimate.coefficient_covariance[shown],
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
        null_deviance=null_deviance,
        pearson_chi2=problem.pearson(point),
        log_likelihood=likelihood,
        aic=2 * (n_estimated - likelihood),
        link_kept=decision.learned is not None,
        link_gain=decision.gain,
        link_note=decision.note,
        n_iter=n_iter,
    )
