"""A linear prediction of a skewed column often passes the end of its range. Cut off there, fills would heap up."""

import numpy as np

from qstat.arrays import Floats

_LEAST_BEYOND, _LEAST_SHARE = 3, 0.005
_WIDTHS = np.array([[0.1], [0.2], [0.35], [0.6], [1.0]])  # in errors of the prediction


def softened(predictions: Floats, end: float, width: float | Floats) -> Floats:
    """Far from `end` they are unchanged, and beyond it they level off. `width` is negative at an upper end."""
    return end + width * np.logaddexp(0, (predictions - end) / width)


def soft_ends(predictions: Floats, truth: Floats) -> list[tuple[float, float]]:
    """The end and best width for each end that out-of-bag `predictions` pass more often than `truth` lies at it."""
    ends = []
    for end, sign in ((float(truth.min()), 1), (float(truth.max()), -1)):
        beyond = np.count_nonzero(predictions < end if sign > 0 else predictions > end)
        if beyond >= max(_LEAST_BEYOND, _LEAST_SHARE * len(truth)) and beyond > np.count_nonzero(
            truth == end
        ):
            widths = sign * _WIDTHS * np.std(predictions - truth)
            errors = np.square(softened(predictions, end, widths) - truth).sum(axis=1)
            ends.append((end, float(widths[errors.argmin(), 0])))
    return ends
