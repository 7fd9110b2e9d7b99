"""Finding what a category's levels decide: a column that is constant or never observed, or a cut number."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from qstat.arrays import Bools, Floats, Ints
from qstat.imputation.rules.reading import written_level
from qstat.imputation.rules.resolution import roundest
from qstat.imputation.rules.rule import Rule
from qstat.imputation.rules.search.sample import Sample, exceptions_allowed, words_of
from qstat.tables.column import spell

_MOST_LEVELS, _MOST_PRODUCTS = 30, 2e9
_LEAST_ROWS = 10
# Minus the logarithm of the chance that a level's rows are as they are by luck.
_SOME_SURPRISE, _SURPRISE = 7, 20
_LEAST_CATEGORY_ROWS = 100  # A strong predictor alone often leaves a smaller group with one answer.
_LARGE_SHARE = 0.05
# A group with such a name tells who was measured, and not to whom a question applies.
_OCCASIONS = set(
    """site centre center hospital clinic practice ward unit icu lab laboratory institution inst facility country
    region state city study trial cohort dataset source batch plate machine device scanner assay rater visit
    wave round cycle phase period session time timepoint day week month year yr survey version form arm group
    treatment trt therapy split set fold sample sampled subsample subcohort selected missing observed measured
    tested done assessed available attended responded response respondent complete completed completer dropout
    dropped withdrew withdrawn lost followup follow fu consent consented""".split()  # noqa: SIM905
)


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
    surprises = -each * n_observed * (n_observed >= _LEAST_ROWS)
    surprises[np.arange(len(columns)), columns] = 0
    return Groups(columns, codes, members.sum(axis=1), n_observed, surprises)


def _unless(sample: Sample, column: int, codes: list[float]) -> str:
    """The condition that a column has none of those levels."""
    name, levels = sample.names[column], sample.columns[column].levels
    if not levels:
        return f"{name} > 0"
    others = [level for code, level in enumerate(levels) if code not in codes]
    if len(others) <= len(codes):
        return " | ".join(f"{name} == {written_level(level)}" for level in others)
    return " & ".join(f"{name} != {written_level(levels[int(code)])}" for code in codes)


def _pairs(groups: Groups, marks: Bools) -> dict[tuple[int, int], list[float]]:
    """By deciding and decided column, the codes of the groups that `marks` has."""
    pairs: dict[tuple[int, int], list[float]] = {}
    for group, column in np.argwhere(marks).tolist():
        pairs.setdefault((int(groups.columns[group]), column), []).append(float(groups.codes[group]))
    return pairs


def find_cuts(sample: Sample, groups: Groups) -> Iterator[Rule]:
    """Categories whose levels are ranges of a number."""
    marks = (groups.surprises > _SOME_SURPRISE) & (sample.n_levels == 0)
    for category, number in _pairs(groups, marks & (sample.n_levels[groups.columns] > 0)[:, np.newaxis]):
        both = ~np.isnan(sample.values[category] + sample.values[number])
        codes, values = sample.values[category, both], sample.values[number, both]
        order = np.argsort(values)
        codes, values = codes[order], values[order]
        starts = [0, *(np.flatnonzero(np.diff(codes)) + 1).tolist(), len(codes)]
        if len(starts) - 1 != sample.n_levels[category] or np.diff(starts).min() < 5:
            continue
        cuts = [
            _cut(values[a:b], values[b:c], sample.steps[number])
            for a, b, c in zip(starts, starts[1:], starts[2:], strict=False)
        ]
        labels = [written_level(sample.columns[category].levels[int(codes[start])]) for start in starts[:-1]]
        if all(cuts) and len(set(labels)) == len(labels):
            text = labels[-1]
            for cut, label in zip(reversed(cuts), labels[-2::-1], strict=True):
                text = f"ifelse({sample.names[number]} {cut}, {label}, {text})"
            yield Rule("derived", category, text, found=True)


def _cut(below: Floats, above: Floats, step: float) -> str:
    """Such as "< 6.5", if rows crowd up to it from both sides. Two groups that lie apart were not cut."""
    low, high = below[-1], above[0]
    near = max(np.concatenate([below, above]).std() / 2, step)
    crowds = np.count_nonzero(below >= high - near), np.count_nonzero(above <= low + near)
    if low == high or below[0] == low or min(crowds) < 5 or sum(crowds) < 25:
        return ""
    cut = roundest(low, high)
    return f"{'<=' if cut == low else '<'} {spell(cut)}"


def find_constants(sample: Sample, groups: Groups) -> Iterator[Rule]:
    """Columns with one value throughout some levels of another, and numbers that have it nowhere else."""
    for (decider, column), codes in _pairs(groups, groups.surprises > _SOME_SURPRISE).items():
        both = ~np.isnan(sample.values[decider] + sample.values[column])
        deciding, values = sample.values[decider, both], sample.values[column, both]
        levels, by_value = sample.columns[column].levels, dict[float, list[float]]()
        for code in codes:
            own = values[deciding == code]
            value = own[0] if own[0] == own[1] else own[2]
            if np.count_nonzero(own != value) <= (0 if levels else exceptions_allowed(len(own))):
                by_value.setdefault(float(value), []).append(code)
        for value, own_codes in by_value.items():
            inside, has_it = np.isin(deciding, own_codes), values == value
            n_rows, elsewhere = np.count_nonzero(inside), values[~inside]
            is_all = not has_it[~inside].any()
            least = _LEAST_CATEGORY_ROWS if levels and not is_all else 2 * _LEAST_ROWS
            if n_rows < least or -n_rows * np.log(has_it.mean()) < _SURPRISE + 5 * (~has_it[inside]).sum():
                continue
            condition = _unless(sample, decider, own_codes)
            otherwise = written_level(levels[int(value)]) if levels else spell(float(f"{value:.15g}"))
            yield Rule("only_if", column, condition, otherwise, found=True)
            if not levels and len(elsewhere) >= 2 * _LEAST_ROWS and elsewhere.min() > value:
                # A round number below the least value, so that the rule holds no one row's.
                least_other = roundest((value + elsewhere.min()) / 2 + 1e-9 * np.ptp(values), elsewhere.min())
                yield Rule(
                    "low", column, f"ifelse({condition}, {spell(least_other)}, {otherwise})", found=True
                )


def find_inapplicable(sample: Sample, groups: Groups) -> Iterator[Rule]:
    """Columns never observed in a large group. Only names can tell a group of patients from a site."""
    sizes, n_rows = groups.sizes[:, np.newaxis], sample.values.shape[1]
    never = (groups.observed <= sizes // 500) & (sizes >= _LEAST_ROWS)
    for column in np.flatnonzero(never.any(axis=0)).tolist() if sample.schema.named else ():
        observed, asked = ~np.isnan(sample.values[column]), np.ones(n_rows, bool)
        marks = never & (np.arange(len(sample.columns)) == column)
        marks &= sizes * -np.log1p(-min(observed.mean(), 0.99)) > _SOME_SURPRISE
        candidates = {}
        for (decider, _), codes in _pairs(groups, marks).items():
            inside = np.isin(sample.values[decider], codes)
            if _is_occasion(sample, decider):
                asked &= ~inside
            elif np.count_nonzero(observed & ~np.isnan(sample.values[decider])) >= _LEAST_ROWS:
                candidates[decider] = codes, inside
        counts = {decider: np.count_nonzero(inside & asked) for decider, (_, inside) in candidates.items()}
        if counts and (size := max(counts.values())) >= max(2 * _LEAST_ROWS, _LARGE_SHARE * n_rows):
            decider = max(counts, key=counts.__getitem__)
            share = observed[asked & ~np.isnan(sample.values[decider])].mean()
            if size * -np.log1p(-min(share, 0.99)) > _SURPRISE:
                yield Rule("only_if", column, _unless(sample, decider, candidates[decider][0]), found=True)


def _is_occasion(sample: Sample, column: int) -> bool:
    described = sample.columns[column]
    words = words_of(described.name)
    if not isinstance(described.name, str) or _OCCASIONS & {*words, *map("".join, pairwise(words))}:
        return True
    return bool(described.levels) and all(_OCCASIONS & set(words_of(level)) for level in described.levels)
