"""The cost of pairing models and of units, and of an interval beside a bootstrap's."""

import time

import numpy as np
from sklearn import metrics

import streameval as se
from benchmarks.harness import faster, race, spread, within

MODELS = ["old", "new"]
ROUNDS = 1000


def rows(n):
    """Return the truth and two models' predictions: of labels, of scores and of values."""
    random = np.random.default_rng(0)
    y, noise = random.integers(0, 2, n), random.normal(size=n)
    values = {m: y + 0.8 * noise + 0.6 * random.normal(size=n) for m in MODELS}
    scores = {m: 1 / (1 + np.exp(0.5 - each)) for m, each in values.items()}
    labels = {m: (each > 0.5).astype(np.int64) for m, each in scores.items()}
    return {"labels": (y, labels), "scores": (y, scores), "values": (y + noise, values)}


CASES = [
    (se.Accuracy(), "labels", metrics.accuracy_score),
    (se.F1(), "labels", metrics.f1_score),
    (se.MCC(), "labels", metrics.matthews_corrcoef),
    (se.ROCAUC(), "scores", metrics.roc_auc_score),
    (se.AveragePrecision(), "scores", metrics.average_precision_score),
    (se.LogLoss(), "scores", metrics.log_loss),
    (se.MAE(), "values", metrics.mean_absolute_error),
    (se.R2(), "values", metrics.r2_score),
]


def updates(n, size):
    """Feed n rows in calls of `size`, and read the count, so that no row is left waiting."""
    data, users = rows(n), np.random.default_rng(1).integers(0, 5000, n)
    parts = [slice(start, start + size) for start in range(0, n, size)]
    paired, by_unit = {}, {}
    for metric, kind, _ in CASES:
        y, guesses = data[kind]

        def fed(accumulator, calls):
            def run():
                fresh = accumulator.fresh()
                for truth, guess, keywords in calls:
                    fresh.update(truth, guess, **keywords)
                return fresh.count

            return run

        plain, both, units = race(
            fed(metric, [(y[at], guesses["old"][at], {}) for at in parts]),
            fed(
                se.Compare(metric, MODELS),
                [(y[at], {m: p[at] for m, p in guesses.items()}, {}) for at in parts],
            ),
            fed(
                se.ByUnit(metric),
                [(y[at], guesses["old"][at], {"unit": users[at]}) for at in parts],
            ),
            seconds=0.3,
            clock=time.process_time,
        )
        name = type(metric).__name__
        paired[name], by_unit[name] = both / plain, units / plain
        if size == n:
            most = 5 if isinstance(metric, se.ROCAUC | se.AveragePrecision) else 3
            within(f"{name} of two models", both, "one", plain, most)
            within(f"{name} by unit", units, "a plain update", plain, most)
    if size < n:
        spread(f"Two models in calls of {size} rows: time over one", paired, 3, 5)
        spread(f"By unit in calls of {size} rows: time over a plain update", by_unit, 3, 5)


def intervals(n):
    data, random = rows(n), np.random.default_rng(2)
    for metric, kind, score in CASES:
        y, guesses = data[kind]

        def ours(metric=metric, y=y, guesses=guesses):
            return se.Compare(metric, MODELS).update(y, guesses).difference("new")

        def one_round(score=score, y=y, guesses=guesses):
            at = random.integers(0, n, n)
            return score(y[at], guesses["new"][at]) - score(y[at], guesses["old"][at])

        own, theirs = race(ours, one_round, seconds=0.3, clock=time.process_time)
        work = f"The interval of a difference in {type(metric).__name__}, updates included"
        faster(work, own, f"{ROUNDS:,} times a round of a bootstrap", ROUNDS * theirs, 1000)


if __name__ == "__main__":
    updates(4_000_000, 4_000_000)
    updates(400_000, 64)
    intervals(1_000_000)
