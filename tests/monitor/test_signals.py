"""What a monitor says before the labels come."""

import itertools
import math
import time

import numpy as np
import pytest
from scipy.special import expit, logit
from sklearn import metrics as sk

import streameval as se
from tests.monitor.rows import HOUR, START, predict

_ids = itertools.count(10**9)


def rows(seed, size=5000, spread=2.0):
    """Return truths and overconfident scores. A smaller spread makes the rows harder to tell."""
    random = np.random.default_rng(seed)
    inputs = random.normal(0, spread, size)
    return random.random(size) < expit(inputs - 0.5), expit(2.2 * inputs + 1)


def log(monitor, hour, *given, truth=None, **named):
    size = len(given[0] if given else named["y_score"])
    ids = list(itertools.islice(_ids, size))
    monitor.log_predictions(ids, *given, time=START + hour * HOUR, **named)
    if truth is not None:
        monitor.log_labels(ids, truth)


def story(monitor):
    return [(a.firing, (a.time.timestamp() - START) // HOUR - 1) for a in monitor.alerts()]


@pytest.fixture
def monitor(path):
    suite = se.Suite(auc=se.ROCAUC(), accuracy=se.Accuracy(threshold=0.5))
    return se.Monitor(path, suite, label_wait="30d")


def test_without_a_reference_there_are_counts(monitor):
    assert monitor.signals()["predictions"] == 0
    truth, scores = rows(0, 400)
    log(monitor, 0, y_score=scores, truth=truth)
    log(monitor, 1, y_score=scores[:300])
    assert monitor.signals() == {"predictions": 300, "coverage": 0}
    assert monitor.signals(at=START) == {"predictions": 400, "coverage": 1}


@pytest.mark.parametrize("source", ["rows", "span"])
def test_estimates_follow_a_shift_of_the_inputs(monitor, path, source):
    truth, scores = rows(0, 20_000)
    if source == "rows":
        monitor.set_reference(y_true=truth, y_score=scores)
    else:
        log(monitor, 0, y_score=scores, truth=truth)
        log(monitor, 1, y_score=scores, truth=~truth)
        monitor.set_reference(start=START, end=START + HOUR)
    truth, scores = rows(1, spread=1.2)
    log(monitor, 2, y_score=scores)
    found = se.Monitor(path, read_only=True).signals()
    real = {"auc": sk.roc_auc_score(truth, scores), "accuracy": np.mean(truth == (scores >= 0.5))}
    for name, value in real.items():
        low, high = found[f"estimated_{name}_low"], found[f"estimated_{name}_high"]
        assert 0.02 < high - low < 0.04
        assert found[f"estimated_{name}"] == pytest.approx(value, abs=0.02)  # it fell by 0.09
        assert found[f"estimated_{name}"] == pytest.approx((low + high) / 2)


def test_psi_is_the_usual_index_over_tenths(monitor):
    before, after = rows(0, 50_000)[1], rows(1, 50_000, 1.4)[1]
    monitor.set_reference(y_score=before)
    log(monitor, 0, y_score=after)
    edges = np.quantile(before, np.linspace(0, 1, 11))
    shares = np.histogram(after, edges)[0] / len(after)
    expected = pytest.approx(((shares - 0.1) * np.log(shares / 0.1)).sum(), rel=0.03)
    assert monitor.signals() == {"predictions": 50_000, "coverage": 0, "psi": expected}


def test_the_noise_of_small_windows_is_no_shift(monitor):
    monitor.set_reference(y_score=rows(0)[1])
    monitor.add_alert("signal:psi", above=0.02)
    for hour in range(40):  # the plain index averages 0.09 here
        log(monitor, hour, y_score=rows(hour + 1, 100)[1])
    assert monitor.alerts() == []
    assert np.mean([monitor.signals(START + hour * HOUR)["psi"] for hour in range(40)]) < 0.03


def test_a_thousand_scores_of_zero_fire_before_any_label(monitor):
    monitor.add_alert("signal:psi", above=0.2)
    monitor.add_alert("signal:estimated_auc", below=0.8)
    log(monitor, 0, y_score=rows(1, 1000)[1])
    assert {each.cause for each in monitor.rules().values()} == {"no_reference"}
    truth, scores = rows(0)
    monitor.set_reference(y_true=truth, y_score=scores)
    assert {each.status for each in monitor.rules().values()} == {"passing"}
    log(monitor, 1, y_score=np.zeros(1000))
    with pytest.warns(se.MetricWarning, match="100% of the scores lie outside"):
        assert monitor.signals()["estimated_auc"] == 0.5
    log(monitor, 2, y_score=rows(2, 1000)[1])
    assert story(monitor) == [(True, 1), (True, 1), (False, 2), (False, 2)]
    assert monitor.alerts()[1].message == "estimated_auc is 0.5000, below 0.8 (1,000 predictions)"


def test_the_estimate_of_a_ranking_is_doubted_when_one_class_is_hardly_expected(monitor):
    truth, scores = rows(0)
    monitor.set_reference(y_true=truth, y_score=scores)
    monitor.add_alert("signal:estimated_auc", below=0.1, name="auc")
    monitor.add_alert("signal:estimated_accuracy", below=0.1, name="accuracy")
    log(monitor, 0, y_score=np.sort(scores)[-100:])
    with pytest.warns(se.MetricWarning, match="under 5 rows of one are expected"):
        monitor.signals()
    causes = {name: each.cause for name, each in monitor.rules().items()}
    assert causes == {"auc": "untrusted_interval", "accuracy": "within_limit"}


def test_late_predictions_are_judged_and_a_new_reference_resolves(monitor):
    monitor.set_reference(y_score=rows(0)[1])
    monitor.add_alert("signal:psi", above=0.2)
    log(monitor, 1, y_score=rows(1, 1000)[1])
    log(monitor, 0, y_score=rows(2, 1000, 0.5)[1])
    monitor.check_alerts()
    log(monitor, 2, y_score=rows(3, 1000, 0.5)[1])
    monitor.set_reference(start=START + 2 * HOUR)
    assert story(monitor) == [(True, 0), (False, 1), (True, 2), (False, 2)]


@pytest.mark.parametrize(
    ("metric", "usual", "moved"),
    [
        (se.MAE(), np.arange(1000.0), np.arange(1000.0) + 400),
        (se.Accuracy(), ["a", "b"] * 500, ["a", "b", "c", "c"] * 250),
        (se.LogLoss(), np.eye(3)[np.arange(1000) % 3], np.eye(3)[np.arange(1000) % 2]),
    ],
    ids=["values", "labels", "per-class scores"],
)
def test_psi_of_each_kind_of_prediction(path, metric, usual, moved):
    monitor = se.Monitor(path, metric)
    monitor.set_reference(y_pred=usual)
    for hour, predictions in enumerate([usual, moved]):
        log(monitor, hour, predictions)
    assert monitor.signals(START) == {"predictions": 1000, "coverage": 0, "psi": 0}
    assert monitor.signals()["psi"] > 0.5


@pytest.mark.parametrize("form", ["strings", "columns", "logits", "labels too"])
def test_estimates_are_the_same_in_each_form(tmp_path, form):
    def estimate(name, suite, as_truth, as_scores, with_labels=False):
        monitor, (truth, scores) = se.Monitor(tmp_path / name, suite), rows(0)
        monitor.set_reference(y_true=as_truth(truth), y_score=as_scores(scores))
        scores = rows(1, spread=1.2)[1]
        log(monitor, 0, *[scores >= 0.5] * with_labels, y_score=as_scores(scores))
        return [monitor.signals()[f"estimated_{member}"] for member in "ab"]

    def suite(**named):
        return se.Suite(a=se.ROCAUC(**named), b=se.F1(threshold=0.5, **named))

    same = np.asarray
    case = {
        "strings": (suite(pos_label="bad"), lambda y: np.where(y, "bad", "good"), same),
        "columns": (se.Suite(a=se.ROCAUC(), b=se.F1()), same, lambda s: np.c_[1 - s, s]),
        "logits": (se.Suite(a=se.ROCAUC(), b=se.F1(threshold=0)), same, logit),
        "labels too": (se.Suite(a=se.ROCAUC(), b=se.F1()), same, same, True),
    }[form]
    assert estimate("a", *case) == pytest.approx(estimate("b", suite(), same, same), abs=0.003)


def test_a_group_is_compared_with_its_own_past(monitor):
    def window(seed, spreads):
        parts = [rows(seed + place, 2000, spread) for place, spread in enumerate(spreads)]
        keys = {"country": np.repeat(["de", "fr"], 2000), "app": np.tile(["a", "b"], 2000)}
        return *map(np.concatenate, zip(*parts, strict=True)), keys

    truth, scores, keys = window(0, [3, 1])
    monitor.set_reference(y_true=truth, y_score=scores, group=keys)
    monitor.add_alert("signal:psi", above=0.2, by="country")
    for hour, spreads in enumerate([[3, 1], [3, 3]]):
        log(monitor, hour, y_score=window(2 + 2 * hour, spreads)[1], group=keys)
    assert [(alert.group, alert.rule) for alert in monitor.alerts()] == [
        ("fr", "signal:psi above 0.2 by country")
    ]
    groups = monitor.signals(START, by_group=True)
    assert groups["de", "a"]["estimated_auc"] > groups["fr", "a"]["estimated_auc"] + 0.1
    assert max(each["psi"] for each in groups.values()) < 0.05


def test_each_model_of_a_compare_has_its_signals(path):
    monitor = se.Monitor(path, se.Compare(se.Suite(auc=se.ROCAUC()), models=["old", "new"]))
    (truth, scores), later = rows(0), rows(1)[1]
    ids = range(len(truth))
    monitor.log_predictions(ids, y_score={"old": scores, "new": scores}, time=START)
    monitor.log_labels(ids, truth)
    later = {"old": later, "new": later.clip(0.3, 0.7)}
    monitor.log_predictions(range(-5000, 0), y_score=later, time=START + HOUR)
    monitor.set_reference(end=START + HOUR)
    found = monitor.signals()
    assert found["old/psi"] < 0.01 < 1 < found["new/psi"]
    assert found["old/estimated_auc"] > found["new/estimated_auc"] + 0.1
    monitor.set_reference(y_true=truth, y_score={"old": scores, "new": scores})
    assert monitor.signals() == pytest.approx(found)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({}, "either start= and end=, or rows"),
        ({"start": 0, "y_score": [0.5]}, "either start= and end=, or rows"),
        ({"start": 0, "end": 1}, "no predictions from that span"),
        ({"y_true": [0, 1]}, "needs predictions"),
        ({"y_score": [0.5] * 49}, "at least 50"),
        ({"y_score": [math.nan] * 100}, "is missing"),
        ({"y_true": [0, 1], "y_score": [0.5] * 100}, "shape"),
    ],
)
def test_bad_references(monitor, given, message):
    with pytest.raises(se.InputError, match=message):
        monitor.set_reference(**given)
    assert "psi" not in monitor.signals()


def test_a_reference_with_too_few_positives_says_so(monitor):
    with pytest.warns(se.MetricWarning, match="psi but no estimates"):
        monitor.set_reference(y_true=np.arange(500) < 5, y_score=rows(0, 500)[1])


@pytest.mark.parametrize("every", ["1h", "20m"])
def test_silence_fires_at_the_next_check_and_traffic_resolves(path, wait, every):
    monitor = se.Monitor(path, se.Accuracy(), "1h", every)
    monitor.add_alert("signal:predictions", below=500)
    for step in range(9):
        monitor.log_predictions(range(step * 600, step * 600 + 600), np.ones(600))
        wait(20 * 60)
        assert monitor.check_alerts() == []
    wait(2 * HOUR)
    [alert] = monitor.check_alerts()
    assert (alert.firing, alert.message) == (True, "predictions is 0, below 500")
    assert abs(alert.raised_at.timestamp() - time.time()) < 60
    wait(5 * HOUR)
    assert monitor.check_alerts() == []
    monitor.log_predictions(range(-600, 0), np.ones(600))
    assert [alert.firing for alert in monitor.alerts()] == [True, False]


def test_a_store_that_never_gets_a_row_fires(path, wait):
    monitor = se.Monitor(path, se.Accuracy())
    name = monitor.add_alert("signal:predictions", below=1)
    assert (monitor.check_alerts(), monitor.rules()[name].cause) == ([], "too_early")
    wait(2 * HOUR)
    assert [alert.firing for alert in monitor.check_alerts()] == [True]


def test_a_replay_has_gaps_and_floods_but_no_silence_after_it(path):
    monitor = se.Monitor(path, se.Accuracy())
    monitor.add_alert("signal:predictions", below=500, name="few")
    monitor.add_alert("signal:predictions", above=1500, name="many")
    for hour, size in {0: 100, 1: 1000, 5: 1000, 6: 2000, 7: 1000, 8: 100}.items():
        predict(monitor, hour, 1.0, size)
        monitor.check_alerts()
    assert story(monitor) == [(True, 4), (False, 5), (True, 6), (False, 7)]


def test_a_group_that_falls_silent(path):
    monitor = se.Monitor(path, se.Accuracy())
    monitor.add_alert("signal:predictions", below=100, per_group=True)
    for hour, groups in enumerate(["ab", "ab", "a", "a", "ab"]):
        for group in groups:
            predict(monitor, hour, 1.0, 200, group)
    monitor.check_alerts()
    assert story(monitor) == [(True, 2), (False, 4)]
    assert {alert.group for alert in monitor.alerts()} == {"b"}


@pytest.mark.parametrize("wait_by", [{"label_wait": "2h"}, {}])
def test_stopped_labels_fire_and_late_ones_do_not(path, wait_by):
    monitor, sent = se.Monitor(path, se.Accuracy(), **wait_by), []
    monitor.add_alert("signal:coverage", below=0.8, after=None if wait_by else "2h")
    for hour in range(12):
        sent.append(predict(monitor, hour, 1.0, 200))
        if hour and hour not in range(5, 10):
            monitor.log_labels(sent[hour - 1], np.ones(200))
        monitor.check_alerts()
    assert story(monitor) == [(True, 4), (False, 9)]


def test_coverage_falls_due_when_nothing_arrives_and_default_labels_do_not_hide_it(path, wait):
    monitor = se.Monitor(path, se.Accuracy(), label_wait="1h", default_label=0)
    monitor.add_alert("signal:coverage", below=0.01)
    monitor.log_predictions(range(500), np.ones(500))
    assert monitor.check_alerts() == []
    wait(3 * HOUR)
    assert [alert.value for alert in monitor.check_alerts()] == [0]


@pytest.mark.parametrize(
    ("name", "rule", "message"),
    [
        ("signal:estimated_mae", {}, r"the signals are \['predictions', 'coverage', 'psi'\]"),
        ("signal:psi", {"after": "1h"}, "after= is for"),
        ("signal:psi", {"min_coverage": 0.5}, "no min_coverage"),
        ("difference:mae", {}, "Compare"),
        ("mae", {"by": True}, "names or positions"),
    ],
)
def test_bad_rules(path, name, rule, message):
    with pytest.raises(se.InputError, match=message):
        se.Monitor(path, se.MAE()).add_alert(name, above=1, **rule)


def test_an_estimates_interval_stays_in_the_metrics_range(monitor):
    """The window expects about one negative row, so its ROC-AUC could be anything."""
    monitor.set_reference(y_true=np.repeat([0, 1, 1], 500), y_score=np.linspace(0, 1, 1500))
    log(monitor, 0, y_score=np.r_[np.linspace(0.4, 0.9, 2000), 0.3])
    with pytest.warns(se.MetricWarning, match="under 5 rows of one are expected"):
        signals = monitor.signals()
    assert (signals["estimated_auc_low"], signals["estimated_auc_high"]) == (0, 1)


def test_an_estimated_perplexity_is_at_least_1(path):
    monitor = se.Monitor(path, se.Perplexity())
    scores = np.repeat([1e-15, 1 - 1e-15], 25)
    monitor.set_reference(y_true=scores > 0.5, y_score=scores)
    log(monitor, 0, y_score=scores)
    assert monitor.signals()["estimated_perplexity_low"] == 1
