"""Joint draws of a table's blanks. The copies of a row are stacked, so that one pass draws them all."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from qstat.arrays import Floats, Ints
from qstat.imputation.calibration.levels import level_at
from qstat.imputation.clusters.clustering import Clustering
from qstat.imputation.clusters.visits import Visits, mixed
from qstat.imputation.engine.beyond import Beyond
from qstat.imputation.engine.chain import Chain
from qstat.imputation.engine.units import EncodedTable
from qstat.imputation.numerics.chance import uniforms
from qstat.imputation.uncertainty.forecast import Forecast
from qstat.imputation.uncertainty.turns import NEVER, Turns
from qstat.kernels import Threads
from qstat.tables import Column


def stacked(table: EncodedTable, seeds: Ints) -> EncodedTable:
    """A copy of the rows for each seed, with draws and patients of its own."""
    m, visits = len(seeds), table.visits

    def reseeded(keys: Ints) -> Ints:
        return mixed(np.tile(keys, m), seeds.repeat(len(keys)))

    def apart(numbers: Ints) -> Ints:
        return np.tile(numbers, m) + np.arange(m).repeat(table.n_rows) * (numbers.max(initial=0) + 1)

    if visits:
        time = None if visits.time is None else np.tile(visits.time, m)
        visits = Visits(apart(visits.codes), reseeded(visits.keys), time, apart(visits.rank))
    copies = table.take(np.tile(np.arange(table.n_rows), m))
    return replace(copies, known_keys=reseeded(table.draw_keys()), visits=visits)


def drawn_in_turn(
    chain: Chain, table: EncodedTable, columns: Sequence[Column], clustering: Clustering | None, order: Turns
) -> Floats:
    """(columns, rows). Each blank is drawn from its forecast given the observed cells and the earlier draws."""
    values, keys, visits = table.values[: len(columns)].copy(), table.draw_keys(), table.visits
    turns, whole = order.of(np.isnan(values), visits), table.values
    for turn in np.unique(turns[turns != NEVER]).tolist():
        due = turns == turn
        if clustering and visits:
            rows, part = np.arange(table.n_rows), replace(table, values=whole)
        else:
            rows = np.flatnonzero(due.any(axis=0))
            part = replace(table.take(rows), values=values.take(rows, axis=1), known_keys=keys[rows])
        forecast, due = Forecast(chain, part, clustering), due[:, rows]
        for column in order.columns:
            if len(own := np.flatnonzero(due[column] & forecast.uncertain(column))):
                chances = uniforms(keys[rows[own]], column)
                drawn = _drawn(forecast, column, columns[column], own, chances, turn * len(columns) + column)
                forecast.filling.write(column, own, drawn)
            values[column, rows[due[column]]] = forecast.filling.values[column, due[column]]
        if clustering and visits:
            whole = clustering.extended(values, visits)
            values = whole[: len(columns)].copy()
    if chain.rules is None:
        return values
    # Rules have the last word, as they read which cells were observed.
    filling = chain.replay(table)
    np.copyto(filling.values[: len(columns)], values, where=~np.isnan(values))
    for step in chain.steps:
        if isinstance(step, Beyond):
            replace(step, seed=-1 - int(step.columns[0])).apply(filling, Threads())
    filling.settle()
    return filling.values[: len(columns)]


def _drawn(
    forecast: Forecast, column: int, described: Column, rows: Ints, chances: Floats, seed: int
) -> Floats:
    if described.levels:
        return level_at(forecast.probabilities(column, rows), chances)
    return forecast.quantiles(column, described, rows, chances[np.newaxis], seed)[0]
