"""The two forests as scikit-learn estimators."""

from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from qstat.arrays import Floats, Ints, Seed
from qstat.dpp.classical import as_sampler
from qstat.dpp.sampler import Sampler
from qstat.dpp.subsets import Batching, announced, half_batch_size, pick_subsets, root_seed
from qstat.errors import InputError, check_count, unknown
from qstat.forest.growing import NO_LIMIT, grow_forest
from qstat.forest.inputs import origin_and_unit, refuse_cells, refuse_targets
from qstat.forest.lanes import WIDTH
from qstat.forest.trees import Growth, out_of_bag, sum_leaves
from qstat.hashing import distinct_row_keys
from qstat.kernels import threads

_ROWS_A_CALL = 10_000
_ROWS_A_THREAD = 256


class _Forest(BaseEstimator):
    def __init__(
        self,
        n_estimators: int = 100,
        *,
        sampler: str | Sampler = "deterministic",
        kernel: str = "ranks",
        batch_size: int | None = None,
        splitter: str = "random",
        max_features: float = 1.0,
        min_samples_leaf: int = 1,
        max_depth: int | None = None,
        oob_score: bool = False,
        random_state: Seed = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.sampler = sampler
        self.kernel = kernel
        self.batch_size = batch_size
        self.splitter = splitter
        self.max_features = max_features
        self.min_samples_leaf = min_samples_leaf
        self.max_depth = max_depth
        self.oob_score = oob_score
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _validated(self, X: Any, **options: Any) -> Any:
        try:
            return validate_data(self, X, dtype=np.float32, **options)
        except (TypeError, ValueError):
            refuse_cells(X)  # scikit-learn names no column or row.
            raise

    def _fit(self, X: Floats, strata: Floats | Ints, targets: Floats) -> Floats | None:
        """Grow the forest. With `oob_score`, returns predictions, NaN for a row that every tree trained on."""
        sampler, growth = as_sampler(self.sampler), self._growth()
        seed, plan = root_seed(sampler, self.random_state), self._plan(len(X), sampler)
        # Rows in content order, so that their order in X cannot matter.
        order = np.argsort(distinct_row_keys(np.vstack([X.T, strata]).astype(np.float64, order="C")))
        X, targets = np.ascontiguousarray(X[order]), targets[order].astype(np.float32)
        with threads(self.n_jobs) as pool:
            with announced(sampler, [plan]):
                counts = pick_subsets(X, np.argsort(strata[order], kind="stable"), plan, sampler, seed, pool)
            trees = grow_forest(
                self._features(X), targets, counts, growth, seed, pool, exact=self.splitter == "best"
            )
        self.trees_ = trees._replace(feature=trees.feature % np.uint32(X.shape[1]))
        places = np.argsort(order)
        self._counts = counts.take(places, axis=1)
        if not self.oob_score:
            return None
        unseen, votes = out_of_bag(self.trees_, X, counts)
        return np.where(votes[:, np.newaxis] > 0, unseen, np.nan).astype(np.float64)[places]

    def _plan(self, n_rows: int, sampler: Sampler | None) -> Batching:
        if self.kernel not in ("ranks", "values"):
            raise unknown("kernel", self.kernel, ("ranks", "values"))
        by_ranks, size = self.kernel == "ranks", self.batch_size
        if size is None:
            size = half_batch_size(self.n_features_in_) if by_ranks else 150
        n_trees, size = check_count("n_estimators", self.n_estimators), check_count("batch_size", size, 2)
        return Batching.plan((n_rows, self.n_features_in_), n_trees, size, sampler, by_ranks=by_ranks)

    def _growth(self) -> Growth:
        if self.splitter not in ("best", "random"):
            raise unknown("splitter", self.splitter, ("best", "random"))
        if not isinstance(self.max_features, Real) or not 0 < self.max_features <= 1:
            raise InputError(
                f"max_features is a share of the features, above 0 and up to 1, not {self.max_features!r}."
            )
        n_features = self.n_features_in_ if self.splitter == "best" else -(-self.n_features_in_ // WIDTH)
        depth = NO_LIMIT if self.max_depth is None else check_count("max_depth", self.max_depth)
        tries = max(1, int(self.max_features * n_features))
        return Growth(check_count("min_samples_leaf", self.min_samples_leaf), 2, depth, tries, 0)

    def _features(self, X: Floats) -> Floats:
        """Random splits read whole SIMD blocks, which repeats of the features fill."""
        width = X.shape[1] if self.splitter == "best" else -(-X.shape[1] // WIDTH) * WIDTH
        return X.take(np.arange(width) % X.shape[1], axis=1)

    def _predict(self, X: Any) -> Floats:
        check_is_fitted(self)
        features = np.require(self._validated(X, reset=False), requirements=["C", "W"])
        with threads(self.n_jobs) as pool:
            parts = pool.over_ranges(
                lambda start, stop: sum_leaves(self.trees_, features, np.arange(start, stop)),
                len(features),
                _ROWS_A_THREAD,
                _ROWS_A_CALL,
            )
        return np.concatenate(parts, dtype=np.float64) / len(self.trees_.roots)

    @property
    def estimators_samples_(self) -> list[Ints]:
        """The rows of X that each tree trained on. Under the bootstrap a row can appear more than once."""
        return [np.repeat(np.arange(len(counts)), counts) for counts in self._counts]


class DPPForestRegressor(RegressorMixin, _Forest):
    """A random forest for a number, whose trees train on rows picked to differ from each other.

    Rows are dealt into batches that each span the target's range, and a tree takes a few from every batch.

    Parameters
    ----------
    n_estimators : int
        The number of trees.
    sampler : {"deterministic", "dpp", "uniform", "bootstrap"} or sampler object
        How each tree's rows are picked. The default uses no chance, so the same rows give the same forest.
    kernel : {"ranks", "values"}
        What makes rows differ. "ranks" looks at the ranks of three features at a time, and picks up to 4 rows
        a batch. "values" is the paper's, L = X Xᵀ, and picks as many rows as there are features.
    batch_size : int, optional
        The rows in each batch that is sampled. By default each tree gets half of the rows under "ranks", and
        batches hold 150 under "values".
    splitter : {"random", "best"}
        A split is the best of one random cut on each feature, or the best of all cuts.
    max_features : float
        The share of the features tried at a split. Random cuts take them 16 at a time.
    min_samples_leaf : int
        The fewest rows in a leaf.
    max_depth : int, optional
        The most splits from a tree's root to a leaf.
    oob_score : bool
        Also predict each training row by the trees that did not see it, and score those predictions.
    random_state : int or Generator, optional
        Makes a random sampler repeat.
    n_jobs : int, optional
        Threads; by default every core. The forest does not depend on it.

    Attributes
    ----------
    estimators_samples_ : list of ndarray
        The rows that each tree trained on.
    oob_prediction_ : ndarray of shape (rows,)
        With `oob_score`. It is NaN for a row that every tree trained on.
    oob_score_ : float
        With `oob_score`, the R² of those predictions.

    Examples
    --------
    >>> import numpy as np
    >>> import qstat
    >>> dose = np.linspace(0, 10, 200)[:, np.newaxis]
    >>> forest = qstat.DPPForestRegressor(20).fit(dose, dose[:, 0] ** 2)
    >>> forest.predict([[3.0]]).round()
    array([9.])
    """

    def fit(self, X: Any, y: Any) -> Self:
        """Grow the trees.

        Parameters
        ----------
        X : array or DataFrame of shape (rows, features)
            Numbers with no blanks.
        y : array of shape (rows,)
            The number to predict.

        Returns
        -------
        self
        """
        X, y = self._validated(X, y=y, y_numeric=True)
        y = y.astype(np.float64)
        refuse_targets(~np.isfinite(y))  # scikit-learn lets None through, which becomes NaN.
        self._origin, self._unit = origin_and_unit(y)
        unseen = self._fit(X, y, ((y - self._origin) / self._unit)[:, np.newaxis])
        if unseen is not None:
            self.oob_prediction_ = unseen[:, 0] * self._unit + self._origin
            known = ~np.isnan(self.oob_prediction_)
            self.oob_score_ = r2_score(y[known], self.oob_prediction_[known]) if known.sum() > 1 else np.nan
        return self

    def predict(self, X: Any) -> Floats:
        """The mean of the trees' predictions.

        Parameters
        ----------
        X : array or DataFrame of shape (rows, features)
            Numbers with no blanks.

        Returns
        -------
        ndarray of shape (rows,)
        """
        return self._predict(X)[:, 0] * self._unit + self._origin


class DPPForestClassifier(ClassifierMixin, _Forest):
    """A random forest for a class, whose trees train on rows picked to differ from each other.

    Rows are dealt into batches that each hold the classes in their overall shares.

    Parameters
    ----------
    n_estimators, sampler, kernel, batch_size, splitter, max_features, min_samples_leaf, max_depth
        As in `DPPForestRegressor`.
    oob_score, random_state, n_jobs
        As in `DPPForestRegressor`.

    Attributes
    ----------
    classes_ : ndarray
        The classes, in the order of the columns of `predict_proba`.
    estimators_samples_ : list of ndarray
        The rows that each tree trained on.
    oob_decision_function_ : ndarray of shape (rows, classes)
        With `oob_score`, each training row's chances by the trees that did not see it, or NaN if there are none.
    oob_score_ : float
        With `oob_score`, the share of those rows whose likeliest class is right.

    Examples
    --------
    >>> import numpy as np
    >>> import qstat
    >>> hba1c = np.linspace(4, 10, 200)[:, np.newaxis]
    >>> forest = qstat.DPPForestClassifier(20).fit(hba1c, hba1c[:, 0] >= 6.5)
    >>> forest.predict([[5.0], [8.0]])
    array([False,  True])
    """

    def fit(self, X: Any, y: Any) -> Self:
        """Grow the trees.

        Parameters
        ----------
        X : array or DataFrame of shape (rows, features)
            Numbers with no blanks.
        y : array of shape (rows,)
            Each row's class.

        Returns
        -------
        self
        """
        X, y = self._validated(X, y=y)
        refuse_targets(pd.isna(y))
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        unseen = self._fit(X, codes, np.equal.outer(codes, np.arange(len(self.classes_))))
        if unseen is not None:
            self.oob_decision_function_ = unseen
            known = ~np.isnan(unseen[:, 0])
            self.oob_score_ = np.mean(unseen[known].argmax(axis=1) == codes[known]) if known.any() else np.nan
        return self

    def predict_proba(self, X: Any) -> Floats:
        """The chance of each class: its mean share in the leaves that a row reaches.

        Parameters
        ----------
        X : array or DataFrame of shape (rows, features)
            Numbers with no blanks.

        Returns
        -------
        ndarray of shape (rows, classes)
        """
        votes = self._predict(X)
        return votes / votes.sum(axis=1, keepdims=True)

    def predict(self, X: Any) -> Any:
        """The likeliest class.

        Parameters
        ----------
        X : array or DataFrame of shape (rows, features)
            Numbers with no blanks.

        Returns
        -------
        ndarray of shape (rows,)
        """
        winners = self._predict(X).argmax(axis=1)
        return self.classes_[winners]
