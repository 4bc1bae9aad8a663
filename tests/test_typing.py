"""Under mypy, results have the types that they have at run time, and a wrong choice fails."""

import runpy
import subprocess
import sys
import typing

from streameval.cli.metric_options import catalogue
from tests.support import ROOT, require

SAMPLE = ROOT / "tests" / "typing_sample.py"
# Reading only signatures, and of no other package than NumPy, saves most of a minute.
SETTINGS = """
[mypy]
strict = True
follow_imports = skip
ignore_missing_imports = True
[mypy-streameval.*,numpy.*]
follow_imports = normal
ignore_errors = True
"""


def test_mypy_agrees_with_the_sample(tmp_path):
    require("mypy")
    settings = tmp_path / "mypy.ini"
    settings.write_text(SETTINGS)
    options = [f"--config-file={settings}", f"--cache-dir={tmp_path}"]
    command = [sys.executable, "-m", "mypy", *options, str(SAMPLE)]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_sample_has_every_metric():
    text = SAMPLE.read_text("utf-8")
    assert [cls for cls in catalogue().values() if f"_type(se.{cls.__name__}(" not in text] == []


def test_the_samples_types_hold_at_run_time(monkeypatch):
    checked = []

    def assert_type(value, expected):
        if expected is not typing.Any:
            assert type(value) is (typing.get_origin(expected) or expected)
            checked.append(value)

    monkeypatch.setattr(typing, "assert_type", assert_type)
    runpy.run_path(str(SAMPLE))
    assert len(checked) > len(catalogue())
