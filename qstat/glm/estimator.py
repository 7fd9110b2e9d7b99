"""QGLM: a generalised linear model whose link a Kerr gate may bend."""

import os
from dataclasses import asdict
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from qstat import archive
from qstat.arrays import Floats
from qstat.errors import InputError, check_count, unknown
from qstat.glm import plots, strawberry
from qstat.glm.curve import Curve
from qstat.glm.families import Family
from qstat.glm.fitting import Options, fit_model
from qstat.glm.inference import Errors
from qstat.glm.inputs import Encoding, describe_features, open_table, read_clusters, read_weights
from qstat.glm.paper import PaperQGLM
from qstat.glm.plain import Problem
from qstat.glm.predictor import Predictor
from qstat.glm.result import Result, Summary, TrainingRows
from qstat.kernels import threads

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class QGLM(RegressorMixin, BaseEstimator):
    """A GLM that learns a monotone link, and is the plain GLM unless the data support one.

    family: gaussian, poisson, quasipoisson, negative_binomial, gamma, inverse_gaussian, binomial,
        quasibinomial or tweedie.
    link: the link to start from. By default identity for gaussian, logit for binomial, and otherwise log.
    learn_link: False gives the plain GLM.
    power: Tweedie's variance power. None means estimate it.
    nb_alpha: the negative binomial's variance is mean + nb_alpha·mean². None means estimate it.
    robust: sandwich standard errors. Giving `clusters` to `fit` makes them cluster-robust.
    formula: such as "claims ~ age + C(area)". `fit` then takes one table, and no y.

    After `fit`, `result_` holds every statistic as a plain number or array.
    """

    def __init__(
        self,
        family: str = "poisson",
        *,
        link: str | None = None,
        learn_link: bool = True,
        power: float | None = None,
        nb_alpha: float | None = None,
        fit_intercept: bool = True,
        robust: bool = False,
        formula: str | None = None,
        max_iter: int = 100,
    ) -> None:
        self.family = family
        self.link = link
        self.learn_link = learn_link
        self.power = power
        self.nb_alpha = nb_alpha
        self.fit_intercept = fit_intercept
        self.robust = robust
        self.formula = formula
        self.max_iter = max_iter

    @staticmethod
    def paper(**options: Any) -> PaperQGLM:
        """The paper's circuit and recipe. `PaperQGLM` lists the options."""
        return PaperQGLM(**options)

    @classmethod
    def from_formula(cls, formula: str, data: Any, family: str = "poisson", **options: Any) -> Self:
        """A fitted model. `options` are those of the constructor and of `fit`."""
        rows = {name: options.pop(name, None) for name in ("exposure", "sample_weight", "offset", "clusters")}
        return cls(family, formula=formula, **options).fit(data, **rows)

    def fit(
        self,
        X: Any,
        y: Any = None,
        exposure: Any = None,
        sample_weight: Any = None,
        *,
        offset: Any = None,
        clusters: Any = None,
    ) -> Self:
        """Each argument after X is one value a row, or the name of a column of X."""
        family = Family.named(self.family, self.link, self.power, self.nb_alpha)
        columns, array = open_table(X, least_rows=2)
        arguments = {
            "y": y,
            "exposure": exposure,
            "offset": offset,
            "weight": sample_weight,
            "clusters": clusters,
        }
        encoding, intercept = Encoding.learn(columns, self.formula, bool(self.fit_intercept), arguments)
        outcome = encoding.outcome(columns, y, family, learn=True)
        matrix = encoding.matrix(columns, array)
        offsets, weights = (
            encoding.offset(columns, family, exposure, offset),
            read_weights(columns, sample_weight),
        )
        used = slice(None) if weights.all() else weights > 0
        options = Options(
            intercept=intercept,
            learn_link=bool(self.learn_link),
            estimate_family=family.name in ("tweedie", "negative_binomial")
            and self.power is self.nb_alpha is None,
            errors=Errors(bool(self.robust), read_clusters(columns, clusters, used)),
            max_iter=check_count("max_iter", self.max_iter),
        )
        with threads(1):
            problem = Problem(family, outcome[used], weights[used], offsets[used])
            predictor, result = fit_model(problem, matrix[used], encoding.design.names, options)
            eta = predictor.eta(matrix, offsets)
        rows = TrainingRows(predictor.family, outcome.copy(), weights.copy(), eta, predictor.mean(eta))
        return self._adopt(encoding, predictor, result, rows)

    def _adopt(
        self, encoding: Encoding, predictor: Predictor, result: Result, rows: TrainingRows | None
    ) -> Self:
        self._encoding, self._predictor, self.result_, self._rows = encoding, predictor, result, rows
        describe_features(self, encoding)
        known = np.nan_to_num(result.coefficients)
        has_intercept = len(known) > len(predictor.direction)
        self.intercept_, self.coef_ = float(known[0]) if has_intercept else 0.0, known[has_intercept:]
        self.link_kept_, self.n_iter_ = result.link_kept, result.n_iter
        return self

    def _read(self, X: Any, exposure: Any, offset: Any) -> tuple[Floats, Floats]:
        check_is_fitted(self)
        columns, matrix = self._encoding.open(X)
        return matrix, self._encoding.offset(columns, self._predictor.family, exposure, offset)

    def predict(self, X: Any, exposure: Any = None, *, offset: Any = None) -> Floats:
        """The mean outcome. With no exposure, given here or by column name in `fit`, it is per unit."""
        matrix, offsets = self._read(X, exposure, offset)
        return self._predictor.mean(self._predictor.eta(matrix, offsets))

    def predict_interval(
        self, X: Any, exposure: Any = None, *, offset: Any = None, level: float = 0.95
    ) -> pd.DataFrame:
        """A row a prediction: mean, std_error, ci_low, ci_high (for the mean), link, link_std_error."""
        matrix, offsets = self._read(X, exposure, offset)
        predictor, family = self._predictor, self._predictor.family
        eta, error = predictor.eta(matrix, offsets), predictor.eta_error(matrix)
        mean, ends = predictor.mean(eta), eta + np.outer([-1, 1], self.result_.critical_value(level) * error)
        with np.errstate(divide="ignore"):
            ends = family.link.inverse(np.maximum(ends, 0) if family.link.positive else ends)
        low, high = np.sort(np.clip(ends, *family.mean_range), axis=0)
        spread = np.abs(family.link.derivative(eta, mean)) * error
        table = {"mean": mean, "std_error": spread, "ci_low": low, "ci_high": high}
        index = X.index if isinstance(X, pd.DataFrame) else None
        return pd.DataFrame({**table, "link": eta, "link_std_error": error}, index=index)

    def _scored_rows(self, X: Any, y: Any, exposure: Any, sample_weight: Any, offset: Any) -> TrainingRows:
        check_is_fitted(self)
        (columns, matrix), family = self._encoding.open(X), self._predictor.family
        eta = self._predictor.eta(matrix, self._encoding.offset(columns, family, exposure, offset))
        outcome, weights = self._encoding.outcome(columns, y, family), read_weights(columns, sample_weight)
        return TrainingRows(family, outcome, weights, eta, self._predictor.mean(eta))

    def mean_deviance(
        self, X: Any, y: Any = None, sample_weight: Any = None, *, exposure: Any = None, offset: Any = None
    ) -> float:
        rows = self._scored_rows(X, y, exposure, sample_weight, offset)
        return float(np.average(rows.family.unit_deviance(rows.y, rows.mean), weights=rows.weights))

    def score(
        self, X: Any, y: Any = None, sample_weight: Any = None, *, exposure: Any = None, offset: Any = None
    ) -> float:
        """The share of deviance explained, against one mean for all rows. For gaussian this is R²."""
        rows = self._scored_rows(X, y, exposure, sample_weight, offset)
        flat = np.full(len(rows.y), np.average(rows.y, weights=rows.weights))
        deviance, null = (
            rows.weights @ rows.family.unit_deviance(rows.y, mean) for mean in (rows.mean, flat)
        )
        return float(1 - deviance / null)

    def summary(self, level: float = 0.95) -> Summary:
        check_is_fitted(self)
        event = self._encoding.outcome_levels[1:]
        return Summary("".join(f"{'Event':<17}{label}\n" for label in event) + self.result_.summary(level))

    @property
    def params(self) -> pd.Series:
        return self.result_.table()["estimate"]

    @property
    def bse(self) -> pd.Series:
        return self.result_.table()["std_error"]

    @property
    def pvalues(self) -> pd.Series:
        return self.result_.table()["p_value"]

    @property
    def df_resid(self) -> float:
        return self.result_.df_residual

    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        return self.result_.table(1 - alpha)[["ci_low", "ci_high"]]

    def cov_params(self) -> pd.DataFrame:
        return pd.DataFrame(self.result_.covariance, self.result_.names, self.result_.names)

    @property
    def training_rows(self) -> TrainingRows:
        """The arrays y, weights, eta and mean of the rows that were fitted."""
        check_is_fitted(self)
        if self._rows is None:
            raise InputError("A saved model holds no data rows, so it has no residuals or calibration.")
        return self._rows

    def residuals(self, kind: str = "deviance") -> Floats:
        """Of the training rows: deviance, pearson, working or response."""
        return self.training_rows.residuals(kind)

    def link_curve(self, n_points: int = 200) -> pd.DataFrame:
        """The mean over the training range of `linear_predictor`, with the `learned` and the `usual` link."""
        check_is_fitted(self)
        curve, inverse = self._predictor.curve, self._predictor.family.link.inverse
        z = np.linspace(curve.low, curve.high, check_count("n_points", n_points, least=2))
        line = curve.line(z)
        usual = inverse(np.where(line > 0, line, np.nan) if self._predictor.family.link.positive else line)
        return pd.DataFrame({"linear_predictor": line, "learned": inverse(curve.values(z)), "usual": usual})

    def plot(self, kind: str | None = None) -> "Figure":
        """The "link", "residuals" or "calibration" plot, or all three."""
        if kind not in (None, *plots.PANELS):
            raise unknown("plot", kind, plots.PANELS)
        return plots.figure(self, [kind] if kind else list(plots.PANELS))

    def to_strawberryfields(self, X: Any) -> list[Any]:
        """One Strawberry Fields program a row. Its mode's ⟨x⟩ and ⟨p⟩ give the prediction."""
        check_is_fitted(self)
        return strawberry.kerr_programs(*self._predictor.displacements(self._encoding.open(X)[1]))

    def predict_fock(self, X: Any, exposure: Any = None, *, offset: Any = None, cutoff: int = 60) -> Floats:
        """Predict by running each row's program on Strawberry Fields' Fock backend."""
        matrix, offsets = self._read(X, exposure, offset)
        readout = strawberry.run(strawberry.kerr_programs(*self._predictor.displacements(matrix)), cutoff)
        return self._predictor.mean(self._predictor.eta(matrix, offsets, readout))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a file for `qstat.load`. It holds no data rows."""
        check_is_fitted(self)
        fitted = {"predictor": asdict(self._predictor), "result": asdict(self.result_)}
        state = {
            "model": "default",
            "options": self.get_params(),
            "encoding": self._encoding.state(),
            **fitted,
        }
        archive.save(path, "qglm", state)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = self.family != "gaussian"
        return tags


def restore(state: dict[str, Any]) -> QGLM | PaperQGLM:
    """The model that `save` wrote."""
    if state["model"] == "paper":
        return PaperQGLM.from_state(state)
    parts = state["predictor"]
    predictor = Predictor(**{**parts, "family": Family(**parts["family"]), "curve": Curve(**parts["curve"])})
    encoding = Encoding.from_state(state["encoding"])
    return QGLM(**state["options"])._adopt(encoding, predictor, Result(**state["result"]), None)
