"""The monitor's throughput, latency, growth, scrapes and concurrent writers."""

import multiprocessing
import os
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path

import numpy as np
from prometheus_client import CollectorRegistry, generate_latest

import streameval as se
from benchmarks import monitor_logging
from benchmarks.harness import duration, faster, report, within

RELEASE = "d908293"
BATCH = 1000
START = 1_700_000_000 // 3600 * 3600
GROUPS = np.array([f"group {number}" for number in range(100)])
IDS = {
    "rising": lambda random, start, size: list(range(start, start + size)),
    "random UUID": lambda random, _, size: [
        str(uuid.UUID(bytes=random.bytes(16))) for _ in range(size)
    ],
}


def suite():
    return se.Suite(f1=se.F1(), auc=se.ROCAUC())


def create(folder, name):
    return se.Monitor(Path(folder, name), suite(), "1h", "5m", label_wait="72h")


def batches(count, ids="rising", first=0, size=BATCH, seconds_each=10):
    random = np.random.default_rng(first)
    made = []
    for number in range(first, first + count):
        truth = random.integers(0, 2, size)
        score = (truth * 0.3 + random.random(size) * 0.7).astype(np.float32)
        moment = START + (number + random.random(size)) * seconds_each
        named = {"y_score": score, "time": moment}
        made.append((IDS[ids](random, number * size, size), truth, score >= 0.5, named))
    return made


def join(monitor, rows, **extra):
    """Log both halves of each batch, and return the seconds that it took."""
    start = time.perf_counter()
    for ids, truth, predicted, named in rows:
        monitor.log_predictions(ids, predicted, **named, **extra)
        monitor.log_labels(ids, truth)
    return time.perf_counter() - start


def check(monitor, rows):
    offline = se.Windowed(suite(), "1h", "5m")
    for _, truth, predicted, named in rows:
        offline.update(truth, predicted, **named)
    assert monitor.snapshot() == offline


def throughput(folder):
    for ids in IDS:
        with create(folder, f"throughput {ids}") as monitor:
            rows = batches(101, ids)
            join(monitor, rows[:1])
            monitor.result()  # compiles the kernels
            rate = 100 * BATCH / join(monitor, rows[1:])
            check(monitor, rows)
        report(f"Joined rows a second, {ids} ids", rate / 1000, ">=", 100, "k")


def latency(folder):
    random, taken = np.random.default_rng(0), []
    with create(folder, "latency") as monitor:
        monitor.add_alert("auc", below=0.7)
        for key, score in zip(
            IDS["random UUID"](random, 0, 10_000), random.random(10_000).tolist(), strict=True
        ):
            start = time.perf_counter()
            monitor.log_predictions(key, score >= 0.5, y_score=score, group="fr")
            taken.append(time.perf_counter() - start)
        assert monitor.health()["pending"] == len(taken)
    detail = f"median {duration(statistics.median(taken))}"
    report(
        "One prediction, 99th percentile", np.quantile(taken, 0.99) * 1e3, "<=", 1, " ms", detail
    )


def growth(folder):
    for ids in IDS:
        taken = {}
        for pending in (100_000, 1_000_000):
            with create(folder, f"growth {ids} {pending}") as monitor:
                size = 100_000
                for keys, _, predicted, named in batches(pending // size, ids, size=size):
                    monitor.log_predictions(keys, predicted, **named)
                taken[pending] = join(monitor, batches(50, ids, first=1000))
                assert monitor.health()["pending"] == pending
        work = f"Joining with 1,000,000 pending, {ids} ids"
        within(work, taken[1_000_000], "100,000 pending", taken[100_000], 2)


def scrape(folder, panes=288, size=2000):
    random = np.random.default_rng(0)
    with create(folder, "scrape") as monitor:
        for batch in batches(panes, size=size, seconds_each=300):
            join(monitor, [batch], group=random.choice(GROUPS, size))
        taken = []
        for _ in range(7):
            registry = CollectorRegistry()
            registry.register(se.Monitor(Path(folder, "scrape"), read_only=True).collector())
            start = time.perf_counter()
            text = generate_latest(registry).decode()
            taken.append(time.perf_counter() - start)
        assert text.count("\nstreameval_group_metric_value") == 200
    work = f"A scrape of 100 groups, with {panes} panes of {size:,} rows"
    report(work, statistics.median(taken) * 1e3, "<=", 200, " ms")


def write(path, worker):
    join(se.Monitor(path), batches(40, first=worker * 40))


def writers(folder):
    with create(folder, "writers") as monitor, multiprocessing.get_context("spawn").Pool(4) as pool:
        pool.starmap(write, [(Path(folder, "writers"), worker) for worker in range(4)])
        check(monitor, [batch for worker in range(4) for batch in batches(40, first=worker * 40)])
        lost = 160 * BATCH - monitor.health()["matched"]
    report("Rows lost by four writer processes", lost, "<=", 0, "", "of 160,000, with no error")


def against_release(folder):
    """Both versions run in processes of their own, and take turns."""
    root = Path(__file__).parent.parent
    archive = subprocess.check_output(["git", "archive", RELEASE, "streameval"], cwd=root)
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    command = [sys.executable, monitor_logging.__file__]
    with (
        subprocess.Popen(command, env=os.environ | {"PYTHONPATH": str(root)}, **pipes) as ours,
        subprocess.Popen(command, env=os.environ | {"PYTHONPATH": folder}, **pipes) as released,
    ):

        def seconds(process, case):
            print(case, file=process.stdin, flush=True)
            return float(process.stdout.readline())

        for case in monitor_logging.CASES:
            turns = range(2 * monitor_logging.STEPS)  # the first round compiles every kernel
            taken = [(seconds(ours, case), seconds(released, case)) for _ in turns]
            new, old = np.sum(taken[monitor_logging.STEPS :], axis=0)
            within(f"Logging {case}", new, "the first release", old, 1.25)
        for case in monitor_logging.SCRAPES:
            taken = [(seconds(ours, case), seconds(released, case)) for _ in range(9)]
            new, old = np.min(taken, axis=0)
            faster(f"A scrape of {case}, 50,000-row panes", new, "the first release", old, 3)


def main():
    for part in (throughput, latency, growth, scrape, writers, against_release):
        with tempfile.TemporaryDirectory() as folder:
            part(folder)


if __name__ == "__main__":
    main()
