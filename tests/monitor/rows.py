"""Rows, clocks and small scenes that the monitor's tests share."""

import itertools

import numpy as np

import streameval as se
from streameval.monitor.store.access import backend_for

HOUR = 3600
START = 1_700_000_000 // HOUR * HOUR
_ids = itertools.count()


def suite():
    return se.Suite(f1=se.F1(), auc=se.ROCAUC())


def batch(number, size=50):
    """Return ids, truth and the prediction's arguments. They follow from the number alone."""
    random = np.random.default_rng(number)
    truth = random.integers(0, 2, size)
    score = truth * 0.3 + random.random(size) * 0.7
    return (
        [f"{number}-{row}" for row in range(size)],
        truth,
        {
            "y_pred": score >= 0.5,
            "y_score": score,
            "time": START + random.random(size) * 2 * HOUR,
            "group": random.choice(["de", "fr", "it"], size),
        },
    )


def offline(numbers, size=50, **calendar):
    expected = se.Windowed(se.GroupBy(suite()), "1h", "30m", **calendar)
    for number in numbers:
        _, truth, predictions = batch(number, size)
        expected.update(truth, **predictions)
    return expected


def counts(monitor):
    """Return the health counts that are not zero."""
    return {name: count for name, count in monitor.health().items() if count}


def is_absent(path):
    """Tell whether there is no file, or at a URL no store."""
    return not (backend_for(path, 60, True) if isinstance(path, str) else path).exists()


def predict(monitor, hour, accuracy, rows=1000, group=None):
    """Log predictions with exactly this accuracy against a truth of 1, errors spread evenly."""
    ids = list(itertools.islice(_ids, rows))
    right = np.diff(np.floor(np.arange(rows + 1) * accuracy + 1e-9))
    monitor.log_predictions(ids, right, time=START + hour * HOUR, group=group)
    return ids


def score(monitor, hour, accuracy, rows=1000, group=None):
    monitor.log_labels(predict(monitor, hour, accuracy, rows, group), np.ones(rows))
