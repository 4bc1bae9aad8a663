"""Coverage of intervals for clusters against the truth, at 2,000 rows."""

import numpy as np
from scipy.stats import entropy

import streameval as se
from benchmarks.harness import report

ROWS = 2_000


def table(shares, clusters, agreement):
    """Each cell's chance, when a row goes to a cluster of its class or else to any."""
    shares = np.array(shares) / np.sum(shares)
    own = np.arange(clusters) % len(shares) == np.arange(len(shares))[:, None]
    chances = agreement * own / own.sum(axis=1, keepdims=True) + (1 - agreement) / clusters
    return shares[:, None] * chances


TABLES = {
    "3 × 3": table([1] * 3, 3, 0.7),
    "5% class": table([19, 1], 2, 0.7),
    "nearly perfect": table([1] * 3, 3, 0.995),
    "10 × 50": table([1] * 10, 50, 0.5),
    "unrelated": table([1] * 5, 5, 0),
}


def population_score(metric, chances):
    same_class, same_cluster = ((chances.sum(axis) ** 2).sum() for axis in (1, 0))
    same_both, expected = (chances**2).sum(), same_class * same_cluster
    return {
        se.RandIndex: 1 - same_class - same_cluster + 2 * same_both,
        se.AdjustedRandIndex: (same_both - expected) / ((same_class + same_cluster) / 2 - expected),
        se.FowlkesMallows: same_both / np.sqrt(expected),
    }[type(metric)]


def coverage(metric, chances, trials):
    truth, covered = population_score(metric, chances), 0
    classes, clusters = (side.ravel() for side in np.indices(chances.shape))
    for counts in np.random.default_rng(0).multinomial(ROWS, chances.ravel(), trials):
        low, high = metric.fresh().update(classes, clusters, sample_weight=counts).interval()
        covered += low <= truth <= high
    return covered / trials


def resampled_information_coverage(chances, trials):
    """What the percentile bootstrap would give for mutual information, which has no interval."""

    def information(tables):
        margins = sum(entropy(tables.sum(axis), axis=-1) for axis in (-1, -2))
        return margins - entropy(tables.reshape(*tables.shape[:-2], -1), axis=-1)

    random, covered = np.random.default_rng(0), 0
    for counts in random.multinomial(ROWS, chances.ravel(), trials):
        again = random.multinomial(ROWS, counts / ROWS, 200).reshape(-1, *chances.shape)
        low, high = np.quantile(information(again), [0.025, 0.975])
        covered += low <= information(chances) <= high
    return covered / trials


def main():
    for name, chances in TABLES.items():
        for metric in se.RandIndex(), se.AdjustedRandIndex(), se.FowlkesMallows():
            share = coverage(metric, chances, 1000)
            report(f"{type(metric).__name__} coverage, {name}", 100 * share, ">=", 93, "%")
        share = resampled_information_coverage(chances, 200)
        print(f"| Bootstrap of mutual information, {name} | {share:.0%} | | not offered | |")


if __name__ == "__main__":
    main()
