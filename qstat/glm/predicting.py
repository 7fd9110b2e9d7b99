"""What a fitted QGLM says about new rows."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from qstat.arrays import Floats
from qstat.glm.columns import Columns
from qstat.glm.families import is_binomial
from qstat.glm.fitted import Fitted
from qstat.glm.lift import Lift, measure_lift
from qstat.glm.matrix import ModelMatrix
from qstat.glm.problem import Problem
from qstat.glm.strawberry import kerr_programs, run


class Predicting(RegressorMixin, BaseEstimator):
    """The methods of QGLM that take new rows."""

    _fitted: Fitted

    def _parts(self) -> Fitted:
        check_is_fitted(self)
        return self._fitted

    def _read(self, X: Any, exposure: Any, offset: Any) -> tuple[ModelMatrix, Floats]:
        fitted = self._parts()
        columns, matrix = fitted.encoding.open(X)
        return matrix, fitted.encoding.offset(columns, fitted.predictor.family, exposure, offset)

    def predict(self, X: Any, exposure: Any = None, *, offset: Any = None) -> Floats:
        """The mean outcome of each row.

        Parameters
        ----------
        X : DataFrame or array
            New rows, matched to the fitted ones by column name and label.
        exposure, offset : array, number or str, optional
            As in `fit`. One that `fit` took by name is read from X; one that it took as values must be given.

        Returns
        -------
        ndarray
            With `exposure=1`, the rate per unit. For the binomial family, the event's probability.

        Examples
        --------
        >>> import qstat
        >>> policies = qstat.datasets.policies()
        >>> model = qstat.QGLM.from_formula("claims ~ age + area", policies, exposure="years")
        >>> bool(abs(model.predict(policies).sum() - policies["claims"].sum()) < 1e-6)
        True
        """
        matrix, offsets = self._read(X, exposure, offset)
        predictor = self._fitted.predictor
        return predictor.mean(predictor.eta(matrix, offsets))

    @available_if(lambda model: is_binomial(model.family))
    def predict_proba(self, X: Any, *, offset: Any = None) -> Floats:
        """For the binomial family, the probability of each of `classes_`.

        Parameters
        ----------
        X : DataFrame or array
            New rows, matched to the fitted ones by column name and label.
        offset : array, number or str, optional
            As in `predict`.

        Returns
        -------
        ndarray of shape (rows, 2)

        Examples
        --------
        >>> import qstat
        >>> policies = qstat.datasets.policies()
        >>> model = qstat.QGLM("binomial").fit(policies[["age"]], policies["claims"] > 0)
        >>> model.predict_proba(policies[:3]).sum(axis=1)
        array([1., 1., 1.])
        """
        event, levels = self.predict(X, offset=offset), self._fitted.encoding.outcome_levels
        return np.column_stack([1 - event, event])[:, np.argsort(levels or [0, 1])]

    def predict_interval(
        self, X: Any, exposure: Any = None, *, offset: Any = None, level: float = 0.95
    ) -> pd.DataFrame:
        """The mean outcome of each row, with its standard error and confidence interval.

        Parameters
        ----------
        X : DataFrame or array
            New rows, matched to the fitted ones by column name and label.
        exposure, offset : array, number or str, optional
            As in `fit`. One that `fit` took by name is read from X; one that it took as values must be given.
        level : float, default 0.95
            The confidence level.

        Returns
        -------
        DataFrame
            `mean`, `std_error`, `ci_low` and `ci_high`; and on the link's scale, `link` and `link_std_error`.

        Examples
        --------
        >>> import qstat
        >>> policies = qstat.datasets.policies()
        >>> model = qstat.QGLM.from_formula("claims ~ age + area", policies, exposure="years")
        >>> rates = model.predict_interval(policies[:3], exposure=1)
        >>> bool((rates["ci_low"] < rates["mean"]).all())
        True
        """
        matrix, offsets = self._read(X, exposure, offset)
        predictor, family = self._fitted.predictor, self._fitted.predictor.family
        eta, error = predictor.eta(matrix, offsets), predictor.eta_error(matrix)
        mean, ends = (
            predictor.mean(eta),
            eta + np.outer([-1, 1], self._fitted.result.critical_value(level) * error),
        )
        with np.errstate(divide="ignore"):
            ends = family.link.inverse(np.maximum(ends, 0) if family.link.positive else ends)
        low, high = np.sort(np.clip(ends, *family.mean_range), axis=0)
        spread = np.abs(family.link.derivative(eta, mean)) * error
        table = {"mean": mean, "std_error": spread, "ci_low": low, "ci_high": high}
        index = X.index if isinstance(X, pd.DataFrame) else None
        return pd.DataFrame({**table, "link": eta, "link_std_error": error}, index=index)

    def _scored(
        self, X: Any, y: Any, exposure: Any, weights: Any, offset: Any
    ) -> tuple[Problem, Floats, Columns]:
        encoding, predictor = self._parts().encoding, self._fitted.predictor
        columns, matrix = encoding.open(X)
        rows = encoding.problem(columns, predictor.family, y, exposure, weights, offset)
        return rows, predictor.mean(predictor.eta(matrix, rows.offset)), columns

    def mean_deviance(
        self, X: Any, y: Any = None, sample_weight: Any = None, *, exposure: Any = None, offset: Any = None
    ) -> float:
        """The deviance of the predictions, as a weighted mean over the rows.

        Parameters
        ----------
        X : DataFrame or array
            New rows, matched to the fitted ones by column name and label.
        y : array or str, optional
            The outcomes, or their column's name. A formula finds them in X.
        sample_weight : array or str, optional
            The rows' weights. By default they are equal.
        exposure, offset : array, number or str, optional
            As in `fit`. One that `fit` took by name is read from X; one that it took as values must be given.

        Returns
        -------
        float
            Lower is better.

        Examples
        --------
        >>> import qstat
        >>> policies = qstat.datasets.policies()
        >>> model = qstat.QGLM.from_formula("claims ~ age + area", policies, exposure="years")
        >>> round(model.mean_deviance(policies) * len(policies) / model.result_.deviance, 6)
        1.0
        """
        rows, mean, _ = self._scored(X, y, exposure, sample_weight, offset)
        return float(rows.weights @ rows.family.unit_deviance(rows.y, mean) / rows.given_weights.sum())

    def score(
        self, X: Any, y: Any = None, sample_weight: Any = None, *, exposure: Any = None, offset: Any = None
    ) -> float:
        """The share of deviance explained, against one mean for all rows.

        Parameters
        ----------
        X : DataFrame or array
            New rows, matched to the fitted ones by column name and label.
        y : array or str, optional
            The outcomes, or their column's name. A formula finds them in X.
        sample_weight : array or str, optional
            The rows' weights. By default they are equal.
        exposure, offset : array, number or str, optional
            As in `fit`. One that `fit` took by name is read from X; one that it took as values must be given.

        Returns
        -------
        float
            At most 1. For the gaussian family, this is R².

        Examples
        --------
        >>> import qstat
        >>> policies = qstat.datasets.policies()
        >>> model = qstat.QGLM.from_formula("claims ~ age + area", policies, exposure="years")
        >>> 0 < model.score(policies) < 1
        True
        """
        rows, mean, _ = self._scored(X, y, exposure, sample_weight, offset)
        flat = np.full(len(rows.y), rows.shares @ rows.y)
        deviance, null = (rows.weights @ rows.family.unit_deviance(rows.y, each) for each in (mean, flat))
        return float(1 - deviance / null)

    def lift(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        exposure: Any = None,
        offset: Any = None,
        by: Any = None,
        n_groups: int = 10,
    ) -> Lift:
        """Lift, Gini, and actual against expected. Give rows that the model was not fitted to.

        Parameters
        ----------
        X : DataFrame or array
            New rows, matched to the fitted ones by column name and label.
        y : array or str, optional
            The outcomes, or their column's name. A formula finds them in X.
        sample_weight : array or str, optional
            The rows' weights. By default they are equal.
        exposure, offset : array, number or str, optional
            As in `fit`. One that `fit` took by name is read from X; one that it took as values must be given.
        by : str or array, optional
            Group by this column, in the model or not. By default, by predicted rate.
        n_groups : int, default 10
            Rates, and numbers with more values than this, are cut into groups of equal exposure.

        Returns
        -------
        Lift
            With `table`, `gini`, `balance` and `plot()`.

        Examples
        --------
        >>> import qstat
        >>> policies = qstat.datasets.policies()
        >>> model = qstat.QGLM.from_formula("claims ~ age", policies[:3000], exposure="years")
        >>> model.lift(policies[3000:], by="area").table.index.tolist()
        ['city', 'rural', 'town']
        """
        rows, mean, columns = self._scored(X, y, exposure, sample_weight, offset)
        name = by if isinstance(by, str) else str(getattr(by, "name", None) or "by")
        return measure_lift(rows, mean, n_groups, None if by is None else (name, columns.per_row(name, by)))

    def to_strawberryfields(self, X: Any) -> list[Any]:
        """Export the link's circuit to Strawberry Fields, which needs the `photonic` extra.

        Parameters
        ----------
        X : DataFrame or array
            New rows, matched to the fitted ones by column name and label.

        Returns
        -------
        list of strawberryfields.Program
            One a row. Its mode's ⟨x⟩ and ⟨p⟩ give the prediction.

        Examples
        --------
        >>> import qstat
        >>> policies = qstat.datasets.policies()
        >>> model = qstat.QGLM.from_formula("claims ~ age + area", policies, exposure="years")
        >>> programs = model.to_strawberryfields(policies[:2])  # doctest: +SKIP
        """
        fitted = self._parts()
        return kerr_programs(*fitted.predictor.displacements(fitted.encoding.open(X)[1]))

    def predict_fock(self, X: Any, exposure: Any = None, *, offset: Any = None, cutoff: int = 60) -> Floats:
        """Predict by running each row's program on Strawberry Fields' Fock backend.

        Parameters
        ----------
        X : DataFrame or array
            New rows, matched to the fitted ones by column name and label.
        exposure, offset : array, number or str, optional
            As in `fit`. One that `fit` took by name is read from X; one that it took as values must be given.
        cutoff : int, default 60
            Photon numbers kept.

        Returns
        -------
        ndarray
            What `predict` gives, but for the error of the cutoff.

        Examples
        --------
        >>> import qstat
        >>> policies = qstat.datasets.policies()
        >>> model = qstat.QGLM.from_formula("claims ~ age + area", policies, exposure="years")
        >>> means = model.predict_fock(policies[:2])  # doctest: +SKIP
        """
        matrix, offsets = self._read(X, exposure, offset)
        predictor = self._fitted.predictor
        readout = run(kerr_programs(*predictor.displacements(matrix)), cutoff)
        return predictor.mean(predictor.eta(matrix, offsets, readout))
