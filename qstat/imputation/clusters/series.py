"""Patients' series under the model of `kalman`: predicting, simulating, and fitting its parameters."""

from typing import NamedTuple, Self

import numpy as np

from qstat.arrays import Bools, Floats, Ints
from qstat.imputation.clusters import kalman
from qstat.imputation.clusters.kalman import N_PARAMETERS, NOISE, SERIAL, TILT, VARIANCE
from qstat.imputation.clusters.visits import openings

# How many of the parameters a model frees: the noise, then the level, the serial part and the slope.
INDEPENDENT, EXCHANGEABLE, STATIONARY, FULL = 1, 2, 4, N_PARAMETERS
MOST_STACKED = 3
_LEAST_NOISE = -18.0  # Rounding would swamp less.
_ABSENT = -60.0  # the log of a variance that a model leaves out
_PRIOR_PRECISION = 1 / 9  # A weak prior about the start keeps a variance that the data lack off zero.
_MOST_STEPS, _LEAST_GAIN = 30, 0.2
_LAST_GAIN = 4.0  # From an earlier fit, a step that gains less than this lands close enough.
_LEAST_FACTOR, _MOST_FACTOR = 0.15, 8.0  # of a variance, in one step


class Series(NamedTuple):
    """Rows, one patient after another, each by time. Time is scaled to about −1/2 to 1/2."""

    patients: Ints
    time: Floats
    first: Bools

    @classmethod
    def of(cls, patients: Ints, time: Floats) -> Self:
        return cls(patients, time, openings(patients))

    def take(self, rows: Ints | Bools | slice) -> Self:
        return self.of(self.patients[rows], self.time[rows])

    def leading(self, n_rows: int, n_patients: int) -> slice:
        """The first whole patients that have that many rows, and are that many."""
        starts = np.append(np.flatnonzero(self.first), len(self.first))
        return slice(starts[min(max(int(starts.searchsorted(n_rows)), n_patients), len(starts) - 1)])

    def whitened(self, parameters: Floats, values: Floats) -> Floats:
        """(rows, series) without their correlation, for generalised least squares. It may spoil `values`."""
        values = np.ascontiguousarray(values, np.float64)
        kalman.whiten(
            kalman.gains(parameters, self.time, self.first, np.ones(len(values), bool)), self.first, values
        )
        return values

    def expected(
        self, parameters: Floats, values: Floats, seen: Bools, *, lookahead: bool = True
    ) -> tuple[Floats, Floats]:
        """The mean and variance of each row of (rows, series) `values`, given the patient's other seen rows."""
        known = kalman.gains(parameters, self.time, self.first, seen)
        means = kalman.forecasts(known, self.first, seen, values, False)
        return means, kalman.smooth(known, self.first, seen, values, means) if lookahead else known[
            :, VARIANCE
        ]

    def simulated(self, parameters: Floats, normals: Floats) -> Floats:
        seen = np.ones(len(normals), bool)
        known = kalman.gains(parameters, self.time, self.first, seen)
        surprises = normals * np.sqrt(known[:, VARIANCE, np.newaxis])
        return surprises + kalman.forecasts(known, self.first, seen, surprises, True)

    def starting_parameters(self, values: Floats, n_free: int) -> Floats:
        """From the variance of the values, and that of their changes between a patient's visits."""
        total, changes = float(values @ values) / len(values) + 1e-8, np.diff(values)[~self.first[1:]]
        within = min(float(changes @ changes) / (2 * len(changes)), total) + 1e-8 if len(changes) else total
        level = max(total - within, total / 10)
        parameters = np.log([within / 2, level, within, 0.3, within, 1, within])
        parameters[n_free:] = _ABSENT
        parameters[TILT] = 0
        if n_free <= SERIAL:
            parameters[NOISE], parameters[kalman.RANGE] = np.log(within), 0
        return parameters

    def fitted(
        self, values: Floats, n_free: int, prior: Floats, start: Floats | None = None
    ) -> tuple[Floats, Floats]:
        """The likeliest parameters for values of mean zero, by damped Fisher scoring, and their precision."""
        seen, column, identity = np.ones(len(values), bool), values.reshape(-1, 1).copy(), np.eye(n_free)
        best, trial, damping = -np.inf, prior if start is None else start, 1.0
        parameters, precision, score = trial, identity, np.zeros(n_free)
        for _ in range(_MOST_STEPS):
            bordered = kalman.scoring(trial, n_free, self.time, self.first, seen, column)
            away = (trial - prior)[:n_free]
            if (posterior := bordered[-1, -1] - _PRIOR_PRECISION * (away @ away) / 2) > best:
                best, parameters, damping = posterior, trial, damping / 3
                precision = bordered[:-1, :-1] + _PRIOR_PRECISION * identity
                score = bordered[-1, :-1] - _PRIOR_PRECISION * away
            else:
                damping = 2 + 8 * damping
            step = np.linalg.solve(precision + damping * identity, score)
            trial = _moved(parameters, step)
            if step @ score * (1 + damping) < 2 * (_LEAST_GAIN if start is None else _LAST_GAIN):
                return trial, precision
        return parameters, precision


def stacked(series: Series, residuals: Floats) -> tuple[Series, Floats]:
    """The first few of (rows, series) one after another, as if of other patients, so that they share parameters."""
    n_series = min(residuals.shape[1], MOST_STACKED)
    return Series._make(np.tile(part, n_series) for part in series), residuals[:, :n_series].T.ravel()


def drawn_parameters(likeliest: Floats, precision: Floats, rng: np.random.Generator) -> Floats:
    """A draw from the normal approximation to their posterior."""
    n_free = len(precision)
    if n_free <= EXCHANGEABLE and np.linalg.inv(precision).max() < 0.5:
        step = np.linalg.solve(np.linalg.cholesky(precision).T, rng.standard_normal(n_free))
        return likeliest + np.pad(step, (0, N_PARAMETERS - n_free))
    # Variances that the data cannot tell apart may trade places, but are kept from running off.
    root = np.linalg.cholesky(precision + 4 * np.eye(n_free))
    return _moved(likeliest, np.linalg.solve(root.T, rng.standard_normal(n_free)))


def _moved(parameters: Floats, step: Floats) -> Floats:
    """A step of 0.1 adds a tenth to a variance. Variances trade off along straight lines, and their logs do not."""
    moved = parameters.copy()
    moved[: len(step)] += np.log(np.minimum(np.maximum(1 + step, _LEAST_FACTOR), _MOST_FACTOR))
    moved[NOISE] = max(moved[NOISE], _LEAST_NOISE)
    if len(step) > TILT:
        moved[TILT] = parameters[TILT] + step[TILT]
    return moved
