import pandas as pd

import qstat
from qstat.datasets.clinic import clinic
from qstat.report.imputation import imputation_page, plot_fills


def test_the_page_escapes_names_and_shows_no_id():
    table = clinic(80).rename(columns={"bmi": "<b>$\\oops{$"})
    imputer = qstat.DPPMissForest()
    filled = imputer.fit_transform(table)
    html = imputation_page(imputer.model_, table, filled).html()
    assert "<b>" not in html
    assert "&lt;b&gt;" in html
    assert html.count("data:image/png") == 2
    assert not any(name in html for name in table["id"] + "<")
    assert "http:" not in html


def test_the_plot_of_fills_names_no_rare_level():
    table = pd.DataFrame({"diagnosis": ["Huntington", *["none", "asthma"] * 20, *[None] * 6]})
    figure = plot_fills(table, table.fillna("Huntington"))
    assert [label.get_text() for label in figure.axes[0].get_xticklabels()] == ["asthma", "none"]
