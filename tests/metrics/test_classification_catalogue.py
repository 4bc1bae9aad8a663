"""Edges of the classification catalogue. The registry compares ordinary rows with scikit-learn."""

import math

import numpy as np
import pytest
from river import metrics as river_metrics
from sklearn import metrics

import streameval as se
from streameval.storage import container
from tests.support import assert_close

TRUTH = np.array([[1, 0, 1], [0, 0, 0], [1, 1, 0], [0, 1, 1]])
PREDICTED = np.array([[1, 0, 0], [0, 0, 0], [1, 1, 1], [1, 0, 1]])


@pytest.mark.parametrize(
    ("beta", "score"),
    [(0, metrics.precision_score), (1e200, metrics.recall_score), (math.inf, metrics.recall_score)],
)
def test_fbeta_runs_from_precision_to_recall(beta, score):
    rows = [0, 1, 1, 1, 0], [1, 1, 0, 0, 0]
    metric = se.from_bytes(se.FBeta(beta=beta).update(*rows).to_bytes())
    assert_close(metric.result(), score(*rows))


@pytest.mark.parametrize("predicted", [[0, 1, 1, 2, 2, 0], [0, 1, 1, 2, 2, 3], [1, 1, 1, 2, 2, 2]])
def test_geometric_mean_equals_river(predicted):
    truth, theirs = [0, 0, 1, 1, 2, 2], river_metrics.GeometricMean()
    for row in zip(truth, predicted, strict=True):
        theirs.update(*row)
    assert_close(se.GeometricMean().update(truth, predicted).result(), theirs.get())


def test_kappa_is_undefined_with_one_label():
    assert math.isnan(se.CohenKappa().update([1, 1], [1, 1]).result())
    assert se.CohenKappa(replace_undefined_by=0).update([1, 1], [1, 1]).result() == 0
    assert math.isnan(se.CohenKappa(labels=[7, 8]).update([0, 1], [0, 1]).result())


@pytest.mark.parametrize(("weights", "expected"), [("linear", -0.5), ("quadratic", -1.0)])
def test_weighted_kappa_of_many_labels_needs_no_dense_table(weights, expected):
    grades = np.arange(100_000)
    kappa = se.CohenKappa(weights=weights).update(grades, grades[::-1])
    assert kappa.result() == pytest.approx(expected, abs=1e-9)


def test_specificity_does_not_cancel_beside_a_heavy_class():
    metric = se.Specificity().update([1, 0, 0], [1, 0, 1], sample_weight=[1e15, 0.3, 0.1])
    assert_close(metric.result(), 0.75)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64, np.uint8, np.int64, bool])
@pytest.mark.parametrize("order", "CF")
def test_top_k_breaks_ties_as_scikit_learn_does(dtype, order):
    random = np.random.default_rng(0)
    truth, scores = random.integers(0, 40, 300), random.integers(0, 9, (300, 40))
    scores = scores.astype(dtype, order=order)
    suite = se.Suite({str(k): se.TopKAccuracy(k=k) for k in (1, 5, 39)}).update(truth, scores)
    for k, result in suite.result().items():
        assert_close(
            result, metrics.top_k_accuracy_score(truth, scores, k=int(k), labels=range(40))
        )


def test_top_k_tells_apart_scores_that_float32_would_tie():
    assert se.TopKAccuracy(k=1).update([0], [[1 + 1e-12, 1.0]]).result() == 1


def test_top_k_reads_named_classes_mappings_and_tokens():
    named = se.TopKAccuracy(classes=["c", "a", "b"]).update(["a"], [[0.5, 0.1, -np.inf]])
    assert named.update("b", {"a": 0.2, "c": -3.0}).result() == 0.5
    tokens = se.TopKAccuracy(k=1, class_axis=-1, ignore_label=-100)
    tokens.update([[0, 2, -100]], [np.eye(3)])
    assert (tokens.result(), tokens.skipped) == (0.5, 1)


@pytest.mark.parametrize("average", ["micro", "macro", "weighted", "samples"])
def test_hundreds_of_labels(average):
    random = np.random.default_rng(0)
    truth, predicted = random.random((2, 60, 700)) < 0.3
    metric = se.F1(multilabel=True, average=average).update(truth, predicted)
    assert_close(metric.result(), metrics.f1_score(truth, predicted, average=average))


def test_a_row_with_no_labels_warns_and_counts_as_zero():
    metric = se.Jaccard(multilabel=True, average="samples").update(TRUTH, PREDICTED)
    with pytest.warns(se.MetricWarning, match="zero_division"):
        assert_close(metric.result(), (1 / 2 + 0 + 2 / 3 + 1 / 3) / 4)


@pytest.mark.parametrize("weight", [None, 2, 0.1])
def test_rolling_multilabel_rows(weight):
    suite = se.Suite(f1=se.F1(multilabel=True, average="macro"), all=se.Accuracy(multilabel=True))
    window = se.Rolling(suite, size=2)
    for row in range(4):
        window.update(TRUTH[[row]], PREDICTED[[row]], sample_weight=weight)
        if row > 1:
            last = TRUTH[row - 1 : row + 1], PREDICTED[row - 1 : row + 1]
            expected = metrics.f1_score(*last, average="macro"), metrics.accuracy_score(*last)
            assert_close(tuple(window.result().values()), expected)


def test_reading_after_every_row_follows_cells_that_come_and_go():
    truth, predicted = np.random.default_rng(0).choice(list("abcd"), (2, 80))
    window = se.Rolling(se.F1(average="macro", zero_division=0), size=5)
    for row in range(80):
        last = slice(max(0, row - 4), row + 1)
        expected = metrics.f1_score(truth[last], predicted[last], average="macro", zero_division=0)
        assert_close(window.update(truth[row], predicted[row]).result(), expected)


def test_a_formula_cannot_change_the_table_that_it_shares():
    class Careless(se.ConfusionMetric):
        def formula(self, table):
            table.tp[0] = 9

    with pytest.raises(ValueError, match="read-only"):
        Careless().update([0, 1], [0, 1]).result()


@pytest.mark.parametrize(
    ("metric", "options", "message"),
    [
        (se.FBeta, {"beta": -1}, "beta"),
        (se.CohenKappa, {"weights": "cubic"}, "weights"),
        (se.TopKAccuracy, {"k": 0}, "k must"),
        (se.F1, {"multilabel": True}, "choose average"),
        (se.F1, {"average": "samples"}, "needs multilabel"),
        (se.Accuracy, {"multilabel": True, "pos_label": 1}, "pos_label"),
        (se.F1, {"multilabel": True, "average": None, "labels": ["a"]}, "no column"),
        (se.Recall, {"threshold": 0.5, "average": None, "labels": [-1, 1]}, "0 for negative"),
        (se.ConfusionMatrix, {"threshold": 0.5, "pos_label": 2, "labels": [1, 2]}, "has 2"),
    ],
)
def test_bad_parameters(metric, options, message):
    with pytest.raises(se.InputError, match=message):
        metric(**options)


@pytest.mark.parametrize(
    ("metric", "rows", "message"),
    [
        (se.TopKAccuracy(), ([0, 1], [0.2, 0.9]), "a score for each class"),
        (se.TopKAccuracy(), ([3], [[0.2, 0.3, 0.5]]), "classes="),
        (se.Accuracy(multilabel=True), (TRUTH, PREDICTED / 2), "threshold="),
        (se.Accuracy(multilabel=True), (TRUTH, PREDICTED[:, :2]), "indicator columns"),
        (se.Accuracy(multilabel=True), ([[0, 1]], {1: 0, 0: 1}), "mapping"),
        (se.Accuracy(multilabel=True), (TRUTH[0], PREDICTED[0]), "two or more columns"),
        (se.ROCAUC(multilabel=True, class_axis=1), (TRUTH, PREDICTED), "class_axis= do not"),
        (se.F1(threshold=0.5), (1, {0: 0.2, 1: 0.3, 2: 0.5}), "pos_label= must name"),
        (se.F1(threshold=0.5), (1, {"0": 0.2, "1": 0.8}), "a score for '0'"),
        (se.HammingLoss(multilabel=True, classes=["a", "b"]), (TRUTH, PREDICTED), "names 2"),
        (se.F1(multilabel=True, average="micro", labels=[3]), (TRUTH, PREDICTED), "0 to 2"),
    ],
)
def test_bad_rows(metric, rows, message):
    with pytest.raises(se.InputError, match=message):
        metric.update(*rows)
    assert metric.count == 0


@pytest.mark.parametrize(
    "metric",
    [se.TopKAccuracy(), se.Accuracy(multilabel=True), se.F1(multilabel=True, average=None)],
    ids=repr,
)
@pytest.mark.parametrize("field", ["true", "predicted", "rows"])
@pytest.mark.parametrize("shift", [-5, 5])
def test_impossible_saved_counts_are_refused(metric, field, shift):
    truth = TRUTH.argmax(axis=1) if isinstance(metric, se.TopKAccuracy) else TRUTH
    tree = container.decode(metric.fresh().update(truth, PREDICTED).to_bytes())
    tree["states"][1][field] = tree["states"][1][field].astype(np.int64) + shift
    with pytest.raises(se.FormatError):
        se.from_bytes(container.encode(tree))
