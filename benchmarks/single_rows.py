"""One Python scalar a call, beside river."""

import math

import numpy as np
import river.metrics

import streameval as se
from benchmarks.harness import faster, race, within
from benchmarks.scores import DISTRIBUTIONS

ROWS = 50_000


def feeding(metric, rows, read=None):
    """Compile a loop for each contestant, as a user's would be: Python specialises call sites."""
    loop = "for y, p in rows: metric.update(y, p)" + (f"; metric.{read}()" if read else "")
    namespace = {}
    exec(f"def run(metric, rows):\n    {loop}", namespace)
    return lambda: namespace["run"](metric, rows)


def compare(ours, theirs, *columns, reading=False, tolerance=1e-9):
    rows = list(
        zip(
            *(column[: ROWS // 10 if reading else ROWS].tolist() for column in columns), strict=True
        )
    )
    times = race(
        feeding(ours, rows, reading and "result"), feeding(theirs, rows, reading and "get")
    )
    assert math.isclose(ours.result(), theirs.get(), rel_tol=tolerance)
    return [seconds / len(rows) for seconds in times]


def main():
    random = np.random.default_rng(0)
    values, labels = random.normal(size=(2, ROWS)), random.integers(0, 10, (2, ROWS))
    ours, theirs = compare(se.MAE(), river.metrics.MAE(), *values)
    faster("One row a call, MAE", ours, "river", theirs, 1)
    ours, theirs = compare(se.F1(average="macro"), river.metrics.MacroF1(), *labels)
    faster("One row a call, macro F1", ours, "river", theirs, 1.3)
    # river keeps ten thresholds, so its area is rough.
    ours, theirs = compare(
        se.ROCAUC(),
        river.metrics.ROCAUC(),
        *DISTRIBUTIONS["balanced"](random, ROWS),
        tolerance=0.02,
    )
    faster("One row a call, ROC-AUC", ours, "river", theirs, 10)
    for name, columns in [("MAE", values), ("Accuracy", labels)]:
        ours, theirs = compare(
            getattr(se, name)(), getattr(river.metrics, name)(), *columns, reading=True
        )
        within(f"One row and a result a call, {name}", ours, "river", theirs, 5)


if __name__ == "__main__":
    main()
