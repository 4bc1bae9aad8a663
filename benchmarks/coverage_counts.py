"""How often the intervals of the classification and ranking metrics hold the true value.

Each data set is drawn with replacement from a fixed population, whose own score is the truth.
An argument sets the number of data sets for each line.
"""

import sys
import time
import warnings

import numpy as np
from scipy.special import softmax

import streameval as se
from benchmarks.harness import duration, report

POPULATION = 200_000
ROWS = 2_000
TRIALS = 2_000


class Youden(se.ConfusionMetric):
    def formula(self, table):
        return (table.tp / (table.tp + table.fn)).sum() - 1


def binary(random, positive_share):
    truth = random.random(POPULATION) < positive_share
    scores = random.normal(1.5 * truth)
    return {"y_true": truth, "y_pred": scores > 1, "y_score": scores}


def multiclass(random, shares, skill=2.0):
    truth = random.choice(len(shares), POPULATION, p=np.divide(shares, sum(shares)))
    logits = random.normal(skill * (truth[:, None] == np.arange(len(shares))))
    return {"y_true": truth, "y_score": softmax(logits + np.log(shares) / 2, axis=1)}


def stars(random):
    truth = random.choice([1, 2, 3, 4, 5], POPULATION, p=[0.05, 0.07, 0.15, 0.3, 0.43])
    rating = (truth + random.normal(0, 0.9, POPULATION)).round().clip(1, 5)
    return {"y_true": truth, "y_pred": rating}


def stars_as_scores(random):
    columns = binary(random, 0.05)
    return {"y_true": columns["y_true"], "y_score": (columns["y_score"] + 2).round().clip(1, 5)}


def multilabel(random):
    """Some rows have more labels, and some are harder, so the labels are not independent."""
    busy, skill = random.normal(size=(POPULATION, 1)), random.uniform(0, 4, (POPULATION, 1))
    truth = random.normal(busy, 1, (POPULATION, 6)) > np.linspace(0, 2.3, 6)
    return {"y_true": truth, "y_score": random.normal(skill * (truth - 0.5))}


def binary_metrics():
    return [
        *(se.Accuracy(), se.Precision(), se.Recall(), se.Specificity(), se.Jaccard()),
        *(se.F1(), se.FBeta(beta=2), se.MCC(), se.CohenKappa(), se.BalancedAccuracy()),
        *(se.GeometricMean(), Youden(), se.ROCAUC(), se.AveragePrecision()),
    ]


def class_metrics():
    averages = [se.F1(average="macro"), se.F1(average="weighted"), se.Jaccard(average="macro")]
    return [*averages, se.MCC(), se.BalancedAccuracy()]


def multilabel_metrics():
    options = {"multilabel": True, "threshold": 0.5}
    averages = [se.F1(average=average, **options) for average in ("micro", "macro", "weighted")]
    by_row = se.Jaccard(average="samples", zero_division=1, **options)
    return [*averages, by_row, se.HammingLoss(**options), se.Accuracy(**options)]


def coverage(population, metrics, trials, rows=ROWS, level=0.95):
    """Return the percentage of data sets in which each metric's interval holds the truth."""
    random = np.random.default_rng(1)
    suite = se.Suite({metric._signature(): metric for metric in metrics})
    truths = suite.fresh().update(**population).result()
    held = {name: [] for name in suite}
    for _ in range(trials):
        drawn = random.integers(0, POPULATION, rows)
        suite.reset().update(**{name: column[drawn] for name, column in population.items()})
        for name, truth in truths.items():
            low, high = suite[name].interval(level)
            if not np.isnan(low):
                held[name].append(low <= truth <= high)
    return {name: 100 * np.mean(outcomes) for name, outcomes in held.items()}


def show(data, figures, least, most=100):
    for name, figure in figures.items():
        verdict = "met" if least <= figure <= most else "MISSED"
        print(f"| {name}, {data} | {figure:.4g}% | {least}% to {most}% | {verdict} | |", flush=True)


def time_groups(random):
    for data, columns, metrics in [
        ("binary", binary(random, 0.3), [se.Accuracy(), se.F1(), se.MCC(), se.ROCAUC()]),
        ("10 classes", multiclass(random, [1] * 10), [se.Accuracy(), *class_metrics()[::3]]),
    ]:
        grouped = se.GroupBy(se.Suite(metrics))
        grouped.update(**columns, group=random.integers(0, 1000, POPULATION))
        suites = [grouped[key] for key in range(1000)]
        start = time.process_time()
        intervals = [suite[name].interval() for suite in suites for name in suite]
        taken = time.process_time() - start
        work = f"intervals of {len(metrics)} metrics in 1,000 groups, {data}"
        report(work, taken, "<=", 3, " s", f"{duration(taken / len(intervals))} each")


def main(trials=TRIALS):
    warnings.simplefilter("ignore", se.MetricWarning)
    random = np.random.default_rng(0)
    balanced, rare = binary(random, 0.5), binary(random, 0.05)
    classes, labels = multiclass(random, [45, 30, 20, 5]), multilabel(random)
    for data, population, metrics in [
        ("balanced", balanced, binary_metrics()),
        ("5% positive", rare, binary_metrics()),
        ("4 classes, one of 5%", classes, [*class_metrics(), se.TopKAccuracy()]),
        ("star ratings", stars(random), [se.CohenKappa(weights="quadratic"), class_metrics()[0]]),
        ("stars as scores", stars_as_scores(random), [se.ROCAUC(), se.AveragePrecision()]),
        ("6 labels", labels, multilabel_metrics()),
    ]:
        show(data, coverage(population, metrics, trials), 93, 97)

    print("\nConservative by design:")
    for data, population, metrics in [
        (
            "5% positive",
            {"y_true": rare["y_true"], "y_score": rare["y_score"]},
            [se.KolmogorovSmirnov()],
        ),
        ("4 classes", classes, [se.ROCAUC(), se.AveragePrecision()]),
        ("6 labels", labels, [se.ROCAUC(multilabel=True)]),
    ]:
        show(data, coverage(population, metrics, trials // 2), 93)

    print("\nFew rows a class:")
    few = [se.Recall(), se.F1(), se.MCC(), se.ROCAUC(), se.AveragePrecision()]
    show("100 rows, 5% positive", coverage(rare, few, trials, rows=100), 90)
    show("100 rows, 5% positive, level 0.9999", coverage(rare, few, trials, 100, 0.9999), 99.9)
    many = coverage(multiclass(random, [1] * 100, skill=3.5), class_metrics()[:1], trials // 2)
    show("100 classes", many, 90)
    long_tail = multiclass(random, (1 / np.arange(1, 41)).tolist(), skill=2.5)
    show("40 classes, a long tail", coverage(long_tail, class_metrics()[::4], trials // 2), 90)
    time_groups(random)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
