"""Streaming, mergeable evaluation metrics: one answer, however the data is split.

The public names are those below, `streameval.testing` and `streameval.integrations`.
Every other module is private.
"""

from streameval import cli as _cli  # noqa: F401 (first, so that Ctrl-C is quiet while the rest loads)
from streameval import pickles
from streameval.accumulator import Accumulator
from streameval.compose.by_unit import ByUnit
from streameval.compose.compare import Compare
from streameval.compose.group_by import GroupBy
from streameval.compose.rolling import Rolling
from streameval.compose.suite import Suite
from streameval.compose.windowed import Window, Windowed
from streameval.errors import (
    FormatError,
    InputError,
    MergeError,
    MetricWarning,
    StoreError,
    StreamEvalError,
)
from streameval.functions import from_bytes, load, merge
from streameval.metrics import many_groups as _many_groups  # noqa: F401 (it registers formulas)
from streameval.metrics.base import Metric
from streameval.metrics.classification.accuracy import Accuracy, HammingLoss
from streameval.metrics.classification.agreement import BalancedAccuracy, CohenKappa, GeometricMean
from streameval.metrics.classification.confusion import ConfusionMetric, ConfusionTable
from streameval.metrics.classification.matrix import ConfusionMatrix, Matrix
from streameval.metrics.classification.mcc import MCC
from streameval.metrics.classification.report import ClassificationReport, Report
from streameval.metrics.classification.scores import (
    F1,
    FBeta,
    Jaccard,
    Precision,
    Recall,
    SelectionRate,
    Specificity,
)
from streameval.metrics.classification.top_k import TopKAccuracy
from streameval.metrics.clustering.calinski_harabasz import CalinskiHarabasz, Inertia
from streameval.metrics.clustering.contingency import AdjustedRandIndex, FowlkesMallows, RandIndex
from streameval.metrics.clustering.davies_bouldin import DaviesBouldin
from streameval.metrics.clustering.information import (
    AdjustedMutualInfo,
    Completeness,
    Homogeneity,
    MutualInfo,
    NormalizedMutualInfo,
    VMeasure,
)
from streameval.metrics.clustering.silhouette import (
    Silhouette,
    SilhouetteSamples,
    silhouette_samples,
)
from streameval.metrics.means import MeanMetric
from streameval.metrics.probability.calibration import (
    Calibration,
    CalibrationCurve,
    CalibrationError,
)
from streameval.metrics.probability.perplexity import Perplexity
from streameval.metrics.probability.scores import BrierScore, LogLoss
from streameval.metrics.ranking.precision_recall import (
    AveragePrecision,
    PrecisionRecall,
    PrecisionRecallCurve,
)
from streameval.metrics.ranking.roc import ROC, ROCAUC, KolmogorovSmirnov, ROCCurve, auc
from streameval.metrics.ranking.threshold import BestThreshold, OperatingPoint
from streameval.metrics.regression.errors import MAE, MSE, RMSE, Mean, MeanError
from streameval.metrics.regression.explained import (
    R2,
    AdjustedR2,
    ExplainedVariance,
    PearsonCorrelation,
)
from streameval.metrics.regression.forecasts import WAPE, IntervalCoverage
from streameval.metrics.regression.losses import (
    MAPE,
    MSLE,
    RMSLE,
    SMAPE,
    PinballLoss,
    TweedieDeviance,
)
from streameval.metrics.regression.quantiles import ErrorQuantile, MaxError, MedianAbsoluteError
from streameval.metrics.regression.sample import Sample, SampledRows
from streameval.metrics.retrieval.scores import (
    MRR,
    NDCG,
    MeanAveragePrecision,
    PrecisionAtK,
    RecallAtK,
)
from streameval.metrics.with_interval import WithInterval
from streameval.metrics.worst_rows import WorstRows
from streameval.monitor.alerts.events import Alert
from streameval.monitor.alerts.statuses import RuleStatus
from streameval.monitor.monitor import CoveredWindow, Monitor
from streameval.report.public import plot, write_report
from streameval.results.changes import Difference
from streameval.sources.evaluate import evaluate
from streameval.sources.segments.search import weak_segments

__version__ = "0.1.0"

__all__ = [
    "F1",
    "MAE",
    "MAPE",
    "MCC",
    "MRR",
    "MSE",
    "MSLE",
    "NDCG",
    "R2",
    "RMSE",
    "RMSLE",
    "ROC",
    "ROCAUC",
    "SMAPE",
    "WAPE",
    "Accumulator",
    "Accuracy",
    "AdjustedMutualInfo",
    "AdjustedR2",
    "AdjustedRandIndex",
    "Alert",
    "AveragePrecision",
    "BalancedAccuracy",
    "BestThreshold",
    "BrierScore",
    "ByUnit",
    "Calibration",
    "CalibrationCurve",
    "CalibrationError",
    "CalinskiHarabasz",
    "ClassificationReport",
    "CohenKappa",
    "Compare",
    "Completeness",
    "ConfusionMatrix",
    "ConfusionMetric",
    "ConfusionTable",
    "CoveredWindow",
    "DaviesBouldin",
    "Difference",
    "ErrorQuantile",
    "ExplainedVariance",
    "FBeta",
    "FormatError",
    "FowlkesMallows",
    "GeometricMean",
    "GroupBy",
    "HammingLoss",
    "Homogeneity",
    "Inertia",
    "InputError",
    "IntervalCoverage",
    "Jaccard",
    "KolmogorovSmirnov",
    "LogLoss",
    "Matrix",
    "MaxError",
    "Mean",
    "MeanAveragePrecision",
    "MeanError",
    "MeanMetric",
    "MedianAbsoluteError",
    "MergeError",
    "Metric",
    "MetricWarning",
    "Monitor",
    "MutualInfo",
    "NormalizedMutualInfo",
    "OperatingPoint",
    "PearsonCorrelation",
    "Perplexity",
    "PinballLoss",
    "Precision",
    "PrecisionAtK",
    "PrecisionRecall",
    "PrecisionRecallCurve",
    "ROCCurve",
    "RandIndex",
    "Recall",
    "RecallAtK",
    "Report",
    "Rolling",
    "RuleStatus",
    "Sample",
    "SampledRows",
    "SelectionRate",
    "Silhouette",
    "SilhouetteSamples",
    "Specificity",
    "StoreError",
    "StreamEvalError",
    "Suite",
    "TopKAccuracy",
    "TweedieDeviance",
    "VMeasure",
    "Window",
    "Windowed",
    "WithInterval",
    "WorstRows",
    "auc",
    "evaluate",
    "from_bytes",
    "load",
    "merge",
    "plot",
    "silhouette_samples",
    "weak_segments",
    "write_report",
]

pickles.settle_paths({name: globals()[name] for name in __all__})
