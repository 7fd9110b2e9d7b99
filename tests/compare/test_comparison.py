from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from qstat.compare import Comparison


def comparison(scores, metric="rmse", overlap=0.0):
    rows = [
        (method, repeat, metric, value)
        for method, values in scores.items()
        for repeat, value in enumerate(values, start=1)
    ]
    return Comparison(
        "imputers", pd.DataFrame(rows, columns=["method", "repeat", "metric", "value"]), {}, {}, {}, overlap
    )


BASE = np.array([1.0, 2, 3, 4, 5])
SCORES = {
    "ours": BASE,
    "high": BASE + np.array([0.1, 0.12, 0.09, 0.11, 0.1]),
    "near": BASE + np.array([0.1, -0.1, 0.2, -0.1, 0]),
    "rounded": BASE + 1e-13,
    "low": BASE - 0.5,
}


def test_intervals_are_those_of_a_paired_t_test():
    row = comparison(SCORES).summary().set_index("method").loc["high"]
    expected = stats.ttest_rel(SCORES["high"], BASE).confidence_interval()
    assert (row["ci_low"], row["ci_high"]) == pytest.approx(expected)


def test_verdicts_follow_the_metrics_direction():
    assert list(comparison(SCORES).summary()["verdict"]) == ["reference", "worse", "tie", "tie", "better"]
    assert list(comparison(SCORES, "auc").summary()["verdict"]) == [
        "reference",
        "better",
        "tie",
        "tie",
        "worse",
    ]
    assert comparison(SCORES).summary("low")["verdict"][0] == "worse"
    assert comparison(SCORES).finding == (
        "On error in hidden numbers, ours loses to low (by 17%); it ties with near and rounded; "
        "it beats high (by 3.4%)."
    )


def test_overlapping_splits_widen_the_interval():
    plain, wide = (comparison(SCORES, "mse", overlap).summary().iloc[2] for overlap in (0, 0.6))
    assert wide["ci_high"] - wide["ci_low"] == pytest.approx(2 * (plain["ci_high"] - plain["ci_low"]))


def test_one_repeat_gives_no_verdict():
    result = comparison({"ours": [1.0], "theirs": [0.5]})
    assert list(result.summary()["verdict"]) == ["reference", ""]
    assert "theirs came lowest, but one repeat" in result.finding


def test_a_label_stays_text_in_a_spreadsheet_and_a_plot(tmp_path):
    result = comparison({r"=1+$\nosuch$": [1.0]})
    result.to_csv(tmp_path / "scores.csv")
    assert pd.read_csv(tmp_path / "scores.csv")["method"][0] == r"'=1+$\nosuch$"
    result.plot().savefig(tmp_path / "plot.png")


def test_the_finding_names_the_methods_that_failed():
    ran = comparison({"ours": BASE, "flaky": BASE[:3]})
    failed = comparison({"absent": [1] * 5, "flaky": [1] * 5}, "failed").table.drop([5, 6, 7])
    assert replace(ran, table=pd.concat([ran.table, failed])).finding == (
        "On error in hidden numbers, ours ties with flaky. flaky failed in 2 of 5 repeats; absent gave no result."
    )
