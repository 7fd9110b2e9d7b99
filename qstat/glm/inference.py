"""Covariances of plain and learned fits, and the coefficients on the scale of the user's columns."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag

from qstat.arrays import Floats, Ints
from qstat.glm.basis import Basis, gram
from qstat.glm.curve import LEVEL, Curve
from qstat.glm.learned import LearnedFit, sum_rows
from qstat.glm.plain import PlainFit, Point, Problem

_MISFIT_GROUPS = 12


@dataclass(frozen=True)
class Estimate:
    """A fit on the scale of the model matrix. `coefficients` start with the intercept, even if it is 0."""

    direction: Floats
    curve: Curve
    covariance: Floats
    coefficients: Floats
    coefficient_covariance: Floats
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

    def meat(self, scores: Floats, n_parameters: float) -> Floats:
        """From each row's score, of shape (parameters, rows)."""
        if self.clusters is None:
            return scores @ scores.T
        sums = np.array([np.bincount(self.clusters, weights=score) for score in scores])
        n_rows, n_clusters = scores.shape[1], sums.shape[1]
        correction = n_clusters / (n_clusters - 1) * (n_rows - 1) / max(n_rows - n_parameters, 1)
        return correction * sums @ sums.T


def _covariance(
    problem: Problem,
    point: Point,
    bread: Floats,
    jacobian: Callable[[], Floats],
    n_parameters: float,
    errors: Errors,
) -> tuple[Floats, float]:
    """The covariance and the dispersion."""
    dispersion, spare_rows = 1.0, len(problem.y) - n_parameters
    if problem.family.estimates_dispersion:
        dispersion = problem.pearson(point) / spare_rows if spare_rows > 0 else np.nan
    if not errors.sandwich:
        return dispersion * bread, dispersion
    return bread @ errors.meat(jacobian() * problem.scoring(point)[0], n_parameters) @ bread, dispersion


def _uncentre(basis: Basis) -> Floats:
    """From slopes and then the level at the centre, to the intercept and then the slopes."""
    width = len(basis.center)
    return np.vstack([np.append(-basis.center, 1), np.eye(width, width + 1)])


def plain_estimate(problem: Problem, basis: Basis, fit: PlainFit, errors: Errors) -> Estimate:
    columns, point, first = basis.columns, fit.point, int(basis.intercept)
    information: Floats
    if errors.sandwich:
        # The observed information keeps a sandwich right when the mean is misspecified too.
        information = (columns * problem.observed_information(point)) @ columns.T
    else:
        information = gram(columns, problem.scoring(point)[1])
    bread = np.linalg.inv(information)
    covariance, dispersion = _covariance(problem, point, bread, lambda: columns, len(columns), errors)

    to_raw = np.zeros((len(basis.center) + 1, len(columns)))
    to_raw[:-1, first:], to_raw[-1, :first] = basis.transform, 1
    raw, covariance = to_raw @ fit.coefficients, to_raw @ covariance @ to_raw.T
    z = point.eta - problem.offset - raw[-1]
    curve = Curve(float(z.min()), float(z.max()), float(raw[-1]), 1.0)
    report = _uncentre(basis)
    return Estimate(
        raw[:-1], curve, covariance, report @ raw, report @ covariance @ report.T, len(columns), dispersion
    )


def _misfit_variance(problem: Problem, fit: LearnedFit, n_shape: float) -> float:
    """The mean square by which the curve misses the true link: what groups of rows show beyond noise."""
    score, information = problem.scoring(fit.point)
    groups = np.clip((fit.z + 3) * _MISFIT_GROUPS / 6, 0, _MISFIT_GROUPS - 1).astype(int)
    totals, noise, weights = (np.bincount(groups, values) for values in (score, score**2, information))
    filled = weights > 0
    excess = totals**2 - noise * max(1 - n_shape / filled.sum(), 0)
    return max(float(np.sum(excess[filled] / weights[filled]) / weights.sum()), 0.0)


def learned_estimate(problem: Problem, basis: Basis, fit: LearnedFit, errors: Errors) -> Estimate:
    """The coefficients describe the straight line nearest to the learned curve over the training rows.

    The ridge counts as a prior, so that intervals allow for the bias that it brings.
    """
    columns, axes = basis.columns[1:], fit.free_axes
    sums = sum_rows(problem, columns, fit)
    ridge = np.diag(np.pad(fit.penalty.roots**2, (len(columns), 0)))
    bread = axes @ np.linalg.solve(axes.T @ (sums.information + ridge) @ axes, axes.T)
    n_parameters = float(np.sum(bread * sums.information))
    level, slope = map(float, sums.line)
    curve = Curve(
        float(fit.z.min()), float(fit.z.max()), level, slope, fit.shape, problem.family.link_name == "log"
    )

    def jacobian() -> Floats:
        slopes, by_shape = curve.gradients(fit.z)
        return np.vstack([columns * slopes, by_shape])

    covariance, dispersion = _covariance(problem, fit.point, bread, jacobian, n_parameters, errors)
    to_raw = block_diag(basis.transform, np.eye(len(fit.shape)))
    direction = basis.transform @ fit.direction
    effects = slope * to_raw[: len(direction)] + np.outer(direction, sums.line_gradients[1])
    report = _uncentre(basis) @ np.vstack([effects, sums.line_gradients[0]])
    # Intervals for means allow for the curve's own error too, which averages out of the coefficients.
    for_means, place = to_raw @ covariance @ to_raw.T, len(direction) + LEVEL
    for_means[place, place] += _misfit_variance(problem, fit, n_parameters - len(columns) + 1)
    return Estimate(
        direction,
        curve,
        for_means,
        _uncentre(basis) @ np.append(slope * direction, level),
        report @ covariance @ report.T,
        n_parameters,
        dispersion,
    )
