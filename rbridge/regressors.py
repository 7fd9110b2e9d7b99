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
        """Fit the model in R.

        Parameters
        ----------
        X : DataFrame or array
            The predictors, with no blanks.
        y : array of shape (rows,)
            The outcome.

        Returns
        -------
        self
            The fitted model.
        """
        return self._fit(X, y)

    def _fit(self, X: Any, y: Any, **extra: Any) -> Self:
        matrix = self._begin(X)
        table = self.layout_.for_r(matrix, allow_blanks=False)
        data = {"x": table, "y": _numbers("y", y, len(matrix))}
        self._unused = self.layout_.unused_levels(table)
        self.model_ = self._call(self._fitter, {**data, **self._options(), **extra}).model
        return self

    def predict(self, X: Any) -> Floats:
        """Predict new rows.

        Parameters
        ----------
        X : DataFrame or array
            The predictors, with no blanks.

        Returns
        -------
        ndarray of shape (rows,)
            The expected outcomes.
        """
        check_is_fitted(self, "model_")
        table = self.layout_.for_r(self.layout_.matrix(X), allow_blanks=False)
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
        """Fit the model in R.

        Parameters
        ----------
        X : DataFrame or array
            The predictors, with no blanks.
        y : array of shape (rows,)
            The outcome.
        exposure : array of shape (rows,), optional
            Each row's time at risk, by which its rate is multiplied.
        sample_weight : array of shape (rows,), optional
            R's `weights`.

        Returns
        -------
        self
            The fitted model.
        """
        if exposure is not None:
            exposure = _numbers("exposure", exposure, len(X), positive=True)
        if sample_weight is not None:
            sample_weight = _numbers("sample_weight", sample_weight, len(X))
        return self._fit(X, y, exposure=exposure, weights=sample_weight)

    def predict(self, X: Any, exposure: Any = None) -> Floats:
        """Predict new rows.

        Parameters
        ----------
        X : DataFrame or array
            The predictors, with no blanks.
        exposure : array of shape (rows,), optional
            Each row's time at risk, by which its rate is multiplied.

        Returns
        -------
        ndarray of shape (rows,)
            The expected outcomes.
        """
        rates = super().predict(X)
        return rates if exposure is None else rates * _numbers("exposure", exposure, len(X), positive=True)


@dataclass(repr=False, eq=False)
class PoissonGLM(_GLM):
    """R's `glm` with the Poisson family and the log link.

    Parameters
    ----------
    maxit : int, default 100
        The most steps of the fit.
    random_state : int, optional
        The seed, as in R's `set.seed`.
    n_jobs : int, optional
        Threads. By default, every core.
    timeout : float, optional
        Seconds after which a call to R is stopped.

    Examples
    --------
    >>> import qstat, rbridge
    >>> claims = qstat.datasets.overdispersed(60)
    >>> X, y = claims[["x1", "x2"]], claims["y"]
    >>> rbridge.PoissonGLM().fit(X, y).predict(X.head(3)).shape
    (3,)
    """

    _: KW_ONLY
    maxit: int = 100
    random_state: Seed = None
    n_jobs: int | None = None
    timeout: float | None = None

    def _options(self) -> dict[str, Any]:
        return {"power": None, "maxit": self.maxit}


@dataclass(repr=False, eq=False)
class TweedieGLM(_GLM):
    """R's `glm` with statmod's Tweedie family and the log link.

    Parameters
    ----------
    power : float, default 1.5
        The variance grows as this power of the mean.
    maxit : int, default 100
        The most steps of the fit.
    random_state : int, optional
        The seed, as in R's `set.seed`.
    n_jobs : int, optional
        Threads. By default, every core.
    timeout : float, optional
        Seconds after which a call to R is stopped.

    Examples
    --------
    >>> import qstat, rbridge
    >>> claims = qstat.datasets.overdispersed(60)
    >>> X, y = claims[["x1", "x2"]], claims["y"]
    >>> rbridge.TweedieGLM(power=1.5).fit(X, y).predict(X.head(3)).shape
    (3,)
    """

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
    """A boosted linear model, from R's `mboost::glmboost`.

    Parameters
    ----------
    family : {"gaussian", "poisson", "gamma"}, default "gaussian"
        The last two use the log link.
    mstop : int, default 500
        The most boosting steps.
    nu : float, default 0.1
        The size of a step.
    folds : int or None, default 10
        Folds of the cross-validation that chooses the number of steps. None takes all `mstop`.
    random_state : int, optional
        The seed, as in R's `set.seed`.
    n_jobs : int, optional
        Threads. By default, every core.
    timeout : float, optional
        Seconds after which a call to R is stopped.

    Examples
    --------
    >>> import qstat, rbridge
    >>> claims = qstat.datasets.overdispersed(60)
    >>> X, y = claims[["x1", "x2"]], claims["y"]
    >>> rbridge.MBoost(mstop=20).fit(X, y).predict(X.head(3)).shape
    (3,)
    """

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
    """A sparse GLM, from R's `dglars::dglars.fit`.

    Parameters
    ----------
    family : {"gaussian", "poisson", "gamma"}, default "gaussian"
        The last two use the log link.
    criterion : {"BIC", "AIC"}, default "BIC"
        The model is the point of the path where this is least.
    random_state : int, optional
        The seed, as in R's `set.seed`.
    n_jobs : int, optional
        Threads. By default, every core.
    timeout : float, optional
        Seconds after which a call to R is stopped.

    Examples
    --------
    >>> import qstat, rbridge
    >>> claims = qstat.datasets.overdispersed(60)
    >>> X, y = claims[["x1", "x2"]], claims["y"]
    >>> rbridge.DGLARS().fit(X, y).predict(X.head(3)).shape
    (3,)
    """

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
    """The lasso, from R's lasso2 or lars. After `fit`, `engine_` says which ran.

    Parameters
    ----------
    bounds : sequence of float, default 0.05, 0.10, … 1
        Limits on the coefficients' total size, relative to least squares. Generalised cross-validation picks one.
    engine : {"auto", "lasso2", "lars"}, default "auto"
        "auto" takes lasso2 if it is installed and the table has at most 10,000 rows.
    random_state : int, optional
        The seed, as in R's `set.seed`.
    n_jobs : int, optional
        Threads. By default, every core.
    timeout : float, optional
        Seconds after which a call to R is stopped.

    Examples
    --------
    >>> import qstat, rbridge
    >>> claims = qstat.datasets.overdispersed(60)
    >>> X, y = claims[["x1", "x2"]], claims["y"]
    >>> rbridge.Lasso2().fit(X, y).predict(X.head(3)).shape
    (3,)
    """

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
        """Fit the model in R.

        Parameters
        ----------
        X : DataFrame or array
            The predictors, with no blanks.
        y : array of shape (rows,)
            The outcome.

        Returns
        -------
        self
            The fitted model.
        """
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
    """A random forest, from R's `ranger`, with a category's levels ordered by their mean outcome.

    Parameters
    ----------
    num_trees : int, default 500
        The number of trees.
    mtry, min_node_size : int, optional
        Columns tried at each split, and the smallest node that is split. By default, ranger's.
    splitrule : str, optional
        One of ranger's rules, such as "variance" or "extratrees".
    random_state : int, optional
        The seed, as in R's `set.seed`.
    n_jobs : int, optional
        Threads. By default, every core.
    timeout : float, optional
        Seconds after which a call to R is stopped.

    Examples
    --------
    >>> import qstat, rbridge
    >>> claims = qstat.datasets.overdispersed(60)
    >>> X, y = claims[["x1", "x2"]], claims["y"]
    >>> rbridge.Ranger(num_trees=10).fit(X, y).predict(X.head(3)).shape
    (3,)
    """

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
    """Bayesian additive regression trees: the posterior mean of one `BART::wbart` chain.

    Threads speed up `predict` alone.

    Parameters
    ----------
    ntree : int, default 200
        The number of trees.
    ndpost, nskip : int, default 1000 and 100
        Draws that are kept, and draws that are discarded before them.
    random_state : int, optional
        The seed, as in R's `set.seed`.
    n_jobs : int, optional
        Threads. By default, every core.
    timeout : float, optional
        Seconds after which a call to R is stopped.

    Examples
    --------
    >>> import qstat, rbridge
    >>> claims = qstat.datasets.overdispersed(60)
    >>> X, y = claims[["x1", "x2"]], claims["y"]
    >>> rbridge.BART(ntree=10, ndpost=20).fit(X, y).predict(X.head(3)).shape
    (3,)
    """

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
