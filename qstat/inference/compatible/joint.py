"""The model of the outcome and of the table's other columns, given the covariates."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from qstat.arrays import Bools, Floats, Ints
from qstat.imputation.engine.filling import Filling
from qstat.inference.compatible import fits
from qstat.inference.compatible.analysis import Analysis
from qstat.inference.compatible.errors import ErrorShape
from qstat.inference.compatible.likelihood import EventResponse, NormalResponses
from qstat.inference.compatible.terms import Terms

_NO_AND_YES = np.array([[0.0], [1.0]])


class Drawn(NamedTuple):
    """One draw of the parameters, applied to the table as it stands."""

    matrix: Floats  # (rows, terms)
    response: Floats
    normal: NormalResponses  # A linear outcome is its first response, and an event is its last term.
    outcome: EventResponse | ErrorShape

    def log_likelihood(self, rows: Ints, places: Ints, terms: Floats) -> Floats:
        """(rows, candidates), were the terms at `places` to have these values."""
        changes = terms - self.matrix[rows[:, None], places][:, None]
        return self.normal.log_likelihood(rows, places, changes) + self.outcome.log_likelihood(
            rows, places, changes
        )


@dataclass(frozen=True)
class JointModel:
    analysis: Analysis
    terms: Terms
    others: Ints  # the dimensions of the columns that help, and are not in the analysis

    def draw(self, filling: Filling, memory: dict[Hashable, Any], rng: np.random.Generator) -> Drawn:
        matrix = self.terms.matrix(filling.values, filling.coded)
        response = self.analysis.response(self.terms.columns(filling.values))
        known = ~filling.blank[self.analysis.outcomes].any(axis=0)
        if self.analysis.family == "linear":
            normal, basis = self._with_outcome(filling, matrix, response, known, rng), self.terms.stated
            own = normal.slopes[:, 0], normal.residuals[:, 0], normal.covariance[0, 0]
            return Drawn(matrix, response, normal, ErrorShape.of(*own, known, basis, basis(matrix)))
        if self.analysis.family == "logistic":
            event, signs = self._logistic(matrix, response, memory, rng), [response]
        else:
            assert self.analysis.time is not None
            ranks = np.unique(
                self.analysis.time.numbers(self.terms.columns(filling.values)), return_inverse=True
            )[1]
            event = self._cox(matrix, ranks, response, memory, rng)
            signs = [fits.cumulative_hazard(ranks, response, np.ones(len(ranks))), response]
        return Drawn(matrix, response, self._others(filling, matrix, signs, rng), event)

    def _others(
        self, filling: Filling, matrix: Floats, signs: list[Floats], rng: np.random.Generator
    ) -> NormalResponses:
        """`signs` are further predictors, which stand for an outcome."""
        basis, responses = self.terms.whole, filling.coded[:, self.others].astype(float)
        predictors = np.column_stack([np.ones(len(matrix)), basis(matrix), *signs])
        coefficients, covariance = fits.draw_normal_model(responses, predictors, rng)
        of_terms, of_signs = np.split(coefficients[1:], [basis.axes.shape[1]])
        owners = np.searchsorted(filling.coding.starts, self.others, side="right") - 1
        slopes, residuals = (
            np.vstack([basis.axes @ of_terms, of_signs]),
            responses - predictors @ coefficients,
        )
        return NormalResponses(slopes, covariance, residuals, ~filling.blank[owners].T)

    def _with_outcome(
        self, filling: Filling, matrix: Floats, response: Floats, known: Bools, rng: np.random.Generator
    ) -> NormalResponses:
        """The outcome is fitted where it is observed. Given the other columns, that choice of rows is harmless."""
        others, basis = self._others(filling, matrix, [], rng), self.terms.stated
        centre, unit = response[known].mean(), response[known].std()
        stated = np.column_stack([np.ones(len(matrix)), basis(matrix)])
        coefficients, variance = fits.draw_normal_model(
            (response[known, None] - centre) / unit, np.hstack([stated, others.residuals])[known], rng
        )
        own, loadings = np.split(unit * coefficients[:, 0], [stated.shape[1]])
        shared = others.covariance @ loadings
        return NormalResponses(
            np.column_stack([basis.axes @ own[1:], others.slopes]),
            np.block(
                [[unit**2 * variance + loadings @ shared, shared[None]], [shared[:, None], others.covariance]]
            ),
            np.column_stack([response - centre - stated @ own, others.residuals]),
            np.column_stack([known, others.seen]),
        )

    def _logistic(
        self, matrix: Floats, events: Floats, memory: dict[Hashable, Any], rng: np.random.Generator
    ) -> EventResponse:
        stated = self.terms.stated(matrix)
        memory["analysis"] = drawn = fits.fit_choice_model(
            events.astype(np.intp),
            _NO_AND_YES,
            stated,
            memory.get("analysis"),
            rng.standard_exponential(len(events)),
        )
        slopes, linear = self.terms.stated.axes @ drawn[2:], drawn[1] - drawn[0] + stated @ drawn[2:]
        return EventResponse(slopes, linear, events, lambda rows, linear: np.logaddexp(0, linear))

    def _cox(
        self,
        matrix: Floats,
        ranks: Ints,
        events: Floats,
        memory: dict[Hashable, Any],
        rng: np.random.Generator,
    ) -> EventResponse:
        stated = self.terms.stated(matrix)
        drawn, hazard = fits.draw_cox_model(ranks, events, stated, memory.get("analysis"), rng)
        memory["analysis"] = drawn
        return EventResponse(
            self.terms.stated.axes @ drawn,
            stated @ drawn,
            events,
            lambda rows, linear: hazard[rows, None] * fits.relative_risks(linear),
        )
