import numpy as np
import pandas as pd
import pytest

import qstat
from qstat.datasets.clinic import clinic
from qstat.report.calibration import check_calibration
from qstat.report.histograms import bin_edges, spread_thin
from qstat.report.imputation import imputation_page, plot_fills


def test_the_page_escapes_names_and_shows_no_id():
    table = clinic(80).rename(columns={"bmi": "<b>$\\oops{$"})
    imputer = qstat.DPPMissForest()
    filled = imputer.fit_transform(table)
    html = imputation_page(imputer.model_, table, filled).html()
    assert "<b>" not in html
    assert "&lt;b&gt;" in html
    assert html.count("data:image/png") == 3
    assert not any(name in html for name in table["id"] + "<")
    assert "http:" not in html


def test_the_plot_of_fills_names_no_rare_level():
    table = pd.DataFrame({"diagnosis": ["Huntington", *["none", "asthma"] * 20, *[None] * 6]})
    figure = plot_fills(table, table.fillna("Huntington"))
    assert [label.get_text() for label in figure.axes[0].get_xticklabels()] == ["asthma", "none"]


def cohort(n):
    rng = np.random.default_rng(0)
    a, b, noise = rng.normal(size=(3, n))
    table = pd.DataFrame({"a": a, "b": a + 0.5 * b, "sum": 2 * a + 0.5 * b, "noise": noise})
    return table.mask(rng.random(table.shape) < 0.1)


@pytest.mark.parametrize("kind", [qstat.DPPMissForest, qstat.DPPMICE])
def test_the_page_leads_with_guesses_and_rules(kind):
    table, imputer = cohort(400), kind(random_state=0)
    filled = imputer.fit_transform(table)
    first = imputation_page(imputer.model_, table, filled).sections[0]
    assert first.title == "What needs attention"
    assert "next to nothing about 'noise'." in first.blocks[0][0]
    assert "derived" in first.blocks[2][0]


def test_the_check_finds_a_model_that_no_longer_fits():
    table = cohort(800).drop(columns="sum")
    model = qstat.DPPMissForest().fit(table).model_
    assert check_calibration(model, table, refit=True).covered[0.9].mean() == pytest.approx(0.9, abs=0.05)
    drifted = check_calibration(model, table.assign(noise=table["noise"] + 2), refit=False)
    assert "'noise'" in drifted.doubts[0]


def test_tails_make_no_spike_and_show_no_value():
    values = np.append(np.random.default_rng(0).lognormal(size=2000), [987.0, *[np.nan] * 30])
    axes = plot_fills(
        pd.DataFrame({"crp": values}), pd.DataFrame({"crp": np.nan_to_num(values, nan=1.0)})
    ).axes[0]
    heights = axes.patches[0].get_data().values
    assert heights[-1] < heights[len(heights) // 2]
    assert "higher" in [label.get_text() for label in axes.get_xticklabels()]
    assert axes.get_xlim()[1] < 20


@pytest.mark.parametrize("step", [0.1, 1, 2, 5])
def test_each_bin_spans_as_many_recordable_values(step):
    grid = step * np.arange(40, 77)
    counts = np.histogram(grid, bin_edges(grid.repeat(20)))[0]
    assert len(set(counts[1:-1])) == 1


def test_no_bar_stands_for_one_patient():
    assert spread_thin(np.array([1, 0, 5, 20, 4, 1])).tolist() == [2, 2, 2, 20, 2.5, 2.5]
