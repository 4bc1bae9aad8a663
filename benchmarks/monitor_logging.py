"""The CPU time of logging and scraping, in whichever streameval is on the path: a step a line."""

import itertools
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from prometheus_client import CollectorRegistry, generate_latest

import streameval as se

START = 1_700_000_000 // 3600 * 3600
GROUPS = np.array([f"group {number}" for number in range(100)])


def calls(count, size, is_regression=False, groups=0, seconds_each=10, labelled=True):
    random = np.random.default_rng(0)
    for number in range(count):
        ids, truth = list(range(number * size, (number + 1) * size)), random.integers(0, 2, size)
        score = (truth * 0.3 + random.random(size) * 0.7).astype(np.float32)
        named = {"y_pred": score} if is_regression else {"y_pred": score >= 0.5, "y_score": score}
        if seconds_each:
            named["time"] = np.full(size, START + number * seconds_each)
        if groups:
            named["group"] = random.choice(GROUPS[:groups], size)
        if size == 1:
            ids, truth, named = ids[0], truth.item(), {k: v.item() for k, v in named.items()}
        yield ids, named, truth if labelled else None


CASES = {
    "batches": {"count": 120, "size": 1000},
    "batches in 100 groups": {"count": 120, "size": 1000, "groups": 100},
    "batches of a regression": {"count": 120, "size": 1000, "is_regression": True},
    "a pane a batch, in 100 groups": {
        "count": 60,
        "size": 1000,
        "groups": 100,
        "seconds_each": 3600,
    },
    "predictions alone, in batches": {"count": 150, "size": 1000, "labelled": False},
    "single predictions": {
        "count": 1500,
        "size": 1,
        "groups": 3,
        "seconds_each": None,
        "labelled": False,
    },
    "single pairs": {"count": 600, "size": 1, "groups": 3, "seconds_each": None},
    "single pairs of a regression": {
        "count": 600,
        "size": 1,
        "is_regression": True,
        "seconds_each": None,
    },
}


STEPS = 30


def metric_of(case):
    is_regression = case.get("is_regression")
    return se.Suite([se.MAE(), se.RMSE()] if is_regression else [se.F1(), se.ROCAUC()])


def steps(case):
    """Yield the time of each of a case's steps. They are short, so noise hits both versions."""
    rows, metric = iter(list(calls(**case))), metric_of(case)
    with (
        tempfile.TemporaryDirectory() as folder,
        se.Monitor(Path(folder, "store"), metric, "1h", "5m", label_wait="3h") as monitor,
    ):
        for _ in range(STEPS):
            start = time.process_time()
            for ids, named, truth in itertools.islice(rows, case["count"] // STEPS):
                monitor.log_predictions(ids, **named)
                if truth is not None:
                    monitor.log_labels(ids, truth)
            yield time.process_time() - start


BUSY = {"count": 12, "size": 50_000, "groups": 100, "seconds_each": 300}
SCRAPES = {"F1 and ROC-AUC": BUSY, "MAE and RMSE": BUSY | {"is_regression": True}}


def scrapes(case):
    """Yield the time of scrapes, each by a new monitor and collector."""
    with tempfile.TemporaryDirectory() as folder:
        with se.Monitor(path := Path(folder, "store"), metric_of(case), "1h", "5m") as monitor:
            for ids, named, truth in calls(**case):
                monitor.log_predictions(ids, **named)
                monitor.log_labels(ids, truth)
        while True:
            registry = CollectorRegistry()
            registry.register(se.Monitor(path, read_only=True).collector())
            start = time.process_time()
            assert generate_latest(registry).count(b"\nstreameval_group_metric_value") == 200
            yield time.process_time() - start


if __name__ == "__main__":
    running = {}
    for line in sys.stdin:
        case = line.strip()
        if (seconds := next(running.get(case, iter(())), None)) is None:
            running = {case: scrapes(SCRAPES[case]) if case in SCRAPES else steps(CASES[case])}
            seconds = next(running[case])
        print(seconds, flush=True)
