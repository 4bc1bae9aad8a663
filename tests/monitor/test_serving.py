import json
import re
import subprocess
from urllib.error import HTTPError
from urllib.parse import urlencode

import pytest

import streameval as se
from tests.monitor.rows import HOUR, START, predict, score
from tests.monitor.serving import eventually, fetch, running, served, started
from tests.monitor.test_signals import log, rows
from tests.support import require, require_program

prometheus = require("prometheus_client")
MARKUP = '<img src=x onerror=alert(1)>"\\\n{{ 1 + 1 }}'


def scrape(monitor, **options):
    registry = prometheus.CollectorRegistry()
    registry.register(monitor.collector(**options))
    return {
        (sample.name.removeprefix("streameval_"), *sample.labels.values()): sample.value
        for family in registry.collect()
        for sample in family.samples
    }


@pytest.fixture(scope="module")
def site(paths):
    path = paths()
    monitor = se.Monitor(path, se.Suite(accuracy=se.Accuracy(), mae=se.MAE()))
    monitor.add_alert("accuracy", below=0.9, per_group=True, name="low")
    for hour in range(3):
        score(monitor, hour, 0.95, group="fr")
        score(monitor, hour, 0.95 if hour < 2 else 0.55, group=MARKUP)
    predict(monitor, 2, 1.0, rows=500, group="unlabelled")
    predict(monitor, 3, 1.0, group="fr")
    with served(path) as url:
        yield monitor, url


def test_the_series(site):
    series = scrape(site[0])
    expected = {
        ("metric_value", "accuracy"): 0.75,
        ("window_rows",): 2000,
        ("window_coverage_ratio",): 0.8,
        ("window_end_timestamp_seconds",): START + 3 * HOUR,
        ("group_metric_value", MARKUP, "accuracy"): 0.55,
        ("group_window_coverage_ratio", "unlabelled"): 0,
        ("pending_predictions",): 1500,
        ("matched_rows_total",): 6000,
        ("alerts_firing", "low"): 1,
        ("group_alert_firing", "low", MARKUP): 1,
        ("dropped_series",): 0,
    }
    assert {key: series[key] for key in expected} == expected
    assert ("group_metric_value", "unlabelled", "accuracy") not in series


def test_undefined_is_absent(path):
    monitor = se.Monitor(path, se.Suite(auc=se.ROCAUC(), brier=se.BrierScore()))
    assert not [key for key in scrape(monitor) if "value" in key[0] or "coverage" in key[0]]
    score(monitor, 0, 0.5)  # one class
    assert [key for key in scrape(monitor) if "value" in key[0]] == [("metric_value", "brier")]


def test_the_cap_keeps_the_largest_groups(path):
    monitor = se.Monitor(path, se.Accuracy())
    score(monitor, 0, 1.0, rows=110, group=[*range(100), *[99] * 10])
    every, capped = scrape(monitor), scrape(monitor, max_series=200)
    assert (len(capped), capped["dropped_series",]) == (200, len(every) - 200)
    assert capped["group_window_rows", "99"] == 11


def test_no_two_groups_share_a_series(path):
    monitor = se.Monitor(path, se.Accuracy())
    keys = [("a,b", "c"), ("a", "b,c"), ("", "x"), (None, "x"), ('""', "x"), ("None", "x")]
    score(monitor, 0, 1.0, rows=len(keys), group=keys)
    assert sum(key[0] == "group_window_rows" for key in scrape(monitor)) == len(keys)


def test_promtool_accepts_the_page(site):
    command, text = [require_program("promtool"), "check", "metrics"], fetch(site[1] + "metrics")
    assert "streameval_group_metric_value" in text
    checked = subprocess.run(command, input=text, text=True, capture_output=True)
    assert (checked.returncode, checked.stdout + checked.stderr) == (0, "")


def test_prometheus_scrapes_it(site, tmp_path):
    job = {"job_name": "model", "static_configs": [{"targets": [site[1].split("/")[2]]}]}
    settings = {"global": {"scrape_interval": "2s"}, "scrape_configs": [job]}
    (tmp_path / "prometheus.yml").write_text(json.dumps(settings))
    command = [
        require_program("prometheus"),
        f"--config.file={tmp_path / 'prometheus.yml'}",
        f"--storage.tsdb.path={tmp_path / 'data'}",
        "--web.listen-address=127.0.0.1:0",
    ]
    with (tmp_path / "log").open("w") as log, running(command, stderr=log):
        listening = re.compile(r'Listening on" address=(127\.0\.0\.1:\d+)')
        address = eventually(lambda: listening.search((tmp_path / "log").read_text()))[1]
        query = urlencode({"query": 'streameval_group_metric_value{metric="accuracy"}'})
        url = f"http://{address}/api/v1/query?{query}"
        found = eventually(lambda: json.loads(fetch(url))["data"]["result"])
    assert {row["metric"]["group"]: row["value"][1] for row in found} == {
        "fr": "0.95",
        MARKUP: "0.55",
    }


def test_the_json(site):
    monitor, url = site
    windows = json.loads(fetch(url + "history.json"))["windows"]
    assert [(w["end"], w["count"], w["coverage"], w["metrics"]) for w in windows] == [
        (w.end.isoformat(), w.count, w.coverage, w.result if w.count else {})
        for w in monitor.history()
    ]
    assert json.loads(fetch(url + "history.json?limit=1"))["windows"] == windows[-1:]
    assert json.loads(fetch(url + "status.json"))["health"] == monitor.health()


@pytest.mark.parametrize(
    ("route", "request_", "status"),
    [
        ("", {"data": b"{}"}, 405),
        ("history.json?limit=-1", {}, 400),
        ("status.json", {"headers": {"Host": "other.invalid"}}, 400),
        ("fraud.db", {}, 404),
    ],
)
def test_the_server_only_reads_and_only_on_loopback(site, route, request_, status):
    assert site[1].startswith("http://127.0.0.1:")
    with pytest.raises(HTTPError, match=str(status)):
        fetch(site[1] + route, **request_)


def test_a_few_rows_are_not_exported_as_a_metric(path):
    monitor = se.Monitor(path, se.Accuracy())
    score(monitor, 0, 0.06, group="fr")
    score(monitor, 0, 1.0, rows=3, group="de")
    monitor.log_labels(predict(monitor, 1, 1.0, group="fr")[:3], [1, 1, 1])
    assert scrape(monitor)["metric_value", "accuracy"] == 1
    assert scrape(monitor, min_coverage=0.5)["window_rows",] == 1003
    values = {
        k[1:-1]: v for k, v in scrape(monitor, min_rows=100).items() if "metric_value" in k[0]
    }
    assert values == {(): 63 / 1003, ("fr",): 0.06}
    assert ("metric_value", "accuracy") not in scrape(monitor, min_rows=2000)
    with started("serve", path, "--port", 0, "--min-rows", 100) as server:
        url = server.stdout.readline().strip()
        assert "streameval_window_rows 1003.0" in fetch(url + "metrics")
        segments = json.loads(fetch(url + "status.json"))["segments"]
        assert [each["metrics"] for each in segments] == [{}, {"accuracy": 0.06}]
        assert json.loads(fetch(url + "history.json"))["windows"][-1]["metrics"] == {}


def test_signals_and_statuses_are_exported(path):
    monitor, (truth, scores) = se.Monitor(path, se.Suite(auc=se.ROCAUC())), rows(0)
    monitor.set_reference(y_true=truth, y_score=scores, group=["fr"] * len(truth))
    monitor.add_alert("auc", below=0.5, min_rows=10_000, name="real")
    monitor.add_alert("signal:psi", above=0.2, per_group=True, name="psi")
    log(monitor, 0, y_score=scores, truth=truth, group="fr")
    log(monitor, 1, y_score=rows(1, spread=1)[1], group="fr")
    series, signals = scrape(monitor), monitor.signals()
    expected = {
        ("rule_status", "real", "unjudged", "too_few_rows"): 1,
        ("rule_status", "psi", "firing", "past_limit"): 1,
        ("rule_groups", "psi", "firing"): 1,
        ("signal_window_end_timestamp_seconds",): START + 2 * HOUR,
        ("signal", "coverage"): 0,
        ("signal", "psi"): signals["psi"],
        ("signal_low", "estimated_auc"): signals["estimated_auc_low"],
        ("group_signal", "fr", "estimated_auc"): signals["estimated_auc"],
        ("metric_estimate", "auc"): monitor.signals(START)["estimated_auc"],
    }
    assert {key: series[key] for key in expected} == expected
