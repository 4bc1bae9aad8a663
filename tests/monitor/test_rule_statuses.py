"""Rules that neither miss nor cry wolf, and that say when they cannot be judged."""

import time

import numpy as np
import pytest

import streameval as se
from tests.monitor.rows import HOUR, START, predict, score


def standing(monitor):
    [status] = monitor.rules().values()
    return status.status, status.cause


def log(monitor, hour, truth, predicted=None, **named):
    ids = range(hour * 10**6, hour * 10**6 + len(truth))
    monitor.log_predictions(ids, predicted, time=START + hour * HOUR, **named)
    monitor.log_labels(ids, truth)


def test_each_status_in_turn(path):
    monitor = se.Monitor(path, se.Accuracy(), label_wait="30d")
    name = monitor.add_alert("accuracy", below=0.9, min_coverage=0.5)
    assert standing(monitor) == ("unjudged", "no_rows")
    score(monitor, 0, 0.0, rows=20)
    assert monitor.rules()[name].reason == "accuracy has 20 labelled rows, and needs 100"
    predict(monitor, 0, 1.0, rows=900)
    score(monitor, 0, 1.0, rows=100)
    assert standing(monitor) == ("unjudged", "low_coverage")
    for hour, accuracy, expected in [
        (1, 0.95, ("passing", "within_limit")),
        (2, 0.89, ("unjudged", "within_noise")),
        (3, 0.5, ("firing", "past_limit")),
        (4, 0.89, ("firing", "within_noise")),
    ]:
        score(monitor, hour, accuracy)
        status = monitor.rules()[name]
        assert (standing(monitor), status.value) == (expected, accuracy)
        assert status.time.timestamp() == START + (hour + 1) * HOUR


def test_a_window_that_is_filling_is_passed_over_and_one_that_failed_to_is_not(path, wait):
    monitor = se.Monitor(path, se.Accuracy(), label_wait="5h")
    monitor.add_alert("accuracy", below=0.9)
    score(monitor, 0, 1.0)
    predict(monitor, 1, 0.0)
    score(monitor, 2, 0.0, rows=3)
    assert standing(monitor) == ("passing", "within_limit")
    wait(HOUR)
    assert standing(monitor) == ("unjudged", "too_few_rows")
    score(monitor, 3, 1.0)
    assert standing(monitor) == ("passing", "within_limit")
    wait(7 * HOUR)
    assert standing(monitor) == ("unjudged", "no_rows")


def test_an_unsettled_window_is_not_judged(path, wait):
    monitor = se.Monitor(path, se.Accuracy(), label_wait="2h", default_label=0)
    monitor.add_alert("accuracy", below=0.9)
    monitor.log_labels(predict(monitor, 0, 1.0)[:500], np.ones(500))
    assert standing(monitor) == ("unjudged", "too_early")
    wait(2.5 * HOUR)
    assert standing(monitor) == ("unjudged", "unchecked")
    monitor.check_alerts()
    assert standing(monitor) == ("firing", "past_limit")


@pytest.mark.filterwarnings("ignore:.* is only known to within")
def test_wide_bounds_and_an_undefined_number(path):
    monitor, truth = se.Monitor(path, se.ROCAUC(thresholds=[0.5])), np.arange(1000) % 2
    monitor.add_alert("rocauc", below=0.8)
    log(monitor, 0, truth, np.linspace(0.6, 0.7, 1000) + truth / 5)
    assert standing(monitor) == ("unjudged", "wide_bounds")
    log(monitor, 1, truth * 0, truth)
    assert standing(monitor) == ("unjudged", "undefined")


def test_many_rare_classes_cry_no_wolf_and_hide_no_collapse(path):
    monitor, random = se.Monitor(path, se.F1(average="macro")), np.random.default_rng(0)
    monitor.add_alert("f1", below=0.65)
    shares = 1 / np.arange(1, 1001)
    for hour, right in enumerate([0.7, 0.7, 0.7, 0.7, 0.3]):
        truth = random.choice(1000, 2000, p=shares / shares.sum())
        log(monitor, hour, truth, np.where(random.random(2000) < right, truth, truth[::-1]))
        expected = ("unjudged", "untrusted_interval") if hour < 4 else ("firing", "past_limit")
        assert standing(monitor) == expected


@pytest.mark.parametrize("by_unit", [False, True])
@pytest.mark.parametrize(
    ("metric", "limit"),
    [(se.MAE(), {"above": 1}), (se.RMSE(), {"above": 1}), (se.R2(), {"below": 0.99})],
    ids=str,
)
def test_outliers_do_not_silence_a_rule(path, metric, limit, by_unit):
    monitor = se.Monitor(path, se.Suite(m=se.ByUnit(metric) if by_unit else metric))
    monitor.add_alert("m", **limit)
    truth, errors = np.random.default_rng(0).normal(size=(2, 1000))
    truth, named = 10 * truth, {"unit": np.arange(1000) // 5} if by_unit else {}
    log(monitor, 0, truth, truth + errors * 0.8, **named)
    assert standing(monitor) == ("passing", "within_limit")
    log(monitor, 1, truth, truth + 3 * errors + 1e6 * (np.arange(1000) < 3), **named)
    assert standing(monitor) == ("firing", "past_limit")


@pytest.mark.parametrize("metric", [se.Accuracy(), se.MAE()], ids=str)
def test_rows_of_one_user_are_one_piece_of_evidence(tmp_path, metric):
    users, fired = np.arange(5000) // 50, []
    limit = {"below": 0.9} if metric.higher_is_better else {"above": 0.1}
    for kept, named in [(metric, {}), (se.ByUnit(metric), {"unit": users})]:
        monitor = se.Monitor(tmp_path / str(len(fired)), se.Suite(m=kept))
        monitor.add_alert("m", **limit)
        for hour, unlucky in enumerate([15, 60]):
            log(monitor, hour, np.ones(5000), 1.0 * (users >= unlucky), **named)
        fired.append(monitor.alerts()[0].time.timestamp())
    assert fired == [START + HOUR, START + 2 * HOUR]


def test_a_rule_on_a_difference_pairs_the_rows(path):
    duel = se.Compare(se.Suite(accuracy=se.Accuracy()), models=["old", "new"])
    monitor, place = se.Monitor(path, duel), np.arange(1000)
    monitor.add_alert("difference:accuracy", below=0, name="paired")
    monitor.add_alert("new/accuracy", below=0.7, name="alone")
    log(monitor, 0, np.ones(1000), {"old": place >= 300, "new": place >= 340})
    [alert] = monitor.alerts()
    assert (alert.rule, alert.value) == ("paired", pytest.approx(-0.04))
    assert monitor.rules()["alone"].cause == "within_noise"
    with pytest.raises(se.InputError, match=r"name one of \['new/accuracy'\]"):
        monitor.add_alert("difference:old/accuracy", below=0)


@pytest.mark.parametrize("by", ["country", 0, ["country"]])
def test_a_rule_on_one_column_of_the_key(path, by):
    monitor = se.Monitor(path, se.Accuracy())
    name = monitor.add_alert("accuracy", below=0.9, by=by)
    for country, accuracy, rows in [("de", 1.0, 200), ("fr", 0.5, 200), ("it", 0.0, 10)]:
        keys = {"country": [country] * rows, "shop": np.arange(rows) % 10}
        score(monitor, 0, accuracy, rows, keys)
    monitor.check_alerts()
    status = monitor.rules()[name]
    assert {key: each.status for key, each in status.groups.items()} == {
        "de": "passing",
        "fr": "firing",
        "it": "unjudged",
    }
    assert status.reason.startswith("of 3 groups, 1 firing, 1 passing, 1 unjudged; accuracy for fr")
    monitor.remove_alert(name)
    assert [(alert.firing, alert.group) for alert in monitor.alerts()] == [
        (True, "fr"),
        (False, "fr"),
    ]


def test_a_column_that_the_key_lacks(path):
    monitor = se.Monitor(path, se.Accuracy())
    name = monitor.add_alert("accuracy", below=0.9, by="city")
    score(monitor, 0, 0.5, 200, {"country": ["fr"] * 200, "shop": [1] * 200})
    assert "no column named 'city'" in monitor.rules()[name].reason
    with pytest.raises(se.InputError, match="no column named 'town'"):
        monitor.add_alert("accuracy", below=0.9, by="town")


def test_an_alert_says_when_it_fired_by_the_clock(path):
    monitor, before = se.Monitor(path, se.Accuracy(), "1d"), time.time()
    monitor.add_alert("accuracy", below=0.9)
    score(monitor, 0, 0.5)
    assert before - 1e-3 <= monitor.alerts()[0].raised_at.timestamp() <= time.time()


def test_the_statuses_of_rules_on_counts(path, wait):
    monitor = se.Monitor(path, se.Accuracy(), label_wait="2h")
    monitor.add_alert("signal:predictions", below=500)
    monitor.add_alert("signal:coverage", below=0.8)

    def causes():
        return [status.cause for status in monitor.rules().values()]

    predict(monitor, 0, 1.0, rows=200)
    assert causes() == ["too_early", "too_early"]
    score(monitor, 1, 1.0)
    predict(monitor, 2, 1.0, rows=200)
    assert causes() == ["within_limit", "within_limit"]
    wait(3.5 * HOUR)
    assert causes() == ["unchecked", "unchecked"]
    monitor.check_alerts()
    assert [(each.status, each.value) for each in monitor.rules().values()] == [("firing", 0)] * 2


def test_a_limit_on_coverage_is_a_share(path):
    with pytest.raises(se.InputError, match="from 0 to 1, not 80"):
        se.Monitor(path, se.Accuracy()).add_alert("signal:coverage", below=80)


def test_the_window_that_resolved_a_rule_fires_it_again_only_by_corrections(path):
    monitor = se.Monitor(path, se.Accuracy(), corrections=True)
    rule = monitor.add_alert("accuracy", below=0.9)
    monitor.log_predictions(range(1000), np.ones(1000), time=START)
    monitor.log_labels(range(200), np.zeros(200))
    monitor.log_labels(range(200), np.ones(200), replace=True)
    monitor.log_labels(range(200, 1000), np.zeros(800))
    assert monitor.check_alerts() == []
    status = monitor.rules()[rule]
    assert (status.status, status.cause) == ("unjudged", "past_limit")
    assert "a later window must fire it" in status.reason
    monitor.log_labels(range(200), np.zeros(200), replace=True)
    assert [alert.firing for alert in monitor.alerts()] == [True, False, True]
