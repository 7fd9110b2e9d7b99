"""Draws that must lie within limits. They are spread there as the errors are, and not piled at an edge."""

import numpy as np

from qstat.arrays import Floats

_TAIL_SHARE = 0.1  # Beyond the errors seen, their tails fall off as in this outer share.


def redrawn_within(
    values: Floats,
    low: Floats,
    high: Floats,
    centres: Floats,
    scales: Floats,
    errors: Floats,
    chances: Floats,
) -> Floats:
    """`values`, with each one outside its limits drawn again as its centre plus its scale times one of `errors`."""
    out = np.flatnonzero((values < low) | (values > high))
    if not len(out):
        return values
    low, high = (np.broadcast_to(limit, values.shape)[out] for limit in (low, high))
    centres, scales, chances, errors = centres[out], scales[out], chances[out], np.sort(errors)
    first, last, shares = (low - centres) / scales, (high - centres) / scales, np.linspace(0, 1, len(errors))
    below, above = np.interp(first, errors, shares), np.interp(last, errors, shares)
    drawn = np.interp(below + chances * (above - below), shares, errors)
    count = max(1, int(_TAIL_SHARE * len(errors)))
    for beyond, edge, sign in ((below == 1, first, 1), (above == 0, last, -1)):
        if beyond.any():
            tail = (sign * errors)[::sign][-count - 1 :]
            mean = max(float(np.mean(tail - tail[0])), 1e-9)
            reach = -np.expm1(-(last - first)[beyond] / mean)
            drawn[beyond] = edge[beyond] - sign * mean * np.log1p(-chances[beyond] * reach)
    values[out] = np.clip(centres + scales * drawn, low, high)
    return values
