"""The imputers as scikit-learn transformers."""

import os
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from qstat.api import dispatch, uncertainty
from qstat.arrays import Seed
from qstat.dpp.sampler import Sampler
from qstat.errors import InputError
from qstat.imputation.indicators import indicator_names
from qstat.imputation.model import Model
from qstat.imputation.options import Options
from qstat.imputation.saving import save_model
from qstat.imputation.uncertainty import paper_refusal
from qstat.tables.column import listing


def _has_probabilities(imputer: Any) -> bool:
    """scikit-learn calls `predict_proba` wherever it finds one."""
    if not Options.of(method=imputer._method, preset=imputer.preset).traits.knows_its_errors:
        raise paper_refusal()
    return True


class _Imputer(TransformerMixin, BaseEstimator):
    _method: ClassVar[str]

    def __init__(
        self,
        sampler: str | Sampler = "deterministic",
        *,
        preset: str = "default",
        effort: str = "fast",
        exclude: Iterable[Hashable] | None = None,
        categorical: Iterable[Hashable] | None = None,
        na: Mapping[Any, Any] | None = None,
        bounds: Mapping[Any, Any] | None = None,
        derived: Mapping[Any, str] | None = None,
        only_if: Mapping[Any, Any] | None = None,
        censored: Iterable[Hashable] | None = None,
        predictors: Mapping[Any, Any] | None = None,
        by: Hashable | Iterable[Hashable] | None = None,
        find_rules: bool = True,
        clusters: Hashable | Iterable[Hashable] = "auto",
        time: Hashable | None = None,
        lookahead: bool | None = None,
        add_indicator: bool = False,
        n_estimators: int | None = None,
        max_iter: int | None = None,
        min_samples_leaf: int | None = None,
        batch_size: int | None = None,
        max_rows: int | None = None,
        random_state: Seed = None,
        n_jobs: int | None = None,
        progress: bool = True,
    ) -> None:
        self.__dict__.update({name: value for name, value in locals().items() if name != "self"})

    @classmethod
    def paper(cls, sampler: str | Sampler | None = None, **params: Any) -> Self:
        """The paper's settings: a mean start, 10 rounds, 10 fully grown trees and batches of 150.

        Parameters
        ----------
        sampler : str or sampler object, optional
            By default, the class's own.
        **params
            Any other parameter of the class.

        Returns
        -------
        imputer
            Not yet fitted.
        """
        return cls(cls().sampler if sampler is None else sampler, preset="paper", **params)

    def fit(self, X: Any, y: Any = None) -> Self:
        """Model every column, so that new rows may be blank anywhere.

        Parameters
        ----------
        X : pandas, Polars or Dask DataFrame, 2D array or list of dicts
        y : ignored
            It is never looked at, so an outcome cannot leak into the fills.

        Returns
        -------
        self
        """
        self._fit(X, fill=False)
        return self

    def fit_transform(self, X: Any, y: Any = None, *, where: Any = None) -> Any:
        """Fit, and fill the same rows.

        Parameters
        ----------
        X : pandas, Polars or Dask DataFrame, 2D array or list of dicts
        y : ignored
        where : mask, or dict of masks by column, optional
            Only blanks where it is true are filled.

        Returns
        -------
        table
            Of the same kind as `X`.
        """
        return self._finish(X, self._fit(X, fill=True, where=where))

    def transform(self, X: Any, *, where: Any = None) -> Any:
        """Fill new rows without refitting. A patient's result does not depend on the other patients.

        A value far outside the training range is named in a warning. It stays as given, and the other fills
        ignore it.

        Parameters
        ----------
        X : pandas, Polars or Dask DataFrame, 2D array, dict or list of dicts
            A dict is one row. An absent key is a blank, and an unknown key is an error.
        where : mask, or dict of masks by column, optional
            Only blanks where it is true are filled.

        Returns
        -------
        table
            Of the same kind as `X`. Named columns are in the fitted table's order, and any others after them.

        Examples
        --------
        >>> import qstat
        >>> imputer = qstat.DPPMissForest().fit(qstat.datasets.clinic()[["age", "sex", "bmi"]])
        >>> sorted(imputer.transform({"age": 61}))
        ['age', 'bmi', 'sex']
        """
        filled = dispatch.transform(self._fitted_for(X), X, where=where, n_jobs=self.n_jobs)
        return self._finish(X, self._in_fitted_order(filled))

    def predict_interval(self, X: Any, level: float = 0.9) -> tuple[Any, Any]:
        """For each blank, a range that holds the true value with a chance of `level`.

        It widens where the row says little, follows skew, bounds and rules, and always holds the fill.

        Parameters
        ----------
        X : table
            As for `transform`.
        level : float
            Between 0 and 1.

        Returns
        -------
        low, high : tables
            `X`, with each blank's low end and high end. Observed cells are as given. A category that has no
            order stays blank: see `predict_proba`.

        Examples
        --------
        >>> import qstat
        >>> imputer = qstat.DPPMissForest().fit(qstat.datasets.clinic()[["age", "sex", "bmi"]])
        >>> low, high = imputer.predict_interval({"age": 61})
        >>> low["bmi"] < imputer.transform({"age": 61})["bmi"] < high["bmi"]
        True
        """
        low, high = map(
            self._in_fitted_order, uncertainty.intervals(self._fitted_for(X), X, level, self.n_jobs)
        )
        return low, high

    @available_if(_has_probabilities)
    def predict_proba(self, X: Any, column: Hashable | None = None) -> Any:
        """The chance of each level of a category, in each row.

        Parameters
        ----------
        X : table
            As for `transform`.
        column : column name, optional
            For an array, its position. By default every category, with labels such as "sex_female".

        Returns
        -------
        DataFrame, dict or list of dicts
            A column or key for each level. An observed level has chance 1, and a row to which the column does
            not apply is blank.

        Examples
        --------
        >>> import qstat
        >>> imputer = qstat.DPPMissForest().fit(qstat.datasets.clinic()[["age", "sex", "bmi"]])
        >>> round(sum(imputer.predict_proba({"age": 61}, "sex").values()), 6)
        1.0
        """
        return uncertainty.probabilities(self._fitted_for(X), X, column, self.n_jobs)

    def sample(self, X: Any, m: int = 20, random_state: Seed = None) -> list[Any]:
        """Plausible completions of `X`. A row's blanks are drawn together, so that they agree with each other.

        Run a risk score on each to see how much the blanks matter to it. The draws take the fitted model as
        true: for standard errors and tests, use `qstat.multiple_impute`.

        Parameters
        ----------
        X : table
            As for `transform`.
        m : int
            The number of completions.
        random_state : int or generator, optional
            Makes the draws repeat. By default each call gives new ones.

        Returns
        -------
        list of tables
            Each of the same kind as `X`.

        Examples
        --------
        >>> import qstat
        >>> imputer = qstat.DPPMissForest().fit(qstat.datasets.clinic()[["age", "sex", "bmi"]])
        >>> len(imputer.sample({"age": 61}, m=5, random_state=0))
        5
        """
        drawn = uncertainty.draws(self._fitted_for(X), X, m, random_state, self.n_jobs)
        return list(map(self._in_fitted_order, drawn))

    def _in_fitted_order(self, table: Any) -> Any:
        """`set_output` and a pipeline's next step take columns by their place in the fitted table."""
        if not (self.model_.schema.named and hasattr(table, "columns")):
            return table
        fitted, given = [column.name for column in self.model_.schema.columns], list(table.columns)
        if given == fitted:
            return table
        new, absent = ([name for name in a if name not in b] for a, b in ((given, fitted), (fitted, given)))
        if new and len(new) == len(absent):
            raise InputError(
                f"The table has {listing(new)} and lacks {listing(absent)}, so a later step could take one "
                "for the other. Rename or drop the new column."
            )
        return table[[name for name in fitted if name not in absent] + new]

    def _fit(self, X: Any, *, fill: bool, where: Any = None) -> Any:
        options = Options.of(method=self._method, **self.get_params(deep=False))
        model, filled = dispatch.fit(X, options, where=where, fill=fill)
        self._adopt(model)
        return filled

    def _fitted(self) -> Model:
        if "model_" not in self.__dict__:  # The check would take a tenth of one patient's time.
            check_is_fitted(self)
        return self.model_

    def _fitted_for(self, X: Any) -> Model:
        model = self._fitted()
        if isinstance(X, np.ndarray) and X.ndim == 2 and X.shape[1] != self.n_features_in_:
            expected = f"{type(self).__name__} is expecting {self.n_features_in_} features as input"
            raise InputError(f"X has {X.shape[1]} features, but {expected}.")
        return model

    def _adopt(self, model: Model) -> None:
        self.model_ = model
        names = [column.name for column in model.schema.columns]
        self.n_features_in_ = len(names)
        self.n_iter_ = int(model.history.rounds.max())
        self.__dict__.pop("feature_names_in_", None)
        if model.schema.named and all(isinstance(name, str) for name in names):
            self.feature_names_in_ = np.array(names, dtype=object)

    def _finish(self, X: Any, filled: Any) -> Any:
        return dispatch.marked(self.model_, X, filled) if self.add_indicator else filled

    def get_feature_names_out(self, input_features: Iterable[str] | None = None) -> Any:
        """The names of the columns that `transform` gives.

        Parameters
        ----------
        input_features : list of str, optional
            Names for the columns of an array.

        Returns
        -------
        ndarray of str
        """
        check_is_fitted(self)
        known = getattr(self, "feature_names_in_", None)
        names = [f"x{j}" for j in range(self.n_features_in_)] if known is None else list(known)
        if input_features is not None:
            given = list(input_features)
            if known is not None and given != names:
                raise InputError("input_features is not equal to feature_names_in_.")
            if len(given) != len(names):
                raise InputError(
                    f"input_features should have length equal to number of features ({len(names)})."
                )
            names = given
        return np.array(
            names + (indicator_names(self.model_, names) if self.add_indicator else []), dtype=object
        )

    @property
    def roles_(self) -> pd.DataFrame:
        """A row a column: its role, the reason for it, and what it may be filled with."""
        return self._fitted().schema.roles

    @property
    def oob_errors_(self) -> pd.DataFrame:
        """A row a modelled column: its out-of-bag error over a mean fill's, its rounds and why they stopped."""
        return self._fitted().oob_errors

    @property
    def trace_(self) -> pd.DataFrame:
        """A row a round and fitted column: its out-of-bag error, and the mean and SD of its fills."""
        return self._fitted().trace

    @property
    def stop_reason_(self) -> str:
        return self._fitted().stop_reason

    @property
    def decisions_(self) -> list[str]:
        """Every choice that the fit made by itself, a sentence each."""
        return self._fitted().decisions

    def save(self, path: str | os.PathLike[str], *, patient_values: bool = False) -> None:
        """Write the fitted model, for `qstat.load`, the command line and R.

        The file holds each column's range, and otherwise only summaries of five or more rows. It holds no code.

        Parameters
        ----------
        path : str or path
        patient_values : bool
            Save even a model that holds single patients' values, as the paper's preset does. Without this,
            such a model is refused with the reason. Guard its file as you do the table.
        """
        model = replace(self._fitted(), add_indicator=bool(self.add_indicator))
        save_model(model, path, patient_values=patient_values)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


class DPPMissForest(_Imputer):
    """Fill each blank with its prediction from forests whose trees train on DPP-picked rows.

    Fit it once, then fill new rows with `transform`. `predict_interval`, `predict_proba` and `sample` say how
    sure each fill is.

    Parameters
    ----------
    sampler : {"deterministic", "dpp", "uniform", "bootstrap"} or sampler object
        How each tree's rows are picked. With a deterministic one, no part of the fit uses chance.
    effort : {"fast", "best"}
        "best" takes several times as long to fit, and fills a little closer.
    preset : {"default", "paper"}
        "paper" is the algorithm of Kazdaghli et al., with its settings.
    exclude, categorical, na
        Columns to carry through, numbers that are codes, and codes that are blanks, as in `qstat.impute`.
    bounds, derived, only_if, censored, predictors, by, find_rules
        Rules that the fills obey, as in `qstat.impute`.
    clusters, time : column names
        The patient's id and the time of each visit, as in `qstat.impute`. By default they are found from the table.
    lookahead : bool, optional
        Whether later visits may fill earlier ones. By default they may not, so a pipeline cannot see the future.
    add_indicator : bool
        Append a column that marks the blanks of each column that had any in training.
    n_estimators, max_iter, min_samples_leaf, batch_size : int, optional
        Trees a column and round, rounds, rows a leaf, and rows a batch. None takes the preset's value.
    max_rows : int, optional
        The most rows to learn from. By default it follows the size of the table.
    random_state : int or generator, optional
        Makes a random sampler repeat.
    n_jobs : int, optional
        Threads, by default every core. The result does not depend on it.
    progress : bool
        Show a bar once the work has lasted two seconds.

    Attributes
    ----------
    roles_ : DataFrame
        A row a column: its role, the reason for it, and what it may be filled with.
    oob_errors_ : DataFrame
        A row a modelled column: its out-of-bag error over a mean fill's, its rounds and why they stopped.
    trace_ : DataFrame
        A row a round and column: its error, and the mean and SD of its fills.
    decisions_ : list of str
        Every choice that the fit made by itself.
    stop_reason_ : str
    n_iter_, n_features_in_ : int
    feature_names_in_ : ndarray of str

    Examples
    --------
    >>> import qstat
    >>> table = qstat.datasets.clinic()
    >>> imputer = qstat.DPPMissForest(exclude=["died", "years"]).fit(table[50:])
    >>> bool(imputer.transform(table[:50])["bmi"].isna().any())
    False
    """

    _method = "dpp-missforest"


class DPPMICE(_Imputer):
    """Fill each blank with a draw that varies as true values do, by matching on predictions.

    `transform` gives a patient the same draw on every call, and `sample` gives new ones. For pooled inference,
    use `qstat.multiple_impute`. It has the attributes of `DPPMissForest`.

    Parameters
    ----------
    sampler : {"dpp", "deterministic", "uniform", "bootstrap"} or sampler object
        How each tree's rows are picked.
    n_donors : int, optional
        The number of nearest rows to draw from.
    effort : {"fast"}
        MICE refuses "best", which is for predictions.
    censored, predictors, by
        As in `DPPMissForest`.
    preset, exclude, categorical, na, bounds, derived, only_if, find_rules, clusters, time, lookahead
        As in `DPPMissForest`.
    add_indicator, n_estimators, max_iter, min_samples_leaf, batch_size, max_rows, random_state, n_jobs, progress
        As in `DPPMissForest`.

    Examples
    --------
    >>> import qstat
    >>> table = qstat.datasets.clinic()
    >>> imputer = qstat.DPPMICE(exclude=["died", "years"], random_state=0).fit(table[50:])
    >>> first, second = imputer.sample(table[:50], m=2)
    >>> first["bmi"].equals(second["bmi"])
    False
    """

    _method = "dpp-mice"

    def __init__(
        self,
        sampler: str | Sampler = "dpp",
        *,
        preset: str = "default",
        effort: str = "fast",
        exclude: Iterable[Hashable] | None = None,
        categorical: Iterable[Hashable] | None = None,
        na: Mapping[Any, Any] | None = None,
        bounds: Mapping[Any, Any] | None = None,
        derived: Mapping[Any, str] | None = None,
        only_if: Mapping[Any, Any] | None = None,
        censored: Iterable[Hashable] | None = None,
        predictors: Mapping[Any, Any] | None = None,
        by: Hashable | Iterable[Hashable] | None = None,
        find_rules: bool = True,
        clusters: Hashable | Iterable[Hashable] = "auto",
        time: Hashable | None = None,
        lookahead: bool | None = None,
        add_indicator: bool = False,
        n_donors: int | None = None,
        n_estimators: int | None = None,
        max_iter: int | None = None,
        min_samples_leaf: int | None = None,
        batch_size: int | None = None,
        max_rows: int | None = None,
        random_state: Seed = None,
        n_jobs: int | None = None,
        progress: bool = True,
    ) -> None:
        # scikit-learn reads parameters from the signature, so it has to be spelled out again.
        self.__dict__.update({name: value for name, value in locals().items() if name != "self"})


def estimator_of(model: Model) -> _Imputer:
    """The estimator of a saved model. Its parameters give the same roles and settings if it is fitted again."""
    estimator = {"missforest": DPPMissForest, "mice": DPPMICE}[model.family](**model.options)
    estimator._adopt(model)
    return estimator
