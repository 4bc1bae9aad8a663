"""The peers' counterparts of the cases in the tests' registry, with their checks off."""

import re
from functools import partial

import torchmetrics as tm
from river import metrics as river
from river import stats
from torcheval import metrics as te
from torchmetrics import classification, clustering

from tests.registry import all_cases


def _checkless(name, *arguments, **options):
    return partial(getattr(classification, name), *arguments, validate_args=False, **options)


def _river():
    yield from {
        "Mean() on losses": stats.Mean,
        "MAPE() on positive_values": river.MAPE,
        "RMSLE() on positive_values": river.RMSLE,
        "Accuracy() on string_labels": river.Accuracy,
        "BalancedAccuracy() on integer_labels": river.BalancedAccuracy,
        "CohenKappa() on same_four_labels": river.CohenKappa,
        "GeometricMean() on same_four_labels": river.GeometricMean,
        "MCC() on binary_labels": river.MCC,
        "FBeta(beta=0.5) on binary_labels": partial(river.FBeta, 0.5),
        "Jaccard() on binary_labels": river.Jaccard,
        "ROCAUC() on binary_scores": river.ROCAUC,
        "LogLoss() on binary_scores": river.LogLoss,
        "LogLoss() on class_probabilities": river.CrossEntropy,
        "RandIndex() on classes_and_clusters": river.Rand,
        "AdjustedRandIndex() on classes_and_clusters": river.AdjustedRand,
        "VMeasure() on classes_and_clusters": river.VBeta,
        "NormalizedMutualInfo() on integer_labels": river.NormalizedMutualInfo,
        "AdjustedMutualInfo() on integer_labels": river.AdjustedMutualInfo,
    }.items()
    for name in ("MAE", "MSE", "RMSE", "R2"):
        yield f"{name}() on regression", getattr(river, name)
    for name in ("MutualInfo", "Homogeneity", "Completeness", "FowlkesMallows"):
        yield f"{name}() on classes_and_clusters", getattr(river, name)
    for name in ("Precision", "Recall", "F1"):
        yield f"{name}() on binary_labels", getattr(river, name)
        for average in ("macro", "weighted"):
            peer = getattr(river, average.title() + name)
            yield f"{name}(average='{average}') on integer_labels", peer
    yield "Suite(mae=MAE(), r2=R2()) on regression", lambda: river.MAE() + river.R2()


def _torcheval():
    yield from {
        "Mean() on losses": te.Mean,
        "MSE() on regression": te.MeanSquaredError,
        "MSE() on three_outputs": te.MeanSquaredError,
        "R2() on regression": te.R2Score,
        "R2() on three_outputs": te.R2Score,
        "Accuracy() on class_probabilities": te.MulticlassAccuracy,
        "Accuracy(multilabel=True) on multilabel_labels": te.MultilabelAccuracy,
        "TopKAccuracy(k=3) on class_probabilities": partial(te.MulticlassAccuracy, k=3),
        "F1(threshold=0.4) on binary_scores": partial(te.BinaryF1Score, threshold=0.4),
        "ConfusionMatrix() on integer_labels": partial(te.MulticlassConfusionMatrix, 5),
        "ROCAUC() on binary_scores": te.BinaryAUROC,
        "ROCAUC() on class_probabilities": partial(te.MulticlassAUROC, num_classes=4),
        "AveragePrecision() on binary_scores": te.BinaryAUPRC,
        "AveragePrecision() on class_probabilities": partial(te.MulticlassAUPRC, num_classes=4),
        "PrecisionRecallCurve() on binary_scores": te.BinaryPrecisionRecallCurve,
    }.items()
    for name, theirs in [("Precision", "Precision"), ("Recall", "Recall"), ("F1", "F1Score")]:
        yield f"{name}() on binary_labels", getattr(te, "Binary" + theirs)
        peer = partial(getattr(te, "Multiclass" + theirs), num_classes=5, average="macro")
        yield f"{name}(average='macro') on integer_labels", peer


def _torchmetrics():
    yield from {
        "Mean() on losses": partial(tm.MeanMetric, nan_strategy="disable"),
        "MAE() on regression": tm.MeanAbsoluteError,
        "MSE() on regression": tm.MeanSquaredError,
        "MSE() on three_outputs": tm.MeanSquaredError,
        "RMSE() on regression": partial(tm.MeanSquaredError, squared=False),
        "R2() on regression": tm.R2Score,
        "R2() on three_outputs": tm.R2Score,
        "MAPE() on positive_values": tm.MeanAbsolutePercentageError,
        "MSLE() on positive_values": tm.MeanSquaredLogError,
        "SMAPE() on three_outputs": tm.SymmetricMeanAbsolutePercentageError,
        "ExplainedVariance() on positive_values": tm.ExplainedVariance,
        "PearsonCorrelation() on regression": tm.PearsonCorrCoef,
        "TweedieDeviance(power=1.5) on counts": partial(tm.TweedieDevianceScore, 1.5),
        "Suite(mae=MAE(), r2=R2()) on regression": lambda: tm.MetricCollection(
            {"mae": tm.MeanAbsoluteError(), "r2": tm.R2Score()}
        ),
        "Accuracy() on class_probabilities": _checkless("MulticlassAccuracy", 4, average="micro"),
        "TopKAccuracy(k=3) on class_probabilities": _checkless("MulticlassAccuracy", 4, 3, "micro"),
        "F1(threshold=0.4) on binary_scores": _checkless("BinaryF1Score", 0.4),
        "FBeta(beta=0.5) on binary_labels": _checkless("BinaryFBetaScore", 0.5),
        "Jaccard() on binary_labels": _checkless("BinaryJaccardIndex"),
        "Specificity() on binary_labels": _checkless("BinarySpecificity"),
        "MCC() on binary_labels": _checkless("BinaryMatthewsCorrCoef"),
        "CohenKappa() on same_four_labels": _checkless("MulticlassCohenKappa", 4),
        "ConfusionMatrix() on integer_labels": _checkless("MulticlassConfusionMatrix", 5),
        "HammingLoss(multilabel=True) on multilabel_labels": _checkless(
            "MultilabelHammingDistance", 3, average="micro"
        ),
        "ROCAUC() on binary_scores": _checkless("BinaryAUROC"),
        "ROCAUC() on class_probabilities": _checkless("MulticlassAUROC", 4),
        "ROCCurve() on binary_scores": _checkless("BinaryROC"),
        "AveragePrecision() on binary_scores": _checkless("BinaryAveragePrecision"),
        "CalibrationError() on binary_scores": _checkless("BinaryCalibrationError"),
        "CalibrationError() on class_probabilities": _checkless("MulticlassCalibrationError", 4),
        # The adjusted score has the same update, and a result that takes minutes at this size.
        "NormalizedMutualInfo() on integer_labels": clustering.NormalizedMutualInfoScore,
    }.items()
    for name, theirs in [("Precision", "Precision"), ("Recall", "Recall"), ("F1", "F1Score")]:
        yield f"{name}() on binary_labels", _checkless("Binary" + theirs)
        yield f"{name}(average='macro') on integer_labels", _checkless("Multiclass" + theirs, 5)


_CASES = {re.sub(r", zero_division=[\w.]+", "", str(case)): case for case in all_cases()}


def _joined(*tables):
    """Return each name, its case and the makers of its peers."""
    peers = {}
    for table in tables:
        for name, make in table:
            peers.setdefault(name, []).append(make)
    return [(name, _CASES[name], makers) for name, makers in peers.items()]


WITH_RIVER = _joined(_river())
WITH_TORCH = _joined(_torcheval(), _torchmetrics())
