"""Summaries of five or more rows, to stand for single rows in a model that may be saved."""

import numpy as np

from qstat.arrays import Floats, Ints

LEAST_ROWS = 5
_MOST_GROUPS = 256
_FEW_ODD_VALUES = 0.2  # of the rows


def groups_of(count: int, size: int = LEAST_ROWS) -> Ints:
    """Numbers for `count` things in a row, in runs of at least `size` if there are that many."""
    return np.arange(count) * max(1, count // size) // max(1, count)


def means_by(groups: Ints, values: Floats) -> Floats:
    return np.bincount(groups, values) / np.bincount(groups)


def coarsened(ordered: Floats) -> Floats:
    """Sorted values, of which each that few rows share becomes the mean of such neighbours. They stay sorted.

    Where nearly all values are common, as doses are, an odd one takes the next common value instead.
    """
    distinct, places, counts = np.unique(ordered, return_inverse=True, return_counts=True)
    odd, coarse, common = counts[places] < LEAST_ROWS, ordered.copy(), distinct[counts >= LEAST_ROWS]
    if len(common) and odd.sum() < max(LEAST_ROWS, _FEW_ODD_VALUES * len(ordered)):
        coarse[odd] = common[np.searchsorted((common[1:] + common[:-1]) / 2, ordered[odd])]
    else:
        groups = groups_of(int(odd.sum()))
        coarse[odd] = means_by(groups, ordered[odd])[groups]
    return np.sort(coarse)


def donor_groups(keys: Floats, values: Floats, *, is_number: bool) -> Ints:
    """A group for each donor. A group's donors are close in value, or of one level, and then close in `keys`."""
    least = max(LEAST_ROWS, len(values) // _MOST_GROUPS)
    if is_number:
        order, size = np.lexsort((keys, values)), least * max(1, int(np.sqrt(len(values) / least)))
        classes = np.empty_like(order)
        classes[order] = groups_of(len(order), size)
    else:
        classes = np.unique(values, return_inverse=True)[1]
    order, counts = np.lexsort((keys, classes)), np.bincount(classes)
    own, n_groups = classes[order], np.maximum(1, counts // least)
    within = np.arange(len(order)) - (np.cumsum(counts) - counts)[own]
    groups = np.empty_like(order)
    groups[order] = (np.cumsum(n_groups) - n_groups)[own] + within * n_groups[own] // counts[own]
    return groups


def group_values(groups: Ints, values: Floats, coarse: Floats) -> Floats:
    """One of the `coarse` values for each group, by the rank of its mean, so that they keep the column's shape."""
    order = np.argsort(means_by(groups, values), kind="stable")
    sizes, chosen = np.bincount(groups)[order], np.empty(len(order))
    chosen[order] = coarse[(np.cumsum(sizes) - (sizes + 1) // 2) * len(coarse) // len(values)]
    return chosen
