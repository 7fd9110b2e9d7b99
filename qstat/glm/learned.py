"""Learning the link and the index together, from the plain GLM.

The index is z = direction · columns, with a unit direction, so that it has mean 0 and variance 1.
Each round takes one Newton step for the direction over all rows, then refits the shape on bins.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import block_diag, null_space

from qstat.arrays import Floats
from qstat.glm.basis import blocks
from qstat.glm.curve import LEVEL, MIDDLE, N_SHAPE, SLOPE_GRADIENT, VALUE_GRADIENT, curve_table
from qstat.glm.plain import PlainFit, Point, Problem, fit_plain
from qstat.glm.shape import BinnedScores, Penalty, knots_over, made_monotone, starting_penalties

# In units of the dispersion: the gain on bins that is worth following up, and the gain that ends the rounds.
_WORTH_FITTING = 3.0
_SETTLED = 0.25
_MAX_ROUNDS = 50


@dataclass(frozen=True)
class LearnedFit:
    direction: Floats
    shape: Floats
    penalty: Penalty
    z: Floats
    point: Point
    objective: float

    @property
    def free_axes(self) -> Floats:
        """The ways in which direction and shape can move: the direction only turns."""
        return block_diag(null_space(self.direction[None]), np.eye(N_SHAPE))


@dataclass(frozen=True)
class Sums:
    """Sums over the rows, about the direction and then the shape."""

    information: Floats
    score: Floats
    means: Floats
    """The weighted means of h and of dh/dz."""
    mean_gradients: Floats
    """(2, parameters)."""


def sum_rows(problem: Problem, columns: Floats, fit: LearnedFit) -> Sums:
    width, size = len(columns), len(columns) + N_SHAPE
    score, information = problem.scoring(fit.point)
    roots, shares = np.sqrt(information), problem.weights / problem.weights.sum()
    total, gradient = np.zeros((size, size)), np.zeros(size)
    means, by_direction = np.zeros(2 + 2 * N_SHAPE), np.zeros((2, width))
    for rows in blocks(len(roots)):
        table = curve_table(fit.z[rows], fit.shape, True)
        scaled = np.empty((size, table.shape[1]))
        np.multiply(columns[:, rows], table[1] * roots[rows], out=scaled[:width])
        np.multiply(table[VALUE_GRADIENT], roots[rows], out=scaled[width:])
        total += scaled @ scaled.T
        gradient += scaled @ (score[rows] / roots[rows])
        means += table @ shares[rows]
        by_direction[0] += columns[:, rows] @ (shares[rows] * table[1])
        by_direction[1] -= columns[:, rows] @ (shares[rows] * table[SLOPE_GRADIENT][MIDDLE])
    by_shape = np.stack([means[VALUE_GRADIENT], means[SLOPE_GRADIENT]])
    return Sums(total, gradient, means[:2], np.hstack([by_direction, by_shape]))


def learn_link(
    problem: Problem, columns: Floats, plain: PlainFit, dispersion: float
) -> tuple[LearnedFit | None, float]:
    """The fit, unless the bins show no curve, and its gain in scaled deviance. `columns` have no intercept."""
    slope = float(np.linalg.norm(plain.coefficients[1:]))
    direction = plain.coefficients[1:] / slope
    z = direction @ columns
    score, information = problem.scoring(plain.point)
    unit = 1.0 if problem.family.link.asymptotic else slope
    line = np.array([plain.coefficients[0], slope])
    penalties = starting_penalties(line, dispersion, unit, float(information.sum()))
    bins = BinnedScores.around(penalties[0].anchor, z, score, information)
    found = [(*bins.best_shape(penalty.anchor, penalty), penalty) for penalty in penalties]
    shape, gain, penalty = max(found, key=lambda candidate: candidate[1])
    if not gain > _WORTH_FITTING * dispersion:
        return None, max(gain / dispersion, 0.0)
    straight = LearnedFit(direction, penalty.anchor, penalty, z, plain.point, plain.point.deviance)
    fit = refine(problem, columns, _toward(problem, straight, shape), dispersion)
    return fit, max((plain.point.deviance - fit.point.deviance) / dispersion, 0.0)


def refine(problem: Problem, columns: Floats, fit: LearnedFit, dispersion: float) -> LearnedFit:
    """Run rounds from `fit` until they gain no more."""
    fit = _with_shape(problem, fit, fit.shape)
    for _ in range(_MAX_ROUNDS):
        turn, expected = _newton_turn(problem, columns, fit)
        before = fit.objective
        for halvings in range(6):
            direction = fit.direction + turn / 2**halvings
            direction /= np.linalg.norm(direction)
            turned = replace(fit, direction=direction, z=direction @ columns)
            trial = _reshape(problem, _with_shape(problem, turned, fit.shape))
            if trial.objective < before or expected < _SETTLED * dispersion:
                break
        fit = trial if trial.objective < before else _reshape(problem, fit)
        # Newton's steps shrink so fast that the next gain is a small part of this one.
        if before - fit.objective < _SETTLED * dispersion:
            break
    return _finish(problem, fit)


def _with_shape(problem: Problem, fit: LearnedFit, shape: Floats) -> LearnedFit:
    point = problem.at(curve_table(fit.z, shape, False)[0])
    objective = point.deviance + fit.penalty.cost(shape, knots_over(fit.z))
    return replace(fit, shape=shape, point=point, objective=objective)


def _toward(problem: Problem, fit: LearnedFit, shape: Floats) -> LearnedFit:
    """Go as far toward `shape` as lowers the objective."""
    for halvings in range(5):
        trial = _with_shape(problem, fit, fit.shape + (shape - fit.shape) / 2**halvings)
        if trial.objective < fit.objective:
            return trial
    return fit


def _reshape(problem: Problem, fit: LearnedFit) -> LearnedFit:
    if fit.objective == np.inf:
        return fit
    bins = BinnedScores.around(fit.shape, fit.z, *problem.scoring(fit.point))
    return _toward(problem, fit, bins.best_shape(fit.shape, fit.penalty)[0])


def _newton_turn(problem: Problem, columns: Floats, fit: LearnedFit) -> tuple[Floats, float]:
    """The direction's part of a step in all parameters, and the gain expected of that step."""
    sums = sum_rows(problem, columns, fit)
    table = curve_table(knots_over(fit.z), fit.shape, True)
    jacobian = np.pad(fit.penalty.jacobian(table), ((len(columns), 0), (0, 0)))
    axes = fit.free_axes
    gradient = axes.T @ (sums.score - jacobian @ fit.penalty.residuals(fit.shape, table))
    step = np.linalg.solve(axes.T @ (sums.information + jacobian @ jacobian.T) @ axes, gradient)
    return (axes @ step)[: len(columns)], float(step @ gradient)


def _finish(problem: Problem, fit: LearnedFit) -> LearnedFit:
    """Make the curve monotone, then solve its level, so that a canonical link matches the observed total."""
    shape = made_monotone(fit.shape, fit.z.min(), fit.z.max())
    fixed = replace(problem, offset=problem.offset + curve_table(fit.z, shape, False)[0])
    level = fit_plain(fixed, np.ones((1, len(fit.z))), max_iter=100, start=np.zeros(1))
    shape[LEVEL] += level.coefficients[0]
    return replace(fit, shape=shape, point=level.point)
