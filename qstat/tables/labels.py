"""Column names and category labels as JSON values, and back."""

import datetime
from collections.abc import Callable
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from qstat.errors import InputError

_READERS: dict[str, Callable[[Any], Any]] = {
    "tuple": lambda parts: tuple(map(from_json, parts)),
    "interval": lambda parts: pd.Interval(*map(from_json, parts)),
    "period": lambda parts: pd.Period(parts[0], freq=parts[1]),
    "timestamp": pd.Timestamp,
    "timedelta": pd.Timedelta,
    "date": datetime.date.fromisoformat,
    "time": datetime.time.fromisoformat,
    "decimal": Decimal,
    "bytes": bytes.fromhex,
    "float": float,
}


def to_json(label: Any) -> Any:
    match label:
        case datetime.datetime() | np.datetime64():
            return {"timestamp": pd.Timestamp(label).isoformat()}
        case datetime.timedelta() | np.timedelta64():
            return {"timedelta": pd.Timedelta(label).isoformat()}
        case np.generic():
            return to_json(label.item())
        case float() if not np.isfinite(label):
            return {"float": str(label)}
        case None | str() | int() | float():
            return label
        case tuple():
            return {"tuple": [to_json(part) for part in label]}
        case pd.Interval():
            return {"interval": [to_json(label.left), to_json(label.right), label.closed]}
        case pd.Period():
            return {"period": [str(label), label.freqstr]}
        case datetime.date():
            return {"date": label.isoformat()}
        case datetime.time():
            return {"time": label.isoformat()}
        case Decimal():
            return {"decimal": str(label)}
        case bytes():
            return {"bytes": label.hex()}
    raise InputError(f"Cannot save the name or label {label!r}. Turn it into text or a number first.")


def from_json(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    ((kind, content),) = value.items()
    return _READERS[kind](content)
