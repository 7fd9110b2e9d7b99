"""Dates that do not have a date's type: text such as "2020-10", and numbers such as 20201031."""

import datetime
import re
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from qstat.arrays import Floats
from qstat.errors import InputError

_TIMES = (datetime.date, datetime.time, pd.Period, np.datetime64)
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}"
_DATE = re.compile(
    r"(\d{4}([-/.])\d\d?\2\d\d?|\d\d?([-/.])\d\d?\3\d\d(\d\d)?|\d\d?[- ]?[a-z]{3,9}[- ]?\d\d(\d\d)?"
    r"|[a-z]{3,9}\.? \d\d?,? \d{4})([T :]\d\d?:\d\d.*)?|\d\d?:\d\d:\d\d"
    rf"|(19|20)\d\d([-/m](0[1-9]|1[0-2])|[- ]?q[1-4]|-?w\d\d|[- ]{_MONTH})|(0?[1-9]|1[0-2])[-/](19|20)\d\d"
    rf"|{_MONTH}\.?[- /]?\d\d(\d\d)?",
    re.IGNORECASE,
)
_TWO_YEARS = re.compile(r"\d\d(\d\d)[-/](\d\d)")


def mostly_dates(labels: list[Any]) -> bool:
    dates = sum(isinstance(label, _TIMES) or bool(_DATE.fullmatch(str(label))) for label in labels)
    return dates > len(labels) / 2 and not all(map(_spans_two_years, labels))


def _spans_two_years(label: Any) -> bool:
    """A survey's cycle, such as 2009-10."""
    years = _TWO_YEARS.fullmatch(str(label))
    return years is not None and int(years[1]) + 1 == int(years[2])


def days_of(name: Hashable, labels: list[Any]) -> Floats:
    """Days since 1970, or NaN. Text such as 03/04/2020 is refused unless other cells show which is the day."""
    texts = pd.Index([str(label.start_time if isinstance(label, pd.Period) else label) for label in labels])
    parts = texts.str.extract(r"^(\d\d?)[-/.](\d\d?)[-/.]\d\d").astype(float)
    day_first, month_first = (parts > 12).any()
    if (parts[0] != parts[1])[parts[0].notna()].any() and day_first == month_first:
        raise InputError(
            f"The dates in column {name!r} do not show whether the day or the month comes first. "
            "Write them as 2020-10-31."
        )
    dates = pd.to_datetime(texts, format="mixed", dayfirst=bool(day_first), utc=True, errors="coerce")
    return np.asarray((dates - pd.Timestamp(0, unit="s", tz="UTC")) / pd.Timedelta(days=1), dtype=float)


def packed_days(values: Floats) -> Floats | None:
    """Days since 1970 if every value spells a date as 20201031 or a month as 202010, or else None."""
    low, high = values.min(), values.max()
    if 190001 <= low <= high <= 210012:
        values = values * 100 + 1
    elif not 19000101 <= low <= high <= 21001231:
        return None
    if (values % 1).any():
        return None
    dates = pd.to_datetime(values.astype(np.int64).astype(str), format="%Y%m%d", errors="coerce")
    return None if dates.hasnans else dates.to_numpy("datetime64[D]").astype(float)
