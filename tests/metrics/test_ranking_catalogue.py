"""Average precision, Kolmogorov-Smirnov and the best threshold, above all once bins run out."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

import streameval as se
from tests.registry import rows
from tests.support import assert_close, in_shards


def scored_rows(n, positive_share=0.3):
    random = np.random.default_rng(0)
    truth = random.random(n) < positive_share
    return truth, 1 / (1 + np.exp(-random.normal(2.0 * truth - 1)))


def test_equal_scores_give_the_share_of_positives():
    metric = se.AveragePrecision().update([1] + [0] * 9, [0.5] * 10)
    assert (metric.result(), metric.bounds()) == (0.1, (0.1, 0.1))


def test_scores_need_no_range():
    assert se.AveragePrecision().update([0, 0, 1, 1], [0.001, 0.002, 0.003, 0.004]).result() == 1
    assert se.AveragePrecision().update(0, 0.95).update(1, 2.0).result() == 1


@pytest.mark.filterwarnings("ignore::streameval.MetricWarning")
@pytest.mark.parametrize("kind", [None, "integer", "fractional"])
@given(
    seed=st.integers(0, 2**32),
    binning=st.sampled_from([{"max_bins": 2}, {"max_bins": 12}, {"thresholds": [0.3, 0.6]}]),
)
def test_bounds_hold_the_exact_value(kind, seed, binning):
    random = np.random.default_rng(seed)
    truth, scores = rows.binary_scores(random, 60).values()
    weight = kind and rows.weights(random, 60, kind)
    fpr, tpr, _ = metrics.roc_curve(truth, scores, sample_weight=weight)
    for metric, exact in [
        (se.AveragePrecision, metrics.average_precision_score(truth, scores, sample_weight=weight)),
        (se.KolmogorovSmirnov, np.abs(tpr - fpr).max()),
    ]:
        binned = metric(**binning).update(truth, scores, sample_weight=weight)
        low, high = binned.bounds()
        assert low - 1e-15 <= exact <= high + 1e-15
        assert low <= binned.result() <= high


@pytest.mark.parametrize("positive_share", [0.5, 0.002])
def test_average_precision_is_close_at_the_default_size(positive_share):
    truth, scores = scored_rows(200_000, positive_share)
    metric = in_shards(se.AveragePrecision(), truth, scores)
    low, high = metric.bounds()
    assert 0 < high - low < 0.01
    assert_close(metric.result(), metrics.average_precision_score(truth, scores), 5e-5)


def test_coarse_bins_warn():
    with pytest.warns(se.MetricWarning, match="max_bins"):
        se.AveragePrecision(max_bins=4).update(*scored_rows(500)).result()


def test_no_positive_row():
    negatives = [0, 0], [0.2, 0.4]
    with pytest.warns(se.MetricWarning, match="no positive row"):
        assert se.AveragePrecision().update(*negatives).result() == 0
    assert math.isnan(se.KolmogorovSmirnov().update(*negatives).result())
    assert np.isnan(se.BestThreshold().update(*negatives).result()).all()


def test_kolmogorov_smirnov_sees_a_reversed_ranking():
    assert se.KolmogorovSmirnov().update([1, 1, 0, 0], [1, 2, 3, 4]).result() == 1


@pytest.mark.parametrize("binning", [{"max_bins": 16}, {"thresholds": [0.2, 0.5, 0.8, 2.0]}])
def test_every_point_lies_on_the_exact_curve(binning):
    truth, scores = scored_rows(1000)
    curve = se.PrecisionRecallCurve(**binning).update(truth, scores).result()
    assert 4 < len(curve.thresholds) <= 16
    for precision, recall, threshold in zip(*curve, strict=False):
        predicted = scores >= threshold
        assert_close(precision, metrics.precision_score(truth, predicted, zero_division=1))
        assert_close(recall, metrics.recall_score(truth, predicted))


@pytest.mark.filterwarnings("ignore:.* is only known to within")
@pytest.mark.parametrize("options", [{}, {"min_precision": 0.9}, {"min_recall": 0.9}])
def test_the_best_threshold_gives_the_scores_that_it_promises(options):
    truth, scores = scored_rows(5000)
    best = se.BestThreshold(max_bins=64, **options).update(truth, scores).result()
    reached = metrics.precision_recall_fscore_support(truth, scores >= best.threshold)
    assert_close(best[1:], tuple(score[1] for score in reached[:3]))
    assert best.precision >= options.get("min_precision", 0)
    assert best.recall >= options.get("min_recall", 0)


def test_no_threshold_meets_the_condition():
    assert np.isnan(se.BestThreshold(min_precision=0.9).update([1, 0], [1, 2]).result()).all()
    with pytest.raises(se.InputError, match="not both"):
        se.BestThreshold(min_precision=0.9, min_recall=0.9)


def test_a_threshold_for_each_class():
    best = se.BestThreshold(classes=["b", "a"]).update(["a", "b"], [[0.2, 0.8], [0.7, 0.3]])
    assert best.result() == {"b": (0.7, 1, 1, 1), "a": (0.8, 1, 1, 1)}
    assert best.to_rows()[0]["metric"] == "bestthreshold[b, threshold]"


def test_a_best_threshold_below_every_edge_can_be_applied():
    columns = [1, 0, 1], [0.2, 0.4, 0.9]
    best = se.BestThreshold(min_recall=1, thresholds=[0.5]).update(*columns).result()
    assert se.Precision(threshold=best.threshold).update(*columns).result() == best.precision


def test_mappings_of_three_classes_are_not_binary():
    truth, scores = [-1, 0, 1], [[0.1, 0.7, 0.2], [0.8, 0.1, 0.1], [0.3, 0.3, 0.4]]
    named = se.ROCAUC(classes=truth)
    for label, row in zip(truth, scores, strict=True):
        mapping = dict(zip(truth, row, strict=True))
        named.update(label, mapping)
        with pytest.raises(se.InputError, match="classes="):
            se.ROCAUC().update(label, mapping)
    assert_close(named.result(), metrics.roc_auc_score(truth, scores, multi_class="ovr"))


@pytest.mark.parametrize("negative", [0, -1])
def test_mappings_of_two_classes_give_the_score_of_1(negative):
    metric = se.AveragePrecision().update(negative, {negative: 1.0})
    metric.update(1, {negative: 0.7, 1: 0.3}).update(negative, {negative: 0.4, 1: 0.6})
    assert metric.result() == 0.5


def test_a_mapping_must_be_able_to_hold_the_positive_label():
    with pytest.raises(se.InputError, match="cannot be a key"):
        se.ROCAUC(pos_label="spam").update("spam", {0: 0.2, 1: 0.8})
