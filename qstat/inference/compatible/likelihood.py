"""How likely a row's outcome and other columns are, as its terms change."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from qstat.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class NormalResponses:
    """Columns that are jointly normal about a regression on the terms. Only a row's observed cells count."""

    slopes: Floats  # (terms, responses)
    covariance: Floats
    residuals: Floats  # (rows, responses)
    seen: Bools  # (rows, responses)

    def log_likelihood(self, rows: Ints, places: Ints, changes: Floats) -> Floats:
        """(rows, candidates), for (rows, candidates, places) `changes` in the terms."""
        slopes = self.slopes[places]
        precisions, which = self._precisions(self.seen[rows])
        pulls = slopes @ precisions
        towards, curvature = pulls[which] @ self.residuals[rows, :, None], (pulls @ slopes.T)[which]
        return np.einsum("rkp,rkp->rk", changes, towards.swapaxes(1, 2) - changes @ curvature / 2)

    def first_given_rest(self, rows: Ints) -> tuple[Floats, Floats]:
        """How far the first response lies from its mean given the row's other cells, and its spread there."""
        seen = self.seen[rows]
        seen[:, 0] = True
        precisions, which = self._precisions(seen)
        first = precisions[which, 0]
        return (first * self.residuals[rows]).sum(axis=1) / first[:, 0], first[:, 0] ** -0.5

    def _precisions(self, seen: Bools) -> tuple[Floats, Ints]:
        """One for each pattern of blanks, with zeros at them, and each row's pattern. At most 62 responses."""
        _, firsts, which = np.unique(seen @ (1 << np.arange(seen.shape[1])), True, True)
        both = seen[firsts, :, None] & seen[firsts, None, :]
        return np.linalg.inv(np.where(both, self.covariance, np.eye(seen.shape[1]))) * both, which


@dataclass(frozen=True)
class EventResponse:
    """A logistic or Cox outcome, whose log likelihood is events × linear − normaliser(linear)."""

    slopes: Floats  # (terms,)
    linear: Floats  # (rows,)
    events: Floats
    normaliser: Callable[[Ints, Floats], Floats]

    def log_likelihood(self, rows: Ints, places: Ints, changes: Floats) -> Floats:
        linear = self.linear[rows, None] + changes @ self.slopes[places]
        return self.events[rows, None] * linear - self.normaliser(rows, linear)
