"""The metrics of a comparison, in the order in which they are shown."""

from typing import NamedTuple

FAILED = "failed"  # Stands for the metric in the row of a run that failed.


class Metric(NamedTuple):
    heading: str  # Short, for a column.
    title: str
    meaning: str
    higher_is_better: bool = False


METRICS = {
    "rmse": Metric(
        "Number error",
        "Error in hidden numbers",
        "Root mean squared error of the hidden numbers, in column SDs.",
    ),
    "wrong_categories": Metric(
        "Category error", "Wrong categories", "The share of hidden categories filled with another level."
    ),
    "energy_distance": Metric(
        "Distribution",
        "Distribution distance",
        "Energy distance between true and filled rows. Methods that draw observed values tend to do "
        "better here, and worse on cell error.",
    ),
    "interval_score": Metric(
        "Interval score",
        "Score of 90% intervals",
        "For methods that give intervals: their width, plus 20 times any distance by which a hidden number lies "
        "outside, in column SDs. Mean fill stands for each column's own quantiles.",
    ),
    "coverage_gap": Metric(
        "Coverage gap",
        "Coverage gap of 90% intervals",
        "How far the share of hidden numbers inside their intervals is from 0.9, above or below.",
    ),
    "auc": Metric(
        "AUC", "Downstream AUC", "Held-out AUC of XGBoost, at its defaults, on the filled table.", True
    ),
    "r2": Metric(
        "R²", "Downstream R²", "Held-out R² of XGBoost, at its defaults, on the filled table.", True
    ),
    "variation": Metric(
        "Variation",
        "Run-to-run variation",
        "The SD of a filled number between two seeds on the same hidden cells, in column SDs. "
        "In a table without numbers, the share of fills that changed.",
    ),
    "deviance": Metric(
        "Deviance",
        "Mean deviance",
        "On the held-out rows. A prediction of 0 or less counts as 1% of the mean outcome.",
    ),
    "mse": Metric("MSE", "Mean squared error", "On the held-out rows."),
    "mae": Metric("MAE", "Mean absolute error", "On the held-out rows."),
    "time": Metric("Seconds", "Seconds", "The method's own time for one fit and its fills or predictions."),
}
