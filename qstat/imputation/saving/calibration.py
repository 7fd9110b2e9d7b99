"""The fields of a saved calibration. Its many small arrays lie end to end, as each costs an entry in the file."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from qstat.imputation.calibration.levels import Reliability
from qstat.imputation.calibration.numbers import Residuals
from qstat.imputation.calibration.scale import Scale
from qstat.imputation.calibration.step import Errors
from qstat.imputation.saving.records import FLOATS, INTEGER, INTS, NUMBER, Codec, listed, one_of, record

_SCALE = record(
    Scale,
    squared=("squared", NUMBER),
    total=("total", NUMBER),
    variance=("variance", NUMBER),
    neighbours=("neighbours", INTS),
    weights=("weights", FLOATS),
    lacking=("lacking", NUMBER),
)
_RESIDUALS = record(
    Residuals,
    knots=("knots", FLOATS),
    curves=("curves", FLOATS),
    ends=("ends", FLOATS),
    heaps=("heaps", FLOATS),
)
_RELIABILITY = record(
    Reliability, shares=("shares", FLOATS), scores=("scores", FLOATS), chances=("chances", FLOATS)
)
_SHAPE = one_of({"residuals": (Residuals, _RESIDUALS), "reliability": (Reliability, _RELIABILITY)})
_LISTED = listed(
    record(
        Errors,
        column=("column", INTEGER),
        case=("case", INTEGER),
        scale=("scale", _SCALE),
        shape=("shape", _SHAPE),
    )
)


def _write(given: Sequence[Errors]) -> dict[str, Any]:
    errors = _LISTED.write(given)
    arrays: list[np.ndarray] = []
    for part in (each[name] for each in errors for name in ("scale", "shape")):
        for name, value in part.items():
            if isinstance(value, np.ndarray):
                part[name] = [len(arrays), *value.shape]
                arrays.append(value.ravel())
    return {"errors": errors, "values": np.concatenate(arrays), "ends": np.cumsum(list(map(len, arrays)))}


def _read(state: dict[str, Any]) -> list[Errors]:
    arrays = np.split(state["values"], state["ends"])

    def whole(part: dict[str, Any]) -> dict[str, Any]:
        return part | {
            name: arrays[at[0]].reshape(at[1:]) for name, at in part.items() if isinstance(at, list)
        }

    errors = [each | {name: whole(each[name]) for name in ("scale", "shape")} for each in state["errors"]]
    return _LISTED.read(errors)


ERRORS = Codec(_write, _read)
