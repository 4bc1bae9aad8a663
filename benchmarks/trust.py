"""How often an interval misses the truth and carries no mark, and how often a sound one is marked.

python -m benchmarks.trust [--trials N] [family ...]

Samples are drawn from a fixed population, whose own score is the truth.
"""

import argparse
import warnings
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit, softmax

import streameval as se
from benchmarks.coverage_sums import classifier, normal_errors, prices, star_ratings
from benchmarks.harness import report
from benchmarks.silhouette import five_blobs

POPULATION = 1_000_000
MOST_SILENT_MISSES, MOST_MARKED = 8, 5


def lognormal(of_prediction, of_error):
    def draw(random, n):
        prediction = random.lognormal(0, of_prediction, n)
        return prediction * random.lognormal(0, of_error, n), prediction

    return draw


def lognormal_with_normal_errors(random, n):
    truth = random.lognormal(0, 1.5, n)
    return truth, truth + random.normal(size=n)


def student_errors(random, n):
    prediction = random.normal(0, 2, n)
    return prediction + random.standard_t(3, n), prediction


def base_rate(random, n):
    return random.random(n) < 0.002, np.full(n, 0.002)


def overconfident(random, n):
    truth, score = classifier(0.3, 4)(random, n)
    return truth, expit(4 * logit(score))


def decisions(prior, separation):
    def draw(random, n):
        truth, score = classifier(prior, separation)(random, n)
        return truth, (score > np.sqrt(prior / 2)).astype(int)

    return draw


def classes(count, power, commonest=0.8, rarest=0.8):
    """Class k has a share of 1 / k^power. A wrong prediction is drawn from the same shares."""

    def draw(random, n):
        shares = np.arange(1.0, count + 1) ** -power
        truth, guess = random.choice(count, (2, n), p=shares / shares.sum())
        is_known = random.random(n) < np.linspace(commonest, rarest, count)[truth]
        return truth, np.where(is_known, truth, guess)

    return draw


def class_scores(count):
    def draw(random, n):
        truth = random.integers(0, count, n // count)
        logits = random.normal(2.0 * (truth[:, None] == np.arange(count)))
        return truth, softmax(logits, axis=1)

    return draw


def tags(count, commonest, rarest):
    def draw(random, n):
        truth = random.random((n // count, count)) < np.geomspace(commonest, rarest, count)
        return truth, expit(random.normal(3.5 * truth - 2.5))

    return draw


def queries(skill):
    def draw(random, n):
        relevance = np.broadcast_to(np.arange(20) == 0, (n // 20, 20)).astype(int)
        return relevance, random.normal(skill * relevance)

    return draw


def kept(*metrics):
    return [se.WithInterval(metric) for metric in metrics]


ERRORS = kept(se.MAE(), se.RMSE(), se.R2(), se.ExplainedVariance(), se.PearsonCorrelation())
LOSSES = kept(se.LogLoss(), se.BrierScore())
QUANTILES = [se.MedianAbsoluteError(), se.ErrorQuantile(0.99)]
BINARY = [se.Accuracy(), se.Precision(), se.Recall(), se.F1(), se.MCC(), se.BalancedAccuracy()]
AVERAGES = [
    *(score(average="macro") for score in (se.F1, se.Precision)),
    *(se.F1(average="weighted"), se.BalancedAccuracy(), se.GeometricMean()),
    *(se.MCC(), se.CohenKappa()),
]
TAGS = [
    *(se.F1(average=way, multilabel=True, threshold=0.5) for way in ("macro", "micro", "samples")),
    se.HammingLoss(multilabel=True, threshold=0.5),
]
RANKS = [se.ROCAUC(), se.AveragePrecision(), se.KolmogorovSmirnov()]
QUERIES = [se.NDCG(k=5), se.MRR(), se.RecallAtK(1)]
PAIRS = [se.RandIndex(), se.AdjustedRandIndex(), se.FowlkesMallows()]


class Case(NamedTuple):
    name: str
    draw: object
    metrics: list
    hard: tuple  # numbers of rows
    easy: tuple = ()


FAMILIES = {
    "errors": [
        Case("normal errors", normal_errors, ERRORS, (10, 30), (100, 2000)),
        Case("star ratings", star_ratings, ERRORS, (30,), (2000,)),
        Case("lognormal prices", prices, ERRORS, (30, 200, 2000)),
        Case("lognormal targets, σ = 1.5", lognormal(1.2, 0.9), ERRORS, (10, 30, 200, 2000)),
        Case("the same with normal errors", lognormal_with_normal_errors, ERRORS, (30, 2000)),
        Case("Student's errors, 3 degrees", student_errors, ERRORS, (30, 200, 2000)),
    ],
    "losses": [
        Case("balanced", classifier(0.5, 1.5), LOSSES, (10, 30), (200, 2000)),
        Case("5% positive", classifier(0.05, 1.5), LOSSES, (30, 100), (2000,)),
        Case("5% positive, well separated", classifier(0.05, 4), LOSSES, (100, 2000)),
        Case("overconfident", overconfident, LOSSES, (100, 300, 1000)),
        Case("0.2% positive", classifier(0.002, 1.5), LOSSES, (100, 500, 2000)),
        Case("0.2% positive, a constant forecast", base_rate, LOSSES, (500, 5000)),
    ],
    "quantiles": [
        Case("normal errors", normal_errors, QUANTILES, (10,), (2000,)),
        Case("lognormal targets, σ = 1.5", lognormal(1.2, 0.9), QUANTILES, (30, 500)),
    ],
    "counts": [
        Case("balanced", decisions(0.5, 1.5), BINARY, (10, 30), (200,)),
        Case("5% positive", decisions(0.05, 1.5), BINARY, (30, 100), (2000,)),
        Case("0.2% positive", decisions(0.002, 3), BINARY, (500, 2000)),
        Case("0.2% wrong", classes(2, 0, 0.996, 0.996), BINARY, (80, 260, 500)),
        Case("1% wrong", classes(2, 0, 0.98, 0.98), BINARY, (15, 50)),
    ],
    "classes": [
        Case("5 classes", classes(5, 1), AVERAGES, (15, 50), (500,)),
        Case("20 classes, a long tail", classes(20, 1.5, 0.9, 0.4), AVERAGES, (100, 300, 1000)),
        Case("60 classes", classes(60, 0), AVERAGES, (120, 400), (2000,)),
        Case("60 classes, a long tail", classes(60, 1, 0.9, 0.4), AVERAGES, (120, 500, 2000)),
        Case("1,000 classes, a long tail", classes(1000, 1, 0.9, 0.4), AVERAGES[:4], (2000,)),
    ],
    "labels": [
        Case("6 labels", tags(6, 0.4, 0.1), TAGS, (10, 50), (500,)),
        Case("50 labels, a long tail", tags(50, 0.3, 0.002), TAGS, (100, 1000)),
    ],
    "ranking": [
        Case("balanced", classifier(0.5, 1.5), RANKS, (10, 30), (200, 2000)),
        Case("5% positive", classifier(0.05, 1.5), RANKS, (30, 100, 300), (2000,)),
        Case("5% positive, well separated", classifier(0.05, 4), RANKS, (100, 500)),
        Case("0.2% positive", classifier(0.002, 1.5), RANKS, (500, 2000, 6000)),
        Case("20 classes", class_scores(20), RANKS[:2], (100, 300), (1000,)),
    ],
    "retrieval": [
        Case("a fair ranker", queries(1.5), QUERIES, (10, 30), (200,)),
        Case("a nearly perfect one", queries(4), QUERIES, (30, 100, 300)),
        Case("a poor one", queries(-0.5), QUERIES, (30, 100, 300)),
    ],
    "clusters": [
        Case("3 clusters", classes(3, 0, 0.7, 0.7), PAIRS, (10, 20, 50), (200, 2000)),
        Case("nearly perfect", classes(3, 0, 0.995, 0.995), PAIRS, (100, 500, 2000)),
        Case("unrelated", classes(5, 0, 0, 0), PAIRS, (30, 500)),
        Case("one small cluster", classes(2, 5), PAIRS, (50, 200)),
        Case("200 clusters", classes(200, 0), PAIRS, (50, 200, 1000)),
        Case("200 clusters, a long tail", classes(200, 1, 0.9, 0.4), PAIRS, (30, 200)),
    ],
}


class Shares(NamedTuple):
    """Percentages of all samples."""

    missed: float
    marked: float
    silently_missed: float

    @staticmethod
    def of(outcomes):
        missed, marked = np.transpose(outcomes)
        return Shares(*(100 * np.mean([missed, marked, missed & ~marked], axis=1)).tolist())


def outcome(record, truth):
    """Tell whether an interval missed, which an undefined one cannot, and whether it is marked."""
    return record["low"] > truth or truth > record["high"], bool(record["doubt"])


@cache
def population(draw, size):
    return draw(np.random.default_rng(0), size)


def measure(draw, metrics, rows, trials, size=POPULATION):
    """Return each metric's `Shares`."""
    columns, random = population(draw, size), np.random.default_rng(1)
    suite = se.Suite({getattr(metric, "metric", metric)._signature(): metric for metric in metrics})
    outcomes = []
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", se.MetricWarning)
        truths = suite.fresh().update(*columns).result()
        for _ in range(trials):
            drawn = random.integers(0, len(columns[0]), rows)
            records = suite.fresh().update(*(column[drawn] for column in columns)).to_rows(0.95)
            outcomes.append(list(map(outcome, records, truths.values())))
    return dict(zip(truths, map(Shares.of, np.swapaxes(outcomes, 0, 1)), strict=True))


def measure_silhouette(kept, trials):
    """Its interval is for the exact value of the rows taken, so each sample has its own truth."""
    outcomes = []
    for seed in range(trials):
        rows = five_blobs(np.random.default_rng(seed), 500)
        [record] = se.Silhouette(max_samples=kept).update(*rows).to_rows(0.95)
        outcomes.append(outcome(record, se.Silhouette().update(*rows).result()))
    return {"Silhouette": Shares.of(outcomes)}


def show(work, found, is_easy):
    detail = "missed/marked/silent: " + "; ".join(
        f"{name} {each.missed:.0f}/{each.marked:.0f}/{each.silently_missed:.1f}"
        for name, each in found.items()
    )
    _, marked, silent = np.max(list(found.values()), axis=0)
    report(f"{work}: missed with no mark", silent, "<=", MOST_SILENT_MISSES, "%", detail)
    if is_easy:
        report(f"{work}: marked", marked, "<=", MOST_MARKED, "%")


def main(families, trials):
    for family in families:
        for case in FAMILIES[family]:
            for rows in (*case.hard, *case.easy):
                found = measure(case.draw, case.metrics, rows, trials)
                show(f"{family}, {case.name}, {rows:,} rows", found, rows in case.easy)
            population.cache_clear()
    for kept in (20, 40, 200) if "clusters" in families else ():
        show(f"clusters, {kept} of 500 rows kept", measure_silhouette(kept, trials), kept == 200)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("families", nargs="*", default=FAMILIES, help=", ".join(FAMILIES))
    parser.add_argument("--trials", type=int, default=500)
    main(**vars(parser.parse_args()))
