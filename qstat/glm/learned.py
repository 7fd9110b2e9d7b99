"""Learning the link and the index together, from the plain GLM.

The index is z = direction · columns, with a unit direction, so that it has mean 0 and variance 1.
Each round takes one Newton step for the direction over all rows, then refits the shape on bins.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import block_diag, null_space

from qstat.arrays import Floats
from qstat.glm.basis import blocks
from qstat.glm.curve import LEVEL, N_SHAPE, VALUE_GRADIENT, curve_table, interpolated_curve
from qstat.glm.plain import PlainFit, Point, Problem, fit_plain
from qstat.glm.shape import BinnedScores, Penalty, knots_over, made_monotone, starting_penalties

# In units of the dispersion: the gain on bins that is worth following up, and the gain that ends the rounds.
_WORTH_FITTING = 3.0
_SETTLED = 0.05
_MAX_ROUNDS = 50


@dataclass(frozen=True)
class LearnedFit:
    direction: Floats
    shape: Floats
    penalty: Penalty
    z: Floats
    slopes: Floats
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
    line: Floats
    """The level and slope of the straight line nearest to the curve: the weighted means of h and of z·h."""
    line_gradients: Floats
    """(2, parameters)."""


def sum_rows(problem: Problem, columns: Floats, fit: LearnedFit) -> Sums:
    width, size = len(columns), len(columns) + N_SHAPE
    roots, shares = np.sqrt(problem.scoring(fit.point)[1]), problem.weights / problem.weights.sum()
    moments = np.stack([shares, shares * fit.z])
    information, gradients = np.zeros((size, size)), np.zeros((2, size))
    for rows in blocks(len(roots)):
        table = curve_table(fit.z[rows], fit.shape, True)
        scaled = np.empty((size, table.shape[1]))
        np.multiply(columns[:, rows], table[1] * roots[rows], out=scaled[:width])
        np.multiply(table[VALUE_GRADIENT], roots[rows], out=scaled[width:])
        information += scaled @ scaled.T
        gradients += (moments[:, rows] / roots[rows]) @ scaled.T
    values = fit.point.eta - problem.offset
    gradients[1, :width] += columns @ (shares * values)
    return Sums(information, moments @ values, gradients)


def learn_link(
    problem: Problem, columns: Floats, plain: PlainFit, dispersion: float
) -> tuple[LearnedFit | None, float]:
    """The fit, unless the bins show no curve, and its gain in scaled deviance. `columns` omit the ones."""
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
    straight = LearnedFit(
        direction, penalty.anchor, penalty, z, np.full(len(z), slope), plain.point, plain.point.deviance
    )
    fit = refine(problem, columns, _toward(problem, straight, shape), dispersion)
    # Rows may be noisier where the curve bends than elsewhere, and noise is no evidence for it.
    bend = (fit.point.eta - plain.point.eta) ** 2
    local_dispersion = float(score**2 @ bend) / (float(information @ bend) or 1.0)
    return fit, max((plain.point.deviance - fit.point.deviance) / max(dispersion, local_dispersion), 0.0)


def refine(problem: Problem, columns: Floats, fit: LearnedFit, dispersion: float) -> LearnedFit:
    """Run rounds from `fit` until they gain no more. A Hessian serves while the gains fall quickly."""
    fit = _reshape(problem, _with_shape(problem, fit, fit.shape))
    inverse, last_gain = None, np.inf
    for _ in range(_MAX_ROUNDS):
        if inverse is None:
            inverse = _inverse_hessian(problem, columns, fit)
        gradient = columns @ (problem.scoring(fit.point)[0] * fit.slopes)
        gradient -= fit.direction * (fit.direction @ gradient)
        turn = inverse @ gradient
        if max(float(turn @ gradient), last_gain / 100) < _SETTLED * dispersion:
            break
        before, fit = fit.objective, _reshape(problem, _turned(problem, columns, fit, turn))
        gain = before - fit.objective
        if gain < _SETTLED * dispersion:
            break
        inverse, last_gain = inverse if gain < last_gain / 5 else None, gain
    return _finish(problem, fit)


def _with_shape(problem: Problem, fit: LearnedFit, shape: Floats) -> LearnedFit:
    values, slopes = interpolated_curve(fit.z, shape)
    point = problem.at(values)
    objective = point.deviance + fit.penalty.cost(shape, knots_over(fit.z))
    return replace(fit, shape=shape, slopes=slopes, point=point, objective=objective)


def _turned(problem: Problem, columns: Floats, fit: LearnedFit, turn: Floats) -> LearnedFit:
    """Go as far along `turn` as lowers the objective, if need be with the shape following."""
    for halvings in range(5):
        direction = fit.direction + turn / 2**halvings
        direction /= np.linalg.norm(direction)
        trial = _with_shape(problem, replace(fit, direction=direction, z=direction @ columns), fit.shape)
        if trial.objective < fit.objective or (trial := _reshape(problem, trial)).objective < fit.objective:
            return trial
    return fit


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


def _inverse_hessian(problem: Problem, columns: Floats, fit: LearnedFit) -> Floats:
    """The direction's block, which allows for the shape's following it."""
    width, axes = len(columns), fit.free_axes
    hessian = sum_rows(problem, columns, fit).information
    jacobian = fit.penalty.jacobian(fit.shape, knots_over(fit.z))
    hessian[width:, width:] += jacobian @ jacobian.T
    return axes[:width] @ np.linalg.solve(axes.T @ hessian @ axes, axes[:width].T)


def _finish(problem: Problem, fit: LearnedFit) -> LearnedFit:
    """Make the curve monotone, then solve its level, so that a canonical link matches the observed total."""
    shape = made_monotone(fit.shape, float(fit.z.min()), float(fit.z.max()))
    fixed = replace(problem, offset=problem.offset + curve_table(fit.z, shape, False)[0])
    level = fit_plain(fixed, np.ones((1, len(fit.z))), max_iter=100, start=np.zeros(1))
    shape[LEVEL] += level.coefficients[0]
    return replace(fit, shape=shape, point=level.point)
