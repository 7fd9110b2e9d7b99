"""Fitting one matcher: a regression, a forest on its residuals if the data support one, and the donors."""

from typing import NamedTuple

import numpy as np

from qstat.arrays import Floats, Ints
from qstat.imputation.engine.draws import Matcher
from qstat.imputation.engine.filling import Filling
from qstat.imputation.engine.start import ridge_units
from qstat.imputation.learners.forests import COARSE_SPLITS, ResidualForests
from qstat.imputation.numerics.boosting import Boosted, boost
from qstat.imputation.numerics.column_models import NO_PRODUCTS, ColumnModel, no_trees
from qstat.imputation.numerics.donors import gather_donors, summarised
from qstat.imputation.numerics.interactions import supported_products
from qstat.imputation.numerics.microaggregation import coarsened
from qstat.imputation.numerics.regression import Regression, Terms, degrees_of_freedom, regress

_LEAST_FOREST_GAIN, _CHANCE_GAIN = 0.02, 4.0  # of the squared error; the second is over the rows
_REACH = 0.1  # of the prediction's error
_HARMLESS_LEVERAGE, _MOST_LEVERAGE = 0.5, 0.6
_RESTORED = 0.6  # of the variance that fitting takes from the residuals. All of it would weaken slopes.
_TRIAL_ROWS = 5000


class Form(NamedTuple):
    """The terms of one column's model for the rows that skip `skipped`. Every chain fits the same form."""

    column: int
    skipped: Ints
    terms: Terms
    has_forest: bool
    error: float  # of its predictions for whole rows, over a mean fill's
    leverage: float  # how much of a donor's own residual to take back out of its prediction
    widening: float  # of a donor's residual, which the fit has shrunk
    sorted_values: Floats  # that a number's draws are moved to


def choose_form(learner: ResidualForests, trial: Filling, column: int, skipped: Ints) -> Form:
    """One trial fit shows which products and forests the data support, so that chains spend time on no others."""
    coding, observed, dims = (
        learner.coding,
        trial.observed(column),
        learner.predictors_without(column, skipped),
    )
    rows, is_number, units = observed[:_TRIAL_ROWS], not coding.n_levels[column], ridge_units(coding)
    # A close predictor is hardly shrunk, or a twin's draws would lose their spread.
    units = units / (1 + np.minimum(8 * learner.first.relevance[column] ** 4, 20))
    outputs, ones = coding.dims_of([column])[: coding.outputs[column]], np.ones(len(rows))
    plain = regress(
        trial.coded, rows, ones, Terms.of(dims, NO_PRODUCTS, outputs, units, len(rows), spread=False)
    )
    products = supported_products(trial.coded[rows], plain.targets - plain.fitted, dims, coding.starts)
    terms = Terms.of(dims, products, outputs, units, len(rows), spread=False)
    shape = learner.settings.n_estimators, trial.table.n_units
    halves = np.random.default_rng(column).integers(2, size=shape, dtype=np.uint8)
    halves[1::2] = 1 - halves[:-1:2]
    line = regress(trial.coded, rows, ones, terms)
    fit = _forest(learner, trial.coded, rows, dims, line, trial.table.by_row(halves), column)
    has_forest = fit.gain > max(_LEAST_FOREST_GAIN, _CHANCE_GAIN / len(rows))
    # Only the forest is out of bag. The regression has seen these rows.
    share = degrees_of_freedom(trial.coded, rows, terms) / len(rows)
    error = (fit.error if has_forest else fit.base_error) / max(0.3, 1 - share)
    # A resample doubles that share. Up to a point donors keep it, since fills then keep the covariances too.
    leverage = float(np.clip(2 * share - _HARMLESS_LEVERAGE, 0, _MOST_LEVERAGE))
    widening = (1 - _RESTORED * max(0, min(2 * share, _HARMLESS_LEVERAGE) - leverage)) ** -0.5
    terms = Terms.of(dims, products, outputs, units, len(observed), spread=is_number)
    ordered = np.sort(trial.values[column, observed if is_number else observed[:0]])
    is_coarse = learner.is_private and is_number
    return Form(
        column,
        skipped,
        terms,
        has_forest,
        error,
        leverage,
        widening,
        coarsened(ordered) if is_coarse else ordered,
    )


def fit_matcher(
    learner: ResidualForests,
    form: Form,
    filling: Filling,
    rows: Ints,
    weights: Floats,
    subsets: Ints,
    seed: int,
) -> Matcher:
    coding, column = learner.coding, form.column
    line = regress(filling.coded, rows, weights, form.terms)
    if form.leverage:  # Donors would otherwise seem far better predicted than the rows to fill are.
        line = line._replace(
            fitted=line.targets - (line.targets - line.fitted) / np.float32(1 - form.leverage)
        )
    linear, trees, predicted = line.linear, no_trees(len(line.linear)), line.fitted
    if form.has_forest:
        fit = _forest(learner, filling.coded, rows, form.terms.dims, line, subsets, seed)
        linear, trees, predicted = linear * np.float32(fit.weight), fit.trees, fit.oob
        linear[:, coding.n_dims] += fit.intercept
    residuals, patterns = line.targets - predicted, coding.patterns_of(column)
    reach = _REACH * (float(np.vdot(residuals, residuals)) / len(rows)) ** 0.5
    numeric = (residuals[:, 0].astype(np.float64), line.sizes) if len(line.spread) else ()
    donors = gather_donors(predicted, patterns, filling.values[column].take(rows), *numeric)
    donors = donors._replace(
        spread=line.spread * (2 * form.widening - 1), sorted_values=form.sorted_values, reach=reach
    )
    if learner.is_private:
        donors = summarised(donors, patterns, coding.spread[column])
    return Matcher(
        learner.packed([ColumnModel(column, linear, trees, form.terms.products)]), donors, form.skipped
    )


def _forest(
    learner: ResidualForests,
    coded: Floats,
    rows: Ints,
    dims: Ints,
    line: Regression,
    subsets: Ints,
    seed: int,
) -> Boosted:
    growth = learner.growth(len(coded) // 2, COARSE_SPLITS)
    return boost(coded.take(rows, axis=0), dims, line.targets, line.fitted, subsets, rows, growth, seed)
