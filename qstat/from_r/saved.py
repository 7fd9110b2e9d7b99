"""A fitted model lives in R as the bytes of its saved file, which `saveRDS` keeps and later releases open."""

from collections.abc import Callable
from contextlib import suppress
from io import BytesIO
from typing import Any

from qstat import archive
from qstat.atomic import atomic_path
from qstat.imputation.model import Model
from qstat.imputation.saving import check_saving, model_from_state, save_model

_MOST_OPEN = 4
_open: dict[bytes, Any] = {}


def to_bytes(model: Any, write: Callable[[BytesIO], None] | None = None) -> bytearray:
    file = BytesIO()
    if write is not None:
        write(file)
    elif isinstance(model, Model):
        save_model(model, file, patient_values=True)  # `imputing.fit` and `save` do the asking.
    else:
        model.save(file)
    _keep(file.getvalue(), model)
    return bytearray(file.getvalue())


def from_bytes(saved: bytearray) -> Any:
    content = bytes(saved)
    with suppress(KeyError):
        return _open[content]
    return _keep(content, archive.load_with(BytesIO(content), restore))


def save(saved: bytearray, path: str, patient_values: bool = False) -> None:
    if isinstance(model := from_bytes(saved), Model):
        check_saving(model, patient_values=patient_values)
    with atomic_path(path) as draft:
        draft.write_bytes(saved)


def restore(kind: str, state: dict[str, Any]) -> Any:
    if kind == "imputer":
        return model_from_state(state)
    from qstat import glm

    return glm.restore(state)


def _keep(content: bytes, model: Any) -> Any:
    _open[content] = model
    if len(_open) > _MOST_OPEN:
        del _open[next(iter(_open))]
    return model
