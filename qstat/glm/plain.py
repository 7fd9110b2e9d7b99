"""The GLM with a fixed link, by Fisher scoring and Newton's method."""

from dataclasses import dataclass
from itertools import chain

import numpy as np
from scipy.linalg import eigvalsh

from qstat.arrays import Floats
from qstat.errors import InputError
from qstat.glm.basis import Basis
from qstat.glm.covariance import Information
from qstat.glm.families import Family
from qstat.glm.problem import Point, Problem
from qstat.wording import option_name, setting

_SCORING_STEPS = 6
_GLANCE = 100
_SAMPLE_ROWS, _SAMPLE_ROWS_A_COEFFICIENT = 4000, 300
_HALVINGS = [0.5**count for count in range(40)]


@dataclass(frozen=True)
class PlainFit:
    coefficients: Floats
    point: Point
    n_iter: int
    runaway: Floats | None = None
    """With separation, the direction in which the coefficients grow without limit."""


def fit_plain(
    problem: Problem,
    basis: Basis,
    max_iter: int,
    start: Floats | None = None,
    ridge: Floats | None = None,
    tolerance: float = 1e-11,
) -> PlainFit:
    """Minimise deviance + Σ ridge · coefficient², until a step gains under `tolerance` rows' deviance."""
    ridge = np.zeros(basis.size) if ridge is None else ridge
    if start is None:
        start = _start_from_sample(problem, basis, max_iter) if not ridge.any() else None
    point = None if start is None else problem.at(basis.linear(start))
    if start is None or point is None or point.deviance == np.inf:
        start, point = _start(problem, basis, ridge)
    coefficients = start
    if not basis.size:
        return PlainFit(coefficients, point, 0)
    family, n_rows = problem.family, len(problem.y)
    # Rounding in the means puts a floor under the deviance of a perfect fit.
    floor = 1e-13 * float(problem.weights @ (point.mean**2 / family.variance(point.mean)))
    can_separate = family.link.asymptotic and (family.proportions or problem.y.min() <= 0)
    convex = family.log_power and 1 <= family.power <= 2
    factored, last_gain = np.full(n_rows, np.inf), np.inf
    for iteration in range(1, max_iter + 1):
        score, information = problem.scoring(point)
        newton = family.canonical or (convex and iteration > 1)
        if not family.canonical and (convex or iteration > _SCORING_STEPS):
            # Scoring crawls when the model fits badly, and Newton's method does not.
            observed = problem.observed_information(point, score, information)
            information = np.maximum(observed, information * (1e-6 if newton else 0.05))
        drift = factored / information
        if (staleness := max(drift.max() - 1, 1 - drift.min())) > 0.02:
            hessian = _hessian(problem, basis, information).plus(ridge)
            factored, staleness = information, 0.0
        gradient = basis.project(score) - ridge * coefficients
        try:
            step = hessian.solve(gradient)
        except np.linalg.LinAlgError:
            break
        change, gain = basis.linear(step), abs(float(step @ gradient))
        noise = (point.deviance + floor) / n_rows
        beyond_rounding = gain - 1e4 * floor / n_rows
        drifting = can_separate and beyond_rounding < noise and _only_extremes_move(problem, change)
        if drifting and beyond_rounding < 1e-9 * point.deviance:
            return PlainFit(coefficients, point, iteration, runaway=step)
        linear = point.eta - problem.offset
        allowed = (point.deviance + ridge @ coefficients**2) * (1 + 1e-12) + floor
        # A level with no events falls by 1 a step, and its gain by a factor of e, so it may as well leap.
        leap = [6.0] if drifting and 0.3 < gain / last_gain < 0.45 else []
        for length in chain(leap, _HALVINGS):
            trial, moved = problem.at(linear + length * change), coefficients + length * step
            if trial.deviance + ridge @ moved**2 <= allowed - min(length, 1) * gain / 2:
                break
        else:
            break
        coefficients, point, last_gain = moved, trial, gain
        # Newton's next step is shorter than this one by about the share by which the information is out.
        out = staleness + max(change.max(), -change.min()) if newton and length == 1 and not drifting else 1
        if gain * min(100 * out**2, 1) <= tolerance * noise:
            return PlainFit(coefficients, point, iteration)
    raise InputError(f"The fit did not converge: {_cause(family, max_iter)}")


def _hessian(problem: Problem, basis: Basis, information: Floats) -> Information:
    """At a flat start the rows count by their weights alone, and the basis has those sums already."""
    ratios = information[:_GLANCE] / problem.shares[:_GLANCE]
    if np.ptp(ratios) < 1e-12 * ratios[0] and np.ptp(information / problem.shares) < 1e-12 * ratios[0]:
        return basis.moments.times(ratios[0])
    return basis.information(information)


def _only_extremes_move(problem: Problem, change: Floats) -> bool:
    moving = problem.y[np.abs(change) > 0.02]
    return len(moving) > 0 and bool(((moving <= 0) | (moving == problem.family.mean_range[1])).all())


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


def _start_from_sample(problem: Problem, basis: Basis, max_iter: int) -> Floats | None:
    """On a long table, the first steps need only some of the rows."""
    if basis.size < 4 or (sample := sampled(problem, basis)) is None:
        return None
    try:
        with np.errstate(all="ignore"):
            fit = fit_plain(*sample[1:], min(max_iter, 6), tolerance=1.0)
    except (InputError, np.linalg.LinAlgError):
        return None  # The sample lacks the events of a level, say.
    return fit.coefficients


def sampled(problem: Problem, basis: Basis) -> tuple[slice, Problem, Basis] | None:
    """Evenly spaced rows that can stand for all of them, if the table is long enough to gain by that."""
    stride = len(problem.y) // max(_SAMPLE_ROWS, _SAMPLE_ROWS_A_COEFFICIENT * basis.size)
    if stride < 4 or basis.indicators is not None:
        return None
    rows = slice(None, None, stride | 1)
    part = problem.rows(rows)
    smaller = basis.on_rows(rows, part.shares)
    # A rare level may be in few of these rows, or in none.
    ratios = eigvalsh(smaller.moments.core, basis.moments.core)
    return (rows, part, smaller) if ratios[0] > 0.6 and ratios[-1] < 1.6 else None


def _start(problem: Problem, basis: Basis, ridge: Floats) -> tuple[Floats, Point]:
    """The better of two projections: of the outcome shrunk to its mean, and of the mean itself."""
    shares, link = problem.shares, problem.family.link
    average = shares @ problem.y
    moments = basis.moments.plus(ridge / problem.weights.sum() + 1e-3 * (ridge > 0))
    with np.errstate(all="ignore"):
        flat = link.forward(np.array(average)) - shares @ problem.offset
        if problem.family.link_name == "log":
            flat = np.log(average / (shares @ link.inverse(problem.offset)))
        level = (
            flat * (np.arange(basis.size) == 0)
            if basis.intercept
            else moments.solve(basis.project(shares * flat))
        )
        starts = [level]
        # Outcomes that are mostly zeros say little one by one.
        if not basis.intercept or link.positive or 2 * np.count_nonzero(problem.y) > len(shares):
            shrunk = link.forward((problem.y + average) / 2) - problem.offset
            starts.append(moments.solve(basis.project(shares * shrunk)))
        candidates = [(start, problem.at(basis.linear(start))) for start in starts]
    start, point = min(candidates, key=lambda candidate: candidate[1].deviance)
    if point.deviance == np.inf:
        raise InputError(
            f"The fit cannot start: with the {problem.family.link_name} link, these terms and this offset "
            f"give means outside the range of the {problem.family.name} family. Use the family's usual link."
        )
    return start, point
