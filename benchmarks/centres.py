"""Davies-Bouldin: error of the estimate, and coverage of its interval.

python -m benchmarks.centres
"""

import numpy as np
from sklearn.metrics import davies_bouldin_score

import streameval as se
from benchmarks.harness import report
from benchmarks.silhouette import DATA, name_of


def error(data, trials=5):
    errors = []
    for seed in range(trials):
        points, labels = data(np.random.default_rng(seed), 100_000)
        estimate = se.DaviesBouldin().score(points, labels)
        errors.append(100 * abs(estimate / davies_bouldin_score(points, labels) - 1))
    report(f"Davies-Bouldin error, 100,000 rows, {name_of(data)}", max(errors), "<=", None, "%")


def coverage(data, trials=400, n=5_000, max_samples=500):
    covered = []
    for seed in range(trials):
        points, labels = data(np.random.default_rng(seed), n)
        low, high = se.DaviesBouldin(max_samples=max_samples).update(points, labels).interval()
        covered.append(low <= davies_bouldin_score(points, labels) <= high)
    work = f"Davies-Bouldin coverage, {max_samples:,} of {n:,} rows, {name_of(data)}"
    report(work, 100 * np.mean(covered), ">=", 93, "%")


if __name__ == "__main__":
    for data in DATA:
        error(data)
        coverage(data)
