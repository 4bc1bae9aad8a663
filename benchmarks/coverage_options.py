"""Coverage of the 95% intervals of partial areas, micro averages and WAPE.

python -m benchmarks.coverage_options
"""

import warnings

import numpy as np

import streameval as se

TRIALS = 400
POPULATION = 1_000_000


def two_classes(random, n, share=0.3, signal=1.2):
    y = random.random(n) < share
    return y, random.normal(signal * y)


def rare_positives(random, n):
    return two_classes(random, n, 0.03, 2.0)


def weak_scores(random, n):
    return two_classes(random, n, 0.3, 0.3)


def four_classes(random, n):
    y = random.choice(4, n, p=[0.5, 0.3, 0.15, 0.05])
    raw = np.exp(random.normal(1.5 * np.eye(4)[y]))
    return y, raw / raw.sum(axis=1, keepdims=True)


def dependent_labels(random, n):
    y = random.normal(size=(n, 1)) + 0.5 * random.normal(size=(n, 5)) > 0.5
    return y, y + random.normal(size=(n, 1)) + 0.3 * random.normal(size=(n, 5))


def demand(random, n, spread=0.7):
    rate = random.lognormal(0, spread, n)
    return random.poisson(rate * random.lognormal(0, 0.3, n)), rate


def lumpy_demand(random, n):
    return demand(random, n, 1.5)


CASES = [
    *(
        (se.ROCAUC(max_fpr=r), d)
        for r in (0.1, 0.01)
        for d in (two_classes, rare_positives, weak_scores)
    ),
    *((m(average="micro"), four_classes) for m in (se.ROCAUC, se.AveragePrecision)),
    *(
        (m(average="micro", multilabel=True), dependent_labels)
        for m in (se.ROCAUC, se.AveragePrecision)
    ),
    *((se.WithInterval(se.WAPE()), data) for data in (demand, lumpy_demand)),
]


def main():
    warnings.simplefilter("ignore", se.MetricWarning)
    print("| Metric | Data | Rows | Covered | Marked | Missed with no mark |\n" + "|---" * 6 + "|")
    for metric, data in CASES:
        random = np.random.default_rng(0)
        truth = metric.score(*data(random, POPULATION))
        for n in (200, 2_000):
            found = [
                metric.fresh().update(*data(random, n)).to_rows(0.95)[0] for _ in range(TRIALS)
            ]
            found = [row for row in found if row["low"] < row["high"]]
            covered = np.array([row["low"] <= truth <= row["high"] for row in found])
            marked = np.array([bool(row["doubt"]) for row in found])
            shares = " | ".join(f"{x.mean():.1%}" for x in (covered, marked, ~covered & ~marked))
            print(f"| {metric._signature()} | {data.__name__} | {n:,} | {shares} |", flush=True)


if __name__ == "__main__":
    main()
