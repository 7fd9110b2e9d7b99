"""The Kalman filter and smoother for one patient's series after another. Their cost is linear in the visits.

A value is the patient's line, plus a deviation that decays with time, plus noise. The line has a level and a
slope of its own, and the slope may drift. The state is (line, slope, deviation).
"""

import numpy as np

from qstat.arrays import Bools, Floats
from qstat.kernels import kernel, summing_kernel

# The parameters. TILT is the slope's regression on the level; the rest are logs of variances, and of a time.
NOISE, LEVEL, SERIAL, RANGE, SLOPE, TILT, DRIFT = range(7)
N_PARAMETERS = 7
# What the filter knows of a row before it sees it: the state's covariance with it (three), its own variance,
# and the time and the decay since the row before.
VARIANCE, _GAP, _DECAY = 3, 4, 5
_NUDGE = 1e-5


@kernel
def gains(parameters: Floats, time: Floats, first: Bools, seen: Bools) -> Floats:
    """(rows, 6): all of the filter that does not depend on the values. `first` marks a patient's first row."""
    level, noise, serial = np.exp(parameters[LEVEL]), np.exp(parameters[NOISE]), np.exp(parameters[SERIAL])
    slope, drift, tilt = np.exp(parameters[SLOPE]), np.exp(parameters[DRIFT]), parameters[TILT]
    rate, known = np.exp(-parameters[RANGE]), np.empty((len(time), 6))
    aa = ab = ac = bb = bc = cc = gap = 0.0
    decay = 1.0
    for i in range(len(time)):
        if first[i]:
            reach = 1 + tilt * time[i]
            aa, ab = level * reach * reach + slope * time[i] ** 2, level * tilt * reach + slope * time[i]
            ac, bb, bc, cc = 0.0, level * tilt * tilt + slope, 0.0, serial
        else:
            if abs(time[i] - time[i - 1] - gap) > 1e-12 or first[i - 1]:
                gap = time[i] - time[i - 1]
                decay = np.exp(-rate * gap)
            aa += gap * (2 * ab + gap * (bb + drift * gap / 3))
            ab += gap * (bb + drift * gap / 2)
            bb += drift * gap
            ac, bc, cc = decay * (ac + gap * bc), decay * bc, serial + decay * decay * (cc - serial)
        a, b, c = aa + ac, ab + bc, ac + cc
        variance = max(a + c, 0.0) + noise
        known[i, 0], known[i, 1], known[i, 2], known[i, VARIANCE] = a, b, c, variance
        known[i, _GAP], known[i, _DECAY] = gap, decay
        if seen[i]:
            weight = 1 / variance
            aa, ab, ac = aa - a * a * weight, ab - a * b * weight, ac - a * c * weight
            bb, bc, cc = bb - b * b * weight, bc - b * c * weight, cc - c * c * weight
    return known


@kernel
def forecasts(known: Floats, first: Bools, seen: Bools, values: Floats, are_surprises: bool) -> Floats:
    """(rows, series): each value's expectation given the patient's earlier ones.

    With `are_surprises`, `values` hold each row's departure from that expectation, which simulates a series.
    """
    n_series = values.shape[1]
    expected, state = np.empty_like(values), np.zeros((3, n_series))
    for i in range(len(values)):
        keep, gap, decay = 0.0 if first[i] else 1.0, known[i, _GAP], known[i, _DECAY]
        weight = 1 / known[i, VARIANCE]
        a, b, c = known[i, 0] * weight, known[i, 1] * weight, known[i, 2] * weight
        for k in range(n_series):
            line, slope = keep * (state[0, k] + gap * state[1, k]), keep * state[1, k]
            deviation = keep * decay * state[2, k]
            expected[i, k] = line + deviation
            surprise = values[i, k] - (0.0 if are_surprises else line + deviation) if seen[i] else 0.0
            state[0, k], state[1, k] = line + a * surprise, slope + b * surprise
            state[2, k] = deviation + c * surprise
    return expected


@kernel
def whiten(known: Floats, first: Bools, values: Floats) -> None:
    """Replace each of (rows, series) `values` with its surprise over its SD. All rows are seen."""
    n_series = values.shape[1]
    lines, slopes, deviations = np.zeros(n_series), np.zeros(n_series), np.zeros(n_series)
    for i in range(len(values)):
        keep, gap, weight = 0.0 if first[i] else 1.0, known[i, _GAP], 1 / known[i, VARIANCE]
        a, b, c = known[i, 0] * weight, known[i, 1] * weight, known[i, 2] * weight
        decay, scale, row = keep * known[i, _DECAY], np.sqrt(weight), values[i]
        for k in range(n_series):
            line, deviation = keep * (lines[k] + gap * slopes[k]), decay * deviations[k]
            surprise = row[k] - line - deviation
            lines[k], slopes[k] = line + a * surprise, keep * slopes[k] + b * surprise
            deviations[k], row[k] = deviation + c * surprise, surprise * scale


@kernel
def smooth(known: Floats, first: Bools, seen: Bools, values: Floats, expected: Floats) -> Floats:
    """Turn `expected` from forecasts into expectations given all of the patient's other rows, in place.

    Returns each value's variance about that (de Jong's deletion residuals, for the rows that are seen).
    """
    n_series = values.shape[1]
    pull, variances = np.zeros((3, n_series)), np.empty(len(values))
    aa = ab = ac = bb = bc = cc = 0.0
    for i in range(len(values) - 1, -1, -1):
        a, b, c, variance = known[i, 0], known[i, 1], known[i, 2], known[i, VARIANCE]
        ga, gb, gc = aa * a + ab * b + ac * c, ab * a + bb * b + bc * c, ac * a + bc * b + cc * c
        explained = a * ga + b * gb + c * gc
        precision = (1 + explained / variance) / variance
        variances[i] = 1 / precision if seen[i] else max(variance - explained, 1e-12 * variance)
        keep, gap, decay = 0.0 if first[i] else 1.0, known[i, _GAP], known[i, _DECAY]
        for k in range(n_series):
            later, score = a * pull[0, k] + b * pull[1, k] + c * pull[2, k], 0.0
            if seen[i]:
                score = (values[i, k] - expected[i, k] - later) / variance
                expected[i, k] = values[i, k] - score / precision
            else:
                expected[i, k] += later
            line = pull[0, k] + score
            pull[0, k], pull[1, k] = keep * line, keep * (pull[1, k] + gap * line)
            pull[2, k] = keep * decay * (pull[2, k] + score)
        if seen[i]:
            aa, cc = aa + precision - 2 * ga / variance, cc + precision - 2 * gc / variance
            ab, bc, ac = ab - gb / variance, bc - gb / variance, ac + precision - (ga + gc) / variance
        bb, bc = keep * (bb + gap * (2 * ab + gap * aa)), keep * decay * (bc + gap * ac)
        aa, ab, ac, cc = keep * aa, keep * (ab + gap * aa), keep * decay * ac, keep * decay * decay * cc
    return variances


@summing_kernel
def scoring(
    parameters: Floats, n_free: int, time: Floats, first: Bools, seen: Bools, values: Floats
) -> Floats:
    """A matrix of Fisher's information on the first `n_free` parameters, bordered by their score.

    Its last cell is the log-likelihood. `values` are (rows, 1), and all seen. Derivatives are by differences.
    """
    n_rows = len(values)
    known = gains(parameters, time, first, seen)
    expected = forecasts(known, first, seen, values, False)
    terms, total, scales = np.empty((n_free + 1, 2 * n_rows)), 0.0, np.empty(n_rows)
    for i in range(n_rows):
        scales[i] = 1 / np.sqrt(known[i, VARIANCE])
        surprise = (values[i, 0] - expected[i, 0]) * scales[i]
        terms[n_free, i], terms[n_free, n_rows + i] = surprise, (surprise * surprise - 1) * 0.5**0.5
        total += np.log(scales[i]) - surprise * surprise / 2
    for p in range(n_free):
        nudged = parameters.copy()
        nudged[p] += _NUDGE
        moved = gains(nudged, time, first, seen)
        shifted = forecasts(moved, first, seen, values, False)
        for i in range(n_rows):
            terms[p, i] = (shifted[i, 0] - expected[i, 0]) * scales[i] * (1 / _NUDGE)
            change = moved[i, VARIANCE] - known[i, VARIANCE]
            terms[p, n_rows + i] = change * scales[i] * scales[i] * (0.5**0.5 / _NUDGE)
    bordered = np.empty((n_free + 1, n_free + 1))
    for p in range(n_free + 1):
        for q in range(p + 1):
            product = 0.0
            for i in range(2 * n_rows):
                product += terms[p, i] * terms[q, i]
            bordered[p, q] = bordered[q, p] = product
    bordered[n_free, n_free] = total
    return bordered
