"""What a patient's other visits say of one column. The imputers read that as further columns of the table."""

from typing import NamedTuple, Self

import numpy as np

from qstat.arrays import Bools, Floats, Ints
from qstat.imputation.clusters.series import EXCHANGEABLE, FULL, MOST_STACKED, STATIONARY, Series, stacked
from qstat.imputation.clusters.trend import LEAST_PATIENTS, hat_basis, knots_for, smoothed_heights

_MOST_LEVELS = 16  # of a category, that get a column each
_MOST_KNOTS = 40
_BENT = 0.01  # of a column's variance, that a straight trend would miss
# A few parameters need no more than this, however long the table is.
_TREND_ROWS, _COVARIANCE_ROWS, _LEAST_SERIES = 4000, 1000, 30


class History(NamedTuple):
    """A trend and seven parameters, which describe all patients and hold no one's values."""

    column: int
    levels: Ints  # of a category: those whose chance is followed. Empty for a number.
    logged: bool
    centre: float
    spread: float
    knots: Floats
    heights: Floats  # (knots, series)
    parameters: Floats
    shows_trend: bool = False  # as a column of its own, for rows that have no history
    # The mean variance of the predictions in training: of first visits, and of rows that have a history.
    first_variance: float = 0.0
    later_variance: float = 0.0

    @property
    def width(self) -> int:
        return self.heights.shape[1] + self.shows_trend

    def for_first_visits(self, series: Series) -> Self:
        """Without lookahead, a first visit has only the trend to go by. The time itself tells a straight one."""
        if len(self.levels) or self.logged or len(self.knots) < 3:
            return self
        trend, time = np.interp(series.time, self.knots, self.heights[:, 0]), series.time - series.time.mean()
        return self._replace(shows_trend=bool(trend.var() - np.mean(trend * time) ** 2 / time.var() > _BENT))

    @classmethod
    def fit(cls, column: int, values: Floats, n_levels: int, series: Series, *, timed: bool) -> list[Self]:
        """None if the column has too few values. One that grows by factors is followed on both scales."""
        seen = is_known(values, n_levels)
        series, values = series.take(seen), values[seen]
        some = series.leading(_TREND_ROWS, _LEAST_SERIES)
        series, values = series.take(some), values[some]
        if np.count_nonzero(~series.first) < 3 or values.min() == values.max():
            return []
        scales = [False, True] if not n_levels and grows_by_factors(values, series.first) else [False]
        return [cls._fit(column, values, n_levels, series, timed, logged) for logged in scales]

    @classmethod
    def _fit(
        cls, column: int, values: Floats, n_levels: int, series: Series, timed: bool, logged: bool
    ) -> Self:
        levels = followed_levels(values, n_levels, _MOST_LEVELS)
        targets = targets_of(values, levels, logged)
        centre, spread = (0.0, 1.0) if n_levels else (float(targets.mean()), float(targets.std()))
        targets = (targets - centre) / spread
        n_free = EXCHANGEABLE if not timed else STATIONARY if n_levels else FULL
        shared = timed and np.count_nonzero(series.first) >= LEAST_PATIENTS
        knots = knots_for(series.time, series.patients, _MOST_KNOTS) if shared else np.zeros(1)
        basis = hat_basis(series.time, knots)

        def trend(parameters: Floats) -> Floats:
            white = series.whitened(parameters, np.hstack([basis, targets]))
            return smoothed_heights(white[:, : len(knots)], white[:, len(knots) :], knots)

        heights = trend(series.starting_parameters(targets[:, 0] - targets[:, 0].mean(), n_free))
        some = series.leading(_COVARIANCE_ROWS // min(targets.shape[1], MOST_STACKED), _LEAST_SERIES)
        fewer, residuals = stacked(series.take(some), targets[some] - basis[some] @ heights)
        parameters = fewer.fitted(residuals, n_free, fewer.starting_parameters(residuals, n_free))[0]
        return cls(column, levels, logged, centre, spread, knots, trend(parameters), parameters)

    def with_variances(self, values: Floats, series: Series, *, lookahead: bool) -> Self:
        some = series.leading(_TREND_ROWS, _LEAST_SERIES)
        series, values = series.take(some), values[some]
        _, variances, _, informed = self._foretold(values, series, lookahead)
        unaided = self._foretold(np.full(len(values), np.nan), series, lookahead)[1]
        informed &= is_known(values, len(self.levels))
        first = float(unaided[series.first].mean())
        later = float(variances[informed].mean()) if informed.any() else first
        return self._replace(first_variance=first, later_variance=later)

    def strays(self, values: Floats, series: Series, *, lookahead: bool) -> tuple[Floats, Floats]:
        """Of a number: the SD that each row's prediction has beyond training's, on its scale, and its median."""
        expected, variances, _, informed = self._foretold(values, series, lookahead)
        excess = variances - np.where(informed, self.later_variance, self.first_variance)
        return self.spread * np.sqrt(np.maximum(excess, 0)), expected[:, 0]

    def predictions(self, values: Floats, series: Series, *, lookahead: bool) -> Floats:
        """(width, rows): each row's value as its patient's other rows foretell it, or NaN if they have none."""
        expected, _, trend, informed = self._foretold(values, series, lookahead)
        expected[~informed] = np.nan
        return np.vstack([expected.T, trend.T]) if self.shows_trend else expected.T

    def _foretold(
        self, values: Floats, series: Series, lookahead: bool
    ) -> tuple[Floats, Floats, Floats, Bools]:
        """The predictions, their standardised variances, the trend, and which rows have a history."""
        seen = values > 0 if self.logged else is_known(values, len(self.levels))
        trend = np.column_stack([np.interp(series.time, self.knots, heights) for heights in self.heights.T])
        targets = (
            targets_of(np.where(seen, values, 1), self.levels, self.logged) - self.centre
        ) / self.spread
        expected, variances = series.expected(self.parameters, targets - trend, seen, lookahead=lookahead)
        expected = (expected + trend) * self.spread + self.centre
        expected = np.exp(np.minimum(expected, 700)) if self.logged else expected
        return expected, variances, trend, _has_others(series, seen, lookahead)


def is_known(values: Floats, n_levels: int) -> Bools:
    """An unseen level is as unknown as a blank."""
    return values >= 0 if n_levels else ~np.isnan(values)


def followed_levels(values: Floats, n_levels: int, most: int) -> Ints:
    """The commonest first. Of two levels, one says all."""
    if n_levels <= 2:
        return np.arange(1, n_levels)
    counts = np.bincount(values.astype(np.int64))
    return np.argsort(-counts, kind="stable")[: min(most, np.count_nonzero(counts))]


def targets_of(values: Floats, levels: Ints, logged: bool) -> Floats:
    """(rows, series): a number or its log, or an indicator of each level."""
    column = values[:, np.newaxis]
    return (column == levels).astype(float) if len(levels) else np.log(column) if logged else column


def grows_by_factors(values: Floats, first: Bools) -> bool:
    """Whether changes within patients are clearly likelier on the log scale, as a laboratory value's are."""
    if values.min() <= 0 or first[1:].all():
        return False
    logs = np.log(values)
    plain, relative = (np.diff(each)[~first[1:]].std() for each in (values / values.max(), logs))
    return bool(relative * np.exp(logs.mean()) / values.max() < 0.9 * plain)


def _has_others(series: Series, seen: Bools, lookahead: bool) -> Bools:
    patients = np.cumsum(series.first) - 1
    if lookahead:
        return np.bincount(patients, seen)[patients] > seen
    before = np.cumsum(seen) - seen
    return before > before[series.first][patients]
