"""The course that all patients share: straight between knots, and level beyond them."""

import numpy as np

from qstat.arrays import Floats, Ints

LEAST_PATIENTS = 5  # behind each knot, so that a saved trend is nobody's own
_ROWS_A_KNOT, _MOST_QUANTILES = 30, 8
_STIFFNESS = 10.0 ** np.arange(-2, 6)  # the penalties that are tried, relative to a knot's information


def knots_for(time: Floats, patients: Ints, most: int) -> Floats:
    """The scheduled times, if there are at most `most`, or else quantiles. Rows are by patient and time."""
    fresh = np.ones(len(time), bool)
    fresh[1:] = (time[1:] != time[:-1]) | (patients[1:] != patients[:-1])
    times, counts = np.unique(time[fresh], return_counts=True)
    scheduled = counts >= LEAST_PATIENTS
    if scheduled.sum() <= most and counts[scheduled].sum() >= 0.9 * counts.sum():
        return times[scheduled]
    n_knots = min(max(2, len(time) // _ROWS_A_KNOT), _MOST_QUANTILES, most)
    ordered, edge = np.sort(time), min(LEAST_PATIENTS, len(time) // 4)
    places = np.linspace(edge, len(time) - 1 - edge, n_knots).astype(np.int64)
    return np.unique(ordered[places])


def hat_basis(time: Floats, knots: Floats) -> Floats:
    """(rows, knots): the weights that interpolate between the knots."""
    place = np.interp(time, knots, np.arange(len(knots)))
    return np.maximum(1 - np.abs(place[:, np.newaxis] - np.arange(len(knots))), 0)


def smoothed_heights(basis: Floats, values: Floats, knots: Floats) -> Floats:
    """(knots, series), from a whitened basis and values. Bends are penalised as the marginal likelihood prefers."""
    gram, moments = basis.T @ basis + 1e-6 * np.eye(len(knots)), basis.T @ values
    if len(knots) < 3:
        return np.linalg.solve(gram, moments)
    gaps = np.diff(knots)[:, np.newaxis]
    bends = np.diff(np.diff(np.eye(len(knots)), axis=0) / gaps, axis=0) / np.sqrt(gaps[1:] + gaps[:-1])
    penalty = bends.T @ bends
    weights = _STIFFNESS * gram.trace() / penalty.trace()
    systems = gram + weights[:, np.newaxis, np.newaxis] * penalty
    systems *= 1 + 1e-13 * np.eye(len(knots))  # A column may follow time exactly.
    heights = np.linalg.solve(systems, moments[np.newaxis])
    complexity = np.linalg.slogdet(systems)[1] - len(bends) * np.log(weights)
    return heights[np.argmax((heights * moments).sum(axis=(1, 2)) - values.shape[1] * complexity)]
