"""The page's weak segments and worst rows."""

import pytest

import streameval as se
from tests.report.pages import findings, table, undrawn, words, written  # noqa: F401
from tests.sources.test_segments import BY, LOG, SCORES

pytestmark = pytest.mark.usefixtures("undrawn")


def test_worst_rows_of_a_regression(tmp_path):
    suite = se.Suite([se.MAE(), se.WorstRows(2)])
    page = written(suite.update([3, 5, 2], [2.5, 9, 2], id=["a", "<b>", "c"]), tmp_path)
    assert table(page, "id") == [
        {"": "<b>", "loss": "4.000", "truth": "5.000", "prediction": "9.000"},
        {"": "a", "loss": "0.5000", "truth": "3.000", "prediction": "2.500"},
    ]
    assert "largest absolute error" in words(page)
    assert "probability" not in words(page)


def test_a_true_classs_probability_is_not_called_the_prediction(tmp_path):
    worst = se.WorstRows(1, loss="log").update([0, 1], [0.97, 0.5], id=[7, 8])
    assert table(written(worst, tmp_path), "id") == [
        {"": "7", "loss": "3.507", "truth": "0", "probability of the truth": "0.03000"}
    ]


def test_a_search_names_its_metric_as_the_cards_do(tmp_path):
    found = se.weak_segments(LOG, se.ROCAUC(), by=BY, **SCORES)
    page = written(se.evaluate(LOG, se.ROCAUC(), **SCORES), tmp_path, segments=found)
    assert "country = fr" in findings(page)[0]
    assert "ROC-AUC" in table(page, "segment")[0]
    assert "rocauc" not in words(page)


def test_a_search_of_nothing_does_not_reassure(tmp_path):
    with pytest.warns(se.MetricWarning, match="set aside"):
        found = se.weak_segments(LOG.assign(age=1), se.ROCAUC(), by="age", **SCORES)
    page = written(se.evaluate(LOG, se.ROCAUC(), **SCORES), tmp_path, segments=found)
    assert "Nothing could be searched in 12,000 rows." in findings(page)
