"""Fitting the columns that have detection limits, between the rounds of any learner."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from qstat.arrays import Ints
from qstat.hashing import scramble
from qstat.imputation.engine.beyond import Beyond
from qstat.imputation.engine.chain import Fitted
from qstat.imputation.engine.filling import Filling
from qstat.imputation.numerics.tobit import fit_tobit
from qstat.imputation.rules.tails import Tail

_ROWS_A_TERM = 8


def with_censored(
    schedule: Iterable[Fitted],
    filling: Filling,
    dims_for: Callable[[int], Ints],
    seed: int,
    *,
    resample: bool,
) -> Iterator[Fitted]:
    """Draws are renewed before each round, so that other columns see them. Every chain ends with them."""
    tails, number = filling.rules.tails if filling.rules else (), -1

    def steps(tails: Iterable[Tail], number: int) -> Iterator[Fitted]:
        for tail in tails:
            own_seed = scramble(scramble(seed, -1 - number), tail.column)
            yield Fitted(_fit(filling, tail, dims_for(tail.column), own_seed, resample=resample))

    for fitted in schedule:
        if fitted.round > number:
            number = fitted.round
            yield from steps((tail for tail in tails if tail.draws), number)
        yield fitted
    yield from steps(tails, number + 1)


def _fit(filling: Filling, tail: Tail, dims: Ints, seed: int, *, resample: bool) -> Beyond:
    """The fit reads each censored cell's limit, and never its last draw."""
    rows, values = filling.observed(tail.column), filling.table.values[tail.column]
    sides, low, high = filling.table.limits.get(tail.column, np.full((3, len(values)), np.nan))
    values, dims = np.select([sides < 0, sides > 0], [high, low], values), dims[: len(rows) // _ROWS_A_TERM]
    if resample and tail.draws:
        rows = filling.table.bootstrap(rows, seed)
    fit = fit_tobit(filling.coded[np.ix_(rows, dims)], tail.scores(values[rows]), np.nan_to_num(sides[rows]))
    sd = fit.sd * np.sqrt(len(rows) / max(1, len(rows) - len(dims) - 1))
    return Beyond(np.array([tail.column]), dims, fit.slopes, float(sd), seed if tail.draws else None)
