import shutil
import time

import pytest

import streameval as se
from streameval.cli import main
from streameval.monitor.store.access import backend_for
from streameval.monitor.store.tables import COLUMNS
from tests.monitor import make_fixture, writer
from tests.monitor.rows import HOUR, counts, is_absent, offline, suite
from tests.postgres import PASSWORD


def copy(source, target):
    return main(["monitor", "copy", str(source), str(target)])


def rows(address):
    with backend_for(address, 60, True).reading() as tables:
        return {table: set(tables.export(table)) for table in COLUMNS}


@pytest.mark.parametrize("version", [1, 2])
def test_there_and_back_keeps_every_byte(path, tmp_path, monkeypatch, capsys, version):
    monkeypatch.setattr(time, "time", lambda: make_fixture.CLOCK + HOUR)
    source = shutil.copy(fixture := make_fixture.FOLDER / f"store-{version}.db", tmp_path)
    assert copy(source, path) == copy(path, back := tmp_path / "back.db") == 0
    assert rows(path) == rows(back)
    assert version == 1 or rows(path) == rows(source)
    assert (tmp_path / fixture.name).read_bytes() == fixture.read_bytes()
    assert PASSWORD not in capsys.readouterr().out
    monitor = se.Monitor(path, suite(), "1h", "30m")
    assert {alert.group for alert in monitor.alerts(firing=True)} == {"de", "fr", "it"}
    for step in range(8):
        writer.call(monitor, step)
    assert counts(monitor) == {"matched": 200, "duplicates": 300}
    assert monitor.snapshot(by_group=True) == offline(range(4))
    assert monitor.check_alerts() == monitor.check() == []


def test_a_target_is_never_overwritten(paths, capsys):
    source, target = paths(), paths()
    assert copy(source, target) == 2
    assert "there is no store" in capsys.readouterr().err
    assert is_absent(target)
    se.Monitor(source, se.MAE()), se.Monitor(target, se.F1()).log_predictions(1, 1)
    assert copy(source, target) == 2
    assert "already" in capsys.readouterr().err
    assert counts(se.Monitor(target, se.F1())) == {"pending": 1}


def test_a_target_of_the_first_release_is_not_migrated(tmp_path):
    target = shutil.copy(fixture := make_fixture.FOLDER / "store-1.db", tmp_path)
    se.Monitor(source := tmp_path / "source.db", se.MAE())
    assert copy(source, target) == 2
    assert (tmp_path / fixture.name).read_bytes() == fixture.read_bytes()


def test_a_fault_of_the_source_names_the_source(paths, capsys):
    backend, target = se.Monitor(source := paths(), se.MAE())._access.backend, paths()
    with backend.writing() as tables:
        tables._run("DROP TABLE segments")
    assert copy(source, target) == 2
    assert f"{backend.name} is damaged" in capsys.readouterr().err
    se.Monitor(sound := paths(), se.MAE())
    assert copy(sound, target) == 0


def test_a_copy_is_of_one_moment_and_says_what_it_missed(paths, monkeypatch, capsys):
    monitor, target = se.Monitor(source := paths(), se.MAE()), paths()
    with monitor._reading() as store:
        kind, load = type(store.tables), type(store.tables).load

    def load_while_a_row_comes(tables, table, given):
        monitor.log_predictions(table, 1)
        load(tables, table, given)

    monkeypatch.setattr(kind, "load", load_while_a_row_comes)
    assert copy(source, target) == 0
    assert "was written to meanwhile" in capsys.readouterr().err
    assert (counts(se.Monitor(target)), se.Monitor(target).check()) == ({}, [])
