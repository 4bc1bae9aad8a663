"""Every test that takes `path` or `paths` runs on both stores, unless it is marked for one."""

import time

import pytest

from streameval.monitor.arguments import now
from tests.postgres import Cluster

STORES = ("sqlite", "postgres")


def pytest_generate_tests(metafunc):
    if "store_kind" in metafunc.fixturenames:
        marked = [kind for kind in STORES if metafunc.definition.get_closest_marker(kind)]
        metafunc.parametrize("store_kind", marked or STORES, scope="module")


@pytest.fixture(scope="session")
def cluster():
    # What the server has written outlives it without fsync, and the machine does not crash.
    with Cluster(fsync="off", autovacuum="off", max_connections=300) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def paths(store_kind, request, tmp_path_factory):
    """Return a function that gives the address of a new store."""
    if store_kind == "sqlite":
        yield lambda: tmp_path_factory.mktemp("store") / "store.db"
        return
    cluster = request.getfixturevalue("cluster")
    from streameval.monitor.store.postgres_tables import PostgresTables

    real, servers = time.time, PostgresTables.now
    with pytest.MonkeyPatch.context() as patch:
        # A test that sets the time sets the server's too.
        patch.setattr(PostgresTables, "now", lambda t: servers(t) if time.time is real else now())
        yield cluster.url


@pytest.fixture
def path(paths):
    return paths()


@pytest.fixture
def wait(monkeypatch):
    """Return a function that moves the wall clock on by some seconds."""
    real, skipped = time.time, []
    monkeypatch.setattr(time, "time", lambda: real() + sum(skipped))
    return skipped.append
