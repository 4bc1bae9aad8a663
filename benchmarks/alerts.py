"""How often the default rule cries wolf, and how soon it catches a fall, by simulation.

Every verdict is the monitor's own. For accuracy it depends only on the number of rows and of
errors, so it is asked for once a pair, which allows thousands of runs.
"""

import bisect
import functools
import logging
import tempfile
from pathlib import Path

import numpy as np
from scipy import stats

import streameval as se
from benchmarks.harness import report
from streameval.monitor.alerts.limits import Limit
from streameval.results.reading import Reading

ROWS, WINDOWS, RUNS = 1000, 720, 4000
RANDOM = np.random.default_rng(0)


def rule(below=None, above=None):
    defaults = se.Monitor.add_alert.__kwdefaults__
    return Limit("", below, above, defaults["min_rows"], 0.0, False, defaults["margin"])


@functools.cache
def errors_that_fire(rows):
    def fires(errors):
        accuracy = se.Accuracy().update(np.ones(rows), np.arange(rows) >= errors)
        return rule(below=0.9).test(Reading.of(accuracy))[1]

    return bisect.bisect_left(range(rows + 1), True, key=fires)


def false_alarms(looks, span=1):
    """Windows are judged at each of these sizes of their last pane, and have `span` panes."""
    pane, alarms = ROWS // span, 0
    limits = [errors_that_fire(ROWS - pane + size) for size in looks]
    for _ in range(RUNS):
        growth = RANDOM.binomial(np.diff([0, *looks]), 0.1, (WINDOWS + span - 1, len(looks)))
        errors = growth.cumsum(axis=1)
        whole = np.convolve(errors[:, -1], np.ones(span, int), "valid") - errors[span - 1 :, -1]
        alarms += (whole[:, None] + errors[span - 1 :] >= limits).any()
    return 100 * alarms / RUNS


def accuracy():
    work = "False alarms in 720 windows of accuracy at its limit"
    report(work, false_alarms([ROWS]), "<=", 5, "%", f"{RUNS:,} runs")
    looks = [*(round(100 * 1.1**step) for step in range(25)), ROWS]
    report("  with labels trickling in", false_alarms(looks), "<=", 5, "%", "26 looks a window")
    report("  with sliding windows", false_alarms([ROWS // 10], 10), "<=", 5, "%", "10 panes")
    caught = (RANDOM.binomial(ROWS, 0.15, (RUNS, 3)) >= errors_that_fire(ROWS)).any(axis=1)
    work = "A fall from 0.90 to 0.85 caught within three windows"
    report(work, 100 * caught.mean(), ">=", 95, "%", f"{RUNS:,} runs")


def through_the_store(runs=300):
    """The same fall with nothing left out: rows, ids, a store and a stored rule."""
    logging.getLogger("streameval.monitor").setLevel(logging.ERROR)
    caught = 0
    for _ in range(runs):
        with (
            tempfile.TemporaryDirectory() as folder,
            se.Monitor(Path(folder, "store"), se.Accuracy(), "1h") as monitor,
        ):
            monitor.add_alert("accuracy", below=0.9)
            expected = []
            for window, rate in enumerate([0.9, 0.85, 0.85, 0.85]):
                ids, right = range(window * ROWS, (window + 1) * ROWS), RANDOM.random(ROWS) < rate
                monitor.log_predictions(ids, right, time=window * 3600)
                monitor.log_labels(ids, np.ones(ROWS))
                expected.append(ROWS - right.sum() >= errors_that_fire(ROWS))
            assert bool(monitor.alerts()) == any(expected)
            caught += any(expected[1:])
    report("  through a store", 100 * caught / runs, ">=", 95, "%", f"{runs} runs")


def other_metrics(runs=10):
    """Each window needs rows of its own here, so there are too few runs to give a rate."""

    def scored():
        truth = RANDOM.random(ROWS) < 0.2
        return truth, RANDOM.normal(truth * 1.5)

    recall, fallout = stats.norm.cdf(0.75), stats.norm.sf(0.75)
    f1 = 2 * 0.2 * recall / (0.2 + 0.2 * recall + 0.8 * fallout)
    cases = [
        (se.ROCAUC(), rule(below=stats.norm.cdf(1.5 / 2**0.5)), scored),
        (se.F1(threshold=0.75), rule(below=f1), scored),
        (
            se.WithInterval(se.MAE()),
            rule(above=1.0),
            lambda: (RANDOM.exponential(size=ROWS), np.zeros(ROWS)),
        ),
    ]
    for metric, limit, draw in cases:
        fired = sum(
            limit.test(Reading.of(metric.fresh().update(*draw())))[1] for _ in range(runs * WINDOWS)
        )
        print(f"{metric._signature()}: {fired} of {runs * WINDOWS:,} windows fired")


def main():
    accuracy()
    through_the_store()
    other_metrics()


if __name__ == "__main__":
    main()
