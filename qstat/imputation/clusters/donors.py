"""From a mixed model's normal draws to values that a column really takes.

Near donors give a blank's distribution, and its normal draw picks from that, so a patient's fills stay alike.
"""

import numpy as np
from scipy.special import log_ndtr, ndtr

from qstat.arrays import Floats, Ints

_FEWEST, _MOST = 5, 40  # donors


def matched_values(predictions: Floats, values: Floats, wanted: Floats, scores: Floats) -> Floats:
    """For each `wanted` prediction, the quantile of near donors' `values` that its normal score names."""
    near = np.sort(values[_nearest(predictions, wanted)], axis=1)
    places = np.minimum((ndtr(scores) * near.shape[1]).astype(np.int64), near.shape[1] - 1)
    return near[np.arange(len(near)), places]


def matched_levels(predictions: Floats, indicators: Floats, wanted: Floats, scores: Floats) -> Ints:
    """The same for (rows, levels). The largest of log chance plus Gumbel noise is a draw from the chances."""
    chances = np.column_stack(
        [
            own[_nearest(known, new)].mean(axis=1)
            for known, own, new in zip(predictions.T, indicators.T, wanted.T, strict=True)
        ]
    )
    return np.argmax(
        np.log(chances + 1e-6 * indicators.mean(axis=0) + 1e-300) - np.log(1e-300 - log_ndtr(scores)), axis=1
    )


def _nearest(predictions: Floats, wanted: Floats) -> Ints:
    """(wanted, donors): a window about each in the order of the predictions."""
    size = min(max(_FEWEST, len(predictions) // 20), _MOST, len(predictions))
    order = np.argsort(predictions, kind="stable")
    starts = np.clip(predictions[order].searchsorted(wanted) - size // 2, 0, len(order) - size)
    return order[starts[:, np.newaxis] + np.arange(size)]
