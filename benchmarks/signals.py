"""How close estimates without labels come, and how soon signals warn, by simulation.

The model is overconfident and biased, so its scores are no probabilities. Only the inputs shift.
"""

import functools
import logging
import tempfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit

import streameval as se
from benchmarks.harness import report

ROWS, USUAL = 5000, (0.0, 2.0)
SHIFTS = [USUAL, (0.0, 1.2), (0.0, 3.0), (1.5, 2.0), (-1.5, 1.5)]  # the inputs' mean and spread
RANDOM = np.random.default_rng(0)
SUITE = se.Suite(auc=se.ROCAUC(), accuracy=se.Accuracy(threshold=0.5))


def draw(size, inputs=USUAL, random=RANDOM):
    """The truth also depends on something that the model does not see."""
    seen, unseen = random.normal(*inputs, size), random.normal(size=size)
    return random.random(size) < expit(seen - 0.5 + 0.5 * unseen), expit(2.2 * seen + 1)


@contextmanager
def monitor_with_reference(size):
    with (
        tempfile.TemporaryDirectory() as folder,
        se.Monitor(Path(folder, "store"), SUITE) as monitor,
    ):
        truth, scores = draw(size)
        monitor.set_reference(y_true=truth, y_score=scores)
        yield monitor


def log(monitor, hour, scores):
    ids = range(hour * ROWS, hour * ROWS + len(scores))
    monitor.log_predictions(ids, y_score=scores, time=hour * 3600)


def closeness(reference, runs=30):
    errors, covered, stale = np.zeros((3, len(SHIFTS), runs, 2))
    for run in range(runs):
        with monitor_with_reference(reference) as monitor:
            for hour, inputs in enumerate(SHIFTS):
                truth, scores = draw(ROWS, inputs)
                log(monitor, hour, scores)
                signals, real = monitor.signals(), SUITE.fresh().update(truth, scores).result()
                for place, (name, value) in enumerate(real.items()):
                    low, high = (signals[f"estimated_{name}_{end}"] for end in ("low", "high"))
                    errors[hour, run, place] = abs(signals[f"estimated_{name}"] - value)
                    covered[hour, run, place] = low <= value <= high
                    stale[hour, run, place] = abs(population(USUAL)[name] - value)
    for place, name in enumerate(["ROC-AUC", "accuracy"]):
        own = errors[..., place]
        detail = (
            f"worst shift {own.mean(axis=1).max():.4f}; assuming no change "
            f"{stale[..., place].mean():.3f}; intervals cover {covered[..., place].mean():.0%}"
        )
        work = f"Estimated {name}, reference of {reference:,} rows: mean error"
        report(work, own.mean(), "<=", 0.01, "", detail)


@functools.cache
def population(inputs):
    return SUITE.fresh().update(*draw(10**6, inputs, np.random.default_rng(1))).result()


def fall(name, reference, runs=50):
    """The limit is halfway down the fall. Three healthy windows come first."""
    usual = population(USUAL)[name]
    spread = brentq(lambda s: population((0.0, s))[name] - usual + 0.05, 0.5, 2, xtol=0.002)
    caught = early = 0
    for _ in range(runs):
        with monitor_with_reference(reference) as monitor:
            monitor.add_alert(f"signal:estimated_{name}", below=usual - 0.025)
            for hour in range(6):
                log(monitor, hour, draw(ROWS, USUAL if hour < 3 else (0.0, spread))[1])
                if hour == 2:
                    early += bool(monitor.alerts())
                if hour > 2 and monitor.alerts():
                    caught += 1
                    break
    work = f"A fall of 0.05 in {name} caught within three windows, reference of {reference:,} rows"
    report(work, 100 * caught / runs, ">=", 90, "%", f"{runs} runs; {early} fired before it")


def small_windows(windows=720):
    with monitor_with_reference(20_000) as monitor:
        monitor.add_alert("signal:psi", above=0.01)
        for hour in range(windows):
            log(monitor, hour, draw(100)[1])
        fired = len(monitor.alerts())
    report(
        "Alerts of psi above 0.01 in unshifted windows of 100 rows",
        fired,
        "<=",
        0,
        "",
        f"of {windows}",
    )


def main():
    logging.getLogger("streameval.monitor").setLevel(logging.ERROR)
    for reference in (5000, 20_000):
        closeness(reference)
        for name in ("auc", "accuracy"):
            fall(name, reference)
    small_windows()


if __name__ == "__main__":
    main()
