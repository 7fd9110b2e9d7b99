"""The methods that a comparison knows by name, and how any method is set up for a run."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from importlib import import_module
from typing import Any, TypeAlias

from sklearn import impute
from sklearn.base import clone

import qstat
from qstat.dpp import Sampler
from qstat.errors import InputError, unknown

Methods: TypeAlias = Mapping[str, Any] | Sequence[Any] | str | None
Catalogue: TypeAlias = Mapping[str, Callable[[], Any]]

UNIFORM, MEAN_FILL, NO_IMPUTATION, MASK_ALONE = "uniform control", "mean fill", "no imputation", "mask alone"
DEFAULT_IMPUTERS = ("detdpp-missforest", "dpp-mice", "missForest", "miceRanger")
POWERS = {"gaussian": 0.0, "poisson": 1.0, "tweedie": 1.5, "gamma": 2.0}


def imputer_catalogue(*, new_rows: bool) -> Catalogue:
    import rbridge

    return {
        "detdpp-missforest": lambda: qstat.DPPMissForest(sampler="deterministic"),
        "dpp-missforest": lambda: qstat.DPPMissForest(sampler="dpp"),
        "detdpp-mice": lambda: qstat.DPPMICE(sampler="deterministic"),
        "dpp-mice": lambda: qstat.DPPMICE(sampler="dpp"),
        "missForest": rbridge.MissForest,
        "miceRanger": lambda: rbridge.MiceRanger(keep_models=new_rows),
        "mice-pmm": lambda: rbridge.Mice("pmm"),
        "mice-rf": lambda: rbridge.Mice("rf"),
        "mice-cart": lambda: rbridge.Mice("cart"),
        "IterativeImputer": _iterative_imputer,
        "KNNImputer": impute.KNNImputer,
    }


def _iterative_imputer() -> Any:
    if "IterativeImputer" not in impute.__all__:  # Before scikit-learn 1.10.
        import_module("sklearn.experimental.enable_iterative_imputer")
    return impute.IterativeImputer()


def regressor_catalogue(family: str, *, exposure: bool = False) -> Catalogue:
    import rbridge

    # mboost and dglars have no Tweedie family, and their Poisson one takes whole numbers only.
    nearest = "gaussian" if family == "tweedie" else family
    return {
        "QGLM": lambda: qstat.QGLM(family=family, link="log" if exposure else None),
        **({} if family == "gaussian" else {"glm": lambda: _glm(family)}),
        "mboost": lambda: rbridge.MBoost(nearest),
        "ranger": rbridge.Ranger,
        "dglars": lambda: rbridge.DGLARS(nearest),
        "BART": rbridge.BART,
        "lasso": rbridge.Lasso2,
    }


def _glm(family: str) -> Any:
    import rbridge

    return rbridge.PoissonGLM() if family == "poisson" else rbridge.TweedieGLM(POWERS[family])


def resolve(methods: Methods, catalogue: Catalogue, defaults: Sequence[str]) -> dict[str, Any]:
    """From a label to an estimator or function."""
    if methods is None or isinstance(methods, str):
        methods = defaults if methods is None else [methods]
    if isinstance(methods, Mapping):
        labelled = [(str(label), method) for label, method in methods.items()]
    else:
        labelled = [(_label(method, catalogue), method) for method in methods]
    chosen = {}
    for label, method in labelled:
        if label in chosen:
            raise InputError(f"Two methods are both called {label!r}. Pass a dict to name them.")
        if isinstance(method, type):
            raise InputError(f"Pass an estimator, not its class: {method.__name__}().")
        chosen[label] = catalogue[_label(method, catalogue)]() if isinstance(method, str) else method
    return chosen


def _label(method: Any, catalogue: Catalogue) -> str:
    if not isinstance(method, str):
        return str(getattr(method, "__name__", type(method).__name__))
    for name in catalogue:
        if name.lower() == method.lower():
            return name
    raise unknown("method", method, catalogue)


def configured(method: Any, seed: int, n_jobs: int, *, reseed: bool = False) -> Any:
    """A fresh copy with the run's threads and, unless it has a seed of its own, the run's seed."""
    if not hasattr(method, "get_params"):
        return (
            clone(method, safe=False)
            if hasattr(method, "fit_transform") or hasattr(method, "fit")
            else method
        )
    changes: dict[str, Any] = {}
    for name, value in method.get_params().items():
        if name.split("__")[-1] == "n_jobs":
            changes[name] = n_jobs
        elif name.split("__")[-1] == "random_state" and (value is None or reseed):
            changes[name] = seed
        elif name.split("__")[-1] == "progress":
            changes[name] = False
        elif isinstance(value, Sampler) and hasattr(value, "seed") and (value.seed is None or reseed):
            # A deterministic fit ignores `random_state`, so circuits get fresh shots by a seed of their own.
            changes[name] = clone(value, safe=False)
            changes[name].seed = seed
    return clone(method).set_params(**changes)


def is_from_r(method: Any) -> bool:
    return any(kind.__module__.startswith("rbridge.") for kind in type(method).__mro__)


def warm_up(method: Any, rehearse: Callable[[], Any]) -> None:
    """Start R or load compiled code before the clock starts."""
    if is_from_r(method):
        method.prepare()
    elif isinstance(getattr(method, "sampler", ""), str):  # A sampler object may spend a device's time.
        with suppress(Exception):  # If the method is really broken, the real run says so.
            rehearse()
