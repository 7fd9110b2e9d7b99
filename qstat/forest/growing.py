"""Growing trees on rows that were chosen elsewhere."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from qstat.arrays import Floats, Ints
from qstat.forest.exact_trees import grow_exact
from qstat.forest.random_trees import grow_random
from qstat.forest.trees import Growth, Trees, join, trimmed
from qstat.kernels import Threads

NO_LIMIT = 1 << 30
_CELLS_A_THREAD, _CELLS_A_CALL = 20_000, 3_000_000


def grow_forest(
    features: Floats,
    targets: Floats,
    counts: Ints,
    growth: Growth,
    seed: int,
    threads: Threads,
    *,
    exact: bool,
) -> Trees:
    """A tree for each row of `counts`, which says how often it trains on each row.

    Splits maximise the fall in squared error, summed over outputs. On one-hot outputs that is the Gini criterion.
    `features` and `targets` are float32, and for random splits the features fill whole SIMD blocks.
    """
    if exact:
        columns = features.T.copy()
        grow: Callable[..., Any] = partial(grow_exact, columns, np.argsort(columns).astype(np.uint32))
    else:
        grow = partial(grow_random, features)

    def grow_some(start: int, stop: int) -> Trees:
        return trimmed(grow(targets, counts[start:stop], growth, seed, start))

    least, most = (1 + cells // features.size for cells in (_CELLS_A_THREAD, _CELLS_A_CALL))
    return join(threads.over_ranges(grow_some, len(counts), least, most))
