from functools import partial

import numpy as np
from scipy import stats
from sklearn import metrics

import streameval as se
from tests.registry import Case, rows
from tests.registry.core import per_label, repeated


def multilabel_labels(random, n):
    columns = rows.multilabel_scores(random, n)
    return {**columns, "y_pred": columns["y_pred"] > 0.6}


def tied_logits(random, n):
    columns = rows.class_probabilities(random, n)
    return {**columns, "y_pred": random.integers(-2, 2, (n, 4)).astype(np.float32)}


def same_four_labels(random, n):
    truth = rows.integer_labels(random, n)["y_true"]
    return {"y_true": truth, "y_pred": np.where(random.random(n) < 0.7, truth, truth[::-1])}


def per_column(score, names=None):
    def reference(y_true, y_pred, sample_weight):
        return {
            name: score(y_true[:, column], y_pred[:, column], sample_weight=sample_weight)
            for column, name in enumerate(names or range(y_true.shape[1]))
        }

    return reference


def macro_specificity(y_true, y_pred, sample_weight):
    tables = metrics.multilabel_confusion_matrix(y_true, y_pred, sample_weight=sample_weight)
    return np.mean(tables[:, 0, 0] / tables[:, 0].sum(axis=1))


def geometric_mean(y_true, y_pred, sample_weight):
    return stats.gmean(
        metrics.recall_score(y_true, y_pred, average=None, sample_weight=sample_weight)
    )


def kolmogorov_smirnov(y_true, scores):
    return stats.ks_2samp(scores[y_true == 1], scores[y_true == 0], method="asymp").statistic


def best_point(y_true, scores, sample_weight, min_precision=None, min_recall=None):
    curve = metrics.precision_recall_curve(y_true, scores, sample_weight=sample_weight)
    points = [(t, p, r, 2 * p * r / (p + r)) for p, r, t in zip(*curve, strict=False) if r]

    def merit(point):
        threshold, precision, recall, f1 = np.round(point, 13)
        if min_precision:
            return precision >= min_precision, recall, threshold
        return (recall >= min_recall, precision, recall) if min_recall else (True, f1, threshold)

    best = max(points, key=merit)
    return best if merit(best)[0] else (np.nan,) * 4


def label_cases():
    for metric, score in [
        (partial(se.FBeta, beta=0.5), partial(metrics.fbeta_score, beta=0.5)),
        (partial(se.FBeta, beta=3), partial(metrics.fbeta_score, beta=3)),
        (se.Jaccard, metrics.jaccard_score),
    ]:
        yield Case(metric(), rows.binary_labels, score)
        yield Case(metric(average=None), rows.string_labels, per_label(score))
        options = {"average": "weighted", "labels": [3, 0, 9]}
        yield Case(metric(**options), rows.integer_labels, partial(score, **options))
    for options in [{}, {"weights": "linear"}, {"weights": "quadratic", "labels": [3, 9, 0, 1, 4]}]:
        reference = partial(metrics.cohen_kappa_score, **options)
        yield Case(se.CohenKappa(**options), same_four_labels, reference)
    for adjusted in (False, True):
        reference = partial(metrics.balanced_accuracy_score, adjusted=adjusted)
        yield Case(se.BalancedAccuracy(adjusted=adjusted), rows.integer_labels, reference)
    yield Case(se.Specificity(), rows.binary_labels, partial(metrics.recall_score, pos_label=0))
    yield Case(se.Specificity(average="macro"), rows.integer_labels, macro_specificity)
    yield Case(se.SelectionRate(), rows.binary_labels, selection_rate)
    yield Case(
        se.SelectionRate(multilabel=True, average=None),
        multilabel_labels,
        per_column(selection_rate),
    )
    yield Case(se.GeometricMean(), same_four_labels, geometric_mean)
    yield Case(se.HammingLoss(), rows.string_labels, metrics.hamming_loss)
    yield Case(se.TopKAccuracy(), tied_logits, metrics.top_k_accuracy_score)
    yield Case(
        se.TopKAccuracy(k=3), rows.class_probabilities, partial(metrics.top_k_accuracy_score, k=3)
    )


def multilabel_cases():
    for metric, score, options in [
        (se.Accuracy, metrics.accuracy_score, {}),
        (se.HammingLoss, metrics.hamming_loss, {}),
        (se.Precision, metrics.precision_score, {"average": "samples", "zero_division": np.nan}),
        (se.Recall, metrics.recall_score, {"average": "weighted"}),
        (se.F1, metrics.f1_score, {"average": "micro", "labels": [2, 0]}),
        (se.F1, metrics.f1_score, {"average": "macro", "labels": [2, 0]}),
        (se.FBeta, metrics.fbeta_score, {"average": "samples", "beta": 2, "labels": [2, 0]}),
        (se.Jaccard, metrics.jaccard_score, {"average": "samples", "zero_division": 1}),
    ]:
        yield Case(metric(multilabel=True, **options), multilabel_labels, partial(score, **options))
    yield Case(
        se.Specificity(multilabel=True, average="macro"), multilabel_labels, macro_specificity
    )
    yield Case(
        se.Accuracy(multilabel=True, per_class=True),
        multilabel_labels,
        per_column(metrics.accuracy_score),
    )
    yield Case(
        se.F1(multilabel=True, average=None, threshold=0.3, classes=["c", "a", "b"]),
        rows.multilabel_scores,
        per_column(lambda y, s, **w: metrics.f1_score(y, s >= 0.3, **w), "cab"),
    )


def selection_rate(y_true, y_pred, sample_weight):
    return np.average(y_pred, weights=sample_weight)


def ranking_cases():
    precision = metrics.average_precision_score
    yield Case(se.AveragePrecision(), rows.binary_scores, precision)
    yield Case(se.AveragePrecision(max_bins=5), rows.binary_scores)
    yield Case(se.AveragePrecision(), rows.class_probabilities, precision)
    yield Case(
        se.AveragePrecision(multilabel=True, average="weighted"),
        rows.multilabel_scores,
        partial(precision, average="weighted"),
    )
    yield Case(
        se.AveragePrecision(multilabel=True, average=None),
        rows.multilabel_scores,
        per_column(precision),
    )
    for drop in (False, True):
        reference = partial(metrics.precision_recall_curve, drop_intermediate=drop)
        yield Case(se.PrecisionRecallCurve(drop_intermediate=drop), rows.binary_scores, reference)
    yield Case(
        se.KolmogorovSmirnov(), rows.binary_scores, repeated(kolmogorov_smirnov), (None, "integer")
    )
    yield Case(se.KolmogorovSmirnov(max_bins=5), rows.class_probabilities)
    for options in [{}, {"min_precision": 0.75}, {"min_recall": 0.5}]:
        yield Case(se.BestThreshold(**options), rows.binary_scores, partial(best_point, **options))
    for metric, score in [
        (se.ROCAUC, metrics.roc_auc_score),
        (partial(se.ROCAUC, max_fpr=0.3), partial(metrics.roc_auc_score, max_fpr=0.3)),
        (se.AveragePrecision, precision),
    ]:
        micro = partial(score, average="micro")
        yield Case(metric(multilabel=True, average="micro"), rows.multilabel_scores, micro)
        yield Case(metric(average="micro"), rows.class_probabilities, one_hot(micro))
    for rate in (0.01, 0.25, 1):
        reference = partial(metrics.roc_auc_score, max_fpr=rate)
        yield Case(se.ROCAUC(max_fpr=rate), rows.binary_scores, reference)
    yield Case(se.ROCAUC(max_fpr=0.2, average="micro", max_bins=5), rows.class_probabilities)
    yield Case(se.BestThreshold(max_fpr=0.4, fn_cost=3), rows.binary_scores)


def one_hot(score):
    return lambda y, scores, **w: score(np.eye(scores.shape[1])[y], scores, **w)


CASES = [*label_cases(), *multilabel_cases(), *ranking_cases()]
