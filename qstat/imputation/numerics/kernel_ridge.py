"""Kernel ridge regression on landmarks, with a Matérn 3/2 kernel and a linear part.

It follows smooth surfaces, which trees can only approach in steps.
"""

from typing import NamedTuple

import numpy as np

from qstat.arrays import Floats, Ints
from qstat.imputation.numerics.column_models import add_linear
from qstat.imputation.numerics.microaggregation import LEAST_ROWS

_FOLDS = 4
_PENALTIES = (0.003, 0.03, 0.3)
_PILOT_PENALTY, _LINEAR_PENALTY, _JITTER = 0.1, 10.0, 1e-6
_PILOT_LANDMARKS, _PILOT_ROWS = 128, 1000
_MOST_LANDMARKS = 512
_ROWS_AT_A_TIME = 1024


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
    norm, rest = _penalties(landmarks)
    slopes = _solved(terms.T @ terms + _PILOT_PENALTY * norm + rest, terms.T @ targets)
    decay, squares = np.exp(-distances), np.zeros(len(even))
    for own in slopes.T:
        pulls = decay * own[: len(landmarks)]
        bends = pulls @ landmarks - pulls.sum(axis=1, keepdims=True) * scaled
        squares += np.square(bends * even + own[len(landmarks) : -1]).mean(axis=0)
    return unit_scales(features.var(axis=0), squares**0.8)


def unit_scales(variances: Floats, weights: Floats) -> Floats:
    """Scales whose squares follow `weights`, and under which the variances add up to one."""
    return np.sqrt(weights / max(float(weights @ variances), 1e-3 * float(weights.sum()), 1e-30))


def tuned(features: Floats, scales: Floats, targets: Floats, groups: Ints) -> tuple[float, int]:
    """The penalty that serves a small fit best on unseen groups, and how many landmarks are then worth their time."""
    count = min(_PILOT_LANDMARKS + len(features) // 4, _MOST_LANDMARKS)
    features, targets, held = (
        features[:_PILOT_ROWS],
        targets[:_PILOT_ROWS],
        groups[:_PILOT_ROWS] % _FOLDS == 0,
    )
    scaled = features * scales
    landmarks = scaled[:_PILOT_LANDMARKS]
    terms = _terms(_distances(scaled, landmarks), features)
    known, unseen = terms[~held], terms[held]
    gram, moment, (bends, rest) = known.T @ known, known.T @ targets[~held], _penalties(landmarks)
    errors = [
        np.square(unseen @ _solved(gram + p * bends + rest, moment) - targets[held]).sum() for p in _PENALTIES
    ]
    penalty = _PENALTIES[np.argmin(errors)]
    return penalty, _PILOT_LANDMARKS if penalty == _PENALTIES[-1] else count


def fit_kernel_ridge(
    features: Floats, dims: Ints, scales: Floats, targets: Floats, groups: Ints, landmarks: Floats, penalty: float
) -> tuple[KernelRidge, Floats]:  # fmt: skip
    """The model, and each row's prediction by a fit that saw nothing of its group. `landmarks` are scaled."""
    scaled, landmarks = features * scales, landmarks.astype(np.float32)
    held = [np.flatnonzero(groups % _FOLDS == fold) for fold in range(_FOLDS)]
    terms = [_terms(_distances(scaled[rows], landmarks), features[rows]) for rows in held]
    grams = [own.T @ own for own in terms]
    moments = [own.T @ targets[rows] for own, rows in zip(terms, held, strict=True)]
    bends, rest = _penalties(landmarks)
    gram, moment, predicted = (
        sum(grams, penalty * bends + rest),
        np.sum(moments, axis=0),
        np.empty_like(targets),
    )
    for rows, own, own_gram, own_moment in zip(held, terms, grams, moments, strict=True):
        predicted[rows] = own @ _solved(gram - own_gram, moment - own_moment)
    slopes = _solved(gram, moment).T.astype(np.float32, order="C")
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
    decay = np.exp(-distances)
    decay += decay * distances
    return decay


def _terms(distances: Floats, features: Floats) -> Floats:
    return np.column_stack([_matern(distances), features, np.ones(len(features))])


def _penalties(landmarks: Floats) -> tuple[Floats, Floats]:
    """On the terms' slopes: the kernel's norm, and what holds whatever weight that is given."""
    count, n_dims = landmarks.shape
    rest = np.diag(np.repeat([_JITTER, _LINEAR_PENALTY, _JITTER], [count, n_dims, 1]))
    bends = np.zeros_like(rest)
    bends[:count, :count] = _matern(_distances(landmarks, landmarks))
    return bends, rest


def _solved(gram: Floats, moments: Floats) -> Floats:
    from scipy.linalg import cho_solve  # The default fit has no need to wait for this import.

    # NumPy's factoring lets other threads run meanwhile.
    return np.asarray(cho_solve((np.linalg.cholesky(gram).T, False), moments, check_finite=False))
