"""Whether the data support a learned link."""

import numpy as np

from qstat.arrays import Floats, Ints
from qstat.glm.basis import Basis
from qstat.glm.learned import LearnedFit
from qstat.glm.plain import PlainFit
from qstat.glm.problem import Problem

_LEAST_GAIN = 10.0
# Noise alone gains 1 in scaled deviance for each coefficient. At 5, noise is a fifth of the index's variance.
_SIGNAL_A_COEFFICIENT = 5.0
_SPARE_ROWS_NEEDED = 30
_LEVELS_NEEDED = 8
_MOST_COEFFICIENTS = 2000
_GLANCE = 100


def gain_needed(basis: Basis) -> float:
    """A curve lets every coefficient move again, and each move picks up some noise."""
    return max(_LEAST_GAIN, 9 + (basis.size - 1) / 4)


def obstacle(problem: Problem, basis: Basis, plain: PlainFit, null_deviance: float, dispersion: float) -> str:
    """Why no link can be learned, or "" if one can."""
    if not basis.intercept:
        return "it needs an intercept"
    if plain.runaway is not None:
        return "separation leaves the linear predictor without a finite range"
    if len(problem.y) - basis.size < _SPARE_ROWS_NEEDED:
        return f"it needs {_SPARE_ROWS_NEEDED} more rows than coefficients"
    if basis.size > _MOST_COEFFICIENTS:
        return f"it takes at most {_MOST_COEFFICIENTS:,} coefficients"
    if all(_fits_exactly(problem.y[rows], plain.point.mean[rows]) for rows in (slice(_GLANCE), slice(None))):
        return "the plain GLM fits exactly"
    index, needed = plain.point.eta - problem.offset, max(_LEVELS_NEEDED, basis.size + 1)
    unit = np.ptp(index) or 1
    if all(len(np.unique(np.round(part / unit, 9))) < needed for part in (index[: 4 * needed], index)):
        return "the linear predictor takes too few values to show a curve"
    # An index that is mostly noise has the rows with extreme outcomes at its ends, which looks like a curve.
    signal = (null_deviance - plain.point.deviance) / dispersion
    if signal < (enough := _LEAST_GAIN + _SIGNAL_A_COEFFICIENT * (basis.size - 1)):
        return f"the terms are too weak to show one (scaled deviance {max(signal, 0):.1f}, and {enough:g} is needed)"
    return ""


def _fits_exactly(y: Floats, mean: Floats) -> bool:
    return bool((np.abs(y - mean) <= 1e-8 * np.abs(mean) + 1e-10 * np.abs(y).max()).all())


def scaled_gain(
    problem: Problem, plain: PlainFit, fit: LearnedFit, dispersion: float, clusters: Ints | None
) -> float:
    """The fall in deviance over the dispersion, or over the noise along the bend if that is larger."""
    score, information = problem.scoring(plain.point)
    bend = fit.point.eta - plain.point.eta
    noise = float(np.sum((score * bend) ** 2))
    if clusters is not None:
        noise = max(noise, float(np.sum(np.bincount(clusters, problem.scoring(fit.point)[0] * bend) ** 2)))
    local_dispersion = noise / (float(information @ bend**2) or 1.0)
    return max((plain.point.deviance - fit.point.deviance) / max(dispersion, local_dispersion), 0.0)
