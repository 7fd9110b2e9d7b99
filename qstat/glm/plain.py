"""The GLM with a fixed link, by Fisher scoring."""

from dataclasses import dataclass

import numpy as np

from qstat.arrays import Floats
from qstat.errors import InputError
from qstat.glm.basis import gram
from qstat.glm.families import Family
from qstat.wording import option_name, setting

_SCORING_STEPS = 6


@dataclass(frozen=True)
class Point:
    """One candidate fit. `eta` includes the offset, and means out of range have infinite deviance."""

    eta: Floats
    mean: Floats
    deviance: float


@dataclass(frozen=True)
class Problem:
    """The outcome side of a fit. Every weight is positive."""

    family: Family
    y: Floats
    weights: Floats
    offset: Floats

    def at(self, linear: Floats) -> Point:
        eta, link = linear + self.offset, self.family.link
        low, high = self.family.mean_range
        with np.errstate(all="ignore"):
            mean = link.inverse(eta)
            valid = low < mean.min() and mean.max() < high and not (link.positive and eta.min() <= 0)
            deviance = self.weights @ self.family.unit_deviance(self.y, mean) if valid else np.inf
        return Point(eta, mean, max(float(deviance), 0.0) if np.isfinite(deviance) else np.inf)

    def scoring(self, point: Point) -> tuple[Floats, Floats]:
        """Each row's score and expected information about its eta, at dispersion 1."""
        derivative = self.family.link.derivative(point.eta, point.mean)
        ratio = self.weights * derivative / self.family.variance(point.mean)
        return ratio * (self.y - point.mean), ratio * derivative

    def observed_information(self, point: Point) -> Floats:
        link = self.family.link
        step = 1e-5 if link.asymptotic else 1e-5 * np.abs(point.eta) + 1e-100
        above, below = (Point(eta, link.inverse(eta), np.nan) for eta in (point.eta + step, point.eta - step))
        return (self.scoring(below)[0] - self.scoring(above)[0]) / (2 * step)

    def pearson(self, point: Point) -> float:
        return float(self.weights @ ((self.y - point.mean) ** 2 / self.family.variance(point.mean)))


@dataclass(frozen=True)
class PlainFit:
    coefficients: Floats
    point: Point
    n_iter: int
    runaway: Floats | None = None
    """With separation, the direction in which the coefficients grow without limit."""


def fit_plain(problem: Problem, columns: Floats, max_iter: int, start: Floats | None = None) -> PlainFit:
    """`columns` (k, rows) are orthonormal under the weights."""
    coefficients = _start(problem, columns) if start is None else start
    point = problem.at(coefficients @ columns)
    if not len(columns):
        return PlainFit(coefficients, point, 0)
    family, n_rows = problem.family, len(problem.y)
    # Rounding in the means puts a floor under the deviance of a perfect fit.
    floor = 1e-13 * float(problem.weights @ (point.mean**2 / family.variance(point.mean)))
    can_separate = family.link.asymptotic and (family.proportions or problem.y.min() <= 0)
    factored = np.full(n_rows, np.inf)
    for iteration in range(1, max_iter + 1):
        score, information = problem.scoring(point)
        if iteration > _SCORING_STEPS:
            # Scoring crawls when the model fits badly, and Newton's method does not.
            information = np.maximum(problem.observed_information(point), information / 20)
        if np.abs(factored / information - 1).max() > 0.02:
            hessian, factored = gram(columns, information), information
        gradient = columns @ score
        try:
            step = np.linalg.solve(hessian, gradient)
        except np.linalg.LinAlgError:
            break
        change, gain = step @ columns, abs(float(step @ gradient))
        noise = (point.deviance + floor) / n_rows
        if can_separate and gain < 1e-8 * noise + 1e4 * floor / n_rows and np.abs(change).max() > 0.02:
            return PlainFit(coefficients, point, iteration, runaway=step)
        linear = point.eta - problem.offset
        for halvings in range(40):
            length = 0.5**halvings
            trial = problem.at(linear + length * change)
            if trial.deviance <= point.deviance * (1 + 1e-12) + floor - length * gain / 2:
                break
        else:
            break
        coefficients, point = coefficients + length * step, trial
        if gain <= 1e-11 * noise:
            return PlainFit(coefficients, point, iteration)
    raise InputError(f"The fit did not converge: {_cause(family, max_iter)}")


def _cause(family: Family, max_iter: int) -> str:
    if family.link.positive or (family.link_name == "identity" and family.power > 0):
        return (
            f"the {family.link_name} link lets means leave the range of the {family.name} family. "
            "Use the family's usual link."
        )
    if family.proportions and family.link_name == "log":
        return "the log link lets probabilities pass 1. Use the logit link."
    return (
        f"the coefficients had not settled within {setting('max_iter', max_iter)} steps. "
        f"Look for extreme values in the outcome and the predictors, or raise {option_name('max_iter')}."
    )


def _start(problem: Problem, columns: Floats) -> Floats:
    """The better of two projections: of the outcome shrunk to its mean, and of the mean itself."""
    shares = problem.weights / problem.weights.sum()
    average = shares @ problem.y
    link = problem.family.link
    with np.errstate(all="ignore"):
        flat = link.forward(np.full(len(shares), average))
        targets = link.forward((problem.y + average) / 2) - problem.offset, flat - shares @ problem.offset
        starts = [columns @ (shares * target) for target in targets]
        deviances = [problem.at(start @ columns).deviance for start in starts]
    if min(deviances) == np.inf:
        raise InputError(
            f"The fit cannot start: with the {problem.family.link_name} link, these terms and this offset "
            f"give means outside the range of the {problem.family.name} family. Use the family's usual link."
        )
    return starts[int(np.argmin(deviances))]
