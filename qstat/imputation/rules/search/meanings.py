"""What names and labels say of a group of rows: a kind of patient, or only who was measured."""

from itertools import pairwise

from qstat.imputation.rules.search.sample import words_of
from qstat.tables import Column


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_PLACES = _words(
    "site centre center hospital clinic practice ward lab laboratory institution inst facility country region city"
)
_TIMES = _words(
    """visit wave round cycle phase period session time timepoint day week month year yr followup follow fu
    visits days weeks months years wk wks mo"""
)
_DROPOUT = _words(
    """missing complete completed completer completers completion compl complfl dropout dropouts dropped
    withdrew withdrawn withdrawal lost ltfu ltf discontinued discontinuation discontinue discon dcsreas
    eosstt attrition retained terminated termination evaluable pprotfl efffl"""
)
# A group with such a name tells who was measured, and not to whom a question applies.
_OCCASIONS = (_PLACES | _TIMES | _DROPOUT) | _words(
    """unit icu state study trial cohort dataset source batch plate machine device scanner assay rater survey
    version form arm group treatment trt therapy split set fold sample sampled subsample subcohort selected
    observed measured tested done assessed available attended responded response respondent consent consented
    measurements readings samples assessments tests"""
)
_WHEN = _TIMES | _words("pre post base baseline bl before after first last final end up at d w m y t v")
# Alone, or with a column's name, these say only whether that column has a value.
_MARKERS = _words("has is no na nan null miss mis obs known flag fl ind indicator r status outcome")
_DEATH = _words("death dead died deceased alive survived vital cause dth")
# Of more than two groups, only those that are named or labelled so are taken for kinds of patient.
_TRAITS = _words(
    """sex gender marital married smoker smoking smoke tobacco drinker drinking alcohol employment employed work
    menopause menopausal pregnant pregnancy age agegroup diagnosis surgery"""
)
_DENIALS = _words("no none never not non nil without negative absent")


def _named(name: object) -> set[str]:
    words = words_of(str(name))
    return {*words, *map("".join, pairwise(words))}


def _labelled(decider: Column, codes: list[float]) -> set[str]:
    return set().union(*(_named(decider.levels[int(code)]) for code in codes if decider.levels))


def stem(column: Column) -> set[str]:
    """The words that say what was measured, without those that say when."""
    words = [word for word in words_of(column.name) if not word.isdigit()]
    return set(words) - _WHEN or set(words[:1])


def is_timed(column: Column) -> bool:
    return len(words := words_of(column.name)) > 1 and not _WHEN.isdisjoint(words)


def is_place(column: Column) -> bool:
    return bool(column.levels) and not _PLACES.isdisjoint(words_of(column.name))


def is_trait(decider: Column, codes: list[float]) -> bool:
    """`codes` are the levels in which something is never observed."""
    return bool(_named(decider.name) & (_TRAITS | _DEATH) or _labelled(decider, codes) & _DEATH)


def is_occasion(decider: Column, codes: list[float], column: Column) -> bool:
    """Whether those levels are named as a place, a time or a dropout, or as a mark of `column`'s blanks."""
    named, labels = _named(decider.name), [set(words_of(level)) for level in decider.levels]
    if named & {"sex", "gender", "agegroup"}:
        return False
    if named & _DROPOUT and _named(column.name) & {"reason", "why"}:  # Only those who left have one.
        return False
    if not isinstance(decider.name, str) or named & _OCCASIONS or _labelled(decider, codes) & _DROPOUT:
        return True
    if not labels or is_trait(decider, codes):
        return False
    if named & _MARKERS and stem(decider) - _MARKERS in (set(), stem(column)):
        return not _named(column.name) & _DEATH
    return all(label & _OCCASIONS for label in labels) or all(label <= set("abc") for label in labels)


def may_be_places(decider: Column, codes: list[float]) -> bool:
    is_patients = is_trait(decider, codes) or _named(decider.name) & {"status", "outcome"}
    return len(decider.levels) > 2 and not (is_patients or _labelled(decider, codes) & _DENIALS)


def share_a_subject(decider: Column, column: Column) -> bool:
    """As `attempts` and `attempt2_time` do. One measurement at two times does not count."""
    ours, theirs = ({word.removesuffix("s") for word in stem(each)} for each in (decider, column))
    return stem(decider) != stem(column) and any(len(word) > 3 for word in (ours & theirs) - _MARKERS)
