"""Intervals from counts: against textbook formulas, at zero counts, and by exact coverage."""

import math

import numpy as np
import pytest
from scipy import stats

import streameval as se
from tests.registry import core, counts, rows
from tests.support import assert_close, in_shards

# tests/metrics/test_trust.py is about these warnings.
pytestmark = pytest.mark.filterwarnings("ignore:.* cannot be trusted")

CASES = [
    case
    for case in [*core.CASES, *counts.CASES]
    if case.accumulator.higher_is_better is not None
    and case.rows not in (rows.regression, rows.three_outputs, rows.classes_and_clusters)
]


class ErrorRate(se.ConfusionMetric):
    def formula(self, table):
        return table.fn.sum() / table.total


class Misses(se.ConfusionMetric):
    def formula(self, table):
        return dict(zip(table.labels, table.fn / (table.tp + table.fn), strict=True))


def of_table(metric, table):
    true, predicted = np.indices(np.shape(table)).reshape(2, -1)
    return metric.fresh().update(true, predicted, sample_weight=np.ravel(table))


def scipy_interval(hits, total, level=0.95, method="wilson"):
    return tuple(stats.binomtest(hits, total).proportion_ci(level, method))


@pytest.mark.filterwarnings("ignore::streameval.MetricWarning")
@pytest.mark.parametrize("case", CASES, ids=str)
def test_intervals_nest_around_the_result_however_the_rows_came(case):
    random = np.random.default_rng(0)
    columns, weight = case.rows(random, 150).values(), rows.weights(random, 150, "integer")
    metric = case.accumulator.fresh().update(*columns, sample_weight=weight)
    repeated = in_shards(metric, *(column.repeat(weight, axis=0) for column in columns))
    assert_close(repeated.interval(), metric.interval(), 0)
    found = [metric.result(), metric.interval(0.8), metric.interval(0.9999)]
    by_label = [part.values() if isinstance(part, dict) else [part] for part in found]
    for value, (low, high), (lowest, highest) in zip(*by_label, strict=True):
        if not math.isnan(low):
            assert -1 <= lowest <= low <= value <= high <= highest <= 1
            assert low < high
    empty = metric.fresh().interval()
    assert np.isnan(list(empty.values()) if isinstance(empty, dict) else empty).all()


@pytest.mark.parametrize(
    ("metric", "hits", "total"),
    [
        (se.Accuracy(), 47, 55),
        (se.HammingLoss(), 8, 55),
        (se.Precision(), 7, 12),
        (se.Recall(), 7, 10),
        (se.Recall(average="micro"), 47, 55),
        (se.Specificity(), 40, 45),
        (se.Jaccard(), 7, 15),
    ],
)
def test_proportions_have_wilsons_interval(metric, hits, total):
    metric = of_table(metric, [[40, 5], [3, 7]])
    assert_close(metric.interval(0.9), scipy_interval(hits, total, 0.9))


@pytest.mark.parametrize("wrong", [1, 2, 3])
def test_a_few_mistakes_among_many_rows_have_the_exact_limit_on_their_side(wrong):
    exact = stats.binomtest(500 - wrong, 500, alternative="less").proportion_ci(0.95).high
    expected = scipy_interval(500 - wrong, 500)[0], exact
    assert_close(of_table(se.Accuracy(), [[500 - wrong, wrong]]).interval(), expected, 1e-9)


@pytest.mark.parametrize("hits", [0, 1, 25, 49, 50])
def test_the_far_tail_holds_the_exact_interval(hits):
    low, high = of_table(se.Accuracy(), [[hits, 50 - hits]]).interval(0.9999)
    both = [scipy_interval(hits, 50, 0.9999, method) for method in ("wilson", "exact")]
    assert_close((low, high), (np.min(both), np.max(both)), 1e-9)


@pytest.mark.parametrize("wrong", [0, 10, 300, 1000])
def test_a_users_formula_gets_nearly_wilsons_interval(wrong):
    table = [[500 - wrong // 2, wrong // 2], [wrong // 2, 500 - wrong // 2]]
    low, high = scipy_interval(wrong, 1000)
    assert_close(of_table(ErrorRate(), table).interval(), (low, high), (high - low) / 25)


def test_a_users_formula_by_label():
    found = of_table(Misses(), [[300, 100], [20, 180]]).interval()
    assert_close(found, {0: scipy_interval(100, 400), 1: scipy_interval(20, 200)}, 0.003)


def test_more_cells_than_sign_patterns():
    table = np.random.default_rng(0).integers(0, 2, (200, 200)) + 300 * np.eye(200, dtype=int)
    low, high = scipy_interval(int(table.sum() - table.trace()), int(table.sum()))
    found = of_table(ErrorRate(), table).interval()
    assert found == pytest.approx((low, high), abs=(high - low) / 15)


def test_the_interval_allows_for_the_bias_of_many_small_classes():
    random = np.random.default_rng(0)
    truth, guess = random.integers(0, 3000, (2, 45_000))
    metric = se.F1(average="macro", zero_division=0)
    low, high = metric.update(truth, np.where(random.random(45_000) < 0.7, truth, guess)).interval()
    assert metric.result() < 0.696
    assert metric.result() - 0.006 < low < 0.7 < high < 0.71


def test_kappa_agrees_with_the_large_sample_variance():
    """Fleiss, Cohen and Everitt's formula, written as the variance of each cell's influence."""
    table = np.array([[900, 100, 50], [150, 700, 100], [20, 180, 800]])
    shares = table / table.sum()
    true, predicted = shares.sum(axis=1), shares.sum(axis=0)
    chance = true @ predicted
    kappa = (shares.trace() - chance) / (1 - chance)
    influence = (np.eye(3) - (1 - kappa) * (predicted[:, None] + true)) / (1 - chance)
    variance = (shares * influence**2).sum() - (shares * influence).sum() ** 2
    low, high = of_table(se.CohenKappa(), table).interval()
    assert (high - low) / 2 == pytest.approx(1.96 * math.sqrt(variance / table.sum()), rel=0.01)


@pytest.mark.parametrize(
    "metric",
    [se.F1(), se.F1(average="macro"), se.MCC(), se.CohenKappa(), se.GeometricMean()],
    ids=repr,
)
def test_a_zero_count_is_not_certainty(metric):
    low, high = of_table(metric, [[20, 0], [0, 5]]).interval()
    assert low < 0.85
    assert high == pytest.approx(1)
    never_found = of_table(metric, [[200, 3], [5, 0]])
    assert never_found.interval()[1] > never_found.result() + 0.15


def test_an_undefined_score_has_no_interval():
    for metric in (se.Precision(), se.F1(), se.MCC(), se.CohenKappa(), ErrorRate()):
        assert np.isnan(metric.update([0, 0], [0, 0]).interval()).all()
    assert np.isnan(se.AveragePrecision().update([0, 0], [0.1, 0.2]).interval()).all()


@pytest.mark.parametrize(("level", "most_missed"), [(0.95, 0.07), (0.9999, 1e-4)])
def test_exact_coverage_of_a_rare_class(level, most_missed):
    """Balanced accuracy on 12 positive and 30 negative rows, over every table there can be."""
    found, rejected = np.indices((13, 31)).reshape(2, -1)
    tables = [[[tn, 30 - tn], [12 - tp, tp]] for tp, tn in zip(found, rejected, strict=True)]
    low, high = np.transpose([of_table(se.BalancedAccuracy(), t).interval(level) for t in tables])
    for recall, specificity in [(0.02, 0.84), (0.05, 0.99), (0.5, 0.9), (0.8, 0.7), (0.99, 0.99)]:
        chances = stats.binom.pmf(found, 12, recall) * stats.binom.pmf(rejected, 30, specificity)
        truth = (recall + specificity) / 2
        assert chances[~((low <= truth) & (truth <= high))].sum() < most_missed


@pytest.mark.parametrize("average", ["micro", "macro", "weighted", "samples"])
def test_copies_of_a_label_add_no_certainty(average):
    truth, predicted = np.random.default_rng(0).random((2, 1000, 1)) < 0.6
    metric = se.F1(multilabel=True, average=average, zero_division=0)
    once, tenfold = (
        np.ptp(metric.fresh().update(truth.repeat(k, 1), predicted.repeat(k, 1)).interval())
        for k in (2, 20)
    )
    assert tenfold == pytest.approx(once, rel=0.1)


@pytest.mark.parametrize("decimals", [0, 8])
def test_the_roc_area_has_delongs_variance(decimals):
    random = np.random.default_rng(0)
    truth = random.random(3000) < 0.3
    scores = random.normal(truth).round(decimals)
    wins = (np.sign(scores[truth, None] - scores[~truth]) + 1) / 2
    error = math.sqrt(sum(wins.mean(axis).var(ddof=1) / wins.shape[1 - axis] for axis in (0, 1)))
    low, high = se.ROCAUC().update(truth, scores).interval()
    assert (high - low) / 2 == pytest.approx(1.96 * error, rel=0.003)


def test_average_precision_has_the_bootstraps_variance():
    random = np.random.default_rng(0)
    truth, scores = rows.binary_scores(random, 1000).values()
    repeats = random.multinomial(1000, np.full(1000, 0.001), 600)
    draws = [se.AveragePrecision().update(truth, scores, sample_weight=w).result() for w in repeats]
    low, high = se.AveragePrecision().update(truth, scores).interval()
    assert (high - low) / 2 == pytest.approx(1.96 * np.std(draws), rel=0.1)


@pytest.mark.parametrize("metric", [se.ROCAUC, se.AveragePrecision])
def test_a_perfect_ranking_of_few_rows_is_not_certain(metric):
    scores = np.arange(100)
    low, high = metric().update(scores >= 95, scores).interval()
    assert (low < 0.6, high) == (True, 1)
    one_swap = metric().update(np.isin(scores, [94, 96, 97, 98, 99]), scores)
    assert one_swap.interval()[0] <= low


def test_unresolved_bins_widen_the_interval():
    columns = rows.binary_scores(np.random.default_rng(0), 5000).values()
    coarse = se.ROCAUC(thresholds=[0.5]).update(*columns)
    (low, high), (least, most) = coarse.interval(), coarse.bounds()
    assert low < least < most < high


def test_huge_weights_give_a_narrow_interval():
    for metric in (se.Accuracy(), se.F1(), se.MCC(), se.ROCAUC(), se.AveragePrecision()):
        metric = of_table(metric, np.array([[4, 1], [2, 3]]) * 1e90)
        assert_close(metric.interval(0.9999), (metric.result(),) * 2, 1e-9)


def test_refusals():
    with pytest.raises(se.InputError, match="fractional"):
        se.F1().update([0, 1], [0, 1], sample_weight=[0.5, 1]).interval()
    with pytest.raises(se.InputError, match="limited to 2,048 labels"):
        Misses().update(np.arange(2049), np.arange(2049)).interval()
    with pytest.raises(se.InputError, match="no interval"):
        se.BestThreshold().update([0, 1], [0.1, 0.9]).interval()
