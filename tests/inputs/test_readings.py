"""What the truth and the scores are taken to mean."""

import numpy as np
import pytest
from scipy.special import expit, log_softmax, softmax
from sklearn import metrics

import streameval as se
from tests.support import require

TRUTH = [0, 1, 2, 2]
SCORES = np.array([[0.7, 0.2, 0.1], [0.2, 0.5, 0.3], [0.5, 0.2, 0.3], [0.1, 0.1, 0.8]])
ONE_HOT = np.eye(3)[TRUTH]


def frame(titles, rows=((0.8, 0.2), (0.4, 0.6))):
    return require("pandas").DataFrame(list(rows), columns=titles)


@pytest.mark.parametrize("pattern", ["{}", "prob_{}", "P({})", "{} score", "PROB.{}"])
@pytest.mark.parametrize("classes", [["tea", "coffee"], ["car", "cart"], [1, 10], [True, False]])
def test_columns_named_after_classes_must_be_in_their_order(pattern, classes):
    scores = frame([pattern.format(str(label).title()) for label in classes])
    assert se.Accuracy(classes=classes).update(classes, scores).result() == 1
    with pytest.raises(se.InputError, match="count by position"):
        se.Accuracy(classes=classes[::-1]).update(classes, scores)


@pytest.mark.parametrize("titles", [[0, 1], ["column_0", "column_1"], ["left", "right"]])
def test_other_names_say_nothing_of_classes(titles):
    assert se.Accuracy(classes=[1, 0]).update([1, 0], frame(titles)).result() == 1


@pytest.mark.parametrize("classes", [None, ["a", "b"]])
def test_multilabel_columns_must_be_in_one_order(classes):
    truth, predicted = frame(["a", "b"], [(1, 0)]), frame(["pred_b", "pred_a"], [(0, 1)])
    with pytest.raises(se.InputError, match="columns of y_pred are named"):
        se.HammingLoss(multilabel=True, classes=classes).update(truth, predicted)


@pytest.mark.parametrize("cls", [se.LogLoss, se.BrierScore, se.ROCAUC, se.CalibrationError])
def test_one_hot_truth_is_its_labels(cls):
    assert cls().update(ONE_HOT, SCORES) == cls().update(TRUTH, SCORES)
    named = cls(classes=list("xyz"))
    assert named.fresh().update(ONE_HOT > 0, SCORES) == named.update(list("xyzz"), SCORES)
    recent = se.Rolling(cls(), 9).update(ONE_HOT, SCORES)
    assert se.from_bytes(recent.to_bytes()).result() == cls().update(TRUTH, SCORES).result()


@pytest.mark.parametrize(
    ("metric", "truth", "scores", "advice"),
    [
        (se.Accuracy(), ONE_HOT, SCORES, "argmax"),
        (se.Suite([se.Accuracy(), se.LogLoss()]), ONE_HOT, SCORES, "argmax"),
        (se.LogLoss(), SCORES, SCORES, "soft_labels=True"),
        (se.LogLoss(), [0.9, 0.2], [0.8, 0.4], "soft_labels=True"),
        (se.LogLoss(), np.ones((4, 3)), SCORES, "a single 1"),
        (se.LogLoss(soft_labels=True), [1.5], [0.5], r"lie in \[0, 1\]"),
        (se.LogLoss(soft_labels=True), SCORES / 2, SCORES, "sum to 1"),
        (se.LogLoss(soft_labels=True), [0, 1, 1, 1], SCORES, "1 column.* has 3"),
        (se.Suite([se.Accuracy(), se.LogLoss()]), SCORES, TRUTH, "truth comes first"),
        (se.Accuracy(), SCORES, list("xyzz"), "truth comes first"),
        (se.Suite([se.Accuracy(), se.ROCAUC()]), [[2.0, -1.0]], [0], "truth comes first"),
        (se.ROCAUC(), [0.9, 0.2], [1, 0], "truth comes first"),
        (se.F1(threshold=0.5), [2.5, -1.5], [1.0, 0.0], "truth comes first"),
        (se.Accuracy(class_axis=1), SCORES.T[None], [TRUTH], "truth comes first"),
        (se.HammingLoss(multilabel=True), SCORES, ONE_HOT, "truth comes first"),
    ],
)
def test_a_truth_that_is_no_label_gets_advice_that_works(metric, truth, scores, advice):
    with pytest.raises(se.InputError, match=advice) as refused:
        metric.update(truth, scores)
    assert "flatten" not in str(refused.value)


def test_one_hot_columns_must_be_in_the_order_of_the_scores():
    with pytest.raises(se.InputError, match="count by position"):
        se.LogLoss().update(frame(["a", "b"], np.eye(2)), frame(["p_b", "p_a"]))


def test_soft_labels_are_weighted_hard_ones():
    truth, scores = np.array([0.9, 0.2]), np.array([0.8, 0.4])
    loss = metrics.log_loss([1, 1, 0, 0], [*scores, *scores], sample_weight=[*truth, *1 - truth])
    for logits, given in [(False, scores), (True, np.log(scores / (1 - scores)))]:
        options = {"soft_labels": True, "from_logits": logits}
        suite = se.Suite(loss=se.LogLoss(**options), brier=se.BrierScore(**options))
        suite.update(truth[:1], given[:1]).update(truth[1], given[1])
        assert se.from_bytes(suite.to_bytes()).result() == pytest.approx(
            {"loss": loss, "brier": 0.025}
        )


def test_soft_labels_of_several_classes():
    truth, logits = SCORES[::-1], 5 * SCORES
    loss = se.LogLoss(soft_labels=True, from_logits=True).update(truth, logits)
    assert loss.result() == pytest.approx(-(truth * log_softmax(logits, axis=1)).sum() / 4)
    brier = se.BrierScore(soft_labels=True).update(ONE_HOT, SCORES)
    assert brier.result() == pytest.approx(metrics.brier_score_loss(TRUTH, SCORES))


def test_logits_rank_as_their_probabilities():
    random = np.random.default_rng(0)
    truth = random.integers(3, size=200)
    logits = random.normal(size=(200, 3)) + np.eye(3)[truth] + 5 * random.normal(size=(200, 1))
    scores = softmax(logits, axis=1)
    auc = se.ROCAUC(from_logits=True).update(truth, logits)
    assert auc.result() == pytest.approx(metrics.roc_auc_score(truth, scores, multi_class="ovr"))
    assert auc == sum(auc.fresh().update(truth[n::7], logits[n::7]) for n in range(7))
    one = se.AveragePrecision(from_logits=True, pos_label=2).update(truth, logits)
    assert one.result() == pytest.approx(metrics.average_precision_score(truth == 2, scores[:, 2]))
    curve = se.ROCCurve(from_logits=True).update([0, 1], [-1.0, 2.0]).result()
    assert curve.thresholds[1:] == pytest.approx(expit([2.0, -1.0]))
    each = se.ROCAUC(from_logits=True, multilabel=True).update(np.eye(3)[truth], logits)
    assert each.result() == pytest.approx(metrics.roc_auc_score(np.eye(3)[truth], logits))
