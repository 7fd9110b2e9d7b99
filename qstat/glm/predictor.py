"""A fitted mean: from a model matrix to predictions and their standard errors."""

import warnings
from dataclasses import dataclass, replace

import numpy as np

from qstat.arrays import Bools, Floats
from qstat.errors import QstatWarning
from qstat.glm.covariance import Covariance
from qstat.glm.curve import Curve
from qstat.glm.families import Family
from qstat.glm.matrix import ModelMatrix, blocks
from qstat.wording import row_name

_EDGE = 1e-12
# A mean may always pass the training rows' extreme by this factor, however narrow their range.
_LEAST_REACH = float(np.log(10))


def _warn_held(held: Bools, why: str) -> None:
    if held.any():
        warnings.warn(
            f"{held.sum()} of {len(held)} predictions (first in {row_name(held.argmax())}) {why}.",
            QstatWarning,
            stacklevel=4,
        )


@dataclass(frozen=True)
class Predictor:
    """link(mean) = offset + curve((x − center) · direction)."""

    family: Family
    center: Floats
    direction: Floats
    curve: Curve
    covariance: Covariance
    """Of the direction, then of the curve's parameters."""
    guarded: bool
    """Whether exponential growth is held back far from the training rows."""
    level_variances: Floats | None = None
    """Under a penalty, for each indicator, the variance between the levels of its term."""
    unseen_variance: float = 0.0
    """The sum of those over the terms: what a row with no known level adds to its variance."""

    def _index(self, matrix: ModelMatrix) -> Floats:
        return matrix @ self.direction - self.center @ self.direction

    def displacements(self, matrix: ModelMatrix) -> tuple[Floats, float]:
        return self.curve.displacements(self._index(matrix))

    def eta(self, matrix: ModelMatrix, offset: Floats | float, readout: Floats | None = None) -> Floats:
        z, curve = self._index(matrix), self.curve
        if self.guarded:
            reach = max(curve.high - curve.low, _LEAST_REACH / curve.mean_slope)
            near = np.clip(z, curve.low - reach, curve.high + reach)
            _warn_held(near != z, "lie so far outside the training data that they are held at a limit")
            z = near
        eta = curve.values(z, readout) + offset
        if self.family.link.positive:
            _warn_held(eta <= 0, f"are beyond the {self.family.link_name} link's range, and held at its edge")
            eta = np.where(eta > 0, eta, _EDGE)
        return eta

    def mean(self, eta: Floats) -> Floats:
        mean = self.family.link.inverse(eta)
        low, high = self.family.mean_range
        outside = (mean < low) | (mean > high)
        _warn_held(outside, f"are beyond the {self.family.name} family's range, and held at its edge")
        return np.where(outside, np.clip(mean, low + _EDGE, high - _EDGE), mean)

    def eta_error(self, matrix: ModelMatrix) -> Floats:
        runs = blocks(len(matrix) or 1, self.covariance.root.shape[1] // 8)
        return np.sqrt(np.maximum(np.concatenate([self._variances(matrix.rows(rows)) for rows in runs]), 0))

    def _variances(self, matrix: ModelMatrix) -> Floats:
        own, root, width = self.covariance.own, self.covariance.root, matrix.width
        slopes, by_shape = self.curve.gradients(self._index(matrix))
        # The indicators stay sparse, so their centre is taken off after the products.
        centred, rest = replace(matrix, dense=matrix.dense - self.center[matrix.places]), self.center.copy()
        rest[matrix.places] = 0
        loadings = (centred @ root - rest @ root[:width]) * slopes[:, None] + by_shape.T @ root[width:]
        squares = (
            replace(centred, dense=centred.dense**2) @ (own[:width] * (1 - 2 * rest)) + own[:width] @ rest**2
        )
        variances = np.sum(loadings**2, axis=1) + slopes**2 * squares + own[width:] @ by_shape**2
        if self.level_variances is None:
            return variances
        return variances + self.unseen_variance - matrix @ self.level_variances
