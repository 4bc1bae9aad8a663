"""A monitor on PostgreSQL beside SQLite, and a buffer beside direct calls.

It starts a cluster of its own on loopback, with PostgreSQL's default settings.
"""

import multiprocessing
import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import streameval as se
from benchmarks.harness import duration, report, within
from benchmarks.monitor import BATCH, IDS, batches, check, join, suite
from tests.postgres import Cluster

RANDOM = "random UUID"
FORK = multiprocessing.get_context("fork")


def create(address):
    return se.Monitor(address, suite(), "1h", "5m", label_wait="72h")


def in_turns(monitors, rows):
    """Return each monitor's seconds a batch. They take turns, so a noisy moment hits all alike."""
    taken = [[join(monitor, [batch]) for monitor in monitors] for batch in rows]
    return np.median(taken[1:], axis=0)


def throughput(stores):
    monitors, rows = [create(new()) for new in stores.values()], batches(101, RANDOM)
    sqlite, postgres = BATCH / in_turns(monitors, rows)
    check(monitors[1], rows)
    detail = f"{postgres:,.0f} against {sqlite:,.0f}"
    report(
        "Joined rows a second: PostgreSQL over SQLite", postgres / sqlite, ">=", 0.5, "×", detail
    )


def single_calls(stores):
    rows = batches(300, RANDOM, size=1)
    sqlite, postgres = in_turns([create(new()) for new in stores.values()], rows)
    within("Joining one row in two calls on PostgreSQL", postgres, "SQLite", sqlite, None)


def write(address, rows, untimed, barrier):
    monitor = se.Monitor(address)
    join(monitor, rows[:untimed])  # a new session's first calls are slow
    barrier.wait()
    join(monitor, rows[untimed:])
    barrier.wait()


def writers(stores):
    first, rows, taken = batches(12, RANDOM), batches(60, RANDOM, first=12), {1: [], 4: []}
    join(create(stores["SQLite"]()), rows)  # so that the forks have the kernels
    for count in (1, 4) * 3:
        monitor, barrier = create(address := stores["PostgreSQL"]()), FORK.Barrier(count + 1)
        for lane in range(count):
            own = first[lane::count] + rows[lane::count]
            FORK.Process(target=write, args=(address, own, len(first) // count, barrier)).start()
        barrier.wait()
        start = time.perf_counter()
        barrier.wait()
        taken[count].append(time.perf_counter() - start)
        check(monitor, first + rows)
    within("Four writers on PostgreSQL", min(taken[4]), "one", min(taken[1]), 1)


def growth(stores):
    monitors = {pending: create(stores["PostgreSQL"]()) for pending in (100_000, 1_000_000)}
    for pending, monitor in monitors.items():
        for ids, _, predicted, named in batches(pending // 100_000, RANDOM, size=100_000):
            monitor.log_predictions(ids, predicted, **named)
    few, many = in_turns(monitors.values(), batches(51, RANDOM, first=1000))
    assert all(monitor.health()["pending"] == size for size, monitor in monitors.items())
    within("Joining on PostgreSQL with 1,000,000 pending", many, "100,000 pending", few, 2)
    with monitors[1_000_000]._reading() as store:
        (size,) = store.tables._one("SELECT pg_total_relation_size('joins')")
    report("Disk for each id within label_wait, on PostgreSQL", size / 1_051_000, "<=", None, " B")


def one_by_one(target, seed, goes_on):
    """Time single predictions, which come about a thousand a second."""
    random, taken = np.random.default_rng(seed), []
    while goes_on(len(taken)):
        (key,), score = IDS[RANDOM](random, 0, 1), random.random()
        start = time.perf_counter()
        target.log_predictions(key, score >= 0.5, y_score=score, group="fr")
        taken.append(time.perf_counter() - start)
        time.sleep(0.001)
    return taken


def buffered(stores):
    ((ids, truth, predicted, named),) = batches(1, RANDOM, size=300_000)
    for name, new in stores.items():
        monitor = create(new())
        direct = statistics.median(one_by_one(monitor, 1, lambda count: count < 1000))
        monitor.log_predictions(ids, predicted, y_score=named["y_score"], group="de")
        with monitor.buffered(timeout=120) as log:
            one_by_one(log, 2, lambda count: count < 200)
            log.flush()
            other = FORK.Process(target=monitor.log_labels, args=(ids, truth))
            other.start()
            taken = one_by_one(log, 3, lambda _, other=other: other.is_alive())
        health = monitor.health()
        assert (health["matched"], health["pending"]) == (len(ids), 1200 + len(taken))
        slow, median = np.quantile(taken, [0.99, 0.5])
        work = f"A buffered prediction on {name} beside 300,000 labels: 99th percentile over "
        detail = f"{duration(slow)} against {duration(direct)}; median {duration(median)}, "
        detail += f"worst {duration(max(taken))} of {len(taken):,}"
        report(work + "a direct call's median", slow / direct, "<=", 0.25, detail=detail)


def main():
    parts = {part.__name__: part for part in (throughput, single_calls, writers, growth, buffered)}
    with tempfile.TemporaryDirectory() as folder, Cluster() as cluster:
        stores = {
            "SQLite": lambda: Path(tempfile.mkdtemp(dir=folder), "store.db"),
            "PostgreSQL": cluster.url,
        }
        for name in sys.argv[1:] or parts:
            parts[name](stores)


if __name__ == "__main__":
    main()
