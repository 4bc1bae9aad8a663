"""Micro averages, partial areas, and the aims and conditions of `BestThreshold`."""

import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics

import streameval as se
from tests.registry import rows

seeds = given(seed=st.integers(0, 2**32))


def scored(n, seed=0):
    random = np.random.default_rng(seed)
    y = random.random(n) < 0.3
    return y, random.normal(1.2 * y)


@pytest.mark.filterwarnings("ignore:.* is only known to within")
@settings(max_examples=25)
@seeds
def test_the_bounds_hold_the_exact_value(seed):
    random = np.random.default_rng(seed)
    y, scores = rows.multilabel_scores(random, 60).values()
    scores = scores ** [1, 4, 0.1]  # so that the columns' bins differ in width
    rate, weight = random.uniform(0.01, 1), rows.weights(random, 60, "fractional")
    for metric, score, options in [
        (se.ROCAUC, metrics.roc_auc_score, {"max_fpr": rate}),
        (se.ROCAUC, metrics.roc_auc_score, {"max_fpr": rate, "average": "micro"}),
        (se.AveragePrecision, metrics.average_precision_score, {"average": "micro"}),
    ]:
        for bins in ({"max_bins": 12}, {"thresholds": [0.3, 0.6, 0.9]}):
            found = metric(multilabel=True, **options, **bins)
            low, high = found.update(y, scores, sample_weight=weight).bounds()
            assert low - 1e-14 <= score(y, scores, sample_weight=weight, **options) <= high + 1e-14
            assert low <= found.result() <= high


@pytest.mark.parametrize("digits", [0, 17])
def test_a_partial_area_has_its_own_interval(digits):
    y, scores = scored(1500)
    metric, scores = se.ROCAUC(max_fpr=0.1), scores.round(digits)
    resamples = np.random.default_rng(0).integers(0, len(y), (300, len(y)))
    error = np.std([metric.score(y[at], scores[at]) for at in resamples])
    low, high = metric.update(y, scores).interval()
    assert low < metric.result() < high
    assert (high - low) / 3.92 == pytest.approx(error, rel=0.15)


def test_a_partial_area_of_few_negatives_is_doubted():
    with pytest.warns(se.MetricWarning, match="rank within max_fpr"):
        se.ROCAUC(max_fpr=0.002).update(*scored(1500)).interval()
    assert math.isnan(se.ROCAUC(max_fpr=0.1).score([1, 1], [0.1, 0.2]))


@pytest.mark.parametrize("metric", [se.ROCAUC, se.AveragePrecision])
def test_copies_of_a_label_make_a_micro_average_no_surer(metric):
    y, scores = scored(2000)
    copies = metric(multilabel=True, average="micro").update(np.c_[y, y, y], np.c_[(scores,) * 3])
    assert copies.interval() == pytest.approx(metric().update(y, scores).interval(), abs=1e-4)


@pytest.mark.parametrize("metric", [se.ROCAUC(average="micro"), se.ROCAUC(max_fpr=0.5)])
def test_both_columns_of_a_binary_model_warn(metric):
    with pytest.warns(se.MetricWarning, match="both classes.*pos_label=1"):
        metric.score([0, 1], [[0.8, 0.2], [0.3, 0.7]])


def by_trial(y, scores, max_fpr=1, min_recall=0, beta=None, fp_cost=None, fn_cost=None):
    """Try every threshold in fractions, from the highest down."""
    found = []
    for threshold in [*[math.nextafter(max(scores), 2)] * bool(fp_cost), *np.unique(scores)[::-1]]:
        tp, fp = (int(np.sum((scores >= threshold) & (y == side))) for side in (1, 0))
        fn, merit = int(y.sum()) - tp, tp
        if fp_cost:
            merit = -fp_cost * fp - fn_cost * fn
        elif beta is not None and tp:
            merit = tp / (tp + (fp + Fraction(beta) ** 2 * fn) / (1 + Fraction(beta) ** 2))
        if fp <= max_fpr * np.sum(y == 0) and tp >= min_recall * y.sum() and (tp or fp_cost):
            precision = tp / (tp + fp) if tp + fp else math.nan
            found.append((merit, threshold, precision, tp / (tp + fn), 2 * tp / (2 * tp + fp + fn)))
    return max(found)[1:] if found else (math.nan,) * 4


@pytest.mark.parametrize(
    "options",
    [
        {"max_fpr": 0},
        {"max_fpr": 0.25},
        {"beta": 0},
        {"beta": 2},
        {"beta": 0.5, "min_recall": 0.75},
        {"fp_cost": 1, "fn_cost": 3},
        {"fp_cost": 7, "fn_cost": 1},
        {"fp_cost": 2, "fn_cost": 0},
        {"fp_cost": 1, "fn_cost": 9, "max_fpr": 0.5},
    ],
    ids=str,
)
@settings(max_examples=20)
@seeds
def test_the_best_threshold_is_the_best_of_all(options, seed):
    y, scores = rows.binary_scores(np.random.default_rng(seed), 30).values()
    found = se.BestThreshold(**options).score(y, scores)
    np.testing.assert_equal(tuple(found), by_trial(y, scores, **options))


def test_it_can_be_cheapest_to_flag_nothing():
    y, scores = [1, 0, 0], [0.2, 0.5, 0.9]
    best = se.BestThreshold(fp_cost=5).score(y, scores)
    assert best.recall == se.SelectionRate(threshold=best.threshold).score(y, scores) == 0


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: se.ROCAUC(max_fpr=0), "max_fpr must be"),
        (lambda: se.KolmogorovSmirnov(average="micro"), "average must be"),
        (lambda: se.BestThreshold(max_fpr=0.1, min_recall=0.5), "min_recall= or max_fpr="),
        (lambda: se.BestThreshold(beta=2, fn_cost=3), "beta= or fn_cost="),
        (lambda: se.BestThreshold(fp_cost=0, fn_cost=0), "both be zero"),
        (lambda: se.BestThreshold(fp_cost=-1), "fp_cost must be"),
    ],
)
def test_mistakes_are_named(call, words):
    with pytest.raises(se.InputError, match=words):
        call()
