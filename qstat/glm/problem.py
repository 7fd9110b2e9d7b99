"""The outcome side of a fit: its deviance, scores and information at any linear predictor."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from qstat.arrays import Bools, Floats
from qstat.glm.families import Family
from qstat.glm.links import LARGEST_LOG
from qstat.kernels import summing_kernel


@summing_kernel
def _log_deviance(
    y: Floats, log_y: Floats, weights: Floats, eta: Floats, mean: Floats, poisson: bool
) -> float:
    """Poisson's or gamma's deviance. eta is the log of the mean, unless the mean is held at its limit."""
    total = 0.0
    for i in range(len(y)):
        log_ratio = log_y[i] - min(max(eta[i], -LARGEST_LOG), LARGEST_LOG)
        total += weights[i] * (
            y[i] * log_ratio - (y[i] - mean[i]) if poisson else y[i] / mean[i] - 1 - log_ratio
        )
    return 2 * total


@dataclass(frozen=True)
class Point:
    """One candidate fit. `eta` includes the offset, and means out of range have infinite deviance."""

    eta: Floats
    mean: Floats
    deviance: float


@dataclass(frozen=True)
class Problem:
    """`offset` includes the log of `exposure`, and `weights` allow for it too. `volumes` are weight × exposure."""

    family: Family
    y: Floats
    weights: Floats
    offset: Floats
    volumes: Floats
    exposure: Floats | None = None

    @classmethod
    def of(
        cls, family: Family, y: Floats, weights: Floats, offset: Floats, exposure: Floats | None
    ) -> "Problem":
        y, weights = y.copy(), weights.copy()  # They may be views of the user's table.
        if exposure is None:
            return cls(family, y, weights, offset, weights)
        volumes, offset = weights * exposure, offset + np.log(exposure)
        return cls(family, y, weights, offset, volumes, exposure).under(family)

    @cached_property
    def shares(self) -> Floats:
        return self.weights / self.weights.sum()

    @property
    def given_weights(self) -> Floats:
        return self.volumes if self.exposure is None else self.volumes / self.exposure

    @property
    def units(self) -> Floats:
        """What turns a rate into each row's mean: under the log link, the exposure and any other offset."""
        return (
            self.family.link.inverse(self.offset) if self.family.link_name == "log" else np.ones(len(self.y))
        )

    def under(self, family: Family) -> "Problem":
        """Time at risk scales the variance as it does the mean: this is the fit of y / exposure, weighted by it."""
        if self.exposure is None or family.power == 1:
            return replace(self, family=family)
        return replace(self, family=family, weights=self.volumes * self.exposure ** (family.power - 2))

    def rows(self, chosen: Bools | slice) -> "Problem":
        y, weights, offset, volumes = (
            np.ascontiguousarray(part[chosen]) for part in (self.y, self.weights, self.offset, self.volumes)
        )
        return Problem(
            self.family, y, weights, offset, volumes, None if self.exposure is None else self.exposure[chosen]
        )

    def at(self, linear: Floats) -> Point:
        eta, link = linear + self.offset, self.family.link
        low, high = self.family.mean_range
        with np.errstate(all="ignore"):
            mean = link.inverse(eta)
            valid = low < mean.min() and mean.max() < high and not (link.positive and eta.min() <= 0)
            deviance = self._deviance(eta, mean) if valid else np.inf
        return Point(eta, mean, max(float(deviance), 0.0) if np.isfinite(deviance) else np.inf)

    @cached_property
    def _log_y(self) -> Floats:
        return np.log(self.y + (self.y == 0))

    @cached_property
    def _misses(self) -> Floats | None:
        """1 − y, for outcomes that are all 0 or 1."""
        return 1 - self.y if self.family.proportions and ((self.y == 0) | (self.y == 1)).all() else None

    def _deviance(self, eta: Floats, mean: Floats) -> float:
        """The commonest families spare a logarithm, which is most of the cost."""
        if self._misses is not None:
            return -2 * float(self.weights @ np.log(np.abs(self._misses - mean)))
        if self.family.log_power and self.family.power in (1, 2):
            return _log_deviance(self.y, self._log_y, self.weights, eta, mean, self.family.power == 1)
        return float(self.weights @ self.family.unit_deviance(self.y, mean))

    def scoring(self, point: Point) -> tuple[Floats, Floats]:
        """Each row's score and expected information about its eta, at dispersion 1."""
        if self.family.log_power and self.family.power == 2:
            return self.weights * (self.y / point.mean - 1), self.weights
        ratio, derivative = self.weights, self.family.link.derivative(point.eta, point.mean)
        if not self.family.canonical:
            ratio = ratio * derivative / self.family.variance(point.mean)
        return ratio * (self.y - point.mean), ratio * derivative

    def observed_information(self, point: Point, score: Floats, information: Floats) -> Floats:
        family, link = self.family, self.family.link
        if family.canonical:
            return information
        if family.log_power:
            return information + (family.power - 1) * score
        step = 1e-5 if link.asymptotic else 1e-5 * np.abs(point.eta) + 1e-100
        above, below = (Point(eta, link.inverse(eta), np.nan) for eta in (point.eta + step, point.eta - step))
        return (self.scoring(below)[0] - self.scoring(above)[0]) / (2 * step)

    def pearson(self, point: Point) -> float:
        return float(self.weights @ ((self.y - point.mean) ** 2 / self.family.variance(point.mean)))

    def noise(self, point: Point, n_parameters: float) -> float:
        """Pearson's dispersion, even where the family fixes it: overdispersion is no evidence for an effect."""
        return max(self.pearson(point) / max(len(self.y) - n_parameters, 1), self.least_noise)

    @property
    def least_noise(self) -> float:
        return 0.0 if self.family.estimates_dispersion else min(1.0, float(self.weights.mean()))
