"""Draws that must lie within limits. They are spread there as the errors are, and not piled at an edge."""

import numpy as np

from qstat.arrays import Floats

_TAIL_SHARE = 0.1  # Beyond the errors seen, their tails fall off as in this outer share.
_FEW_ERRORS = 0.02  # A smaller share of them is too few to give the shape of a tail.
_LEAST_TAIL = 0.5  # scales. The errors seen may stop short because the observed values were cut off.


def redrawn_within(
    values: Floats,
    low: Floats,
    high: Floats,
    centres: Floats,
    scales: Floats,
    errors: Floats,
    chances: Floats,
) -> Floats:
    """`values`, with each one outside its limits moved inside, or drawn again from its centre, scale and `errors`."""
    out = np.flatnonzero((values < low) | (values > high))
    if not len(out):
        return values
    low, high = (np.broadcast_to(limit, values.shape)[out] for limit in (low, high))
    centres, scales, chances, errors = centres[out], scales[out], chances[out], np.sort(errors)
    first, last, shares = (low - centres) / scales, (high - centres) / scales, np.linspace(0, 1, len(errors))
    below, above = np.interp(first, errors, shares), np.interp(last, errors, shares)
    drawn = np.interp(below + chances * (above - below), shares, errors)
    count = max(1, int(_TAIL_SHARE * len(errors)))
    for beyond, edge, sign in ((below > 1 - _FEW_ERRORS, first, 1), (above < _FEW_ERRORS, last, -1)):
        if beyond.any():
            tail = (sign * errors)[::sign][-count - 1 :]
            mean = max(float(np.mean(tail - tail[0])), _LEAST_TAIL)
            reach = -np.expm1(-(last - first)[beyond] / mean)
            drawn[beyond] = edge[beyond] - sign * mean * np.log1p(-chances[beyond] * reach)
    # A model that expects a lawful value has learned the limit from the data, and has only overshot. Drawing
    # again would count the limit twice, and push the fills' mean away from it.
    edges = np.clip(values[out], low, high)
    steps = np.sign(edges - values[out]) * np.minimum(
        np.minimum(np.abs(edges - values[out]), scales), high - low
    )
    is_learned = (low <= centres) & (centres <= high)
    values[out] = np.clip(np.where(is_learned, edges + chances * steps, centres + scales * drawn), low, high)
    return values
