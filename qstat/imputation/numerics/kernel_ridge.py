"""Kernel ridge regression on landmarks, with a Matérn 3/2 kernel and a linear part.

It follows smooth surfaces, which trees can only approach in steps.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from qstat.arrays import Floats, Ints
from qstat.imputation.numerics.column_models import add_linear
from qstat.imputation.numerics.microaggregation import LEAST_ROWS

_FOLDS = 4
_PENALTY, _PILOT_PENALTY, _LINEAR_PENALTY, _JITTER = 0.03, 0.1, 10.0, 1e-5
_PILOT_LANDMARKS, _PILOT_ROWS = 128, 1500
_MOST_LANDMARKS = 512
_ROWS_AT_A_TIME = 1024

# From the scaled rows and the most that are wanted, the landmarks.
Landmarks = Callable[[Floats, int], Floats]


class KernelRidge(NamedTuple):
    dims: Ints
    scales: Floats  # (dims,)
    landmarks: Floats  # (landmarks, dims) float32, scaled
    slopes: Floats  # (outputs, landmarks + dims + 1) float32

    def predict(self, coded: Floats, rows: Ints) -> Floats:
        """A row's prediction does not depend on the rows beside it, as it would through BLAS."""
        predicted = np.zeros((len(rows), len(self.slopes)), np.float32)
        for first in range(0, len(rows), _ROWS_AT_A_TIME):
            features = coded[rows[first : first + _ROWS_AT_A_TIME]].take(self.dims, axis=1).astype(np.float64)
            scaled, gaps = features * self.scales, np.zeros((len(features), len(self.landmarks)), np.float32)
            # One more dimension for each squared length turns the distance into a single product.
            lengths = np.square(scaled).sum(axis=1)
            add_linear(
                _as_centres(self.landmarks), np.column_stack([scaled, lengths, np.ones(len(scaled))]), gaps
            )
            distances = np.sqrt(np.maximum(gaps, 0), dtype=np.float64)
            add_linear(self.slopes, _terms(distances, features), predicted[first:])
        return predicted


def first_rows(scaled: Floats, most: int) -> Floats:
    """Training rows are in an order that is as good as random."""
    return scaled[:most]


def group_means(points: Floats, most: int) -> Floats:
    """The means of disjoint groups of at least five near points, found by halving along the widest dimension."""
    size, waiting, means = max(LEAST_ROWS, -(-len(points) // most)), [points], []
    while waiting:
        if len(group := waiting.pop()) < 2 * size:
            means.append(group.mean(axis=0))
        else:
            ordered = group[np.argsort(group[:, group.var(axis=0).argmax()], kind="stable")]
            waiting += np.split(ordered, [len(group) // size // 2 * size])
    return np.array(means)


def gradient_scales(features: Floats, targets: Floats) -> Floats:
    """A scale for each feature that follows how steeply a small first fit changes along it."""
    features, targets = features[:_PILOT_ROWS].astype(np.float64), targets[:_PILOT_ROWS]
    even = unit_scales(features.var(axis=0), np.ones(features.shape[1]))
    scaled = features * even
    landmarks = scaled[:_PILOT_LANDMARKS]
    distances = _distances(scaled, landmarks)
    terms = _terms(distances, features)
    slopes = np.linalg.solve(terms.T @ terms + _penalty(landmarks, _PILOT_PENALTY), terms.T @ targets)
    decay, squares = np.exp(-distances), np.zeros(len(even))
    for own in slopes.T:
        pulls = decay * own[: len(landmarks)]
        bends = pulls @ landmarks - pulls.sum(axis=1, keepdims=True) * scaled
        squares += np.square(bends * even + own[len(landmarks) : -1]).mean(axis=0)
    return unit_scales(features.var(axis=0), squares**0.8)


def unit_scales(variances: Floats, weights: Floats) -> Floats:
    """Scales whose squares follow `weights`, and under which the variances add up to one."""
    return np.sqrt(weights / max(float(weights @ variances), 1e-3 * float(weights.sum()), 1e-30))


def fit_kernel_ridge(
    features: Floats, dims: Ints, scales: Floats, targets: Floats, groups: Ints, choose: Landmarks
) -> tuple[KernelRidge, Floats]:
    """The model, and each row's prediction by a fit that saw nothing of its group."""
    scaled, folds = features * scales, groups % _FOLDS
    landmarks = choose(scaled, _MOST_LANDMARKS).astype(np.float32)
    held = [np.flatnonzero(folds == fold) for fold in range(_FOLDS)]
    terms = [_terms(_distances(scaled[rows], landmarks), features[rows]) for rows in held]
    grams, moments = (
        [own.T @ own for own in terms],
        [own.T @ targets[rows] for own, rows in zip(terms, held, strict=True)],
    )
    gram, moment = _penalty(landmarks, _PENALTY) + sum(grams), np.sum(moments, axis=0)
    predicted = np.empty_like(targets)
    for rows, own, own_gram, own_moment in zip(held, terms, grams, moments, strict=True):
        predicted[rows] = own @ np.linalg.solve(gram - own_gram, moment - own_moment)
    slopes = np.linalg.solve(gram, moment).T.astype(np.float32, order="C")
    return KernelRidge(dims, scales, landmarks, slopes), predicted


def _as_centres(landmarks: Floats) -> Floats:
    lengths = np.square(landmarks, dtype=np.float64).sum(axis=1)
    return np.column_stack([-2 * landmarks, np.ones(len(landmarks)), lengths]).astype(np.float32)


def _distances(points: Floats, landmarks: Floats) -> Floats:
    points, landmarks = points.astype(np.float64), landmarks.astype(np.float64)
    squares = points @ (-2 * landmarks.T)
    squares += np.square(points).sum(axis=1, keepdims=True)
    squares += np.square(landmarks).sum(axis=1)
    return np.sqrt(np.maximum(squares, 0, out=squares), out=squares)


def _matern(distances: Floats) -> Floats:
    return (1 + distances) * np.exp(-distances)


def _terms(distances: Floats, features: Floats) -> Floats:
    return np.column_stack([_matern(distances), features, np.ones(len(features))])


def _penalty(landmarks: Floats, weight: float) -> Floats:
    count, n_dims = landmarks.shape
    penalty = np.diag(np.repeat([weight * _JITTER, _LINEAR_PENALTY, _JITTER], [count, n_dims, 1]))
    penalty[:count, :count] += weight * _matern(_distances(landmarks, landmarks))
    return penalty
