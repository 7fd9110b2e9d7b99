"""The one loop over columns and rounds."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from qstat.arrays import Bools, Floats, Ints
from qstat.hashing import scramble
from qstat.imputation.filling import Chain, Filling, Link, draw_keys
from qstat.imputation.learners import Learner, Lesson
from qstat.imputation.sweeps import pack
from qstat.kernels import Threads, kernel

TRACED = ("oob_error", "fill_mean", "fill_sd")


class Run(NamedTuple):
    chain: Chain
    filling: Filling  # of the training rows
    trace: Floats  # (rounds, columns, TRACED), NaN where a column was not fitted


def run_chain(
    learner: Learner,
    targets: list[int],
    seed: int,
    threads: Threads,
    advance: Callable[[int], object],
    *,
    keep: bool,
) -> Run:
    """Fit and fill the `targets` columns. Without `keep`, the chain that comes back cannot fill new rows.

    `advance` hears of each step, done or skipped, out of rounds × targets.
    """
    training, settings = learner.training, learner.settings
    keys = draw_keys(settings, training.rows.values, vary_copies=learner.uses_chance)
    filling = Filling(settings, training.coding, training.rows, training.started.completed.copy(), keys)
    trace = np.full((settings.max_iter, len(filling.blank), len(TRACED)), np.nan)
    links: list[Link] = []
    learner.begin(seed, threads)

    def learn(column: int) -> Lesson:
        # Seeds follow the round and the column, so that skipping a complete column changes nothing.
        step_seed = scramble(scramble(seed, number), column)
        lesson = learner.learn(filling, links, column, step_seed, Threads() if settings.refines else threads)
        advance(1)
        return lesson

    def sweep(group: list[int]) -> set[int]:
        """Fit and fill those columns, and return the ones that have settled."""
        lessons = threads.map(learn, group)
        link_seed = scramble(scramble(seed, number), -1 - group[0])
        link = Link(pack([lesson.step for lesson in lessons]), lessons[0].donors, link_seed)
        filling.apply(link, threads)
        if keep or settings.refines:
            links.append(link)
        trace[number, group, 0] = [lesson.error for lesson in lessons]
        return {lesson.step.column for lesson in lessons if lesson.settled}

    active = list(targets)
    for number in range(settings.max_iter):
        advance(len(targets) - len(active))
        groups = [active] * bool(active) if settings.refines else [[column] for column in active]
        settled = set().union(*map(sweep, groups))
        active = [column for column in active if column not in settled]
        _trace_fills(filling.coded, filling.blank, training.coding.starts, trace[number])
    return Run(Chain(settings, training.coding, training.started.start, links), filling, trace)


@kernel
def _trace_fills(coded: Floats, blank: Bools, starts: Ints, trace: Floats) -> None:
    """The mean and SD of each fitted column's fills, on its first dimension."""
    for column in range(len(blank)):
        count, total, squares = 0, 0.0, 0.0
        for row in range(len(coded)):
            value = np.float64(coded[row, starts[column]]) * blank[column, row]
            count, total, squares = count + blank[column, row], total + value, squares + value * value
        if count and not np.isnan(trace[column, 0]):
            trace[column, 1], trace[column, 2] = (
                total / count,
                np.sqrt(max(squares / count - (total / count) ** 2, 0)),
            )
