"""Shadow models and units."""

import math

import numpy as np
import pytest

import streameval as se
from streameval.monitor.store import panes
from tests.monitor.rows import START, batch, counts, suite

MODELS = ["live", "shadow"]


def duel(number, size=60):
    ids, truth, rows = batch(number, size)
    scores = {"live": rows["y_score"], "shadow": (rows["y_score"] + truth) / 2.5}
    rows |= {"y_score": scores, "y_pred": {name: each >= 0.5 for name, each in scores.items()}}
    return ids, truth, rows


def row_of(value, row):
    return (
        {k: row_of(v, row) for k, v in value.items()}
        if isinstance(value, dict)
        else value[row].item()
    )


@pytest.mark.parametrize("loose_bytes", [panes.MAX_LOOSE_BYTES, 0])
@pytest.mark.parametrize(("has_models", "has_units"), [(True, False), (False, True), (True, True)])
def test_a_monitor_equals_the_offline_accumulator(
    path, monkeypatch, has_models, has_units, loose_bytes
):
    monkeypatch.setattr(panes, "MAX_LOOSE_BYTES", loose_bytes)
    metric = se.ByUnit(suite()) if has_units else suite()
    metric = se.Compare(metric, MODELS) if has_models else metric
    monitor, expected = (
        se.Monitor(path, metric, "2h", "1h"),
        se.Windowed(se.GroupBy(metric), "2h", "1h"),
    )
    ids, truth, rows = duel(0) if has_models else batch(0, 60)
    if has_units:
        rows["unit"] = np.char.add("user ", (np.arange(60) // 3).astype(str))
    monitor.log_labels(ids[:30], truth[:30])
    for row in range(2):
        monitor.log_predictions(ids[row], **row_of(rows, row))
    monitor.log_predictions(ids, **rows)
    monitor.log_labels(ids[30:], truth[30:])
    expected.update(truth, **rows)
    assert counts(monitor) == {"matched": 60, "duplicates": 2}
    assert se.from_bytes(monitor.snapshot(by_group=True).to_bytes()) == expected
    assert monitor.result() == expected.snapshot().total().result()
    assert monitor.merge(expected) == 60
    assert monitor.snapshot(by_group=True) == expected + expected
    assert monitor.check() == []


@pytest.mark.parametrize(
    ("metric", "truth", "predicted"),
    [
        (se.Accuracy(), ["a", "b"], {"live": ["a", "a"], "shadow": ["a", "b"]}),
        (se.MAE(), [1, 2], {"live": [1, 4], "shadow": [0.5, 2]}),
        (
            se.LogLoss(classes=["a", "b"]),
            ["a"],
            {"live": [{"a": 0.7, "b": 0.3}], "shadow": [{"b": 0.1, "a": 0.9}]},
        ),
    ],
)
def test_kinds_of_predictions(path, metric, truth, predicted):
    monitor = se.Monitor(path, se.Compare(metric, MODELS))
    monitor.log_predictions(range(len(truth)), predicted)
    monitor.log_labels(range(len(truth)), truth)
    assert monitor.result() == se.Compare(metric, MODELS).update(truth, predicted).result()


def test_bad_calls_name_the_model_or_the_unit(path):
    monitor = se.Monitor(path, se.Compare(se.ByUnit(se.F1()), MODELS))
    monitor.log_predictions(1, {"live": 1, "shadow": 0}, unit="ann")
    for arguments, message in [
        ({"y_pred": {"live": 1}, "unit": "bo"}, "shadow"),
        ({"y_pred": {"live": 1, "shadow": 2}, "unit": "bo"}, "shadow.*would make the labels"),
        ({"y_pred": 1, "unit": "bo"}, "no mapping"),
        ({"y_pred": {"live": 1, "shadow": 1}}, "unit= is required"),
        ({"y_pred": {"live": 1, "shadow": 1}, "unit": 7}, "unit keys are"),
    ]:
        with pytest.raises(se.InputError, match=message):
            monitor.log_predictions(2, **arguments)
    with pytest.raises(se.InputError, match="cannot gain or lose"):
        monitor.reconfigure(se.Compare(se.F1(), MODELS))


@pytest.mark.parametrize("wrap", [lambda metric: metric, se.ByUnit])
def test_a_comparison_keeps_its_differences_when_it_gains_a_metric(path, monkeypatch, wrap):
    monkeypatch.setattr(panes, "MAX_LOOSE_BYTES", 0)
    metric, (ids, truth, rows) = se.Compare(wrap(suite()), MODELS), duel(0, 1000)
    rows = {name: rows[name] for name in ("y_pred", "y_score")}
    rows |= {"unit": np.arange(1000) // 2} if wrap is se.ByUnit else {}
    monitor = se.Monitor(path, metric)
    monitor.log_predictions(ids, **rows, time=START)
    monitor.log_labels(ids, truth)
    monitor.reconfigure(se.Compare(wrap(se.Suite(f1=se.F1(), loss=se.LogLoss())), MODELS))
    assert math.isnan(monitor.result()["shadow"]["loss"])
    with monitor._reading() as store:
        readings = store.metrics(store.window(store.current()))
    assert readings["shadow/loss"].count == 0
    expected = metric.update(truth, **rows).difference("shadow", "f1")
    assert readings["shadow/f1"].change().difference(0.95) == expected


@pytest.mark.parametrize("by_unit", [False, True])
def test_wild_errors_of_one_model_fire_its_rules_and_those_on_the_difference(path, by_unit):
    random, metrics = np.random.default_rng(0), se.Suite(mae=se.MAE(), r2=se.R2())
    monitor = se.Monitor(path, se.Compare(se.ByUnit(metrics) if by_unit else metrics, MODELS))
    monitor.add_alert("shadow/mae", above=0.8)
    monitor.add_alert("shadow/r2", below=0.96)
    monitor.add_alert("difference:mae", above=0)
    monitor.add_alert("difference:r2", below=0)
    for hour in range(6):
        ids, truth = np.arange(1000) + 1000 * hour, random.normal(0, 5, 1000)
        predicted = {model: truth + random.normal(size=1000) for model in MODELS}
        predicted["shadow"][:10] += 1e6 * (hour == 5)
        unit = ids % 200 if by_unit else None
        monitor.log_predictions(ids, predicted, time=START + 3600 * hour, unit=unit)
        monitor.log_labels(ids, truth)
        assert len(monitor.alerts()) == 4 * (hour == 5)
