"""A SQLite store under forking servers, other users, old libraries, upgrades and damage."""

import os
import random
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
import warnings
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import pytest

import streameval as se
from streameval.monitor.store import migration
from tests.monitor import make_fixture, writer
from tests.monitor.rows import HOUR, counts, offline
from tests.monitor.test_store import sql
from tests.support import ROOT


@pytest.fixture
def path(tmp_path):
    return tmp_path / "store.db"


@pytest.fixture
def old(path, monkeypatch):
    monkeypatch.setattr(time, "time", lambda: make_fixture.CLOCK + HOUR)
    return Path(shutil.copy(make_fixture.FOLDER / "store-1.db", path))


# As uWSGI does, this calls the C library's fork, so Python's hooks do not run.
FORKS = """if True:
    import ctypes, os, sys, streameval as se
    monitor = se.Monitor(sys.argv[1], se.MAE())
    monitor.add_alert("mae", above=1)
    if sys.argv[2] == "True":
        monitor.log_predictions(0, 1)
    (logged, has_logged), (closed, has_closed) = os.pipe(), os.pipe()
    if ctypes.PyDLL(None).fork() == 0:
        monitor.log_predictions(1, 1)
        os.write(has_logged, b".")
        os.read(closed, 1)
        monitor.log_predictions(2, 1)
        os._exit(0)
    os.read(logged, 1)
    monitor.close()
    os.write(has_closed, b".")
    os.wait()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it forks")
@pytest.mark.parametrize("parent_logs", [False, True])
def test_a_fork_without_hooks_loses_no_row(paths, parent_logs):
    path = paths()
    command = [sys.executable, "-c", FORKS, path, str(parent_logs)]
    subprocess.run(command, cwd=ROOT, check=True, timeout=120)
    assert counts(se.Monitor(path)) == {"pending": 2 + parent_logs}


OWNER, READER = 60001, 60002


@contextmanager
def as_user(number):
    """Root can be any user. Anyone else is the owner, and only says that it is the reader."""
    if os.getuid():
        with mock.patch("os.geteuid", return_value=os.getuid() + (number == READER)):
            yield
        return
    before = os.geteuid()
    os.seteuid(0), os.seteuid(number)
    try:
        yield
    finally:
        os.seteuid(0), os.seteuid(before)


@pytest.mark.skipif(os.name != "posix", reason="files have no owners' ids")
def test_another_users_reader_does_not_lock_the_owner_out(tmp_path):
    with se.Monitor(tmp_path / "warm.db", se.MAE()) as warm:  # others may not read the code
        warm.log_predictions(1, 1), warm.log_labels(1, 3), warm.result()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o777)
        path = Path(folder, "store.db")
        with as_user(OWNER), se.Monitor(path, se.MAE()) as owner:
            owner.log_predictions(1, 1)
        with as_user(READER):
            reader = se.Monitor(path, read_only=True)
            assert counts(reader) == {"pending": 1}
        assert [file.name for file in Path(folder).iterdir()] == ["store.db"]
        with as_user(OWNER):
            owner.log_labels(1, 3)
        with as_user(READER):
            assert reader.result() == 2
        owner.close()
        refused = pytest.raises(se.StoreError, match="try again")
        with as_user(READER), refused, reader._reading(), as_user(OWNER):
            owner.log_predictions(2, 1)
            owner.close()


def test_an_old_sqlite_is_refused_before_anything_is_made(path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 31, 1))
    with pytest.raises(se.StoreError, match=r"3\.33 or later.* has 3\.31\.1"):
        se.Monitor(path, se.MAE())
    assert not path.exists()


def test_a_reader_sees_a_store_that_was_made_anew(path):
    se.Monitor(path, se.MAE())
    reader = se.Monitor(path, read_only=True)
    for file in path.parent.iterdir():
        file.unlink()
    with pytest.raises(se.StoreError):
        reader.result()
    se.Monitor(path, se.Suite(a=se.Accuracy()))
    assert list(reader.result()) == ["a"]


def test_a_reader_of_schema_1_changes_nothing_and_follows_the_migration(old):
    before, reader = old.read_bytes(), se.Monitor(old, read_only=True)
    assert reader.snapshot(by_group=True) == offline([0, 1])
    assert (len(reader.alerts(firing=True)), reader.check()) == (3, [])
    assert old.read_bytes() == before
    writer.call(se.Monitor(old), 5)
    assert reader.snapshot(by_group=True) == offline([0, 1, 2])


def test_new_groups_and_alerts_follow_those_of_schema_1(old):
    monitor = se.Monitor(old)
    monitor.log_predictions("new", 1, y_score=0.5, time=make_fixture.CLOCK - 1, group="es")
    assert list(monitor.segments()) == ["de", "es", "fr", "it"]
    monitor.remove_alert("low")
    assert [alert.id for alert in monitor.alerts()] == [1, 2, 3, 4, 5, 6]


def test_a_migration_that_fails_leaves_schema_1(old):
    interrupted = mock.patch.object(migration, "_move_alerts", side_effect=KeyboardInterrupt)
    with interrupted, pytest.raises(KeyboardInterrupt):
        se.Monitor(old)
    assert sql(old, "PRAGMA user_version") == [(1,)]
    assert counts(se.Monitor(old))["pending"] == 50
    assert sql(old, "PRAGMA user_version") == [(2,)]


def everything(path):
    with se.Monitor(path, read_only=True) as monitor, warnings.catch_warnings(action="ignore"):
        return repr([monitor.history(), monitor.segments(), monitor.alerts(), monitor.health()])


def test_no_flipped_bit_passes_both_reading_and_checking(old):
    data, chance, found = (make_fixture.FOLDER / "store-2.db").read_bytes(), random.Random(0), 0
    old.write_bytes(data)
    expected = everything(old)
    for place in chance.sample([place for place, byte in enumerate(data) if byte], 48):
        damaged = bytearray(data)
        damaged[place] ^= 1 << chance.randrange(8)
        for file in old.parent.iterdir():
            file.unlink()
        old.write_bytes(damaged)
        try:
            assert se.Monitor(old, read_only=True).check() or everything(old) == expected
            everything(old)
        except se.FormatError:
            found += 1
    assert found > 3
