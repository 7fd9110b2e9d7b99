"""Visits that are named, such as "Screening", "Week 2" or REDCap's "m6_arm_1", as times."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from qstat.arrays import Floats

_DAYS = {
    "h|hrs?|hours?": 1 / 24,
    "d|days?": 1.0,
    "w|wks?|weeks?": 7.0,
    "m|mos?|mths?|months?": 30.4375,
    "y|yrs?|years?": 365.25,
}
_NUMBER = r"(-?\d+(?:\.\d+)?)"
_ARM = re.compile(r"_arm_\d+$")
_BEFORE = re.compile(r"\b(screen\w*|enrol\w*|consent|run in|pre ?baseline)\b")
_START = re.compile(r"\b(base\w*|bl|pre\w*|before|random\w*|admission|initial|start|entry|intake)\b")
# In the order in which they follow the numbered visits.
_AFTER = tuple(
    re.compile(rf"\b({words})\b")
    for words in (
        r"mid\w*|during|interim",
        r"post\w*|after|discharge|eot|end of treatment",
        r"follow ?up|fu",
        r"end\w*|final|eos|exit|close ?out",
    )
)


def label_times(labels: Sequence[Any]) -> Floats:
    """Days if the labels have units, or else their numbers. NaN for a label that says no time."""
    texts = [_spaced(label) for label in labels]
    times = np.array([_days(text) for text in texts])
    if np.isnan(times).all():
        times = np.array([_count(text) for text in texts])
    known = np.unique(times[~np.isnan(times)])
    step = float(np.median(np.diff(known))) if len(known) > 1 else max(float(known.sum()), 1.0)
    start = 0.0 if not len(known) or known[0] != 0 else -step / 2
    end = known[-1] if len(known) else 0.0
    for i in np.flatnonzero(np.isnan(times)):
        if _BEFORE.search(texts[i]):
            times[i] = start - step / 2
        elif _START.search(texts[i]):
            times[i] = start
        elif later := [number for number, words in enumerate(_AFTER, 1) if words.search(texts[i])]:
            times[i] = end + step * later[0]
    return times


def _spaced(label: Any) -> str:
    text = _ARM.sub("", str(label).casefold())
    return re.sub(r"[_\s]+|(?<=\w)-|(?<=[a-z])(?=\d)|(?<=\d)(?=[a-z])", " ", text)


def _days(text: str) -> float:
    """The unit may come before its number or after it."""
    for pattern in (r"\b(?:{unit}) {number}", r"{number} (?:{unit})\b"):
        for unit, days in _DAYS.items():
            if found := re.search(pattern.format(unit=unit, number=_NUMBER), text):
                return float(found[1]) * days
    return np.nan


def _count(text: str) -> float:
    numbers = re.findall(_NUMBER, text)
    return float(numbers[0]) if len(numbers) == 1 else np.nan
