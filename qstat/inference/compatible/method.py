"""The steps that a MICE chain takes for the columns of an analysis."""

from collections.abc import Iterator
from dataclasses import replace
from math import ceil

import numpy as np

from qstat.arrays import Floats, Ints
from qstat.errors import InputError
from qstat.imputation.engine.chain import Fitted
from qstat.imputation.engine.filling import Filling
from qstat.imputation.engine.steps import Write
from qstat.imputation.learners.base import ColumnMethod, Turn
from qstat.imputation.learners.mice import MICE
from qstat.inference.compatible import fits
from qstat.inference.compatible.analysis import Analysis
from qstat.inference.compatible.candidates import MOST_BINS, Bins, with_tails
from qstat.inference.compatible.joint import Drawn, JointModel
from qstat.inference.compatible.likelihood import EventResponse
from qstat.inference.compatible.terms import Terms, dims_of
from qstat.tables import Schema
from qstat.wording import setting

_MOST_COX_DIMS, _MOST_OTHER_DIMS, _ROWS_A_DIM, _MOST_SLOPES = 100, 40, 10, 200
_LEFT_OF_A_COPY = 0.1  # of its variance
_MOST_CROSSED, _ROWS_TO_CROSS = 3, 60
_ROWS_AT_ONCE = 2000
_NEIGHBOURS = 10  # to each side
# A chain forgets its start at about the rate of the column's blanks, so half of them blank takes four draws a round.
_DRAWS_IF_ALL_BLANK = 8


class CompatibleDraws:
    """The first round draws as usual, which gives a lawful table to set out from. The later ones draw here."""

    def __init__(self, analysis: Analysis, learner: MICE) -> None:
        self.analysis, self.relevance, coding = analysis, learner.first.relevance, learner.coding
        if learner.settings.max_iter < 2:
            raise InputError(
                f"Draws for an analysis start in the second round, so give {setting('max_iter', 2)} or more."
            )
        outcomes, n_rows, widths = analysis.outcomes, learner.table.n_rows, np.diff(coding.starts)

        def closest_to(columns: list[int], taken: list[int], n_dims: int) -> list[int]:
            closeness = np.maximum.reduceat(self.relevance[columns].max(axis=0), coding.starts[:-1])
            ranked = [j for j in np.argsort(-closeness, kind="stable").tolist() if j not in taken]
            ranked = [j for j in ranked if widths[j] <= n_dims]
            return sorted(ranked[: np.searchsorted(widths[ranked].cumsum(), n_dims, side="right")])

        if analysis.design:
            covariates = analysis.example.used_by(analysis.design.factors)
        else:
            covariates = closest_to(
                outcomes, _copies_of(outcomes, learner), min(_MOST_COX_DIMS, max(n_rows // 5, 4))
            )
        self.drawn = [j for j in covariates if learner.blank[j].any() and coding.n_levels[j] <= MOST_BINS]
        if analysis.family != "cox" and learner.blank[outcomes[0]].any():
            self.drawn += outcomes
        # No observed value lies past a limit of detection, so such a column keeps its usual draws.
        self.drawn = [j for j in self.drawn if not analysis.example.schema.modelled[j].censored]
        observed = {j: learner.table.values[j, ~learner.blank[j]] for j in self.drawn}
        columns, numbers = analysis.example.schema.modelled, analysis.stated_numbers
        self.values = {
            j: with_tails(seen, columns[j]) if j in numbers else np.sort(seen) for j, seen in observed.items()
        }
        self.bins = {
            j: Bins.of(observed[j], self.values[j], coding, j) for j in self.drawn if j not in outcomes
        }
        others = closest_to(
            self.drawn or outcomes, covariates + outcomes, min(_MOST_OTHER_DIMS, n_rows // _ROWS_A_DIM)
        )
        order, helping = list(learner.column_plans), set(learner.column_plans) - {*covariates, *outcomes}
        self.later = {j: [k for k in order[order.index(j) :] if k in helping] for j in self.drawn}
        self.joint = JointModel(analysis, Terms(analysis, coding, covariates), dims_of(coding, others))

    @property
    def methods(self) -> dict[int, ColumnMethod]:
        return dict.fromkeys(self.drawn, self._take_turn)

    def widened(self, schema: Schema) -> Schema:
        """With room for the draws that lie beyond the observed values."""
        ends = {
            column.name: {"low": min(column.low, values[0]), "high": max(column.high, values[-1])}
            for j, values in self.values.items()
            if not (column := schema.modelled[j]).bounded
        }
        return Schema((replace(c, **ends.get(c.name, {})) for c in schema.columns), named=schema.named)

    def _take_turn(self, filling: Filling, turn: Turn) -> Iterator[Fitted]:
        column, rng, outcome = turn.column, np.random.default_rng(turn.seed), self.analysis.outcomes[0]
        if turn.round == 0:
            turn.memory["error", column] = (usual := turn.match()).oob_errors
            yield usual
            return
        # The other columns' fills are not looked at, so no rule may tie these draws to them.
        filling.pending[self.later[column]] |= filling.blank[self.later[column]] & filling.blank[column]
        is_linear = self.analysis.family == "linear"
        draw = self._covariate if column in self.bins else self._number if is_linear else self._event
        # A linear outcome is fitted on its observed rows, so its earlier draws leave no trace.
        share = 0 if draw == self._number else filling.blank[column].mean()
        for _ in range(max(1, ceil(_DRAWS_IF_ALL_BLANK * share))):
            yield Fitted(draw(filling, turn, rng), turn.round, turn.memory["error", column])
        # Covariates are drawn without a blank linear outcome, which must then follow them.
        follows = is_linear and outcome in self.drawn and column != outcome
        if follows and (filling.blank[column] & filling.blank[outcome]).any():
            yield Fitted(self._number(filling, turn, rng), turn.round, turn.memory["error", outcome])

    def _covariate(self, filling: Filling, turn: Turn, rng: np.random.Generator) -> Write:
        column, terms, bins = turn.column, self.joint.terms, self.bins[turn.column]
        predictors = self._predictors(filling, column)
        prior = self._given_covariates(filling, turn, predictors, rng)
        drawn, values = self.joint.draw(filling, turn.memory, rng), []
        for rows in _batches(filling.missing(column)):
            candidates = bins.candidates(filling.values[column, rows], rng)
            logits = fits.choice_logits(prior, bins.scores, predictors[rows])
            logits += drawn.log_likelihood(rows, *terms.under(column, candidates, filling.values[:, rows]))
            values.append(self._picked(filling, column, rows, candidates, logits, rng))
        return Write(np.array([column]), filling.missing(column), np.concatenate(values))

    def _predictors(self, filling: Filling, column: int) -> Floats:
        """The other covariates, and the squares and products of the closest, for a measure that peaks with age."""
        coding = filling.coding
        dims = np.setdiff1d(self.joint.terms.dims, dims_of(coding, [column]))
        dims = dims[np.argsort(-self.relevance[column, dims], kind="stable")]
        plain = filling.coded[:, dims[: _MOST_SLOPES // self.bins[column].scores.shape[1]]].astype(float)
        owners = np.searchsorted(coding.starts, dims, side="right") - 1
        closest = [j for j in dict.fromkeys(owners.tolist()) if coding.n_levels[j] <= 2]
        closest = closest[: min(_MOST_CROSSED, len(plain) // _ROWS_TO_CROSS)]
        # A skewed column's last dimension is its normal score, whose square has no wild values.
        scores = filling.coded[:, coding.starts[1:][closest] - 1].astype(float)
        first, second = np.triu_indices(len(closest))
        kept = (first != second) | (coding.n_levels[closest][first] == 0)
        return np.hstack([plain, (scores[:, first] * scores[:, second])[:, kept] / 2])

    def _given_covariates(
        self, filling: Filling, turn: Turn, predictors: Floats, rng: np.random.Generator
    ) -> Floats:
        """A bin beyond the observed values holds a light copy of the row at that end, and so is never ruled out."""
        bins, current, key = self.bins[turn.column], filling.values[turn.column], ("covariate", turn.column)
        chosen, beyond = bins.holding(current), np.flatnonzero(bins.prior_weights)
        ends = np.where(beyond < np.argmin(bins.prior_weights), current.argmin(), current.argmax())
        weights = np.append(rng.standard_exponential(len(chosen)), bins.prior_weights[beyond])
        turn.memory[key] = fits.fit_choice_model(
            np.append(chosen, beyond),
            bins.scores,
            np.vstack([predictors, predictors[ends]]),
            turn.memory.get(key),
            weights,
        )
        return turn.memory[key]

    def _event(self, filling: Filling, turn: Turn, rng: np.random.Generator) -> Write:
        column, drawn, values = turn.column, self.joint.draw(filling, turn.memory, rng), []
        assert isinstance(drawn.outcome, EventResponse)
        observed = filling.observed(column)
        donors = [observed[drawn.response[observed] == answer] for answer in (0, 1)]
        for rows in _batches(filling.missing(column)):
            changes = (np.arange(2) - drawn.response[rows, None])[..., None]
            logits = drawn.normal.log_likelihood(rows, np.array([-1]), changes)
            logits[:, 1] += drawn.outcome.linear[rows]
            candidates = filling.values[
                column, np.column_stack([rng.choice(each, len(rows)) for each in donors])
            ]
            values.append(self._picked(filling, column, rows, candidates, logits, rng))
        return Write(np.array([column]), filling.missing(column), np.concatenate(values))

    def _picked(
        self,
        filling: Filling,
        column: int,
        rows: Ints,
        candidates: Floats,
        logits: Floats,
        rng: np.random.Generator,
    ) -> Floats:
        """One lawful candidate of each row, with chances in proportion to exp(logits)."""
        own = self.analysis.example.schema.modelled[column]
        for low, high in filter(
            None, [(own.low, own.high) if own.bounded else None, filling.limits(column, rows)]
        ):
            logits = logits - 1e12 * ((low > candidates.T) | (high < candidates.T)).T
        return candidates[np.arange(len(rows)), np.argmax(logits + rng.gumbel(size=logits.shape), axis=1)]

    def _number(self, filling: Filling, turn: Turn, rng: np.random.Generator) -> Write:
        """The model's mean, and the residual of a row with a like mean, so that skew and spread may vary."""
        (column,) = self.analysis.outcomes
        drawn, rows, observed = (
            self.joint.draw(filling, turn.memory, rng),
            filling.missing(column),
            filling.observed(column),
        )
        means, spreads = _means_and_spreads(drawn)
        donors = rng.choice(observed, len(observed))
        donors = donors[np.argsort(means[donors], kind="stable")]
        width = min(2 * _NEIGHBOURS, len(donors))
        firsts = np.clip(np.searchsorted(means[donors], means[rows]) - _NEIGHBOURS, 0, len(donors) - width)
        donors = donors[firsts + rng.integers(width, size=len(rows))]
        wanted = means[rows] + (drawn.response - means)[donors] * spreads[rows] / spreads[donors]
        # The nearest of the column's values, which also undoes a logarithm on the left of the formula.
        values = self.values[column]
        responses, places = np.unique(self.analysis.response_of(values), return_index=True)
        nearest = places[np.searchsorted((responses[1:] + responses[:-1]) / 2, wanted)]
        return Write(np.array([column]), rows, values[nearest])


def _copies_of(outcomes: list[int], learner: MICE) -> list[int]:
    """Those columns, and any that restates them, such as a status beside the event. These are no covariates."""
    coding = learner.coding
    coded = learner.first.completed[:, : coding.n_dims].astype(float)
    coded -= coded.mean(axis=0)
    own = coded[:, dims_of(coding, outcomes)]
    left = coded - own @ np.linalg.lstsq(own, coded, rcond=None)[0]
    is_copy = np.logical_or.reduceat(
        left.var(axis=0) < _LEFT_OF_A_COPY * coded.var(axis=0), coding.starts[:-1]
    )
    return [*outcomes, *np.flatnonzero(is_copy).tolist()]


def _batches(rows: Ints) -> list[Ints]:
    return np.array_split(rows, -(-len(rows) // _ROWS_AT_ONCE) or 1)


def _means_and_spreads(drawn: Drawn) -> tuple[Floats, Floats]:
    parts = [drawn.normal.first_given_rest(rows) for rows in _batches(np.arange(len(drawn.response)))]
    gaps, spreads = map(np.concatenate, zip(*parts, strict=True))
    return drawn.response - gaps, spreads
