import shutil

import pytest
from sklearn.linear_model import Ridge

from qstat import compare_imputers, compare_regressors
from qstat.compare.encoding import MeanFill
from qstat.report.page import figures
from tests.compare.tables import patients

MARKUP = "<img src=x onerror=document.title=1>"


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api", reason="needs playwright")
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs Chromium on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium)


@pytest.fixture(scope="module", params=["imputers", "regressors"])
def written(request, tmp_path_factory):
    table = patients().rename(columns={"name": f"{MARKUP}{'long' * 30}"})

    def broken(table):
        raise ValueError(f"No luck\n{table.to_string()}")

    if request.param == "imputers":
        methods = {"knn": "KNNImputer", MARKUP: broken, "uniform control": MeanFill()}
        result = compare_imputers(table, "died", methods=methods, n_repeats=2, protocol="whole")
    else:
        result = compare_regressors(table, "visits", methods={MARKUP: Ridge()}, n_repeats=2)
    path = tmp_path_factory.mktemp("page") / "page.html"
    result.to_html(path)
    return result, path


@pytest.mark.parametrize("width", [1280, 375])
def test_the_page_in_a_browser(browser, written, width):
    result, path = written
    page, fetched = browser.new_page(viewport={"width": width, "height": 800}), []
    page.on("request", lambda request: fetched.append(request.url))
    page.goto(path.as_uri())
    assert [url for url in fetched if not url.startswith("data:")] == [path.as_uri()]
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * len(
        result.metrics
    )
    text = page.inner_text("body")
    assert result.finding in text and MARKUP in text and "scikit-learn" in text
    assert page.locator("table").first.locator("td:first-child").all_inner_texts() == result.methods
    assert "Patient-" not in text
    assert not any(str(int(count)) in text for count in patients()["platelets"])


def test_a_page_where_only_the_mean_model_ran_once(tmp_path):
    result = compare_regressors(patients(), "visits", methods={"bad": Ridge(alpha=-1)}, n_repeats=1)
    result.to_html(tmp_path / "page.html")
    assert "Only mean was scored" in (tmp_path / "page.html").read_text("utf-8")


def test_numbers_keep_three_figures():
    shown = [figures(value) for value in (0, 0.93, 69, 99.96, 999.7, -12345.6)]
    assert shown == ["0", "0.930", "69.0", "100", "1,000", "-12,346"]
