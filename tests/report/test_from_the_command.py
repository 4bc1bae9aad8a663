"""What the command tells the page: files, columns, dates and weights."""

import numpy as np
import pandas as pd
import pytest

from streameval.cli import main
from tests.report.pages import captions, cards, picture_texts, table, undrawn, words  # noqa: F401
from tests.support import ROOT

quick = pytest.mark.usefixtures("undrawn")


@pytest.fixture
def page(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(0)
    columns = {name: random.random(200) for name in ("age", "income", "w")}
    days = pd.date_range("2025-03-01", periods=200, freq="h")
    pd.DataFrame(columns).assign(k=np.arange(200) % 3, at=days).to_csv("log.csv", index=False)

    def run(line, *files):
        command, *flags = line.split()
        assert main([command, *(files or ["log.csv"]), *flags, "--html", "page.html"]) == 0
        return (tmp_path / "page.html").read_text("utf-8")

    return run


@quick
def test_the_readmes_page_says_what_was_evaluated(page):
    columns = "--true malignant --pred predicted --score probability --by radius"
    file = str(ROOT / "examples" / "breast_cancer.csv")
    html = page(f"evaluate --task classification {columns}", file)
    assert words(html).startswith("Evaluation of breast_cancer.csv 569 rows")
    assert "Truth: malignant Prediction: predicted Score: probability Groups: radius" in words(html)
    assert {"ROC-AUC", "Matthews correlation"} < cards(html).keys()
    assert table(html, "radius")[0][""] == "small"


@quick
def test_a_weighted_regression_by_group_and_day_keeps_its_plots_and_says_what_it_lacks(page):
    splits = "--by k --time at --window 1d"
    html = page(f"evaluate --task regression --true age --pred income --weight w {splits}")
    assert {"Predicted against actual", "Residuals"} < set(captions(html))
    assert "Dates: 2025-03-01 00:00 to 2025-03-09 07:00 (UTC)" in words(html)
    assert "The rows are weighted by w" in html
    assert "No interval for MAE" in html


@quick
def test_compared_regressions_each_have_their_plots(page):
    html = page("compare --task regression --true age --pred old=income --pred new=w")
    assert captions(html).count("Residuals") == 2


def test_a_clusterings_axes_have_the_columns_names(page):
    html = page("evaluate --task clustering --pred k --features age,income")
    assert {"age", "income"} < set(picture_texts(html)[1])
