import time

import pytest


@pytest.fixture
def path(tmp_path):
    return tmp_path / "store.db"


@pytest.fixture
def wait(monkeypatch):
    """Return a function that moves the wall clock on by some seconds."""
    real, skipped = time.time, []
    monkeypatch.setattr(time, "time", lambda: real() + sum(skipped))
    return skipped.append
