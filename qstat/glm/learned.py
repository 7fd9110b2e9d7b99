"""Learning the link and the index together, from the plain GLM.

The index z is a combination of the basis' columns with mean 0 and variance 1.
Each round takes one Newton step for its direction over all rows, then refits the shape on bins.
"""

from dataclasses import dataclass, replace

import numpy as np

from qstat.arrays import Floats
from qstat.glm.basis import Basis, constant
from qstat.glm.covariance import solve
from qstat.glm.curve import LEVEL, N_SHAPE, interpolated_curve, interpolated_gradients
from qstat.glm.plain import PlainFit, fit_plain, sampled
from qstat.glm.problem import Point, Problem
from qstat.glm.products import gram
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


@dataclass(frozen=True)
class Tangent:
    """A learned fit to first order, in the direction and then the shape."""

    basis: Basis
    slopes: Floats
    by_shape: Floats
    constraints: Floats
    """(2, parameters): the direction may only turn, since z keeps its mean and variance."""

    @classmethod
    def at(cls, problem: Problem, basis: Basis, fit: LearnedFit) -> "Tangent":
        constraints = np.zeros((2, basis.size + N_SHAPE))
        for row, moment in zip(constraints, (problem.shares, problem.shares * fit.z), strict=True):
            row[: basis.size] = basis.project(moment)
        return cls(basis, fit.slopes, interpolated_gradients(fit.z, fit.shape), constraints)

    def project(self, scores: Floats) -> Floats:
        return np.concatenate([self.basis.project(scores * self.slopes), self.by_shape @ scores])

    def information(self, weights: Floats) -> Floats:
        sloped = weights * self.slopes
        cross = self.basis.project((sloped * self.by_shape).T).T
        direction = self.basis.information(sloped * self.slopes).toarray()
        return np.block([[direction, cross.T], [cross, gram(self.by_shape, weights)]])

    def inverse(self, information: Floats, of_penalty: Floats) -> Floats:
        """Under the constraints. `of_penalty` is the penalty's information about the shape."""
        size = len(information)
        system = np.block([[information, self.constraints.T], [self.constraints, np.zeros((2, 2))]])
        system[size - N_SHAPE : size, size - N_SHAPE : size] += of_penalty
        return solve(system)[:size, :size]


def _standardised(problem: Problem, basis: Basis, direction: Floats) -> tuple[Floats, Floats, float, float]:
    """The direction and z, and the mean and standard deviation that were taken out."""
    z = basis.linear(direction)
    z -= (mean := float(problem.shares @ z))
    z /= (spread := float(np.sqrt(problem.shares @ (z * z))))
    return np.append(direction[0] - mean, direction[1:]) / spread, z, mean, spread


def learn_link(
    problem: Problem, basis: Basis, plain: PlainFit, dispersion: float
) -> tuple[LearnedFit | None, float]:
    """The fit, unless the bins show no curve, and the gain in scaled deviance on the bins."""
    direction, z, level, slope = _standardised(problem, basis, plain.coefficients)
    score, information = problem.scoring(plain.point)
    unit = 1.0 if problem.family.link.asymptotic else slope
    penalties = starting_penalties(np.array([level, slope]), dispersion, unit, float(information.sum()))
    bins = BinnedScores.around(penalties[0].anchor, z, score, information)
    found = [(*bins.best_shape(penalty.anchor, penalty), penalty) for penalty in penalties]
    shape, gain, penalty = max(found, key=lambda candidate: candidate[1])
    if not gain > _WORTH_FITTING * dispersion:
        return None, max(gain / dispersion, 0.0)
    straight = LearnedFit(
        direction, penalty.anchor, penalty, z, np.full(len(z), slope), plain.point, plain.point.deviance
    )
    return refine(problem, basis, _toward(problem, straight, shape), dispersion), gain / dispersion


def refine(problem: Problem, basis: Basis, fit: LearnedFit, dispersion: float) -> LearnedFit:
    """Run rounds from `fit` until they gain no more. A Hessian serves while the gains fall quickly."""
    fit = _reshape(problem, _with_shape(problem, fit, fit.shape))
    inverse, last_gain, sample = None, np.inf, sampled(problem, basis)
    for _ in range(_MAX_ROUNDS):
        score, information = problem.scoring(fit.point)
        if inverse is None:
            inverse = _inverse_hessian(problem, basis, fit, information, sample)
        score *= fit.slopes
        gradient = basis.project(score - problem.shares * (score.sum() + fit.z * (fit.z @ score)))
        turn = inverse @ gradient
        if max(float(turn @ gradient), last_gain / 100) < _SETTLED * dispersion:
            break
        before, fit = fit.objective, _reshape(problem, _turned(problem, basis, fit, turn))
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


def _turned(problem: Problem, basis: Basis, fit: LearnedFit, turn: Floats) -> LearnedFit:
    """Go as far along `turn` as lowers the objective, if need be with the shape following."""
    for halvings in range(5):
        direction, z, _, _ = _standardised(problem, basis, fit.direction + turn / 2**halvings)
        trial = _with_shape(problem, replace(fit, direction=direction, z=z), fit.shape)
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


def _inverse_hessian(
    problem: Problem,
    basis: Basis,
    fit: LearnedFit,
    information: Floats,
    sample: tuple[slice, Problem, Basis] | None,
) -> Floats:
    """The direction's block, which allows for the shape's following it. It only steers, so a sample will do."""
    of_penalty = fit.penalty.hessian(fit.shape, knots_over(fit.z))
    if sample is not None:
        rows, problem, basis = sample
        information = information[rows] * (len(fit.z) / len(problem.y))
        fit = replace(fit, z=fit.z[rows].copy(), slopes=fit.slopes[rows].copy())
    tangent = Tangent.at(problem, basis, fit)
    return tangent.inverse(tangent.information(information), of_penalty)[:-N_SHAPE, :-N_SHAPE]


def _finish(problem: Problem, fit: LearnedFit) -> LearnedFit:
    """Make the curve monotone, then solve its level, so that a canonical link matches the observed total."""
    shape = made_monotone(fit.shape, float(fit.z.min()), float(fit.z.max()))
    values, slopes = interpolated_curve(fit.z, shape)
    fixed = replace(problem, offset=problem.offset + values)
    level = fit_plain(fixed, constant(problem.weights), max_iter=100, start=np.zeros(1), tolerance=1e-6)
    shape[LEVEL] += level.coefficients[0]
    return replace(fit, shape=shape, slopes=slopes, point=level.point)
