import logging
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import stats

import streameval as se
from benchmarks.alerts import errors_that_fire
from tests.monitor.rows import HOUR, START, predict, score
from tests.support import ROOT, require


def story(monitor):
    """Return each alert as (whether it fired, the hour in which its window starts)."""
    return [(a.firing, (a.time.timestamp() - START) // HOUR - 1) for a in monitor.alerts()]


@pytest.fixture
def monitor(path):
    return se.Monitor(path, se.Accuracy(), label_wait="30d")


def test_an_alert_fires_once_and_resolves_once_across_restarts(path, caplog):
    caplog.set_level(logging.INFO)
    heard = []
    for hour, accuracy in enumerate([0.9, 0.88, 0.8, 0.8, 0.89, 0.92, 0.92, 0.7]):
        with se.Monitor(path, se.Accuracy(), on_alert=heard.append) as monitor:
            monitor.add_alert("accuracy", below=0.9)
            score(monitor, hour, accuracy)
    assert story(monitor) == [(True, 2), (False, 5), (True, 7)]
    assert heard == monitor.alerts()
    assert monitor.alerts(firing=True) == heard[2:]
    assert caplog.messages[:2] == [
        "firing: accuracy is 0.8000, below 0.9 (1,000 rows, 100% coverage)",
        "resolved: accuracy is 0.9200, no longer below 0.9 (1,000 rows, 100% coverage)",
    ]


def test_the_default_margin_meets_both_error_rates(monitor):
    errors = errors_that_fire(1000)
    assert 1 - stats.binom.cdf(errors - 1, 1000, 0.10) ** 720 <= 0.05
    assert 1 - stats.binom.cdf(errors - 1, 1000, 0.15) ** 3 >= 0.95
    monitor.add_alert("accuracy", below=0.9)
    score(monitor, 0, 1 - (errors - 1) / 1000)
    score(monitor, 1, 1 - errors / 1000)
    assert story(monitor) == [(True, 1)]


@pytest.mark.parametrize("minimum", [{"min_rows": 800}, {"min_coverage": 0.8}])
def test_a_window_waits_for_rows_and_coverage(monitor, minimum):
    monitor.add_alert("accuracy", below=0.9, **minimum)
    ids = predict(monitor, 0, 0.5)
    predict(monitor, 1, 1.0)
    monitor.log_labels(ids[:799], np.ones(799))
    assert monitor.check_alerts() == monitor.alerts() == []
    monitor.log_labels(ids[799], 1)
    assert [alert.firing for alert in monitor.check_alerts()] == [True]


def test_writers_catch_up_with_the_last_few_labels(monitor, wait):
    monitor.add_alert("accuracy", below=0.9, min_rows=1000)
    score(monitor, 0, 0.5, rows=999)
    score(monitor, 0, 0.5, rows=1)
    assert story(monitor) == []
    wait(600)
    predict(monitor, 1, 1.0)
    assert story(monitor) == [(True, 0)]


def test_an_old_window_that_fires_late_is_resolved_by_those_after_it(monitor):
    monitor.add_alert("accuracy", below=0.9)
    ids = predict(monitor, 0, 0.5)
    score(monitor, 1, 1.0)
    monitor.log_labels(ids, np.ones(1000))
    assert story(monitor) == [(True, 0), (False, 1)]


@pytest.mark.filterwarnings("ignore::streameval.MetricWarning")
@pytest.mark.parametrize("metric", [se.F1(), se.FBeta(beta=2), se.Recall(), se.AveragePrecision()])
def test_a_window_with_no_positive_is_undefined_not_zero(path, metric):
    require("prometheus_client")
    monitor = se.Monitor(path, se.Suite(m=metric))
    monitor.add_alert("m", below=0.8)
    monitor.log_predictions(range(500), np.zeros(500), time=START, group="fr")
    monitor.log_labels(range(500), np.zeros(500))
    assert monitor.check_alerts() == monitor.alerts() == []
    assert not [each for each in monitor.collector().collect() if "metric_value" in each.name]
    monitor.log_predictions(range(500, 1000), np.zeros(500), time=START)
    monitor.log_labels(range(500, 1000), np.ones(500))
    assert story(monitor) == [(True, 0)]


@pytest.mark.parametrize(
    ("name", "message"), [("f1[1]", "is one number"), ("mae", r"as 'mae\[0\]'")]
)
def test_a_rule_that_could_never_fire_is_refused(path, name, message):
    metric = se.MAE(multioutput="raw_values") if name == "mae" else se.F1()
    with pytest.raises(se.InputError, match=message):
        se.Monitor(path, metric).add_alert(name, below=0.5)


def test_late_labels_for_many_windows_are_judged_in_order(monitor):
    monitor.add_alert("accuracy", below=0.9)
    ids = [
        key for hour, a in enumerate([0.95, 0.5, 0.95, 0.5]) for key in predict(monitor, hour, a)
    ]
    monitor.log_labels(ids[::-1], np.ones(4000))
    assert story(monitor) == [(True, 1), (False, 2), (True, 3)]


def test_neither_an_older_window_nor_a_few_new_labels_resolve(monitor):
    monitor.add_alert("accuracy", below=0.9)
    score(monitor, 1, 0.5)
    score(monitor, 0, 1.0)
    score(monitor, 2, 1.0, rows=100)
    assert story(monitor) == [(True, 1)]
    score(monitor, 3, 1.0, rows=100)
    score(monitor, 3, 1.0, rows=400)
    assert story(monitor) == [(True, 1), (False, 3)]


def test_a_new_rule_judges_the_present_and_not_the_past(monitor):
    for hour, accuracy in enumerate([0.5, 1.0, 0.5]):
        score(monitor, hour, accuracy)
    monitor.add_alert("accuracy", below=0.9)
    assert story(monitor) == [(True, 2)]


def test_retuning_and_removing_a_rule(monitor):
    monitor.add_alert("accuracy", below=0.9, name="low")
    score(monitor, 0, 0.5)
    monitor.add_alert("accuracy", below=0.8, name="low")
    assert story(monitor) == [(True, 0)]
    with pytest.raises(se.InputError, match="another rule is called 'low'"):
        monitor.add_alert("accuracy", below=0.8, per_group=True, name="low")
    monitor.remove_alert("low")
    score(monitor, 1, 0.5)
    assert [alert.firing for alert in monitor.alerts()] == [True, False]
    assert monitor.alerts(firing=True) == []


def test_each_group_has_its_own_alert_in_sliding_windows(path):
    monitor = se.Monitor(path, se.Accuracy(), "2h", "1h")
    monitor.add_alert("accuracy", below=0.9, per_group=True)
    for hour, accuracy in enumerate([0.5, 1.0, 1.0]):
        for group in ("fr", None):
            score(monitor, hour, accuracy, group=group)
        score(monitor, hour, 0.95, group="de")
    assert [(alert.firing, alert.group) for alert in monitor.alerts()] == [
        (True, "fr"),
        (True, None),
        (False, "fr"),
        (False, None),
    ]


def test_rules_on_an_error_a_class_and_a_metric_with_no_interval(paths):
    errors = se.Monitor(paths(), se.Suite(mae=se.MAE(), worst=se.MaxError()))
    errors.add_alert("mae", above=0.49)
    errors.add_alert("mae", above=0.3)
    errors.add_alert("worst", above=0.99)
    score(errors, 0, 0.5)
    assert [alert.rule for alert in errors.alerts()] == ["mae above 0.3", "worst above 0.99"]
    classes = se.Monitor(paths(), se.Recall(average=None))
    with pytest.raises(se.InputError, match=r"as 'recall\[1\]'"):
        classes.add_alert("recall", below=0.9)
    for label in ("cat", "dog", "absent"):
        classes.add_alert(f"recall[{label}]", below=0.9)
    classes.log_predictions(range(400), ["cat"] * 400)
    classes.log_labels(range(400), ["cat", "dog"] * 200)
    assert [alert.rule for alert in classes.alerts()] == ["recall[dog] below 0.9"]


@pytest.mark.parametrize(
    ("metric", "rule", "message"),
    [
        ("auc", {"below": 0.5}, r"the metrics are \['accuracy'\]"),
        ("accuracy", {}, "either below= or above="),
        ("accuracy", {"below": float("nan")}, "finite"),
        ("accuracy", {"below": 0.5, "min_coverage": 80}, "from 0 to 1"),
        ("accuracy", {"below": 0.5, "name": "a\nb"}, "printable"),
    ],
)
def test_bad_rules(monitor, metric, rule, message):
    with pytest.raises(se.InputError, match=message):
        monitor.add_alert(metric, **rule)


def test_a_failing_callback_loses_nothing(path, caplog):
    monitor = se.Monitor(path, se.Accuracy(), on_alert=lambda _: 1 / 0)
    monitor.add_alert("accuracy", below=0.9)
    score(monitor, 0, 0.5)
    score(monitor, 1, 1.0)
    assert "on_alert failed" in caplog.text
    assert monitor.health()["matched"] == 2000
    heard = []
    restarted = se.Monitor(path, on_alert=lambda alert: heard.append((alert, restarted.result())))
    restarted.check_alerts()
    restarted.check_alerts()
    assert [alert.firing for alert, _ in heard] == [True, False]


def test_an_alert_whose_process_died_in_the_callback_is_delivered_again(path, monitor, wait):
    monitor.add_alert("accuracy", below=0.9)
    score(monitor, 0, 0.5)
    code = "import os, sys, streameval as se\n"
    code += "se.Monitor(sys.argv[1], on_alert=lambda _: os._exit(9)).check_alerts()"
    assert subprocess.run([sys.executable, "-c", code, path], cwd=ROOT).returncode == 9
    heard = []
    se.Monitor(path, on_alert=heard.append).check_alerts()
    assert heard == []
    wait(61)
    se.Monitor(path, on_alert=heard.append).check_alerts()
    assert heard == monitor.alerts()


def test_writers_that_race_raise_one_alert(path, monitor):
    monitor.add_alert("accuracy", below=0.9)
    ids, heard = predict(monitor, 0, 0.5, rows=4000), []

    def label(part):
        se.Monitor(path, on_alert=heard.append).log_labels(part, np.ones(len(part)))

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(label, np.split(np.array(ids), 8)))
    assert len(heard) == len(monitor.alerts()) == 1


@pytest.mark.parametrize("restarts", [False, True])
def test_drift_fires_where_river_does_and_resolves_on_recovery(path, restarts):
    drift = require("river.drift")
    rates = np.repeat(
        [0.3, 0.1, 0.1, 0.3, 0.3, 0.1, 0.1], 2000
    )  # the first change is for the better
    wrong = np.random.default_rng(0).random(len(rates)) < rates
    monitor, detector, changes = se.Monitor(path, se.Accuracy()), drift.ADWIN(), []
    monitor.add_drift_alert()
    for hour, rows in enumerate(np.split(np.arange(len(wrong)), 28)):
        monitor = se.Monitor(path) if restarts else monitor
        monitor.log_predictions(rows, wrong[rows], time=START + hour * HOUR)
        monitor.log_labels(rows, np.zeros(len(rows)))
        for loss in wrong[rows].tolist():
            detector.update(float(loss))
            changes += [hour] * detector.drift_detected
    fired, resolved = story(monitor)
    assert changes[0] < 12
    assert fired == (True, next(hour for hour in changes if hour >= 12))
    assert resolved in [(False, 20), (False, 21), (False, 22)]


@pytest.mark.parametrize(
    ("metric", "detector", "truth", "good", "bad"),
    [
        (se.MAE(), "PageHinkley", 0.0, 0.1, 5.0),
        (se.ROCAUC(), "ADWIN", 1, 0.9, 0.2),
        (se.F1(threshold=0.5), "FHDDM", 1, 0.9, 0.2),
        (se.Accuracy(), "HDDMA", "cat", "cat", "dog"),
        (se.LogLoss(), "ADWIN", 2, [0.1, 0.1, 0.8], [0.8, 0.1, 0.1]),
    ],
)
def test_drift_on_each_kind_of_loss(path, metric, detector, truth, good, bad):
    drift, monitor = require("river.drift"), se.Monitor(path, metric)
    monitor.add_drift_alert((getattr(drift, detector, None) or getattr(drift.binary, detector))())
    for start, prediction in [(0, good), (1000, bad)]:
        assert monitor.alerts() == []
        monitor.log_predictions(range(start, start + 1000), [prediction] * 1000)
        monitor.log_labels(range(start, start + 1000), [truth] * 1000)
    assert [alert.firing for alert in monitor.alerts()] == [True]


def test_labels_sorted_by_value_are_no_drift(path):
    require("river")
    monitor, truth = se.Monitor(path, se.Accuracy()), np.arange(5000) % 5 == 0
    monitor.add_drift_alert()
    monitor.log_predictions(range(5000), np.zeros(5000))
    monitor.log_labels(np.argsort(truth), np.sort(truth))
    assert monitor.check_alerts() == monitor.alerts() == []


def test_detectors_that_cannot_serve(path):
    drift, monitor = require("river.drift"), se.Monitor(path, se.MAE())
    with pytest.raises(se.InputError, match="predict no label"):
        monitor.add_drift_alert(drift.binary.DDM())
    with pytest.raises(se.InputError, match="must be one of river"):
        monitor.add_drift_alert(drift.ADWIN)


def test_the_example_warns_before_the_labels_confirm():
    require("river")
    command = [sys.executable, "-m", "examples.monitor"]
    lines = subprocess.check_output(command, cwd=ROOT, text=True).splitlines()
    fault, warning = (
        next(place for place, line in enumerate(lines) if words in line)
        for words in ("sensors stick", "EARLY WARNING: psi is")
    )
    assert fault < warning < len(lines) - 3
    assert "ALERT: f1 is" in lines[-1]
