"""Writing a fitted imputer, and opening one of any released format."""

from typing import Any

from qstat import archive
from qstat.errors import InputError
from qstat.imputation.model import Model
from qstat.imputation.saving.checks import check_model
from qstat.imputation.saving.format import MODEL
from qstat.imputation.saving.upgrade import from_format_1
from qstat.wording import setting

KIND = "imputer"


def check_saving(model: Model, *, patient_values: bool) -> None:
    if model.disclosure and not patient_values:
        raise InputError(
            f"This imputer holds values of single patients, because {model.disclosure}. To keep it all the same, and "
            f"guard it as you do the table, give {setting('patient_values', True)}."
        )


def save_model(model: Model, target: archive.File, *, patient_values: bool = False) -> None:
    check_saving(model, patient_values=patient_values)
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
