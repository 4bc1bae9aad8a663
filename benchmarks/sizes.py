"""One call beside each peer, from ten thousand rows to four million."""

import time

import numpy as np
import rapidstats
from sklearn import metrics

import streameval as se
from benchmarks.harness import race, spread

SIZES = (10_000, 100_000, 1_000_000, 4_000_000)


def regression(y, p):
    scores = ("mean_absolute_error", "mean_squared_error", "root_mean_squared_error", "r2_score")
    return [getattr(metrics, name)(y, p) for name in scores]


def speeds(size):
    random = np.random.default_rng(0)
    values = random.normal(size=size), random.normal(size=size)
    labels = random.integers(0, 10, size), random.integers(0, 10, size)
    truth = random.random(size) < 0.3
    scores = truth, 1 / (1 + np.exp(-truth.astype(float) - values[0]))
    errors = se.Suite([se.MAE(), se.MSE(), se.RMSE(), se.R2()])
    for work, metric, peer, rows in [
        ("MAE, MSE, RMSE, R²: speed over scikit-learn", errors, regression, values),
        (
            "Confusion matrix: speed over scikit-learn",
            se.ConfusionMatrix(),
            metrics.confusion_matrix,
            labels,
        ),
        ("ROC-AUC: speed over scikit-learn", se.ROCAUC(), metrics.roc_auc_score, scores),
        ("ROC-AUC: speed over rapidstats", se.ROCAUC(), rapidstats.metrics.roc_auc, scores),
    ]:
        ours, theirs = race(
            lambda metric=metric, rows=rows: metric.score(*rows),
            lambda peer=peer, rows=rows: peer(*rows),
            seconds=0.2,
            clock=time.process_time,
        )
        yield work, theirs / ours


if __name__ == "__main__":
    found = {}
    for size in SIZES:
        for work, speed in speeds(size):
            found.setdefault(work, {})[f"{size:,} rows"] = speed
    for work, each in found.items():
        spread(work, each, None, None, ">=")
        print(f"| {work}, best | {max(each.values()):.3g}× | | | {max(each, key=each.get)} |")
