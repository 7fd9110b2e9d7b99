"""Writing a fitted imputer, and opening one of any released format."""

from typing import Any

from qstat import archive
from qstat.errors import InputError
from qstat.imputation.model import Model
from qstat.imputation.saving.checks import check_model
from qstat.imputation.saving.format import MODEL
from qstat.imputation.saving.upgrade import from_format_1

KIND = "imputer"


def save_model(model: Model, target: archive.File) -> None:
    archive.save(target, KIND, MODEL.write(model))


def model_from_state(state: dict[str, Any]) -> Model:
    model = MODEL.read(from_format_1(state) if "model" in state else state)
    check_model(model)
    return model


def load_model(source: archive.File) -> Model:
    def restore(kind: str, state: dict[str, Any]) -> Model:
        if kind != KIND:
            raise InputError(f"{source} holds a {kind} model, not an imputer.")
        return model_from_state(state)

    return archive.load_with(source, restore)
