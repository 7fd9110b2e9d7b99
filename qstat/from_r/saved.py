"""A fitted model lives in R as the bytes of its saved file, which `saveRDS` keeps and later releases open."""

from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from qstat import archive
from qstat.from_r.values import Fields

_MOST_OPEN = 4
_open: dict[bytes, Any] = {}


def to_bytes(model: Any) -> bytearray:
    with TemporaryDirectory() as folder:
        model.save(path := Path(folder, "model"))
        content = path.read_bytes()
    _keep(content, model)
    return bytearray(content)


def from_bytes(saved: bytearray) -> Any:
    content = bytes(saved)
    with suppress(KeyError):
        return _open[content]
    with TemporaryDirectory() as folder:
        (path := Path(folder, "model")).write_bytes(content)
        return _keep(content, archive.load_with(path, _restore))


def save(saved: bytearray, path: str) -> None:
    from_bytes(saved).save(path)


def load(path: str) -> Fields:
    model = archive.load_with(path, _restore)
    if hasattr(model, "chain"):
        from qstat.from_r.imputing import describe

        return {"class": "dpp_imputer", "fields": describe(model)}
    if hasattr(model, "link_kept_"):
        from qstat.from_r.regression import describe as describe_fit

        return {"class": "qglm", "fields": describe_fit(model)}
    return {"class": "qglm_circuit", "fields": {"saved": to_bytes(model)}}


def _restore(kind: str, state: Fields) -> Any:
    if kind == "imputer":
        from qstat.imputation.model import Model

        return Model.from_state(state)
    from qstat.glm import restore

    return restore(state)


def _keep(content: bytes, model: Any) -> Any:
    _open[content] = model
    if len(_open) > _MOST_OPEN:
        del _open[next(iter(_open))]
    return model
