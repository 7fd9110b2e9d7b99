"""Finding sums, products and ratios. A product is a sum of logarithms.

Every column is regressed at once on its closest others, in a few complete rows. A fit as close as rounding
allows is a candidate, which is pruned and put in round numbers.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from qstat.arrays import Floats, Ints
from qstat.imputation.rules.reading import level_numbers, written_level
from qstat.imputation.rules.rule import Rule
from qstat.imputation.rules.search.formulas import Term, formula
from qstat.imputation.rules.search.sample import Sample

_MOST_TERMS, _LEAST_SPARE_ROWS, _SPARE_ROWS = 24, 8, 28
_MOST_FAILURES = 30  # In a table of low rank, every column is a candidate and none has a round formula.
_NOISE_ALLOWED = 4  # times the variance that rounding explains
_PRECISION = 1e-6  # of a number's size
_LOOSEST = 0.02  # share of a column's variance that rounding may leave unexplained


class _Space(NamedTuple):
    """Standardised columns, or their logarithms."""

    scores: Floats  # (columns, rows)
    noise: Floats  # (columns,) the variance of each one's rounding error


def find_equations(sample: Sample) -> Iterator[Rule]:
    """Candidates, which have yet to be checked on every row."""
    varies = (sample.quantiles(0) < sample.quantiles(1)) & (sample.counts > _LEAST_SPARE_ROWS)
    is_positive = (sample.n_levels == 0) & (sample.quantiles(0) >= 0) & (sample.quantiles(0.5) > 0)
    explained: set[int] = set()
    for in_logs, usable in enumerate((sample.n_levels <= 2, is_positive)):
        if len(columns := np.flatnonzero(usable & varies)) < 2:
            continue
        space, failures = _space(sample, columns, bool(in_logs)), 0
        for target, others, rows in _screened(space):
            if columns[target] in explained or failures == _MOST_FAILURES:
                continue
            members = sorted(columns[_pruned(space, target, others, rows)].tolist())
            if rule := formula([_term(sample, column) for column in members], in_logs=bool(in_logs)):
                explained.update(members)
                yield rule
            else:
                failures += 1


def _space(sample: Sample, columns: Ints, in_logs: bool) -> _Space:
    values, middle = sample.first[columns], np.abs(sample.quantiles(0.5)[columns])
    errors = np.where(sample.n_levels[columns], 0, sample.errors[columns])
    with np.errstate(all="ignore"):
        if in_logs:
            values = np.log(np.where(values > 0, values, np.nan))
            errors, middle = (
                errors / np.where((low := sample.quantiles(0.1)[columns]) > 0, low, middle),
                np.ones(1),
            )
        observed = ~np.isnan(values)
        counts = np.maximum(np.count_nonzero(observed, axis=1), 1)
        centred = values - (np.add.reduce(values, axis=1, where=observed) / counts)[:, np.newaxis]
        spread = np.sqrt(np.add.reduce(np.square(centred), axis=1, where=observed) / counts)
        spread = np.where((spread > 0) & (spread < np.inf), spread, np.nan)
        noise = np.square((errors + _PRECISION * (middle + spread)) / spread) / 3
        return _Space(centred / spread[:, np.newaxis], np.nan_to_num(noise))


def _screened(space: _Space) -> Iterator[tuple[int, Ints, Ints]]:
    """Each column that others give nearly exactly, with those others, closest first, and the rows used."""
    observed = ~np.isnan(space.scores)
    scores = np.where(observed, space.scores, 0)
    n_columns, n_rows = scores.shape
    gram = scores @ scores.T
    sizes = np.sqrt(gram.diagonal() + 1e-9)
    precision = np.linalg.inv(gram / np.outer(sizes, sizes) + 0.02 * np.eye(n_columns))
    closeness = np.abs(precision) / np.sqrt(precision.diagonal())
    np.fill_diagonal(closeness, np.inf)
    chosen = np.argsort(-closeness)[:, : _MOST_TERMS + 1]  # each column, and then its closest others
    complete, depth = observed.copy(), np.zeros(observed.shape, np.int8)
    for others in chosen.T[1:]:
        complete &= observed[others]
        depth -= complete
    # The columns take different rows, so that one typing error cannot hide an equation from all its members.
    depth *= 4
    depth += (np.arange(n_rows, dtype=np.int8) + np.arange(n_columns, dtype=np.int8)[:, np.newaxis]) & 3
    rows = np.argsort(depth, kind="stable")[:, : chosen.shape[1] + _SPARE_ROWS]
    depths, places = -(np.take_along_axis(depth, rows, axis=1) >> 2), np.arange(rows.shape[1])
    n_terms = np.maximum(np.minimum(depths, places - _LEAST_SPARE_ROWS).max(axis=1), 0)[:, np.newaxis]
    used = (depths >= np.maximum(n_terms, 1)) & (places <= n_terms + _SPARE_ROWS)
    counts = np.maximum(np.count_nonzero(used, axis=1), 1)
    cells = scores[chosen[:, :, np.newaxis], rows[:, np.newaxis]] * used[:, np.newaxis]
    cells -= (cells.sum(axis=2) / counts[:, np.newaxis])[:, :, np.newaxis] * used[:, np.newaxis]
    cells *= (np.arange(chosen.shape[1]) <= n_terms)[:, :, np.newaxis]
    grams = cells @ cells.transpose(0, 2, 1)
    slopes = np.linalg.solve(grams[:, 1:, 1:] + 1e-9 * np.eye(chosen.shape[1] - 1), grams[:, 1:, :1])
    residuals = cells[:, 0] - (slopes.transpose(0, 2, 1) @ cells[:, 1:])[:, 0]
    left = np.square(residuals).sum(axis=1) / np.maximum(counts - n_terms[:, 0] - 1, 1)
    noise = space.noise + (np.square(slopes[:, :, 0]) * space.noise[chosen[:, 1:]]).sum(axis=1)
    passes = (left <= _NOISE_ALLOWED * noise) & (left < _LOOSEST * grams[:, 0, 0] / counts - 1e-9)
    for target in np.flatnonzero(passes & (n_terms[:, 0] > 0)).tolist():
        yield target, chosen[target, 1 : n_terms[target, 0] + 1], rows[target, used[target]]


def _pruned(space: _Space, target: int, others: Ints, rows: Ints) -> list[int]:
    """The target and those others that the fit cannot do without."""

    def misfit(others: list[int], rows: Ints) -> tuple[float, float]:
        cells = space.scores[np.ix_([target, *others], rows)]
        cells -= cells.mean(axis=1, keepdims=True)
        slopes = np.linalg.solve(cells[1:] @ cells[1:].T + 1e-9 * np.eye(len(others)), cells[1:] @ cells[0])
        left = np.square(cells[0] - slopes @ cells[1:]).sum() / (len(rows) - len(others) - 1)
        return left, space.noise[target] + np.square(slopes) @ space.noise[others]

    kept = others.tolist()
    # More rows show a rare indicator, unless they hold a typing error.
    more = np.flatnonzero(~np.isnan(space.scores[[target, *kept]]).any(axis=0))[:500]
    best, (left, noise) = misfit(kept, rows)[0], misfit(kept, more)
    if left <= _NOISE_ALLOWED * noise:
        rows, best = more, left
    for other in reversed(others.tolist()):
        fewer = [column for column in kept if column != other]
        if fewer and misfit(fewer, rows)[0] <= 4 * best + 1e-10:
            kept = fewer
    return [target, *kept]


def _term(sample: Sample, column: int) -> Term:
    described, name, values = sample.columns[column], sample.names[column], sample.first[column]
    if not described.levels:
        return Term(column, name, values, sample.errors[column], may_lead=True)
    numbers = level_numbers(described)
    if numbers is None:
        return Term(column, f"({name} == {written_level(described.levels[1])})", values, 0.0, may_lead=False)
    return Term(column, name, numbers[0] + values * (numbers[1] - numbers[0]), 0.0, may_lead=True)
