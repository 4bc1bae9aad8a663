"""Streaming, mergeable evaluation metrics: one answer, however the data is split.

The public names are those below, `streameval.testing` and `streameval.integrations`.
Every other module is private.
"""

from streameval.accumulator import Accumulator
from streameval.compose.group_by import GroupBy
from streameval.compose.rolling import Rolling
from streameval.compose.suite import Suite
from streameval.compose.windowed import Windowed
from streameval.errors import (
    FormatError,
    InputError,
    MergeError,
    MetricWarning,
    StoreError,
    StreamEvalError,
)
from streameval.functions import from_bytes, load, merge
from streameval.metrics.agreement import BalancedAccuracy, CohenKappa, GeometricMean
from streameval.metrics.base import Metric
from streameval.metrics.classification import (
    F1,
    MCC,
    Accuracy,
    FBeta,
    HammingLoss,
    Jaccard,
    Precision,
    Recall,
    Specificity,
)
from streameval.metrics.clustering import AdjustedRandIndex, FowlkesMallows, RandIndex
from streameval.metrics.confusion import ConfusionMetric, ConfusionTable
from streameval.metrics.features import CalinskiHarabasz
from streameval.metrics.information import (
    AdjustedMutualInfo,
    Completeness,
    Homogeneity,
    MutualInfo,
    NormalizedMutualInfo,
    VMeasure,
)
from streameval.metrics.losses import MAPE, MSLE, RMSLE, SMAPE, PinballLoss, TweedieDeviance
from streameval.metrics.matrix import ConfusionMatrix
from streameval.metrics.means import MeanMetric
from streameval.metrics.precision_recall import (
    AveragePrecision,
    BestThreshold,
    PrecisionRecallCurve,
)
from streameval.metrics.probability import BrierScore, CalibrationCurve, CalibrationError, LogLoss
from streameval.metrics.quantiles import ErrorQuantile, MaxError, MedianAbsoluteError
from streameval.metrics.ranking import ROCAUC, KolmogorovSmirnov, ROCCurve, auc
from streameval.metrics.regression import (
    MAE,
    MSE,
    R2,
    RMSE,
    AdjustedR2,
    ExplainedVariance,
    Mean,
    MeanError,
    PearsonCorrelation,
)
from streameval.metrics.report import ClassificationReport
from streameval.metrics.sample import Sample
from streameval.metrics.silhouette import Silhouette, silhouette_samples
from streameval.metrics.top_k import TopKAccuracy
from streameval.metrics.with_interval import WithInterval
from streameval.monitor.events import Alert
from streameval.monitor.monitor import Monitor
from streameval.report.public import plot, write_report
from streameval.sources.evaluate import evaluate

__version__ = "0.1.0"

__all__ = [
    "F1",
    "MAE",
    "MAPE",
    "MCC",
    "MSE",
    "MSLE",
    "R2",
    "RMSE",
    "RMSLE",
    "ROCAUC",
    "SMAPE",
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
    "CalibrationCurve",
    "CalibrationError",
    "CalinskiHarabasz",
    "ClassificationReport",
    "CohenKappa",
    "Completeness",
    "ConfusionMatrix",
    "ConfusionMetric",
    "ConfusionTable",
    "ErrorQuantile",
    "ExplainedVariance",
    "FBeta",
    "FormatError",
    "FowlkesMallows",
    "GeometricMean",
    "GroupBy",
    "HammingLoss",
    "Homogeneity",
    "InputError",
    "Jaccard",
    "KolmogorovSmirnov",
    "LogLoss",
    "MaxError",
    "Mean",
    "MeanError",
    "MeanMetric",
    "MedianAbsoluteError",
    "MergeError",
    "Metric",
    "MetricWarning",
    "Monitor",
    "MutualInfo",
    "NormalizedMutualInfo",
    "PearsonCorrelation",
    "PinballLoss",
    "Precision",
    "PrecisionRecallCurve",
    "ROCCurve",
    "RandIndex",
    "Recall",
    "Rolling",
    "Sample",
    "Silhouette",
    "Specificity",
    "StoreError",
    "StreamEvalError",
    "Suite",
    "TopKAccuracy",
    "TweedieDeviance",
    "VMeasure",
    "Windowed",
    "WithInterval",
    "auc",
    "evaluate",
    "from_bytes",
    "load",
    "merge",
    "plot",
    "silhouette_samples",
    "write_report",
]
