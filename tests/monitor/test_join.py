import datetime as dt
import math
import tempfile
import uuid
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

import streameval as se
from streameval.monitor.store import panes
from tests.monitor.rows import HOUR, START, batch, counts, offline, score, suite
from tests.support import assert_close

calls = st.lists(
    st.tuples(
        st.booleans(), st.lists(st.tuples(st.integers(0, 12), st.integers(0, 2)), max_size=8)
    ),
    max_size=12,
)


@given(calls)
def test_any_order_and_any_repeats_give_what_a_dictionary_gives(calls):
    with tempfile.TemporaryDirectory() as folder:
        monitor = se.Monitor(Path(folder, "store.db"), se.MAE())
        first, expected = ({}, {}), {"duplicates": 0, "conflicts": 0}
        for is_label, rows in calls:
            ids, values = [key for key, _ in rows], [value for _, value in rows]
            if is_label:
                monitor.log_labels(ids, values)
            else:
                monitor.log_predictions(ids, values, time=START)
            for key, value in rows:
                if key in first[is_label]:
                    expected["duplicates" if first[is_label][key] == value else "conflicts"] += 1
                first[is_label].setdefault(key, value)
        predicted, true = first
        both = predicted.keys() & true.keys()
        expected["matched"], expected["pending"] = len(both), len(predicted) - len(both)
        expected["unmatched_labels"] = len(true) - len(both)
        assert counts(monitor) == {name: count for name, count in expected.items() if count}
        errors = [abs(predicted[key] - true[key]) for key in both]
        assert_close(monitor.result(), np.mean(errors) if both else math.nan)
        monitor.close()


@pytest.mark.parametrize("loose_bytes", [panes.MAX_LOOSE_BYTES, 1000])
def test_every_view_equals_the_offline_evaluation(path, monkeypatch, loose_bytes):
    monkeypatch.setattr(panes, "MAX_LOOSE_BYTES", loose_bytes)
    monitor = se.Monitor(path, suite(), "1h", "30m")
    for number in range(8):
        ids, truth, predictions = batch(number)
        monitor.log_labels(ids[:20], truth[:20])
        monitor.log_predictions(ids, **predictions)
        monitor.log_labels(ids[:19:-1], truth[:19:-1])
    expected = offline(range(8))
    assert se.from_bytes(monitor.snapshot(by_group=True).to_bytes()) == expected
    assert {key: w.result for key, w in monitor.segments().items()} == expected.result()
    assert monitor.result() == monitor.snapshot().result() == expected.snapshot().total().result()
    assert [(w.start, w.end, w.count, w.result) for w in monitor.history()] == [
        (w.start, w.end, w.count, w.result) for w in monitor.snapshot().history()
    ]
    rows = pd.concat(pd.DataFrame({"y": truth, **p}) for _, truth, p in map(batch, range(8)))
    early = rows[rows.time < START + HOUR]
    assert_close(
        monitor.result(at=START + HOUR - 1),
        {
            "f1": metrics.f1_score(early.y, early.y_pred),
            "auc": metrics.roc_auc_score(early.y, early.y_score),
        },
    )


def test_the_snapshots_of_two_hosts_merge(paths):
    hosts = [se.Monitor(paths(), suite(), "1h", "30m") for _ in range(3)]
    for number, monitor in enumerate(hosts[:2]):
        ids, truth, predictions = batch(number)
        monitor.log_predictions(ids, **predictions)
        monitor.log_labels(ids, truth)
    assert se.merge(host.snapshot(by_group=True) for host in hosts) == offline([0, 1])


SCORES = np.array([[0.7, 0.2, 0.1], [0.1, 0.3, 0.6], [0.2, 0.5, 0.3], [0.5, 0.4, 0.1]])
WORDS = ["cat", "dog", "dog", "fox"]
CASES = {
    "strings": (se.F1(average="macro"), WORDS, {"y_pred": ["cat", "cat", "dog", "é\0"]}),
    "pos_label": (se.ROCAUC(pos_label="dog"), WORDS, {"y_score": SCORES[:, 0]}),
    "classes": (se.LogLoss(classes=["cat", "dog", "fox"]), WORDS, {"y_score": SCORES}),
    "argmax": (se.Suite(a=se.Accuracy(), b=se.ROCAUC()), [0, 1, 2, 0], {"y_pred": SCORES}),
    "outputs": (se.R2(), SCORES[::-1], {"y_pred": SCORES}),
    "multilabel": (se.ROCAUC(multilabel=True), SCORES > 0.25, {"y_score": SCORES[::-1]}),
    "weights": (se.MSE(), [1, 2, 3, 4], {"y_pred": [0, 2, 5, 1], "sample_weight": [2, 0, 1, 5]}),
    "ignored": (se.Accuracy(ignore_label=1), [1, 0, 2, 2], {"y_pred": [1, 0, 0, 2]}),
    "skipped": (se.Accuracy(missing="skip"), [None, *WORDS[1:]], {"y_pred": [*WORDS[:3], None]}),
    "matrix": (se.ConfusionMatrix(), [-1, 1, 1, 5], {"y_pred": [1, 1, -1, 5]}),
}


@pytest.mark.parametrize("labels_first", [False, True])
@pytest.mark.parametrize("name", CASES)
def test_kinds_of_rows_in_batches_and_one_by_one(paths, name, labels_first):
    metric, truth, predictions = CASES[name]
    expected = se.Windowed(metric, "1h").update(truth, **predictions, time=START)
    for parts in [[slice(None)], range(4)]:
        monitor = se.Monitor(paths(), metric)
        for is_label in (labels_first, not labels_first):
            for rows in parts:
                if is_label:
                    monitor.log_labels(range(4)[rows], truth[rows])
                else:
                    columns = {name: column[rows] for name, column in predictions.items()}
                    monitor.log_predictions(range(4)[rows], **columns, time=START)
        assert monitor.snapshot() == expected
        assert counts(monitor) == {"matched": 4}


def test_scores_by_label(paths):
    binary = se.Monitor(paths(), se.LogLoss())
    binary.log_predictions(1, {False: 0.75, True: 0.25})
    binary.log_labels(1, True)
    named = se.Monitor(paths(), se.LogLoss(classes=["a", "b", "c"]))
    named.log_predictions(1, {"c": 0.25, "a": 0.75})
    named.log_labels(1, "c")
    assert_close((binary.result(), named.result()), (math.log(4), math.log(4)))
    with pytest.raises(se.InputError, match="a score for 'd'"):
        named.log_predictions(2, {"d": 1.0})


@pytest.mark.parametrize("box", [tuple, np.array, pd.Series, pl.Series, pa.array])
def test_ids_in_any_container_and_as_numbers_or_text(path, box):
    monitor = se.Monitor(path, se.MAE())
    monitor.log_predictions(box([7, 2**60 + 1, 9]), box([1.0, 2.0, 3.0]))
    monitor.log_labels(box(["7", str(2**60 + 1), "09"]), box([1.0, 2.0, 3.0]))
    assert counts(monitor) == {"matched": 2, "pending": 1, "unmatched_labels": 1}


def test_awkward_ids_stay_apart(path):
    monitor, key = se.Monitor(path, se.MAE()), uuid.UUID(int=5)
    ids = ["'; DROP TABLE joins; --", 'a"b', "a\\b", "😀", "a\n", "a", "A", "1e3", "1000"]
    monitor.log_predictions([*ids, key], range(10))
    monitor.log_labels([str(key), *ids[::-1]], range(9, -1, -1))
    assert (counts(monitor), monitor.result()) == ({"matched": 10}, 0)


def test_a_retry_with_a_later_time_is_a_duplicate(path):
    monitor = se.Monitor(path, se.MAE())
    for hour in (0, 5):
        monitor.log_predictions("a", 1.0, time=START + hour * HOUR)
    assert counts(monitor) == {"pending": 1, "duplicates": 1}
    assert len(monitor.history()) == 1


def test_coverage_by_window_and_by_group(path):
    monitor = se.Monitor(path, se.Accuracy())
    assert math.isnan(monitor.result())
    assert math.isnan(monitor.coverage())
    assert monitor.history() == []
    monitor.log_predictions(range(4), [1] * 4, time=START, group=["a", "a", "b", None])
    monitor.log_predictions(9, 1, time=START + HOUR)
    monitor.log_labels([0, 2, 3], [1, 0, 1])
    assert [(w.predictions, w.count, w.coverage) for w in monitor.history()] == [
        (4, 3, 0.75),
        (1, 0, 0.0),
    ]
    assert (monitor.result(), monitor.coverage()) == (2 / 3, 0.75)
    assert {key: w.coverage for key, w in monitor.segments().items()} == {"a": 0.5, "b": 1, None: 1}


def test_groups_of_several_columns_beside_panes_folded_before_any_group(path, monkeypatch):
    monkeypatch.setattr(panes, "MAX_LOOSE_BYTES", 0)
    monitor, day = se.Monitor(path, se.Accuracy()), dt.date(2024, 5, 1)
    score(monitor, 0, 0.5, rows=4)
    assert monitor.snapshot(by_group=True).result() == {None: 0.5}
    score(monitor, 0, 1.0, rows=2, group={"country": ["fr", None], "day": [day, day]})
    expected = {("fr", day): 1.0, (None, day): 1.0, (None, None): 0.5}
    assert {key: w.result for key, w in monitor.segments().items()} == expected
    assert se.from_bytes(monitor.snapshot(by_group=True).to_bytes()).result() == expected


def test_waits_end_by_the_wall_clock_even_if_nobody_writes(path, wait):
    monitor = se.Monitor(path, se.MAE(), label_wait="1h")
    monitor.log_predictions(["late", "timely"], [1, 1])
    monitor.log_labels("orphan", 1)
    wait(HOUR - 60)
    monitor.log_labels("timely", 1)
    wait(120)
    expected = {"matched": 1, "expired": 1, "expired_labels": 1}
    assert counts(se.Monitor(path, read_only=True)) == expected
    monitor.log_labels(["late", "timely"], [1, 1])
    assert counts(monitor) == expected | {"unmatched_labels": 1, "duplicates": 1}
    wait(2 * HOUR)
    monitor.log_predictions("timely", 5)
    assert counts(monitor) == expected | {"expired_labels": 2, "duplicates": 1, "pending": 1}


def test_a_replay_waits_in_the_time_of_its_data(path):
    monitor = se.Monitor(path, se.MAE(), label_wait="3h")
    for hour in (0, 2, 4):
        monitor.log_predictions(hour, 1, time=START + hour * HOUR)
    with pytest.warns(se.MetricWarning, match="backfill=True"):
        monitor.log_labels([0, 2], [1, 1])
    assert counts(monitor) == {"expired": 1, "matched": 1, "pending": 1, "unmatched_labels": 1}


def test_one_stray_timestamp_ends_no_wait(path):
    monitor = se.Monitor(path, se.MAE(), label_wait="1h")
    for key, moment in enumerate([START, START + 500 * 24 * HOUR, START + 1]):
        monitor.log_predictions(key, 1, time=moment)
    monitor.log_labels([0, 2], [3, 3])
    assert (counts(monitor), monitor.result()) == ({"matched": 2, "pending": 1}, 2)


def test_panes_that_await_labels_push_out_no_others(path):
    monitor = se.Monitor(path, se.MAE(), "2h", "1h", label_wait="5h", retain=3)
    expected = se.Windowed(se.MAE(), "2h", "1h", retain=3)
    for hour in range(12):
        monitor.log_predictions(hour, hour, time=START + hour * HOUR)
        if (late := hour - 4) >= 0:
            monitor.log_labels(late, 0)
            expected.update(0, late, time=START + late * HOUR)
            assert se.from_bytes(monitor.snapshot().to_bytes()) == expected
    for hour in range(12, 40):
        monitor.log_predictions(hour, hour, time=START + hour * HOUR)
    assert len(monitor.history()) < 10


def test_a_monitor_of_a_group_by_reports_by_group(path):
    monitor, expected = se.Monitor(path, se.GroupBy(suite()), "1h", "30m"), offline([0], 500)
    ids, truth, predictions = batch(0, 500)
    monitor.log_predictions(ids, **predictions)
    monitor.log_predictions("late", 1, y_score=0.5, time=START, group="unlabelled")
    monitor.log_labels(ids, truth)
    monitor = se.Monitor(path)
    assert monitor.snapshot() == expected
    assert monitor.snapshot(by_group=False).metric == suite()
    assert monitor.result() == expected.result()
    assert [(w.end, w.count, w.result) for w in monitor.history()] == [
        (w.end, w.count, w.result) for w in expected.history()
    ]
    assert [w.coverage < 1 for w in monitor.history()] == [True, True, False, False]
    with pytest.raises(se.InputError, match="group= is required"):
        monitor.log_predictions("lone", 1, y_score=0.5)
    with pytest.raises(se.InputError, match="another configuration"):
        se.Monitor(path, suite())


def test_a_group_by_keeps_its_limit(path):
    monitor = se.Monitor(path, se.GroupBy(se.MAE(), max_groups=1))
    with pytest.raises(se.InputError, match="2 groups in one pane"):
        monitor.log_predictions([1, 2], [1, 1], group=["a", "b"])


def test_retention_is_that_of_windowed(path):
    monitor = se.Monitor(path, se.MAE(), "2h", "1h", retain=3)
    expected = se.Windowed(se.MAE(), "2h", "1h", retain=3)
    for key, hour in enumerate([0, 1, 2, 5, 6, 0, 5]):
        monitor.log_predictions(key, key, time=START + hour * HOUR, group=f"group {hour}")
        monitor.log_labels(key, 0)
        expected.update(0, key, time=START + hour * HOUR)
    assert se.from_bytes(monitor.snapshot().to_bytes()) == expected
    assert [w.result for w in monitor.history()] == [w.result for w in expected.history()]
    assert list(monitor.segments()) == ["group 5", "group 6"]
    with pytest.raises(se.InputError, match="3 panes kept"):
        monitor.result(at=START + 2 * HOUR)
