"""A column as the JSON values of a saved model, and back."""

import datetime
from collections.abc import Callable, Mapping
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from qstat.errors import InputError
from qstat.tables.column import Column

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


def column_state(column: Column) -> dict[str, Any]:
    """The keys belong to the file format, and stay as they are if a field of `Column` is renamed."""
    fields = {
        "name": column.name,
        "role": column.role,
        "levels": column.levels,
        "whole": column.whole,
        "low": column.low,
        "high": column.high,
        "reason": column.reason,
        "dtype": column.dtype,
        "categories": column.categories,
        "ordered": column.ordered,
        "bounded": column.bounded,
        "na": column.na,
        "missing_codes": column.missing_codes,
        "guesses_codes": column.guesses_codes,
        "censored": column.censored,
        "notation": column.notation,
        "doubtful": column.doubtful,
    }
    return {key: to_json(value) for key, value in fields.items()}


def column_from_state(state: Mapping[str, Any]) -> Column:
    """Format 1 has no key after "ordered", and tells of bounds only in the reason."""
    fields = {key: from_json(value) for key, value in state.items()}
    return Column(
        name=fields["name"],
        role=fields["role"],
        levels=fields["levels"],
        whole=fields["whole"],
        low=fields["low"],
        high=fields["high"],
        reason=fields["reason"],
        dtype=fields["dtype"],
        categories=fields["categories"],
        ordered=fields["ordered"],
        bounded=fields.get("bounded", fields["reason"].endswith("with bounds given")),
        na=fields.get("na", ()),
        missing_codes=fields.get("missing_codes", ()),
        guesses_codes=fields.get("guesses_codes", False),
        censored=fields.get("censored", False),
        notation=fields.get("notation", ""),
        doubtful=fields.get("doubtful"),
    )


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
