"""What a user's type checker sees. `test_typing.py` runs mypy on this file.

A line that must fail has an ignore, which mypy reports if it goes unused.
"""

from typing import Any, Literal, assert_type

import numpy as np
from numpy.typing import NDArray

import streameval as se
from streameval.results.segments import RankedRows

Pair = tuple[float, float]
Floats = NDArray[np.float64]

# The usual call of every metric.
assert_type(se.Accuracy().result(), float)
assert_type(se.AdjustedMutualInfo().result(), float)
assert_type(se.AdjustedR2(1).result(), float)
assert_type(se.AdjustedRandIndex().result(), float)
assert_type(se.AveragePrecision().result(), float)
assert_type(se.BalancedAccuracy().result(), float)
assert_type(se.BestThreshold().result(), se.OperatingPoint)
assert_type(se.BrierScore().result(), float)
assert_type(se.CalibrationCurve().result(), se.Calibration)
assert_type(se.CalibrationError().result(), float)
assert_type(se.CalinskiHarabasz().result(), float)
assert_type(se.ClassificationReport().result(), se.Report)
assert_type(se.CohenKappa().result(), float)
assert_type(se.Completeness().result(), float)
assert_type(se.ConfusionMatrix().result(), se.Matrix)
assert_type(se.DaviesBouldin().result(), float)
assert_type(se.ErrorQuantile(0.9).result(), float)
assert_type(se.ExplainedVariance().result(), float)
assert_type(se.F1().result(), float)
assert_type(se.FBeta(2).result(), float)
assert_type(se.FowlkesMallows().result(), float)
assert_type(se.GeometricMean().result(), float)
assert_type(se.HammingLoss().result(), float)
assert_type(se.Homogeneity().result(), float)
assert_type(se.Inertia().result(), float)
assert_type(se.IntervalCoverage().result(), float)
assert_type(se.Jaccard().result(), float)
assert_type(se.KolmogorovSmirnov().result(), float)
assert_type(se.LogLoss().result(), float)
assert_type(se.MAE().result(), float)
assert_type(se.MAPE().result(), float)
assert_type(se.MaxError().result(), float)
assert_type(se.MCC().result(), float)
assert_type(se.Mean().result(), float)
assert_type(se.MeanAveragePrecision().result(), float)
assert_type(se.MeanError().result(), float)
assert_type(se.MedianAbsoluteError().result(), float)
assert_type(se.MRR().result(), float)
assert_type(se.MSE().result(), float)
assert_type(se.MSLE().result(), float)
assert_type(se.MutualInfo().result(), float)
assert_type(se.NDCG().result(), float)
assert_type(se.NormalizedMutualInfo().result(), float)
assert_type(se.PearsonCorrelation().result(), float)
assert_type(se.Perplexity().result(), float)
assert_type(se.PinballLoss().result(), float)
assert_type(se.Precision().result(), float)
assert_type(se.PrecisionAtK(3).result(), float)
assert_type(se.PrecisionRecallCurve().result(), se.PrecisionRecall)
assert_type(se.R2().result(), float)
assert_type(se.RandIndex().result(), float)
assert_type(se.Recall().result(), float)
assert_type(se.RecallAtK(3).result(), float)
assert_type(se.RMSE().result(), float)
assert_type(se.RMSLE().result(), float)
assert_type(se.ROCAUC().result(), float)
assert_type(se.ROCCurve().result(), se.ROC)
assert_type(se.Sample().result(), se.SampledRows)
assert_type(se.SelectionRate().result(), float)
assert_type(se.Silhouette().result(), float)
assert_type(se.SMAPE().result(), float)
assert_type(se.Specificity().result(), float)
assert_type(se.TopKAccuracy().result(), float)
assert_type(se.TweedieDeviance().result(), float)
assert_type(se.VMeasure().result(), float)
assert_type(se.WAPE().result(), float)
assert_type(se.WithInterval(se.MAE()).result(), float)
assert_type(se.WorstRows().result(), RankedRows)

# Parameters that keep it a number.
assert_type(se.F1(average="macro").update([0, 1], [0, 1]).result(), float)
assert_type(se.Accuracy(per_class=False).result(), float)
assert_type(se.ROCAUC(average="weighted", classes=["a", "b"]).result(), float)
assert_type(se.MAE(multioutput=[1, 2.5]).result(), float)
assert_type(se.R2(multioutput="variance_weighted").result(), float)
assert_type(se.merge([se.MAE(), se.MAE()]).result(), float)
assert_type((se.F1() + se.F1()).result(), float)

assert_type(se.F1().interval(), Pair)
assert_type(se.Accuracy().interval(0.9), Pair)
assert_type(se.HammingLoss().interval(), Pair)
assert_type(se.TopKAccuracy().interval(), Pair)
assert_type(se.MCC().interval(), Pair)
assert_type(se.CohenKappa().interval(), Pair)
assert_type(se.ROCAUC().interval(level=0.9), Pair)
assert_type(se.RandIndex().interval(), Pair)
assert_type(se.Silhouette().interval(), Pair)
assert_type(se.MedianAbsoluteError().interval(), Pair)
assert_type(se.WithInterval(se.MAE()).interval(), Pair)
assert_type(se.WithInterval(se.LogLoss()).interval(), Pair)
assert_type(se.ROCAUC().bounds(), Pair)
assert_type(se.KolmogorovSmirnov(average="weighted").bounds(), Pair)
assert_type(se.ErrorQuantile(0.9).bounds(), Pair)

# Parameters that ask for several numbers.
assert_type(se.F1(average=None).result(), dict[Any, float])
assert_type(se.FBeta(2, average=None).fresh().interval(), dict[Any, Pair])
assert_type(se.Accuracy(per_class=True).result(), dict[Any, float])
assert_type(se.Accuracy(per_class=True).interval(), dict[Any, Pair])
assert_type(se.MAE(multioutput="raw_values").result(), Floats)
assert_type(se.AdjustedR2(1, multioutput="raw_values").result(), Floats)
assert_type(se.MedianAbsoluteError(multioutput="raw_values").bounds(), dict[int, Pair])
assert_type(se.WithInterval(se.MAE(multioutput="raw_values")).result(), Floats)
assert_type(se.WithInterval(se.MAE(multioutput="raw_values")).interval(), dict[Any, Pair])

# The scores decide between one result and a dict of them.
assert_type(se.ROCAUC(average=None).result(), Any)
assert_type(se.AveragePrecision(average=None).bounds(), Any)
assert_type(se.ROCAUC(average=None).interval(), Any)
assert_type(se.ROCCurve(classes=["a", "b", "c"]).result(), Any)
assert_type(se.PrecisionRecallCurve(multilabel=True).result(), Any)
assert_type(se.BestThreshold(classes=range(3)).result(), Any)


def unknown(flag: bool, average: Literal["macro"] | None, metric: se.Metric[Any]) -> None:
    assert_type(se.Accuracy(per_class=flag).result(), Any)
    assert_type(se.F1(average=average).result(), Any)
    assert_type(se.F1(average=average).interval(), Any)
    assert_type(metric.result(), Any)
    assert_type(metric.interval(), Any)
    assert_type(se.Rolling(metric, 3).result(), Any)


# A plain annotation takes the configurations that give a number, and [Any] takes all.
scores: list[se.F1] = [se.F1(), se.F1(average="macro")]
errors: list[se.MAE[Any]] = [se.MAE(), se.MAE(multioutput="raw_values")]
by_label: se.F1[None] = se.F1(average=None)
numbers: list[se.Metric[float]] = [se.MAE(), se.F1(), se.ROCAUC(), se.MCC(), se.LogLoss()]

# Wrappers follow their metric.
assert_type(se.Rolling(se.MAE(), 3).result(), float)
assert_type(se.Rolling(se.F1(average=None), 3).result(), dict[Any, float])
assert_type(se.Rolling(se.MCC(), 3).result(), float)
assert_type(se.Windowed(se.ROCAUC(), "1h").result(at=0), float)
assert_type(se.Windowed(se.ROCCurve(), "1h").result(), se.ROC)
assert_type(se.GroupBy(se.MAE()).result(), dict[Any, float])
assert_type(se.GroupBy(se.ConfusionMatrix()).result(), dict[Any, se.Matrix])
assert_type(se.GroupBy(se.Windowed(se.MAE(), "1h")).result(), dict[Any, float])
assert_type(se.Windowed(se.GroupBy(se.MAE()), "1h").result(), dict[Any, float])
assert_type(se.GroupBy(se.MAE(multioutput="raw_values")).total().result(), Floats)


class Within(se.MeanMetric):
    tolerance: float = 1.0

    def term(self, y_true: Floats, y_pred: Floats) -> NDArray[np.bool_]:
        return np.abs(y_true - y_pred) <= self.tolerance


class ErrorRate(se.ConfusionMetric):
    def formula(self, table: se.ConfusionTable) -> float:
        return float(table.fn.sum()) / table.total


class Misses(se.ConfusionMetric):
    def formula(self, table: se.ConfusionTable) -> dict[int | str, float]:
        return dict(zip(table.labels, table.fn.tolist(), strict=True))


class Untyped(se.ConfusionMetric):
    def formula(self, table):  # type: ignore[no-untyped-def]
        return dict.fromkeys(table.labels, 1.0)


class WeeklyF1(se.F1):
    pass


class AnyF1(se.F1[Any]):
    pass


assert_type(Within(tolerance=2).result(), float)
assert_type(se.WithInterval(Within()).interval(), Pair)
assert_type(ErrorRate().result(), float)
assert_type(ErrorRate().interval(), Pair)
assert_type(Misses().result(), Any)
assert_type(Misses().interval(), Any)
assert_type(Untyped().result(), Any)
assert_type(Untyped().interval(), Any)
assert_type(AnyF1(average=None).result(), Any)
assert_type(WeeklyF1(average="macro").result(), float)


def mistakes() -> None:
    se.F1(average="marco")  # type: ignore[type-var]
    se.ROCAUC(average="samples")  # type: ignore[type-var]
    se.MAE(multioutput="raw")  # type: ignore[type-var]
    se.MAE(multioutput="variance_weighted")  # type: ignore[type-var]
    se.R2(multioutput="raw")  # type: ignore[type-var]
    se.Accuracy(per_class="yes")  # type: ignore[type-var]
    se.ConfusionMatrix(normalize="rows")  # type: ignore[arg-type]
    se.CohenKappa(weights="lin")  # type: ignore[arg-type]
    se.F1(zero_division="ignore")  # type: ignore[arg-type]
    se.MAE(missing="drop")  # type: ignore[arg-type]
    se.ROCAUC(max_bins="all")  # type: ignore[arg-type]
    se.CalibrationError(norm="l3")  # type: ignore[arg-type]
    se.BrierScore(scale_by_half="yes")  # type: ignore[arg-type]
    se.NormalizedMutualInfo(average_method="mean")  # type: ignore[arg-type]
    se.Silhouette(metric="l2")  # type: ignore[arg-type]
    se.WithInterval(se.F1())  # type: ignore[arg-type]
    se.MAE().result().items()  # type: ignore[attr-defined]
