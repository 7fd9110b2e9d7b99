"""R's regression models, each tuned in its package's usual way."""

import warnings
from collections.abc import Collection, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils.validation import check_is_fitted

from qstat.arrays import Floats, Seed
from qstat.errors import InputError, QstatWarning, check_count, unknown
from rbridge import session
from rbridge.base import REstimator, given
from rbridge.convert import as_frame, with_factors

_FAMILIES = ("gaussian", "poisson", "gamma")
# lasso2 allocates a square matrix with a side of the number of rows.
_MOST_LASSO2_ROWS = 10_000


def _numbers(name: str, values: Any, n_rows: int, *, positive: bool = False) -> Floats:
    try:
        numbers = np.array(values, dtype=np.float64)
    except (TypeError, ValueError):
        raise InputError(f"{name} must hold numbers only.") from None
    if numbers.shape not in ((n_rows,), (n_rows, 1)):
        raise InputError(f"{name} must have one value for each of the {n_rows} rows.")
    numbers = numbers.ravel()
    bad = ~np.isfinite(numbers) | (positive & (numbers <= 0))
    if bad.any():
        needed = "a number above 0" if positive else "a finite number"
        raise InputError(f"{name} must be {needed}, but is not in row {np.argmax(bad) + 1}.")
    return numbers


def _choice(kind: str, value: str, known: Collection[str]) -> str:
    if value not in known:
        raise unknown(kind, value, known)
    return value


class _Regressor(RegressorMixin, REstimator):
    _fitter: ClassVar[str]
    _predictor: ClassVar[str] = "predict_linear"

    def _options(self) -> dict[str, Any]:
        raise NotImplementedError

    def fit(self, X: Any, y: Any) -> Self:
        return self._fit(X, y)

    def _fit(self, X: Any, y: Any, **extra: Any) -> Self:
        frame = self._begin(with_factors(as_frame(X)))
        table = self.layout_.encode(frame, allow_blanks=False)
        data = {"x": table, "y": _numbers("y", y, len(frame))}
        self._unused = self.layout_.unused_levels(table)
        self.model_ = self._call(self._fitter, {**data, **self._options(), **extra}).model
        return self

    def predict(self, X: Any) -> Floats:
        check_is_fitted(self, "model_")
        table = self.layout_.encode(self.layout_.align(X), allow_blanks=False)
        for column, levels in self._unused.items():
            if (unused := np.isin(table["columns"][column], levels)).any():
                warnings.warn(
                    f"Column {self.layout_.explain(column)} has a category that no fitted row had, first in row "
                    f"{np.argmax(unused) + 1}. Its predictions are borrowed from other categories.",
                    QstatWarning,
                    stacklevel=2,
                )
        return self._call(self._predictor, {"x": table}, self.model_).value


class _GLM(_Regressor):
    _fitter = "fit_glm"

    def fit(self, X: Any, y: Any, exposure: Any = None, sample_weight: Any = None) -> Self:
        if exposure is not None:
            exposure = _numbers("exposure", exposure, len(X), positive=True)
        if sample_weight is not None:
            sample_weight = _numbers("sample_weight", sample_weight, len(X))
        return self._fit(X, y, exposure=exposure, weights=sample_weight)

    def predict(self, X: Any, exposure: Any = None) -> Floats:
        rates = super().predict(X)
        return rates if exposure is None else rates * _numbers("exposure", exposure, len(X), positive=True)


@dataclass(repr=False, eq=False)
class PoissonGLM(_GLM):
    """`stats::glm` with the Poisson family and the log link."""

    _: KW_ONLY
    maxit: int = 100
    random_state: Seed = None
    n_jobs: int | None = None
    timeout: float | None = None

    def _options(self) -> dict[str, Any]:
        return {"power": None, "maxit": self.maxit}


@dataclass(repr=False, eq=False)
class TweedieGLM(_GLM):
    """`stats::glm` with `statmod::tweedie(var.power = power)` and the log link."""

    power: float = 1.5
    _: KW_ONLY
    maxit: int = 100
    random_state: Seed = None
    n_jobs: int | None = None
    timeout: float | None = None
    _packages = ("statmod",)

    def _options(self) -> dict[str, Any]:
        return {"power": float(self.power), "maxit": self.maxit}


@dataclass(repr=False, eq=False)
class MBoost(_Regressor):
    """`mboost::glmboost`, stopped by `cvrisk` on `folds` folds, or at `mstop` if `folds` is None."""

    family: str = "gaussian"
    _: KW_ONLY
    mstop: int = 500
    nu: float = 0.1
    folds: int | None = 10
    random_state: Seed = None
    n_jobs: int | None = None
    timeout: float | None = None
    _packages = ("mboost",)
    _fitter = "fit_mboost"

    def _options(self) -> dict[str, Any]:
        family = _choice("family", self.family, _FAMILIES)
        return {
            "family": family,
            "mstop": check_count("mstop", self.mstop),
            "nu": self.nu,
            "folds": self.folds,
        }


@dataclass(repr=False, eq=False)
class DGLARS(_Regressor):
    """`dglars::dglars.fit`, at the point of its path with the least BIC or AIC."""

    family: str = "gaussian"
    _: KW_ONLY
    criterion: str = "BIC"
    random_state: Seed = None
    n_jobs: int | None = None
    timeout: float | None = None
    _packages = ("dglars",)
    _fitter = "fit_dglars"

    def _options(self) -> dict[str, Any]:
        return {
            "family": _choice("family", self.family, _FAMILIES),
            "criterion": _choice("criterion", self.criterion, ("BIC", "AIC")),
        }


@dataclass(repr=False, eq=False)
class Lasso2(_Regressor):
    """The lasso at the best of `bounds` by GCV. `engine_` says whether lasso2 or lars ran."""

    _: KW_ONLY
    bounds: Sequence[float] = tuple(step / 20 for step in range(1, 21))
    engine: str = "auto"
    random_state: Seed = None
    n_jobs: int | None = None
    timeout: float | None = None
    _fitter = "fit_lasso"

    def packages(self) -> tuple[str, ...]:
        return (getattr(self, "engine_", None) or self._engine(0),)

    def fit(self, X: Any, y: Any) -> Self:
        self.engine_ = self._engine(len(X))
        return self._fit(X, y)

    def _engine(self, n_rows: int) -> str:
        if _choice("engine", self.engine, ("auto", "lasso2", "lars")) != "auto":
            return self.engine
        return "lasso2" if n_rows <= _MOST_LASSO2_ROWS and session.is_installed("lasso2") else "lars"

    def _options(self) -> dict[str, Any]:
        return {"bounds": np.array(self.bounds, dtype=np.float64, ndmin=1), "engine": self.engine_}


@dataclass(repr=False, eq=False)
class Ranger(_Regressor):
    """`ranger::ranger`, with a factor's levels ordered by their mean outcome."""

    _: KW_ONLY
    num_trees: int = 500
    mtry: int | None = None
    min_node_size: int | None = None
    splitrule: str | None = None
    random_state: Seed = None
    n_jobs: int | None = None
    timeout: float | None = None
    _packages = ("ranger",)
    _fitter, _predictor = "fit_ranger", "predict_ranger"

    def _options(self) -> dict[str, Any]:
        return given(
            num_trees=self.num_trees,
            mtry=self.mtry,
            min_node_size=self.min_node_size,
            splitrule=self.splitrule,
        )


@dataclass(repr=False, eq=False)
class BART(_Regressor):
    """The posterior mean of one `BART::wbart` chain. Threads speed up `predict` alone."""

    _: KW_ONLY
    ntree: int = 200
    ndpost: int = 1000
    nskip: int = 100
    random_state: Seed = None
    n_jobs: int | None = None
    timeout: float | None = None
    _packages = ("BART",)
    _fitter, _predictor = "fit_bart", "predict_bart"

    def _options(self) -> dict[str, Any]:
        return {
            "ntree": check_count("ntree", self.ntree),
            "ndpost": check_count("ndpost", self.ndpost),
            "nskip": check_count("nskip", self.nskip, 0),
        }
