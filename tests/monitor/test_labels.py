"""Default labels, corrections, backfills, and what the log calls say of their rows."""

import math
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

import streameval as se
from streameval.monitor.store import panes
from tests.monitor.rows import HOUR, START, batch, counts, offline, score, suite

DAY = 24 * HOUR


def said(outcomes):
    return {name: count for name, count in outcomes.items() if count}


def test_the_log_calls_say_what_became_of_their_rows(path):
    monitor = se.Monitor(path, se.MSE())
    assert said(monitor.log_predictions([], [])) == {}
    assert said(monitor.log_predictions([1, 2, 2], [1, 1e100, 1e100])) == {
        "waiting": 2,
        "duplicates": 1,
    }
    assert said(monitor.log_labels([1, 1, 3], [1, 2, 3])) == {
        "matched": 1,
        "conflicts": 1,
        "waiting": 1,
    }
    assert said(monitor.log_predictions([3, 4], [1, 1])) == {"matched": 1, "waiting": 1}


def fraud(monitor, first=0, **more):
    """Flag 100 of 200 rows, of which 60 are reported."""
    ids = np.arange(first, first + 200)
    monitor.log_predictions(ids, ids - first < 100, group=np.where(ids % 2, "a", "b"), **more)
    monitor.log_labels(ids[:60], np.ones(60))


def test_a_window_is_shown_only_once_its_defaults_are_in(path, wait):
    monitor = se.Monitor(path, se.Precision(), "1d", label_wait="30d", default_label=0)
    monitor.add_alert("precision", above=0.9, min_rows=10, margin=0, name="too good")
    monitor.add_alert("precision", below=0.7, min_rows=10, margin=0, name="bad")
    fraud(monitor)
    assert math.isnan(monitor.result())
    assert [(w.settled, w.count, w.coverage) for w in monitor.history()] == [(False, 0, 0.3)]
    assert all(math.isnan(w.result) for w in monitor.segments().values())
    assert (monitor.snapshot().count, monitor.check_alerts()) == (0, [])
    wait(30 * DAY + 1)

    def assert_settled(reader):
        assert (reader.result(), reader.snapshot().result()) == (0.6, 0.6)
        assert [(w.result, w.coverage, w.settled) for w in reader.segments().values()] == [
            (0.6, 1, True)
        ] * 2
        assert (reader.health()["defaulted"], reader.health()["expired"]) == (140, 0)
        assert reader.check() == []

    assert_settled(se.Monitor(path, read_only=True))
    assert [alert.rule for alert in monitor.check_alerts() if alert.firing] == ["bad"]
    assert_settled(monitor)
    fraud(monitor, 200)
    assert_settled(monitor)
    assert said(monitor.log_labels(199, 1)) == {"waiting": 1}


@pytest.mark.parametrize(
    ("metric", "default", "predicted", "expected"),
    [
        (se.Accuracy(), "ham", ["ham", "spam"], 0.5),
        (se.MAE(), 0.5, [1, 2], 1),
        (se.MAE(), [0, 1], [[0, 1], [2, 3]], 1),
    ],
)
def test_kinds_of_default(path, wait, metric, default, predicted, expected):
    se.Monitor(path, metric, default_label=default).log_predictions([1, 2], predicted)
    wait(4 * DAY)
    assert se.Monitor(path, default_label=default).result() == expected


def test_a_default_that_does_not_suit_is_refused(path):
    for default in ("none", math.nan, {}):
        with pytest.raises(se.InputError, match="default_label"):
            se.Monitor(path, se.MAE(), default_label=default)
    with pytest.raises(se.InputError, match="default_label=0 does not suit"):
        se.Monitor(path, se.Accuracy(), default_label=0).log_predictions(1, "spam")
    with pytest.raises(se.InputError, match="another configuration"):
        se.Monitor(path, default_label=1)


steps = st.lists(
    st.tuples(st.booleans(), st.lists(st.tuples(st.integers(0, 7), st.integers(0, 3)), max_size=6)),
    max_size=8,
)


@given(steps, st.sampled_from([0, 100, 10**6]))
def test_corrections_give_what_the_last_labels_give(steps, loose_bytes):
    metric, predicted, true = se.Suite(a=se.MAE(), b=se.MaxError()), set(), {}

    def rest(ids):
        ids = np.array(ids, int)
        return {"y_pred": ids // 4, "time": START + ids % 2 * HOUR, "group": ids % 3}

    with (
        tempfile.TemporaryDirectory() as folder,
        mock.patch.object(panes, "MAX_LOOSE_BYTES", loose_bytes),
        se.Monitor(Path(folder, "store.db"), metric, corrections=True) as monitor,
    ):
        monitor.log_predictions(9, 0, time=START + 2 * HOUR)
        for is_label, rows in steps:
            ids = [key for key, _ in rows]
            if is_label:
                outcomes = monitor.log_labels(ids, [label for _, label in rows], replace=True)
                assert sum(outcomes.values()) == len(rows)
                true.update(rows)
            else:
                monitor.log_predictions(ids, **rest(ids))
                predicted.update(ids)
        expected = se.Windowed(se.GroupBy(metric), "1h")
        if both := sorted(predicted & true.keys()):
            expected.update([true[key] for key in both], **rest(both))
        assert monitor.snapshot(by_group=True) == expected
        assert (monitor.health()["conflicts"], monitor.check()) == (0, [])


@pytest.mark.parametrize("loose_bytes", [panes.MAX_LOOSE_BYTES, 500])
def test_histograms_are_corrected_and_rows_go_once_settled(path, wait, monkeypatch, loose_bytes):
    monkeypatch.setattr(panes, "MAX_LOOSE_BYTES", loose_bytes)
    monitor = se.Monitor(path, suite(), "1h", "30m", corrections=True)
    for number in range(3):
        ids, truth, predictions = batch(number)
        monitor.log_predictions(ids, **predictions)
        monitor.log_labels(ids, np.r_[1 - truth[:20], truth[20:]])
    assert said(monitor.log_labels(ids[0], truth[0])) == {"conflicts": 1}
    for number in range(3):
        outcomes = monitor.log_labels(*batch(number)[:2], replace=True)
        assert said(outcomes) == {"corrected": 20, "duplicates": 30}
    assert monitor.snapshot(by_group=True) == offline(range(3))
    wait(4 * DAY)
    assert said(monitor.log_labels(ids[0], 1 - truth[0], replace=True)) == {"waiting": 1}
    for day in (5, 6):
        monitor.log_predictions(day, 1, y_score=0.5, time=START + day * DAY)
    assert monitor.snapshot(by_group=True) == offline(range(3))
    with monitor._reading() as store:
        assert not list(store.tables.pieces("matched"))
    assert monitor.check() == []


def test_a_correction_is_judged(path):
    monitor = se.Monitor(path, se.Accuracy(), corrections=True)
    monitor.add_alert("accuracy", below=0.5)
    monitor.log_predictions(range(500), np.ones(500))
    monitor.log_labels(range(500), np.ones(500))
    assert monitor.check_alerts() == []
    monitor.log_labels(range(500), np.zeros(500), replace=True)
    monitor.check_alerts()
    assert [alert.value for alert in monitor.alerts(firing=True)] == [0]


def test_replacing_needs_corrections(path):
    with pytest.raises(se.InputError, match="corrections=True"):
        se.Monitor(path, se.MAE()).log_labels(1, 1, replace=True)


def history(monitor, **options):
    for day in range(14):
        ids = np.arange(10) + 10 * day
        monitor.log_predictions(ids, np.ones(10), time=START + day * DAY, **options)


def test_a_history_that_outruns_its_labels_is_warned_of(path):
    history(monitor := se.Monitor(path, se.Accuracy(), "1d"))
    with pytest.warns(se.MetricWarning, match="backfill=True"):
        assert monitor.log_labels(range(140), np.ones(140))["matched"] < 50


@pytest.mark.parametrize("labels_first", [False, True])
def test_a_backfill_loses_nothing(path, labels_first):
    monitor = se.Monitor(path, se.Precision(), "1d", default_label=0)
    reported = np.flatnonzero(np.arange(140) % 10 < 6)
    if labels_first:
        monitor.log_labels(reported, np.ones(84))
    history(monitor, backfill=True)
    monitor.log_predictions("live", 1)
    if not labels_first:
        monitor.log_labels(reported, np.ones(84))
    assert monitor.settle() == 56
    assert counts(monitor) == {"matched": 84, "defaulted": 56, "pending": 1}
    assert [w.result for w in monitor.history() if w.settled] == [0.6] * 14
    assert monitor.check() == []


def test_a_backfill_beyond_the_retention_is_warned_of(path):
    history(se.Monitor(path, se.Accuracy(), "1d", retain=14), backfill=True)
    with pytest.warns(se.MetricWarning, match="more panes than it retains"):
        se.Monitor(path).log_predictions("one more", 1, time=START - DAY, backfill=True)


def test_too_few_rows_give_no_result(path):
    monitor = se.Monitor(path, se.Accuracy())
    score(monitor, 0, 0.25, rows=100, group="large")
    score(monitor, 0, 1.0, rows=4, group="small")
    monitor.log_predictions(list("abcdefghij"), np.ones(10), time=START + HOUR)
    monitor.log_labels("a", 1)
    assert monitor.result() == 1
    for least in ({"min_rows": 5}, {"min_coverage": 0.5}):
        assert monitor.result(**least) == 29 / 104
        assert math.isnan(monitor.result(START + HOUR, **least))
    found = monitor.segments(min_rows=5)
    assert (found["large"].result, found["small"].count) == (0.25, 4)
    assert math.isnan(found["small"].result)
    assert math.isnan(monitor.result(min_rows=1000))
    with pytest.raises(se.InputError, match="min_coverage"):
        monitor.result(min_coverage=90)


def test_segments_by_one_column_of_the_key(path):
    monitor, (ids, truth, rows) = se.Monitor(path, suite(), "2h", "1h"), batch(0, 400)
    device = np.arange(400) % 2
    monitor.log_predictions(ids, **rows | {"group": {"country": rows["group"], "device": device}})
    monitor.log_labels(ids, truth)
    for by, column in (("country", rows["group"]), (1, device)):
        found = monitor.segments(by=by)
        assert list(found) == sorted(set(column))
        for key, window in found.items():
            own = column == key
            assert window.predictions == own.sum()
            assert window.result["auc"] == pytest.approx(
                metrics.roc_auc_score(truth[own], rows["y_score"][own])
            )
    assert list(monitor.segments(by=["device", "country"]))[:2] == [(0, "de"), (0, "fr")]
    with pytest.raises(se.InputError, match="no column named 'city'"):
        monitor.segments(by="city")


@given(st.lists(st.tuples(st.sampled_from("plrwc"), st.integers(0, 5)), max_size=25))
def test_defaults_and_corrections_keep_the_books(steps):
    """Each prediction ends with the last label that it got in time, or else the default."""
    clock, true, came, matched = [START], {}, {}, {}
    with (
        tempfile.TemporaryDirectory() as folder,
        mock.patch("time.time", side_effect=lambda: clock[0]),
        mock.patch.object(panes, "MAX_LOOSE_BYTES", 50),
        se.Monitor(
            Path(folder, "store.db"), se.MAE(), label_wait="90m", default_label=0, corrections=True
        ) as monitor,
    ):
        for number, (step, key) in enumerate(steps, 1):
            if step == "w":
                clock[0] += HOUR
            elif step == "c":
                assert monitor.check() == []
            elif key not in came:
                monitor.log_predictions(key, 0, group=key % 2)
                came[key], true[key] = clock[0], 0
            elif step != "p":
                monitor.log_labels(key, number, replace=step == "r")
                is_timely = clock[0] - matched.get(key, came[key]) <= HOUR
                if is_timely and (key not in matched or step == "r"):
                    true[key], matched[key] = number, matched.get(key, clock[0])
        clock[0] += 2 * HOUR
        expected = se.Windowed(se.GroupBy(se.MAE()), "1h")
        for key, label in true.items():
            expected.update(label, 0, time=came[key], group=key % 2)
        assert monitor.snapshot(by_group=True) == expected
        monitor.check_alerts()
        assert (monitor.snapshot(by_group=True), monitor.check()) == (expected, [])


@pytest.mark.parametrize("retain", [1, 15])  # the latter is as many as the wait and a window span
def test_panes_are_kept_until_their_window_has_settled(path, wait, retain):
    monitor = se.Monitor(
        path, se.Precision(), "3h", "1h", label_wait="12h", retain=retain, default_label=0
    )
    monitor.add_alert("precision", below=0.9, min_rows=6, margin=0)
    for hour in range(34):
        monitor.log_predictions([2 * hour, 2 * hour + 1], [1, 1])
        wait(1)
        monitor.log_labels(2 * hour, 1)
        if hour > 16:
            assert monitor.segments()[None].count == 6
            assert monitor.result(window="3h") == 0.5
        wait(HOUR - 1)
    assert monitor.rules()["precision below 0.9"].status == "firing"
    assert monitor.snapshot().count == 2 * max(retain, 3)


def test_a_default_that_would_be_a_third_label_is_refused(path):
    monitor = se.Monitor(path, se.F1(pos_label="fraud"), default_label="okay")
    for ids in ([1, 2], [3, 4]):
        with pytest.raises(se.InputError, match=r"default_label='okay' does not suit.*'ok'"):
            monitor.log_predictions(ids, ["fraud", "ok"])
        monitor.log_predictions(ids[0], "fraud")
    assert counts(monitor) == {"pending": 2}


def test_a_detector_is_not_left_to_watch_the_reported_rows_alone(path):
    monitor = se.Monitor(path, se.Precision(), default_label=0)
    with pytest.raises(se.InputError, match="only the rows that are reported"):
        monitor.add_drift_alert()


def test_a_replay_that_outruns_labels_logged_before_it_warns(path):
    monitor = se.Monitor(path, se.Accuracy(), "1d", label_wait="1d")
    monitor.log_labels(range(500), np.ones(500))
    monitor.log_predictions(range(100), np.ones(100), time=START)
    with pytest.warns(se.MetricWarning, match="ended the wait of 400 labels.*backfill=True"):
        monitor.log_predictions(range(100, 200), np.ones(100), time=START + 2 * DAY)


def test_losing_a_fifth_of_a_historys_labels_warns(path):
    monitor = se.Monitor(path, se.Accuracy(), "1d", label_wait="84h")
    for day in range(5):
        monitor.log_predictions(day, 1, time=START + day * DAY)
    with pytest.warns(se.MetricWarning, match="found no prediction"):
        assert monitor.log_labels(range(5), np.ones(5))["matched"] == 4
