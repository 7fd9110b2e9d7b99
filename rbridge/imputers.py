"""R's imputers. Each returns the kind of table that it was given, with only the blanks changed."""

import warnings
from dataclasses import KW_ONLY, dataclass
from itertools import compress
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from qstat.arrays import Floats, Seed
from qstat.errors import InputError, QstatWarning, check_count, unknown
from qstat.tables.frames import open_frame
from rbridge.base import REstimator, given
from rbridge.convert import refuse_cells
from rbridge.session import Model


class _Imputer(REstimator):
    def fit(self, X: Any, y: Any = None) -> Self:
        """Run R on a table, and keep what `transform` needs.

        Parameters
        ----------
        X : DataFrame or array
            The table, with its blanks.
        y : None
            Not used.

        Returns
        -------
        self
            The fitted imputer.
        """
        self.fit_transform(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        raise NotImplementedError

    def _begin(self, table: Any) -> Floats:
        matrix = super()._begin(table)
        for name in compress(self.layout_.names, np.isnan(matrix).all(axis=0)):
            raise InputError(f"Column {name!r} is wholly blank, so nothing can be learnt about it.")
        return self._checked(table, matrix)

    def _new_rows(self, table: Any) -> Floats:
        return self._checked(table, self.layout_.matrix(table))

    def _checked(self, table: Any, matrix: Floats) -> Floats:
        """Fills can widen integers to floats, which would round the observed values of a long identifier."""
        frame = open_frame(table)
        for k in np.flatnonzero(
            np.isnan(matrix).any(axis=0) & (np.abs(matrix) >= 2**53).any(axis=0)
        ).tolist():
            name = self.layout_.names[k]
            if "int" in frame.dtype_name(frame.names.index(name) if name in frame.names else k).lower():
                what = "blanks, and a whole number too long to come back as a float,"
                refuse_cells(np.abs(matrix[:, k]) >= 2**53, name, what)
        return matrix

    def _run(
        self, function: str, matrix: Floats, options: dict[str, Any], model: Model | None = None
    ) -> tuple[Floats, Model | None]:
        table = self.layout_.for_r(matrix, allow_blanks=True)
        if not table["has_blanks"]:
            return np.empty(0), None
        reply = self._call(function, {"x": table, **options}, model)
        return reply.value, reply.model

    def _filled(self, table: Any, matrix: Floats, fills: Floats) -> Any:
        blank = np.isnan(matrix)
        if np.isnan(fills).any():
            left = [self.layout_.names[k] for k in np.unique(blank.T.nonzero()[0][np.isnan(fills)])]
            warnings.warn(f"R left blanks in {left}: constant or collinear?", QstatWarning, stacklevel=3)
        return self.layout_.fill(table, blank, fills)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


@dataclass(repr=False, eq=False)
class MissForest(_Imputer):
    """Fill blanks with R's `missForest`, on ranger. It keeps no model, so it has no `transform`.

    Parameters
    ----------
    maxiter : int, default 10
        The most passes over the columns.
    ntree : int, default 100
        Trees in each forest.
    mtry : int, optional
        Columns tried at each split. By default, R's choice.
    random_state : int, optional
        The seed, as in R's `set.seed`.
    n_jobs : int, optional
        Threads. By default, every core.
    timeout : float, optional
        Seconds after which a call to R is stopped.

    Examples
    --------
    >>> import qstat, rbridge
    >>> patients = qstat.datasets.clinic(60)[["age", "bmi", "glucose"]]
    >>> filled = rbridge.MissForest(ntree=10, random_state=1).fit_transform(patients)
    >>> int(filled.isna().sum().sum())
    0
    """

    _: KW_ONLY
    maxiter: int = 10
    ntree: int = 100
    mtry: int | None = None
    random_state: Seed = None
    n_jobs: int | None = None
    timeout: float | None = None
    _packages = ("missForest", "ranger")

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Fill the blanks of a table.

        Parameters
        ----------
        X : DataFrame or array
            The table, with its blanks.
        y : None
            Not used.

        Returns
        -------
        DataFrame or array
            A filled copy, of the same kind as X.
        """
        matrix = self._begin(X)
        options = given(maxiter=check_count("maxiter", self.maxiter), ntree=self.ntree, mtry=self.mtry)
        return self._filled(X, matrix, self._run("fit_missforest", matrix, options)[0])


@dataclass(repr=False, eq=False)
class MiceRanger(_Imputer):
    """Fill blanks once with R's `miceRanger`. A fitted one holds its training rows.

    Parameters
    ----------
    maxiter : int, default 5
        Passes over the columns.
    num_trees : int, default 500
        Trees in each forest.
    value_selector : {"meanMatch", "value"}, default "meanMatch"
        Fill with a similar row's value, or with the forest's prediction.
    keep_models : bool, default True
        False saves memory, and gives up `transform`.
    random_state : int, optional
        The seed, as in R's `set.seed`.
    n_jobs : int, optional
        Threads. By default, every core.
    timeout : float, optional
        Seconds after which a call to R is stopped.

    Examples
    --------
    >>> import qstat, rbridge
    >>> patients = qstat.datasets.clinic(60)[["age", "bmi", "glucose"]]
    >>> filled = rbridge.MiceRanger(num_trees=10, random_state=1).fit_transform(patients)
    >>> int(filled.isna().sum().sum())
    0
    """

    _: KW_ONLY
    maxiter: int = 5
    num_trees: int = 500
    value_selector: str = "meanMatch"
    keep_models: bool = True
    random_state: Seed = None
    n_jobs: int | None = None
    timeout: float | None = None
    _packages = ("miceRanger",)

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Fill the blanks of a table.

        Parameters
        ----------
        X : DataFrame or array
            The table, with its blanks.
        y : None
            Not used.

        Returns
        -------
        DataFrame or array
            A filled copy, of the same kind as X.
        """
        matrix = self._begin(X)
        options = given(
            maxiter=check_count("maxiter", self.maxiter),
            num_trees=self.num_trees,
            valueSelector=self.value_selector,
        )
        self.incomplete_ = np.isnan(matrix).any(axis=0)
        fills, self.model_ = self._run("fit_miceranger", matrix, {**options, "keep_models": self.keep_models})
        return self._filled(X, matrix, fills)

    def transform(self, X: Any) -> Any:
        """Fill new rows from the fitted forests.

        Parameters
        ----------
        X : DataFrame or array
            The table, with its blanks.

        Returns
        -------
        DataFrame or array
            A filled copy, of the same kind as X.
        """
        check_is_fitted(self, "model_")
        if not self.keep_models:
            raise InputError("To fill new rows, fit with keep_models=True.")
        matrix = self._new_rows(X)
        # miceRanger has no model for such a column, and would fill it with random values.
        for name, values in compress(zip(self.layout_.names, matrix.T, strict=True), ~self.incomplete_):
            refuse_cells(np.isnan(values), name, "no model, as it was complete when fitted, but has a blank")
        return self._filled(X, matrix, self._run("fill_miceranger", matrix, {}, self.model_)[0])


@dataclass(repr=False, eq=False)
class Mice(_Imputer):
    """Fill blanks with R's `mice`, using one method for all columns. A fitted one holds its training rows.

    Parameters
    ----------
    method : {"pmm", "rf", "cart"}, default "pmm"
        Predictive mean matching, forests or single trees.
    m : int, default 5
        The tables that `multiple_impute` returns.
    maxit : int, default 5
        Passes over the columns.
    random_state : int, optional
        The seed, as in R's `set.seed`.
    n_jobs : int, optional
        Threads. By default, every core.
    timeout : float, optional
        Seconds after which a call to R is stopped.

    Examples
    --------
    >>> import qstat, rbridge
    >>> patients = qstat.datasets.clinic(60)[["age", "bmi", "glucose"]]
    >>> filled = rbridge.Mice("pmm", random_state=1).fit_transform(patients)
    >>> int(filled.isna().sum().sum())
    0
    """

    method: str = "pmm"
    _: KW_ONLY
    m: int = 5
    maxit: int = 5
    random_state: Seed = None
    n_jobs: int | None = None
    timeout: float | None = None

    def packages(self) -> tuple[str, ...]:
        engines = {"pmm": (), "rf": ("ranger",), "cart": ("rpart",)}
        if self.method not in engines:
            raise unknown("mice method", self.method, engines)
        return ("mice", *engines[self.method])

    def multiple_impute(self, X: Any) -> list[Any]:
        """Fill the blanks of a table `m` times.

        Parameters
        ----------
        X : DataFrame or array
            The table, with its blanks.

        Returns
        -------
        list
            The filled copies, of the same kind as X.
        """
        return self._draw(X, check_count("m", self.m))

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Fill the blanks of a table once, in a run with m = 1.

        Parameters
        ----------
        X : DataFrame or array
            The table, with its blanks.
        y : None
            Not used.

        Returns
        -------
        DataFrame or array
            A filled copy, of the same kind as X.
        """
        return self._draw(X, 1)[0]

    def transform(self, X: Any) -> Any:
        """Fill new rows from models of the training rows alone, which mice fits again.

        Parameters
        ----------
        X : DataFrame or array
            The table, with its blanks.

        Returns
        -------
        DataFrame or array
            A filled copy, of the same kind as X.
        """
        check_is_fitted(self, "training_")
        matrix = self._new_rows(X)
        both = np.vstack([self.training_, matrix])
        fills, _ = self._run("fill_mice", both, {**self._options(1), "n_training": len(self.training_)})
        return self._filled(X, matrix, fills)

    def _options(self, m: int) -> dict[str, Any]:
        return {"method": self.method, "m": m, "maxit": check_count("maxit", self.maxit)}

    def _draw(self, X: Any, m: int) -> list[Any]:
        self.training_ = self._begin(X)
        fills, _ = self._run("fit_mice", self.training_, self._options(m))
        return [self._filled(X, self.training_, part) for part in np.split(fills, m)]
