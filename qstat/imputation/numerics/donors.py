"""Predictive mean matching: a blank takes the observed value of a row whose prediction is close to its own."""

from typing import Any, NamedTuple

import numpy as np

from qstat.arrays import Floats, Ints
from qstat.hashing import below, scramble
from qstat.imputation.numerics.column_models import to_bits
from qstat.imputation.numerics.microaggregation import LEAST_ROWS, donor_groups, group_values, means_by
from qstat.kernels import inlined, kernel, summing_kernel

_WINDOW = 24  # With several outputs, donors are sought this far to each side in the order of `keys`.
_ADJUSTED_SHARE = 0.5
_HEAP = 0.05  # A value that this share of the rows has, such as a zero, is given as it is.
_MOST_STRETCH = 3.0
_NONE = np.empty(0)


class Donors(NamedTuple):
    """One column's observed values in the order of their predictions, tied to no other cell of their rows."""

    keys: Floats  # (donors,) rising
    predictions: Floats  # (donors, outputs) float32
    values: Floats  # (donors,)
    # The rest is empty where values are given unadjusted.
    residuals: Floats = _NONE  # (donors,) standardised
    sizes: Floats = _NONE  # (donors,) the absolute residual that `spread` expects
    spread: Floats = _NONE  # as `Regression.spread`
    sorted_values: Floats = _NONE  # all observed values, rising
    # Predictions this close count as equal. Otherwise many like rows would all draw from the same few donors.
    reach: float = 0.0


def gather_donors(predictions: Floats, patterns: Floats, values: Floats, *others: Floats) -> Donors:
    """`others` are further fields with one number a donor."""
    keys, order = _sortable_keys(predictions, patterns)
    order.sort()
    order &= 0xFFFFFFFF
    fields: list[Any] = [keys, predictions, values, *others]
    return Donors(*[field.take(order, axis=0) for field in fields])


@kernel
def _sortable_keys(predictions: Floats, patterns: Floats) -> tuple[Floats, Ints]:
    """Keys at single precision, and their ordered bits above each one's number. Those sort fast, and stably."""
    keys, packed = _keys(predictions, patterns), np.empty(len(predictions), np.int64)
    for i in range(len(keys)):
        keys[i] = single = np.float32(keys[i])
        bits = np.int64(np.float32(single).view(np.int32))
        packed[i] = (-(bits & 0x7FFFFFFF) if bits < 0 else bits) << 32 | i
    return keys, packed


def summarised(donors: Donors, patterns: Floats, unit: float) -> Donors:
    """One donor for each group of five or more like ones. A number's `sorted_values` must be coarse already."""
    is_number = len(donors.spread) > 0
    groups = donor_groups(donors.keys, donors.values, is_number=is_number)
    predictions = np.column_stack([means_by(groups, own) for own in donors.predictions.T])
    predictions = to_bits(predictions, 10)
    means = means_by(groups, donors.values)
    if not is_number:
        kept = np.bincount(groups) >= min(LEAST_ROWS, int(np.bincount(groups).max()))
        return gather_donors(predictions[kept], patterns, np.rint(means[kept]))._replace(reach=donors.reach)
    values = group_values(groups, donors.values, donors.sorted_values)
    residuals = means_by(groups, donors.residuals) + (values - means) / unit
    sizes = np.maximum(means_by(groups, donors.sizes), 1e-6)
    # Means vary less than single errors do, most of all where the prediction is close.
    residuals *= np.clip(np.std(donors.residuals) / max(float(np.std(residuals)), 1e-12), 1, _MOST_STRETCH)
    few = gather_donors(
        predictions, patterns, values, *(to_bits(part, 6).astype(float) for part in (residuals, sizes))
    )
    return few._replace(spread=donors.spread, sorted_values=np.sort(values), reach=donors.reach)


@summing_kernel
def expected_sizes(spread: Floats, coded: Floats, rows: Ints) -> Floats:
    sizes = np.empty(len(rows))
    for i, row in enumerate(rows):
        total = spread[-2]
        for j in range(len(spread) - 2):
            total += spread[j] * coded[row, j]
        sizes[i] = max(total, spread[-1])
    return sizes


@kernel
def adjusted(donors: Donors, chosen: Ints, predictions: Floats, sizes: Floats, unit: float) -> Floats:
    """Each donor's value, moved halfway to the recipient's prediction and spread, then to an observed value.

    Unmoved, values are biased where donors are scarce. Moved all the way, they trust the model too far there.
    """
    sorted_values, values, wanted = donors.sorted_values, np.empty(len(chosen)), np.empty(len(chosen))
    for i, donor in enumerate(chosen):
        values[i], stretch = (
            donors.values[donor],
            donors.residuals[donor] * (sizes[i] / donors.sizes[donor] - 1),
        )
        wanted[i] = values[i] + _ADJUSTED_SHARE * unit * (predictions[i, 0] - donors.keys[donor] + stretch)
    places, heap = search(sorted_values, wanted, 0.0), max(2, int(_HEAP * len(sorted_values)))
    # A heap holds one of any `heap` places in a row, so few values need the test.
    for start in range(0, len(sorted_values), heap):
        first = _place_of(sorted_values, sorted_values[start])
        if first + heap < len(sorted_values) and sorted_values[first + heap] == sorted_values[first]:
            for i in range(len(values)):
                places[i] = -1 if values[i] == sorted_values[first] else places[i]
    for i, place in enumerate(places):
        if place >= 0:
            values[i] = sorted_values[_nearest_by_key(sorted_values, wanted[i], place, 0)]
    return values


@kernel
def search(ordered: Floats, wanted: Floats, shift: float) -> Ints:
    """`np.searchsorted(ordered, wanted + shift)`. All halve their spans together, so that their loads overlap."""
    places, size = np.zeros(len(wanted), np.int64), len(ordered)
    while size:
        half = size // 2
        for i in range(len(wanted)):
            places[i] += (size - half) * (ordered[np.uint64(places[i] + half)] < wanted[i] + shift)
        size = half
    return places


@kernel
def _place_of(ordered: Floats, wanted: float) -> int:
    place, size = 0, len(ordered)
    while size:
        half = size // 2
        place, size = place + (size - half) * (ordered[place + half] < wanted), half
    return place


@kernel
def _keys(predictions: Floats, patterns: Floats) -> Floats:
    """The prediction itself, or with several outputs the likeliest pattern and then how well it fits."""
    keys = np.empty(len(predictions))
    for i in range(len(predictions)):
        best = -np.inf
        for pattern in range(len(patterns)):
            fit = 0.0
            for k in range(predictions.shape[1]):
                fit += predictions[i, k] * patterns[pattern, k]
            if fit > best:
                best, keys[i] = fit, 4 * pattern + fit
    return keys


@kernel
def choose(
    donors: Donors, predictions: Floats, patterns: Floats, row_keys: Ints, seed: int, n_donors: int
) -> Ints:
    """A donor for each prediction: one of the `n_donors` nearest, or of all in reach. Its key and the seed choose."""
    keys, wanted, reach = donors.keys, _keys(predictions, patterns), donors.reach
    chosen, n_outputs, distances = (
        np.empty(len(wanted), np.int64),
        predictions.shape[1],
        np.empty(2 * _WINDOW),
    )
    lows = search(keys, wanted, -reach * (n_outputs == 1))
    highs = search(keys, wanted, reach) if n_outputs == 1 else lows
    for i in range(len(wanted)):
        bits, low, high = scramble(row_keys[i], seed), lows[i], highs[i]
        if high - low > n_donors:
            chosen[i] = low + below(bits, high - low)
            continue
        if n_outputs == 1:
            while low < high and keys[low] < wanted[i]:
                low += 1
            donor = _nearest_by_key(keys, wanted[i], low, below(bits, min(n_donors, len(keys))))
        else:
            low, high, n_near = max(0, low - _WINDOW), min(len(keys), low + _WINDOW), 0
            for other in range(low, high):
                distance = 0.0
                for k in range(n_outputs):
                    distance += (donors.predictions[np.uint64(other), k] - predictions[i, k]) ** 2
                distances[np.uint64(other - low)], n_near = distance, n_near + (distance < reach * reach)
            donor = low + _ranked(distances, high - low, bits, n_donors, n_near, reach * reach)
        # Donors with equal predictions are equally near, however many they are.
        if keys[donor] == keys[donor - 1] or keys[donor] == keys[(donor + 1) % len(keys)]:
            low = _place_of(keys, keys[donor])
            donor = low + below(bits >> 31, _place_of(keys, np.nextafter(keys[donor], np.inf)) - low)
        chosen[i] = donor
    return chosen


@inlined
def _ranked(distances: Floats, count: int, bits: int, n_donors: int, n_near: int, near: float) -> int:
    """One of the `n_near` distances below `near`, or if those are too few, one of the `n_donors` least."""
    place, left = 0, below(bits, min(max(n_donors, n_near), count))
    if n_near > n_donors:
        while distances[place] >= near or left:
            place, left = place + 1, left - (distances[place] < near)
        return place
    for _ in range(left + 1):
        least = np.inf
        for other in range(count):
            if distances[other] < least:
                place, least = other, distances[other]
        distances[place] = np.inf
    return place


@inlined
def _nearest_by_key(keys: Floats, wanted: float, place: int, rank: int) -> int:
    left, right, donor = place - 1, place, place
    for _ in range(rank + 1):
        if right == len(keys) or (left >= 0 and wanted - keys[left] <= keys[right] - wanted):
            donor, left = left, left - 1
        else:
            donor, right = right, right + 1
    return donor
