"""Reconfiguring a store, reading other spans of it, and merging states into it."""

import math

import numpy as np
import pytest
from sklearn import metrics

import streameval as se
from streameval.monitor.store import panes
from tests.monitor import writer
from tests.monitor.rows import HOUR, START, batch, counts, offline, score, suite
from tests.monitor.test_store import start_writer


def fill(monitor, numbers):
    for number in numbers:
        writer.call(monitor, 2 * number)
        writer.call(monitor, 2 * number + 1)


def whole(metric, numbers):
    for number in numbers:
        _, truth, rows = batch(number)
        metric.update(truth, rows["y_pred"], y_score=rows["y_score"])
    return metric.result()


def larger():
    return se.Suite(f1=se.F1(), auc=se.ROCAUC(), recall=se.Recall(), loss=se.LogLoss())


def test_a_new_metric_is_filled_from_what_is_kept(path, monkeypatch):
    monkeypatch.setattr(panes, "MAX_LOOSE_BYTES", 0)
    monitor, other = se.Monitor(path, suite(), "2h", "1h"), se.Monitor(path)
    fill(other, [0, 1])
    writer.call(other, 4)
    monitor.reconfigure(larger())
    writer.call(other, 5)
    expected = whole(larger(), range(3))
    for found in (other.result(), other.history()[-1].result):
        assert math.isnan(found["loss"])
        assert found | {"loss": expected["loss"]} == expected
    assert math.isnan(monitor.segments()["fr"].result["loss"])
    with monitor._reading() as store:
        readings = store.metrics(store.window(store.current()))
        assert (readings["loss"].count, readings["recall"].count) == (0, 150)
    monitor.log_predictions(1, 1, y_score=0.5, time=START + 5 * HOUR)
    monitor.log_labels(1, 1)
    assert monitor.result(window="1h")["loss"] == math.log(2)
    with pytest.warns(se.MetricWarning, match="snapshot starts"):
        assert monitor.snapshot().count == 1
    monitor.reconfigure(suite())
    assert monitor.result(START + HOUR) == whole(suite(), range(3))
    assert monitor.check() == []


@pytest.mark.parametrize(("loose_bytes", "corrections"), [(10**6, False), (0, True)])
def test_rows_that_are_kept_fill_any_metric(path, monkeypatch, loose_bytes, corrections):
    monkeypatch.setattr(panes, "MAX_LOOSE_BYTES", loose_bytes)
    monitor = se.Monitor(path, suite(), "2h", "1h", corrections=corrections)
    fill(monitor, [0, 1])
    monitor.reconfigure(larger())
    assert monitor.result() == whole(larger(), [0, 1])


@pytest.mark.parametrize("name", ["f1", "auc"])
def test_workers_log_as_before_when_a_metric_is_dropped(path, name):
    monitor = se.Monitor(path, suite(), "2h", "1h")
    fill(monitor, [0])
    monitor.reconfigure(se.Suite({name: suite()[name]}))
    with pytest.warns(se.MetricWarning, match="has been reconfigured"):
        worker = se.Monitor(path, suite(), "2h", "1h")
    fill(worker, [1])
    worker.log_predictions("one", 1, y_score=0.5, time=START)
    assert worker.result() == {name: whole(suite(), [0, 1])[name]}
    with pytest.raises(se.InputError, match="another configuration"):
        se.Monitor(path, larger())


def test_changes_that_would_misread_rows_are_refused(path):
    monitor = se.Monitor(path, se.Suite(auc=se.ROCAUC()), "1h", "30m")
    monitor.add_alert("auc", below=0.5, name="low")
    monitor.log_predictions([1, 2], y_score=[0.5, 7])
    for changes, message in [
        ({"metric": se.Suite(auc=se.ROCAUC(), loss=se.LogLoss())}, "do not take the rows"),
        ({"metric": se.Suite(auc=se.ROCAUC(), f1=se.F1())}, "only scores"),
        ({"metric": se.Suite(auc=se.ROCAUC(pos_label=0))}, "another pos_label"),
        ({"metric": se.Suite(auc=se.ROCAUC(missing="skip"))}, "same missing="),
        ({"metric": se.AveragePrecision()}, "remove the rule 'low'"),
        ({"window": "45m"}, "whole panes"),
    ]:
        with pytest.raises(se.InputError, match=message):
            monitor.reconfigure(**changes)
    assert se.Monitor(path, se.Suite(auc=se.ROCAUC()), "1h").health()["pending"] == 2


def test_the_wait_changes_for_rows_that_wait_but_revives_none(path, wait):
    monitor = se.Monitor(path, se.MAE(), label_wait="1h")
    monitor.log_predictions("gone", 1)
    wait(2 * HOUR)
    monitor.log_predictions(["a", "b"], [1, 1])
    monitor.reconfigure(label_wait="100d")
    assert monitor._settings.retain > 2400
    wait(5 * HOUR)
    monitor.log_labels(["gone", "a"], [1, 1])
    assert counts(monitor) == {"expired": 1, "matched": 1, "pending": 1, "unmatched_labels": 1}
    monitor.reconfigure(label_wait="1h")
    assert counts(monitor) == {"expired": 2, "matched": 1, "unmatched_labels": 1}


def test_windows_of_any_span_and_less_retention(path):
    monitor = se.Monitor(path, se.Accuracy())
    for hour, accuracy in enumerate([0, 0.25, 0.5, 1]):
        score(monitor, hour, accuracy, rows=4)
    assert monitor.result(window="2h") == monitor.segments(window="2h")[None].result == 0.75
    assert monitor.result(START + 2 * HOUR, window="7d") == 0.25
    monitor.reconfigure(window="2h", retain=3)
    assert [w.result for w in monitor.history()] == [0.375, 0.75]
    with pytest.raises(se.InputError, match="3 panes kept"):
        monitor.result(window="4h")


def test_merged_states_count_once_and_mix_with_logged_rows(path):
    monitor = se.Monitor(path, suite(), "1h", "30m")
    monitor.add_alert("f1", below=0.99, min_rows=10, per_group=True, margin=0)
    assert [monitor.merge(offline([0, 1]), key="a") for _ in range(2)] == [100, 0]
    assert {alert.group for alert in monitor.alerts(firing=True)} == {"de", "fr", "it"}
    fill(monitor, [2])
    assert se.Monitor(path).merge(offline([3]), key="b") == 50
    assert monitor.snapshot(by_group=True) == offline(range(4))
    assert monitor.result() == offline(range(4)).snapshot().total().result()
    assert (monitor.coverage(), counts(monitor), monitor.check()) == (1, {"matched": 200}, [])


@pytest.mark.parametrize("wrap", [lambda metric: metric, se.WithInterval])
def test_merged_sums_have_an_interval_only_if_they_kept_one(path, wrap):
    monitor, errors = se.Monitor(path, se.MAE()), np.arange(100.0)
    monitor.merge(se.Windowed(wrap(se.MAE()), "1h").update(errors, 0 * errors, time=START))
    assert monitor.result() == metrics.mean_absolute_error(errors, 0 * errors)
    with monitor._reading() as store:
        [number] = store.metrics(store.window(store.current()))["mae"].numbers()
    assert (number.value, bool(number.interval())) == (49.5, wrap is se.WithInterval)


def test_states_that_do_not_fit_are_refused(path):
    monitor = se.Monitor(path, se.Accuracy())
    score(monitor, 0, 1.0, rows=2)
    two_hours = {"y_true": [1, 1], "y_pred": [1, 1], "time": [START, START + HOUR]}
    for given, message in [
        (se.Accuracy(), "merges a Windowed"),
        (se.Windowed(se.Accuracy(), "2h"), "panes have"),
        (se.Windowed(se.MAE(), "1h"), "do not give"),
        (se.Windowed(se.Accuracy(), "1h", retain=1).update(**two_hours), "expired"),
        (se.Windowed(se.Accuracy(), "1h").update("a", "a", time=START), "labels are"),
    ]:
        with pytest.raises(se.MergeError, match=message):
            monitor.merge(given, key="k")
    assert monitor.merge(se.Windowed(se.Accuracy(), "1h").update(**two_hours), key="k") == 2


@pytest.mark.parametrize("loose_bytes", [panes.MAX_LOOSE_BYTES, 0])
def test_predictions_are_kept_whether_labelled_or_not(path, monkeypatch, loose_bytes):
    monkeypatch.setattr(panes, "MAX_LOOSE_BYTES", loose_bytes)
    monitor = se.Monitor(path, suite(), "1h", label_wait="1h")
    ids, _, rows = batch(0)
    for _ in range(2):
        monitor.log_predictions(ids, **rows)
    monitor.log_predictions("later", 1, y_score=0.5, time=START + 9 * HOUR)
    with monitor._reading() as store:
        span, kept = (START // HOUR, START // HOUR + 1), store.settings.predictions
        assert kept._count(store.predictions(*span)[None]) == 50
        sizes = {
            key: kept._count(own[None]) for key, own in store.predictions_by_group(*span).items()
        }
    assert sizes == dict(zip(*np.unique(rows["group"], return_counts=True), strict=True))


def test_reconfiguring_while_another_process_writes(path):
    monitor = se.Monitor(path, suite(), "1h", "30m")
    process = start_writer(path, 0, 80)
    for step, _ in enumerate(process.stdout):
        if step % 8 == 1:
            monitor.reconfigure(larger() if step % 16 == 1 else suite(), label_wait=f"{step + 1}d")
    process.communicate()
    assert (process.returncode, counts(monitor)) == (0, {"matched": 2000})
    assert monitor.snapshot(by_group=True).result() == offline(range(40)).result()


def test_a_window_widened_past_the_panes_kept_says_so(path):
    monitor = se.Monitor(path, se.Accuracy(), retain=2)
    for hour in range(4):
        score(monitor, hour, 0.5, rows=10)
    monitor.reconfigure(window="3h")
    rule = monitor.add_alert("accuracy", below=0.1, min_rows=1)
    with pytest.warns(se.MetricWarning, match="lacks rows"):
        assert monitor.result() == 0.5
    assert monitor.rules()[rule].reason == "every window reaches past the panes kept"
    score(monitor, 4, 0.5, rows=10)
    assert (monitor.result(), monitor.rules()[rule].status) == (0.5, "passing")


@pytest.mark.parametrize("names", [None, ["device", "country"]])
def test_a_rule_keeps_the_column_of_the_key_that_it_is_judged_by(path, names):
    monitor = se.Monitor(path, se.GroupBy(suite(), names=["country", "device"]))
    monitor.add_alert("f1", below=0.9, by="country")
    monitor.log_predictions([1], [1], y_score=[0.9], group=[("fr", "phone")])
    f1 = se.Suite(f1=se.F1())
    with pytest.raises(se.InputError, match=r"remove the rule .* columns \['country'\]"):
        monitor.reconfigure(se.GroupBy(f1, names=names) if names else f1)
    monitor.reconfigure(se.GroupBy(f1, names=["country", "device"]))
