"""QGLM: a generalised linear model whose link a Kerr gate may bend."""

import os
from io import BytesIO
from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn.utils import ClassifierTags

from qstat.errors import InputError, check_count
from qstat.glm.families import Family, is_binomial
from qstat.glm.fitted import Fitted
from qstat.glm.fitting import Options, Training, fit_model
from qstat.glm.inference import Errors
from qstat.glm.inputs import Encoding, describe_features, open_table, read_clusters
from qstat.glm.paper import PaperQGLM
from qstat.glm.reporting import Reporting
from qstat.glm.result import TrainingRows
from qstat.glm.saving import read_model, save_model
from qstat.glm.support import Support
from qstat.kernels import threads
from qstat.wording import literal


class QGLM(Reporting):
    """A GLM that learns a monotone link, and is the plain GLM unless the data support one.

    Parameters
    ----------
    family : str, default "poisson"
        gaussian, poisson, quasipoisson, negative_binomial, gamma, inverse_gaussian, binomial, quasibinomial
        or tweedie.
    link : str, optional
        The link to start from. By default identity for gaussian, logit for binomial, and otherwise log.
    learn_link : bool, default True
        False gives the plain GLM.
    penalty : float or "auto", optional
        Shrinks the levels of categories toward the base rate, rare levels most, and gives a new level that
        rate. "auto" estimates each term's penalty. A number is glum's `alpha` for a ridge on every level.
        Numbers are not shrunk, and no link is learned.
    power : float, optional
        Tweedie's variance power. By default it is estimated.
    nb_alpha : float, optional
        The negative binomial's variance is mean + nb_alpha·mean². By default it is estimated.
    fit_intercept : bool, default True
        False leaves the intercept out, and so learns no link.
    robust : bool, default False
        Sandwich standard errors. Giving `clusters` to `fit` makes them cluster-robust.
    formula : str, optional
        Such as "claims ~ age + C(area)". `fit` then takes one table, and no y.
    max_iter : int, default 100
        The most steps for the plain GLM.

    Attributes
    ----------
    result_ : Result
        Every statistic, as a plain number or array.
    intercept_, coef_ : float, ndarray
        The coefficients, with 0 for a collinear column.
    link_kept_ : bool
        Whether a learned link is in use.
    n_iter_ : int
        The steps that the plain GLM took.
    classes_ : ndarray
        For the binomial family, the outcome's two values, sorted.

    Examples
    --------
    >>> import qstat
    >>> policies = qstat.datasets.policies()
    >>> model = qstat.QGLM("poisson", penalty="auto", formula="claims ~ age + area + district")
    >>> list(model.fit(policies, exposure="years").result_.penalties)
    ['area', 'district']
    """

    def __init__(
        self,
        family: str = "poisson",
        *,
        link: str | None = None,
        learn_link: bool = True,
        penalty: float | str | None = None,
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
        self.penalty = penalty
        self.power = power
        self.nb_alpha = nb_alpha
        self.fit_intercept = fit_intercept
        self.robust = robust
        self.formula = formula
        self.max_iter = max_iter

    @staticmethod
    def paper(**options: Any) -> PaperQGLM:
        """The paper's circuit and recipe.

        Parameters
        ----------
        **options
            Those of `PaperQGLM`.

        Returns
        -------
        PaperQGLM
            Not yet fitted.

        Examples
        --------
        >>> import qstat
        >>> qstat.QGLM.paper(gate="cubic")
        PaperQGLM(gate='cubic')
        """
        return PaperQGLM(**options)

    @classmethod
    def from_formula(cls, formula: str, data: Any, family: str = "poisson", **options: Any) -> Self:
        """Fit a model to the columns that a formula names.

        Parameters
        ----------
        formula : str
            Such as "claims ~ age + C(area)". It is never run as Python.
        data : DataFrame
        family : str, default "poisson"
        **options
            Those of the constructor and of `fit`.

        Returns
        -------
        QGLM
            Fitted.

        Examples
        --------
        >>> import qstat
        >>> policies = qstat.datasets.policies()
        >>> model = qstat.QGLM.from_formula("claims ~ age + area", policies, exposure="years")
        >>> model.link_kept_
        False
        """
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
        """Fit the model. Each argument after X is one value a row, or the name of a column of X.

        Parameters
        ----------
        X : DataFrame or array
            Text and categorical columns become categories.
        y : array or str, optional
            The outcome, unless there is a formula. A Series must have the index of X.
        exposure : array or str, optional
            Time at risk, which multiplies the mean and the variance. It needs the log link.
        sample_weight : array or str, optional
            Divides a row's variance. For proportions, the number of trials.
        offset : array or str, optional
            Is added on the link's scale, and leaves the weights as they are.
        clusters : array or str, optional
            Gives cluster-robust standard errors.

        Returns
        -------
        self

        Examples
        --------
        >>> import qstat
        >>> policies = qstat.datasets.policies()
        >>> model = qstat.QGLM().fit(policies[["age", "years"]], policies["claims"], exposure="years")
        >>> model.coef_.shape
        (1,)
        """
        family, penalty = (
            Family.named(self.family, self.link, self.power, self.nb_alpha),
            _checked(self.penalty),
        )
        columns, array = open_table(X, least_rows=2)
        arguments = {
            "y": y,
            "exposure": exposure,
            "offset": offset,
            "weight": sample_weight,
            "clusters": clusters,
        }
        encoding, intercept = Encoding.learn(
            columns, self.formula, bool(self.fit_intercept), arguments, bool(penalty)
        )
        rows = encoding.problem(columns, family, y, exposure, sample_weight, offset, learn=True)
        matrix, used = encoding.matrix(columns, array), rows.weights > 0
        options = Options(
            intercept=intercept,
            learn_link=bool(self.learn_link),
            estimate_family=family.name in ("tweedie", "negative_binomial")
            and self.power is self.nb_alpha is None,
            errors=Errors(bool(self.robust), read_clusters(columns, clusters, used)),
            max_iter=check_count("max_iter", self.max_iter),
            penalty=penalty,
        )
        with threads(1):
            problem, fitted_matrix = (rows, matrix) if used.all() else (rows.rows(used), matrix.rows(used))
            predictor, result, training = fit_model(problem, fitted_matrix, encoding.design, options)
            support = Support.of(encoding.design, fitted_matrix, problem)
            eta = training.point.eta if used.all() else predictor.eta(matrix, rows.offset)
        weights = rows.under(predictor.family).weights
        seen = TrainingRows(predictor.family, rows.y, weights, eta, predictor.mean(eta))
        return self._adopt(Fitted(encoding, predictor, result, support), seen, training)

    def _adopt(
        self, fitted: Fitted, rows: TrainingRows | None = None, training: Training | None = None
    ) -> Self:
        self._fitted, self._rows, self._training, self.result_ = fitted, rows, training, fitted.result
        describe_features(self, fitted.encoding)
        known, first = np.nan_to_num(fitted.result.coefficients), int(fitted.has_intercept)
        self.intercept_, self.coef_ = float(known[0]) if first else 0.0, known[first:]
        self.link_kept_, self.n_iter_ = fitted.result.link_kept, fitted.result.n_iter
        self.__dict__.pop("classes_", None)
        if fitted.predictor.family.proportions:
            self.classes_ = np.sort(fitted.encoding.outcome_levels or [0, 1])
        return self

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a file for `qstat.load`. It holds no data rows.

        Of a level with fewer than three rows, it keeps the label, coefficient and variance. That level's
        exposure and covariances would give its rows away, and are left out.

        Parameters
        ----------
        path : str or Path

        Examples
        --------
        >>> import qstat
        >>> policies = qstat.datasets.policies()
        >>> model = qstat.QGLM.from_formula("claims ~ age + area", policies, exposure="years")
        >>> import tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     model.save(f"{folder}/claims.qstat")
        ...     qstat.load(f"{folder}/claims.qstat").params.equals(model.params)
        True
        """
        save_model(path, self.get_params(), self._parts().without_rows())

    def __getstate__(self) -> dict[str, Any]:
        """A pickle leaves out the rows' predictors."""
        return {
            name: None if name == "_training" else value for name, value in super().__getstate__().items()
        }

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = self.family != "gaussian"
        if is_binomial(self.family):  # Scorers ask only a classifier for probabilities.
            tags.estimator_type, tags.regressor_tags = "classifier", None
            tags.classifier_tags = ClassifierTags(multi_class=False)
        return tags


def _checked(penalty: Any) -> float | str | None:
    if penalty is None or (isinstance(penalty, str) and penalty == "auto"):
        return penalty
    if isinstance(penalty, bool) or not (isinstance(penalty, Real) and 0 <= float(penalty) < np.inf):
        raise InputError(f"penalty must be 'auto' or a number of 0 or more, not {literal(penalty)}.")
    return float(penalty) or None


def save_whole(model: QGLM, file: BytesIO) -> None:
    """With the covariances of thin levels too, for an R object, which holds the rows in any case."""
    save_model(file, model.get_params(), model._fitted)


def restore(state: dict[str, Any]) -> QGLM | PaperQGLM:
    """The model that `save` wrote."""
    options, fitted = read_model(state)
    if isinstance(fitted, Fitted):
        return QGLM(**options)._adopt(fitted)
    return PaperQGLM(**options)._adopt(fitted)
