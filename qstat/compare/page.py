"""A comparison as a page. It is built from the scores alone, so it can hold no patient's row."""

from typing import Any, Protocol

import pandas as pd

from qstat.compare.metrics import FAILED, METRICS
from qstat.report.page import Page, Section, figures


class Scored(Protocol):
    """What the page reads of a `Comparison`."""

    @property
    def kind(self) -> str: ...
    @property
    def notes(self) -> dict[str, str]: ...
    @property
    def settings(self) -> dict[str, str]: ...
    @property
    def versions(self) -> dict[str, str]: ...
    @property
    def methods(self) -> list[str]: ...
    @property
    def metrics(self) -> list[str]: ...
    @property
    def reference(self) -> str: ...
    @property
    def finding(self) -> str: ...
    def summary(self) -> pd.DataFrame: ...
    def plot(self, metric: str) -> Any: ...


def _overview(comparison: Scored, summary: pd.DataFrame) -> pd.DataFrame:
    means = summary.pivot(index="method", columns="metric", values="mean")
    means = means.reindex(comparison.methods, columns=comparison.metrics)
    return means.rename(columns=lambda metric: METRICS[metric].heading).rename_axis("Method")


def _details(rows: pd.DataFrame) -> pd.DataFrame:
    ends = zip(rows["ci_low"], rows["ci_high"], strict=True)
    columns = {
        "Method": rows["method"],
        "Mean": rows["mean"],
        "Verdict": rows["verdict"].mask(rows["verdict"] == "") if rows["ci_low"].notna().any() else None,
        "Difference": rows["difference"],
        "95% interval": [
            None if pd.isna(low) else f"{figures(low)} to {figures(high)}" for low, high in ends
        ],
        "SD": rows["sd"],
        "Repeats": rows["repeats"],
    }
    return pd.DataFrame(columns).dropna(axis=1, how="all")


def _listing(items: dict[str, str]) -> list[str]:
    return [f"{name}: {text}" for name, text in items.items()]


def comparison_page(comparison: Scored) -> Page:
    summary = comparison.summary()
    reading = (
        f"Below, each method is set against {comparison.reference} on the same repeats. A tie means that the "
        "95% interval of their difference includes zero. In the plots, dots are repeats and bars are means."
    )
    higher = [METRICS[metric].heading for metric in comparison.metrics if METRICS[metric].higher_is_better]
    direction = f"Lower is better, except for {higher[0]}." if higher else "Lower is better."
    if FAILED in set(summary["metric"]):
        direction += " Each mean is over the repeats in which that method ran."
    notes = [_listing(comparison.notes)] if comparison.notes else []
    sections = [Section("Mean scores", [direction, _overview(comparison, summary), *notes, reading])]
    for metric in comparison.metrics:
        details = _details(summary[summary["metric"] == metric])
        sections.append(
            Section(METRICS[metric].title, [METRICS[metric].meaning, comparison.plot(metric), details])
        )
    sections.append(Section("Settings", [_listing(comparison.settings)]))
    sections.append(Section("Versions", [", ".join(map(" ".join, comparison.versions.items()))]))
    return Page(f"{comparison.kind.capitalize()} side by side", comparison.finding, sections)
