import contextlib
import multiprocessing
import pickle
import random
import shutil
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import streameval as se
from streameval.monitor.store import backend
from tests.monitor import make_fixture, writer
from tests.monitor.rows import HOUR, START, batch, counts, offline, suite
from tests.support import ROOT, require


def start_writer(path, *steps):
    command = [sys.executable, "-m", "tests.monitor.writer", path, *map(str, steps)]
    return subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True)


def sql(path, statement):
    with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as connection:
        return connection.execute(statement).fetchall()


def test_reopening_needs_only_the_path_and_refuses_other_settings(path):
    se.Monitor(path, suite(), "1h", "5m", label_wait="72h").log_predictions(1, 1, y_score=0.9)
    se.Monitor(path, suite(), "60m", label_wait="3d").log_labels(1, 1)
    assert pickle.loads(pickle.dumps(se.Monitor(path))).result()["f1"] == 1
    for settings, message in [
        ({"metric": se.Suite(f1=se.F1(average="macro"), auc=se.ROCAUC())}, "f1.average"),
        ({"window": "2h"}, "window is '1h' in one and '2h'"),
        ({"every": "1m"}, "every"),
        ({"label_wait": "1h"}, "label_wait"),
        ({"retain": 50}, "retain"),
    ]:
        with pytest.raises(se.InputError, match=message):
            se.Monitor(path, **settings)


@pytest.mark.sqlite
def test_other_files_are_refused_and_left_alone(tmp_path, path):
    with pytest.raises(se.StoreError, match="there is no store"):
        se.Monitor(path)
    with pytest.raises(se.StoreError, match="cannot be opened"):
        se.Monitor(tmp_path / "absent" / "store.db", se.F1())
    (tmp_path / "text").write_text("id,label\n" * 100)
    sql(tmp_path / "other", "CREATE TABLE accounts (name)")
    se.Monitor(tmp_path / "newer", se.F1()).close()
    sql(tmp_path / "newer", "PRAGMA user_version = 99")
    for name, message in {"text": "not a monitor", "other": "not a monitor", "newer": "99"}.items():
        before = (tmp_path / name).read_bytes()
        with pytest.raises(se.FormatError, match=message):
            se.Monitor(tmp_path / name, se.F1())
        assert (tmp_path / name).read_bytes() == before


@pytest.mark.parametrize(
    "damage",
    [
        *(f"documents SET body = '[' WHERE name = '{n}'" for n in ("settings", "ledger", "shape")),
        "pieces SET body = substr(body, 1, 200) WHERE series = 'final total'",
        "pieces SET major = -major WHERE series = 'final total'",
        "pieces SET body = substr(body, 2) WHERE series = 'matched'",
        "pieces SET series = 'matcher' WHERE series = 'matched'",
        "documents SET body = CAST(replace(body, 'limit', 'drift') AS BLOB)",
        "segments SET matched = matched + 1",
        "names SET name = '\"dd\"' WHERE name = '\"de\"'",
        "joins SET prediction = zeroblob(length(prediction)) WHERE label IS NULL",
    ],
)
@pytest.mark.sqlite
def test_damage_is_a_format_error(path, damage, monkeypatch):
    monkeypatch.setattr(time, "time", lambda: make_fixture.CLOCK)
    shutil.copy(make_fixture.FOLDER / f"store-{backend.SCHEMA_VERSION}.db", path)
    sql(path, f"UPDATE {damage}")
    with pytest.raises(se.FormatError), se.Monitor(path) as monitor:  # noqa: PT012
        assert monitor.check()
        monitor.history()
        monitor.segments()
        writer.call(monitor, 5)
        monitor.remove_alert("low")


@pytest.mark.sqlite
def test_a_path_is_no_uri(tmp_path):
    se.Monitor(tmp_path / "50% #1?mode=ro.db", se.F1()).close()
    assert [file.name for file in tmp_path.iterdir()] == ["50% #1?mode=ro.db"]


def test_read_only(path):
    se.Monitor(path, se.F1()).close()
    with pytest.raises(se.StoreError, match="read_only"):
        se.Monitor(path, read_only=True).log_labels(1, 1)


@pytest.mark.parametrize("version", range(1, backend.SCHEMA_VERSION + 1))
@pytest.mark.sqlite
def test_the_store_of_each_version_still_works(path, monkeypatch, version):
    require("river")
    monkeypatch.setattr(time, "time", lambda: make_fixture.CLOCK + HOUR)
    shutil.copy(make_fixture.FOLDER / f"store-{version}.db", path)
    heard = []
    monitor = se.Monitor(path, suite(), "1h", "30m", on_alert=heard.append)
    assert counts(monitor) == {"matched": 100, "pending": 50, "unmatched_labels": 50}
    assert monitor.snapshot(by_group=True) == offline([0, 1])
    assert {alert.group for alert in monitor.alerts(firing=True)} == {"de", "fr", "it"}
    for step in range(8):
        writer.call(monitor, step)
    assert monitor.check_alerts() == []
    assert heard == monitor.alerts()
    assert monitor.check() == []
    assert counts(monitor) == {"matched": 200, "duplicates": 300}
    assert monitor.snapshot(by_group=True) == offline(range(4))


@pytest.mark.sqlite
def test_the_schema_changes_only_with_its_version(tmp_path, path):
    se.Monitor(path, se.F1()).close()
    fixture = make_fixture.FOLDER / f"store-{backend.SCHEMA_VERSION}.db"
    schema = "SELECT sql FROM sqlite_master ORDER BY name"
    assert sql(path, schema) == sql(shutil.copy(fixture, tmp_path), schema)


def test_writers_killed_at_random_moments_lose_nothing_and_count_nothing_twice(path):
    chance, lanes = random.Random(0), [0, 10**6]
    for _ in range(4):
        writers = [start_writer(path, first, first + 10**5) for first in lanes]
        output = [process.stdout.readline() for process in writers]
        for lane, process in enumerate(writers):
            time.sleep(chance.random() / 10)
            process.kill()
            # Only a call that was never seen to return is made again, as a queue would.
            lanes[lane] = int((output[lane] + process.communicate()[0]).split()[-1]) + 1
    monitor, numbers = se.Monitor(path), []
    for first, step in zip([0, 10**6], lanes, strict=True):
        for last in range(step, step // 2 * 2 + 2):
            writer.call(monitor, last)
        numbers += range(first // 2, step // 2 + 1)
    found = counts(monitor)
    assert found.pop("duplicates", 0) in range(0, 8 * 50 + 1, 50)
    assert found == {"matched": 50 * len(numbers)}
    assert monitor.snapshot(by_group=True) == offline(numbers)
    assert sum(window.predictions for window in monitor.history()[1::2]) == 50 * len(numbers)
    assert monitor.check() == []


def test_four_processes_create_and_share_one_store(path):
    writers = [start_writer(path, first, 120, 4) for first in range(4)]
    for process in writers:
        process.communicate()
        assert process.returncode == 0
    assert counts(se.Monitor(path)) == {"matched": 3000}
    assert se.Monitor(path).snapshot(by_group=True) == offline(range(60))


def test_threads_share_one_monitor(path):
    monitor = se.Monitor(path, suite(), "1h", "30m")
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda step: (writer.call(monitor, step), monitor.result()), range(60)))
    assert monitor.snapshot(by_group=True) == offline(range(30))


@pytest.mark.skipif(sys.platform != "linux", reason="it forks")
def test_a_forked_worker_keeps_its_rows_when_the_parent_closes(path):
    context = multiprocessing.get_context("fork")
    monitor, barrier = se.Monitor(path, se.MAE()), context.Barrier(2, timeout=60)
    monitor.log_predictions(0, 1)

    def work():
        monitor.log_predictions(1, 1)
        barrier.wait()
        barrier.wait()
        monitor.log_predictions(2, 1)

    worker = context.Process(target=work)
    worker.start()
    barrier.wait()
    monitor.close()
    barrier.wait()
    worker.join()
    assert counts(se.Monitor(path)) == {"pending": 3}


@pytest.mark.sqlite
def test_a_locked_store_says_so_and_can_still_be_read(path):
    monitor = se.Monitor(path, se.MAE(), timeout=0.05)
    with contextlib.closing(sqlite3.connect(path)) as other:
        other.execute("BEGIN IMMEDIATE")
        with pytest.raises(se.StoreError, match=r"locked for 0\.05 s"):
            monitor.log_predictions(1, 1)
        assert counts(se.Monitor(path, se.MAE())) == {}
    monitor.log_predictions(1, 1)
    assert counts(monitor) == {"pending": 1}


@contextlib.contextmanager
def page_limit(monitor):
    monitor._access.backend.stays_open = True
    with monitor._writing() as store:
        connection = store.tables._connection
        connection.execute("PRAGMA max_page_count = 60")
    yield
    connection.execute("PRAGMA max_page_count = 1000000")


@contextlib.contextmanager
def file_size_limit(_):
    resource = require("resource")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize("limit", [page_limit, file_size_limit])
@pytest.mark.sqlite
def test_a_full_disk_says_so_and_corrupts_nothing(path, limit):
    monitor, steps = se.Monitor(path, suite(), "1h", "30m"), list(range(120))
    with limit(monitor), pytest.raises(se.StoreError, match="is full"):  # noqa: PT012
        while True:
            writer.call(monitor, steps[0])
            steps.pop(0)
    for step in steps:
        writer.call(monitor, step)
    assert counts(monitor) == {"matched": 3000}
    assert monitor.snapshot(by_group=True) == offline(range(60))
    assert sql(path, "PRAGMA integrity_check") == [("ok",)]


@pytest.mark.sqlite
def test_the_file_stops_growing(path):
    monitor, sizes = se.Monitor(path, suite(), "1h", label_wait="3h", retain=8), []
    for hour in range(120):
        ids, truth, predictions = batch(hour + 100, size=200)
        changed = {
            "time": START + hour * HOUR,
            "group": np.char.add(predictions["group"], str(hour)),
        }
        monitor.log_predictions(ids, **predictions | changed)
        monitor.log_labels([*ids[:100], *(f"stray {key}" for key in ids[100:])], truth)
        if hour % 40 == 39:
            monitor.close()
            sizes.append(path.stat().st_size)
    assert sizes[-1] <= 1.05 * sizes[0]
    assert sql(path, "SELECT count(*) FROM names") == [(8 * 3,)]
    health = monitor.health()
    assert health["matched"] == health["pending"] + health["expired"] == 120 * 100


def test_a_monitor_needs_no_optional_package(path):
    code = """if True:
        import sys, streameval as se
        monitor = se.Monitor(sys.argv[1], se.MAE())
        monitor.add_alert("mae", above=1)
        monitor.log_predictions(1, 1), monitor.log_labels(1, 1), monitor.history()
        extras = {"river", "prometheus_client", "starlette", "jinja2", "pyarrow", "typer"}
        assert not extras & set(sys.modules)
    """
    subprocess.run([sys.executable, "-c", code, path], cwd=ROOT, check=True)
