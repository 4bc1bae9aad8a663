"""The commands for rules and signals, with a webhook on loopback."""

import base64
import http.server
import json
import subprocess
import threading
import time
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import streameval as se
from streameval.cli import main
from tests.monitor.rows import START, score
from tests.monitor.serving import eventually, started
from tests.monitor.test_signals import log, rows

SECRET = "T0KEN"


@pytest.fixture
def run(capsys):
    def run(*arguments, status=0):
        found, output = main(["monitor", *map(str, arguments)]), capsys.readouterr()
        assert found == status, output.err
        assert SECRET not in output.out + output.err
        return output

    return run


@pytest.fixture
def hook(monkeypatch):
    """A server that gives its `answers` in turn, and then 200. None is no answer."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            server.posts.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            server.headers = self.headers
            if (status := server.answers.pop(0) if server.answers else 200) is None:
                done.wait(5)
                return
            self.send_response(status)
            self.send_header("Location", server.url)
            self.end_headers()

        def log_message(self, *_):
            pass

    server, done = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler), threading.Event()
    server.posts, server.answers = [], []
    server.url = f"http://127.0.0.1:{server.server_port}/{SECRET}"
    threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
    yield server
    done.set()
    server.shutdown()
    server.server_close()


@pytest.fixture
def pauses(monkeypatch):
    """Record each sleep of the watcher, and move its timer on. Other threads keep the real ones."""
    taken = []
    clock = SimpleNamespace(sleep=taken.append, monotonic=lambda: time.monotonic() + sum(taken))
    monkeypatch.setattr("streameval.cli.monitor_rules.time", clock)
    return taken


@pytest.fixture
def monitor(path):
    monitor = se.Monitor(path, se.Accuracy(), on_alert=lambda _: None)
    monitor.add_alert("accuracy", below=0.9, name="low", per_group=True)
    score(monitor, 0, 0.5, group="<!channel>")
    return monitor


@pytest.mark.sqlite
def test_each_alert_is_posted_once_though_a_callback_has_had_it(run, monitor, path, hook):
    url = hook.url.replace("//", f"//me:{SECRET}%40@")
    for hour in (1, 2):
        run("watch", path, "--webhook", url, "--once")
        score(monitor, hour, 1.0, group="<!channel>")
    first, second = hook.posts
    alert = monitor.alerts()[0]
    assert first == vars(alert) | {
        "time": alert.time.isoformat(),
        "raised_at": alert.raised_at.isoformat(),
        "monitor": "store.db",
        "text": "store.db: firing: accuracy for &lt;!channel&gt; is 0.5000, below 0.9 "
        "(1,000 rows, 100% coverage)",
    }
    assert (second["id"], second["firing"]) == (2, False)
    assert base64.b64decode(hook.headers["Authorization"].split()[1]).decode() == f"me:{SECRET}@"
    assert not [file for file in path.parent.iterdir() if SECRET.encode() in file.read_bytes()]


def test_failures_back_off_and_lose_nothing(run, monitor, path, hook, pauses):
    hook.answers += [500, 302, None]
    said = run("watch", path, "--webhook", hook.url, "--once", "--timeout", 0.5, status=2).err
    for words in ("status 500", "status 302", "did not answer within 0.5 s", "kept for the next"):
        assert words in said
    assert pauses == pytest.approx([1, 2], abs=0.3)
    run("watch", path, "--webhook", hook.url, "--once")
    assert [post["id"] for post in hook.posts] == [1] * 4


def test_a_new_watcher_skips_old_news(run, monitor, path, hook, wait):
    score(monitor, 1, 1.0, group="<!channel>")
    score(monitor, 1, 0.5, group="fr")
    wait(2 * 86_400)
    run("watch", path, "--webhook", hook.url, "--once")
    assert [post["group"] for post in hook.posts] == ["fr"]


@pytest.mark.parametrize("url", ["", SECRET, f"http:///{SECRET}", f"http://127.0.0.1:x/{SECRET}"])
def test_an_address_that_is_none(run, monitor, path, url):
    assert "must be an http" in run("watch", path, "--webhook", url, "--once", status=2).err


def test_the_timer_finds_silence(run, path, hook, monkeypatch):
    run("init", path, "-m", "accuracy", "--window", "200ms", "--alert", "signal:predictions<1")
    monkeypatch.setenv("STREAMEVAL_WEBHOOK", hook.url)
    with started("watch", path, "--every", "100ms", stderr=subprocess.DEVNULL):
        assert eventually(lambda: hook.posts)[0]["message"] == "predictions is 0, below 1"


def test_listing_and_removing_rules(run, monitor, path):
    run("init", path, "--alert", "accuracy<0.4", "--min-rows", 5000)
    _, firing, unjudged = run("rules", path).out.splitlines()
    assert firing.split()[:2] == ["low", "firing"]
    assert unjudged.endswith("unjudged  accuracy has 1,000 labelled rows, and needs 5,000")
    assert unjudged in run("status", path).out
    assert "no rule called 'high'" in run("remove-rule", path, "low", "high", status=2).err
    assert "resolved: the rule 'low' was removed" in run("remove-rule", path, "low").err
    listed = json.loads(run("rules", path, "--format", "json").out)
    assert {name: each["cause"] for name, each in listed.items()} == {
        "accuracy below 0.4": "too_few_rows"
    }


def test_a_reference_from_a_file_or_a_span_and_the_signals_in_status(run, path, tmp_path):
    truth, scores = rows(0, 12_000)
    countries = np.tile(["de", "fr"], 6000)
    pd.DataFrame({"y": truth * 1, "s": scores, "c": countries}).to_csv(tmp_path / "test.csv")
    run("init", path, "-m", "auc=rocauc", "--alert", "signal:psi>0.2", "--alert-by", "0")
    monitor = se.Monitor(path)
    log(monitor, 0, y_score=scores, truth=truth, group=countries)
    log(monitor, 1, y_score=rows(1, 12_000, 1)[1], group=countries)
    file = [tmp_path / "test.csv", "--true", "y", "--score", "s", "--by", "c"]
    assert "firing: psi for de" in run("reference", path, *file).err
    from_file = monitor.signals()
    run("reference", path, "--start", START, "--end", "2023-11-14T23:00:00Z")
    assert monitor.signals() == pytest.approx(from_file)
    tree = json.loads(run("status", path, "--format", "json").out)
    assert tree["signals"]["values"]["psi"] == monitor.signals()["psi"]
    real, estimate = tree["window"]["metrics"]["auc"], tree["estimates"]["values"]["auc"]
    assert estimate == pytest.approx(real, abs=0.005)
    assert f"{real:.4f}    {estimate:.4f}" in run("status", path).out
    assert "give either files" in run("reference", path, status=2).err
