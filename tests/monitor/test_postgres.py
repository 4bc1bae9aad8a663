"""What only a server brings: URLs, roles, outages, a pooler and its clock."""

import contextlib
import logging
import os
import random
import signal
import subprocess
import sys
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import quote

import pytest

import streameval as se
from streameval.cli import main
from tests.monitor import writer
from tests.monitor.rows import START, counts, offline, score, suite
from tests.monitor.serving import eventually, fetch, running, served
from tests.postgres import PASSWORD, Cluster, Pooler
from tests.support import ROOT


def test_monitors_share_a_database_by_names_that_stay_text(cluster):
    names = ["Fraud", "fraud", 'a"; DROP SCHEMA public; --', "50% ?$1 %s 'é", "x" * 52]
    for number, name in enumerate(names, 1):
        se.Monitor(cluster.url(quote(name)), se.MAE()).log_predictions(range(number), [1] * number)
    found = [se.Monitor(cluster.url(quote(name))).health()["pending"] for name in names]
    assert found == [1, 2, 3, 4, 5]
    for name in ("x" * 53, "a%00b", "%ff", "a&monitor=b"):
        with pytest.raises(se.InputError, match="monitor= in a URL"):
            se.Monitor(cluster.url(name), se.MAE())


def test_libpqs_variables_fill_in_the_url(cluster, monkeypatch):
    given = {"HOST": "127.0.0.1", "PORT": cluster.port, "USER": "tester", "PASSWORD": PASSWORD}
    for name, value in (given | {"DATABASE": "postgres"}).items():
        monkeypatch.setenv(f"PG{name}", str(value))
    se.Monitor("postgres://", se.MAE()).log_predictions(1, 1)
    assert counts(se.Monitor(cluster.url("default"))) == {"pending": 1}
    monkeypatch.setenv("PGDATABASE", cluster.url())
    with pytest.raises(se.InputError, match="a name and not a URL"):
        se.Monitor("postgres://")


def test_awkward_ids_and_long_keys(path):
    monitor, key = se.Monitor(path, se.Accuracy()), random.Random(0).randbytes(8000).hex() + "\0"
    monitor.add_alert("accuracy", below=0.9, per_group=True)
    score(monitor, 0, 0.5, group=key)
    ids = ["NULL", "null", "a\\b", '"{,}', "é", "e\u0301", "?", " ", "\n", "𝄞" * 512, "-1", "-01"]
    monitor.log_predictions(ids, [1] * len(ids), time=START, group="other")
    assert monitor.log_labels(ids[::-1], [1] * len(ids))["matched"] == len(ids)
    assert {key: each.count for key, each in monitor.segments().items()} == {key: 1000, "other": 12}
    assert [alert.group for alert in monitor.alerts(firing=True)] == [key]


def test_no_password_is_shown(cluster, caplog, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    caplog.set_level(logging.DEBUG)
    good, wrong = cluster.url(), cluster.url(password=f"{PASSWORD}2")
    shown = [repr(se.Monitor(good, se.MAE()))]
    in_query = good.replace(f":{PASSWORD}", "") + f"&password={PASSWORD}"
    shown.append(repr(se.Monitor(in_query)))
    assert shown == [shown[0]] * 2
    assert f"postgresql://tester@127.0.0.1:{cluster.port}/postgres?monitor=m" in shown[0]
    for address in [
        wrong,
        cluster.url(),
        *(cluster.url(password=f"a{sign}{PASSWORD}") for sign in ("@", "/", "%", "?", " ")),
        f"{good}&nonsense=1",
        f"{in_query}=&{PASSWORD}",
        good.replace("postgresql", "postgresql+psycopg"),
        f"host=127.0.0.1 port={cluster.port} password={PASSWORD}",
        Path(good),
        Path(good).absolute(),
        f'"{good}"',  # as from a file of variables that keeps quotes
        f"{good}?password={PASSWORD}",
        f"{good.partition('?')[0]}&password={PASSWORD}",
        f"postgresql://127.0.0.1:1?password={PASSWORD}@127.0.0.1:{cluster.port}",
        f"postgresql://127.0.0.1?password={PASSWORD}@127.0.0.1:{cluster.port}",
    ]:
        with pytest.raises(se.StreamEvalError) as caught:
            se.Monitor(address)
        shown += traceback.format_exception(caught.value)
        assert main(["monitor", "status", str(address)]) == 2
    misplaced = [["ingest", "labels", good], ["status", good, in_query], [good]]
    for arguments in (*misplaced, ["merge", good, good], ["ingest", good, "labels", in_query]):
        assert main(["monitor", *arguments]) == 2
    assert PASSWORD not in "".join([*shown, caplog.text, *capsys.readouterr()])
    assert "password authentication failed" in "".join(shown)
    assert not list(tmp_path.iterdir())


def test_a_role_that_can_only_read_serves(cluster):
    score(se.Monitor(cluster.url("shown"), se.Accuracy()), 0, 0.75)
    cluster.sql(f"CREATE ROLE viewer LOGIN PASSWORD '{PASSWORD}'")
    url = cluster.url("shown", user="viewer")
    with pytest.raises(se.StoreError, match="permission denied for schema"):
        se.Monitor(url)
    cluster.sql("GRANT USAGE ON SCHEMA streameval_shown TO viewer")
    cluster.sql("GRANT SELECT ON ALL TABLES IN SCHEMA streameval_shown TO viewer")
    with pytest.raises(se.StoreError, match=r"permission denied.*changed nothing"):
        se.Monitor(url).log_labels(1, 1)
    with served(url) as site:
        pages = [fetch(site + page) for page in ("metrics", "", "status.json", "history.json")]
    assert 'metric="accuracy"} 0.75' in pages[0]
    assert PASSWORD not in "".join(pages)


def test_a_role_may_be_given_an_empty_schema_and_other_schemas_are_left_alone(cluster):
    cluster.sql(f"CREATE ROLE guest LOGIN PASSWORD '{PASSWORD}'")
    cluster.sql("CREATE SCHEMA streameval_given AUTHORIZATION guest")
    monitor = se.Monitor(cluster.url("given", user="guest"), se.MAE())
    cluster.sql("UPDATE streameval_given.streameval SET version = 99")
    with pytest.raises(se.FormatError, match="version 99"):
        monitor.log_predictions(1, 1)
    cluster.sql("DROP SCHEMA streameval_given CASCADE")
    with pytest.raises(se.StoreError, match="there is no store"):
        monitor.health()
    cluster.sql("CREATE SCHEMA streameval_taken CREATE TABLE accounts (name text)")
    with pytest.raises(se.FormatError, match="not a monitor's store"):
        se.Monitor(cluster.url("taken"), se.MAE())


def test_damage_is_found(cluster):
    score(monitor := se.Monitor(cluster.url("damaged"), se.Accuracy()), 0, 0.75)
    cluster.sql("UPDATE streameval_damaged.pieces SET body = substr(body, 2)")
    assert "damaged" in monitor.check()[0]
    cluster.sql("UPDATE streameval_damaged.joins SET id = 'same'")
    assert monitor.check() == ["999 id(s) are stored twice"]
    cluster.sql("DROP TABLE streameval_damaged.panes")
    with pytest.raises(se.FormatError, match="is damaged"):
        monitor.result()


def test_a_locked_store_says_so_and_can_still_be_read(cluster):
    monitor = se.Monitor(url := cluster.url(), se.MAE(), timeout=0.05)
    with se.Monitor(url)._writing():
        with pytest.raises(se.StoreError, match=r"locked for 0\.05 s"):
            monitor.log_predictions(1, 1)
        assert counts(monitor) == {}
        assert se.Monitor(cluster.url(), se.MAE(), timeout=0).log_labels(1, 1)["waiting"] == 1
    assert monitor.log_predictions(1, 1)["waiting"] == 1


def test_a_host_with_a_wrong_clock_ends_no_wait(cluster):
    monitor = se.Monitor(url := cluster.url(), se.MAE(), label_wait="1h")
    monitor.log_predictions(1, 1)
    code = """if True:
        import sys, time, streameval as se
        real, time.time = time.time, lambda: real() + 7 * 86400
        se.Monitor(sys.argv[1]).log_predictions(2, 1)
    """
    subprocess.run([sys.executable, "-c", code, url], cwd=ROOT, check=True)
    assert monitor.log_labels([1, 2], [1, 1])["matched"] == 2
    assert monitor.history()[-1].start.timestamp() <= time.time()


def test_a_lost_connection_is_a_store_error_and_the_next_call_recovers():
    with Cluster(fsync="off") as cluster:
        monitor = se.Monitor(url := cluster.url(), se.MAE())
        monitor.log_predictions(1, 1)
        cluster.stop(), cluster.start()
        monitor.log_predictions(2, 1)  # its idle connection had died
        with (  # noqa: PT012
            ThreadPoolExecutor(1) as pool,
            pytest.raises(se.StoreError, match="safe to repeat, unless it merges"),
            se.Monitor(url)._access.backend.writing(),
        ):
            call = pool.submit(monitor.log_predictions, 3, 1)
            eventually(lambda: cluster.sql("SELECT 1 FROM pg_locks WHERE NOT granted"))
            cluster.stop()
        with pytest.raises(se.StoreError, match="changed nothing"):
            call.result()
        with pytest.raises(se.StoreError, match="refused"):
            monitor.health()
        cluster.start()
        assert counts(monitor) == {"pending": 2}


@pytest.mark.skipif(sys.platform != "linux", reason="it forks")
def test_a_dead_writers_child_does_not_keep_the_lock(cluster):
    monitor = se.Monitor(url := cluster.url(), se.MAE(), timeout=20)
    code = """if True:
        import os, sys, streameval as se
        with se.Monitor(sys.argv[1])._writing():
            if not os.fork():
                print(flush=True), sys.stdin.read(), os._exit(0)
            sys.stdin.read()
    """
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with running([sys.executable, "-c", code, url], **pipes) as parent:
        parent.stdout.readline()
        parent.kill()
        assert monitor.log_predictions(1, 1)["waiting"] == 1


@pytest.mark.skipif(sys.platform != "linux", reason="it forks")
def test_eight_writers_through_kills_and_restarts():
    """Two writers make each call. Each repeats a call that fails, and no other."""
    steps, chance = 160, random.Random(0)
    with Cluster(fsync="off") as cluster, contextlib.ExitStack() as stack:
        monitor = se.Monitor(url := cluster.url(), suite(), "1h", "30m")
        monitor.add_alert("f1", below=0.99, min_rows=100, name="low")
        command = [sys.executable, "-m", "tests.monitor.crowd", url, steps]
        crowd = stack.enter_context(running(command, stdout=subprocess.PIPE))
        done, failures, ids = set(), 0, {}
        upsets = {40: "kill", 90: "restart", 140: "kill", 190: "restart", 240: "kill"}
        for line in crowd.stdout:
            lane, process, step = line.split()
            ids[lane] = int(process)
            if step == "failed":
                failures += 1
                continue
            done.add((lane, int(step)))
            if upset := upsets.pop(len(done), None):
                time.sleep(chance.random() / 50)
                if upset == "kill":
                    os.kill(ids[lane], signal.SIGKILL)
                else:
                    cluster.stop(), cluster.start()
            if len(done) == 2 * steps:
                break
        assert (len(done), len(ids)) == (2 * steps, 8)
        assert failures
        found = counts(monitor)
        assert 0 <= found.pop("duplicates") - 50 * steps <= 50 * (failures + 3)
        assert found == {"matched": 50 * steps // 2}
        assert monitor.snapshot(by_group=True) == offline(range(steps // 2))
        monitor.check_alerts()
        assert [(alert.rule, alert.firing) for alert in monitor.alerts()] == [("low", True)]
        assert monitor.check() == []


def test_a_pooler_in_transaction_mode(cluster):
    with Pooler(cluster) as pooler:
        urls = [pooler.url(), pooler.url()]

        def write(lane):
            with se.Monitor(urls[lane % 2], suite(), "1h", "30m") as monitor:
                for step in range(lane // 2, 24, 3):
                    writer.call(monitor, step), monitor.result()

        with ThreadPoolExecutor(6) as pool:
            list(pool.map(write, range(6)))
        for url in urls:
            assert se.Monitor(url).snapshot(by_group=True) == offline(range(12))
        for _ in range(2):  # neither session keeps anything of ours
            assert pooler.sql("SHOW search_path") == [('"$user", public',)]
            assert pooler.sql("SELECT * FROM pg_prepared_statements") == []
