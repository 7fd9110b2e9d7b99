"""Finding columns that do not apply to a group of patients, as opposed to a site that did not measure them."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from qstat.imputation.rules.rule import Rule
from qstat.imputation.rules.search.groups import (
    LEAST_ROWS,
    SOME_SURPRISE,
    SURPRISE,
    Groups,
    codes_by_pair,
    unless,
)
from qstat.imputation.rules.search.sample import Sample, words_of
from qstat.tables import Column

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
# Of more than two groups, only those that are named or labelled so are taken for kinds of patient.
_TRAITS = set(
    """sex gender marital married smoker smoking smoke tobacco drinker drinking alcohol employment employed work
    menopause menopausal pregnant pregnancy age agegroup diagnosis status outcome surgery""".split()  # noqa: SIM905
)
_DENIALS = {"no", "none", "never", "not", "non", "nil", "without", "negative", "absent"}


def find_inapplicable(sample: Sample, groups: Groups) -> Iterator[Rule]:
    """Columns never observed in a large group. Only names can tell a group of patients from a site."""
    sizes, n_rows = groups.sizes[:, np.newaxis], sample.values.shape[1]
    never = (groups.observed <= sizes // 500) & (sizes >= LEAST_ROWS)
    for column in np.flatnonzero(never.any(axis=0)).tolist() if sample.schema.named else ():
        observed, asked = ~np.isnan(sample.values[column]), np.ones(n_rows, bool)
        marks = never & (np.arange(len(sample.columns)) == column)
        marks &= sizes * -np.log1p(-min(observed.mean(), 0.99)) > SOME_SURPRISE
        candidates = {}
        for (decider, _), codes in codes_by_pair(groups, marks).items():
            inside = np.isin(sample.values[decider], codes)
            if _is_occasion(sample.columns[decider], codes):
                asked &= ~inside
            elif np.count_nonzero(observed & ~np.isnan(sample.values[decider])) >= LEAST_ROWS:
                candidates[decider] = codes, inside
        counts = {decider: sample.n_patients(inside & asked) for decider, (_, inside) in candidates.items()}
        if counts and (size := max(counts.values())) >= max(
            2 * LEAST_ROWS, _LARGE_SHARE * sample.n_patients(np.ones(n_rows, bool))
        ):
            decider = max(counts, key=counts.__getitem__)
            share = observed[asked & ~np.isnan(sample.values[decider])].mean()
            if size * -np.log1p(-min(share, 0.99)) > SURPRISE:
                yield Rule("only_if", column, unless(sample, decider, candidates[decider][0]), found=True)


def _is_occasion(column: Column, codes: list[float]) -> bool:
    """`codes` are the levels in which something is never observed."""
    words, labels = words_of(column.name), [set(words_of(level)) for level in column.levels]
    named = {*words, *map("".join, pairwise(words))}
    if named & {"sex", "gender", "agegroup"}:
        return False
    if not isinstance(column.name, str) or named & _OCCASIONS:
        return True
    if not labels or named & _TRAITS:
        return False
    if all(label & _OCCASIONS for label in labels) or all(label <= set("abc") for label in labels):
        return True
    return len(labels) > 2 and not any(labels[int(code)] & _DENIALS for code in codes)
