import math
from decimal import Decimal, localcontext
from itertools import product

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics

import streameval as se
from benchmarks import cluster_intervals
from tests.support import assert_close

SCORES = {
    se.MutualInfo: metrics.mutual_info_score,
    se.NormalizedMutualInfo: metrics.normalized_mutual_info_score,
    se.AdjustedMutualInfo: metrics.adjusted_mutual_info_score,
    se.Homogeneity: metrics.homogeneity_score,
    se.Completeness: metrics.completeness_score,
    se.VMeasure: metrics.v_measure_score,
    se.FowlkesMallows: metrics.fowlkes_mallows_score,
}
PARTITIONS = [
    [0] * 6,
    [0, 1, 2, 3, 4, 5],
    [0, 0, 0, 1, 1, 1],
    [0, 1, 2, 0, 1, 2],
    [1, 0, 0, 0, 0, 0],
]
PAIR_SCORES = [se.RandIndex, se.AdjustedRandIndex, se.FowlkesMallows]


def of_table(metric, table):
    classes, clusters = np.indices(np.shape(table))
    return metric.fresh().update(classes.ravel(), clusters.ravel(), sample_weight=np.ravel(table))


@pytest.mark.parametrize("metric", SCORES)
def test_degenerate_partitions_follow_scikit_learn(metric):
    for truth, clusters in [*product(PARTITIONS, PARTITIONS), ([0], [0])]:
        assert_close(metric().update(truth, clusters).result(), SCORES[metric](truth, clusters))


@pytest.mark.parametrize("metric", [metric for metric in SCORES if metric is not se.MutualInfo])
def test_a_relabelling_scores_exactly_one(metric):
    truth = np.random.default_rng(0).integers(0, 30, 1000)
    assert metric().update(truth, (truth * 7 % 30).astype(str)).result() == 1


@pytest.mark.parametrize("metric", SCORES)
def test_many_clusters(metric):
    random = np.random.default_rng(0)
    truth = random.geometric(0.05, 1500)
    clusters = np.where(random.random(1500) < 0.6, truth, random.integers(0, 200, 1500))
    assert_close(metric().update(truth, clusters).result(), SCORES[metric](truth, clusters), 1e-11)


def exact_adjusted_mutual_info(table):
    classes, clusters = [[int(size) for size in np.sum(table, axis)] for axis in (1, 0)]
    total = sum(classes)

    def term(n, a, b):
        return Decimal(n) / total * (Decimal(n * total) / (a * b)).ln() if n else 0

    with localcontext(prec=50):
        pairs = list(product(classes, clusters))
        mutual = sum(term(int(n), *ab) for n, ab in zip(np.ravel(table), pairs, strict=True))
        expected = sum(
            term(n, a, b) * math.comb(a, n) * math.comb(total - a, b - n) / math.comb(total, b)
            if b <= a
            else term(n, a, b) * math.comb(b, n) * math.comb(total - b, a - n) / math.comb(total, a)
            for a, b in pairs
            for n in range(max(1, a + b - total), min(a, b) + 1)
        )
        average = sum(term(size, size, size) for size in classes + clusters) / 2
        return float((mutual - expected) / (average - expected))


@pytest.mark.parametrize("table", [[[300, 20, 1], [50, 400, 7]], [[20_000, 1], [2, 3]]])
def test_adjusted_mutual_info_against_exact_arithmetic(table):
    result = of_table(se.AdjustedMutualInfo(), table).result()
    assert_close(result, exact_adjusted_mutual_info(table), 1e-14)


@pytest.mark.parametrize("cell", [10**6, 10**8, 10**12])
def test_chance_information_in_a_large_table_is_that_of_chi_squared(cell):
    """Twice the rows times the information tends to chi-squared with (3 - 1)² degrees."""
    result = of_table(se.AdjustedMutualInfo(), np.full((3, 3), cell)).result()
    assert result == pytest.approx(-4 / (2 * 9 * cell) / math.log(3), rel=1e-5, abs=1e-15)


def test_one_class_that_is_nearly_all_loses_no_digits():
    # As the first cell grows, each entropy is (rare rows) × (1 + log total) less small terms.
    total = 10**15 + 2
    entropy = 2 * (1 + math.log(total / 2))
    conditional = 1 + math.log(total)
    result = of_table(se.Homogeneity(), [[10**15, 0], [1, 1]]).result()
    assert_close(result, 1 - conditional / entropy)


def test_fractional_weights_weigh_the_table():
    table = np.array([[0.5, 0.25, 0.0], [0.1, 2.5, 0.0]])
    expected = (
        stats.entropy(table.sum(0)) + stats.entropy(table.sum(1)) - stats.entropy(table.ravel())
    )
    assert_close(of_table(se.MutualInfo(), table).result(), expected)
    for metric in se.AdjustedMutualInfo(), se.FowlkesMallows():
        with pytest.raises(se.InputError, match="integer weights"):
            of_table(metric, table)


@pytest.mark.parametrize("metric", PAIR_SCORES)
def test_pair_scores_have_the_jackknife_interval(metric):
    random = np.random.default_rng(0)
    truth = random.integers(0, 3, 50)
    clusters = np.where(random.random(50) < 0.7, truth, 3)
    others = [
        metric().update(np.delete(truth, i), np.delete(clusters, i)).result() for i in range(50)
    ]
    whole = metric().update(truth, clusters)
    gap = 1 - whole.result()
    factor = math.exp(stats.norm.ppf(0.95) * np.std(others) * 7 / gap)
    assert_close(whole.interval(0.9), (1 - gap * factor, 1 - gap / factor))


@pytest.mark.parametrize("metric", PAIR_SCORES)
def test_pair_intervals_cover(metric):
    chances = cluster_intervals.TABLES["5% class"]
    assert 0.92 <= cluster_intervals.coverage(metric(), chances, 400) <= 0.98


@pytest.mark.parametrize("metric", PAIR_SCORES)
@pytest.mark.parametrize("labels", [[], [1], [0, 0, 1, 1]])
def test_no_disagreement_gives_no_interval(metric, labels):
    assert np.isnan(metric().update(labels, labels).interval()).all()


def test_entropy_scores_say_why_they_have_no_interval():
    with pytest.raises(se.InputError, match=r"VMeasure has no interval: .* biased"):
        se.VMeasure().update([0, 1], [0, 1]).interval()
