"""Finding columns that do not apply to a group of patients, as opposed to a site or dropouts that lack them."""

from collections.abc import Iterator
from math import lgamma

import numpy as np

from qstat.arrays import Bools
from qstat.imputation.rules.rule import Rule
from qstat.imputation.rules.search import meanings
from qstat.imputation.rules.search.groups import LEAST_ROWS, SOME_SURPRISE, SURPRISE, Groups, unless
from qstat.imputation.rules.search.sample import Sample, exceptions_allowed, words_of

_LARGE_SHARE, _STRAY_SHARE = 0.05, 0.05
_LEAST_OBSERVED = 3
_NAMED_SURPRISE = 10  # Few pairs of columns share a subject, so luck has fewer tries.
_LEAST_CORRELATION = 0.3  # of one measurement at two times


def find_inapplicable(sample: Sample, groups: Groups) -> Iterator[Rule]:
    """Columns all but never observed in a large group."""
    sizes = groups.sizes[:, np.newaxis]
    never = (groups.observed <= sizes // 200) & (sizes >= LEAST_ROWS)
    least = max(2 * LEAST_ROWS, _LARGE_SHARE * sample.n_patients(np.ones(sample.values.shape[1], bool)))
    for column in np.flatnonzero(never.any(axis=0)).tolist() if sample.schema.named else ():
        deciders = set(groups.columns[never[:, column]].tolist()) - {column}
        empty = {j: codes for j in sorted(deciders) if (codes := _empty_levels(sample, groups, j, column))}
        candidates, asked = _candidates(sample, column, empty)
        counts = {decider: sample.n_patients(inside & asked) for decider, inside in candidates.items()}
        if counts and max(counts.values()) >= least:
            decider = max(counts, key=counts.__getitem__)
            is_named = meanings.share_a_subject(sample.columns[decider], sample.columns[column])
            inside, known = candidates[decider], asked & sample.observed[decider]
            surprise = _surprise(sample, inside & known, ~inside & known, sample.observed[column])
            if surprise > (_NAMED_SURPRISE if is_named else SURPRISE):
                yield Rule("only_if", column, unless(sample, decider, empty[decider]), found=True)


def find_unreached(sample: Sample) -> Iterator[Rule]:
    """Columns such as `attempt3_time`, observed only where a count such as `attempts` reaches their number."""
    counts = [
        j
        for j, column in enumerate(sample.columns)
        if column.whole and not column.levels and not any(map(str.isdigit, words_of(column.name)))
    ]
    for column, described in enumerate(sample.columns if sample.schema.named else ()):
        numbers, observed = set(filter(str.isdigit, words_of(described.name))), sample.observed[column]
        for j in counts if numbers and observed.any() and not observed.all() else ():
            count, values = sample.columns[j], sample.values[j]
            least = np.fmin.reduce(values[observed])
            if f"{least:.0f}" not in numbers or not meanings.share_a_subject(count, described):
                continue
            surprise = _surprise(sample, values < least, values >= least, observed)
            if surprise > _NAMED_SURPRISE and not meanings.is_occasion(count, [], described):
                yield Rule("only_if", column, f"{sample.names[j]} >= {least:.0f}", found=True)
                break


def _empty_levels(sample: Sample, groups: Groups, decider: int, column: int) -> list[float]:
    """Those without the column, though they are large enough to have it at the rate of the other rows."""
    observed, values = sample.observed[column], sample.values[decider]
    strays, sizes, rest = _STRAY_SHARE * np.count_nonzero(observed), {}, sample.observed[decider].copy()
    for code in groups.codes[groups.columns == decider].tolist():
        size = int(np.count_nonzero(inside := values == code))
        if np.count_nonzero(inside & observed) <= min(exceptions_allowed(size), strays):
            sizes[code] = size
            rest &= ~inside
    rate = min(np.count_nonzero(observed & rest) / (np.count_nonzero(rest) + 1), 0.99)
    return [code for code, size in sizes.items() if size * -np.log1p(-rate) > SOME_SURPRISE]


def _candidates(sample: Sample, column: int, empty: dict[int, list[float]]) -> tuple[dict[int, Bools], Bools]:
    """By decider, the rows that may be a kind of patient; and the rows whose blanks no occasion explains."""
    described, candidates = sample.columns[column], {}
    asked, elsewhere = np.ones((2, sample.values.shape[1]), bool)
    has_named = False
    for j, codes in empty.items():
        decider, inside = sample.columns[j], np.isin(sample.values[j], codes)
        if meanings.is_occasion(decider, codes, described):
            asked &= ~inside
        elif meanings.share_a_subject(decider, described):
            candidates[j], has_named = inside, True
        elif meanings.may_be_places(decider, codes):
            elsewhere &= ~inside
        elif meanings.is_trait(decider, codes) or not _measured_at_other_times(sample, column, j, inside):
            candidates[j] = inside
    return candidates, asked if has_named else asked & elsewhere


def _measured_at_other_times(sample: Sample, column: int, decider: int, inside: Bools) -> bool:
    """If so, the measurement applies to those patients, and their group only marks who missed it."""
    observed, described = sample.observed[column], sample.columns[column]
    patients = sample.patients if observed.mean() > 0.5 else None
    if patients is not None and np.isin(patients[inside], patients[observed]).mean() > 0.5:
        return True
    stem = meanings.stem(described)
    for j, other in enumerate(sample.columns):
        if j in (column, decider) or meanings.stem(other) != stem or sample.observed[j, inside].mean() < 0.25:
            continue
        if meanings.is_timed(described) or meanings.is_timed(other):
            return True
        pairs = sample.values[[column, j]][:, ~np.isnan(sample.values[column] + sample.values[j])]
        if pairs.shape[1] > 2 and np.min(np.corrcoef(pairs)) > _LEAST_CORRELATION:
            return True
    return False


def _surprise(sample: Sample, inside: Bools, outside: Bools, observed: Bools) -> float:
    """Minus the logarithm of the chance that so few of the patients with a value lie inside, by luck."""

    def ways(n: int, k: int) -> float:
        return lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1)

    n_in, n_out, k_in, k_out = map(
        sample.n_patients, (inside, outside, inside & observed, outside & observed)
    )
    if k_out < _LEAST_OBSERVED or k_in > _STRAY_SHARE * k_out:
        return 0.0
    return ways(n_in + n_out, k_in + k_out) - ways(n_in, k_in) - ways(n_out, k_out)
