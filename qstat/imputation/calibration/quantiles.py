"""Quantiles as curves over the log odds of their level, on which tails are nearly straight."""

from functools import lru_cache

import numpy as np

from qstat.arrays import Floats, Ints

LOG_ODDS = np.array([-8, -4.6, -2.944, -2.2, -1.4, -0.7, 0, 0.7, 1.4, 2.2, 2.944, 4.6, 8])
LOGISTIC = LOG_ODDS * np.sqrt(3) / np.pi  # with variance 1
_CUTS = (0, 0.02, 0.04, 0.07, 0.12, 0.2, 0.3, 0.43)
_FARTHEST = 30.0


def expit(log_odds: Floats) -> Floats:
    return 1 / (1 + np.exp(-np.clip(log_odds, -_FARTHEST, _FARTHEST)))


def smoothed_quantiles(ordered: Floats, least: int) -> Floats:
    """A curve for each sorted row, from the means of separate runs of `least` or more values. It needs two runs."""
    starts, weights = _runs(ordered.shape[-1], least)
    return np.add.reduceat(ordered, starts, axis=-1) @ weights


@lru_cache(maxsize=512)
def _runs(size: int, least: int) -> tuple[Ints, Floats]:
    cuts = [0]
    for cut in (max(least, round(share * size)) for share in _CUTS):
        if min(cut - cuts[-1], size - 2 * cut) >= least:
            cuts.append(cut)
    edges = np.array([*cuts, *(size - cut for cut in cuts[::-1])] if len(cuts) > 1 else [0, size // 2, size])
    starts, sizes = edges[:-1], np.diff(edges)
    # The expected log odds of an order statistic are a difference of harmonic numbers.
    harmonic = np.cumsum(np.append(0, 1 / np.arange(1, size)))
    place, along = _between(np.add.reduceat(harmonic - harmonic[::-1], starts) / sizes, LOG_ODDS)
    weights, points = np.zeros((len(sizes), len(LOG_ODDS))), np.arange(len(LOG_ODDS))
    weights[place, points], weights[place + 1, points] = 1 - along, along
    return starts, weights / sizes[:, np.newaxis]


def _between(knots: Floats, points: Floats) -> tuple[Ints, Floats]:
    """Each point's segment, and how far along it lies. The outer segments go on."""
    place = np.searchsorted(knots[1:-1], points)
    return place, (points - knots[place]) / (knots[place + 1] - knots[place])


def blended(knots: Floats, curves: Floats, points: Floats) -> Floats:
    """(points, width) from the `curves` at the `knots`. Beyond the outer knots they stay as they are."""
    position = np.interp(points, knots, np.arange(len(knots)))
    place = position.astype(np.intp)
    along = (position - place)[:, np.newaxis]
    return (1 - along) * curves[place] + along * curves[np.minimum(place + 1, len(knots) - 1)]


def quantiles_at(curves: Floats, levels: Floats) -> Floats:
    """Each curve's value at its own level."""
    levels = np.clip(levels, 1e-14, 1 - 1e-14)
    (place, along), rows = _between(LOG_ODDS, np.log(levels / (1 - levels))), np.arange(len(curves))
    return (1 - along) * curves[rows, place] + along * curves[rows, place + 1]


def levels_at(curves: Floats, values: Floats) -> Floats:
    """The share of each curve's distribution that lies below its own value."""
    place, rows = (curves[:, 1:-1] < values[:, np.newaxis]).sum(axis=1), np.arange(len(curves))
    start, rise = curves[rows, place], curves[rows, place + 1] - curves[rows, place]
    with np.errstate(over="ignore"):
        along = (values - start) / np.maximum(rise, 1e-300)
        return expit(LOG_ODDS[place] + along * np.diff(LOG_ODDS)[place])
