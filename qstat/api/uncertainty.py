"""Intervals, probabilities and draws for a table in memory, or lazily for a Dask one."""

from collections.abc import Callable, Hashable
from functools import partial
from typing import Any

from qstat.api import dispatch
from qstat.arrays import Seed
from qstat.imputation import uncertainty
from qstat.imputation.fills import Fills
from qstat.imputation.model import Model
from qstat.imputation.uncertainty.tables import answering, probability_table
from qstat.tables.frames import is_partitioned


def intervals(model: Model, table: Any, level: float, n_jobs: int | None) -> list[Any]:
    ask = partial(uncertainty.intervals, level=level)
    if is_partitioned(table):
        return [dispatch.transform(answering(model, ask, end), table) for end in range(2)]
    return _written(ask, model, table, n_jobs)


def draws(model: Model, table: Any, m: int, random_state: Seed, n_jobs: int | None) -> list[Any]:
    seeds = uncertainty.seeds_for(m, random_state)
    if is_partitioned(table):
        asks = (partial(uncertainty.draws, seeds=seed) for seed in seeds.reshape(-1, 1))
        return [dispatch.transform(answering(model, ask), table) for ask in asks]
    return _written(partial(uncertainty.draws, seeds=seeds), model, table, n_jobs)


def probabilities(model: Model, table: Any, column: Hashable | None, n_jobs: int | None) -> Any:
    if is_partitioned(table):
        from qstat.partitioned.filling import map_rows

        return map_rows(partial(probability_table, name=column, n_jobs=1), model, table)
    return probability_table(model, table, column, n_jobs=n_jobs)


def _written(ask: Callable[..., Fills], model: Model, table: Any, n_jobs: int | None) -> list[Any]:
    fills = ask(model, table, n_jobs=n_jobs)
    return [fills.written_into(table, number, warn=number == 0) for number in range(fills.m)]
