import datetime as dt
import json
import re
import subprocess
import sys
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from urllib.error import HTTPError

import numpy as np
import pandas as pd
import pytest

import streameval as se
from tests.monitor.rows import START, batch, counts, offline, suite
from tests.monitor.serving import eventually, fetch, running
from tests.postgres import Cluster
from tests.support import ROOT, require

NEVER = 3600  # an interval that leaves all writing to flush


def moved(log):
    return {name: count for name, count in log.counts().items() if count}


def test_threads_logging_rows_and_batches_give_the_offline_result(path):
    monitor = se.Monitor(path, suite(), "1h", "30m")

    def work(number):
        ids, truth, predictions = batch(number)
        log.log_labels(ids[:20], truth[:20])
        log.log_predictions(ids[:10], **{name: each[:10] for name, each in predictions.items()})
        for row in range(10, 50):
            log.log_predictions(ids[row], **{name: each[row] for name, each in predictions.items()})
        for row in range(20, 50):
            log.log_labels(ids[row], truth[row])

    with (
        monitor.buffered(max_rows=300, when_full="block", interval=0.01, timeout=120) as log,
        ThreadPoolExecutor(4) as pool,
    ):
        list(pool.map(work, range(12)))
    assert (log.counts()["written"], counts(monitor)) == (1200, {"matched": 600})
    assert monitor.snapshot(by_group=True) == offline(range(12))


MOMENT = dt.datetime.fromtimestamp(START, dt.UTC)
KINDS = {
    "text": (se.Accuracy(), lambda n: ("abc"[n % 3], {"y_pred": "abc"[n % 2], "time": MOMENT})),
    "weights": (se.MAE(), lambda n: (n, {"y_pred": n / 3, "sample_weight": n + 1})),
    "vectors": (se.LogLoss(), lambda n: (n % 3, {"y_score": np.roll([0.5, 0.3, 0.2], n // 2)})),
    "mappings": (se.LogLoss(), lambda n: ("ab"[n % 2], {"y_score": {"a": n / 9, "b": 1 - n / 9}})),
    "vectors of models": (
        se.Compare(se.LogLoss(), ["a", "b"]),
        lambda n: (n % 3, {"y_score": {"a": [0.5, 0.3, 0.2], "b": np.roll([0.6, 0.3, 0.1], n)}}),
    ),
    "outputs": (se.MAE(), lambda n: ([n, 1], {"y_pred": [2.0, n / 2]})),
    "tuple keys": (se.MAE(), lambda n: (n, {"y_pred": 1, "group": ("de", n % 2)})),
    "named keys": (se.MAE(), lambda n: (n, {"y_pred": 1, "group": {"a": "de", "b": n % 2}})),
    "some keys": (se.MAE(), lambda n: (n, {"y_pred": 1, "group": [None, "de"][n % 2]})),
    "models": (
        se.Compare(se.ByUnit(se.MAE()), ["old", "new"]),
        lambda n: (n, {"y_pred": {"old": 1.5, "new": n / 2}, "unit": f"user {n % 3}"}),
    ),
}


@pytest.mark.parametrize("kind", KINDS)
def test_single_rows_of_each_kind_are_written_together_as_if_logged(paths, kind, monkeypatch):
    metric, row = KINDS[kind]
    direct, monitor, calls = se.Monitor(paths(), metric), se.Monitor(paths(), metric), []
    log_one = monitor._log
    monkeypatch.setattr(monitor, "_log", lambda read: (calls.append(read), log_one(read))[1])
    with monitor.buffered(interval=NEVER, timeout=120) as log:
        for target in (direct, log):
            for number in range(1, 9):
                truth, prediction = row(number)
                target.log_predictions(uuid.UUID(int=number), **{"time": START} | prediction)
                target.log_labels(uuid.UUID(int=number), truth)
    assert counts(monitor) == {"matched": 8}
    assert monitor.snapshot(by_group=True) == direct.snapshot(by_group=True)
    assert len(calls) == 2 + (kind == "some keys")


@pytest.mark.sqlite
@pytest.mark.parametrize("kind", KINDS)
def test_a_familiar_row_of_any_kind_skips_the_full_check(path, kind, monkeypatch):
    metric, row = KINDS[kind]
    with se.Monitor(path, metric).buffered(interval=NEVER, timeout=120) as log:
        log.log_predictions("first", **row(1)[1])
        with monkeypatch.context() as patch:
            patch.delattr("streameval.monitor.arguments.read_predictions")
            log.log_predictions("second", **row(3)[1])
    assert moved(log) == {"written": 2}


def test_arguments_may_be_reused_and_a_row_has_the_time_of_its_call(path, wait):
    monitor = se.Monitor(path, se.MAE(), "1h", corrections=True)
    ids, values, series = [1, 2], np.array([1.0, 2.0]), pd.Series([3.0, 4.0])
    before = time.time()
    with monitor.buffered(interval=NEVER, timeout=120) as log:
        log.log_predictions(ids, values), log.log_predictions([3, 4], series)
        log.log_labels([1, 2, 3, 4], [0, 0, 0, 9]), log.log_labels(4, 0, replace=True)
        ids[0], values[:], series[:] = 9, 100, 100
        wait(7200)
    assert monitor.result() == 2.5
    assert monitor.history()[-1].start.timestamp() < before + 600


@pytest.mark.sqlite
def test_calls_of_different_kinds_keep_their_order_for_one_id(path):
    monitor = se.Monitor(path, se.MAE(), corrections=True)
    with monitor.buffered(interval=NEVER, timeout=120) as log:
        log.log_predictions("other", 0)
        (
            log.log_predictions(1, 10, sample_weight=1),
            log.log_predictions("1", 500),
        )  # the first holds
        log.log_labels(1, 0, replace=True)
        log.log_labels([1], pd.Series([3]), replace=True), log.log_labels(1, 8, replace=True)
    assert monitor.result() == 2


@pytest.mark.sqlite
def test_a_key_that_is_too_large_is_refused_after_good_ones(path):
    with se.Monitor(path, se.MAE()).buffered(interval=NEVER, timeout=120) as log:
        for good, bad in ((1, 2**70), (1.0, float("inf"))):
            log.log_predictions(str(good), 1, group=("de", good))
            with pytest.raises(se.InputError, match="a key must be finite"):
                log.log_predictions("x", 1, group=("de", bad))


@pytest.mark.parametrize(
    "bad",
    [
        {"ids": ""},
        {"ids": "a\0"},
        {"ids": 1.5},
        {"y_score": float("nan")},
        {"y_score": 1.5},
        {"y_score": [0.2, 0.3, 0.5]},
        {"y_score": None},
        {"y_pred": 2},
        {"y_pred": "yes"},
        {"sample_weight": -1.0},
        {"group": 5},
        {"time": START * 1000.0},
        {"time": float("nan")},
    ],
    ids=str,
)
def test_a_bad_row_is_refused_at_once_in_the_monitors_words(path, bad):
    monitor = se.Monitor(path, se.Suite(f1=se.F1(), loss=se.LogLoss()))
    good = {"y_pred": 1, "y_score": 0.9, "sample_weight": 1.0, "group": "de", "time": START + 0.0}
    with monitor.buffered(interval=NEVER, timeout=120) as log:
        for number in range(8):
            log.log_predictions(str(number), **good | {"y_pred": number % 2})
        with pytest.raises(se.InputError) as buffered:
            log.log_predictions(**good | {"ids": "x"} | bad)
    with pytest.raises(se.InputError) as direct:
        monitor.log_predictions(**good | {"ids": "x"} | bad)
    assert str(buffered.value) == str(direct.value)
    assert moved(log) == {"written": 8}


def test_a_bad_vector_is_refused_after_good_ones(path):
    with se.Monitor(path, se.LogLoss()).buffered(interval=NEVER, timeout=120) as log:
        for number in range(8):
            log.log_predictions(number, y_score=[0.5, 0.3, 0.2])
        for bad in ([0.5, 0.3, float("nan")], [0.5, 0.7, -0.2], [0.5, 0.5]):
            with pytest.raises(se.InputError, match="y_score"):
                log.log_predictions("x", y_score=bad)


def test_bad_labels_and_options(path):
    monitor = se.Monitor(path, se.F1())
    monitor.log_predictions([1, 2], [0, 1])
    log = monitor.buffered(max_rows=2)
    for call, message in [
        (lambda: log.log_labels(1, "yes"), "holds strings"),
        (lambda: log.log_labels(1, 1, replace=True), "corrections=True"),
        (lambda: log.log_labels([1, 2, 3], [1, 1, 1]), "never fit"),
        (lambda: monitor.buffered(when_full="wait"), "when_full must be one of"),
        (lambda: se.Monitor(path, read_only=True).buffered(), "read_only"),
    ]:
        with pytest.raises(se.StreamEvalError, match=message):
            call()
    log.log_labels([], [])
    assert moved(log) == {}


def test_a_row_that_only_the_store_can_refuse_takes_no_other_with_it(path, caplog):
    monitor = se.Monitor(path, se.GroupBy(se.MAE(), max_groups=2))
    with monitor.buffered(interval=NEVER, timeout=120) as log:
        for key, group in enumerate("abacab"):
            log.log_predictions(key, 1, group=group, time=START)
    assert (moved(log), counts(monitor)) == ({"written": 5, "rejected": 1}, {"pending": 5})
    assert "the limit is 2" in caplog.text


@pytest.mark.parametrize(
    ("when_full", "counted"),
    [("drop", {"dropped"}), ("raise", {"refused"}), ("block", {"blocked", "refused"})],
)
def test_a_full_queue_while_the_store_is_locked(path, when_full, counted, caplog):
    monitor = se.Monitor(path, se.MAE(), timeout=0.01)
    log = monitor.buffered(max_rows=3, when_full=when_full, interval=0, timeout=0.2)
    with se.Monitor(path)._writing():
        assert all(log.log_predictions(key, 1) for key in range(3))
        eventually(lambda: log.counts()["retries"])
        if when_full == "drop":
            assert log.log_predictions(3, 1) is False
        else:
            with pytest.raises(se.StoreError, match=r"3 row.* fill the buffer.*locked"):
                log.log_predictions(3, 1)
        with pytest.raises(se.StoreError, match=r"still queued after 0\.2 s"):
            log.close()
    eventually(lambda: log.counts()["written"] == 3)
    assert moved(log) | {"retries": 1} == {"written": 3, "retries": 1} | dict.fromkeys(counted, 1)
    assert counts(monitor) == {"pending": 3}
    assert when_full != "drop" or eventually(lambda: "has dropped 1 row" in caplog.text)


def test_rows_outlast_a_restart_of_the_server():
    with Cluster(fsync="off") as cluster:
        monitor = se.Monitor(cluster.url(), se.MAE())
        with monitor.buffered(interval=0, timeout=120) as log:
            log.log_predictions(range(50), [1] * 50)
            cluster.stop()
            assert all(log.log_labels(key, 3) for key in range(50))
            eventually(lambda: log.counts()["retries"])
            cluster.start()
        assert (monitor.health()["matched"], monitor.result()) == (50, 2)


EXITS = """if True:
    import atexit, multiprocessing, os, sys, threading, streameval as se
    log = se.Monitor(sys.argv[1], se.MAE()).buffered(interval=3600, timeout=120)
    log.log_predictions("parent", 1)
    worker = multiprocessing.get_context("fork").Process(
        target=log.log_predictions, args=("worker", 1))
    worker.start(), worker.join()
    assert se.Monitor(sys.argv[1]).health()["pending"] == 1
    atexit.register(log.log_predictions, "last", 1)
    def chatter():
        while log.log_labels("stray", 1):
            threading.Event().wait(0.001)
    threading.Thread(target=chatter, daemon=True).start()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it forks")
def test_each_process_writes_its_own_rows_as_it_exits(path):
    subprocess.run([sys.executable, "-c", EXITS, path], cwd=ROOT, check=True, timeout=300)
    assert se.Monitor(path).health()["pending"] == 3


@pytest.mark.sqlite
def test_a_server_that_outlives_the_main_thread_loses_no_row(path):
    code = """if True:
        import sys, threading, streameval as se
        log = se.Monitor(sys.argv[1], se.MAE()).buffered(timeout=120)
        def serve():
            threading.main_thread().join()
            for key in range(3):
                handler = threading.Thread(target=log.log_predictions, args=(key, 1), daemon=True)
                handler.start(), handler.join(), log.flush()
        log.log_predictions("first", 1)
        threading.Thread(target=serve).start()
    """
    subprocess.run([sys.executable, "-c", code, path], cwd=ROOT, check=True, timeout=300)
    assert se.Monitor(path).health()["pending"] == 4


@pytest.mark.sqlite
def test_a_signals_handler_may_flush_in_the_middle_of_a_call(path, monkeypatch):
    log = se.Monitor(path, se.MAE()).buffered(interval=NEVER, timeout=120)
    log.log_predictions(1, 1)
    monkeypatch.setattr(log._queue(), "_has_room", lambda _: log.flush() or True)
    handler = threading.Thread(target=log.log_predictions, args=(2, 1), daemon=True)
    handler.start(), handler.join(120)
    assert not handler.is_alive()
    log.close()
    assert moved(log) == {"written": 2}


@pytest.mark.sqlite
def test_an_exit_does_not_wait_for_ever(path):
    code = """if True:
        import sys, streameval as se
        se.Monitor(sys.argv[1], timeout=0).buffered(timeout=0.1).log_predictions(1, 1)
    """
    with se.Monitor(path, se.MAE())._writing():
        command = [sys.executable, "-c", code, path]
        ended = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=120)
    assert "1 row(s) are lost" in ended.stderr


def test_the_example_service_on_two_workers(path, tmp_path, monkeypatch):
    require("uvicorn")
    monkeypatch.setenv("STORE", str(path))
    command = [sys.executable, "-m", "uvicorn", "examples.service:app", "--workers", 2]
    command += ["--host", "127.0.0.1", "--port", 0, "--no-access-log"]
    command += ["--timeout-worker-healthcheck", 120]
    output, amounts = tmp_path / "log", np.arange(1, 61) * 20
    truth = amounts % 3 == 0

    def post(page, **body):
        return fetch(f"{url}/{page}", data=json.dumps(body).encode())

    def pay(row):
        post("predict", id=row, amount=int(amounts[row]), country="fr")
        post("label", id=row, is_fraud=bool(truth[row]))

    with output.open("w") as file, running(command, stderr=file) as service:
        try:
            eventually(lambda: output.read_text().count("startup complete") == 2)
            url = re.search(r"http://\S+", output.read_text())[0]
            with ThreadPoolExecutor(4) as pool:
                list(pool.map(pay, range(60)))
            with pytest.raises(HTTPError, match="422"):
                post("predict", id="", amount=1, country="fr")
        finally:
            service.terminate()
            service.wait(120)
    expected = suite().update(truth, amounts >= 500, y_score=amounts / (amounts + 500))
    assert counts(se.Monitor(path)) == {"matched": 60}
    assert se.Monitor(path).result(window="2h") == expected.result()
