"""What a fit reports: coefficients, tests, residuals and the printed summary."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats

from qstat.arrays import Floats
from qstat.errors import InputError, unknown
from qstat.glm.families import Family

_RESIDUALS = ("deviance", "pearson", "working", "response")


class Summary(str):
    """Text that shows as itself at a prompt or in a notebook."""

    def __repr__(self) -> str:
        return str(self)


@dataclass(frozen=True, repr=False)
class Result:
    """Plain numbers and arrays. A collinear column has NaN for its coefficient and covariances."""

    names: list[str]
    coefficients: Floats
    covariance: Floats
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

    @property
    def df_tests(self) -> float:
        """The degrees of freedom of Student's t in tests and intervals; infinite for the normal."""
        if self.n_clusters:
            return self.n_clusters - 1
        return self.df_residual if self.dispersion_estimated else np.inf

    def critical_value(self, level: float) -> float:
        if not 0 < level < 1:
            raise InputError(f"level must lie between 0 and 1, such as 0.95, not {level!r}.")
        return float(stats.t.isf((1 - level) / 2, self.df_tests))

    def table(self, level: float = 0.95) -> pd.DataFrame:
        """A row a term: estimate, std_error, statistic, p_value, ci_low, ci_high."""
        with np.errstate(divide="ignore", invalid="ignore"):
            errors = np.sqrt(np.diag(self.covariance))
            statistics = self.coefficients / errors
        margin = self.critical_value(level) * errors
        columns = {
            "estimate": self.coefficients,
            "std_error": errors,
            "statistic": statistics,
            "p_value": 2 * stats.t.sf(np.abs(statistics), self.df_tests),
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
        facts = {
            "Family": family,
            "Link": self.link,
            "Learned link": f"{'kept' if self.link_kept else 'not kept'}: {self.link_note}",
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
        lines += ["", table.to_string(float_format="{:.5g}".format, formatters=formats, col_space=10)]
        if self.link_kept:
            lines += [
                "",
                f"Estimates give the {self.link}-scale straight line nearest to the learned link.",
            ]
        if collinear := table.index[table["estimate"].isna()].tolist():
            lines += ["", f"Collinear, so left out: {', '.join(collinear)}"]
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
