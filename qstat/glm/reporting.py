"""What a fitted QGLM says about itself: coefficients, tests, a tariff, residuals and plots."""

from typing import Any

import numpy as np
import pandas as pd

from qstat.arrays import Floats
from qstat.errors import InputError, check_count
from qstat.glm.fitting import Training
from qstat.glm.plots import draw_calibration, draw_link, draw_residuals, panels
from qstat.glm.predicting import Predicting
from qstat.glm.result import Summary, TrainingRows
from qstat.glm.tariff import relativities
from qstat.glm.term_tests import compare_nested, drop_each
from qstat.kernels import threads

_PLOTS = ("link", "residuals", "calibration")


class Reporting(Predicting):
    """The methods of QGLM that describe the fit."""

    _rows: TrainingRows | None
    _training: Training | None
    max_iter: int

    def summary(self, level: float = 0.95) -> Summary:
        """The coefficients with their tests, the deviance, and whether the link was learned.

        Parameters
        ----------
        level : float, default 0.95
            The confidence level.

        Returns
        -------
        str

        Examples
        --------
        >>> import qstat
        >>> policies = qstat.datasets.policies()
        >>> model = qstat.QGLM.from_formula("claims ~ age + area", policies, exposure="years")
        >>> print(model.summary().splitlines()[0])
        Family           poisson
        """
        fitted = self._parts()
        event = "".join(f"{'Event':<17}{label}\n" for label in fitted.encoding.outcome_levels[1:])
        return Summary(event + fitted.result.summary(level))

    def _by_term(self, values: Floats, name: str) -> pd.Series:
        return pd.Series(values, pd.Index(self._fitted.result.names, name="term"), name=name, copy=True)

    @property
    def params(self) -> pd.Series:
        """The coefficients, on the link's scale.

        Returns
        -------
        Series
            By name. A collinear column has NaN.

        Examples
        --------
        >>> import qstat
        >>> policies = qstat.datasets.policies()
        >>> model = qstat.QGLM.from_formula("claims ~ age + area", policies, exposure="years")
        >>> model.params.index.tolist()
        ['Intercept', 'age', 'area[T.rural]', 'area[T.town]']
        """
        return self._by_term(self._parts().result.coefficients, "estimate")

    @property
    def bse(self) -> pd.Series:
        """The coefficients' standard errors.

        Returns
        -------
        Series

        Examples
        --------
        >>> import qstat
        >>> policies = qstat.datasets.policies()
        >>> model = qstat.QGLM.from_formula("claims ~ age + area", policies, exposure="years")
        >>> bool(model.bse["age"] < 0.01)
        True
        """
        return self._by_term(self._parts().result.std_errors, "std_error")

    @property
    def pvalues(self) -> pd.Series:
        """Two-sided p-values for each coefficient's being 0.

        Returns
        -------
        Series

        Examples
        --------
        >>> import qstat
        >>> policies = qstat.datasets.policies()
        >>> model = qstat.QGLM.from_formula("claims ~ age + area", policies, exposure="years")
        >>> bool(model.pvalues["age"] < 0.001)
        True
        """
        return self._parts().result.table()["p_value"]

    @property
    def df_resid(self) -> float:
        """The residual degrees of freedom.

        Returns
        -------
        float
            Rows less parameters. A penalty or a learned link counts its effective number.

        Examples
        --------
        >>> import qstat
        >>> policies = qstat.datasets.policies()
        >>> model = qstat.QGLM.from_formula("claims ~ age + area", policies, exposure="years")
        >>> model.df_resid
        4996
        """
        return self._parts().result.df_residual

    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """Wald intervals for the coefficients.

        Parameters
        ----------
        alpha : float, default 0.05
            One less the confidence level.

        Returns
        -------
        DataFrame
            `ci_low` and `ci_high`.

        Examples
        --------
        >>> import qstat
        >>> policies = qstat.datasets.policies()
        >>> model = qstat.QGLM.from_formula("claims ~ age + area", policies, exposure="years")
        >>> bool(model.conf_int().loc["age", "ci_high"] < 0)
        True
        """
        return self._parts().result.table(1 - alpha)[["ci_low", "ci_high"]]

    def cov_params(self) -> pd.DataFrame:
        """The coefficients' covariance matrix, for up to 5,000 of them.

        Returns
        -------
        DataFrame

        Examples
        --------
        >>> import qstat
        >>> policies = qstat.datasets.policies()
        >>> model = qstat.QGLM.from_formula("claims ~ age + area", policies, exposure="years")
        >>> model.cov_params().shape
        (4, 4)
        """
        result = self._parts().result
        return pd.DataFrame(result.covariance, result.names, result.names)

    def relativities(self, level: float = 0.95) -> pd.DataFrame:
        """The fit as a tariff: a base rate, and each level's ratio to the level with most exposure.

        A row's rate is the base rate times its levels' relativities, times each number's relativity to the
        power of that number. Under the logit link these are odds. A learned link has no such ratios.

        Parameters
        ----------
        level : float, default 0.95
            The confidence level.

        Returns
        -------
        DataFrame
            `term`, `level`, `exposure` (times any weights), `relativity`, `ci_low` and `ci_high`.

        Examples
        --------
        >>> import qstat
        >>> policies = qstat.datasets.policies()
        >>> model = qstat.QGLM.from_formula("claims ~ age + area", policies, exposure="years")
        >>> model.relativities().query("relativity == 1")["level"].tolist()
        ['town']
        """
        return relativities(self._parts(), level)

    def drop1(self) -> pd.DataFrame:
        """Test each term that is in no interaction against the model without it.

        The test is of the rise in deviance: chi-squared, or F where the dispersion is estimated. With a
        learned link or robust errors it is Wald's.

        Returns
        -------
        DataFrame
            A row a term: `df`, the `deviance` without it, `statistic`, `p_value`, and the kind of `test`.

        Examples
        --------
        >>> import qstat
        >>> policies = qstat.datasets.policies()
        >>> model = qstat.QGLM.from_formula("claims ~ age + area", policies, exposure="years")
        >>> model.drop1()["df"].to_dict()
        {'age': 1, 'area': 2}
        """
        with threads(1):
            return drop_each(self._parts(), self._training, self.max_iter)

    @property
    def training_rows(self) -> TrainingRows:
        """The rows that were fitted. A saved model does not hold them.

        Returns
        -------
        TrainingRows
            The arrays `y`, `weights`, `eta` and `mean`.

        Examples
        --------
        >>> import qstat
        >>> policies = qstat.datasets.policies()
        >>> model = qstat.QGLM.from_formula("claims ~ age + area", policies, exposure="years")
        >>> model.training_rows.mean.shape
        (5000,)
        """
        self._parts()
        if self._rows is None:
            raise InputError("A saved model holds no data rows, so it has no residuals or calibration.")
        return self._rows

    def residuals(self, kind: str = "deviance") -> Floats:
        """The residuals of the rows that were fitted.

        Parameters
        ----------
        kind : {"deviance", "pearson", "working", "response"}, default "deviance"

        Returns
        -------
        ndarray

        Examples
        --------
        >>> import qstat
        >>> policies = qstat.datasets.policies()
        >>> model = qstat.QGLM.from_formula("claims ~ age + area", policies, exposure="years")
        >>> round(float((model.residuals() ** 2).sum() / model.result_.deviance), 6)
        1.0
        """
        return self.training_rows.residuals(kind)

    def link_curve(self, n_points: int = 200) -> pd.DataFrame:
        """The mean over the training range of the linear predictor, before any exposure or offset.

        Parameters
        ----------
        n_points : int, default 200

        Returns
        -------
        DataFrame
            `linear_predictor`, and the mean under the `learned` and the `usual` link.

        Examples
        --------
        >>> import qstat
        >>> policies = qstat.datasets.policies()
        >>> model = qstat.QGLM.from_formula("claims ~ age + area", policies, exposure="years")
        >>> model.link_curve(5).shape
        (5, 3)
        """
        curve, link = self._parts().predictor.curve, self._fitted.predictor.family.link
        z = np.linspace(curve.low, curve.high, check_count("n_points", n_points, least=2))
        line = curve.line(z)
        usual = link.inverse(np.where(line > 0, line, np.nan) if link.positive else line)
        return pd.DataFrame(
            {"linear_predictor": line, "learned": link.inverse(curve.values(z)), "usual": usual}
        )

    def plot(self, kind: str | None = None) -> Any:
        """Draw the link, the residuals and the calibration of the rows that were fitted.

        Parameters
        ----------
        kind : {"link", "residuals", "calibration"}, optional
            One panel only.

        Returns
        -------
        matplotlib.figure.Figure

        Examples
        --------
        >>> import qstat
        >>> policies = qstat.datasets.policies()
        >>> model = qstat.QGLM.from_formula("claims ~ age + area", policies, exposure="years")
        >>> len(model.plot("link").axes)
        1
        """
        figure, row = panels(kind, _PLOTS)
        for name, axes in row.items():
            if name == "link":
                draw_link(axes, self.link_curve(), self._fitted.result)
            else:
                (draw_residuals if name == "residuals" else draw_calibration)(axes, self.training_rows)
        return figure


def anova(*models: Reporting) -> pd.DataFrame:
    """Test nested QGLMs against each other, by their deviances.

    The test is chi-squared, or F where the dispersion is estimated. Where the fits estimate a Tweedie power
    or a negative binomial's alpha, it is of their likelihoods.

    Parameters
    ----------
    *models : QGLM
        Two or more fits to the same rows, without a learned link, a penalty or robust errors.

    Returns
    -------
    DataFrame
        A row a model, the smallest first: `df_residual` and `deviance`; and against the model above,
        `df`, `statistic`, `p_value` and the kind of `test`.

    Examples
    --------
    >>> import qstat
    >>> policies = qstat.datasets.policies()
    >>> model = qstat.QGLM.from_formula("claims ~ age + area", policies, exposure="years")
    >>> smaller = qstat.QGLM.from_formula("claims ~ age", policies, exposure="years")
    >>> bool(qstat.anova(smaller, model)["p_value"].iloc[-1] < 0.001)
    True
    """
    if len(models) < 2 or not all(isinstance(model, Reporting) for model in models):
        raise InputError("anova compares two or more fitted QGLMs. For the terms of one, use its drop1().")
    ordered = sorted(models, key=lambda model: -model.df_resid)
    with threads(1):
        return compare_nested(
            [model._fitted.result for model in ordered], [model._training for model in ordered]
        )
