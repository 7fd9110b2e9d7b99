"""Predictive mean matching: a blank takes the observed value of a row whose prediction is close to its own."""

from typing import NamedTuple

import numpy as np

from qstat.arrays import Floats, Ints
from qstat.hashing import below, scramble
from qstat.kernels import inlined, kernel

_WINDOW = 24  # With several outputs, donors are sought this far to each side in the order of `keys`.


class Donors(NamedTuple):
    """One column's observed values in the order of their predictions, tied to no other cell of their rows."""

    keys: Floats  # (donors,) rising
    predictions: Floats  # (donors, outputs) float32
    values: Floats  # (donors,)


def gather_donors(predictions: Floats, values: Floats) -> Donors:
    keys = _keys(predictions)
    order = np.argsort(keys, kind="stable")
    return Donors(keys[order], predictions[order], values[order])


@kernel
def _keys(predictions: Floats) -> Floats:
    """The prediction itself, or with several outputs the likeliest one and then its chance."""
    keys = np.empty(len(predictions))
    for i in range(len(predictions)):
        best = np.argmax(predictions[i])
        keys[i] = 4 * best + predictions[i, best]
    return keys


@kernel
def draw(donors: Donors, predictions: Floats, row_keys: Ints, seed: int, n_donors: int) -> Floats:
    """A value for each prediction, from one of the `n_donors` nearest. The row's key and the seed choose."""
    keys, wanted = donors.keys, _keys(predictions)
    values, distances = np.empty(len(wanted)), np.empty(2 * _WINDOW)
    for i in range(len(wanted)):
        bits = scramble(row_keys[i], seed)
        place, rank = np.searchsorted(keys, wanted[i]), below(bits, min(n_donors, len(keys)))
        if predictions.shape[1] == 1:
            donor = _nearest_by_key(keys, wanted[i], place, rank)
        else:
            low, high = max(0, place - _WINDOW), min(len(keys), place + _WINDOW)
            for other in range(low, high):
                distances[other - low] = 0.0
                for k in range(predictions.shape[1]):
                    distances[other - low] += (donors.predictions[other, k] - predictions[i, k]) ** 2
            donor = low
            for _ in range(min(rank + 1, high - low)):
                donor = low + np.argmin(distances[: high - low])
                distances[donor - low] = np.inf
        # Donors with equal predictions are equally near, however many they are.
        if keys[donor] == keys[donor - 1] or keys[donor] == keys[(donor + 1) % len(keys)]:
            low = np.searchsorted(keys, keys[donor])
            donor = low + below(bits >> 31, np.searchsorted(keys, np.nextafter(keys[donor], np.inf)) - low)
        values[i] = donors.values[donor]
    return values


@inlined
def _nearest_by_key(keys: Floats, wanted: float, place: int, rank: int) -> int:
    left, right, donor = place - 1, place, place
    for _ in range(rank + 1):
        if right == len(keys) or (left >= 0 and wanted - keys[left] <= keys[right] - wanted):
            donor, left = left, left - 1
        else:
            donor, right = right, right + 1
    return donor
