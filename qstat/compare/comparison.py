"""The result of a comparison: one tidy table, which everything else only renders."""

import os
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import stats

from qstat.atomic import atomic_path
from qstat.compare.metrics import FAILED, METRICS
from qstat.errors import unknown

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_COLUMNS = ["metric", "method", "repeats", "mean", "sd", "difference", "ci_low", "ci_high", "verdict", "note"]
# Differences below this share of the scores are rounding.
_ROUNDING = 1e-9


@dataclass(frozen=True, repr=False, eq=False)
class Comparison:
    """The scores of several methods on one table, from `compare_imputers` or `compare_regressors`.

    Attributes
    ----------
    kind : {"imputers", "regressors"}
    table : DataFrame
        The columns are method, repeat, metric and value. A run that failed has the metric "failed".
    notes : dict
        By method, why it failed or what else to know.
    settings, versions : dict
        How the comparison was run, and with which libraries.
    overlap : float
        Held-out rows over training rows, for repeats that resample the same rows.

    Examples
    --------
    >>> import qstat
    >>> comparison = qstat.compare_imputers(qstat.datasets.clinic(), methods=["detdpp-missforest"], n_repeats=2)
    >>> comparison.methods
    ['detdpp-missforest', 'uniform control', 'mean fill']
    """

    kind: str
    table: pd.DataFrame
    notes: dict[str, str]
    settings: dict[str, str]
    versions: dict[str, str]
    overlap: float = 0.0

    @property
    def methods(self) -> list[str]:
        return list(self.table["method"].unique())

    @property
    def metrics(self) -> list[str]:
        measured = set(self.table["metric"])
        return [metric for metric in METRICS if metric in measured]

    @property
    def reference(self) -> str:
        """The first method that ran."""
        ran = set(self.table.loc[self.table["metric"] != FAILED, "method"])
        return next((method for method in self.methods if method in ran), self.methods[0])

    def summary(self, reference: str | None = None) -> pd.DataFrame:
        """A row for each metric and method: the mean, and the paired difference from `reference`.

        Parameters
        ----------
        reference : str, optional
            A method's label. By default, the first method that ran.

        Returns
        -------
        DataFrame
            `verdict` is "better" or "worse" if the difference's 95% interval excludes zero, and otherwise "tie".
            It is empty with fewer than two repeats. A method that failed has a row with the reason as its note.
        """
        reference = self.reference if reference is None else reference
        if reference not in self.methods:
            raise unknown("method", reference, self.methods)
        rows = []
        for metric in [*self.metrics, FAILED]:
            scores = self.table[self.table["metric"] == metric]
            wide = scores.pivot(index="repeat", columns="method", values="value").reindex(
                columns=self.methods
            )
            for method, values in wide.dropna(axis=1, how="all").items():
                row = {"metric": metric, "method": method, "repeats": values.count(), "verdict": ""}
                if metric != FAILED:
                    row |= {"mean": values.mean(), "sd": values.std(), "verdict": "reference"}
                    if method != reference:
                        row |= self._paired(values, wide[reference], metric)
                rows.append(row | {"note": self.notes.get(method, "")})
        return pd.DataFrame(rows, columns=_COLUMNS)

    def _paired(self, values: pd.Series, reference: pd.Series, metric: str) -> dict[str, Any]:
        differences = (values - reference).dropna()
        count, mean = len(differences), differences.mean()
        if count < 2:
            return {"difference": mean, "verdict": ""}
        # Splits of one table share rows; Nadeau and Bengio's term widens the interval for that.
        overlap = 0 if metric == "time" else self.overlap
        margin = stats.t.ppf(0.975, count - 1) * differences.std() * np.sqrt(1 / count + overlap)
        verdict = "better" if (mean > 0) == METRICS[metric].higher_is_better else "worse"
        if abs(mean) <= margin + _ROUNDING * abs(values.mean()):
            verdict = "tie"
        return {"difference": mean, "ci_low": mean - margin, "ci_high": mean + margin, "verdict": verdict}

    @property
    def finding(self) -> str:
        """The result on the first metric in a sentence, and in another the methods that failed."""
        if not self.metrics:
            return "No method ran."
        summary = self.summary()
        ranking = self._ranking(summary[summary["metric"] == self.metrics[0]])
        failures, n_repeats = summary[summary["metric"] == FAILED], self.table["repeat"].nunique()
        clauses = [
            _listed(list(names))
            + (" gave no result" if count == n_repeats else f" failed in {count} of {n_repeats} repeats")
            for count, names in failures.groupby("repeats")["method"]
        ]
        return f"{ranking} {'; '.join(clauses)}." if clauses else ranking

    def _ranking(self, rows: pd.DataFrame) -> str:
        title = METRICS[self.metrics[0]].title.lower()
        verbs = {"better": "loses to", "tie": "ties with", "worse": "beats"}
        # A difference can be sure and yet too small to matter, so each comes with its size.
        shares = rows["difference"].abs() / np.fmax(rows["mean"], rows["mean"] - rows["difference"])
        sizes = shares.map(lambda share: f" (by {100 * share:.2g}%)" if share < 0.1 else f" (by {share:.0%})")
        labels = rows["method"] + sizes.where(rows["verdict"] != "tie", "")
        parts = [
            f"{verb} {_listed(names)}"
            for verdict, verb in verbs.items()
            if (names := list(labels[rows["verdict"] == verdict]))
        ]
        if parts:
            return f"On {title}, {self.reference} {'; it '.join(parts)}."
        best = _listed(list(rows.loc[rows["mean"] <= rows["mean"].min() * (1 + _ROUNDING), "method"]))
        if len(rows) == 1:
            return f"Only {best} was scored on {title}."
        return f"On {title}, {best} came lowest, but one repeat cannot tell a difference from chance."

    def plot(self, metric: str | None = None) -> "Figure":
        """Each method's repeats and mean, for one metric or with a panel for each.

        Parameters
        ----------
        metric : str, optional
            One of `metrics`.

        Returns
        -------
        matplotlib.figure.Figure
        """
        from qstat.compare.plots import plot_scores

        if metric is not None and metric not in self.metrics:
            raise unknown("metric", metric, self.metrics)
        return plot_scores(self.table, self.reference, self.metrics if metric is None else [metric])

    def to_html(self, path: str | os.PathLike[str]) -> None:
        """Write one self-contained page. It holds no row of the table.

        Parameters
        ----------
        path : str or path
        """
        from qstat.compare.page import comparison_page

        comparison_page(self).save(path)

    def to_csv(self, path: str | os.PathLike[str]) -> None:
        """Write `table` with each method's note.

        Parameters
        ----------
        path : str or path
        """
        table = self.table.assign(note=self.table["method"].map(self.notes))
        # A spreadsheet would run a label that starts like a formula.
        table["method"] = table["method"].str.replace(r"^(?=[=+\-@\t\r])", "'", regex=True)
        with atomic_path(path) as draft:
            table.to_csv(draft, index=False)

    def __repr__(self) -> str:
        means = self.table.pivot_table("value", "method", "metric").reindex(
            self.methods, columns=self.metrics
        )
        shown = means.rename_axis(index=None, columns=None).to_string(
            float_format="{:.4g}".format, na_rep="-"
        )
        notes = [f"{method}: {note}" for method, note in self.notes.items()]
        return "\n".join([self.finding, "", shown, "", *notes]).rstrip()


def _listed(names: list[str]) -> str:
    return names[0] if len(names) == 1 else f"{', '.join(names[:-1])} and {names[-1]}"
