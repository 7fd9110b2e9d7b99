"""MICE for many draws of one row. Its few nearest donors would come up again and again, and miss the tails."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from qstat.arrays import Bools, Floats, Ints
from qstat.imputation.calibration.levels import Reliability, level_at
from qstat.imputation.calibration.margins import NO_TIES, ties_among
from qstat.imputation.calibration.numbers import Residuals
from qstat.imputation.engine.chain import Chain
from qstat.imputation.engine.draws import Match, Matcher
from qstat.imputation.engine.filling import Filling
from qstat.imputation.numerics.chance import uniforms
from qstat.imputation.numerics.column_models import predict_rows
from qstat.imputation.numerics.donors import Donors, expected_sizes
from qstat.imputation.uncertainty.forecast import lawful_quantiles
from qstat.imputation.uncertainty.gaps import Gap
from qstat.tables import Column

_LEAST = 2  # donors to a run; nothing made here is stored


@dataclass(frozen=True)
class _SmoothMatch(Match):
    """It draws from the distribution of all donors' errors at the row's prediction."""

    described: Column
    ties: Bools
    shapes: dict[int, Residuals | Reliability] = field(default_factory=dict)
    gap: Gap | None = None

    @classmethod
    def of(cls, match: Match, described: Column, ties: Bools) -> Self:
        return cls(match.matchers, match.n_donors, match.seed, described, ties)

    def _drawn(self, matcher: Matcher, filling: Filling, column: int, rows: Ints) -> Floats:
        coding, donors = filling.coding, matcher.donors
        predictions = predict_rows(matcher.model, 0, coding.n_dims, filling.coded, rows).astype(np.float64)
        chances = uniforms(filling.keys[rows], self.seed)
        if id(matcher) not in self.shapes:
            self.shapes[id(matcher)] = self._shape(donors, filling, column)
        if isinstance(shape := self.shapes[id(matcher)], Reliability):
            found = shape.probabilities(predictions, np.zeros(len(rows)), coding, column)
            return level_at(found, chances)
        squared = np.square(expected_sizes(donors.spread, filling.coded, rows)) + 1e-18
        cells = shape.around(predictions[:, 0], squared, np.inf, np.ones(len(rows)), coding, column)
        if self.gap:
            cells = self.gap.shifted(cells, rows, self.seed)
        return lawful_quantiles(
            cells, self.described, filling.limits(column, rows), self.ties, chances[np.newaxis]
        )[0]

    def _shape(self, donors: Donors, filling: Filling, column: int) -> Residuals | Reliability:
        if self.described.levels:
            return Reliability.fit(
                donors.predictions, donors.values.astype(np.intp), filling.coding, column, _LEAST
            )
        return Residuals.fit(donors.keys, donors.residuals / donors.sizes, donors.values, _LEAST)


def smoothed(chain: Chain, columns: Sequence[Column]) -> Chain:
    """The paper's chain, which has no Gaussian, keeps its donors."""
    if not chain.start.groups:
        return chain
    ties = ties_among(chain.steps)
    steps = [
        _SmoothMatch.of(step, columns[step.columns[0]], ties.get(int(step.columns[0]), NO_TIES))
        if isinstance(step, Match) and step.columns[0] < len(columns)
        else step
        for step in chain.steps
    ]
    return replace(chain, steps=steps)


def with_gaps(chain: Chain, gaps: dict[int, Gap]) -> Chain:
    """Of a smoothed chain. Only a column's last draw strays, or related blanks would compound it each round."""
    steps, left = list(chain.steps), dict(gaps)
    for place, step in reversed(list(enumerate(steps))):
        if isinstance(step, _SmoothMatch) and (gap := left.pop(int(step.columns[0]), None)):
            steps[place] = replace(step, gap=gap)
    return replace(chain, steps=steps)
