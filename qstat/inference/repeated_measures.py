"""Posterior draws of a normal model for repeated measures: means by visit, and one unstructured covariance.

The model is written as a regression of each visit on the arm, the covariates and the earlier visits. Under
dropout alone these regressions have independent, exact posteriors. Blanks before a patient's last visit, the
gaps, are drawn in turn with the parameters (monotone data augmentation).

Arrays lead with an axis of chains, which has length 1 where all chains share the array.
"""

from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass
from itertools import islice

import numpy as np

from qstat.arrays import Floats, Ints
from qstat.errors import InputError

NEGLIGIBLE = 1e-10  # A variance, as a share of the column's own.
_LEAST_DF = 3  # With fewer, the draws have no finite variance.
_MOST_STEPS = 2000
_FORGOTTEN = 0.01  # Standard deviations between two chains that set out from different starts.


@dataclass(frozen=True)
class Parameters:
    """y @ lags.T = design @ coefficients + independent noise of standard deviations `spreads`."""

    coefficients: Floats  # (chains, arms and covariates, visits)
    lags: Floats  # (chains, visits, visits): unit lower triangular
    spreads: Floats  # (chains, visits)


def _transposed(stack: Floats) -> Floats:
    return stack.swapaxes(-1, -2)


def whitening(design: Floats, n_arms: int) -> tuple[Floats, Ints]:
    """The matrices that make each design orthonormal, and the designs' ranks.

    What these patients cannot estimate gets no effect. A covariate always yields to the arm.
    """
    arms, covariates = design[0, :, :n_arms], design[..., n_arms:]
    sizes = arms.sum(axis=0)
    means = (arms / sizes).T @ covariates
    centred = covariates - arms @ means
    variances, axes = np.linalg.eigh(_transposed(centred) @ centred)
    kept = variances > NEGLIGIBLE * len(arms)
    root = (axes / np.sqrt(np.where(kept, variances, np.inf))[:, None]) @ _transposed(axes)
    matrix = np.zeros((len(design), design.shape[2], design.shape[2]))
    matrix[:, :n_arms, :n_arms] = np.diag(sizes**-0.5)
    matrix[:, :, n_arms:] = np.concatenate([-means @ root, root], axis=1)
    return matrix, n_arms + kept.sum(axis=1)


class _Regression:
    """One visit's, on the patients who reached it. Those without a gap are summed only once."""

    def __init__(self, model: "RepeatedMeasures", visit: int, name: str) -> None:
        reached = model.n_reached > visit
        self.visit, self.name = visit, name
        self.whitening, ranks = whitening(model.design[:, reached], model.n_arms)
        self.n_patients = np.count_nonzero(reached)
        self.df = self.n_patients - ranks - visit
        n_seen, needed = np.isfinite(model.outcomes[:, visit]).sum(), ranks.max() + visit + _LEAST_DF
        if n_seen < needed:
            raise InputError(
                f"Visit {name} has {n_seen} observed outcome(s), and its model of the arms, covariates and "
                f"earlier visits needs {needed}. Leave out that visit, or use fewer covariates."
            )
        whole = reached & ~model.has_gap
        outcomes = model.outcomes[whole, : visit + 1]
        self.squares, self.products = outcomes.T @ outcomes, _transposed(model.design[:, whole]) @ outcomes
        self.rows = reached[model.has_gap]
        self.design = model.design[:, reached & model.has_gap]

    def draw(self, bridged: Floats, into: Parameters, rng: np.random.Generator) -> None:
        """Under a flat prior on the coefficients and on the log variance."""
        j, outcomes = self.visit, bridged[:, self.rows, : self.visit + 1]
        projected = _transposed(self.whitening) @ (self.products + _transposed(self.design) @ outcomes)
        squares = self.squares + _transposed(outcomes) @ outcomes - _transposed(projected) @ projected
        floor = NEGLIGIBLE * self.n_patients
        root = np.linalg.cholesky(squares + floor / 100 * np.eye(j + 1))
        if (np.diagonal(root, axis1=1, axis2=2) ** 2 < floor).any():
            raise InputError(
                f"Among the patients who reached visit {self.name}, one visit's outcome follows exactly from "
                "the arm, the covariates and earlier visits. Leave out the visit or covariate that is a copy."
            )
        spread = root[:, j, j] / np.sqrt(rng.chisquare(self.df, len(root)))
        noise = spread[:, None, None] * rng.standard_normal((len(root), j + projected.shape[1], 1))
        slopes = np.linalg.solve(_transposed(root[:, :j, :j]), root[:, j, :j, None] + noise[:, :j])
        coefficients = self.whitening @ (projected[..., j:] - projected[..., :j] @ slopes + noise[:, j:])
        into.coefficients[..., j], into.lags[:, j, :j] = coefficients[..., 0], -slopes[..., 0]
        into.spreads[:, j] = spread


class RepeatedMeasures:
    """`outcomes` (patients, visits) and the covariates in `design` are standardised.

    `design` (chains, patients, columns) starts with an indicator of each arm. A patient's first `n_reached`
    visits come before dropout.
    """

    def __init__(
        self, outcomes: Floats, design: Floats, n_arms: int, n_reached: Ints, visits: Sequence[str]
    ) -> None:
        self.outcomes, self.design, self.n_arms, self.n_reached = outcomes, design, n_arms, n_reached
        reached = np.arange(outcomes.shape[1]) < n_reached[:, None]
        gaps = np.isnan(outcomes) & reached
        self.has_gap = gaps.any(axis=1)
        self._gaps, self._reached, self._visits = gaps[self.has_gap], reached[self.has_gap], visits
        self._regressions = [_Regression(self, visit, name) for visit, name in enumerate(visits)]

    def draw(self, n_chains: int, n_steps: int, rng: np.random.Generator) -> tuple[Parameters, Floats]:
        """The last state of independent chains: parameters, and outcomes that are 0 after dropout."""
        parameters, bridged = next(islice(self._chains(n_chains, 0.0, rng), n_steps - 1, None))
        outcomes = np.tile(np.nan_to_num(self.outcomes), (n_chains, 1, 1))
        outcomes[:, self.has_gap] = bridged
        return parameters, outcomes

    def steps_needed(self, n_chains: int, rng: np.random.Generator) -> int:
        """How long chains that share their random numbers take to meet from starts far apart."""
        far = 2 + rng.standard_normal(self._gaps.shape)
        pairs = zip(self._chains(n_chains, 0.0, deepcopy(rng)), self._chains(n_chains, far, rng), strict=True)
        for step, ((parameters, first), (_, second)) in enumerate(islice(pairs, _MOST_STEPS), 1):
            apart = (np.abs(first - second) / parameters.spreads[:, None]).max(axis=(0, 1), initial=0)
            if apart.max() < _FORGOTTEN:
                return step
        raise InputError(
            f"Visit {self._visits[int(apart.argmax())]} is observed together with the other visits in too few "
            "patients to tell how they are related. Leave it out, or merge it with a visit near it."
        )

    def _chains(
        self, n_chains: int, start: float | Floats, rng: np.random.Generator
    ) -> Iterator[tuple[Parameters, Floats]]:
        """Each step's parameters, and the outcomes of the patients with gaps. The next step overwrites both."""
        known, design = np.nan_to_num(self.outcomes[self.has_gap]), self.design[:, self.has_gap]
        bridged, n_visits = np.tile(np.where(self._gaps, start, known), (n_chains, 1, 1)), known.shape[1]
        parameters = Parameters(
            np.empty((n_chains, design.shape[2], n_visits)),
            np.tile(np.eye(n_visits), (n_chains, 1, 1)),
            np.empty((n_chains, n_visits)),
        )
        while True:
            for regression in self._regressions:
                regression.draw(bridged, parameters, rng)
            self._draw_gaps(bridged, design, parameters, rng)
            yield parameters, bridged

    def _draw_gaps(
        self, bridged: Floats, design: Floats, given: Parameters, rng: np.random.Generator
    ) -> None:
        """Each gap from its distribution given the patient's other visits up to dropout."""
        spreads = given.spreads[:, None]
        errors = (bridged @ _transposed(given.lags) - design @ given.coefficients) / spreads
        for visit in np.flatnonzero(self._gaps.any(axis=0)):
            rows = self._gaps[:, visit]
            pull = given.lags[:, None, :, visit] / spreads * self._reached[rows]
            precision = (pull**2).sum(axis=2)
            move = rng.standard_normal(precision.shape) / np.sqrt(precision)
            move -= (pull * errors[:, rows]).sum(axis=2) / precision
            bridged[:, rows, visit] += move
            errors[:, rows] += pull * move[..., None]
