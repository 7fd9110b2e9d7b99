"""Whether a loaded model's arrays fit together. Kernels do not check bounds, so loading does."""

from functools import singledispatch
from typing import Any

import numpy as np

from qstat.imputation.calibration.margins import Margins
from qstat.imputation.calibration.numbers import Residuals
from qstat.imputation.calibration.quantiles import LOG_ODDS
from qstat.imputation.calibration.step import Calibration
from qstat.imputation.clusters.kalman import N_PARAMETERS
from qstat.imputation.engine.agreeing import Agree
from qstat.imputation.engine.beyond import Beyond
from qstat.imputation.engine.blending import Blend
from qstat.imputation.engine.chain import Chain
from qstat.imputation.engine.draws import Match
from qstat.imputation.engine.groups import ByGroup
from qstat.imputation.engine.start import Start
from qstat.imputation.engine.steps import Decode, Predict, Route, Soften
from qstat.imputation.model import Model
from qstat.imputation.numerics.codes import N_KNOTS, Coding
from qstat.imputation.numerics.column_models import PackedModels
from qstat.imputation.numerics.donors import Donors
from qstat.imputation.rules.rule import KINDS
from qstat.imputation.rules.rulebook import Rulebook
from qstat.imputation.rules.tails import is_valid
from qstat.tables import Schema


def check_model(model: Model) -> None:
    _check_clustering(model)
    if model.rules:
        _check_rules(model.rules)
    require(*(own and 0 <= min(own) <= max(own) < len(model.schema.modelled) for own in model.predictors))
    _check_chain(model.chain, model)


def _check_chain(chain: Chain, model: Model) -> None:
    coding = chain.coding
    _check_coding(coding, model.schema, model.clustering.n_added if model.clustering else 0)
    _check_start(chain.start, coding.n_dims)
    for step in chain.steps:
        require(step.columns.ndim == 1, (step.columns >= 0) & (step.columns < len(coding.outputs)))
        check_step(step, coding)
        if isinstance(step, Beyond):
            require(model.rules is not None and step.columns[0] in model.rules.tail_of)
        for own in step.chains if isinstance(step, ByGroup) else ():
            _check_chain(own, model)


def require(*conditions: Any) -> None:
    if not all(np.all(condition) for condition in conditions):
        raise ValueError("its arrays do not fit together")


def _check_clustering(model: Model) -> None:
    clustering, schema = model.clustering, model.schema
    n_levels = len(clustering.layout.clusters) if clustering else 0
    require([0 <= step.level < n_levels for step in model.chain.steps if isinstance(step, Agree)])
    if clustering:
        clusters, time, level_times = clustering.layout
        positions = np.append(clusters, time or 0)
        require(n_levels > 0, (positions >= 0) & (positions < len(schema.columns)))
        require(time is None or level_times.shape == (len(schema.columns[time].levels),))
        require(clustering.constants.shape == (len(schema.modelled),), clustering.span > 0)
        for history in clustering.histories:
            require(0 <= history.column < len(schema.modelled), history.parameters.shape == (N_PARAMETERS,))
            require(history.heights.shape == (len(history.knots), max(1, len(history.levels))))


def _check_coding(coding: Coding, schema: Schema, n_added: int) -> None:
    n_columns, widths = len(schema.modelled) + n_added, np.diff(coding.starts)
    require(
        coding.n_levels.tolist() == [len(column.levels) for column in schema.modelled] + [0] * n_added,
        coding.starts.shape == (n_columns + 1,) and coding.outputs.shape == (n_columns,),
        {part.shape for part in (coding.low, coding.high, coding.centre, coding.spread)} == {(n_columns,)},
        coding.quantiles.shape == coding.scores.shape == (n_columns, N_KNOTS),
        coding.starts[0] == 0 and coding.outputs >= 1,
        np.where(
            coding.n_levels > 0, widths == coding.outputs, (coding.outputs == 1) & np.isin(widths, (1, 2))
        ),
        coding.code_starts.tolist() == [0, *np.cumsum(coding.n_levels * widths)],
        coding.codes.shape == (coding.code_starts[-1],),
    )


def _check_rules(book: Rulebook) -> None:
    n_columns = len(book.schema.modelled)
    require(book.steps.shape == (n_columns,), (book.steps >= 0) & (book.steps <= 1))
    require(*(rule.kind in KINDS and 0 <= rule.column < n_columns for rule in book.rules))
    require(*(is_valid(tail) and not book.schema.modelled[tail.column].levels for tail in book.tails))
    require(len(book.laws) == len(book.rules))  # Reading them refuses any that is unreadable.


def _check_start(start: Start, n_dims: int) -> None:
    require(start.mean.shape == (n_dims,))
    for dims, (mean, covariance, precision) in start.groups:
        require(dims.shape == mean.shape == (len(dims),), (dims >= 0) & (dims < n_dims))
        require(covariance.shape == precision.shape == (len(dims), len(dims)))


def _check_models(models: PackedModels, coding: Coding) -> None:
    starts = np.stack([models.output_starts, models.tree_starts, models.node_starts, models.value_starts])
    require(len(models.columns) > 0, starts.shape == (4, len(models.columns) + 1), starts[:, 0] == 0)
    n_outputs, n_trees, n_nodes, n_values = np.diff(starts)
    require(models.cases.shape == models.columns.shape, models.cases > 0)
    require(n_outputs == coding.outputs[models.columns], n_trees >= 0, n_nodes >= 0)
    require(
        models.linear.shape == (n_outputs.sum(), coding.n_dims + 1 + len(models.products)),
        models.products.shape[1:] == (2,) and models.roots.shape == (n_trees.sum(),),
        models.feature.shape == models.threshold.shape == models.jump.shape == (n_nodes.sum(),),
        models.value.shape == (n_values.sum(),) and n_values == n_nodes * n_outputs,
    )
    left_to_end = np.repeat(models.node_starts[1:], n_nodes) - np.arange(n_nodes.sum())
    require(
        (models.roots >= 0) & (models.roots < np.repeat(n_nodes, n_trees)),
        models.feature < coding.n_dims,
        (models.products >= 0) & (models.products < coding.n_dims),
        np.where(models.jump == 0, models.threshold == np.inf, models.jump < left_to_end - 1),
    )


@singledispatch
def check_step(step: Any, coding: Coding) -> None:
    raise NotImplementedError(f"no check for the step {type(step).__name__}")


@check_step.register
def _(step: Agree | Decode | Route | Soften, coding: Coding) -> None:
    """Of their arrays, kernels read the columns alone."""


@check_step.register
def _(step: Calibration, coding: Coding) -> None:
    if step.spreads:
        require(np.isin(step.spreads.columns, step.columns))
        _check_models(step.spreads, coding)
    for column, _, scale, shape in step.errors:
        require((scale.neighbours >= 0) & (scale.neighbours < len(coding.outputs)), scale.squared > 0)
        require(scale.weights.shape == scale.neighbours.shape, scale.variance > 0)
        if isinstance(shape, Residuals):
            n_bins = max(1, len(shape.knots))
            sizes = [(n_bins,), (n_bins, len(LOG_ODDS)), (2,), (n_bins, 2)]
        else:
            sizes = [(coding.n_levels[column],), *[(max(1, len(shape.scores)),)] * 2]
        require([part.shape for part in shape] == sizes)
        require(isinstance(shape, Residuals) == (coding.n_levels[column] == 0))


@check_step.register
def _(step: Margins, coding: Coding) -> None:
    require(len(step.columns) == 1, step.rounding.shape == LOG_ODDS.shape, step.ties.shape == (2,))


@check_step.register
def _(step: Blend, coding: Coding) -> None:
    for column, _case, weights, intercept, ridge, _ in step.mixtures:
        assert ridge is not None  # The format has no mixture without one.
        count, n_dims = ridge.landmarks.shape
        require(weights.shape == (3,), intercept.shape == (coding.outputs[column],))
        require(
            ridge.dims.shape == ridge.scales.shape == (n_dims,),
            (ridge.dims >= 0) & (ridge.dims < coding.n_dims),
        )
        require(ridge.slopes.shape == (coding.outputs[column], count + n_dims + 1))


@check_step.register
def _(step: Predict, coding: Coding) -> None:
    _check_models(step.models, coding)


@check_step.register
def _(step: Match, coding: Coding) -> None:
    (column,) = step.columns
    for model, donors, _skipped in step.matchers:
        require(step.n_donors >= 1, model.columns.tolist() == [column])
        _check_models(model, coding)
        _check_donors(donors, column, coding)


def _check_donors(donors: Donors, column: int, coding: Coding) -> None:
    n_levels = coding.n_levels[column]
    require(
        donors.values.shape == donors.keys.shape == (len(donors.keys),) and len(donors.keys) > 0,
        donors.predictions.shape == (len(donors.keys), coding.outputs[column]),
        np.diff(donors.keys) >= 0,
        donors.reach >= 0,
        n_levels == 0 or (donors.values >= 0) & (donors.values < n_levels),
    )
    if len(donors.spread):
        require(
            n_levels == 0 and donors.spread.shape == (coding.n_dims + 2,) and len(donors.sorted_values) > 0,
            donors.residuals.shape == donors.sizes.shape == donors.keys.shape,
        )


@check_step.register
def _(step: Beyond, coding: Coding) -> None:
    require(len(step.columns) == 1, step.slopes.shape == (len(step.dims) + 1,), step.dims.ndim == 1)
    require((step.dims >= 0) & (step.dims < coding.n_dims), step.sd > 0)


@check_step.register
def _(step: ByGroup, coding: Coding) -> None:
    columns, levels = step.grouping.columns, step.grouping.levels
    require(columns.ndim == 1, (columns >= 0) & (columns < len(coding.outputs)))
    require(levels.shape == (len(step.chains), len(columns)))
