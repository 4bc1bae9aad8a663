"""One large call of every metric that sums or counts, over the cost of reading its input.

The cases are those of the test registry, and per-class scores of other types and widths.
Arguments pick the lines that contain them.
"""

import statistics
import sys
import time
from functools import cache, partial

import numba
import numpy as np
import pyarrow as pa

import streameval as se
from benchmarks.harness import duration, race, report
from tests.registry import all_cases

INPUT_BYTES = 2**27  # well past the processor's caches
SUMS_AND_COUNTS = {
    *("tally", "sums", "calibration", "maxima", "moments"),
    *("pairs", "ranks", "column_outcomes", "row_outcomes"),
}


@numba.njit
def read_only(words):
    mixed = 0
    for i in range(words.size):
        mixed ^= words[i]
    return mixed


def floor(columns):
    """One compiled pass that only reads each buffer."""
    buffers = []
    for column in columns.values():
        buffers += column.buffers()[1:] if isinstance(column, pa.Array) else [column]
    words = [np.frombuffer(part, np.int64, memoryview(part).nbytes // 8) for part in buffers]
    return lambda: [read_only(part) for part in words]


@cache
def class_scores(width, dtype, from_logits):
    def rows(random, n):
        scores = random.standard_normal((n, width), dtype)
        if not from_logits:
            scores = np.exp(scores)
            scores /= scores.sum(axis=1, keepdims=True)
        return {"y_true": random.integers(0, width, n), "y_pred": scores}

    rows.__name__ = f"{width} {dtype.__name__} {'logits' if from_logits else 'probabilities'}"
    return rows


def all_work():
    """Yield each metric with its kind of rows."""
    for case in all_cases():
        yield case.accumulator, case.rows
    for width, dtype in [(10, np.float32), (1000, np.float32), (100, np.float64)]:
        for metric in (se.Accuracy(), se.TopKAccuracy(k=5)):
            yield metric, class_scores(width, dtype, True)
        for metric in (se.LogLoss, se.BrierScore, se.CalibrationError):
            for from_logits in (False, True):
                yield metric(from_logits=from_logits), class_scores(width, dtype, from_logits)


def distinct_work():
    """Return the metrics by their kind of rows. Of those with the same states, one is enough."""
    by_rows = {}
    for metric, rows in all_work():
        specs = metric._layout.specs
        if {spec.kind for spec in specs} <= SUMS_AND_COUNTS:
            by_rows.setdefault(rows, {}).setdefault(specs, metric)
    return {rows: list(metrics.values()) for rows, metrics in by_rows.items()}


def as_arrow(text):
    return pa.array(text.tolist(), pa.string())


def draw(rows):
    """Return columns of about `INPUT_BYTES`, with text in Arrow arrays."""
    random = np.random.default_rng(0)
    row_bytes = sum(column.nbytes for column in rows(random, 100).values()) // 100
    return {
        name: as_arrow(column) if column.dtype.kind == "U" else np.ascontiguousarray(column)
        for name, column in rows(random, INPUT_BYTES // row_bytes).items()
    }


def score(metric, columns):
    return metric.fresh().update(**columns).result()


def main(*wanted):
    ratios = {}
    for rows, metrics in distinct_work().items():
        columns = None
        for metric in metrics:
            work = f"{metric._signature()} on {rows.__name__}"
            if wanted and not any(part in work for part in wanted):
                continue
            columns = columns or draw(rows)
            ours, reading = race(
                partial(score, metric, columns), floor(columns), seconds=0.1, clock=time.thread_time
            )
            ratios[work] = ours / reading
            detail = f"{duration(ours)} against {duration(reading)}"
            report(f"{work}: time over the floor", ratios[work], "<=", 12, detail=detail)
    work, worst = f"{len(ratios)} sums and counts, time over the floor", max(ratios, key=ratios.get)
    report(f"{work}: geometric mean", statistics.geometric_mean(ratios.values()), "<=", 4)
    report(f"{work}: worst case", ratios[worst], "<=", 12, detail=worst)


if __name__ == "__main__":
    main(*sys.argv[1:])
