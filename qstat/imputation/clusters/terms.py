"""The fixed effects of a column's mixed model, from the other columns as a chain has them now."""

from functools import cached_property

import numpy as np

from qstat.arrays import Bools, Floats, Ints
from qstat.imputation.clusters.clustering import Clustering
from qstat.imputation.clusters.mixed import Design
from qstat.imputation.clusters.series import EXCHANGEABLE, FULL, INDEPENDENT, STATIONARY, Series
from qstat.imputation.clusters.trend import hat_basis, knots_for
from qstat.imputation.clusters.visits import Visits, cluster_means

_MOST_KNOTS, _MOST_TERMS, _MOST_MEANS = 12, 32, 8  # The second is for each kind of term.
_ROWS_A_TERM, _CLUSTERS_A_TERM = 6, 3
_LEAST_ARM = 10  # patients in a group, for it to have a course of its own
# The priors' precisions: a term may move a column by a few SDs.
_TREND, _MAIN, _CROSSED = 0.01, 0.2, 0.5


class Panel:
    """Rows by patient and time. `order` leads from them to the table's rows."""

    def __init__(self, clustering: Clustering, visits: Visits, time: Floats | None) -> None:
        self.timed, self.order = time is not None, visits.order
        scaled = np.zeros(len(self.order))
        if time is not None:
            scaled, known = (time - clustering.origin) / clustering.span, ~np.isnan(time)
            sums, counts = (np.bincount(visits.patients, each) for each in (np.nan_to_num(scaled), known))
            scaled = np.where(known, scaled, (sums / np.maximum(counts, 1))[visits.patients])
            self.order = self.order[np.lexsort((scaled[self.order], visits.patients[self.order]))]
        self.series = Series.of(visits.patients[self.order], scaled[self.order])
        self.levels = [_numbered(codes[self.order]) for codes in visits.codes]

    @cached_property
    def basis(self) -> Floats:
        most = min(_MOST_KNOTS, max(2, len(self.order) // (2 * _ROWS_A_TERM)))
        knots = knots_for(self.series.time, self.series.patients, most) if self.timed else np.zeros(1)
        return hat_basis(self.series.time, knots)

    @cached_property
    def course(self) -> Floats:
        """What a group's own course is made of: an effect at each of a few visits, or else two straight pieces."""
        if np.mean(self.basis.max(axis=1) == 1) > 0.9:
            return self.basis
        return hat_basis(self.series.time, np.unique(np.quantile(self.series.time, [0.01, 0.5, 0.99])))

    def row_design(
        self,
        features: Floats,
        varies: Bools,
        products: Floats,
        seen: Bools,
        n_targets: int,
        *,
        is_number: bool,
    ) -> Design:
        """For a column that varies. `features` are (rows, dimensions), the most relevant first.

        A feature that varies comes with its patient's mean, since effects within and between patients may differ.
        One that does not is crossed with time, since that is what a trial measures.
        """
        series, basis = self.series, self.basis
        n_patients = np.count_nonzero(series.take(seen).first)
        room, between = (
            min(int(seen.sum()) // _ROWS_A_TERM, _MOST_TERMS),
            n_patients // _CLUSTERS_A_TERM,
        )
        within, constant = (
            features.take(np.flatnonzero(varies)[:room], axis=1),
            features.take(np.flatnonzero(~varies)[: min(between, _MOST_TERMS)], axis=1),
        )
        means = cluster_means(
            within[:, : min(max(0, between - constant.shape[1]), _MOST_MEANS)], series.patients
        )[series.patients]
        main = [within, constant, means, products[:, : room // 3]]
        if len(self.levels) > 1:
            sites = self.levels[-2]
            main.append(
                _group_means(features[:, : (sites.max() + 1) // (2 * _CLUSTERS_A_TERM)], sites)[sites]
            )
        crossed = self._crossed(constant, room) if self.timed else []
        blocks = [(basis, _TREND), *((each, _MAIN) for each in main), *((each, _CROSSED) for each in crossed)]
        n_free = EXCHANGEABLE if not self.timed else FULL if is_number else STATIONARY
        return _design(series, blocks, n_targets, n_free, self.levels[-2] if len(self.levels) > 1 else None)

    def cluster_design(
        self, features: Floats, varies: Bools, seen: Bools, n_targets: int, level: int
    ) -> Design:
        """For a constant, with a row a cluster of that level: each feature's mean, and its slope over time."""
        clusters, room = (
            self.levels[level],
            min(max(1, np.count_nonzero(seen) // _CLUSTERS_A_TERM), _MOST_TERMS),
        )
        features, varies = features[:, :room].copy(), varies[:room]
        n_clusters, slopes = clusters.max() + 1, []
        if self.timed and varies.any():
            # Patients are seen at different times, so each is compared with the common course.
            gram = self.basis.T @ self.basis + 1e-6 * np.eye(self.basis.shape[1])
            features[:, varies] -= self.basis @ np.linalg.solve(gram, self.basis.T @ features[:, varies])
            time = self.series.time[:, np.newaxis]
            time = time - _group_means(time, clusters)[clusters]
            moving = features[:, varies][:, : room - features.shape[1]]
            slopes = [_group_means(moving * time, clusters) / (np.sqrt(np.mean(time**2)) or 1)]
        blocks: list[tuple[Floats, float]] = [(np.ones((n_clusters, 1)), _TREND)]
        for summary in (_group_means(features, clusters), *slopes):
            blocks.append(((summary - summary.mean(axis=0)) / np.maximum(summary.std(axis=0), 1e-3), _MAIN))
        sites = None
        if level:
            sites = np.empty(n_clusters, np.int64)
            sites[clusters] = self.levels[level - 1]
        return _design(
            Series.of(np.arange(n_clusters), np.zeros(n_clusters)), blocks, n_targets, INDEPENDENT, sites
        )

    def _crossed(self, constants: Floats, room: int) -> list[Floats]:
        """Each gets a slope. While there is room, groups get a whole course, and then numbers do."""
        patients, n_knots = constants[self.series.first], self.course.shape[1]
        lowest = np.count_nonzero(patients == patients.min(axis=0), axis=0)
        highest = np.count_nonzero(patients == patients.max(axis=0), axis=0)
        is_group = lowest + highest == len(patients)
        able = np.flatnonzero(~is_group | (np.minimum(lowest, highest) >= _LEAST_ARM))
        spare = max(room // n_knots, 1)
        whole = able[np.argsort(~is_group[able], kind="stable")][
            : max(spare, min(np.count_nonzero(is_group[able]), 2 * spare))
        ]
        centred = constants - patients.mean(axis=0)
        courses = [centred[:, [j]] * self.course for j in whole]
        return [*courses, centred[:, :room] * (2 * self.series.time[:, np.newaxis])]


def _design(
    series: Series, blocks: list[tuple[Floats, float]], n_targets: int, n_free: int, sites: Ints | None
) -> Design:
    precisions = np.repeat([precision for _, precision in blocks], [terms.shape[1] for terms, _ in blocks])
    terms = np.empty((len(series.time), len(precisions) + 1 + n_targets))
    np.concatenate([terms for terms, _ in blocks], axis=1, out=terms[:, : len(precisions)])
    return Design(series, terms, precisions, n_free, sites)


def _numbered(codes: Ints) -> Ints:
    """From 0, in the order of first appearance."""
    _, firsts, inverse = np.unique(codes, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(firsts))[inverse]


def _group_means(values: Floats, groups: Ints) -> Floats:
    order = np.argsort(groups, kind="stable")
    return cluster_means(values[order], groups[order])
