"""What a column's name suggests of clusters and time. A name alone never decides."""

import re
from collections.abc import Hashable
from enum import IntEnum
from functools import lru_cache

from qstat.tables.names import hints_of

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_SUFFIX = r"(id|no|nr|num|number|code|name|key)?"
_SUBJECT = re.compile(
    r"(patient|pat|pt|subject|subj|participant|person|individual|indiv|respondent|volunteer|donor|child|infant"
    r"|baby|mother|woman|student|pupil|worker|employee|customer|client|member|driver|player|animal|pig|cow|rat"
    rf"|mouse|chick|dog|horse|sheep|calf|bird|fish|tree|plant|plot|firm|company){_SUFFIX}|nr|id(no|nr|num|code)"
    r"|(study|sub)(id|no|nr|num|number)"
)
_GROUP = re.compile(
    r"(study|trial)?(site|cent(er|re)|hosp(ital)?|clinic|practice|ward|facility|institution|inst|provider|physician"
    r"|doctor|surgeon|school|sch|classroom|teacher|family|fam|household|hh|litter|herd|farm|village|community"
    rf"|cluster){_SUFFIX}|redcapdataaccessgroup"
)
_PLACE = re.compile(rf"(country|state|county|district|province|city){_SUFFIX}")
# Measured times come before the numbers of visits, which come before ages.
_TIMES = (
    r"date|dt|dtc|datetime|timestamp|time|t|t?start|minutes?|hours?|days?|a?dy|weeks?|wk|months?|years?|yr|quarter",
    r"a?visit(n|num|no)?|vis|viscode|wave|period|occasion|session|cycle|round|timepoint|trend|followup|fu",
    r"age",
)
_NOT_TIMES = frozenset({"birth", "dob", "death", "per", "stay", "sleep", "worked", "type", "reason"})


class Named(IntEnum):
    """From the weakest claim to be the patient to the strongest."""

    NOTHING = 0
    PLACE = 1  # a country or city, which is most often a plain category
    GROUP = 2  # a site or school
    KEY = 3  # some thing's id
    SUBJECT = 4


@lru_cache(maxsize=4096)
def named(name: Hashable) -> Named:
    hints, letters = hints_of(name), re.sub("[^a-z]", "", str(name).lower())
    if hints.person or hints.person_key or _SUBJECT.fullmatch(letters):
        return Named.SUBJECT
    if _GROUP.fullmatch(letters):
        return Named.GROUP
    if _PLACE.fullmatch(letters):
        return Named.PLACE
    return Named.KEY if hints.key and not hints.code_system and time_rank(name) is None else Named.NOTHING


@lru_cache(maxsize=4096)
def time_rank(name: Hashable) -> int | None:
    """0 for the best kind of time, and None for a name that is no time's."""
    words = [word.lower() for word in _WORD.findall(str(name))]
    if not _NOT_TIMES.isdisjoint(words):
        return None
    if words[-2:] in (["event", "name"], ["event", "id"]):  # as REDCap has it
        return 1
    ranks = (rank for rank, kind in enumerate(_TIMES) if any(re.fullmatch(kind, word) for word in words))
    return next(ranks, None)
