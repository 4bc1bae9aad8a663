from functools import partial

import numpy as np
from sklearn import metrics

import streameval as se
from tests.registry import Case, rows


def per_label(score, labels=None):
    def reference(y_true, y_pred, sample_weight):
        found = labels or np.union1d(y_true, y_pred).tolist()
        values = score(y_true, y_pred, labels=found, average=None, sample_weight=sample_weight)
        return dict(zip(found, values, strict=True))

    return reference


def repeated(score):
    """For references that take no weights: an integer weight repeats its row."""

    def reference(*columns, sample_weight):
        repeats = 1 if sample_weight is None else sample_weight
        return score(*(column.repeat(repeats, axis=0) for column in columns))

    return reference


def one_against_rest_accuracy(y_true, y_pred, sample_weight):
    return {
        label: metrics.accuracy_score(y_true == label, y_pred == label, sample_weight=sample_weight)
        for label in np.union1d(y_true, y_pred).tolist()
    }


def regression_cases():
    for metric, score in [
        (se.MAE, metrics.mean_absolute_error),
        (se.MSE, metrics.mean_squared_error),
        (se.RMSE, metrics.root_mean_squared_error),
        (se.R2, metrics.r2_score),
    ]:
        yield Case(metric(), rows.regression, score)
        for how in ["uniform_average", "raw_values", [1, 0, 2.5]] + ["variance_weighted"] * (
            metric is se.R2
        ):
            yield Case(metric(multioutput=how), rows.three_outputs, partial(score, multioutput=how))


def averaged_cases():
    for metric, score in [
        (se.Precision, metrics.precision_score),
        (se.Recall, metrics.recall_score),
        (se.F1, metrics.f1_score),
    ]:
        yield Case(metric(), rows.binary_labels, score)
        yield Case(metric(average=None), rows.string_labels, per_label(score))
        for options in [
            {"average": "micro", "labels": [3, 0, 9]},
            {"average": "macro", "zero_division": np.nan},
            {"average": "weighted", "zero_division": 1},
        ]:
            yield Case(metric(**options), rows.integer_labels, partial(score, **options))


def table_cases():
    for options in [
        {},
        {"labels": [3, 0, 9]},
        *({"normalize": n} for n in ("true", "pred", "all")),
    ]:
        yield Case(
            se.ConfusionMatrix(**options),
            rows.integer_labels,
            partial(metrics.confusion_matrix, **options),
        )
    for options in [{}, {"labels": ["dog", "ant"], "zero_division": 1}]:
        reference = partial(metrics.classification_report, output_dict=True, **options)
        yield Case(se.ClassificationReport(**options), rows.string_labels, reference)


CASES = [
    *regression_cases(),
    *averaged_cases(),
    *table_cases(),
    Case(se.F1(pos_label=0), rows.binary_labels, partial(metrics.f1_score, pos_label=0)),
    Case(
        se.F1(threshold=0.4),
        rows.binary_scores,
        lambda y, s, **w: metrics.f1_score(y, s >= 0.4, **w),
    ),
    Case(se.Accuracy(), rows.string_labels, metrics.accuracy_score),
    Case(
        se.Accuracy(),
        rows.class_probabilities,
        lambda y, s, **w: metrics.accuracy_score(y, s.argmax(1), **w),
    ),
    Case(se.Accuracy(per_class=True), rows.integer_labels, one_against_rest_accuracy),
    Case(se.MCC(), rows.binary_labels, metrics.matthews_corrcoef),
    Case(se.MCC(), rows.string_labels, metrics.matthews_corrcoef),
    Case(se.ROCAUC(), rows.binary_scores, metrics.roc_auc_score),
    Case(se.ROCAUC(max_bins=None), rows.binary_scores, metrics.roc_auc_score),
    Case(se.ROCAUC(max_bins=5), rows.binary_scores),
    Case(se.ROCAUC(thresholds=[0.2, 0.5, 0.7]), rows.binary_scores),
    Case(se.ROCAUC(), rows.class_probabilities, partial(metrics.roc_auc_score, multi_class="ovr")),
    Case(
        se.ROCAUC(multilabel=True, average="weighted"),
        rows.multilabel_scores,
        partial(metrics.roc_auc_score, average="weighted"),
    ),
    Case(se.ROCCurve(), rows.binary_scores, metrics.roc_curve, weights=(None, "integer")),
    Case(
        se.ROCCurve(drop_intermediate=False),
        rows.binary_scores,
        partial(metrics.roc_curve, drop_intermediate=False),
    ),
    Case(
        se.RandIndex(),
        rows.classes_and_clusters,
        repeated(metrics.rand_score),
        weights=(None, "integer"),
    ),
    Case(
        se.AdjustedRandIndex(),
        rows.classes_and_clusters,
        repeated(metrics.adjusted_rand_score),
        weights=(None, "integer"),
    ),
]
