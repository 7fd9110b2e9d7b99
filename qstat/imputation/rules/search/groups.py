"""The groups of rows that may decide something, and how one-sided each column is in them."""

from typing import NamedTuple

import numpy as np

from qstat.arrays import Bools, Floats, Ints
from qstat.imputation.rules.reading import written_level
from qstat.imputation.rules.search.sample import Sample

LEAST_ROWS = 10
# Minus the logarithm of the chance that a group's rows are as they are by luck.
SOME_SURPRISE, SURPRISE = 7, 20
_MOST_LEVELS, _MOST_PRODUCTS = 30, 2e9


class Groups(NamedTuple):
    """The levels of categories, and the rows at which a number is zero."""

    columns: Ints  # (groups,)
    codes: Floats
    sizes: Floats
    observed: Floats  # (groups, columns) counts
    surprises: Floats  # (groups, columns) that all of its values lie to one side of the column's mean; or 0


def groups_of(sample: Sample) -> Groups | None:
    often_zero = (sample.n_levels == 0) & (sample.quantiles(0) == 0) & (sample.quantiles(0.1) == 0)
    counts = np.where((sample.n_levels > 1) & (sample.n_levels <= _MOST_LEVELS), sample.n_levels, often_zero)
    if not counts.any():
        return None
    columns = np.repeat(np.arange(len(counts)), counts)
    codes = np.arange(len(columns), dtype=float) - np.repeat(np.cumsum(counts) - counts, counts)
    values = sample.values[:, : max(1000, int(_MOST_PRODUCTS / len(columns) / len(counts)))]
    members, observed = (values[columns] == codes[:, np.newaxis]).astype(np.float32), ~np.isnan(values)
    totals = np.maximum(np.count_nonzero(observed, axis=1), 1)
    with np.errstate(over="ignore", invalid="ignore"):
        above = values > (np.add.reduce(values, axis=1, where=observed) / totals)[:, np.newaxis]
    n_observed, n_above = (members @ marks.T.astype(np.float32) for marks in (observed, above))
    share = np.clip(np.count_nonzero(above, axis=1) / totals, 1e-9, 1 - 1e-9)
    few = n_observed // 200
    each = np.where(n_above <= few, np.log1p(-share), np.where(n_above >= n_observed - few, np.log(share), 0))
    surprises = -each * n_observed * (n_observed >= LEAST_ROWS)
    surprises[np.arange(len(columns)), columns] = 0
    return Groups(columns, codes, members.sum(axis=1), n_observed, surprises)


def unless(sample: Sample, column: int, codes: list[float]) -> str:
    """The condition that a column has none of those levels."""
    name, levels = sample.names[column], sample.columns[column].levels
    if not levels:
        return f"{name} > 0"
    others = [level for code, level in enumerate(levels) if code not in codes]
    if 0 < len(others) <= len(codes):
        return " | ".join(f"{name} == {written_level(level)}" for level in others)
    return " & ".join(f"{name} != {written_level(levels[int(code)])}" for code in codes)


def codes_by_pair(groups: Groups, marks: Bools) -> dict[tuple[int, int], list[float]]:
    """By deciding and decided column, the codes of the groups that `marks` has."""
    pairs: dict[tuple[int, int], list[float]] = {}
    for group, column in np.argwhere(marks).tolist():
        pairs.setdefault((int(groups.columns[group]), column), []).append(float(groups.codes[group]))
    return pairs
