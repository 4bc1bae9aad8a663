"""The size of the report's page with 1,000 groups, and the time to write it.

Each page is written by a new process from saved state, so the time includes importing
Matplotlib and Jinja2, as it does for a user.
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import streameval as se
from benchmarks.harness import duration, report

GROUPS, ROWS = 1_000, 1_000_000
WRITE = """
import sys, time
import streameval as se
grouped = se.load(sys.argv[1])
start = time.perf_counter(), time.process_time()
se.write_report(grouped, sys.argv[2])
print(time.perf_counter() - start[0], time.process_time() - start[1])
"""


def binary(random):
    truth = random.integers(0, 2, ROWS)
    scores = 1 / (1 + np.exp(-random.normal(2 * truth - 1, 1.5)))
    suite = se.Suite(
        [se.F1(), se.ROCAUC(), se.Accuracy(), se.AveragePrecision(), se.Precision(), se.Recall()],
        loss=se.LogLoss(),
        matrix=se.ConfusionMatrix(),
        calibration=se.CalibrationCurve(n_bins=10),
    )
    return suite, {"y_true": truth, "y_pred": (scores >= 0.5).astype(int), "y_score": scores}


def ten_classes(random):
    truth = random.integers(0, 10, ROWS)
    predicted = np.where(random.random(ROWS) < 0.8, truth, random.integers(0, 10, ROWS))
    suite = se.Suite(
        [se.F1(average="macro"), se.Accuracy(), se.MCC(), se.BalancedAccuracy()],
        matrix=se.ConfusionMatrix(),
        report=se.ClassificationReport(),
    )
    return suite, {"y_true": truth, "y_pred": predicted}


def regression(random):
    truth = random.normal(100, 20, ROWS)
    errors = {"mae": se.MAE(), "rmse": se.RMSE(), "r2": se.R2()}
    suite = se.Suite({name: se.WithInterval(m) for name, m in errors.items()}, rows=se.Sample())
    return suite, {"y_true": truth, "y_pred": truth + random.normal(0, 5, ROWS)}


def measure(problem, folder):
    random = np.random.default_rng(0)
    suite, rows = problem(random)
    names = np.array([f"store {number:04}" for number in range(GROUPS)])
    grouped = se.GroupBy(suite).update(**rows, group=names[random.integers(0, GROUPS, ROWS)])
    state, page = folder / "state", folder / "report.html"
    grouped.save(state)
    command = [sys.executable, "-c", WRITE, state, page]
    # The first run may compile kernels and build Matplotlib's list of fonts.
    wall, cpu = min(tuple(map(float, subprocess.check_output(command).split())) for _ in range(2))

    lead = next(iter(suite))
    values = {name: grouped[name][lead].result() for name in grouped}
    listed = [values[name] for name in re.findall(r'"row">(store \d+)<', page.read_text("utf-8"))]
    assert sorted(listed) == sorted(values.values())
    assert (np.mean(listed[:100]) < np.mean(listed[-100:])) == suite[lead].higher_is_better
    work = f"Report of {GROUPS:,} groups, {problem.__name__.replace('_', ' ')}"
    report(f"{work}: time", wall, "<=", 5, " s", f"{duration(cpu)} of CPU")
    report(f"{work}: size", page.stat().st_size / 1e6, "<=", 2, " MB")


def main():
    with tempfile.TemporaryDirectory() as folder:
        for problem in (binary, ten_classes, regression):
            measure(problem, Path(folder))


if __name__ == "__main__":
    main()
