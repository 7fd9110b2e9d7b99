"""Second opinions on a column: its nearest rows and a kernel ridge, each weighted by its error on unseen rows."""

from typing import NamedTuple

import numpy as np

from qstat.arrays import Floats, Ints
from qstat.hashing import row_keys
from qstat.imputation.clusters.visits import cluster_means
from qstat.imputation.engine.blending import Mixture
from qstat.imputation.engine.filling import Filling
from qstat.imputation.numerics.boosting import Boosted
from qstat.imputation.numerics.kernel_ridge import (
    KernelRidge,
    fit_kernel_ridge,
    gradient_scales,
    group_means,
    tuned,
    unit_scales,
)
from qstat.imputation.numerics.microaggregation import LEAST_ROWS
from qstat.imputation.numerics.neighbours import Neighbours, neighbour_means

_MOST_DIMS = 32
_FEWEST_ROWS = 30
_MOST_NEIGHBOURS, _MOST_RIDGE_ROWS = 8192, 5000
_TRIAL_ROWS, _BEST_TRIAL_ROWS = 300, 1500
_PRIOR_ROWS = 10.0  # The weights lean this much towards the forests alone.
_LEAST_GAIN, _BEST_LEAST_GAIN = 0.015, 0.003  # of the squared error


class Blended(NamedTuple):
    mixture: Mixture
    boosted: Boosted  # with the mixture's error


class Mixer:
    """It fits the mixtures of one chain, once the forests have filled the training rows."""

    def __init__(self, filling: Filling, *, with_neighbours: bool, is_private: bool) -> None:
        self.filling, self.with_neighbours, self.is_private = filling, with_neighbours, is_private
        self.coded, self.variances = filling.coded.copy(), filling.coded.var(axis=0, dtype=np.float64)
        self.owners = np.repeat(np.arange(len(filling.blank)), np.diff(filling.coding.starts))
        # A copy of a row, or another visit of its patient, would flatter a model that is judged on that row.
        self.visits = filling.table.visits
        self.groups = self.visits.patients.astype(np.int64) if self.visits else row_keys(filling.table.values)

    def fit(
        self, column: int, case: int, forests: Boosted, dims: Ints, relevance: Floats, masked: Floats | None
    ) -> Blended | None:
        """`dims` are the predictors, most relevant first. A kernel ridge is fitted if there are `masked` rows."""
        rows, dims = self.filling.observed(column), dims[:_MOST_DIMS]
        if len(rows) < _FEWEST_ROWS or not len(dims):
            return None
        outputs = self.filling.coding.outputs_of(column)
        tried = slice(_TRIAL_ROWS if masked is None else _BEST_TRIAL_ROWS)
        truth, scales = self.coded[rows, outputs], unit_scales(self.variances[dims], relevance[dims])
        opinions = np.zeros((3, *truth[tried].shape))
        opinions[0], ridge, neighbours = forests.oob[tried], None, None
        if masked is not None:
            features = masked[:_MOST_RIDGE_ROWS].take(dims, axis=1)
            scales = gradient_scales(features, truth)
            if found := self._ridge(features, dims, scales, truth[: len(features)], rows[: len(features)]):
                ridge, opinions[1] = found[0], found[1][tried]
        if self.with_neighbours:
            own = np.arange(outputs.start, outputs.stop)
            neighbours = Neighbours(self.coded, rows[:_MOST_NEIGHBOURS], own, dims, self.owners[dims], scales)
            opinions[2] = neighbour_means(
                neighbours, self.coded, self.filling.blank, rows[tried], self.groups
            )
        weights, intercept, share = _weighed(opinions, truth[tried])
        if 1 - share < (_LEAST_GAIN if masked is None else _BEST_LEAST_GAIN) or not weights[1:].any():
            return None
        mixture = Mixture(
            column,
            case,
            weights,
            intercept,
            ridge if weights[1] else None,
            neighbours if weights[2] else None,
        )
        return Blended(mixture, forests._replace(error=forests.error * share**0.5))

    def _ridge(
        self, features: Floats, dims: Ints, scales: Floats, truth: Floats, rows: Ints
    ) -> tuple[KernelRidge, Floats] | None:
        groups = self.groups[rows]
        if len(np.unique(groups)) < 2 * LEAST_ROWS:
            return None
        scaled, (penalty, count) = features * scales, tuned(features, scales, truth, groups)
        if self.is_private:
            order = np.argsort(groups, kind="stable")
            landmarks = group_means(cluster_means(scaled[order], groups[order]), count)
        else:
            landmarks = scaled[:count]  # Training rows are in an order that is as good as random.
        return fit_kernel_ridge(features, dims, scales, truth, groups, landmarks, penalty)


def _weighed(opinions: Floats, truth: Floats) -> tuple[Floats, Floats, float]:
    """Least squares with no negative weight: the weights, the intercept, and the share of squared error left."""
    terms = np.concatenate([opinions, [truth - opinions[0]]])
    means = terms.mean(axis=1)
    centred = (terms - means[:, np.newaxis]).reshape(len(terms), -1)
    gram = centred @ centred.T
    error = gram[-1, -1] + 1e-12
    steadied = gram[:-1, :-1] + _PRIOR_ROWS * error / len(truth) * np.eye(len(opinions))
    # `changes` are from the forests alone. A weight that falls below zero is held there, and the rest fitted again.
    alone, free = np.eye(len(opinions))[0], np.ones(len(opinions), bool)
    while True:
        changes = -alone * ~free
        changes[free] = np.linalg.solve(steadied[free][:, free], (gram[-1, :-1] - steadied @ changes)[free])
        if (weights := alone + changes).min() >= 0:
            break
        free[weights.argmin()] = False
    share = (error - 2 * changes @ gram[-1, :-1] + changes @ gram[:-1, :-1] @ changes) / error
    # The forests' mean is kept, since it rests on all the rows.
    return weights, -changes @ means[:-1], max(float(share), 0.0)
