"""What a fit reports: coefficients, tests, residuals and the printed summary."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy import special

from qstat.arrays import Floats
from qstat.errors import InputError, unknown
from qstat.glm.covariance import Covariance
from qstat.glm.families import Family

_RESIDUALS = ("deviance", "pearson", "working", "response")
_LONGEST_SHOWN = 60


class Summary(str):
    """Text that shows as itself at a prompt or in a notebook."""

    def __repr__(self) -> str:
        return str(self)


@dataclass(frozen=True, repr=False)
class Result:
    """The statistics of a fitted QGLM, as plain numbers and arrays.

    Attributes
    ----------
    names, coefficients : list of str, ndarray
        A collinear column has NaN for its coefficient.
    covariance, std_errors : ndarray
        The full covariance matrix is built on request, for up to 5,000 coefficients.
    covariance_type : {"model", "robust", "cluster"}
    deviance, null_deviance, pearson_chi2, dispersion, log_likelihood, aic : float
    n_rows, df_residual, df_null, df_tests : float
        A penalty or a learned link counts its effective number of parameters.
    power, alpha : float or None
        Tweedie's power, and the negative binomial's alpha.
    link_kept, link_gain, link_note : bool, float, str
        Whether a learned link is in use, the evidence for it, and the reason in words.
    penalties : dict of str to float
        The penalty on each shrunk term.

    Examples
    --------
    >>> import qstat
    >>> result = qstat.QGLM.from_formula("claims ~ age", qstat.datasets.policies(), exposure="years").result_
    >>> result.n_rows, result.table().columns[:2].tolist()
    (5000, ['estimate', 'std_error'])
    """

    names: list[str]
    coefficients: Floats
    uncertainty: Covariance
    covariance_type: str
    n_clusters: int
    family: str
    link: str
    power: float | None
    alpha: float | None
    family_estimated: bool
    """Whether the power or alpha was estimated."""
    dispersion: float
    dispersion_estimated: bool
    n_rows: int
    df_residual: float
    df_null: int
    deviance: float
    null_deviance: float
    pearson_chi2: float
    log_likelihood: float
    aic: float
    link_kept: bool
    link_gain: float
    link_note: str
    n_iter: int
    penalties: dict[str, float] = field(default_factory=dict)

    @property
    def covariance(self) -> Floats:
        matrix, collinear = self.uncertainty.toarray(), np.isnan(self.coefficients)
        matrix[collinear] = matrix[:, collinear] = np.nan
        return matrix

    @property
    def std_errors(self) -> Floats:
        return np.where(np.isnan(self.coefficients), np.nan, np.sqrt(self.uncertainty.variances))

    @property
    def df_tests(self) -> float:
        """The degrees of freedom of Student's t in tests and intervals; infinite for the normal."""
        if self.n_clusters:
            return self.n_clusters - 1
        return self.df_residual if self.dispersion_estimated else np.inf

    def critical_value(self, level: float) -> float:
        if not 0 < level < 1:
            raise InputError(f"level must lie between 0 and 1, such as 0.95, not {level!r}.")
        return float(-special.stdtrit(self.df_tests, (1 - level) / 2))

    def table(self, level: float = 0.95) -> pd.DataFrame:
        """A row a term: estimate, std_error, statistic, p_value, ci_low, ci_high."""
        errors = self.std_errors
        with np.errstate(divide="ignore", invalid="ignore"):
            statistics = self.coefficients / errors
        margin = self.critical_value(level) * errors
        columns = {
            "estimate": self.coefficients,
            "std_error": errors,
            "statistic": statistics,
            "p_value": 2 * special.stdtr(self.df_tests, -np.abs(statistics)),
            "ci_low": self.coefficients - margin,
            "ci_high": self.coefficients + margin,
        }
        return pd.DataFrame(columns, index=pd.Index(self.names, name="term"))

    def summary(self, level: float = 0.95) -> Summary:
        family = self.family
        for name, value in (("power", self.power), ("alpha", self.alpha)):
            if value is not None:
                family += f", {name} {value:.4g} ({'estimated' if self.family_estimated else 'given'})"
        errors = {"model": "model-based", "robust": "robust (HC0)"}.get(
            self.covariance_type, f"cluster-robust, {self.n_clusters} clusters"
        )
        tests = "z tests" if self.df_tests == np.inf else f"t tests on {round(self.df_tests, 1):.10g} df"
        penalties = ", ".join(f"{term} {value:.3g}" for term, value in self.penalties.items())
        facts = {
            "Family": family,
            "Link": self.link,
            "Learned link": f"{'kept' if self.link_kept else 'not kept'}: {self.link_note}",
            **({"Penalty": penalties} if penalties else {}),
            "Rows": self.n_rows,
            "Deviance": f"{self.deviance:.7g} on {round(self.df_residual, 1):.10g} df",
            "Null deviance": f"{self.null_deviance:.7g} on {self.df_null} df",
            "Dispersion": self._dispersion_line(),
            "Log-likelihood": f"{self.log_likelihood:.7g} (AIC {self.aic:.7g})"
            if np.isfinite(self.log_likelihood)
            else "not available",
            "Standard errors": f"{errors}; {tests}; {100 * level:g}% intervals",
        }
        table = self.table(level).rename_axis(None)
        formats = {"statistic": "{:.2f}".format, "p_value": "{:.2g}".format}
        lines = [f"{label:<17}{fact}" for label, fact in facts.items()]
        terms = table.index.str.replace(r"\[.*?\]", "", regex=True)
        sizes = terms.value_counts(sort=False)
        long = sizes[sizes > _LONGEST_SHOWN]
        shown = table[~terms.isin(long.index)]
        lines += ["", shown.to_string(float_format="{:.5g}".format, formatters=formats, col_space=10)]
        lines += [f"{term}: {size:,} coefficients, too many to print" for term, size in long.items()]
        if self.link_kept:
            lines += [
                "",
                f"Estimates give the {self.link}-scale straight line nearest to the learned link.",
            ]
        if collinear := table.index[table["estimate"].isna()].tolist():
            lines += [
                "",
                f"Collinear, so left out: {', '.join(collinear[:_LONGEST_SHOWN])}"
                + ", …" * (len(collinear) > _LONGEST_SHOWN),
            ]
        return Summary("\n".join(lines))

    __repr__ = summary

    def _dispersion_line(self) -> str:
        if self.dispersion_estimated:
            return f"{self.dispersion:.5g} (estimated)"
        pearson = self.pearson_chi2 / self.df_residual if self.df_residual > 0 else np.nan
        advice = ""
        if self.family != "negative_binomial" and self.covariance_type == "model" and pearson > 1.5:
            advice = f", so these standard errors are too small: try quasi{self.family}"
        return f"1 (fixed); Pearson's estimate is {pearson:.3g}{advice}"


@dataclass(frozen=True)
class TrainingRows:
    """What residuals and plots need. A saved model leaves it out."""

    family: Family
    y: Floats
    weights: Floats
    eta: Floats
    mean: Floats

    def residuals(self, kind: str) -> Floats:
        if kind not in _RESIDUALS:
            raise unknown("kind of residual", kind, _RESIDUALS)
        raw = self.y - self.mean
        if kind == "deviance":
            deviances = self.weights * self.family.unit_deviance(self.y, self.mean)
            return np.sign(raw) * np.sqrt(np.maximum(deviances, 0))
        if kind == "pearson":
            return raw * np.sqrt(self.weights / self.family.variance(self.mean))
        return raw / self.family.link.derivative(self.eta, self.mean) if kind == "working" else raw
