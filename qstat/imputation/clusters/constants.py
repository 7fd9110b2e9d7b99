"""Columns that never vary within a cluster, such as a patient's sex or a site's size."""

import numpy as np

from qstat.arrays import Floats, Ints
from qstat.imputation.clusters.visits import Visits, openings

VARIES = -1
# Changes that chance would have given, before their absence counts; in a tiny table, a share of the pairs of rows.
_LEAST_CONFLICTS, _LEAST_SHARE = 3.0, 0.3
_LEAST_ONCE = 10  # patients with one value each, before that counts as a field that is filled in once


def constant_levels(values: Floats, visits: Visits, *, lookahead: bool) -> Ints:
    """For each column of (columns, rows), the outermost level in which it is constant, or `VARIES`."""
    levels, once = np.full(len(values), VARIES), np.zeros(len(values), bool)
    innermost = len(visits.codes) - 1
    order, clusters = visits.grouped(innermost)
    first, patients = openings(clusters), values.take(order, axis=1)
    for column, own in enumerate(patients):
        rows = np.flatnonzero(~np.isnan(own))
        if openings(clusters[rows]).all():
            # REDCap's layout. A value that is recorded once and later, such as an outcome, was not known before.
            once[column] = True
            timed = visits.time is not None and not first.all()
            is_constant = timed and (first[rows].all() or (lookahead and _is_once_each(rows, clusters)))
        else:
            # A baseline field that was entered again for a few patients needs no further evidence.
            is_baseline = (
                first[rows][openings(clusters[rows])].all() and (~first[rows]).sum() < (~first).sum() / 4
            )
            is_constant = never_varies(
                own[rows], clusters[rows], 0 if is_baseline and visits.time is not None else None
            )
        levels[column] = innermost if is_constant else VARIES
    for level in reversed(range(innermost)):
        inner = visits.codes[level + 1]
        order, clusters = visits.grouped(level)
        for column in np.flatnonzero((levels == level + 1) | (once & (level + 1 == innermost))).tolist():
            rows = np.flatnonzero(~np.isnan(values[column, order]))
            rows = np.sort(rows[np.unique(inner[order[rows]], return_index=True)[1]])
            if never_varies(values[column, order[rows]], clusters[rows]):
                levels[column] = level
    return levels


def never_varies(values: Floats, clusters: Ints, least: float | None = None) -> bool:
    """Whether no cluster has two values, where chance would have given `least` changes. Clusters come in runs."""
    pairs = clusters[1:] == clusters[:-1]
    if (pairs & (values[1:] != values[:-1])).any() or not pairs.any():
        return False
    shares = np.unique(values, return_counts=True)[1] / len(values)
    n_pairs = int(pairs.sum())
    least = min(_LEAST_CONFLICTS, _LEAST_SHARE * n_pairs) if least is None else least
    return bool(n_pairs * (1 - shares @ shares) >= least)


def _is_once_each(rows: Ints, clusters: Ints) -> bool:
    """A test that is merely rare would have come twice for some patients."""
    sizes = np.bincount(clusters)
    return bool(
        (sizes @ (sizes - 1)) / 2 * (len(rows) / len(clusters)) ** 2 >= 3 and len(rows) >= _LEAST_ONCE
    )


def copy_known(values: Floats, order: Ints, clusters: Ints) -> None:
    """Give one column's blanks their cluster's last known value, or else its first, in place."""
    own = values[order]
    blank, places = np.isnan(own), np.arange(len(own))
    earlier = np.maximum.accumulate(np.where(blank, 0, places))
    later = np.minimum.accumulate(np.where(blank, len(own) - 1, places)[::-1])[::-1]
    before, after = (np.where(clusters[near] == clusters, own[near], np.nan) for near in (earlier, later))
    values[order] = np.where(np.isnan(before), after, before)
