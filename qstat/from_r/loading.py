"""A saved model's file as the fields of an R object."""

from qstat import archive
from qstat.from_r import imputing
from qstat.from_r.saved import restore, to_bytes
from qstat.from_r.values import Fields
from qstat.imputation.model import Model


def load(path: str) -> Fields:
    model = archive.load_with(path, restore)
    if isinstance(model, Model):
        return {"class": "dpp_imputer", "fields": imputing.describe(model)}
    if hasattr(model, "link_kept_"):
        from qstat.from_r import regression

        return {"class": "qglm", "fields": regression.describe(model)}
    return {"class": "qglm_circuit", "fields": {"saved": to_bytes(model)}}
