"""Finding what a category's levels decide: a column that is constant in them, or a number that they cut."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from qstat.arrays import Floats
from qstat.imputation.rules.reading import written_level
from qstat.imputation.rules.resolution import roundest
from qstat.imputation.rules.rule import Rule
from qstat.imputation.rules.search.groups import (
    LEAST_ROWS,
    SOME_SURPRISE,
    SURPRISE,
    Groups,
    codes_by_pair,
    unless,
)
from qstat.imputation.rules.search.meanings import is_place
from qstat.imputation.rules.search.sample import Sample, exceptions_allowed
from qstat.tables.column import spell

_LEAST_PATIENTS = 5
_MOST_DECIDERS = 4  # tried for a column; among nested flags, every pair is a rule
_LEAST_CATEGORY_ROWS = 100  # A strong predictor alone often leaves a smaller group with one answer.


def find_cuts(sample: Sample, groups: Groups) -> Iterator[Rule]:
    """Categories whose levels are ranges of a number."""
    marks = (groups.surprises > SOME_SURPRISE) & (sample.n_levels == 0)
    for category, number in codes_by_pair(
        groups, marks & (sample.n_levels[groups.columns] > 0)[:, np.newaxis]
    ):
        if sample.is_counter(number):
            continue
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
    pairs, tried = codes_by_pair(groups, groups.surprises > SOME_SURPRISE), Counter[int]()
    strengths = {(j, k): groups.surprises[groups.columns == j, k].sum() for j, k in pairs}
    # A category is the more natural cause, and its rule then implies those of a number at zero.
    for decider, column in sorted(pairs, key=lambda pair: (not sample.n_levels[pair[0]], -strengths[pair])):
        tried[column] += 1
        if tried[column] > _MOST_DECIDERS:
            continue
        both = ~np.isnan(sample.values[decider] + sample.values[column])
        deciding, values = sample.values[decider, both], sample.values[column, both]
        levels, by_value = sample.columns[column].levels, dict[float, list[float]]()
        for code in pairs[decider, column]:
            own = values[deciding == code]
            value = own[0] if own[0] == own[1] else own[2]
            is_constant = np.count_nonzero(own != value) <= (0 if levels else exceptions_allowed(len(own)))
            if is_constant and sample.n_patients(both & (sample.values[decider] == code)) >= _LEAST_PATIENTS:
                by_value.setdefault(float(value), []).append(code)
        if len(by_value) > 1 and sum(map(len, by_value.values())) == sample.n_levels[decider]:
            yield _recoding(sample, decider, column, by_value)
            continue
        varies = ~np.isin(deciding, [code for codes in by_value.values() for code in codes])
        for value, own_codes in by_value.items():
            inside, has_it = np.isin(deciding, own_codes), values == value
            n_rows = sample.n_patients(both & np.isin(sample.values[decider], own_codes))
            elsewhere = values[~inside]
            is_all = not has_it[~inside].any()
            least = _LEAST_CATEGORY_ROWS if levels and not is_all else 2 * LEAST_ROWS
            # Levels with a constant of their own, such as a code for "not asked", make no other value rare.
            share = has_it[inside | varies].mean() if varies.any() else has_it.mean()
            if n_rows < least or -n_rows * np.log(share) < SURPRISE + 20 * (~has_it[inside]).sum():
                continue
            if not is_all and is_place(sample.columns[decider]):  # What one clinic never saw, it may yet see.
                continue
            condition = unless(sample, decider, own_codes)
            otherwise = _written(sample, column, value)
            yield Rule("only_if", column, condition, otherwise, found=True)
            if not levels and len(elsewhere) >= 2 * LEAST_ROWS and elsewhere.min() > value:
                # A round number below the least value, so that the rule holds no one row's.
                least_other = roundest((value + elsewhere.min()) / 2 + 1e-9 * np.ptp(values), elsewhere.min())
                yield Rule(
                    "low", column, f"ifelse({condition}, {spell(least_other)}, {otherwise})", found=True
                )


def _written(sample: Sample, column: int, value: float) -> str:
    levels = sample.columns[column].levels
    return written_level(levels[int(value)] if levels else value)


def _recoding(sample: Sample, decider: int, column: int, by_value: dict[float, list[float]]) -> Rule:
    """One rule for a column that has one value in every level of another."""
    *others, (last, _) = sorted(by_value.items(), key=lambda item: len(item[1]))
    text, every = _written(sample, column, last), range(sample.n_levels[decider])
    for value, codes in reversed(others):
        condition = unless(sample, decider, [float(code) for code in every if code not in codes])
        text = f"ifelse({condition}, {_written(sample, column, value)}, {text})"
    return Rule("derived", column, text, found=True)
