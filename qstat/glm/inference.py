"""Covariances of plain and learned fits, and the coefficients on the scale of the user's columns."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from qstat.arrays import Floats, Ints
from qstat.glm.basis import Basis
from qstat.glm.covariance import Covariance, check_dense, solve
from qstat.glm.curve import LEVEL, N_SHAPE, Curve
from qstat.glm.learned import LearnedFit, Tangent
from qstat.glm.matrix import blocks
from qstat.glm.plain import PlainFit
from qstat.glm.problem import Point, Problem

_MISFIT_GROUPS = 12


@dataclass(frozen=True)
class Estimate:
    """A fit on the scale of the model matrix. `coefficients` start with the intercept, even if it is 0."""

    center: Floats
    direction: Floats
    curve: Curve
    covariance: Covariance
    coefficients: Floats
    coefficient_covariance: Covariance
    n_parameters: float
    dispersion: float


@dataclass(frozen=True)
class Errors:
    """Which standard errors are wanted. `clusters` numbers each row's cluster from 0."""

    robust: bool = False
    clusters: Ints | None = None

    @property
    def sandwich(self) -> bool:
        return self.robust or self.clusters is not None


def _cluster_meat(
    clusters: Ints, basis: Basis, scores: Floats, other_scores: Floats, n_parameters: float
) -> Floats:
    """From the rows' scores about the basis' linear predictor, and (any, rows) about further parameters."""
    n_rows, n_clusters, size = len(clusters), int(clusters.max()) + 1, basis.size + len(other_scores)
    members = sparse.csr_array((np.ones(n_rows), (clusters, np.arange(n_rows))))
    scored, dense, others = sparse.csr_array(members * scores), basis.columns.T.copy(), other_scores.T.copy()
    meat = np.zeros((size, size))
    for run in blocks(n_clusters, size // 64):
        coded = [] if basis.indicators is None else [(scored[run] @ basis.indicators.cells).toarray()]
        sums = np.hstack([scored[run] @ dense, *coded, members[run] @ others])
        meat += sums.T @ sums
    return meat * n_clusters / (n_clusters - 1) * (n_rows - 1) / max(n_rows - n_parameters, 1)


def _dispersion(problem: Problem, point: Point, n_parameters: float) -> float:
    if not problem.family.estimates_dispersion:
        return 1.0
    spare_rows = len(problem.y) - n_parameters
    return problem.pearson(point) / spare_rows if spare_rows > 0 else np.nan


def _with_intercept(center: Floats, slopes: Floats, level: Floats) -> Floats:
    """From the level at the centre to the intercept, which goes before the slopes."""
    return np.concatenate([(level - center @ slopes)[None], slopes])


def plain_estimate(problem: Problem, basis: Basis, fit: PlainFit, errors: Errors, ridge: Floats) -> Estimate:
    """A ridge counts as a prior, so that intervals allow for the bias that it brings."""
    score, information = problem.scoring(fit.point)
    covariance = basis.information(information).plus(ridge).inverse()
    n_parameters = basis.size - (float(ridge @ covariance.variances) if ridge.any() else 0)
    dispersion = _dispersion(problem, fit.point, n_parameters)
    if errors.sandwich:
        # The observed information keeps a sandwich right when the mean is misspecified too.
        observed = problem.observed_information(fit.point, score, information)
        bread = solve(basis.information(observed).plus(ridge).toarray())
        if errors.clusters is None:
            meat = basis.information(score**2).toarray()
        else:
            meat = _cluster_meat(errors.clusters, basis, score, np.empty((0, len(score))), n_parameters)
        covariance = Covariance.of(
            bread @ (meat + np.diag(problem.noise(fit.point, n_parameters) * ridge)) @ bread
        )
    else:
        covariance = covariance.times(dispersion)

    def split(values: Floats) -> tuple[Floats, Floats]:
        return basis.slopes(values), values[0] if basis.intercept else np.zeros(values.shape[1:])

    (slopes, level), (own, own_level), root = map(split, (fit.coefficients, covariance.own, covariance.root))
    z = fit.point.eta - problem.offset - level
    return Estimate(
        basis.center,
        slopes,
        Curve(float(z.min()), float(z.max()), float(level), 1.0),
        Covariance(np.append(own, own_level), np.vstack(root)),
        _with_intercept(basis.center, slopes, level),
        Covariance(np.append(own_level, own), _with_intercept(basis.center, *root)),
        n_parameters,
        dispersion,
    )


def check_errors(errors: Errors, n_coefficients: int) -> None:
    if errors.sandwich:
        check_dense(n_coefficients, "A robust or clustered standard error")


def _misfit_variance(z: Floats, score: Floats, information: Floats, n_shape: float) -> float:
    """The mean square by which the curve misses the true link: what groups of rows show beyond noise."""
    groups = np.clip((z + 3) * _MISFIT_GROUPS / 6, 0, _MISFIT_GROUPS - 1).astype(int)
    totals, noise, weights = (np.bincount(groups, values) for values in (score, score**2, information))
    filled = weights > 0
    excess = totals**2 - noise * max(1 - n_shape / filled.sum(), 0)
    return max(float(np.sum(excess[filled] / weights[filled]) / weights.sum()), 0.0)


def learned_estimate(problem: Problem, basis: Basis, fit: LearnedFit, errors: Errors) -> Estimate:
    """The coefficients describe the straight line nearest to the learned curve over the training rows."""
    tangent, (score, weights) = Tangent.at(problem, basis, fit), problem.scoring(fit.point)
    information = tangent.information(weights)
    bread = tangent.inverse(information, np.diag(fit.penalty.ridge))
    n_parameters = float(np.sum(bread * information))
    dispersion = _dispersion(problem, fit.point, n_parameters)
    if errors.clusters is not None:
        meat = _cluster_meat(
            errors.clusters, basis, score * fit.slopes, score * tangent.by_shape, n_parameters
        )
    elif errors.robust:
        meat = tangent.information(score**2)
    scales = (information.diagonal() + np.pad(fit.penalty.ridge, (basis.size, 0))) ** -0.5
    root = Covariance.of(bread @ meat @ bread if errors.sandwich else dispersion * bread, scales).root

    # The line's level and slope are the weighted means of h and of z·h.
    values, moments = fit.point.eta - problem.offset, (problem.shares, problem.shares * fit.z)
    level, slope = (float(moment @ values) for moment in moments)
    by_level, by_slope = (tangent.project(moment) @ root for moment in moments)
    by_slope += basis.project(problem.shares * values) @ root[:-N_SHAPE]
    direction, turns = basis.slopes(fit.direction), basis.slopes(root[:-N_SHAPE])
    center = basis.center.copy()
    if basis.indicators is not None:
        center[basis.indicators.places] = basis.indicators.cells.T @ problem.shares
    # Intervals for means allow for the curve's own error too, which averages out of the coefficients.
    misfit = np.zeros(len(direction) + N_SHAPE)
    misfit[len(direction) + LEVEL] = _misfit_variance(fit.z, score, weights, n_parameters - basis.size + 2)
    return Estimate(
        center,
        direction,
        Curve(
            float(fit.z.min()), float(fit.z.max()), level, slope, fit.shape, problem.family.link_name == "log"
        ),
        Covariance(misfit, np.vstack([turns, root[-N_SHAPE:]])),
        _with_intercept(center, slope * direction, np.array(level)),
        Covariance(
            np.zeros(len(direction) + 1),
            _with_intercept(center, slope * turns + np.outer(direction, by_slope), by_level),
        ),
        n_parameters,
        dispersion,
    )
