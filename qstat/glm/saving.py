"""The fields of a saved QGLM. Below the names given here, a file holds the dataclasses' own fields."""

import os
from dataclasses import fields, is_dataclass
from io import BytesIO
from typing import Any, get_args, get_origin, get_type_hints

import numpy as np

from qstat import archive
from qstat.glm.covariance import Covariance
from qstat.glm.fitted import Fitted
from qstat.glm.training import FittedCircuit

_MODELS: dict[str, type] = {"default": Fitted, "paper": FittedCircuit}


def save_model(
    path: str | os.PathLike[str] | BytesIO, options: dict[str, Any], fitted: Fitted | FittedCircuit
) -> None:
    (model,) = (name for name, kind in _MODELS.items() if isinstance(fitted, kind))
    archive.save(path, "qglm", {"model": model, "options": options, **_written(fitted)})


def read_model(state: dict[str, Any]) -> tuple[dict[str, Any], Fitted | FittedCircuit]:
    """The estimator's options, and its fitted parts."""
    parts = dict(state)
    kind, options = _MODELS[parts.pop("model")], parts.pop("options")
    if "terms" not in parts["encoding"]["design"]:
        _upgrade_format_1(parts)
    return options, _read(kind, parts)


def _written(value: Any) -> Any:
    if is_dataclass(value):
        return {field.name: _written(getattr(value, field.name)) for field in fields(value)}
    return (
        [_written(item) for item in value]
        if isinstance(value, list) and value and is_dataclass(value[0])
        else value
    )


def _read(kind: Any, value: Any) -> Any:
    """The inverse of `_written`, led by the type annotations."""
    if is_dataclass(kind) and isinstance(kind, type):
        hints = get_type_hints(kind)
        return kind(**{name: _read(hints[name], part) for name, part in dict(value).items()})
    inner = next(filter(is_dataclass, get_args(kind)), None)
    if inner is None or value is None:
        return value
    return [_read(inner, item) for item in value] if get_origin(kind) is list else _read(inner, value)


def _upgrade_format_1(parts: dict[str, Any]) -> None:
    """That format had full covariance matrices, and no record of which blocks make a term."""
    design = parts["encoding"]["design"]
    design["terms"] = [[factor for factor, _ in block] for block in design["blocks"]]
    if "predictor" in parts:
        predictor, result = parts["predictor"], parts["result"]
        predictor["covariance"] = _written(Covariance.of(predictor["covariance"]))
        full, collinear = np.array(result.pop("covariance")), np.isnan(result["coefficients"])
        full[collinear] = full[:, collinear] = 0
        result["uncertainty"] = _written(Covariance.of(full))
