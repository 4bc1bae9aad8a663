import asyncio
import math

import numpy as np
import pytest

import streameval as se
from streameval.monitor import arguments
from streameval.monitor.store import panes
from tests.monitor.rows import START, counts, is_absent, suite
from tests.support import require

GOOD = {"ids": ["c", "d"], "y_pred": [0, 1], "y_score": [0.2, 0.9], "time": START, "group": "fr"}


@pytest.fixture
def monitor(path):
    """A monitor that, after the test, must be as it was and take good rows."""
    monitor = se.Monitor(path, suite())
    monitor.log_predictions(**GOOD | {"ids": ["a", "b"]})
    yield monitor
    assert counts(monitor) == {"pending": 2}
    monitor.log_predictions(**GOOD)
    monitor.log_labels(list("abcd"), [0, 1, 0, 1])
    assert (counts(monitor), monitor.result()) == ({"matched": 4}, {"f1": 1, "auc": 1})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"ids": ["c", None]}, "the id at row 1 is None"),
        ({"ids": ["c", 1.5]}, "the id at row 1 is 1.5"),
        ({"ids": ["c", ""]}, "1 to 512 characters"),
        ({"ids": ["c", "\ud800"]}, "not valid Unicode"),
        ({"ids": ["c", "c\0"]}, "NUL"),
        ({"ids": ["c"]}, "1 ids"),
        ({"y_pred": 1}, "2 ids"),
        ({"y_pred": [0, 0.5]}, "y_pred is 0.5 at row 1"),
        ({"y_pred": ["0", "1"]}, "y_pred holds strings"),
        ({"y_pred": [0, 2]}, r"would make the labels \[0, 1, 2\]"),
        ({"y_score": [0.2, math.nan]}, "y_score is missing at row 1"),
        ({"y_score": [0.2, math.inf]}, "finite"),
        ({"y_score": [[0.2, 0.8], [0.1, 0.9]]}, "2 column"),
        ({"y_score": None}, "had y_score and y_pred"),
        ({"sample_weight": [1, -1]}, "negative"),
        ({"time": [START, START * 1000]}, "milliseconds"),
        ({"time": [START, None]}, "time is missing at row 1"),
        ({"time": "yesterday"}, "expected datetimes"),
        ({"group": [1, 2]}, "group keys are strings in some rows"),
    ],
)
def test_bad_predictions(monitor, change, message):
    with pytest.raises(se.InputError, match=message):
        monitor.log_predictions(**GOOD | change)


@pytest.mark.parametrize("ids", [["a", "b"], ["x", "y"]], ids=["matching", "early"])
@pytest.mark.parametrize("truth", [[0, None], [0, 0.5], [0, 7], ["0", "1"], [0], [[0, 1], [1, 0]]])
def test_bad_labels(monitor, ids, truth):
    with pytest.raises(se.InputError, match="y_true"):
        monitor.log_labels(ids, truth)


@pytest.mark.parametrize(
    "change",
    [{"y_pred": 2}, {"y_pred": 0.5}, {"y_pred": "1"}, {"y_score": math.nan}, {"sample_weight": -1}],
)
def test_a_bad_single_row_after_good_ones(path, change):
    monitor, good = se.Monitor(path, suite()), {"y_pred": 1, "y_score": 0.7, "sample_weight": 2}
    for key in range(4):
        monitor.log_predictions(key, **good | {"y_pred": key % 2})
    with pytest.raises(se.InputError, match=next(iter(change))):
        monitor.log_predictions(4, **good | change)
    assert counts(monitor) == {"pending": 4}


def test_limits_of_size(monitor, monkeypatch):
    monkeypatch.setattr(panes, "MAX_GROUPS", 2)
    with pytest.raises(se.InputError, match="3 groups in one pane"):
        monitor.log_predictions(**GOOD | {"group": ["de", "it"]})
    with pytest.raises(se.InputError, match="at most 1,000,000 rows"):
        monitor.log_labels(range(arguments.MAX_ROWS + 1), 0)


def test_empty_batches_change_nothing(monitor):
    monitor.log_predictions([], [], y_score=[], time=[], group=[])
    monitor.log_labels(np.array([]), [])


def test_a_refused_first_call_settles_nothing(path):
    monitor = se.Monitor(path, suite())
    with pytest.raises(se.InputError, match="both labels and scores"):
        monitor.log_predictions("a", 0.3)
    with pytest.raises(se.InputError, match="missing"):
        monitor.log_predictions(**GOOD | {"y_score": [0.1, None]})
    for label in (math.nan, 0.5, "yes"):
        with pytest.raises(se.InputError, match="y_true"):
            monitor.log_labels("a", label)
    monitor.log_predictions(**GOOD)
    assert counts(monitor) == {"pending": 2}


def test_a_binary_metric_refuses_a_third_label_when_it_is_logged(path):
    monitor = se.Monitor(path, se.F1())
    monitor.log_predictions([1, 2], [0, 1])
    with pytest.raises(se.InputError, match=r"labels \[0, 1, 2\]"):
        monitor.log_labels([1, 2], [2, 1])


def test_a_third_label_that_waited_is_rejected(path):
    monitor = se.Monitor(path, se.F1())
    monitor.log_labels([1, 2, 3], [1, 0, 7])
    monitor.log_predictions(1, 1)
    monitor.log_predictions([2, 3], [0, 0])
    assert (counts(monitor), monitor.result()) == ({"matched": 2, "rejected": 1, "pending": 1}, 1)


@pytest.mark.parametrize(
    ("metric", "label", "scores"), [(suite(), 7, {"y_score": 0.5}), (se.F1(), "yes", {})]
)
def test_a_bad_first_prediction_blocks_nothing(path, metric, label, scores):
    monitor = se.Monitor(path, metric)
    with pytest.raises(se.InputError, match="y_pred"):
        monitor.log_predictions("bad", label, **scores)
    monitor.log_predictions("a", 0, **scores)
    monitor.log_predictions("b", 1, **scores)
    assert counts(monitor) == {"pending": 2}


def test_a_wrong_label_before_any_prediction_blocks_nothing(path, caplog):
    monitor = se.Monitor(path, se.Accuracy())
    monitor.log_labels("a", "yes")
    monitor.log_labels("b", 1)
    monitor.log_predictions(["a", "b"], [1, 1])
    assert counts(monitor) == {"rejected": 1, "matched": 1, "pending": 1}
    assert "id 'a'" in caplog.text
    monitor.log_labels("a", 0)
    assert monitor.result() == 0.5


def test_halves_that_fail_only_together_block_nothing(path):
    metric = se.MAPE()
    with pytest.raises(se.InputError):
        metric.update(0.0, 1e300)
    monitor = se.Monitor(path, metric)
    monitor.log_predictions(["a", "b"], [2.0, 1e300])
    monitor.log_labels(["a", "b"], [1.0, 0.0])
    assert counts(monitor) == {"rejected": 1, "matched": 1, "pending": 1}
    assert monitor.result() == 1


@pytest.mark.parametrize(
    ("metric", "settings", "message"),
    [
        (se.F1, {}, r"write F1\(\)"),
        (se.Suite(by=se.GroupBy(se.F1())), {}, "one GroupBy around them all"),
        (se.F1(), {"on_alert": asyncio.sleep}, "never awaited"),
        (se.Rolling(se.F1(), 5), {}, "another window"),
        (se.F1(flatten=True), {}, "one row"),
        (se.Silhouette(), {}, "no metric on X"),
        (se.WorstRows(), {}, "no WorstRows"),
        (se.F1(), {"every": "7m"}, "must divide"),
        (se.F1(), {"label_wait": 3}, "label_wait must be"),
        (se.F1(), {"on_alert": "me"}, "function"),
    ],
)
def test_bad_settings_leave_no_file(path, metric, settings, message):
    with pytest.raises(se.InputError, match=message):
        se.Monitor(path, metric, **settings)
    assert is_absent(path)


def test_frames_whose_classes_come_in_another_order_are_refused(path):
    tags = require("pandas").DataFrame({"cat": [1], "dog": [0]})
    monitor = se.Monitor(path, se.HammingLoss(multilabel=True))
    monitor.log_predictions([1], tags)
    with pytest.raises(se.InputError, match=r"are named \['dog', 'cat'\]"):
        monitor.log_labels([1], tags[["dog", "cat"]])
    monitor.log_labels([1], tags)
    assert monitor.result() == 0
