import qstat
from qstat.datasets.clinic import clinic
from qstat.report.imputation import imputation_page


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
