"""Imputation with determinantal forests, and a GLM whose link a photonic circuit learns."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Names load on first use, so that `qstatkit --help` starts no numerical library.
_HOMES = {
    "Comparison": "qstat.compare",
    "DPPForestClassifier": "qstat.forest.estimators",
    "DPPForestRegressor": "qstat.forest.estimators",
    "DPPMICE": "qstat.imputation.estimators",
    "DPPMissForest": "qstat.imputation.estimators",
    "InputError": "qstat.errors",
    "QGLM": "qstat.glm",
    "QstatWarning": "qstat.errors",
    "compare_imputers": "qstat.compare",
    "compare_regressors": "qstat.compare",
    "impute": "qstat.imputation.methods",
    "load": "qstat.archive",
    "multiple_impute": "qstat.inference.multiple",
    "pool": "qstat.inference.pooling",
    "pool_predictions": "qstat.inference.pooling",
    "pool_wald": "qstat.inference.pooling",
    "tipping_point": "qstat.inference.sensitivity",
}
_SUBMODULES = ("datasets", "dpp", "quantum")

__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(_HOMES[name]), name)
    if name in _SUBMODULES:
        return import_module(f"qstat.{name}")
    raise AttributeError(f"module 'qstat' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, *_SUBMODULES]
