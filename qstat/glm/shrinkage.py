"""The ridge penalty on the levels of categories: its size, given or estimated from the data."""

from dataclasses import dataclass

import numpy as np

from qstat.arrays import Floats, Ints
from qstat.glm.basis import Basis
from qstat.glm.covariance import Information
from qstat.glm.plain import PlainFit, fit_plain
from qstat.glm.problem import Problem

_MAX_ROUNDS = 30
_MAX_UPDATES = 20
# As multiples of the whole table's information: a ridge that does nothing, and one that leaves nothing.
_LIMITS = (1e-9, 1e3)
# The ridge has settled when a round moves no term's effective number of levels by this share.
_SETTLED = 0.01


@dataclass(frozen=True)
class Shrinkage:
    """`strengths` multiply the sum of each term's squared coefficients, which is added to the deviance."""

    terms: Ints
    """Each shrunk term's block in the design."""
    members: Ints
    """For each indicator, its place in `terms`."""
    strengths: Floats
    n_free: int

    @classmethod
    def even(cls, basis: Basis, strength: float) -> "Shrinkage":
        assert basis.indicators is not None
        terms, members = np.unique(basis.indicators.terms, return_inverse=True)
        return cls(terms, members, np.full(len(terms), strength), len(basis.columns))

    @property
    def ridge(self) -> Floats:
        return np.concatenate([np.zeros(self.n_free), self.strengths[self.members]])

    def by_term(self, values: Floats) -> Floats:
        return np.bincount(self.members, values[self.n_free :])

    def credibilities(self, information: Information) -> Floats:
        """For each coefficient, the share that rests on the data. `information` includes the ridge."""
        return np.clip(1 - self.ridge * information.inverse().variances, 1e-12, 1)


def fit_shrunk(
    problem: Problem, basis: Basis, penalty: float | str, max_iter: int
) -> tuple[PlainFit, Shrinkage]:
    """A number is glum's and scikit-learn's `alpha`: it counts for each unit of weight."""
    if isinstance(penalty, str):
        return _estimated(problem, basis, max_iter)
    shrinkage = Shrinkage.even(basis, penalty * float(problem.volumes.sum()))
    return fit_plain(problem, basis, max_iter, ridge=shrinkage.ridge), shrinkage


def _estimated(problem: Problem, basis: Basis, max_iter: int) -> tuple[PlainFit, Shrinkage]:
    """Treat each term's levels as random effects, and estimate their variance by Schall's method."""
    total = _flat_information(problem)
    shrinkage, start = Shrinkage.even(basis, total / basis.size), None
    for _ in range(_MAX_ROUNDS):
        fit = fit_plain(problem, basis, max_iter, start, shrinkage.ridge, tolerance=1.0)
        shrinkage, settled = _updated(problem, basis, fit, shrinkage, total)
        start = fit.coefficients
        if settled:
            break
    return fit_plain(problem, basis, max_iter, start, shrinkage.ridge), shrinkage


def _flat_information(problem: Problem) -> float:
    """The information about the intercept, were every row's mean the table's."""
    family, mean = problem.family, np.atleast_1d(np.average(problem.y, weights=problem.weights))
    slope = family.link.derivative(family.link.forward(mean), mean)
    return float(problem.weights.sum() * (slope**2 / family.variance(mean))[0])


def _updated(
    problem: Problem, basis: Basis, fit: PlainFit, shrinkage: Shrinkage, total: float
) -> tuple[Shrinkage, bool]:
    """Updates on the quadratic approximation at `fit`, which touch no row. Also whether they moved little."""
    score, weights = problem.scoring(fit.point)
    information, ridge = basis.information(weights), shrinkage.ridge
    gradient = basis.project(score)
    shares = shrinkage.credibilities(information.plus(ridge))
    before = levels = shrinkage.by_term(shares)
    # A level's total is as noisy as its rows' scores. Pearson's dispersion would give a short policy's claim
    # as much say as a long one's, and so shrink too hard.
    spare = max(1 - (shrinkage.n_free + float(levels.sum())) / len(score), 1 / len(score))
    dispersion = max(float(score @ score / weights.sum()) / spare, problem.least_noise)
    coefficients = fit.coefficients
    for _ in range(_MAX_UPDATES):
        squares = np.maximum(shrinkage.by_term(coefficients**2), 1e-300)
        # Schall's update goes only a share of the way, about the levels' mean credibility, so it is stretched.
        stretch = np.maximum(levels / shrinkage.by_term(shares**2) / 2, 1)
        move = np.clip(stretch * np.log(dispersion * levels / squares / shrinkage.strengths + 1e-300), -2, 2)
        strengths = np.clip(shrinkage.strengths * np.exp(move), *np.multiply(_LIMITS, total))
        shrinkage = Shrinkage(shrinkage.terms, shrinkage.members, strengths, shrinkage.n_free)
        penalised = information.plus(ridge := shrinkage.ridge)
        coefficients = fit.coefficients + penalised.solve(gradient - ridge * fit.coefficients)
        shares = shrinkage.credibilities(penalised)
        last, levels = levels, shrinkage.by_term(shares)
        if _close(last, levels, _SETTLED / 4):
            break
    return shrinkage, _close(before, levels, _SETTLED)


def _close(old: Floats, new: Floats, share: float) -> bool:
    return bool((np.abs(new - old) <= share * (new + 1)).all())
