"""The command's status when something other than its input goes wrong."""

import os
import signal
import subprocess
import sys

import pytest

from streameval.cli import evaluate, main
from tests.support import ROOT

posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and pipes")


def start(*arguments, path=ROOT, **options):
    environment = os.environ | {"PYTHONPATH": f"{path}{os.pathsep}{ROOT}"}
    command = [sys.executable, *map(str, arguments)]
    return subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, **options)


@pytest.fixture
def line(tmp_path):
    (tmp_path / "strings.csv").write_text("y,p\na,a\nb,\n")
    return [
        "evaluate",
        str(tmp_path / "strings.csv"),
        "-m",
        "accuracy",
        "--true",
        "y",
        "--pred",
        "p",
    ]


@pytest.mark.parametrize("error", [EOFError, MemoryError, ZeroDivisionError, SystemExit(1)])
def test_a_crash_is_not_an_unmet_gate(error, line, monkeypatch, capsys):
    def crash(*_, **__):
        raise error

    monkeypatch.setattr(evaluate, "evaluate_source", crash)
    assert main(line) == 70
    assert "Traceback" in capsys.readouterr().err


def test_a_files_name_draws_no_hint(line, capsys):
    assert main(line) == 2
    error = capsys.readouterr().err
    assert "strings.csv: column 'p' is missing at row 2" in error
    assert "text" not in error.partition("strings.csv")[2]


@posix
@pytest.mark.parametrize("style", ["table", "json"])
def test_a_closed_pipe_is_quiet(style):
    reader, writer = os.pipe()
    os.close(reader)
    with start("-m", "streameval", "metrics", "f1", "--format", style, stdout=writer) as process:
        os.close(writer)
        assert (process.stderr.read(), process.wait()) == (b"", 141)


@posix
@pytest.mark.parametrize("route", ["module", "script"])
def test_ctrl_c_and_a_crash_while_the_package_loads(route, tmp_path):
    (tmp_path / "streameval").write_text("from streameval.cli import main\nmain()")
    command = ["-m", "streameval"] if route == "module" else [tmp_path / "streameval"]
    (tmp_path / "numpy.py").write_text("import time\nprint(flush=True)\ntime.sleep(60)")
    with start(*command, "metrics", path=tmp_path, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert (process.stderr.read(), process.wait()) == (b"", 130)
    (tmp_path / "numpy.py").write_text("1 / 0")
    with start(*command, "metrics", path=tmp_path) as process:
        assert b"ZeroDivisionError" in process.stderr.read()
        assert process.wait() == 70


def test_a_program_that_imports_the_package_keeps_its_own_statuses(tmp_path):
    (tmp_path / "numpy.py").write_text("1 / 0")
    with start("-c", "import streameval", path=tmp_path) as process:
        assert b"ZeroDivisionError" in process.stderr.read()
        assert process.wait() == 1
