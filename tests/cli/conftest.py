import json
import shlex
from types import SimpleNamespace

import pytest

from streameval.cli import main


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Run a command line in an empty folder, and check its exit status."""
    monkeypatch.chdir(tmp_path)

    def run(line, status=0):
        found = main(shlex.split(line))
        out, err = capsys.readouterr()
        assert found == status, err
        is_json = "--format json" in line and out
        tree = json.loads(out, parse_constant=pytest.fail) if is_json else None
        return SimpleNamespace(out=out, err=err, json=tree)

    return run
