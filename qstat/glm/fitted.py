"""What a fitted QGLM consists of, and the part of that which may leave the machine."""

from dataclasses import dataclass, field, replace

import numpy as np

from qstat.glm.covariance import Covariance
from qstat.glm.inputs import Encoding
from qstat.glm.predictor import Predictor
from qstat.glm.result import Result
from qstat.glm.support import Support


@dataclass(frozen=True)
class Fitted:
    encoding: Encoding
    predictor: Predictor
    result: Result
    support: Support = field(default_factory=Support)

    @property
    def has_intercept(self) -> bool:
        return len(self.result.names) > len(self.predictor.direction)

    def without_rows(self) -> "Fitted":
        """A level's covariances with the slopes spell out the mean of its rows, so a thin level's are dropped."""
        support, first = self.support, int(self.has_intercept)
        if not (support.thin_columns or any(support.thin_levels.values())):
            return self
        volumes = {name: values.copy() for name, values in support.volumes.items()}
        for name, thin in support.thin_levels.items():
            volumes[name][thin] = np.nan
        predictor, uncertainty = (
            self.predictor,
            self._uncoupled(self.result.uncertainty, intercept=self.has_intercept),
        )
        curve, width = predictor.curve, len(predictor.direction)
        if self.result.link_kept:
            predictor = replace(predictor, covariance=self._uncoupled(predictor.covariance, intercept=False))
        else:
            # Without its centre, a plain predictor has the coefficients' own covariance.
            shift = float(predictor.center @ predictor.direction)
            own, root = np.zeros(width + 1), np.zeros((width + 1, uncertainty.root.shape[1]))
            places = np.arange(-first, width)
            own[places], root[places] = uncertainty.own, uncertainty.root
            curve = replace(
                curve, low=curve.low + shift, high=curve.high + shift, mean_level=curve.mean_level - shift
            )
            predictor = replace(
                predictor, center=np.zeros(width), curve=curve, covariance=Covariance(own, root)
            )
        return Fitted(
            self.encoding, predictor, replace(self.result, uncertainty=uncertainty), Support(volumes)
        )

    def _uncoupled(self, covariance: Covariance, intercept: bool) -> Covariance:
        """A thin level keeps its variance, and that of its prediction for a typical row."""
        size, first = len(covariance.own), int(intercept)
        thin = first + np.array(self.support.thin_columns, dtype=int)
        typical = np.zeros(size)
        if intercept:
            typical[0], typical[1:] = 1, self.predictor.center
        typical[thin] = 0
        for factor, reduced, span in self.encoding.design.main_categories:
            places = first + np.array(span, dtype=int)
            inside, thin = np.intersect1d(thin, places), np.setdiff1d(thin, places)
            anchor = np.where(np.isin(np.arange(size), places), 0, typical)
            if reduced and span and 0 in self.support.thin_levels[factor.name]:
                # A thin reference is in every contrast. It changes places with the largest level meanwhile.
                largest, multiples = places[self.support.volumes[factor.name][1:].argmax()], np.zeros(size)
                multiples[:first], multiples[places], multiples[largest] = 1, -1, -2
                swapped = covariance.shifted(largest, multiples).uncoupled(
                    np.union1d(inside, largest), anchor
                )
                covariance = swapped.shifted(largest, multiples)
            elif len(inside):
                covariance = covariance.uncoupled(inside, anchor)
        return covariance.uncoupled(thin, typical).on_principal_axes()
