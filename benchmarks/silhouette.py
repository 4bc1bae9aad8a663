"""Silhouette: speed beside scikit-learn, error of the estimate, and coverage of its interval.

python -m benchmarks.silhouette [--all]

It measures two kinds of data, or with --all, every kind in docs/clustering.md.
"""

import sys
import time
from unittest import mock

import numba
import numpy as np
from sklearn.metrics import silhouette_score

import streameval as se
from benchmarks.harness import duration, faster, race, report


def mixture(random, n, shares, features=4, spread=2.0):
    shares = np.array(shares) / np.sum(shares)
    labels = random.choice(len(shares), n, p=shares)
    centres = random.normal(0, spread, (len(shares), features))
    return centres[labels] + random.normal(size=(n, features)), labels


def five_blobs(random, n):
    return mixture(random, n, [1] * 5)


def one_rare_cluster(random, n):
    return mixture(random, n, [0.6, 0.3, 0.099, 0.001])


def fifty_cells_of_one_cloud(random, n):
    points, centres = random.normal(size=(n, 4)), random.normal(size=(50, 4))
    return points, (points @ centres.T - (centres**2).sum(axis=1) / 2).argmax(axis=1)


def hundred_wide_blobs(random, n):
    return mixture(random, n, [1] * 100, features=16, spread=0.7)


def random_labels(random, n):
    return random.normal(size=(n, 4)), random.integers(0, 5, n)


def one_row_is_half(random, n):
    points, labels = five_blobs(random, n)
    points[: n // 2], labels[: n // 2] = points[0], labels[0]
    return points, labels


def repeats_by_zipf(random, n):
    points, labels = five_blobs(random, n)
    chances = 1 / np.arange(1, n + 1)
    chosen = random.choice(n, n, p=chances / chances.sum())
    return points[chosen], labels[chosen]


DATA = [
    five_blobs,
    one_rare_cluster,
    fifty_cells_of_one_cloud,
    random_labels,
    hundred_wide_blobs,
    one_row_is_half,
    repeats_by_zipf,
]


def name_of(data):
    return data.__name__.replace("_", " ")


def exact(points, labels):
    return se.Silhouette(max_samples=len(labels)).update(points, labels).result()


@mock.patch.object(numba.config, "NUMBA_NUM_THREADS", 1)  # as for scikit-learn's products
def speed():
    points, labels = mixture(np.random.default_rng(0), 30_000, [1] * 8, features=16)
    answers = []
    ours, theirs = race(
        lambda: answers.append(exact(points, labels)),
        lambda: answers.append(silhouette_score(points, labels)),
        seconds=0,
    )
    assert np.ptp(answers) < 1e-12
    faster("Exact silhouette, 30,000 × 16, one thread", ours, "scikit-learn", theirs, 3)


def error(kinds):
    for data in kinds:
        points, labels = data(np.random.default_rng(1), 100_000)
        start = time.perf_counter()
        estimate = se.Silhouette().update(points, labels).result()
        detail = f"{estimate:.4f} in {duration(time.perf_counter() - start)}"
        off = abs(estimate - exact(points, labels))
        report(f"Silhouette error, 100,000 rows, {name_of(data)}", off, "<=", 0.01, "", detail)


def coverage(data, trials=200, n=5_000, max_samples=500):
    """A tenth of the rows is kept, as by default of 100,000, on sets small enough to repeat."""
    covered, errors, widths = [], [], []
    for seed in range(trials):
        points, labels = data(np.random.default_rng(seed), n)
        metric = se.Silhouette(max_samples=max_samples).update(points, labels)
        truth, (low, high) = exact(points, labels), metric.interval()
        covered.append(low <= truth <= high)
        errors.append(metric.result() - truth)
        widths.append(high - low)
    detail = f"bias {np.mean(errors):.4f}, sd {np.std(errors):.4f}, width {np.mean(widths):.4f}"
    work = f"Silhouette coverage, {max_samples:,} of {n:,} rows, {name_of(data)}"
    report(work, 100 * np.mean(covered), ">=", 93, "%", detail)


def main(kinds=(five_blobs, one_rare_cluster)):
    speed()
    error(kinds)
    for data in kinds:
        coverage(data)


if __name__ == "__main__":
    main(DATA) if "--all" in sys.argv else main()
